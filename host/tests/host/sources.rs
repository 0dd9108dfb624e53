//! A user's own stream source, and what the trigger does when it fails.

use crate::log::{Log, logging};
use retry_host::{Batch, BoxError, ErrorKind, StreamPartition, StreamSource, StreamTrigger};
use retry_runtime::ClassifyExt;

/// Every call fails once before it works. The feed has the events 1 and 2, and then ends as told.
#[derive(Clone)]
struct Feed {
    calls: Log<String>,
    position: u8,
    ending: &'static str,
}

impl Feed {
    fn call(&self, name: &str) -> Result<(), BoxError> {
        self.calls.push(name.to_owned());
        let times = self.calls.all().iter().filter(|call| *call == name).count();
        if times == 1 { Err("down".into()) } else { Ok(()) }
    }
}

impl StreamSource for Feed {
    type Partition = Self;

    async fn assigned(&mut self) -> Result<Self, BoxError> {
        if self.position > 0 {
            return std::future::pending().await;
        }
        self.call("assign")?;
        let partition = self.clone();
        self.position = 1;
        Ok(partition)
    }

    async fn close(self) {
        self.calls.push("close".to_owned());
    }
}

impl StreamPartition for Feed {
    type Event = u8;

    fn id(&self) -> String {
        "only".to_owned()
    }

    async fn read(&mut self, _: usize) -> Result<Option<Vec<u8>>, BoxError> {
        self.call("read")?;
        self.position += 1;
        match (self.position, self.ending) {
            (..=2, _) => Ok(Some(vec![self.position])),
            (_, "refusal") => Ok(Err("no access").permanent()?),
            (_, "panic") => std::panic::resume_unwind(Box::new("no access")),
            _ => Ok(None),
        }
    }

    async fn checkpoint(&mut self) -> Result<(), BoxError> {
        self.call("checkpoint")
    }
}

async fn start(ending: &'static str) -> (StreamTrigger, Log<String>) {
    let calls = Log::new();
    let handler =
        logging!(calls, |batch: Batch<u8>| _ = calls.push(format!("{:?}", batch.events())));
    let feed = Feed { calls: calls.clone(), position: 0, ending };
    (StreamTrigger::builder("f", feed, handler).skip_failed_batches().start().await.unwrap(), calls)
}

#[tokio::test(start_paused = true)]
async fn a_failed_call_is_made_again_without_rerunning_the_handler() {
    let (trigger, calls) = start("end").await;
    calls.reaches(11).await;
    trigger.shutdown().await.unwrap();
    assert_eq!(
        calls.all().join(" "),
        "assign assign read read [1] checkpoint checkpoint read [2] checkpoint read close"
    );
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_or_a_panic_stops_the_trigger() {
    for ending in ["refusal", "panic"] {
        let (trigger, calls) = start(ending).await;
        let error = trigger.stopped().await.unwrap_err();
        assert_eq!(
            (error.kind(), &*error.to_string()),
            (ErrorKind::Source, r#"the source of "f" failed for good: no access"#)
        );
        assert_eq!(calls.all().last().unwrap(), "close");
    }
}
