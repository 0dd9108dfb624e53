#[exponential_backoff_retry(
    5, "4s", "15m", multiplier = 2.0, jitter = Jitter::Full, max_elapsed = "1h", max_retry_after = "5m",
    context = retry, keep(sent), retry_if = is_busy, classify = class_of, until = is_done, catch_panics,
    timeout = "2s", deadline = "10s", on_timeout = slow, next_delay = shorter, progress = sent,
    cancel = token.cancelled(), budget = &BUDGET, breaker = &BREAKER, on_open = open,
    on_retry = async |event| note(event).await, map_err = explain, fallback = cached, name = "upload", level = "info"
)]
async fn upload(file: Arc<File>, mut sent: u64, token: &Token) -> Result<Status, Error> {
    send(file, &mut sent, retry).await
}
// ---- becomes ----
async fn upload(file: Arc<File>, mut sent: u64, token: &Token) -> Result<Status, Error> {
    enum __RetrySite {}
    const __RETRY: &rt::Declared = &{
        let __value = rt::Declared::new(
                RetryPolicy::with_max_retry_after(
                    RetryPolicy::with_max_elapsed(
                        RetryPolicy::with_jitter(
                            RetryPolicy::with_multiplier(
                                RetryPolicy::exponential_backoff(
                                    5i64,
                                    rt::interval("4s"),
                                    rt::interval("15m"),
                                ),
                                2.0,
                            ),
                            Jitter::Full,
                        ),
                        {
                            const __RETRY_INTERVAL: time::Duration = rt::interval("1h");
                            __RETRY_INTERVAL
                        },
                    ),
                    {
                        const __RETRY_INTERVAL: time::Duration = rt::interval("5m");
                        __RETRY_INTERVAL
                    },
                ),
                module_path!(),
                "upload",
                any::type_name::<__RetrySite>,
            )
            .level(LogLevel::Info);
        __value
    };
    const __TIMEOUT: time::Duration = rt::interval("2s");
    const __DEADLINE: time::Duration = rt::interval("10s");
    const _: () = {
        static _SHARED: &dyn marker::Sync = &BUDGET;
    };
    const _: () = {
        static _SHARED: &dyn marker::Sync = &BREAKER;
    };
    let mut __call = rt::Call::<
        rt::Using<_, rt::Timed, rt::Admission, (), 0usize, true>,
    >::start(rt::Deadline::start(__DEADLINE));
    let mut __history = rt::History::new();
    let mut __progress = rt::Progress::new(sent);
    let mut __slot0 = file;
    loop {
        let __wait = {
            let file = __slot0;
            let retry = &__history
                .context(&__call, __RETRY, __RETRY.plan().timeout(__TIMEOUT));
            let mut __spare0 = rt::probe(&file).retry_spare(true);
            __call.begin(__RETRY.plan().timeout(__TIMEOUT).breaker(&BREAKER));
            let __outcome = __call
                .attempt(async {
                    if false {
                        return rt::typed::<Result<Status, Error>>();
                    }
                    let _ = &mut sent;
                    {
                        send(file, &mut sent, retry).await
                    }
                })
                .await;
            #[allow(unused_mut)]
            let file = match __spare0.take() {
                Some(__spare) => __spare,
                #[allow(unreachable_code)]
                None => {
                    __spare0.kept();
                    file
                }
            };
            let mut __failure = match rt::Failure::inspect(
                rt::Failure::unless_cut(__outcome, rt::Outcome::judge),
                |__value| None,
                |__value| (is_done)(__value),
            ) {
                Ok(__value) => {
                    if __call.has_retried() {
                        __call
                            .succeeded(
                                __RETRY
                                    .plan()
                                    .budget(&BUDGET)
                                    .breaker(&BREAKER)
                                    .name("upload"),
                            );
                    } else {
                        __call
                            .succeeded(__RETRY.plan().budget(&BUDGET).breaker(&BREAKER));
                    }
                    return rt::Outcome::from_result(Ok(__value));
                }
                Err(__failure) => __failure,
            };
            __failure.on_timeout(|__cut| (slow)());
            __failure.on_open(|| (open)());
            {
                let __probe = rt::probe_as::<
                    fn(&()) -> Result<Status, Error>,
                    _,
                >(__failure.sample());
                __failure.read(__probe.retry_classifier(), __probe.retry_describer());
            };
            if let Some(__error) = __failure.undecided() {
                __failure.classify((class_of)(__error));
            }
            if let Some(__error) = __failure.undecided() {
                __failure.retry_if((is_busy)(__error));
            }
            __failure.progress(__progress.advance(sent));
            let __event = __call
                .proposal(__RETRY.plan().breaker(&BREAKER), &mut __failure);
            if let Some(__event) = &{ __event } {
                let __delay: time::Duration = (shorter)(__event);
                __failure.set_delay(__delay);
            }
            if __call
                .would_retry(
                    __RETRY.plan().budget(&BUDGET).breaker(&BREAKER).name("upload"),
                    &mut __failure,
                )
            {
                __failure.cancel_if(rt::has_fired(token.cancelled()));
            }
            {
                let __event = __call
                    .retry(
                        __RETRY.plan().budget(&BUDGET).breaker(&BREAKER).name("upload"),
                        &mut __failure,
                    );
                let __error = if let Some(__event) = &__event {
                    __call
                        .until_deadline(async {
                            let event = __event;
                            note(event).await
                        })
                        .await
                        .and_then(rt::Unit::error)
                } else {
                    None
                };
                __call.abort(__RETRY.plan(), &mut __failure, __error);
            };
            __history.failed(&__failure);
            let __wait = __call
                .next(
                    __RETRY.plan().budget(&BUDGET).breaker(&BREAKER).name("upload"),
                    &mut __failure,
                );
            if let Some(__wait) = __wait {
                __failure.cancel_if(rt::cancellable(__wait, token.cancelled()).await);
            }
            let Some(__wait) = __call
                .resume(__RETRY.plan().name("upload"), &mut __failure) else {
                let __stop = __call.stop_event(&__failure);
                let __failure = __failure.map_err(__stop, explain);
                let (__error, __reason) = match __failure.for_fallback() {
                    Ok(__given) => __given,
                    Err(__result) => return rt::Outcome::from_result(__result),
                };
                return (cached)(__error, __reason).await;
            };
            {
                __slot0 = file;
            };
            __wait
        };
    }
}
