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
    #[allow(dead_code)]
    static __RETRY_FUNCTION: rt::Declaration = rt::Declaration::NEW;
    let mut __call = rt::Call::<
        rt::Using<_, (), (), (), 1usize, false>,
    >::start(rt::Stopwatch::<true>::start_for(rt::policy(&(self.policy))));
    loop {
        let __wait = {
            __call
                .begin(
                    __RETRY
                        .plan()
                        .policy(rt::policy(&(self.policy)))
                        .declared_by(&__RETRY_FUNCTION)
                        .method_of::<Self>(),
                );
            let __outcome = __call
                .attempt(async move {
                    if false {
                        return rt::typed::<Result<Row, Error>>();
                    }
                    {
                        self.pool.get(key).await
                    }
                })
                .await;
            let mut __failure = match rt::Failure::unless_cut(
                __outcome,
                rt::Outcome::judge,
            ) {
                Ok(__value) => {
                    __call
                        .succeeded(
                            __RETRY
                                .plan()
                                .policy(rt::policy(&(self.policy)))
                                .declared_by(&__RETRY_FUNCTION)
                                .method_of::<Self>(),
                        );
                    return rt::Outcome::from_result(Ok(__value));
                }
                Err(__failure) => __failure,
            };
            {
                let __probe = rt::probe_as::<
                    fn(&()) -> Result<Row, Error>,
                    _,
                >(__failure.sample());
                __failure.read(__probe.retry_classifier(), __probe.retry_describer());
            };
            let Some(__wait) = __call
                .next(
                    __RETRY
                        .plan()
                        .policy(rt::policy(&(self.policy)))
                        .declared_by(&__RETRY_FUNCTION)
                        .method_of::<Self>(),
                    &mut __failure,
                ) else { return rt::Outcome::from_result(__failure.into_result()) };
            __wait
        };
        __wait.await;
    }
}
