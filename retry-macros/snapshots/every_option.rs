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
                rt::with_max_retry_after(
                    rt::with_max_elapsed(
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
                            const __RETRY_LIMIT: option::Option<time::Duration> = Some(
                                rt::interval("1h"),
                            );
                            __RETRY_LIMIT
                        },
                    ),
                    {
                        const __RETRY_LIMIT: option::Option<time::Duration> = Some(
                            rt::interval("5m"),
                        );
                        __RETRY_LIMIT
                    },
                ),
                module_path!(),
                "upload",
                any::type_name::<__RetrySite>,
            )
            .level(LogLevel::Info);
        __value
    };
    const __TIMEOUT: option::Option<time::Duration> = Some(rt::interval("2s"));
    const __DEADLINE: option::Option<time::Duration> = Some(rt::interval("10s"));
    const _: () = {
        static _SHARED: &dyn marker::Sync = &BUDGET;
    };
    const _: () = {
        static _SHARED: &dyn marker::Sync = &BREAKER;
    };
    let mut __call = rt::Guarded::new(__RETRY);
    __call
        .timeout(__TIMEOUT, false)
        .deadline(__DEADLINE)
        .timed()
        .start(rt::Guards::NONE.budget(&BUDGET).breaker(&BREAKER));
    let mut __history = rt::History::new();
    let mut __progress = rt::Progress::new(sent);
    let mut __slot0 = file;
    loop {
        let file = __slot0;
        __call.admit(rt::Guards::NONE.budget(&BUDGET).breaker(&BREAKER));
        let retry @ __context = &__history.context(&mut __call, __RETRY, false);
        let mut __spare0 = rt::probe(&file).retry_spare(true);
        let __outcome = {
            let __trial = rt::tested!({
                if rt::Trial::is_wanted() {
                    if __call.needs_name() {
                        __call.name("upload");
                    }
                }
                __call.trial(rt::Guards::NONE.budget(&BUDGET).breaker(&BREAKER))
            });
            __call
                .attempt(
                    __trial
                        .around(
                            rt::caught(async {
                                if false {
                                    return rt::typed::<Result<Status, Error>>();
                                }
                                let _ = &mut sent;
                                {
                                    send(file, &mut sent, retry).await
                                }
                            }),
                            rt::tested!(|__error| Ok(
                                rt::probe_as::<
                                    fn(&()) -> Result<Status, Error>,
                                    _,
                                >(&__error.uncaught())
                                    .retry_named_result(),
                            )),
                        ),
                )
        }
            .await;
        let file = {
            let __kept = rt::kept;
            match __spare0.take() {
                None => {
                    __kept();
                    file
                }
                Some(__clone) => __spare0.accept(__clone, __kept),
            }
        };
        let mut __failure = match rt::Failure::inspect(
            rt::Failure::unless_cut(rt::panic_cuts(__outcome), rt::Outcome::judge),
            |__value| None,
            |__value| (is_done)(__value),
        ) {
            Ok(_) if __call.loses_reply() => rt::Failure::lost(),
            Ok(__value) => {
                __call.succeeded(rt::Guards::NONE.budget(&BUDGET).breaker(&BREAKER));
                __call.ended();
                return rt::Outcome::from_result(Ok(__value));
            }
            Err(__failure) => __failure,
        };
        {
            let __probe = rt::probe_as::<
                fn(&()) -> Result<Status, Error>,
                _,
            >(__failure.sample());
            __failure.read(__probe.retry_classifier(), __probe.retry_describer());
        };
        if __call.needs_name() {
            __call.name("upload");
        }
        loop {
            __failure.heed(__context);
            match __call
                .next(rt::Guards::NONE.budget(&BUDGET).breaker(&BREAKER), &mut __failure)
            {
                rt::Step::MakeError => {
                    __failure.on_timeout(|__cut| (slow)());
                    __failure.on_open(|| (open)());
                }
                rt::Step::Classify => {
                    if let Some(__error) = __failure.undecided() {
                        __failure.classify((class_of)(__error));
                    }
                }
                rt::Step::RetryIf => {
                    if let Some(__error) = __failure.undecided() {
                        __failure.retry_if((is_busy)(__error));
                    }
                }
                rt::Step::Progress => {
                    __failure.progress(__progress.advance(sent));
                }
                rt::Step::NextDelay => {
                    let __delay: time::Duration = {
                        let __event = &__failure.value_event();
                        (shorter)(__event)
                    };
                    __failure.set_delay(__delay);
                }
                rt::Step::Cancel => {
                    __failure.cancel_if(rt::has_fired(token.cancelled()));
                }
                rt::Step::OnRetry => {
                    let __error = {
                        let __event = &__failure.event();
                        __call
                            .until_deadline(async {
                                let event = __event;
                                note(event).await
                            })
                            .await
                            .and_then(rt::Unit::error)
                    };
                    __failure.abort(__error);
                }
                rt::Step::Wait => {
                    __history.failed(&mut __failure);
                    let __wait = __call
                        .wait(
                            rt::Guards::NONE.budget(&BUDGET).breaker(&BREAKER),
                            &mut __failure,
                        );
                    let _ = rt::tested!(
                        if __failure.is_fault() {
                            __wait.await;
                            continue;
                        },
                    );
                    __failure
                        .cancel_if(rt::cancellable(__wait, token.cancelled()).await);
                }
                rt::Step::Retry => {
                    break;
                }
                rt::Step::Stop => {
                    __failure.unless_done(|__cut| (slow)());
                    let __stop = __call.stop_event(&__failure);
                    let __failure = __failure.map_err(__stop, explain);
                    let (__error, __reason) = match __failure.for_fallback() {
                        Ok(__given) => __given,
                        Err(__result) => return rt::Outcome::from_result(__result),
                    };
                    return rt::fell_back((cached)(__error, __reason).await);
                }
                _ => {}
            }
        };
        {
            __slot0 = file;
        };
    }
}
