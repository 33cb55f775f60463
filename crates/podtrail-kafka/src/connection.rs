//! Where the topic is, and how each client is set up to reach it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::client::Client;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{ClientConfig, ClientContext};
use secrecy::{ExposeSecret, SecretString};

use crate::context::Context;
use crate::login::Tokens;
use crate::{Error, Login};

/// How long a broker has to answer at start-up.
const BROKER_PATIENCE: Duration = Duration::from_secs(15);
/// How long news of a topic that was just created has to reach every broker.
const TOPIC_PATIENCE: Duration = Duration::from_secs(3);
/// Other names for settings that podtrail sets. Given both names, librdkafka would take either.
const ALIASES: [(&str, &str); 7] = [
    ("auto.commit.enable", "enable.auto.commit"),
    ("compression.codec", "compression.type"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("request.required.acks", "acks"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("topic.auto.offset.reset", "auto.offset.reset"),
];

/// A topic, and the librdkafka settings that reach it.
#[derive(Clone, Debug)]
pub struct Connection {
    brokers: String,
    topic: String,
    settings: BTreeMap<String, SecretString>,
    tokens: Option<Arc<Tokens>>,
}

impl Connection {
    /// Nothing is contacted yet. Settings on which delivery depends are podtrail's own, and override `settings`.
    pub fn new(brokers: String, topic: String, settings: BTreeMap<String, SecretString>) -> Self {
        Self { brokers, topic, settings, tokens: None }
    }

    /// Logs in by SASL/OAUTHBEARER, over TLS unless `security.protocol` says otherwise.
    pub fn with_login(self, login: Login) -> Result<Self, Error> {
        let mut mechanisms = ["sasl.mechanism", "sasl.mechanisms"].into_iter().filter_map(|key| self.setting(key));
        if mechanisms.any(|mechanism| mechanism != "OAUTHBEARER") {
            return Err(Error::Login("it is OAUTHBEARER, and sasl.mechanism names another mechanism"));
        }
        if self.setting("security.protocol").is_some_and(|name| !name.to_ascii_uppercase().starts_with("SASL_")) {
            return Err(Error::Login("security.protocol must be SASL_SSL or SASL_PLAINTEXT"));
        }
        Ok(Self { tokens: Some(Arc::new(Tokens::new(login))), ..self })
    }

    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The number of the topic's partitions. Gives up on a broker that does not answer within about 20 seconds.
    pub fn partitions(&self) -> Result<usize, Error> {
        self.reach(&[])
    }

    /// Warns if the topic is compacted. It says nothing where the topic's settings cannot be read: without the right
    /// to, or with a [`Login`], for which rdkafka's admin client cannot be given a token.
    pub fn warn_if_compacted(&self) {
        if self.tokens.is_none() && self.cleanup_policy().is_some_and(|policy| policy.contains("compact")) {
            tracing::warn!(
                "the topic `{}` is compacted, so Kafka keeps only the last event of each key, which may be a whole \
                 cluster: set its cleanup.policy to delete",
                self.topic
            );
        }
    }

    fn cleanup_policy(&self) -> Option<String> {
        let admin: AdminClient<_> = self.config(&[], &[]).create_with_context(self.context().quiet()).ok()?;
        // Any broker knows. By default the request waits for a controller, which some services do not name.
        let broker = admin.inner().fetch_metadata(Some(&self.topic), TOPIC_PATIENCE).ok()?.brokers().first()?.id();
        let options = AdminOptions::new().broker_id(broker).request_timeout(Some(TOPIC_PATIENCE));
        let resource = ResourceSpecifier::Topic(&self.topic);
        let topic = futures::executor::block_on(admin.describe_configs([&resource], &options)).ok()?.pop()?.ok()?;
        // Closing waits for the client's thread.
        std::thread::spawn(move || drop(admin));
        topic.get("cleanup.policy")?.value.clone()
    }

    pub(crate) fn context(&self) -> Context {
        Context::new(self.tokens.clone())
    }

    /// Lets a new consumer ask for its first token, which it does only when it is polled.
    pub(crate) fn log_in(&self, consumer: &BaseConsumer<impl ConsumerContext>) {
        if self.tokens.is_some() {
            consumer.poll(Duration::from_millis(10));
        }
    }

    pub(crate) fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(ExposeSecret::expose_secret)
    }

    /// The user's settings, over `defaults` and under `owned`.
    pub(crate) fn config(&self, defaults: &[(&str, &str)], owned: &[(&str, &str)]) -> ClientConfig {
        let mut common =
            vec![("client.id", "podtrail"), ("socket.keepalive.enable", "true"), ("reconnect.backoff.max.ms", "2000")];
        // The OpenSSL that is built in knows no system's folders, only the variables that name one.
        if !openssl_probe::has_ssl_cert_env_vars() {
            common.push(("ssl.ca.location", "probe"));
        }
        if self.tokens.is_some() {
            common.extend([("security.protocol", "SASL_SSL"), ("sasl.mechanism", "OAUTHBEARER")]);
        }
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

    /// Likewise, for a producer, whose messages every replica that is in sync must have.
    pub(crate) fn producer_config(&self) -> ClientConfig {
        let defaults = [
            ("enable.idempotence", "true"),
            ("compression.type", "zstd"),
            // Java clients' choice of partition for a key.
            ("partitioner", "murmur2_random"),
            // Well within the 30 seconds for which an API server waits.
            ("message.timeout.ms", "10000"),
        ];
        self.config(&defaults, &[("acks", "all")])
    }

    /// Waits for the topic to be found, and counts its partitions.
    pub(crate) fn reach(&self, defaults: &[(&str, &str)]) -> Result<usize, Error> {
        self.tokens.as_ref().map(|tokens| tokens.get()).transpose()?;
        let consumer: BaseConsumer<Context> =
            self.config(defaults, &[]).remove("group.id").create_with_context(self.context().quiet())?;
        self.log_in(&consumer);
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
            let failure = consumer.context().failure();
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
