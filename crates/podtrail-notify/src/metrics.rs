//! What is open, and how delivery is going.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use podtrail_violations::Violation;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

/// The labels of `podtrail_open_violations`.
const LABELS: [&str; 5] = ["cluster", "namespace", "check", "severity", "certainty"];

type ByRoute = Family<[(&'static str, String); 1], Counter>;
type Counts = HashMap<[(&'static str, String); LABELS.len()], i64>;

/// The metrics of a [`crate::Notifier`]. Clones share their values.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    open: OpenViolations,
    sent: ByRoute,
    failures: ByRoute,
    pub(crate) last_round: Gauge,
}

pub(crate) struct RouteMetrics {
    pub(crate) sent: Counter,
    pub(crate) failures: Counter,
}

impl Metrics {
    /// A registry that serves them.
    pub fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("podtrail");
        registry.register_collector(Box::new(self.open.clone()));
        let own = registry.sub_registry_with_prefix("notify");
        own.register("sent_alerts", "Alerts that the route's receiver has taken", self.sent.clone());
        own.register("failures", "Times that the route's alerts could not be saved or sent", self.failures.clone());
        own.register("last_round_timestamp_seconds", "When the lake was last read", self.last_round.clone());
        registry
    }

    pub(crate) fn route(&self, name: &str) -> RouteMetrics {
        let of = |family: &ByRoute| family.get_or_create_owned(&[("route", name.to_owned())]);
        RouteMetrics { sent: of(&self.sent), failures: of(&self.failures) }
    }

    pub(crate) fn count(&self, violations: &[Violation]) {
        let mut counts = Counts::new();
        for it in violations.iter().filter(|it| it.is_open() && it.exception_id.is_none()) {
            let values = [it.cluster.as_str(), &it.namespace, &it.check_id, it.severity.into(), it.certainty.into()];
            *counts.entry(std::array::from_fn(|index| (LABELS[index], values[index].to_owned()))).or_default() += 1;
        }
        *self.open.0.lock().unwrap_or_else(PoisonError::into_inner) = counts;
    }
}

/// Replaced whole, so that a scrape never sees half of a round.
#[derive(Clone, Debug, Default)]
struct OpenViolations(Arc<Mutex<Counts>>);

impl Collector for OpenViolations {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> std::fmt::Result {
        let help = "Violations that are open and not excepted.";
        let mut metric = encoder.encode_descriptor("open_violations", help, None, MetricType::Gauge)?;
        let counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        counts.iter().try_for_each(|(labels, count)| metric.encode_family(labels)?.encode_gauge(count))
    }
}
