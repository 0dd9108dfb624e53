#[fixed_delay_retry(4, "00:00:10")]
async fn save(order: String) -> std::io::Result<()> {
    std::fs::write("order.txt", order)
}
// ---- becomes ----
async fn save(order: String) -> std::io::Result<()> {
    enum __RetrySite {}
    const __RETRY: &rt::Declared = &{
        let __value = rt::Declared::new(
            RetryPolicy::fixed_delay(4i64, rt::interval("00:00:10")),
            module_path!(),
            "save",
            any::type_name::<__RetrySite>,
        );
        __value
    };
    let mut __call = rt::Plain::NEW;
    let mut __slot0 = order;
    loop {
        let __wait = {
            let mut __spare0 = rt::probe(&__slot0)
                .retry_spare(__call.may_retry(&__RETRY.policy));
            let order = __slot0;
            let __outcome = {
                let __trial = rt::tested!(__call.trial(__RETRY));
                rt::enter(())
                    .attempt(
                        __trial
                            .around(
                                async {
                                    if false {
                                        return rt::typed::<std::io::Result<()>>();
                                    }
                                    {
                                        std::fs::write("order.txt", order)
                                    }
                                },
                                rt::tested!(|__error| {
                                    rt::probe_as::<fn(&()) -> std::io::Result<()>, _>(&__error)
                                        .retry_named_result()
                                }),
                            ),
                    )
            }
                .await;
            let __probe = rt::probe_as::<fn(&()) -> std::io::Result<()>, _>(&__outcome);
            let __wait = match __call
                .settle(
                    __RETRY,
                    __probe.retry_classifier(),
                    __probe.retry_describer(),
                    __outcome,
                )
            {
                (None, __wait) => __wait,
                (Some(__result), _) => return __result,
            };
            {
                __slot0 = {
                    let __kept = rt::kept;
                    match __spare0.take() {
                        None => {
                            __kept();
                            order
                        }
                        Some(__clone) => __spare0.accept(__clone, __kept),
                    }
                };
            };
            __wait
        };
        __wait.await;
    }
}
