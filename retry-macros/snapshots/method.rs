#[retry(self.policy)]
async fn get(&self, key: &str) -> Result<Row, Error> {
    self.pool.get(key).await
}
// ---- becomes ----
async fn get(&self, key: &str) -> Result<Row, Error> {
    const __RETRY: &rt::Plan<'static> = &rt::Plan::new(
        rt::Site::new(module_path!(), "get", rt::Place::Unknown),
    );
    let __policy = <RetryPolicy as clone::Clone>::clone(&(self.policy));
    let mut __step = rt::Step::START;
    let mut __clock = rt::Stopwatch::<true>::start_for(&__policy);
    loop {
        let __wait = {
            let __outcome = async move {
                if false {
                    return rt::typed::<Result<Row, Error>>();
                }
                {
                    self.pool.get(key).await
                }
            }
                .await;
            let __failure = match rt::Outcome::judge(__outcome) {
                Ok(__result) => {
                    __step
                        .succeeded(
                            &rt::Plan {
                                policy: &__policy,
                                reporter: rt::Site {
                                    place: rt::Place::Method(any::type_name::<Self>),
                                    ..__RETRY.reporter
                                },
                                ..*__RETRY
                            },
                        );
                    return __result;
                }
                Err(__failure) => __failure,
            };
            let __class = rt::probe_as::<fn(&()) -> Result<Row, Error>, _>(&__failure)
                .retry_class();
            let __decision = __step
                .failed(
                    &rt::Plan {
                        policy: &__policy,
                        elapsed: __clock.elapsed(),
                        reporter: rt::Site {
                            place: rt::Place::Method(any::type_name::<Self>),
                            ..__RETRY.reporter
                        },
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
