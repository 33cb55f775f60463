//! Policies as checks, and their failures as findings.

use std::sync::Arc;

use podtrail_policy::admission::{Failure, Policies, Policy, Scope};

use crate::check::Enabled;
use crate::{About, Check, Finding, Reads, Severity, Test};

/// What the ID of a policy's check starts with.
pub(crate) const PREFIX: &str = "policy.";
/// The annotation that gives a policy's severity.
const SEVERITY: &str = "podtrail/severity";

/// A policy whose annotation names no severity.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: the annotation {SEVERITY} of the policy {name}: {problem}")]
pub struct BadSeverity {
    origin: String,
    name: String,
    problem: String,
}

/// Compiled policies, and the check of each.
#[derive(Clone, Debug, Default)]
pub(crate) struct Loaded {
    pub(crate) policies: Arc<Policies>,
    pub(crate) checks: Vec<&'static Check>,
}

impl Loaded {
    pub(crate) fn new(policies: Policies) -> Result<Self, BadSeverity> {
        Ok(Self { checks: policies.all().iter().map(check_of).collect::<Result<_, _>>()?, policies: policies.into() })
    }
}

/// A finding names its check by a `&'static str`, so a policy's is never freed. A process loads its policies once.
fn check_of(policy: &Policy) -> Result<&'static Check, BadSeverity> {
    let (origin, name) = (policy.origin(), policy.name());
    let severity = policy.annotations().get(SEVERITY).map_or(Ok(Severity::Medium), str::parse);
    let (expressions, messages): (Vec<_>, Vec<_>) = policy.validations().unzip();
    Ok(Box::leak(Box::new(Check {
        id: format!("{PREFIX}{name}").leak(),
        severity: severity.map_err(|problem| BadSeverity { origin: origin.into(), name: name.into(), problem })?,
        about: About::Object,
        summary: messages.join(" / ").leak(),
        reason: format!("The policy at {origin} refuses it.").leak(),
        example: expressions.join("\n").leak(),
        fix: "Change the object or the request, so that each of those expressions is true.",
        test: Test::Policy(if policy.judges_requests() { Reads::Request } else { Reads::Namespace }),
    })))
}

/// The policies that are not switched off.
#[derive(Debug)]
pub(crate) struct PolicyChecks {
    policies: Arc<Policies>,
    /// Each with its place among `policies`.
    enabled: Vec<(usize, Enabled)>,
    /// Whether any may have a rule of [`Scope::Request`].
    pub(crate) judge_requests: bool,
}

impl PolicyChecks {
    pub(crate) fn new(loaded: &Loaded, enable: impl Fn(&'static Check) -> Option<Enabled>) -> Self {
        let checks = loaded.checks.iter().enumerate();
        let enabled: Vec<_> = checks.filter_map(|(place, check)| Some((place, enable(check)?))).collect();
        let judge_requests = enabled.iter().any(|(_, enabled)| enabled.check.reads() == Reads::Request);
        Self { policies: loaded.policies.clone(), enabled, judge_requests }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Policy, Enabled)> {
        self.enabled.iter().map(|&(place, enabled)| (&self.policies.all()[place], enabled))
    }

    /// The findings for what `judge` says of each policy that may have a rule of that scope.
    pub(crate) fn check(&self, scope: Scope, mut judge: impl FnMut(&Policy) -> Vec<Failure>) -> Vec<Arc<Finding>> {
        let policies = self.iter().filter(|(_, one)| scope == Scope::Object || one.check.reads() == Reads::Request);
        policies.flat_map(|(policy, enabled)| findings(enabled, scope, judge(policy))).collect()
    }
}

pub(super) fn findings(enabled: Enabled, scope: Scope, failures: Vec<Failure>) -> impl Iterator<Item = Arc<Finding>> {
    failures.into_iter().map(move |Failure { field, binding, mut message, certain, .. }| {
        // The message of a row adds its own.
        message.truncate(message.trim_end_matches('.').len());
        Arc::new(Finding {
            check: enabled.check.id,
            severity: enabled.severity(),
            certain,
            container: String::new(),
            field,
            value: binding,
            cause: message,
            incident: scope == Scope::Request,
        })
    })
}
