//! What librdkafka has to say.

use std::sync::Mutex;

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

/// Passes librdkafka's messages on to the log.
pub(crate) struct Log;

impl ClientContext for Log {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        // Failures also come to `error`. Warnings about settings arise because every client is given all of them.
        if matches!(facility, "FAIL" | "CONFWARN") || level as u8 > RDKafkaLogLevel::Warning as u8 {
            tracing::debug!(facility, "Kafka: {message}");
        } else {
            tracing::warn!("Kafka: {message}");
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if informative(&error).is_some() {
            tracing::warn!("Kafka: {reason}");
        }
    }
}

impl ConsumerContext for Log {}

/// Keeps the latest failure at start-up, so that it is told once, as the reason to stop.
#[derive(Default)]
pub(crate) struct Probe {
    pub(crate) failure: Mutex<Option<(RDKafkaErrorCode, String)>>,
}

impl ClientContext for Probe {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        Log.log(RDKafkaLogLevel::Debug, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if let (Some(code), Ok(mut failure)) = (informative(&error), self.failure.lock()) {
            *failure = Some((code, reason.to_owned()));
        }
    }
}

impl ConsumerContext for Probe {}

/// The error's code, unless it only sums up others or is one that a reader deals with.
fn informative(error: &KafkaError) -> Option<RDKafkaErrorCode> {
    use RDKafkaErrorCode::{AllBrokersDown, AutoOffsetReset, PartitionEOF};
    error.rdkafka_error_code().filter(|code| !matches!(code, AllBrokersDown | AutoOffsetReset | PartitionEOF))
}
