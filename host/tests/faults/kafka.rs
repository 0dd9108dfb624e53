//! A stream's worker is killed or frozen, and its broker is restarted. No event may be skipped, and
//! only those since the last commit may come again.

use crate::triggers::Workers;
use futures_util::future::join_all;
use hostkit::kafka::{Topic, run};
use std::collections::HashSet;
use testkit::time::until;
use tokio::process::Child;

/// The worker's `batch_size`.
const BATCH: i64 = 7;
/// The worker takes at least this long over an event.
const EVENT_MILLIS: i64 = 5;

/// Workers on a topic of two partitions.
struct Group {
    topic: Topic,
    protocol: usize,
    commit_millis: i64,
    /// How often a worker asks which brokers there are.
    refresh_millis: i64,
    workers: Workers,
    /// For each partition: the events that were written, those that were handled, the first that was
    /// not, and the repeats.
    written: i64,
    handled: [HashSet<i64>; 2],
    next: [i64; 2],
    repeats: [i64; 2],
    /// The events that could be handled while the broker took no commit.
    uncommitted: i64,
}

impl Group {
    async fn new(protocol: usize, commit_millis: i64) -> Self {
        let (topic, workers) = (Topic::create(2).await, Workers::new());
        Self {
            topic,
            protocol,
            commit_millis,
            refresh_millis: 300_000,
            workers,
            written: 0,
            handled: <_>::default(),
            next: [0; 2],
            repeats: [0; 2],
            uncommitted: 0,
        }
    }

    fn start_worker(&mut self) {
        let protocol = self.protocol.to_string();
        let [commit, refresh] = [self.commit_millis, self.refresh_millis].map(|ms| ms.to_string());
        self.workers.start(&["kafka", &self.topic.name, &protocol, &commit, &refresh]);
    }

    async fn write(&mut self, events: i64) {
        join_all(
            (0..events).flat_map(|_| [0, 1]).map(|partition| self.topic.push(partition, "text")),
        )
        .await;
        self.written += events;
    }

    /// Reads what the workers handle, until each partition has only `left` events to go. An event
    /// that is skipped stalls this. Two workers have two pipes, so their lines may come in any order.
    async fn work_until(&mut self, left: i64) {
        while self.next.iter().any(|next| *next < self.written - left) {
            let Some(words) = self.workers.words_unless_stalled().await else {
                panic!("the workers stalled: {}", self.state());
            };
            let [partition, offset] = words.try_into().unwrap();
            let (partition, offset): (usize, i64) =
                (partition.parse().unwrap(), offset.parse().unwrap());
            self.repeats[partition] += i64::from(!self.handled[partition].insert(offset));
            while self.handled[partition].contains(&self.next[partition]) {
                self.next[partition] += 1;
            }
        }
    }

    /// Tells an event that was skipped from a worker that has stopped or hangs.
    fn state(&mut self) -> String {
        let Self { protocol, commit_millis, refresh_millis, written, next, .. } = *self;
        let highest = self.handled.each_ref().map(|handled| handled.iter().max());
        let committed = [0, 1].map(|partition| self.topic.committed(partition));
        let exits: Vec<_> = self.workers.children.iter_mut().map(Child::try_wait).collect();
        format!(
            "protocol {protocol}, interval {commit_millis} ms, refresh {refresh_millis} ms, {written} written, \
             first unhandled {next:?}, highest handled {highest:?}, committed {committed:?}, exits {exits:?}"
        )
    }

    /// Each fault may repeat the batch that ran and the events of one interval. A commit takes time too.
    async fn finish(&mut self, faults: i64) {
        self.work_until(0).await;
        until(async || {
            [0, 1].map(|partition| self.topic.committed(partition)) == [Some(self.written); 2]
        })
        .await;
        let most = self.uncommitted + faults * (BATCH + 2 * self.commit_millis / EVENT_MILLIS);
        let case = (self.protocol, self.commit_millis);
        assert!(
            self.repeats.iter().all(|repeats| *repeats <= most),
            "{:?} under {case:?}",
            self.repeats
        );
    }

    async fn signal(&self, worker: usize, signal: &str) {
        let process = self.workers.children[worker].id().unwrap().to_string();
        let status = tokio::process::Command::new("kill").args([signal, &process]).status();
        assert!(status.await.unwrap().success());
    }
}

/// One for each protocol, with a commit for each batch and with one in each interval.
async fn groups() -> Vec<Group> {
    join_all((0..3).flat_map(|protocol| [0, 300].map(|millis| Group::new(protocol, millis)))).await
}

async fn killed(mut group: Group) {
    group.write(900).await;
    for left in [600, 300] {
        group.start_worker();
        group.work_until(left).await;
        group.workers.children.pop().unwrap().kill().await.unwrap();
    }
    group.start_worker();
    group.finish(2).await;
}

/// The first worker thaws after another has taken its partitions over and finished them.
async fn frozen(mut group: Group) {
    group.write(600).await;
    group.start_worker();
    group.work_until(300).await;
    group.signal(0, "-STOP").await;
    group.start_worker();
    group.finish(1).await;
    group.signal(0, "-CONT").await;
    group.write(600).await;
    group.work_until(300).await;
    group.workers.children.pop().unwrap().kill().await.unwrap();
    group.finish(3).await;
}

async fn restarts() {
    // A broker that is shutting down says for a moment that there is no broker. These workers hear it.
    let curious = groups().await.into_iter().map(|group| Group { refresh_millis: 20, ..group });
    let mut groups: Vec<Group> = groups().await.into_iter().chain(curious).collect();
    groups.iter_mut().for_each(Group::start_worker);
    for how in ["stop", "kill"] {
        join_all(groups.iter_mut().map(async |group| {
            group.write(600).await;
            group.work_until(400).await;
            // With an interval, a worker goes on with what it has fetched. If its session then ends
            // before the broker is back, all since its last commit comes again.
            if group.commit_millis > 0 {
                group.uncommitted += 400;
            }
        }))
        .await;
        run("KAFKA_CONTROL", how).await;
        run("KAFKA_CONTROL", "start").await;
    }
    join_all(groups.iter_mut().map(async |group| {
        group.write(100).await;
        group.finish(2).await;
    }))
    .await;
}

/// One test, so that the restarts disturb no other.
#[tokio::test]
async fn kills_freezes_and_restarts_skip_no_event() {
    tokio::join!(
        join_all(groups().await.into_iter().map(killed)),
        join_all(groups().await.into_iter().map(frozen))
    );
    restarts().await;
}
