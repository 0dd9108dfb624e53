//! Counts the messages that a worker holds and may yet run, those of earlier connections too.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub(crate) struct InHand(watch::Sender<usize>);

/// One message counts until this is dropped.
pub(crate) struct Counted(InHand);

impl InHand {
    pub(crate) fn count_one(&self) -> Counted {
        self.0.send_modify(|count| *count += 1);
        Counted(self.clone())
    }

    pub(crate) async fn at_most(&self, most: usize) {
        let _ = self.0.subscribe().wait_for(|count| *count <= most).await;
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
    }
}
