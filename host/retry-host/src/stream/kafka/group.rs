//! Membership of the consumer group.
//!
//! A thread of its own polls the consumer, whatever the handlers do, so long retries never exceed
//! `max.poll.interval.ms`. Messages do not pass through that thread: they go to a queue for each
//! partition.

use super::errors::{self, Polled, fatal, passing};
use super::ownership::{Hold, Ownership};
use super::start::{Reset, Start, starts};
use super::threads::Threads;
use super::token::TokenProvider;
use super::topics::Unseen;
use crate::BoxError;
use crate::lock::locked;
use crate::stream::notice::Notice;
use rdkafka::client::OAuthToken;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use retry_runtime::fixed_delay_retry;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

pub(super) type Member = BaseConsumer<Group>;
pub(super) type News = Result<Assignment, BoxError>;
/// A topic and a partition's number.
pub(super) type Key = (String, i32);

pub(super) struct Assignment {
    pub member: Arc<Member>,
    pub key: Key,
    pub start: Start,
    pub queue: PartitionQueue<Group>,
    /// This field is last, and so is dropped last, so that the queue is closed before the partition
    /// can be assigned again.
    pub hold: Hold,
}

impl Assignment {
    /// Starts a blocking call about this partition.
    pub(super) fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Member, &Key) -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let (member, key) = (Arc::clone(&self.member), self.key.clone());
        self.member.context().threads.run(move || call(&member, &key))
    }
}

pub(super) struct Group {
    pub member: OnceLock<Weak<Member>>,
    /// Set when the trigger starts.
    pub tokens: OnceLock<(Option<TokenProvider>, Handle)>,
    /// Why the group's latest commit failed.
    pub failed_commit: Mutex<Option<BoxError>>,
    pub threads: Threads,
    reset: Reset,
    news: mpsc::UnboundedSender<News>,
    opened: Mutex<Vec<Assignment>>,
    owned: Mutex<HashMap<Key, Ownership>>,
    /// The last assignment could not be started, so its partitions have no readers.
    is_stranded: AtomicBool,
    must_rejoin: AtomicBool,
}

impl Group {
    pub(super) fn new(reset: Reset, news: mpsc::UnboundedSender<News>, threads: Threads) -> Self {
        Self {
            threads,
            member: OnceLock::new(),
            tokens: OnceLock::new(),
            failed_commit: Mutex::default(),
            reset,
            news,
            opened: Mutex::default(),
            owned: Mutex::default(),
            is_stranded: false.into(),
            must_rejoin: false.into(),
        }
    }

    pub(super) fn report(&self, error: BoxError) {
        let _ = self.news.send(Err(error));
    }

    /// The queues are split off before fetching starts, so no message can go astray.
    fn open(&self, member: &Arc<Member>, partitions: &TopicPartitionList) -> Result<(), BoxError> {
        let failed = |error| errors::of_request("the group's offsets cannot be used", &error);
        let starts = starts(member, partitions, self.reset).map_err(failed)?;
        for (mut partition, start) in partitions.elements().into_iter().zip(starts) {
            partition.set_offset(start.offset).map_err(failed)?;
            let key = (partition.topic().to_owned(), partition.partition());
            let queue = member.split_partition_queue(&key.0, key.1);
            let queue =
                queue.ok_or_else(|| fatal(format_args!("the client has no queue for {key:?}")))?;
            let (ownership, hold) = Ownership::new();
            locked(&self.owned).insert(key.clone(), ownership);
            locked(&self.opened).push(Assignment {
                member: Arc::clone(member),
                key,
                start,
                queue,
                hold,
            });
        }
        Ok(())
    }

    /// The group waits for this to return, so retries end before a partition moves. All the
    /// handlers are told first, so that their grace periods run side by side.
    fn close(&self, member: &Member, is_lost: impl Fn(&Key) -> bool) {
        let mut lost: HashMap<Key, Ownership> =
            locked(&self.owned).extract_if(|key, _| is_lost(key)).collect();
        lost.values_mut().for_each(Ownership::end);
        lost.values().for_each(Ownership::wait_for_release);
        self.commit_done(member, &mut lost);
    }

    /// Commits the offsets that the readers have left to the group, in one request.
    fn commit_done(&self, member: &Member, owned: &mut HashMap<Key, Ownership>) {
        let due = owned
            .iter_mut()
            .filter_map(|(key, ownership)| Some((key, ownership.uncommitted()?, ownership)));
        let due: Vec<(&Key, i64, &mut Ownership)> = due.collect();
        if due.is_empty() {
            return;
        }
        let offsets: Vec<_> = due.iter().map(|(key, offset, _)| (*key, *offset)).collect();
        match commit(member, &offsets) {
            Ok(()) => {
                for (_, offset, ownership) in due {
                    ownership.committed = Some(offset);
                }
                *locked(&self.failed_commit) = None;
            }
            Err(error) => {
                self.report(passing(format_args!("a commit failed: {error}")));
                *locked(&self.failed_commit) = Some(error);
            }
        }
    }
}

/// Commits the offsets, unless the assignment is lost. A commit could then overwrite the next
/// owner's, and would get a static member fenced.
///
/// It outlasts a step of a rebalance, because a partition that then moved would repeat its last batch.
#[fixed_delay_retry(40, "50ms", retry_if = errors::is_rebalancing, level = "debug")]
pub(super) fn commit(member: &Member, offsets: &[(&Key, i64)]) -> Result<(), BoxError> {
    if member.assignment_lost() {
        return Err("the partition has been lost, so nothing is committed".into());
    }
    let mut list = TopicPartitionList::new();
    for ((topic, number), offset) in offsets {
        list.add_partition_offset(topic, *number, Offset::Offset(*offset))?;
    }
    Ok(member.commit(&list, CommitMode::Sync)?)
}

impl ClientContext for Group {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() == Some(RDKafkaErrorCode::Authentication)
            && let Some((Some(tokens), _)) = self.tokens.get()
        {
            tokens.forget();
        }
        errors::note_reason(reason);
    }

    /// After an error the client asks again in ten seconds.
    fn generate_oauth_token(
        &self,
        _: Option<&str>,
    ) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        let Some((Some(tokens), runtime)) = self.tokens.get() else {
            let cause = "`sasl.mechanism` is OAUTHBEARER, and nothing supplies a token; call `KafkaStream::with_token_provider`";
            self.report(fatal(cause));
            return Err(cause.into());
        };
        let report = |cause: &String| {
            self.report(passing(format_args!("the token provider failed: {cause}")));
        };
        Ok(tokens.current(runtime).inspect_err(report)?)
    }
}

impl ConsumerContext for Group {
    fn pre_rebalance(&self, member: &Member, rebalance: &Rebalance<'_>) {
        match rebalance {
            Rebalance::Assign(partitions) => {
                let Some(member) = self.member.get().and_then(Weak::upgrade) else { return };
                let opened = self.open(&member, partitions);
                self.is_stranded.store(opened.is_err(), Relaxed);
                if let Err(error) = opened {
                    self.must_rejoin.store(error.is::<Notice>(), Relaxed);
                    self.report(error);
                }
            }
            Rebalance::Revoke(partitions) => {
                self.close(member, |(topic, number)| {
                    partitions.find_partition(topic, *number).is_some()
                });
            }
            Rebalance::Error(_) => self.close(member, |_| true),
        }
    }

    fn post_rebalance(&self, _: &Member, _: &Rebalance<'_>) {
        for assignment in locked(&self.opened).drain(..) {
            let _ = self.news.send(Ok(assignment));
        }
    }
}

/// Polls until the source is dropped. Dropping `member` then leaves the group.
pub(super) fn take_part(member: &Member, topics: &[String], commit_interval: Duration) {
    let (group, topics) = (member.context(), topics.iter().map(String::as_str).collect::<Vec<_>>());
    let (mut polled, mut last_commit) = (Polled::default(), Instant::now());
    let (mut joins, mut wants_to_join) = (0, true);
    let mut unseen = Unseen::new(&topics);
    while !group.news.is_closed() {
        // Subscribes only once the last subscription has ended. Before that, a new one would only
        // replace it and would not rejoin the group.
        if wants_to_join && member.subscription().is_ok_and(|topics| topics.count() == 0) {
            (joins, wants_to_join) = (joins + 1, false);
            if let Err(error) = member.subscribe(&topics) {
                return group.report(fatal(error));
            }
        }
        match member.poll(Duration::from_millis(100)) {
            Some(Ok(_)) if !group.is_stranded.load(Relaxed) => {
                group.report(fatal("a message arrived outside its partition's queue"));
            }
            Some(Err(error)) => _ = polled.outcome(&error).map(|error| group.report(error)),
            _ => {}
        }
        for (topic, error) in unseen.look(member) {
            group.report(errors::of_request(
                format_args!("the topic {topic:?} cannot be read"),
                &error,
            ));
        }
        if group.must_rejoin.swap(false, Relaxed) {
            member.unsubscribe();
            wants_to_join = true;
        }
        if last_commit.elapsed() >= commit_interval {
            group.commit_done(member, &mut locked(&group.owned));
            last_commit = Instant::now();
        }
    }
    group.commit_done(member, &mut locked(&group.owned));
    if joins > 1 {
        // The client aborts the process if it closes with a subscription that it has put off.
        member.unsubscribe();
    }
}
