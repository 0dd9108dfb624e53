//! What a source of this crate reports as an error although it goes on by itself. The trigger tells
//! the operator, and does not back off.

use std::fmt;

#[derive(Debug)]
#[cfg_attr(not(feature = "kafka"), expect(dead_code))]
pub(super) enum Notice {
    /// The client recovers from this.
    Trouble(String),
    /// The feed dropped up to this many events before they were read.
    Skipped(u64),
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trouble(cause) => f.write_str(cause),
            Self::Skipped(events) => {
                write!(f, "up to {events} events were dropped before they were read")
            }
        }
    }
}

impl std::error::Error for Notice {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Batch, BoxError, MemoryStream, StreamSource, StreamTrigger};

    /// Gives this many notices ahead of its partition.
    struct Troubled(u32, MemoryStream<u8>);

    impl StreamSource for Troubled {
        type Partition = <MemoryStream<u8> as StreamSource>::Partition;

        async fn assigned(&mut self) -> Result<Self::Partition, BoxError> {
            if self.0 == 0 {
                return self.1.assigned().await;
            }
            self.0 -= 1;
            Err(Notice::Trouble("a broker is away".to_owned()).into())
        }
    }

    #[tokio::test(start_paused = true)]
    async fn notices_do_not_delay_an_assignment() {
        let (stream, start) = (MemoryStream::new(1), tokio::time::Instant::now());
        stream.push(0, 7);
        let handler = async |_: Batch<u8>| Ok::<(), BoxError>(());
        let builder = StreamTrigger::builder("index", Troubled(10, stream.clone()), handler);
        let _trigger = builder.skip_failed_batches().start().await.unwrap();
        stream.drained().await;
        assert!(start.elapsed().is_zero());
    }
}
