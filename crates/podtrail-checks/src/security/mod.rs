//! The `security.*` checks: which Pod Security Standard a pod must meet, and its breaches as findings.

mod table;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use podtrail_kube::{Labels, Tree, Version};
use podtrail_policy::security::{ANNOTATION_PREFIXES, Breach, Level, Standard, evaluate};
use quick_cache::sync::Cache;
use serde_with::{DeserializeFromStr, SerializeDisplay};
pub(crate) use table::CHECKS;

use crate::check::Enabled;
use crate::finding::Shared;
use crate::{Config, Finding, Test};

/// How many specs' findings are kept, for all clusters together.
const CACHED_SPECS: usize = 4096;

/// Which Pod Security Standard applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum PodSecurity {
    /// This one, everywhere.
    Everywhere(Standard),
    /// The one that each namespace's labels name.
    Labels,
}

/// A pod or template, as the standards see it.
#[derive(Clone, Copy, Debug)]
pub struct SecuredPod<'a> {
    /// Its PodSpec as JSON. A template's is as written, without what its pods would get.
    pub spec: &'a str,
    /// The same for all specs that the standards cannot tell apart, and for no others. None if that is not known.
    pub spec_id: Option<u128>,
    /// The pod's or the template's annotations.
    pub annotations: &'a Labels,
    /// Its namespace's labels, if they are known.
    pub namespace_labels: Option<&'a Labels>,
    /// The server's version, if it is known.
    pub server: Option<&'a Version>,
}

#[derive(Debug)]
pub(crate) struct SecurityChecks {
    pub(crate) choice: Option<PodSecurity>,
    /// Whether a namespace's `enforce` label counts too.
    enforce_labels: bool,
    enabled: Vec<Enabled>,
    by_spec: Cache<(u128, Standard, bool), Shared>,
}

impl SecurityChecks {
    pub(crate) fn new(config: &Config) -> Self {
        let enabled = CHECKS.iter().filter_map(|check| config.enable(check)).collect();
        let (choice, enforce_labels) = (config.pod_security, config.is_for_scan);
        Self { choice, enforce_labels, enabled, by_spec: Cache::new(CACHED_SPECS) }
    }

    pub(crate) fn check(&self, pod: &SecuredPod<'_>) -> Shared {
        let Some((standard, certain)) = self.standard(pod) else { return Arc::default() };
        let is_read = |key: &str| ANNOTATION_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
        let by_spec_alone = !pod.annotations.iter().any(|(key, _)| is_read(key));
        let key = pod.spec_id.filter(|_| by_spec_alone).map(|id| (id, standard, certain));
        if let Some(found) = key.and_then(|key| self.by_spec.get(&key)) {
            return found;
        }
        let breaches = evaluate(standard, &Tree::parse(pod.spec).unwrap_or_default(), pod.annotations);
        let mut found: Vec<_> = breaches.into_iter().filter_map(|breach| self.finding(breach, certain)).collect();
        // A refused spec can have two containers, ports or capabilities of one name.
        found.sort_by(|a, b| (a.check, &a.field).cmp(&(b.check, &b.field)));
        found.dedup_by(|a, b| a.is_about_same(b));
        let found: Arc<[_]> = found.into();
        key.inspect(|key| self.by_spec.insert(*key, found.clone()));
        found
    }

    /// The standard that the pod must meet, and whether that is certain.
    fn standard(&self, pod: &SecuredPod<'_>) -> Option<(Standard, bool)> {
        let on_server =
            |standard: Standard| pod.server.map_or(standard, |server| standard.on_server(server.release().1));
        let chosen = match (self.choice, pod.namespace_labels) {
            (None, _) => None,
            // A version that the user names holds on an older server too, to try an upgrade.
            (Some(PodSecurity::Everywhere(standard)), _) if standard.minor.is_some() => Some(standard),
            (Some(PodSecurity::Everywhere(standard)), _) => Some(on_server(standard)),
            (Some(PodSecurity::Labels), Some(labels)) => Standard::of_namespace(labels).map(on_server),
            (Some(PodSecurity::Labels), None) => {
                return Some((on_server(Standard { level: Level::Restricted, minor: None }), false));
            }
        };
        let enforced =
            pod.namespace_labels.filter(|_| self.enforce_labels).and_then(Standard::enforced_by).map(on_server);
        Some((chosen.into_iter().chain(enforced).reduce(Standard::or_stricter)?, true))
    }

    fn finding(&self, breach: Breach, certain: bool) -> Option<Arc<Finding>> {
        let Breach { control, container, field, value, mut cause, certain: is_known } = breach;
        if !is_known {
            // These annotations are always kept, so no entry of `keep_values` is needed.
            cause = format!("an earlier release redacted {field}, which is unknown until the object is written again");
        }
        let certain = certain && is_known;
        let reports = |enabled: &&Enabled| matches!(enabled.check.test, Test::Security(own) if own == control);
        let blank = self.enabled.iter().find(reports)?.blank_finding();
        Some(Arc::new(Finding { certain, container, field, value, cause, ..blank }))
    }
}

impl FromStr for PodSecurity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("labels") {
            return Ok(Self::Labels);
        }
        text.parse().map(Self::Everywhere).map_err(|bad| format!("{bad}; or use labels, for each namespace's own"))
    }
}

impl fmt::Display for PodSecurity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everywhere(Standard { level, minor: Some(minor) }) => write!(f, "{level}:v1.{minor}"),
            Self::Everywhere(Standard { level, minor: None }) => write!(f, "{level}"),
            Self::Labels => f.write_str("labels"),
        }
    }
}
