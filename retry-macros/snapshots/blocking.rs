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
            )
            .blocking();
        __value
    };
    rt::refusal::unmoved(rt::probe(&marker::PhantomData::<Store>).retry_position());
    let mut __call = rt::Plain::NEW;
    loop {
        let __wait = {
            let __outcome = {
                let __trial = rt::tested!(__call.trial(__RETRY));
                rt::enter(())
                    .run(
                        __trial
                            .around_blocking::<
                                io::Result<Page>,
                                _,
                            >(
                                || {
                                    let store = &mut *store;
                                    let _ = &mut page;
                                    {
                                        page += 1;
                                        store.read(page)
                                    }
                                },
                                rt::tested!(|__error| {
                                    rt::probe_as::<fn(&()) -> io::Result<Page>, _>(&__error)
                                        .retry_named_result()
                                }),
                            ),
                    )
            };
            let __inner = rt::leave(__RETRY);
            let mut __failure = match rt::Outcome::judge(__outcome) {
                Ok(_) if __call.loses_reply() => rt::Failure::lost(),
                Ok(__value) => {
                    __call.succeeded(__RETRY, __inner);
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
            rt::Plain::hear(&mut __failure, __inner);
            let __wait = loop {
                match __call.next(__RETRY, &mut __failure) {
                    rt::Step::Classify => {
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
                    }
                    rt::Step::Wait => {
                        break __call.wait(&__failure);
                    }
                    rt::Step::Stop => {
                        return rt::Outcome::from_result(__failure.into_result());
                    }
                    _ => {}
                }
            };
            __wait
        };
        __wait.block();
    }
}
