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
    let mut __call = rt::Guarded::new(__RETRY);
    __call
        .profile(rt::profile(&(self.profile)))
        .method_of::<Self>()
        .start(rt::profile(&(self.profile)).guards());
    loop {
        while let Some(__wait) = __call.admit(rt::profile(&(self.profile)).guards()) {
            __wait.await;
        }
        let __outcome = {
            let __trial = rt::tested!(
                __call.trial(rt::profile(&(self.profile)).guards()),
            );
            __call
                .attempt(
                    __trial
                        .around(
                            async move {
                                if false {
                                    return rt::typed::<Result<Price, Error>>();
                                }
                                {
                                    self.send(item).await
                                }
                            },
                            rt::tested!(|__error| {
                                rt::probe_as::<fn(&()) -> Result<Price, Error>, _>(&__error)
                                    .retry_named_result()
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
                __call.succeeded(rt::profile(&(self.profile)).guards());
                __call.ended();
                return rt::Outcome::from_result(Ok(__value));
            }
            Err(__failure) => __failure,
        };
        {
            let __probe = rt::probe_as::<
                fn(&()) -> Result<Price, Error>,
                _,
            >(__failure.sample());
            __failure.read(__probe.retry_classifier(), __probe.retry_describer());
        };
        loop {
            match __call.next(rt::profile(&(self.profile)).guards(), &mut __failure) {
                rt::Step::MakeError => {
                    __failure
                        .on_timeout(|__cut| rt::FromTimedOut::from_timed_out(__cut));
                    __failure.on_open(|| rt::FromCircuitOpen::from_circuit_open());
                }
                rt::Step::Wait => {
                    __call
                        .wait(rt::profile(&(self.profile)).guards(), &mut __failure)
                        .await;
                }
                rt::Step::Retry => {
                    break;
                }
                rt::Step::Stop => {
                    return rt::Outcome::from_result(__failure.into_result());
                }
                _ => {}
            }
        };
    }
}
