//! A topic: filling it, looking into it, and the commands that use it.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{Header, OwnedHeaders, OwnedMessage};
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::{Daemon, block_on, eventually};
use crate::support::{expect, podtrail};

pub(crate) struct Topic {
    pub(crate) brokers: String,
    pub(crate) name: String,
    pub(crate) partitions: i32,
}

impl Topic {
    pub(crate) fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("reconnect.backoff.max.ms", "500");
        config
    }

    pub(crate) fn sender(&self, settings: &[(&str, &str)]) -> Sender<'_> {
        let mut config = self.client();
        for (key, value) in [("enable.idempotence", "true"), ("compression.type", "zstd")].iter().chain(settings) {
            config.set(*key, *value);
        }
        Sender { topic: self, producer: config.create().unwrap(), unconfirmed: Vec::new(), dealt: 0 }
    }

    /// Sends events as a shipper without keys does.
    pub(crate) fn deal(&self, events: &[String]) {
        self.sender(&[]).deal(events).confirm();
    }

    /// Every message, a partition at a time.
    pub(crate) fn messages(&self) -> Vec<OwnedMessage> {
        let mut config = self.client();
        let consumer: BaseConsumer =
            config.set("group.id", "test").set("enable.partition.eof", "true").create().unwrap();
        consumer.assign(&self.list(Offset::Beginning)).unwrap();
        let (mut messages, mut ended) = (Vec::new(), 0);
        while ended < self.partitions {
            match consumer.poll(Duration::from_secs(60)).expect("the topic's end") {
                Ok(message) => messages.push(message.detach()),
                Err(KafkaError::PartitionEOF(_)) => ended += 1,
                Err(error) => panic!("{error}"),
            }
        }
        messages
    }

    /// The sum of the offsets that Kafka has for the group that [`Self::stream`] uses.
    pub(crate) fn reported(&self) -> i64 {
        let consumer: BaseConsumer = self.client().set("group.id", &self.name).create().unwrap();
        let list = consumer.committed_offsets(self.list(Offset::Invalid), Duration::from_secs(60)).unwrap();
        list.elements().iter().map(|element| element.offset().to_raw().unwrap().max(0)).sum()
    }

    pub(crate) fn list(&self, offset: Offset) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&self.name, 0, self.partitions - 1);
        list.set_all_offsets(offset).unwrap();
        list
    }

    /// `podtrail stream` into `folder/lake`. `flags` may name another lake, group or broker.
    pub(crate) fn stream(&self, folder: &Path, flags: &[&str]) -> Command {
        let mut command = podtrail(folder);
        command.args(["stream", "--topic", &self.name]).args(flags);
        for (flag, value) in [("--brokers", self.brokers.as_str()), ("--group", &self.name), ("--lake", "lake")] {
            if !flags.contains(&flag) {
                command.args([flag, value]);
            }
        }
        command
    }

    /// Streams to the topic's end, must exit with `code`, and gives standard error.
    #[track_caller]
    pub(crate) fn catch_up(&self, code: i32, folder: &Path, flags: &[&str]) -> String {
        expect(code, self.stream(folder, flags).arg("--until-caught-up")).1
    }

    /// A member that serves metrics, commits often, and is soon missed by its group.
    pub(crate) fn member(&self, folder: &Path, flags: &[&str]) -> Command {
        let mut command = self.stream(folder, flags);
        if !flags.contains(&"--commit-interval") {
            command.args(["--commit-interval", "200ms"]);
        }
        if !flags.contains(&"group.protocol=consumer") {
            command.args(["-X", "session.timeout.ms=3000", "-X", "heartbeat.interval.ms=300"]);
        }
        command.args(["--metrics-listen", "127.0.0.1:0"]);
        command
    }

    /// A running `podtrail collect`, and its URL.
    pub(crate) fn collect(&self, folder: &Path, flags: &[&str]) -> (Daemon, String) {
        let mut command = podtrail(folder);
        command.args(["collect", "--brokers", &self.brokers, "--topic", &self.name, "--listen", "127.0.0.1:0"]);
        let mut daemon = Daemon::start(command.args(["--metrics-listen", "127.0.0.1:0"]).args(flags));
        let url = daemon.wait_for("listening on ");
        eventually("the collector", || daemon.is_ready());
        (daemon, url)
    }
}

pub(crate) struct Sender<'a> {
    topic: &'a Topic,
    pub(crate) producer: FutureProducer,
    unconfirmed: Vec<DeliveryFuture>,
    dealt: i32,
}

impl Sender<'_> {
    /// Sends each event to the next partition.
    pub(crate) fn deal(&mut self, events: &[String]) -> &mut Self {
        for event in events {
            self.dealt += 1;
            self.send(self.dealt % self.topic.partitions, None, event.as_bytes());
        }
        self
    }

    /// Sends a message, with the header and key that the collector would give it if there is a `cluster`.
    pub(crate) fn send(&mut self, partition: i32, cluster: Option<&str>, payload: &[u8]) -> &mut Self {
        let mut record = FutureRecord::to(&self.topic.name).partition(partition).payload(payload);
        if let Some(cluster) = cluster {
            let header = Header { key: "podtrail-cluster", value: Some(cluster) };
            record = record.key(cluster).headers(OwnedHeaders::new().insert(header));
        }
        self.queue(record)
    }

    pub(crate) fn queue(&mut self, record: FutureRecord<'_, str, [u8]>) -> &mut Self {
        self.unconfirmed.push(self.producer.send_result(record).map_err(|(error, _)| error).unwrap());
        if self.unconfirmed.len() >= 20_000 {
            self.confirm();
        }
        self
    }

    /// Waits until the broker has everything.
    pub(crate) fn confirm(&mut self) {
        for delivery in self.unconfirmed.drain(..) {
            block_on(delivery).unwrap().map_err(|(error, _)| error).unwrap();
        }
    }
}
