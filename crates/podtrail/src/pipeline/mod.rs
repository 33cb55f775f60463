//! The pipeline file.

pub(crate) mod kafka;
pub(crate) mod reading;

#[derive(Default, serde::Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Pipeline {
    pub(crate) lake: Option<String>,
    pub(crate) exceptions: Vec<podtrail_core::Exception>,
    pub(crate) checks: podtrail_checks::Config,
    pub(crate) inputs: Vec<reading::Input>,
    pub(crate) decoding: reading::Decoding,
    pub(crate) kafka: kafka::Kafka,
    pub(crate) stream: kafka::Stream,
    pub(crate) collect: kafka::Collect,
}

impl Pipeline {
    pub(crate) fn load(_path: Option<&std::path::Path>) -> anyhow::Result<Self> {
        Ok(Self::default())
    }
}
