#[retry(self.policy)]
async fn get(&self, key: &str) -> Result<Row, Error> {
    self.pool.get(key).await
}
// ---- becomes ----
async fn get(&self, key: &str) -> Result<Row, Error> {
    enum __RetrySite {}
    const __RETRY: &rt::Declared = &{
        let __value = rt::Declared::new(
            rt::Declared::NO_POLICY,
            module_path!(),
            "get",
            any::type_name::<__RetrySite>,
        );
        __value
    };
    let mut __call = rt::Plain::under(__RETRY, rt::policy(&(self.policy)));
    loop {
        let __wait = {
            let __outcome = {
                let __trial = rt::tested!(
                    __call
                        .trial(
                            __RETRY
                                .plan()
                                .policy(rt::policy(&(self.policy)))
                                .method_of::<Self>(),
                        ),
                );
                rt::enter(())
                    .attempt(
                        __trial
                            .around(
                                async move {
                                    if false {
                                        return rt::typed::<Result<Row, Error>>();
                                    }
                                    {
                                        self.pool.get(key).await
                                    }
                                },
                                rt::tested!(|__error| {
                                    rt::probe_as::<fn(&()) -> Result<Row, Error>, _>(&__error)
                                        .retry_named_result()
                                }),
                            ),
                    )
            }
                .await;
            let __probe = rt::probe_as::<fn(&()) -> Result<Row, Error>, _>(&__outcome);
            let __wait = match __call
                .settle(
                    __RETRY
                        .plan()
                        .policy(rt::policy(&(self.policy)))
                        .method_of::<Self>(),
                    __probe.retry_classifier(),
                    __probe.retry_describer(),
                    __outcome,
                )
            {
                (None, __wait) => __wait,
                (Some(__result), _) => return __result,
            };
            __wait
        };
        __wait.await;
    }
}
