#[exponential_backoff_retry(5, "4s", "15m", keep(page), classify = classify::io)]
fn read(store: &mut Store, mut page: u32) -> io::Result<Page> {
    page += 1;
    store.read(page)
}
// ---- becomes ----
fn read(store: &mut Store, mut page: u32) -> io::Result<Page> {
    enum __RetrySite {}
    const __RETRY: &rt::Declared = &{
        let __value = rt::Declared::new(
            RetryPolicy::exponential_backoff(
                5i64,
                rt::interval("4s"),
                rt::interval("15m"),
            ),
            module_path!(),
            "read",
            any::type_name::<__RetrySite>,
        );
        __value
    };
    #[allow(dead_code)]
    static __RETRY_FUNCTION: rt::Declaration = rt::Declaration::NEW;
    let mut __call = rt::Call::<rt::Using<_, (), (), (), 1usize, false>>::start(());
    loop {
        let __wait = {
            __call.begin(__RETRY.plan().declared_by(&__RETRY_FUNCTION));
            let __outcome = __call
                .run::<
                    io::Result<Page>,
                >(|| {
                    let store = &mut *store;
                    let _ = &mut page;
                    {
                        page += 1;
                        store.read(page)
                    }
                });
            let mut __failure = match rt::Failure::unless_cut(
                __outcome,
                rt::Outcome::judge,
            ) {
                Ok(__value) => {
                    __call.succeeded(__RETRY.plan().declared_by(&__RETRY_FUNCTION));
                    return rt::Outcome::from_result(Ok(__value));
                }
                Err(__failure) => __failure,
            };
            {
                let __probe = rt::probe_as::<
                    fn(&()) -> io::Result<Page>,
                    _,
                >(__failure.sample());
                __failure.read(__probe.retry_classifier(), __probe.retry_describer());
            };
            if let Some(__error) = __failure.undecided() {
                __failure
                    .classify({
                        let __classify = classify::io;
                        __classify(
                            rt::probe(&rt::Argument::new(&__classify, __error))
                                .retry_argument(),
                        )
                    });
            }
            let Some(__wait) = __call
                .next(__RETRY.plan().declared_by(&__RETRY_FUNCTION), &mut __failure)
            else { return rt::Outcome::from_result(__failure.into_result()) };
            __wait
        };
        __wait.block();
    }
}
