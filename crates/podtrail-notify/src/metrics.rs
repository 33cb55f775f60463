//! What is open, and how delivery is going.

use std::collections::HashMap;

use podtrail_http::{Gauges, register};
use podtrail_violations::Violation;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

/// The labels of `podtrail_open_violations`.
const LABELS: [&str; 5] = ["cluster", "namespace", "check", "severity", "certainty"];

type ByRoute = Family<[(&'static str, String); 1], Counter>;

pub(crate) struct Metrics {
    open: Gauges<{ LABELS.len() }>,
    sent: ByRoute,
    failures: ByRoute,
    pub(crate) last_round: Gauge,
}

pub(crate) struct RouteMetrics {
    pub(crate) sent: Counter,
    pub(crate) failures: Counter,
}

impl Metrics {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        Self {
            open: register(registry, "open_violations", "Violations that are open and not excepted"),
            sent: register(registry, "notify_sent_alerts", "Alerts that the route's receiver has taken"),
            failures: register(registry, "notify_failures", "Times that the route's alerts could not be saved or sent"),
            last_round: register(registry, "notify_last_round_timestamp_seconds", "When the lake was last read"),
        }
    }

    pub(crate) fn route(&self, name: &str) -> RouteMetrics {
        let of = |family: &ByRoute| family.get_or_create_owned(&[("route", name.to_owned())]);
        RouteMetrics { sent: of(&self.sent), failures: of(&self.failures) }
    }

    pub(crate) fn count(&self, violations: &[Violation]) {
        let mut counts = HashMap::new();
        for it in violations.iter().filter(|it| it.is_open() && it.exception_id.is_none()) {
            let values = [it.cluster.as_str(), &it.namespace, &it.check_id, it.severity.into(), it.certainty.into()];
            *counts.entry(std::array::from_fn(|index| (LABELS[index], values[index].to_owned()))).or_default() += 1;
        }
        self.open.set(counts);
    }
}
