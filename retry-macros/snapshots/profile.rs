#[retry(profile = self.profile)]
async fn price(&self, item: &str) -> Result<Price, Error> {
    self.send(item).await
}
// ---- becomes ----
async fn price(&self, item: &str) -> Result<Price, Error> {
    enum __RetrySite {}
    const __RETRY: &rt::Declared = &{
        let __value = rt::Declared::new(
            rt::Declared::NO_POLICY,
            module_path!(),
            "price",
            any::type_name::<__RetrySite>,
        );
        __value
    };
    let mut __call = rt::Call::<
        rt::Using<_, rt::Timed, rt::Admission, rt::Permit, 1usize, false>,
    >::start(rt::Deadline::of(rt::profile(&(self.profile))));
    loop {
        let __wait = {
            let __queued = __call
                .queue(
                    __RETRY
                        .plan()
                        .profile(rt::profile(&(self.profile)))
                        .policy(rt::profile(&(self.profile)).policy())
                        .method_of::<Self>(),
                );
            __queued.await;
            __call
                .begin(
                    __RETRY
                        .plan()
                        .profile(rt::profile(&(self.profile)))
                        .policy(rt::profile(&(self.profile)).policy())
                        .method_of::<Self>(),
                );
            let __outcome = __call
                .attempt(async move {
                    if false {
                        return rt::typed::<Result<Price, Error>>();
                    }
                    {
                        self.send(item).await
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
                                .profile(rt::profile(&(self.profile)))
                                .policy(rt::profile(&(self.profile)).policy())
                                .method_of::<Self>(),
                        );
                    return rt::Outcome::from_result(Ok(__value));
                }
                Err(__failure) => __failure,
            };
            __failure.on_timeout(|__cut| rt::FromTimedOut::from_timed_out(__cut));
            __failure.on_open(|| rt::FromCircuitOpen::from_circuit_open());
            {
                let __probe = rt::probe_as::<
                    fn(&()) -> Result<Price, Error>,
                    _,
                >(__failure.sample());
                __failure.read(__probe.retry_classifier(), __probe.retry_describer());
            };
            let __wait = __call
                .next(
                    __RETRY
                        .plan()
                        .profile(rt::profile(&(self.profile)))
                        .policy(rt::profile(&(self.profile)).policy())
                        .method_of::<Self>(),
                    &mut __failure,
                );
            if let Some(__wait) = __wait {
                __call
                    .drop_if_unneeded(
                        __RETRY
                            .plan()
                            .profile(rt::profile(&(self.profile)))
                            .policy(rt::profile(&(self.profile)).policy())
                            .method_of::<Self>(),
                        &mut __failure,
                    );
                let __wait = __call
                    .wait_and_queue(
                        __RETRY
                            .plan()
                            .profile(rt::profile(&(self.profile)))
                            .policy(rt::profile(&(self.profile)).policy())
                            .method_of::<Self>(),
                        __wait,
                    );
                __wait.await;
            }
            let Some(__wait) = __call
                .resume(
                    __RETRY
                        .plan()
                        .profile(rt::profile(&(self.profile)))
                        .policy(rt::profile(&(self.profile)).policy())
                        .method_of::<Self>(),
                    &mut __failure,
                ) else { return rt::Outcome::from_result(__failure.into_result()) };
            __wait
        };
    }
}
