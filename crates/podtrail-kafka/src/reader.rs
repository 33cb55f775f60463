//! Reads partitions from given offsets, each at its own pace.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers, Message as _};
use rdkafka::{Offset, TopicPartitionList};

use crate::context::Context;
use crate::{CLUSTER_HEADER, Connection, Error};

/// The kilobytes that all partitions together fetch ahead, if each then gets at least [`LEAST_PREFETCH`].
const PREFETCH: usize = 32 * 1024;
const LEAST_PREFETCH: usize = 1024;

/// One Kafka message.
pub struct Message<'a>(BorrowedMessage<'a>);

impl Message<'_> {
    /// Its offset in its partition.
    pub fn offset(&self) -> u64 {
        self.0.offset() as u64
    }

    /// Its value, which is empty for a tombstone.
    pub fn payload(&self) -> &[u8] {
        self.0.payload().unwrap_or_default()
    }

    /// Its key.
    pub fn key(&self) -> Option<&[u8]> {
        self.0.key()
    }

    /// The cluster that the collector named.
    pub fn cluster(&self) -> Option<&[u8]> {
        self.0.headers()?.iter().find(|header| header.key == CLUSTER_HEADER)?.value
    }
}

/// What a partition had to give.
pub enum Polled<'a> {
    /// Its next message.
    Message(Message<'a>),
    /// The broker has no further message for now. Comes once each time that the end is reached.
    End,
    /// Nothing has been fetched yet.
    Nothing,
    /// The broker does not have the offset that is due. This reader gives nothing more of the partition.
    OutOfRange,
}

/// Reads some partitions of a topic. Each has a bounded queue, so one that is not polled is soon not fetched.
///
/// A reader never seeks: to read from elsewhere, open another. Then no message from the old place can slip through.
pub struct Reader {
    connection: Connection,
    /// By partition.
    queues: Vec<Option<PartitionQueue<Context>>>,
    consumer: Arc<BaseConsumer<Context>>,
}

impl Reader {
    /// Starts each partition at its offset, or else at its earliest. `group` is not joined, but brokers may ask for
    /// it. The calling thread is the one to [`wait`](Self::wait).
    pub fn open(connection: &Connection, group: &str, starts: &[(usize, Option<u64>)]) -> Result<Self, Error> {
        let prefetch = (PREFETCH / starts.len().max(1)).max(LEAST_PREFETCH).to_string();
        // A partition whose queue was full is fetched again only after both of these waits.
        let defaults = [
            ("queued.max.messages.kbytes", prefetch.as_str()),
            ("fetch.queue.backoff.ms", "5"),
            ("fetch.wait.max.ms", "100"),
        ];
        let mut config = connection.consumer_config(group, &defaults);
        let consumer: Arc<BaseConsumer<Context>> =
            Arc::new(config.remove("group.instance.id").create_with_context(connection.context())?);

        connection.log_in(&consumer);

        let mut queues = Vec::new();
        queues.resize_with(starts.iter().map(|(partition, _)| partition + 1).max().unwrap_or(0), || None);
        let mut assignment = TopicPartitionList::new();
        for &(partition, start) in starts {
            let mut queue = consumer
                .split_partition_queue(connection.topic(), partition as i32)
                .ok_or_else(|| connection.unusable(format!("it has no partition {partition}")))?;
            let waiter = std::thread::current();
            queue.set_nonempty_callback(move || waiter.unpark());
            queues[partition] = Some(queue);
            let start = start.map_or(Offset::Beginning, |offset| Offset::Offset(offset as i64));
            assignment.add_partition_offset(connection.topic(), partition as i32, start)?;
        }
        consumer.assign(&assignment)?;
        Ok(Self { connection: connection.clone(), consumer, queues })
    }

    /// Takes what has been fetched of a partition, without waiting. Failures that will pass are only logged.
    pub fn poll(&self, partition: usize) -> Result<Polled<'_>, Error> {
        let queue = self.queues.get(partition).and_then(Option::as_ref);
        match queue.and_then(|queue| queue.poll(Duration::ZERO)) {
            Some(Ok(message)) => Ok(Polled::Message(Message(message))),
            Some(Err(KafkaError::PartitionEOF(_))) => Ok(Polled::End),
            Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset))) => Ok(Polled::OutOfRange),
            Some(Err(error)) if is_final(&error) => {
                Err(self.connection.unusable(format!("partition {partition}: {error}")))
            }
            Some(Err(_)) | None => Ok(Polled::Nothing),
        }
    }

    /// Sleeps until a partition that had nothing has something, or for `most`. Call it regularly, if only with zero.
    pub fn wait(&self, most: Duration) -> Result<(), Error> {
        while let Some(event) = self.consumer.poll(Duration::ZERO) {
            match event {
                Err(error) if !is_final(&error) => {}
                Err(error) => return Err(self.connection.unusable(error)),
                Ok(_) => return Err(self.connection.unusable("a message bypassed its partition's queue")),
            }
        }
        if !most.is_zero() {
            std::thread::park_timeout(most);
        }
        Ok(())
    }

    /// Each partition's offset after all that was polled, counting the transaction markers that polling hides.
    pub fn positions(&self) -> Vec<(usize, u64)> {
        let Ok(list) = self.consumer.position() else { return Vec::new() };
        list.elements().iter().filter_map(|one| Some((one.partition() as usize, absolute(one.offset())?))).collect()
    }

    /// The offsets that a partition holds now, if a broker answers.
    pub fn range(&self, partition: usize) -> Option<std::ops::Range<u64>> {
        let patience = Duration::from_secs(5);
        let (low, high) = self.consumer.fetch_watermarks(self.connection.topic(), partition as i32, patience).ok()?;
        Some(low.try_into().ok()?..high.try_into().ok()?)
    }

    /// The number of the topic's partitions now, if a broker answers.
    pub fn partitions(&self, patience: Duration) -> Option<usize> {
        self.connection.describe(self.consumer.client(), patience).ok()
    }

    /// Closing can hang, so it is done on another thread, which is waited for no longer than `patience`.
    pub fn close(self, patience: Duration) {
        let (end, ended) = crossbeam_channel::bounded::<()>(0);
        std::thread::spawn(move || drop((self, end)));
        ended.recv_timeout(patience).ok();
    }
}

pub(crate) fn absolute(offset: Offset) -> Option<u64> {
    offset.to_raw()?.try_into().ok()
}

/// Whether going on would skip messages, or wait for ever.
fn is_final(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::*;
    matches!(
        error,
        KafkaError::MessageConsumptionFatal(_)
            | KafkaError::MessageConsumption(BadCompression | BadMessage | NotImplemented | TopicAuthorizationFailed)
    )
}
