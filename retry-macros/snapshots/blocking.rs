#[exponential_backoff_retry(5, "4s", "15m", keep(page), classify = classify::io)]
fn read(store: &mut Store, mut page: u32) -> io::Result<Page> {
    page += 1;
    store.read(page)
}
// ---- becomes ----
fn read(store: &mut Store, mut page: u32) -> io::Result<Page> {
    enum __RetrySite {}
    const __RETRY: &rt::Plan<'static> = &rt::Plan {
        policy: &{
            let __value = RetryPolicy::exponential_backoff(
                5i64,
                rt::interval("4s"),
                rt::interval("15m"),
            );
            __value
        },
        ..rt::Plan::new(
            rt::Site::new(
                module_path!(),
                "read",
                rt::Place::Item(any::type_name::<__RetrySite>),
            ),
        )
    };
    let mut __step = rt::Step::START;
    loop {
        let __wait = {
            let __outcome = rt::run::<
                io::Result<Page>,
            >(|| {
                let store = &mut *store;
                let _ = &mut page;
                {
                    page += 1;
                    store.read(page)
                }
            });
            let __failure = match rt::Outcome::judge(__outcome) {
                Ok(__result) => {
                    __step.succeeded(__RETRY);
                    return __result;
                }
                Err(__failure) => __failure,
            };
            let __class = match __failure.error() {
                Some(__error) => {
                    let __classify = classify::io;
                    __classify(
                        rt::probe(&rt::Argument::new(&__classify, __error))
                            .retry_argument(),
                    )
                }
                None => ErrorClass::Transient,
            };
            let __decision = __step
                .failed(__RETRY, __class, rt::probe(&__failure).retry_text());
            let __wait = match __decision {
                Ok(__wait) => __wait,
                Err(__reason) => return rt::Outcome::from_failure(__failure),
            };
            __wait
        };
        __wait.block();
    }
}
