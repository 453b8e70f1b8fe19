//! The calls to Kafka that block, made on threads of their own: finding partitions and where to begin in
//! them, and committing offsets.

use super::ledger::{Ledger, MOST_PARTITIONS, Partition, State};
use super::source::{KafkaSourceSettings, LostOffsets};
use super::{Listener, plain};
use anyhow::{anyhow, bail, ensure};
use pampero_runtime::{Error, Result, Waker};
use pampero_topology::InvalidInput;
use parking_lot::{Condvar, Mutex};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};
use std::time::Duration;

const ASK_TIMEOUT: Duration = Duration::from_secs(3);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(500);
const COMMIT_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Books {
    pub ledger: Ledger,
    pub trouble: Option<Error>,
    /// Whether the partitions have been found once, and whether the spout has yet to see the latest.
    pub has_looked: bool,
    pub has_news: bool,
    pub is_closing: bool,
    pub is_committed: bool,
}

pub struct Keeper {
    pub consumer: BaseConsumer<Listener>,
    pub books: Mutex<Books>,
    pub changed: Condvar,
    pub settings: KafkaSourceSettings,
    /// The task's index, and how many there are.
    pub task: (usize, usize),
    pub has_checkpoints: bool,
    pub waker: Waker,
}

/// A topic's partitions go round the tasks, from a place that its name decides.
fn owner(topic: &str, number: i32, tasks: usize) -> usize {
    (xxhash_rust::xxh3::xxh3_64(topic.as_bytes()) as u32 as usize + number as usize) % tasks
}

impl Keeper {
    pub fn owns(&self, topic: &str, number: i32) -> bool {
        owner(topic, number, self.task.1) == self.task.0
    }

    /// False if the spout is closing.
    fn rest(&self, time: Duration) -> bool {
        let mut books = self.books.lock();
        if !books.is_closing {
            self.changed.wait_for(&mut books, time);
        }
        !books.is_closing
    }

    pub fn keep_looking(&self) {
        loop {
            let trouble =
                self.look().err().map(|error| crate::trouble(&self.settings.cluster().peer(), &error));
            let wait = if trouble.is_some() { LOOK_AGAIN_AFTER } else { self.settings.refresh.0 };
            self.books.lock().trouble = trouble;
            self.waker.wake();
            if !self.rest(wait) {
                return;
            }
        }
    }

    fn ask<T>(&self, what: &str, answer: KafkaResult<T>) -> Result<T> {
        answer.map_err(|error| self.consumer.context().explain(format!("cannot {what}: {}", plain(&error))))
    }

    fn offsets(
        &self,
        what: &str,
        own: &[(&str, i32)],
        ask: impl Fn(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
        which: Offset,
    ) -> Result<Vec<Option<i64>>> {
        let mut list = TopicPartitionList::new();
        own.iter().try_for_each(|(topic, number)| list.add_partition_offset(topic, *number, which))?;
        let list = if own.is_empty() { list } else { self.ask(what, ask(list))? };
        let offset = |&(topic, number): &(&str, i32)| {
            let Some(found) = list.find_partition(topic, number) else { return Ok(None) };
            self.ask(what, found.error()).map(|()| found.offset().to_raw().filter(|&offset| offset >= 0))
        };
        own.iter().map(offset).collect()
    }

    /// Each partition's first offset, and the one after its last.
    fn bounds(&self, own: &[(&str, i32)]) -> Result<Vec<(i64, i64)>> {
        let list = |which| {
            self.offsets(
                "list offsets",
                own,
                |list| self.consumer.offsets_for_times(list, ASK_TIMEOUT),
                which,
            )
        };
        let together = || {
            let (lows, highs) = (list(Offset::Beginning).ok()?, list(Offset::End).ok()?);
            lows.into_iter().zip(highs).map(|(low, high)| low.zip(high)).collect::<Option<Vec<_>>>()
        };
        // Older mock clusters, such as kcat's, answer for only one partition at a time.
        let alone = |&(topic, number): &(&str, i32)| {
            self.ask("list offsets", self.consumer.fetch_watermarks(topic, number, ASK_TIMEOUT))
        };
        together().map_or_else(|| own.iter().map(alone).collect(), Ok)
    }

    fn look(&self) -> Result<()> {
        let (mut own, mut missing) = (Vec::new(), None);
        for topic in &self.settings.topics {
            let metadata =
                self.ask("list partitions", self.consumer.fetch_metadata(Some(topic), ASK_TIMEOUT))?;
            let found = metadata.topics().first().ok_or_else(|| anyhow!("it has no topic `{topic}`"))?;
            match found.error().map(RDKafkaErrorCode::from) {
                Some(RDKafkaErrorCode::UnknownTopicOrPartition) => missing = Some(topic),
                Some(code @ RDKafkaErrorCode::TopicAuthorizationFailed) => {
                    bail!(InvalidInput::new(format!("`{topic}`: {code}")))
                }
                Some(code) => bail!("`{topic}`: {code}"),
                None => own.extend(
                    found
                        .partitions()
                        .iter()
                        .map(|it| (topic.as_str(), it.id()))
                        .filter(|it| self.owns(it.0, it.1)),
                ),
            }
        }
        ensure!(own.len() <= MOST_PARTITIONS / 2, "a task has too many partitions; raise the parallelism");
        let unknown = Vec::from_iter(
            own.iter().copied().filter(|it| self.books.lock().ledger.place(it.0, it.1).is_none()),
        );
        let of_group = |list| self.consumer.committed_offsets(list, ASK_TIMEOUT);
        let committed = self.offsets("read the group's offsets", &unknown, of_group, Offset::Invalid)?;
        let bounds = self.bounds(&own)?;
        self.consumer.context().forget();

        let books = &mut *self.books.lock();
        for (&(topic, number), (low, high)) in own.iter().zip(bounds) {
            let place = books.ledger.place(topic, number).unwrap_or_else(|| {
                let of_group =
                    unknown.iter().position(|it| *it == (topic, number)).and_then(|at| committed[at]);
                if let Some(offset) = of_group.filter(|&offset| offset > low && self.has_checkpoints) {
                    tracing::warn!(
                        "`{topic}`, partition {number}, is read from the group's offset, {offset}, and no checkpoint has what came \
                         before; a window that was open then will lack that"
                    );
                }
                books.ledger.partitions.push(Partition::new(topic, number, of_group.unwrap_or(low)));
                books.ledger.partitions.len() - 1
            });
            let partition = &mut books.ledger.partitions[place];
            partition.high = high;
            if std::mem::take(&mut partition.absences) > 0 {
                partition.end = None;
            }
            if partition.state == State::Unchecked {
                self.check(partition, low)?;
            }
            books.has_news = true;
        }
        let is_unlisted = |it: &&mut Partition| {
            missing.is_none() && it.state == State::Unchecked && !own.contains(&(&it.topic, it.number))
        };
        let unlisted = books.ledger.partitions.iter_mut().filter(is_unlisted);
        // Every one is counted, whatever the first gives.
        Vec::from_iter(unlisted.map(|it| self.miss(it))).into_iter().collect::<Result<()>>()?;
        books.has_looked |= missing.is_none();
        missing.map_or(Ok(()), |topic| bail!("it has no topic `{topic}` yet"))
    }

    /// A topic that has been made anew may lack a partition, which is then as good as empty. A broker may also
    /// not have heard of it yet.
    fn miss(&self, partition: &mut Partition) -> Result<()> {
        partition.absences = partition.absences.saturating_add(1);
        ensure!(partition.is_gone(), "`{}` has no partition {}", partition.topic, partition.number);
        partition.high = 0;
        self.check(partition, 0)?;
        partition.state = State::Unchecked;
        Ok(())
    }

    fn check(&self, partition: &mut Partition, low: i64) -> Result<()> {
        let Partition { topic, number, next, high, .. } = &*partition;
        if !(low..=*high).contains(next) {
            let cause = if *next < low {
                "retention has removed what was between"
            } else {
                "it has been truncated or made anew"
            };
            let why = format!(
                "`{topic}`, partition {number}, was read up to {next} and now has {low} to {high}: {cause}"
            );
            let advice = "to go on from its start, set `lost_offsets: skip`";
            ensure!(
                self.settings.lost_offsets == LostOffsets::Skip,
                InvalidInput::new(format!("{why}; {advice}"))
            );
            tracing::warn!("{why}");
            partition.next = low;
        }
        (partition.end, partition.state) =
            (partition.end.or(self.settings.stop_at_end.then_some(partition.high)), State::Checked);
        Ok(())
    }

    pub fn keep_committing(&self) {
        let mut has_warned = false;
        loop {
            let goes_on = self.rest(COMMIT_EVERY);
            let failure = self.commit().err();
            if let Some(error) = failure.as_ref().filter(|_| !has_warned) {
                tracing::warn!("{}: cannot commit offsets: {}", self.settings.cluster().peer(), plain(error));
            }
            has_warned = failure.is_some();
            if !goes_on {
                self.books.lock().is_committed = true;
                self.changed.notify_all();
                return;
            }
        }
    }

    fn commit(&self) -> KafkaResult<()> {
        let (mut list, mut moved) = (TopicPartitionList::new(), Vec::new());
        let books = self.books.lock();
        for (place, partition) in books.ledger.partitions.iter().enumerate() {
            let safe = books.ledger.safe(place);
            if partition.state != State::Unchecked && partition.committed != Some(safe) {
                list.add_partition_offset(&partition.topic, partition.number, Offset::Offset(safe))?;
                moved.push((place, safe));
            }
        }
        drop(books);
        if !moved.is_empty() {
            self.consumer.commit(&list, CommitMode::Sync)?;
            let partitions = &mut self.books.lock().ledger.partitions;
            moved.into_iter().for_each(|(place, safe)| partitions[place].committed = Some(safe));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_task_has_two_more_of_a_topics_partitions_than_another() {
        let mut shares = [0; 3];
        (0..11).for_each(|number| shares[super::owner("t", number, 3)] += 1);
        shares.sort_unstable();
        assert_eq!(shares, [3, 4, 4]);
    }
}
