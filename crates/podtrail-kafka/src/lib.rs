//! The Kafka consumer and the audit webhook collector.
