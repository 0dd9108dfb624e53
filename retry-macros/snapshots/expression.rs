retrying!(POLICY, timeout = "5s", async { read(path).await });
// ---- becomes ----
fn around() {
    async {
        enum __RetrySite {}
        const __RETRY: &rt::Plan<'static> = &rt::Plan::new(
            rt::Site::new(
                module_path!(),
                "",
                rt::Place::Item(any::type_name::<__RetrySite>),
            ),
        );
        let __timeout: time::Duration = {
            const __RETRY_INTERVAL: time::Duration = rt::interval("5s");
            __RETRY_INTERVAL
        };
        let mut __step = rt::Step::START;
        let __policy: &RetryPolicy = &(POLICY);
        let mut __clock = rt::Stopwatch::<true>::start_for(__policy);
        loop {
            let __wait = {
                let __outcome = rt::limited(
                        __timeout,
                        async {
                            if false {
                                return rt::typed::<_>();
                            }
                            {
                                read(path).await
                            }
                        },
                    )
                    .await;
                let __failure = match match { __outcome } {
                    Ok(__outcome) => rt::Outcome::judge(__outcome),
                    Err(__cut) => {
                        Err(rt::Failure::Made(rt::FromTimedOut::from_timed_out(__cut)))
                    }
                } {
                    Ok(__result) => {
                        __step
                            .succeeded(
                                &rt::Plan {
                                    policy: __policy,
                                    ..*__RETRY
                                },
                            );
                        return __result;
                    }
                    Err(__failure) => __failure,
                };
                let __class = rt::probe(&__failure).retry_class();
                let __decision = __step
                    .failed(
                        &rt::Plan {
                            policy: __policy,
                            elapsed: __clock.elapsed(),
                            ..*__RETRY
                        },
                        __class,
                        rt::probe(&__failure).retry_text(),
                    );
                let __wait = match __decision {
                    Ok(__wait) => __wait,
                    Err(__reason) => return rt::Outcome::from_failure(__failure),
                };
                __clock.before(&__wait);
                __wait
            };
            __wait.await;
        }
    }
}
