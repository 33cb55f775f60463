//! The `kafka`, `stream` and `collect` sections, and the flags that name the topic.
#![cfg_attr(not(feature = "kafka"), allow(dead_code, reason = "every build accepts the same pipeline files"))]

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
#[cfg(feature = "kafka")]
use podtrail_kafka::Connection;
use secrecy::SecretString;
use serde::Deserialize;

use super::{Pipeline, Span};

/// Where the topic is, for `stream` and `collect` alike.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Kafka {
    brokers: Option<String>,
    topic: Option<String>,
    /// librdkafka's settings.
    #[serde(deserialize_with = "super::or_default")]
    settings: BTreeMap<String, Setting>,
    login: Option<Login>,
}

/// Where the tokens for SASL/OAUTHBEARER come from.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
enum Login {
    Oidc {
        token_url: String,
        client_id: String,
        client_secret: Option<Secret>,
        client_assertion_file: Option<PathBuf>,
        scope: Option<String>,
    },
    AwsMskIam {
        region: String,
    },
    Google {
        principal: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Stream {
    pub(crate) group: Option<String>,
    pub(crate) shard_by: Option<ShardBy>,
    pub(crate) commit_interval: Option<Span>,
    pub(crate) cluster_from_key: bool,
    pub(crate) skip_expired: bool,
    pub(crate) metrics_listen: Option<SocketAddr>,
}

/// Which partitions share a state and a commit log.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ShardBy {
    /// One member merges all partitions and the others stand by. Right for any producer
    Topic,
    /// Members share the partitions. Needs a producer that keys by cluster, such as `podtrail collect`
    Partition,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Collect {
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) metrics_listen: Option<SocketAddr>,
    pub(crate) tls: Option<Tls>,
    #[serde(deserialize_with = "super::or_default")]
    pub(crate) clusters: BTreeMap<String, Caller>,
    pub(crate) allow_insecure: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tls {
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
    pub(crate) client_ca: Option<PathBuf>,
}

/// How one cluster's API servers prove who they are.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Caller {
    pub(crate) token: Option<Secret>,
    pub(crate) client_name: Option<String>,
}

/// Where a secret is kept. Being untagged, a secret written in its place is refused without being quoted.
#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected {env: VARIABLE} or {file: PATH}")]
pub(crate) enum Secret {
    Variable { env: String },
    File { file: PathBuf },
}

impl Secret {
    /// The secret, without the byte order mark and line end that an editor may have put around it.
    pub(crate) fn read(&self, pipeline: &Pipeline) -> anyhow::Result<SecretString> {
        let text = match self {
            // The standard error would quote a value that is not Unicode.
            Self::Variable { env } => {
                std::env::var(env).map_err(|_| anyhow!("the environment variable {env} is not set to text"))?
            }
            Self::File { file } => {
                let path = pipeline.path(file);
                std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?
            }
        };
        Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
    }
}

/// Text that may be a secret, and so may be kept elsewhere.
#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Text {
    Written(SecretString),
    Kept(Secret),
}

impl Text {
    pub(crate) fn read(&self, pipeline: &Pipeline) -> anyhow::Result<SecretString> {
        match self {
            Self::Written(text) => Ok(text.clone()),
            Self::Kept(secret) => secret.read(pipeline),
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text, a number, true, false, {env: VARIABLE} or {file: PATH}")]
enum Setting {
    Switch(bool),
    Number(serde_json::Number),
    Text(Text),
}

impl Setting {
    fn read(&self, pipeline: &Pipeline) -> anyhow::Result<SecretString> {
        match self {
            Self::Switch(switch) => Ok(switch.to_string().into()),
            Self::Number(number) => Ok(number.to_string().into()),
            Self::Text(text) => text.read(pipeline),
        }
    }
}

#[cfg(feature = "kafka")]
#[derive(clap::Args)]
pub(crate) struct TopicArgs {
    /// Kafka's brokers, as HOST:PORT with commas between them
    #[arg(long, value_name = "BROKERS")]
    brokers: Option<String>,
    /// The topic of audit events
    #[arg(long)]
    topic: Option<String>,
    /// A librdkafka setting; may be repeated. The pipeline file can take a secret one from a variable or a file
    #[arg(short = 'X', value_name = "KEY=VALUE")]
    settings: Vec<String>,
}

#[cfg(feature = "kafka")]
impl TopicArgs {
    pub(crate) fn resolve(&self, pipeline: &Pipeline) -> anyhow::Result<Connection> {
        let required = |flag: &Option<String>, key: &Option<String>, name: &str| {
            let value = flag.clone().or_else(|| key.clone()).filter(|value| !value.is_empty());
            value.with_context(|| format!("--{name} is needed, or kafka.{name} in the pipeline file"))
        };
        let brokers = required(&self.brokers, &pipeline.kafka.brokers, "brokers")?;
        let topic = required(&self.topic, &pipeline.kafka.topic, "topic")?;

        let mut settings = BTreeMap::new();
        for flag in &self.settings {
            // Not left to clap, which would quote the value. A key that is not a plain name may be half a secret.
            let is_name =
                |key: &str| key.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "._".contains(c));
            let (key, value) = flag.split_once('=').filter(|(key, _)| is_name(key)).context("-X takes KEY=VALUE")?;
            settings.insert(key.to_owned(), value.into());
        }
        pipeline.kafka.connection_to(brokers, topic, settings, pipeline)
    }
}

#[cfg(feature = "kafka")]
impl Kafka {
    /// For a section that no flag adds to.
    pub(crate) fn connection(&self, pipeline: &Pipeline) -> anyhow::Result<Connection> {
        let required = |value: &Option<String>, name: &str| {
            value.clone().filter(|value| !value.is_empty()).with_context(|| format!("kafka.{name} is needed"))
        };
        let (brokers, topic) = (required(&self.brokers, "brokers")?, required(&self.topic, "topic")?);
        self.connection_to(brokers, topic, BTreeMap::new(), pipeline)
    }

    /// `settings` override the section's own.
    fn connection_to(
        &self,
        brokers: String,
        topic: String,
        mut settings: BTreeMap<String, SecretString>,
        pipeline: &Pipeline,
    ) -> anyhow::Result<Connection> {
        for (key, setting) in &self.settings {
            if !settings.contains_key(key) {
                settings
                    .insert(key.clone(), setting.read(pipeline).with_context(|| format!("the Kafka setting {key}"))?);
            }
        }
        let connection = Connection::new(brokers, topic, settings);
        let Some(login) = &self.login else { return Ok(connection) };
        Ok(connection.with_login(login.resolve(pipeline)?)?)
    }
}

#[cfg(feature = "kafka")]
impl Login {
    fn resolve(&self, pipeline: &Pipeline) -> anyhow::Result<podtrail_kafka::Login> {
        use podtrail_kafka::{ClientProof, Login, Oidc};
        Ok(match self {
            Self::Oidc { token_url, client_id, client_secret, client_assertion_file, scope } => {
                let proof = match (client_secret, client_assertion_file) {
                    (Some(secret), None) => {
                        ClientProof::Secret(secret.read(pipeline).context("kafka.login.client_secret")?)
                    }
                    (None, Some(file)) => ClientProof::AssertionFile(pipeline.path(file)),
                    _ => anyhow::bail!("kafka.login needs either client_secret or client_assertion_file"),
                };
                Login::Oidc(Oidc::new(token_url, client_id.clone(), proof, scope.clone())?)
            }
            Self::AwsMskIam { region } => Login::AwsMskIam { region: region.clone() },
            Self::Google { principal } => Login::Google { principal: principal.clone() },
        })
    }
}
