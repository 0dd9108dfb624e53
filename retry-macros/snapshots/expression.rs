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
        const __TIMEOUT: time::Duration = rt::interval("5s");
        let mut __call = rt::Call::<
            rt::Using<_, rt::Timed, (), (), 0usize, false>,
        >::start(rt::Stopwatch::<true>::start_for(rt::policy(&(POLICY))));
        loop {
            let __wait = {
                __call
                    .begin(
                        __RETRY.plan().policy(rt::policy(&(POLICY))).timeout(__TIMEOUT),
                    );
                let __outcome = __call
                    .attempt(async {
                        if false {
                            return rt::typed::<_>();
                        }
                        {
                            read(path).await
                        }
                    })
                    .await;
                let mut __failure = match rt::Failure::unless_cut(
                    __outcome,
                    rt::Outcome::judge,
                ) {
                    Ok(__value) => {
                        __call.succeeded(__RETRY.plan().policy(rt::policy(&(POLICY))));
                        return Ok(__value);
                    }
                    Err(__failure) => __failure,
                };
                __failure.on_timeout(|__cut| rt::FromTimedOut::from_timed_out(__cut));
                {
                    let __probe = rt::probe(__failure.sample());
                    __failure
                        .read(__probe.retry_classifier(), __probe.retry_describer());
                };
                let Some(__wait) = __call
                    .next(__RETRY.plan().policy(rt::policy(&(POLICY))), &mut __failure)
                else { return __failure.into_result() };
                __wait
            };
            __wait.await;
        }
    }
}
