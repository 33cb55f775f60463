//! The policies of one run, and their failures as findings.

use std::cell::OnceCell;
use std::sync::Arc;

use podtrail_kube::Labels;
use podtrail_policy::admission::{Details, Failure, Policies, Policy, Request, Scope};
use podtrail_state::settling_entries;
use quick_cache::sync::Cache;

use super::loaded::NotJudged;
use super::template::{self, TemplatePod};
use crate::check::Enabled;
use crate::{Catalogue, Config, Finding};

/// How many sets of replicas have their verdicts kept, for all clusters together.
const CACHED_PODS: usize = 2048;

/// For each policy, the findings that hold for all replicas of a pod, or none if they may differ.
pub(super) type Verdicts = Arc<[Option<Vec<Arc<Finding>>>]>;

/// What replicas share, their namespace's labels, and the release of their server.
type ReplicaKey = (u128, Option<Labels>, Option<(u64, u64)>);

/// The policies that are not switched off.
#[derive(Debug)]
pub(crate) struct PolicyChecks {
    policies: Arc<Policies>,
    /// Those that have a rule to judge, each with its place among `policies`.
    enabled: Vec<(usize, Enabled)>,
    /// Those of them that may have a rule of [`Scope::Request`].
    on_requests: Vec<(usize, Enabled)>,
    pub(crate) not_judged: Vec<NotJudged>,
    /// Whether observations are of manifests that are yet to be applied.
    pub(super) is_for_scan: bool,
    pub(super) by_replica: Cache<ReplicaKey, Verdicts>,
}

impl PolicyChecks {
    pub(crate) fn new(config: &Config) -> Self {
        let loaded = &config.loaded;
        let (all, checks) = (loaded.policies.all(), loaded.checks.iter().enumerate());
        let mut enabled: Vec<_> = checks.filter_map(|(place, check)| Some((place, config.enable(check)?))).collect();
        let not_judged = enabled.iter().filter_map(|&(place, enabled)| {
            let reason = all[place].not_judged.clone()?;
            Some(NotJudged { check: enabled.check.id, severity: enabled.severity(), reason })
        });
        let not_judged = not_judged.collect();
        enabled.retain(|(place, _)| all[*place].has_rules());
        let on_requests = enabled.iter().copied().filter(|(place, _)| all[*place].judges_requests()).collect();
        Self {
            policies: loaded.policies.clone(),
            enabled,
            on_requests,
            not_judged,
            is_for_scan: config.is_for_scan,
            by_replica: Cache::new(CACHED_PODS),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Policy, Enabled)> {
        self.of_scope(Scope::Object)
    }

    /// Those that may have a rule of that scope.
    pub(super) fn of_scope(&self, scope: Scope) -> impl Iterator<Item = (&Policy, Enabled)> {
        let chosen = if scope == Scope::Request { &self.on_requests } else { &self.enabled };
        chosen.iter().map(|&(place, enabled)| (&self.policies.all()[place], enabled))
    }
}

impl Catalogue {
    /// The `policy.*` findings of one scope. Messages can quote any value in `details`. A policy that sees pods and
    /// never sees this workload judges, under [`Scope::Object`], the pod that its template would give. For a caller
    /// that `foresees`, so does a policy that passes the workload.
    pub fn check_policies(
        &self,
        scope: Scope,
        request: &Request<'_>,
        details: &dyn Details,
        foresees: bool,
    ) -> Vec<Arc<Finding>> {
        let (mut found, pod) = (Vec::new(), OnceCell::new());
        let has_pods = scope == Scope::Object && request.subresource.is_empty() && request.template_path().is_some();
        for (policy, enabled) in self.policies.of_scope(scope) {
            let own = || explained(policy.judge(scope, request, details).failures, details);
            let of_pod = |scope| {
                let pod = pod.get_or_init(|| TemplatePod::predicted(request, details)).as_ref()?;
                Some(explained(pod.judge(policy, scope).failures, pod))
            };
            let failures =
                if has_pods { template::judge_with_pods(policy, request, foresees, own, of_pod) } else { own() };
            found.extend(findings(enabled, scope, failures));
        }
        found
    }
}

/// The same failures, where each that a redacted value leaves in doubt says what would settle it.
pub(super) fn explained(mut failures: Vec<Failure>, details: &dyn Details) -> Vec<Failure> {
    for failure in failures.iter_mut().filter(|failure| failure.rests_on_redacted()) {
        let objects = [details.object(), details.old_object(), details.namespace_object()];
        let entries = objects.into_iter().filter_map(|object| object.json());
        let mut entries: Vec<_> = entries.flat_map(|it| settling_entries(it, |text| failure.rests_on(text))).collect();
        entries.sort();
        entries.dedup();
        // No entry keeps a credential, or the random part of a name.
        if !entries.is_empty() {
            let message = failure.message.trim_end_matches('.');
            failure.message =
                format!("{message} (it depends on a redacted value that keep_values would keep with {entries:?})");
        }
    }
    failures
}

pub(super) fn findings(enabled: Enabled, scope: Scope, failures: Vec<Failure>) -> impl Iterator<Item = Arc<Finding>> {
    failures.into_iter().map(move |failure| {
        let rests_on_redacted = failure.rests_on_redacted();
        let Failure { field, binding: value, mut message, certain, .. } = failure;
        // The message of a row adds its own.
        message.truncate(message.trim_end_matches('.').len());
        let incident = scope == Scope::Request;
        Arc::new(Finding {
            certain,
            field,
            value,
            cause: message,
            rests_on_redacted,
            incident,
            ..enabled.blank_finding()
        })
    })
}
