retrying!(POLICY, timeout = "5s", async { read(path).await });
// ---- becomes ----
fn around() {
    async {
        enum __RetrySite {}
        const __RETRY: &rt::Declared = &{
            let __value = rt::Declared::new(
                rt::Declared::NO_POLICY,
                module_path!(),
                "",
                any::type_name::<__RetrySite>,
            );
            __value
        };
        const __TIMEOUT: option::Option<time::Duration> = Some(rt::interval("5s"));
        let mut __call = rt::Guarded::new(__RETRY);
        __call
            .policy(rt::policy(&(POLICY)))
            .timeout(__TIMEOUT, false)
            .start(rt::Guards::NONE);
        loop {
            let __wait = {
                __call.admit(rt::Guards::NONE);
                let __outcome = {
                    let __trial = rt::tested!(__call.trial(rt::Guards::NONE));
                    __call
                        .attempt(
                            __trial
                                .around(
                                    async {
                                        if false {
                                            return rt::typed::<_>();
                                        }
                                        {
                                            read(path).await
                                        }
                                    },
                                    rt::tested!(|__error| {
                                        rt::probe(&__error).retry_unknown_result()
                                    }),
                                ),
                        )
                }
                    .await;
                let mut __failure = match rt::Failure::unless_cut(
                    __outcome,
                    rt::Outcome::judge,
                ) {
                    Ok(_) if __call.loses_reply() => rt::Failure::lost(),
                    Ok(__value) => {
                        __call.succeeded(rt::Guards::NONE);
                        __call.ended();
                        return Ok(__value);
                    }
                    Err(__failure) => __failure,
                };
                {
                    let __probe = rt::probe(__failure.sample());
                    __failure
                        .read(__probe.retry_classifier(), __probe.retry_describer());
                };
                let __wait = loop {
                    match __call.next(rt::Guards::NONE, &mut __failure) {
                        rt::Step::MakeError => {
                            __failure
                                .on_timeout(|__cut| rt::FromTimedOut::from_timed_out(
                                    __cut,
                                ));
                        }
                        rt::Step::Wait => {
                            break __call.wait(rt::Guards::NONE, &mut __failure);
                        }
                        rt::Step::Stop => return __failure.into_result(),
                        _ => {}
                    }
                };
                __wait
            };
            __wait.await;
        }
    }
}
