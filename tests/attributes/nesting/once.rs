//! The two forms of `#[no_retry]`.

use crate::flaky::{Flaky, Unique};
use async_trait::async_trait;
use retry_runtime::{
    CircuitBreaker, CircuitState, RetryProfile, fixed_delay_retry, retry, retrying,
};
use std::io::ErrorKind::{BrokenPipe, ConnectionRefused};
use std::io::{self, Read};
use std::sync::Arc;
use testkit::time::{secs, timed};

const OPEN: u32 = 98;
const SLOW: u32 = 99;

struct Till {
    work: Flaky,
    breaker: CircuitBreaker,
}

fn till() -> Till {
    Till { work: Flaky::always(), breaker: CircuitBreaker::new().with_minimum_attempts(1000) }
}

struct Token(u32);

#[fixed_delay_retry(3, "1s", timeout = "5s", hedge = "2s", breaker = &self.breaker, on_timeout = || SLOW, on_open = || OPEN)]
impl Till {
    async fn check_out(&self, seconds: u64) -> Result<u32, u32> {
        self.pay(Unique(0), seconds).await
    }

    /// It consumes what is not `Clone`.
    #[no_retry(once)]
    async fn pay(&self, card: Unique, seconds: u64) -> Result<u32, u32> {
        drop((card, self.work.run()));
        if seconds > 0 {
            tokio::time::sleep(secs(seconds)).await;
        }
        Err(self.work.runs())
    }

    async fn browse(&self) -> Result<u32, u32> {
        self.look().await.map(|found| found + self.blocking_token().0).or(Err(self.token().await.0))
    }

    #[no_retry(repeatable)]
    async fn look(&self) -> Result<u32, u32> {
        std::future::ready(self.work.run()).await
    }

    #[no_retry]
    async fn token(&self) -> Token {
        std::future::ready(self.blocking_token()).await
    }

    fn blocking_token(&self) -> Token {
        Token(self.work.runs())
    }
}

#[tokio::test(start_paused = true)]
async fn once_runs_once_also_inside_a_sibling_and_under_a_hedge() {
    assert_eq!(till().pay(Unique(0), 0).await, Err(1));
    assert_eq!(timed(till().check_out(0)).await, (Err(1), secs(0)));
    assert_eq!(timed(till().check_out(4)).await, (Err(1), secs(4)));
}

#[tokio::test(start_paused = true)]
async fn once_has_the_blocks_timeout_and_breaker() {
    let till = Till { breaker: CircuitBreaker::new().with_minimum_attempts(1), ..till() };
    assert_eq!(timed(till.pay(Unique(0), 60)).await, (Err(SLOW), secs(5)));
    assert_eq!(till.breaker.state(), CircuitState::Open);
    assert_eq!((till.pay(Unique(0), 0).await, till.work.runs()), (Err(OPEN), 1));
}

#[tokio::test(start_paused = true)]
async fn repeatable_is_left_alone_and_repeated_by_its_callers() {
    assert_eq!((till().look().await, till().browse().await), (Err(1), Err(4)));
}

#[tokio::test(start_paused = true)]
async fn once_takes_any_argument_and_keeps_the_blocks_options() {
    struct Log(Vec<String>);

    #[fixed_delay_retry(3, "1s", context = ctx, on_retry = |_| self.0.clear(), map_err = |error, stop| {
        io::Error::other(format!("{error} {} {}", name.as_str(), stop.reason()))
    })]
    impl Log {
        #[no_retry(once)]
        async fn read(
            &mut self,
            name: String,
            mut from: impl Read,
            mut more: u8,
        ) -> io::Result<()> {
            let mut text = name;
            more += 1;
            from.read_to_string(&mut text)?;
            self.0.push(format!("{text} {more} {}", ctx.is_last_attempt()));
            Err(io::Error::other("lost"))
        }
    }
    #[async_trait]
    trait Boxed {
        async fn close(self: Box<Self>, card: Unique) -> Result<(), usize>;
    }
    #[async_trait]
    #[fixed_delay_retry(3, "1s")]
    impl Boxed for Log {
        #[no_retry(once)]
        async fn close(self: Box<Self>, card: Unique) -> Result<(), usize> {
            let (_card, lines) = (card, self.0);
            Err(lines.len())
        }
    }
    let mut log = Log(Vec::new());
    let error = log.read("a".into(), &b"b"[..], 1).await.unwrap_err();
    assert_eq!(
        (error.to_string().as_str(), &log.0[..]),
        ("lost a not_repeatable", &["ab 2 true".to_owned()][..])
    );
    assert_eq!(timed(Box::new(log).close(Unique(0))).await, (Err(1), secs(0)));
}

#[tokio::test(start_paused = true)]
async fn a_single_attempt_can_retry_inside_what_had_no_effect() {
    struct Terminal {
        profile: Arc<RetryProfile>,
        answers: Vec<io::ErrorKind>,
    }

    #[retry(profile = self.profile)]
    impl Terminal {
        async fn check_out(&mut self) -> io::Result<()> {
            self.pay().await
        }

        #[no_retry(once)]
        async fn pay(&mut self) -> io::Result<()> {
            retrying!(
                profile = self.profile,
                retry_if = |error| error.kind() == ConnectionRefused,
                async { Err(io::Error::from(self.answers.remove(0))) }
            )
            .await
        }
    }

    let profile = RetryProfile::standard("terminal").into();
    let mut terminal =
        Terminal { profile, answers: vec![ConnectionRefused, BrokenPipe, BrokenPipe] };
    assert_eq!(
        (terminal.check_out().await.unwrap_err().kind(), terminal.answers.len()),
        (BrokenPipe, 1)
    );
}
