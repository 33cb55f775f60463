//! The checks of one run.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use podtrail_kube::admission::Candidate;
use podtrail_policy::admission::Policy;
use podtrail_state::Forecast;
use quick_cache::sync::Cache;

use crate::check::{Enabled, under_each};
use crate::finding::Shared;
use crate::lookup::{self, UnknownCheck};
use crate::policy::{NotJudged, NotJudgedError, PolicyChecks};
use crate::security::{self, SecurityChecks};
use crate::{CHECKS, Check, Config, Finding, PodSecurity, Rules, SecuredPod, Severity, Sizes, Test};

/// How many specs' findings are kept, for all clusters together.
const CACHED_SPECS: usize = 4096;

/// The built-in table with a pipeline file's changes. Every cluster's [`crate::Checker`] shares it, and its caches.
#[derive(Debug)]
pub struct Catalogue {
    checks: Vec<&'static Check>,
    pub(crate) added: Vec<String>,
    pub(crate) disabled: Vec<String>,
    pub(crate) on_events: Vec<Enabled>,
    pub(crate) on_pods: Vec<Enabled>,
    on_specs: Vec<Enabled>,
    pub(crate) rules: Rules,
    pub(crate) security: Option<SecurityChecks>,
    pub(crate) policies: PolicyChecks,
    /// The findings of `on_specs`, by forecast and by whether the server accepted the pod.
    by_spec: Cache<(u128, bool), Shared>,
}

// Only the caches change, and they hold whole results of pure functions.
impl UnwindSafe for Catalogue {}
impl RefUnwindSafe for Catalogue {}

impl Catalogue {
    pub(crate) fn new(config: &Config) -> Self {
        let has_security = config.pod_security.is_some() || config.is_for_scan;
        let controls = security::CHECKS.iter().filter(|_| has_security);
        let added = controls.chain(config.loaded.checks.iter().copied());
        let mut catalogue = Self {
            checks: CHECKS.iter().copied().chain(added.clone()).collect(),
            added: added.filter(|check| config.is_enabled(check)).map(|check| check.id.to_owned()).collect(),
            security: has_security.then(|| SecurityChecks::new(config)),
            policies: PolicyChecks::new(config),
            disabled: Vec::new(),
            on_events: Vec::new(),
            on_pods: Vec::new(),
            on_specs: Vec::new(),
            rules: config.rules(),
            by_spec: Cache::new(CACHED_SPECS),
        };
        for &check in CHECKS {
            match (config.enable(check), check.test) {
                (None, _) => catalogue.disabled.push(check.id.to_owned()),
                (Some(enabled), Test::Event(_)) => catalogue.on_events.push(enabled),
                (Some(enabled), _) if check.reads_only_spec() => catalogue.on_specs.push(enabled),
                (Some(enabled), _) => catalogue.on_pods.push(enabled),
            }
        }
        catalogue
    }

    /// The built-in checks, then the `security.*` and `policy.*` ones that were asked for. Some may be switched off.
    pub fn checks(&self) -> &[&'static Check] {
        &self.checks
    }

    /// The one of [`Self::checks`] or [`Check::all`] with that ID.
    pub fn find(&self, id: &str) -> Result<&'static Check, UnknownCheck> {
        lookup::find(self.checks.iter().copied().chain(Check::all()), id)
    }

    /// Which Pod Security Standard applies, if any does.
    pub fn pod_security(&self) -> Option<PodSecurity> {
        self.security.as_ref()?.choice
    }

    /// The policies that are judged, each with its check's ID and severity.
    pub fn policies(&self) -> impl Iterator<Item = (&Policy, &'static str, Severity)> {
        self.policies.iter().map(|(policy, enabled)| (policy, enabled.check.id, enabled.severity()))
    }

    /// The rules that are not switched off, and cannot be judged.
    pub fn not_judged(&self) -> &[NotJudged] {
        &self.policies.not_judged
    }

    /// An error if a rule of at least that severity is not judged. A gate that would otherwise pass calls it.
    pub fn ensure_judged(&self, least: Severity) -> Result<(), NotJudgedError> {
        self.not_judged()
            .iter()
            .find(|rule| rule.severity >= least)
            .map_or(Ok(()), |rule| Err(NotJudgedError(rule.clone())))
    }

    /// The `security.*` findings on a pod or template.
    pub fn check_security(&self, pod: &SecuredPod<'_>) -> Arc<[Arc<Finding>]> {
        self.security.as_ref().map(|security| security.check(pod)).unwrap_or_default()
    }

    /// The findings of the checks that read only the spec.
    pub(crate) fn check_spec(&self, forecast: &Forecast, accepted: bool) -> Shared {
        let key = (forecast.id, accepted);
        if let Some(found) = self.by_spec.get(&key) {
            return found;
        }
        let mut found = Vec::new();
        for &enabled in &self.on_specs {
            let (test, validated) = match enabled.check.test {
                Test::Resources(test) => (test, false),
                Test::Refusal(test) if !accepted => (test, true),
                _ => continue,
            };
            let each = |candidate: &Candidate, findings: &mut _| {
                let sizing = if validated { &candidate.validated } else { &candidate.stored };
                let sizes = Sizes::new(candidate, &forecast.limit_ranges, forecast.complete);
                test(&Sizes { sizing, windows: forecast.outline.windows, ..sizes }, findings);
            };
            under_each(enabled, &forecast.candidates, each, &mut found);
        }
        let found: Arc<[_]> = found.into();
        self.by_spec.insert(key, found.clone());
        found
    }
}
