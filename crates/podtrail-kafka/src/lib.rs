//! podtrail's two uses of Kafka: consuming a topic, and filling one from the API server's audit webhook.
//!
//! Consuming is split in two. A [`Group`] is a member of a consumer group that fetches nothing: it only learns which
//! partitions are this process's. A [`Reader`] belongs to no group, and reads partitions from the offsets that its
//! caller gives. So Kafka's committed offsets never decide what is read, and a slow reader never loses its membership.

pub mod collect;
mod connection;
mod error;
mod group;
mod log;
mod reader;
mod service;

pub use connection::Connection;
pub use error::Error;
pub use group::{Group, News, Revocation};
pub use reader::{Message, Polled, Reader};
pub use service::{Status, terminated};

/// The header in which the collector names a message's cluster.
const CLUSTER_HEADER: &str = "podtrail-cluster";
