//! The time of day, in step with tokio's clock.

use std::time::SystemTime;
use tokio::time::Instant;

#[derive(Clone, Copy)]
pub(super) enum Clock {
    System,
    /// It showed this time at this instant.
    Set(SystemTime, Instant),
}

impl Clock {
    pub(super) fn now(self) -> SystemTime {
        match self {
            Self::Set(time, at) => time + at.elapsed(),
            // The two instants differ only under a paused clock, and the time of day then follows it.
            Self::System => {
                let (time, real, tokio) =
                    (SystemTime::now(), std::time::Instant::now(), Instant::now().into_std());
                time + tokio.duration_since(real) - real.duration_since(tokio)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[tokio::test(start_paused = true)]
    async fn the_time_of_day_stands_still_with_a_paused_clock() {
        const PAUSE: Duration = Duration::from_millis(200);
        // A reading comes out early if the thread is held up in it, and never late.
        let read = || (0..10).map(|_| Clock::System.now()).max().unwrap();
        let before = read();
        std::thread::sleep(PAUSE);
        assert!((before - PAUSE..before + PAUSE).contains(&read()));
    }
}
