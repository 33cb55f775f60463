//! Where alerts go, and in which form.

mod alertmanager;
mod http;
mod slack;

use std::time::Duration;

use chrono::Utc;
pub use http::Endpoint;

use crate::alert::Alert;
use crate::error::Result;

/// Something that takes alerts.
#[non_exhaustive]
pub enum Receiver {
    /// Takes a POST of a JSON array.
    Webhook(Endpoint),
    /// Prometheus's Alertmanager, at the address of its web page.
    Alertmanager(Endpoint),
    /// One of Slack's incoming webhooks.
    Slack(Endpoint),
    /// A topic, with one message for each alert. The key keeps a violation's alerts in order.
    #[cfg(feature = "kafka")]
    Kafka(podtrail_kafka::Publisher),
}

impl Receiver {
    pub(crate) fn batch_size(&self) -> usize {
        if matches!(self, Self::Slack(_)) { slack::BATCH_SIZE } else { 500 }
    }

    /// How long to wait between two batches.
    pub(crate) fn pause(&self) -> Duration {
        if matches!(self, Self::Slack(_)) { slack::PAUSE } else { Duration::ZERO }
    }

    /// Whether it has to be told again and again what is open. Alertmanager holds its alerts only in memory.
    pub(crate) fn forgets(&self) -> bool {
        matches!(self, Self::Alertmanager(_))
    }

    /// Returns once the receiver has taken them all. After an error it may have some.
    pub(crate) async fn send(&self, route: &str, alerts: &[Alert]) -> Result<()> {
        match self {
            Self::Webhook(endpoint) => endpoint.post(&alerts).await,
            Self::Alertmanager(endpoint) => {
                endpoint.below(alertmanager::PATH).post(&alertmanager::body(route, alerts, Utc::now())).await
            }
            Self::Slack(endpoint) => endpoint.post(&slack::message(alerts)).await,
            #[cfg(feature = "kafka")]
            Self::Kafka(publisher) => {
                let message = |alert: &Alert| (alert.row.id().to_owned(), serde_json::json!(alert).to_string());
                Ok(publisher.publish(&alerts.iter().map(message).collect::<Vec<_>>()).await?)
            }
        }
    }
}
