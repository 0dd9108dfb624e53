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
    const _: () = {
        static _SHARED: &dyn marker::Sync = &BREAKER;
    };
    enum __RetrySite {}
    const __RETRY: &rt::Plan<'static> = &rt::Plan {
        policy: &{
            let __value = RetryPolicy::with_max_retry_after(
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
            );
            __value
        },
        ..rt::Plan::new(rt::Site {
            name: Some("upload"),
            level: LogLevel::Info,
            ..rt::Site::new(
                module_path!(),
                "upload",
                rt::Place::Item(any::type_name::<__RetrySite>),
            )
        })
    };
    let __timeout: time::Duration = {
        const __RETRY_INTERVAL: time::Duration = rt::interval("2s");
        __RETRY_INTERVAL
    };
    let __deadline = {
        const __RETRY_INTERVAL: time::Duration = rt::interval("10s");
        __RETRY_INTERVAL
    };
    let mut __step = rt::Step::START;
    let mut __clock = rt::Deadline::start(__deadline);
    let mut __last = None;
    let mut __ran = __step;
    let mut __is_routine = true;
    let mut __previous = None;
    let mut __progress = rt::Progress::new(sent);
    let mut __slot0 = file;
    loop {
        let __wait = 'attempt: {
            let retry = &__step.context(&__RETRY.reporter, __RETRY.policy, __previous);
            let __elapsed = __clock.elapsed_if(__step.has_retried());
            let mut __attempt = __step
                .begin(
                    &mut __ran,
                    &rt::Plan {
                        elapsed: __elapsed,
                        deadline: Some(__clock.length),
                        ..*&rt::Plan {
                            breaker: Some(&(&BREAKER)),
                            ..*__RETRY
                        }
                    },
                );
            let mut __spare0 = rt::probe(&__slot0).retry_spare(true);
            #[allow(unused_mut)]
            let file = __slot0;
            let __outcome = if __attempt.is_circuit_open() {
                Err(CircuitOpen)
            } else {
                Ok(
                    if __attempt.stop.is_none() {
                        __clock
                            .limited_to(
                                __timeout,
                                __elapsed,
                                rt::caught(async {
                                    if false {
                                        return rt::typed::<Result<Status, Error>>();
                                    }
                                    let _ = &mut sent;
                                    {
                                        send(file, &mut sent, retry).await
                                    }
                                }),
                            )
                            .await
                    } else {
                        Err(__clock.passed())
                    },
                )
            };
            #[allow(unused_mut)]
            let file = match __spare0.take() {
                Some(__spare) => __spare,
                #[allow(unreachable_code)]
                None => {
                    __spare0.kept();
                    file
                }
            };
            let __failure = match match { __outcome } {
                Ok(__outcome) => {
                    match { __outcome } {
                        Ok(__outcome) => {
                            match { __outcome } {
                                Ok(__outcome) => {
                                    let __outcome = __outcome;
                                    let __borrowed = &__outcome;
                                    let __satisfied = match rt::Outcome::value(__borrowed) {
                                        Some(__value) => (is_done)(__value),
                                        None => false,
                                    };
                                    rt::Failure::unless(
                                        __satisfied,
                                        rt::Outcome::judge(__outcome),
                                    )
                                }
                                Err(__cut) => Err(rt::Failure::Panic(__cut)),
                            }
                        }
                        Err(__cut) => {
                            Err({
                                __attempt.stop = rt::Deadline::stop(__cut);
                                match __last.take_if(|_| __attempt.stop.is_some()) {
                                    Some(__last) => __last,
                                    None => rt::Failure::Made((slow)()),
                                }
                            })
                        }
                    }
                }
                Err(__cut) => Err(rt::Failure::Made((open)())),
            } {
                Ok(__result) => {
                    __attempt
                        .succeeded(
                            (&rt::Plan {
                                breaker: Some(&(&BREAKER)),
                                ..*__RETRY
                            })
                                .breaker,
                        );
                    __step
                        .succeeded(
                            &(&rt::Plan {
                                budget: Some(&(&BUDGET)),
                                ..*__RETRY
                            })
                                .quiet_if(__is_routine),
                        );
                    return __result;
                }
                Err(__failure) => __failure,
            };
            let __class = if __attempt.stop.is_none() {
                match __failure.error() {
                    Some(__error) => {
                        if (is_busy)(__error) {
                            (class_of)(__error)
                        } else {
                            ErrorClass::Permanent
                        }
                    }
                    None => ErrorClass::Transient,
                }
            } else {
                ErrorClass::Transient
            };
            __attempt
                .failed(
                    (&rt::Plan {
                        breaker: Some(&(&BREAKER)),
                        ..*__RETRY
                    })
                        .breaker,
                    __class,
                    __failure.is_unsatisfied(),
                );
            let __decision = {
                #[allow(unused_mut)]
                let mut __proposal = match __attempt.stop {
                    Some(__reason) => Err(__reason),
                    None => {
                        let __advanced = __progress.advance(sent);
                        __step.propose(__RETRY, __class, __advanced)
                    }
                };
                if let Ok(__retry) = &mut __proposal {
                    let __event = &__retry.event(__failure.error());
                    let __delay: time::Duration = (shorter)(__event);
                    __retry.set_delay(__delay);
                }
                __proposal = (&rt::Plan {
                    budget: Some(&(&BUDGET)),
                    breaker: Some(&(&BREAKER)),
                    elapsed: __clock.elapsed(),
                    deadline: Some(__clock.length),
                    ..*__RETRY
                })
                    .check(__proposal);
                if __proposal.is_ok() && rt::has_fired(token.cancelled()) {
                    __proposal = Err(StopReason::Cancelled);
                }
                __step
                    .take(
                        &(&rt::Plan {
                            budget: Some(&(&BUDGET)),
                            breaker: Some(&(&BREAKER)),
                            elapsed: __clock.elapsed(),
                            deadline: Some(__clock.length),
                            ..*__RETRY
                        })
                            .quiet_if(__attempt.is_shed),
                        __proposal,
                        rt::probe(&__failure).retry_text(),
                    )
            };
            let __reason = 'stop: {
                let __wait = match __decision {
                    Ok(__wait) => __wait,
                    Err(__reason) => break 'stop __reason,
                };
                __previous = Some(rt::probe(&__failure).retry_text().owned());
                __is_routine &= __failure.is_unsatisfied();
                {
                    let __event = &__step.event(__failure.error(), &__wait);
                    if let Ok(__unit) = __clock
                        .limited(async {
                            let event = __event;
                            note(event).await
                        })
                        .await
                    {
                        rt::Unit::check(__unit);
                    }
                }
                let __allowed = (&rt::Plan {
                    breaker: Some(&(&BREAKER)),
                    elapsed: __clock.elapsed(),
                    deadline: Some(__clock.length),
                    ..*__RETRY
                })
                    .allows(&__wait);
                if let Err(__reason) = __allowed {
                    __step = __ran;
                    break 'stop __step
                        .stop(__RETRY, __reason, rt::probe(&__failure).retry_text());
                }
                __clock.before(&__wait);
                let __wait = if rt::cancellable(__wait, token.cancelled()).await {
                    __step = __ran;
                    break 'stop __step
                        .stop(
                            __RETRY,
                            StopReason::Cancelled,
                            rt::probe(&__failure).retry_text(),
                        );
                };
                __failure.keep_in(&mut __last);
                {
                    __slot0 = file;
                };
                break 'attempt __wait;
            };
            return {
                let mut __failure = __failure;
                __failure = match __failure.into_error() {
                    Ok(__error) => {
                        let __event = &__step.stop_event(__reason, __clock.elapsed());
                        rt::Failure::Error((explain)(__error, __event))
                    }
                    Err(__failure) => __failure,
                };
                let __error = match __failure.for_fallback(__reason) {
                    Ok(__error) => __error,
                    Err(__failure) => return rt::Outcome::from_failure(__failure),
                };
                (cached)(__error, __reason).await
            };
        };
    }
}
