//! Where the topic is, and how each client is set up to reach it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::client::Client;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{ClientConfig, ClientContext};
use secrecy::{ExposeSecret, SecretString};

use crate::Error;
use crate::log::Probe;

/// How long a broker has to answer at start-up.
const BROKER_PATIENCE: Duration = Duration::from_secs(15);
/// How long news of a topic that was just created has to reach every broker.
const TOPIC_PATIENCE: Duration = Duration::from_secs(3);
/// Other names for settings that podtrail sets. Given both names, librdkafka would take either.
const ALIASES: [(&str, &str); 6] = [
    ("auto.commit.enable", "enable.auto.commit"),
    ("compression.codec", "compression.type"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("request.required.acks", "acks"),
    ("topic.auto.offset.reset", "auto.offset.reset"),
];

/// A topic, and the librdkafka settings that reach it.
#[derive(Clone, Debug)]
pub struct Connection {
    brokers: String,
    topic: String,
    settings: BTreeMap<String, SecretString>,
}

impl Connection {
    /// Nothing is contacted yet. Settings on which delivery depends are podtrail's own, and override `settings`.
    pub fn new(brokers: String, topic: String, settings: BTreeMap<String, SecretString>) -> Self {
        Self { brokers, topic, settings }
    }

    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The number of the topic's partitions. Gives up on a broker that does not answer within about 20 seconds.
    pub fn partitions(&self) -> Result<usize, Error> {
        self.reach(&[])
    }

    pub(crate) fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(ExposeSecret::expose_secret)
    }

    /// The user's settings, over `defaults` and under `owned`.
    pub(crate) fn config(&self, defaults: &[(&str, &str)], owned: &[(&str, &str)]) -> ClientConfig {
        let common =
            [("client.id", "podtrail"), ("socket.keepalive.enable", "true"), ("reconnect.backoff.max.ms", "2000")];
        let given = self.settings.iter().map(|(key, value)| (key.as_str(), value.expose_secret()));
        let mut config = ClientConfig::new();
        for (key, value) in common.iter().chain(defaults).copied().chain(given).chain(owned.iter().copied()) {
            config.set(ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, name)| name), value);
        }
        config.set("bootstrap.servers", &self.brokers).set_log_level(RDKafkaLogLevel::Debug);
        config
    }

    /// Likewise, for a consumer, which must never choose, keep or skip an offset by itself.
    pub(crate) fn consumer_config(&self, group: &str, defaults: &[(&str, &str)]) -> ClientConfig {
        let owned = [
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
            ("isolation.level", "read_committed"),
        ];
        self.config(defaults, &owned)
    }

    /// Waits for the topic to be found, and counts its partitions.
    pub(crate) fn reach(&self, defaults: &[(&str, &str)]) -> Result<usize, Error> {
        let consumer: BaseConsumer<Probe> =
            self.config(defaults, &[]).remove("group.id").create_with_context(Probe::default())?;
        let started = Instant::now();
        let (brokers, topic) = (self.brokers.clone(), self.topic.clone());
        loop {
            // Each try waits longer, so that a refusal is told soon and a slow broker still gets its turn.
            let patience = started.elapsed().clamp(Duration::from_secs(1), Duration::from_secs(5));
            let code = match self.describe(consumer.client(), patience) {
                Ok(partitions) => return Ok(partitions),
                Err(code) => code,
            };
            while consumer.poll(Duration::from_millis(100)).is_some() {}
            let failure = consumer.context().failure.lock().ok().and_then(|failure| failure.clone());
            let refused = matches!(failure, Some((RDKafkaErrorCode::Authentication | RDKafkaErrorCode::SSL, _)));
            let waited = started.elapsed();
            match code {
                RDKafkaErrorCode::UnknownTopicOrPartition if waited > TOPIC_PATIENCE => {
                    return Err(Error::NoTopic { brokers, topic });
                }
                RDKafkaErrorCode::TopicAuthorizationFailed | RDKafkaErrorCode::InvalidTopic => {
                    return Err(self.unusable(code));
                }
                _ if refused || waited > BROKER_PATIENCE => {
                    let cause = failure.map_or_else(|| code.to_string(), |(_, cause)| cause);
                    return Err(Error::Unreachable { brokers, cause });
                }
                _ => {}
            }
        }
    }

    /// Asks a broker, once, for the number of the topic's partitions.
    pub(crate) fn describe(
        &self,
        client: &Client<impl ClientContext>,
        patience: Duration,
    ) -> Result<usize, RDKafkaErrorCode> {
        let metadata = client
            .fetch_metadata(Some(&self.topic), patience)
            .map_err(|error| error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::InvalidTopic))?;
        let topic = metadata.topics().first().ok_or(RDKafkaErrorCode::UnknownTopicOrPartition)?;
        match (topic.error(), topic.partitions().len()) {
            (Some(code), _) => Err(code.into()),
            (None, 0) => Err(RDKafkaErrorCode::LeaderNotAvailable),
            (None, partitions) => Ok(partitions),
        }
    }

    pub(crate) fn unusable(&self, cause: impl ToString) -> Error {
        Error::Topic { topic: self.topic.clone(), cause: cause.to_string() }
    }
}
