//! Policies as checks.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use podtrail_policy::admission::{Policies, Policy};

use crate::{About, Check, Severity, Test};

/// What the ID of a policy's check starts with.
pub(crate) const PREFIX: &str = "policy.";
/// How much of a policy's messages and of its expressions its check's manual shows.
const MAX_MANUAL_BYTES: usize = 2000;

/// A policy whose annotation names no severity.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: the annotation {key} of the policy {name}: {problem}")]
pub struct BadSeverity {
    origin: String,
    key: String,
    name: String,
    problem: String,
}

/// A rule that was asked for, and that podtrail cannot judge.
#[derive(Clone, Debug)]
pub struct NotJudged {
    /// Its check's ID.
    pub check: &'static str,
    /// The severity that its findings would have.
    pub severity: Severity,
    /// Why, as a clause without a full stop.
    pub reason: String,
}

impl fmt::Display for NotJudged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is not judged: {}", self.check, self.reason)
    }
}

/// A gate that cannot pass, because a rule that could have failed it was not judged.
#[derive(Debug, thiserror::Error)]
#[error("--fail-on cannot pass while {0}. To go without that rule, list it under checks.disabled")]
pub struct NotJudgedError(pub(crate) NotJudged);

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

fn check_of(policy: &Policy) -> Result<&'static Check, BadSeverity> {
    let Policy { origin, name, not_judged, .. } = policy;
    // Kyverno takes any word in its annotation, so only podtrail's own must name a severity.
    let is_meant = |(key, value): &(&str, &str)| key.starts_with("podtrail/") || value.parse::<Severity>().is_ok();
    let severity = policy.severity().filter(is_meant).map_or(Ok(Severity::Medium), |(key, value)| {
        value.parse().map_err(|problem| BadSeverity {
            origin: origin.into(),
            key: key.into(),
            name: name.into(),
            problem,
        })
    })?;
    let (expressions, messages): (Vec<_>, Vec<_>) = policy.validations().unzip();
    let summary = not_judged.as_ref().map_or(messages.join(" / "), |reason| format!("Not judged: {reason}."));
    let manual = [summary, format!("The policy at {origin} refuses it."), expressions.join("\n")];
    let manual = manual.map(|text| text[..text.floor_char_boundary(MAX_MANUAL_BYTES)].to_owned());
    Ok(interned(format!("{PREFIX}{name}"), severity, policy.is_about_pods(), manual))
}

/// A finding names its check by a `&'static str`, so a policy's check is never freed. Each distinct one is made once,
/// so that a process can load the same policies any number of times.
fn interned(id: String, severity: Severity, about_pods: bool, manual: [String; 3]) -> &'static Check {
    type Content = (String, Severity, bool, [String; 3]);
    static CHECKS: Mutex<BTreeMap<Content, &'static Check>> = Mutex::new(BTreeMap::new());
    let mut checks = CHECKS.lock().unwrap_or_else(PoisonError::into_inner);
    checks.entry((id.clone(), severity, about_pods, manual.clone())).or_insert_with(|| {
        let [summary, reason, example] = manual.map(|text| &*text.leak());
        let about = if about_pods { About::Pods } else { About::Object };
        let fix = "Change the object or the request, so that each of those expressions is true.";
        Box::leak(Check { id: id.leak(), severity, about, summary, reason, example, fix, test: Test::Policy }.into())
    })
}
