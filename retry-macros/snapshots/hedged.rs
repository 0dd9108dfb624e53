#[fixed_delay_retry(3, "100ms", hedge = "50ms")]
async fn fetch(url: String) -> Result<Page, Error> {
    get(url).await
}
// ---- becomes ----
async fn fetch(url: String) -> Result<Page, Error> {
    enum __RetrySite {}
    const __RETRY: &rt::Plan<'static> = &rt::Plan {
        policy: &{
            let __value = RetryPolicy::fixed_delay(3i64, rt::interval("100ms"));
            __value
        },
        ..rt::Plan::new(
            rt::Site::new(
                module_path!(),
                "fetch",
                rt::Place::Item(any::type_name::<__RetrySite>),
            ),
        )
    };
    let __hedge: time::Duration = {
        const __RETRY_INTERVAL: time::Duration = rt::interval("50ms");
        __RETRY_INTERVAL
    };
    let mut __step = rt::Step::START;
    let mut __ran = __step;
    let mut __is_routine = true;
    loop {
        let __wait = {
            let mut __attempt = __step.begin(&mut __ran, __RETRY);
            let (__failure, __class) = {
                let mut __race = pin::pin!(rt::Race::new(__hedge));
                let mut __starts = true;
                loop {
                    let __outcome = loop {
                        if __starts {
                            let __own0 = rt::Hedged::own(&url);
                            __race
                                .as_mut()
                                .start(
                                    &mut __attempt,
                                    async {
                                        if false {
                                            return rt::typed::<Result<Page, Error>>();
                                        }
                                        let url = __own0.into_inner();
                                        {
                                            get(url).await
                                        }
                                    },
                                );
                        }
                        let __next = __race.as_mut().next(&mut __attempt).await;
                        if let Some(__outcome) = __next {
                            __starts = false;
                            break __outcome;
                        }
                        __starts = __step.hedge(&mut __ran, &mut __attempt, __RETRY);
                    };
                    let __failure = match rt::Outcome::judge(__outcome) {
                        Ok(__result) => {
                            __step.succeeded(&(__RETRY).quiet_if(__is_routine));
                            return __result;
                        }
                        Err(__failure) => __failure,
                    };
                    let __class = if __attempt.stop.is_none() {
                        rt::probe_as::<fn(&()) -> Result<Page, Error>, _>(&__failure)
                            .retry_class()
                    } else {
                        ErrorClass::Transient
                    };
                    if let Some(__class) = __race.as_mut().failed(&__attempt, __class) {
                        break (__failure, __class);
                    }
                    __step.outlived(__RETRY, rt::probe(&__failure).retry_text());
                    __is_routine &= __failure.is_unsatisfied();
                }
            };
            let __decision = {
                #[allow(unused_mut)]
                let mut __proposal = match __attempt.stop {
                    Some(__reason) => Err(__reason),
                    None => {
                        let __advanced = false;
                        __step.propose(__RETRY, __class, __advanced)
                    }
                };
                __step.take(__RETRY, __proposal, rt::probe(&__failure).retry_text())
            };
            let __wait = match __decision {
                Ok(__wait) => __wait,
                Err(__reason) => return rt::Outcome::from_failure(__failure),
            };
            __is_routine &= __failure.is_unsatisfied();
            __wait
        };
        __wait.await;
    }
}
