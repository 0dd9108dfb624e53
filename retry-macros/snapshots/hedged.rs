#[fixed_delay_retry(3, "100ms", hedge = "50ms")]
async fn fetch(url: String) -> Result<Page, Error> {
    get(url).await
}
// ---- becomes ----
async fn fetch(url: String) -> Result<Page, Error> {
    enum __RetrySite {}
    const __RETRY: &rt::Declared = &{
        let __value = rt::Declared::new(
            RetryPolicy::fixed_delay(3i64, rt::interval("100ms")),
            module_path!(),
            "fetch",
            any::type_name::<__RetrySite>,
        );
        __value
    };
    const __HEDGE: option::Option<time::Duration> = Some(rt::interval("50ms"));
    let mut __call = rt::Guarded::new(__RETRY);
    __call.start(rt::Guards::NONE);
    loop {
        let __wait = {
            __call.admit(rt::Guards::NONE);
            let mut __failure = {
                let mut __race = pin::pin!(rt::Race::new(__HEDGE));
                loop {
                    if __race.needs_body() {
                        let __own0 = rt::Hedged::own(&url);
                        let __trial = rt::tested!(
                            __call.trial(rt::Guards::NONE).hedged(),
                        );
                        __race
                            .as_mut()
                            .start(
                                &mut __call,
                                __trial
                                    .around(
                                        async {
                                            if false {
                                                return rt::typed::<Result<Page, Error>>();
                                            }
                                            let url = __own0.into_inner();
                                            {
                                                get(url).await
                                            }
                                        },
                                        rt::tested!(|__error| {
                                            rt::probe_as::<fn(&()) -> Result<Page, Error>, _>(&__error)
                                                .retry_named_result()
                                        }),
                                    ),
                            );
                    }
                    let Some(__outcome) = __race.as_mut().next(&mut __call).await else {
                        __race.as_mut().hedge(&mut __call, false, rt::Guards::NONE);
                        continue;
                    };
                    let mut __failure = match rt::Failure::unless_cut(
                        __outcome,
                        rt::Outcome::judge,
                    ) {
                        Ok(_) if __call.loses_reply() => rt::Failure::lost(),
                        Ok(__value) => {
                            __call.succeeded(rt::Guards::NONE);
                            __call.ended();
                            return rt::Outcome::from_result(Ok(__value));
                        }
                        Err(__failure) => __failure,
                    };
                    {
                        let __probe = rt::probe_as::<
                            fn(&()) -> Result<Page, Error>,
                            _,
                        >(__failure.sample());
                        __failure
                            .read(__probe.retry_classifier(), __probe.retry_describer());
                    };
                    loop {
                        match __call.next(rt::Guards::NONE, &mut __failure) {
                            rt::Step::Heard => break,
                            _ => {}
                        }
                    }
                    if __race
                        .as_mut()
                        .is_decided(&mut __call, rt::Guards::NONE, &mut __failure)
                    {
                        break __failure;
                    }
                }
            };
            let __wait = loop {
                match __call.next(rt::Guards::NONE, &mut __failure) {
                    rt::Step::Wait => {
                        break __call.wait(rt::Guards::NONE, &mut __failure);
                    }
                    rt::Step::Stop => {
                        return rt::Outcome::from_result(__failure.into_result());
                    }
                    _ => {}
                }
            };
            __wait
        };
        __wait.await;
    }
}
