//! A completed request: who made it, what it asked for and how it ended.

use std::borrow::Cow;

use podtrail_audit::{Event, Micros, Verb};
use podtrail_kube::Selector;
use podtrail_kube::admission::Webhooks;
use serde::{Deserialize, Serialize};

use crate::{Barred, body};

pub(crate) const API_SERVER: &str = "system:apiserver";
const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";

/// How a request ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Outcome {
    /// The server did it.
    #[default]
    Admitted,
    /// The server did not, dry run or not.
    Denied,
    /// The server would have done it.
    DryRun,
}

impl Outcome {
    /// Its name in the `outcome` column.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Admitted => "admitted",
            Self::Denied => "denied",
            Self::DryRun => "dry_run",
        }
    }
}

/// What rows say of their event. For a snapshot all but the time and the key are empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause<'a> {
    /// When it happened.
    pub time: Micros,
    /// A hash of the event's duplicate key.
    pub key: u128,
    /// The audit ID.
    pub audit_id: Cow<'a, str>,
    /// The verb, if it is a write.
    pub verb: Cow<'a, str>,
    /// Who the request acted as.
    pub user: Cow<'a, str>,
    /// Who authenticated, if they impersonated.
    pub impersonator: Cow<'a, str>,
    /// The HTTP status.
    pub code: u16,
    /// How it ended.
    pub outcome: Outcome,
}

impl Cause<'_> {
    pub(crate) fn to_owned(&self) -> Cause<'static> {
        let [audit_id, verb, user, impersonator] =
            [&self.audit_id, &self.verb, &self.user, &self.impersonator].map(|text| Cow::Owned(text.to_string()));
        Cause {
            audit_id,
            verb,
            user,
            impersonator,
            time: self.time,
            key: self.key,
            code: self.code,
            outcome: self.outcome,
        }
    }
}

/// A request that has an outcome.
#[derive(Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// Its event.
    pub event: &'a Event,
    /// The server's message, from the event or else from the response.
    pub message: Cow<'a, str>,
    /// Whether it went to a namespace that was terminating or missing.
    pub barred: Option<Barred>,
    pub(crate) cause: Cause<'a>,
    pub(crate) options: DeleteOptions,
    pub(crate) from_snapshot: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DeleteOptions {
    dry_run: Vec<String>,
    pub(crate) grace_period_seconds: Option<i64>,
    pub(crate) propagation_policy: Option<String>,
    pub(crate) orphan_dependents: Option<bool>,
}

impl<'a> Request<'a> {
    pub(crate) fn new(event: &'a Event, key: u128) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            message: String,
        }
        let refused = !(200..300).contains(&event.code);
        let message = match &event.response {
            Some(text) if refused && event.message.is_empty() => {
                body::read::<Status>(text).unwrap_or_default().message.into()
            }
            _ => Cow::from(&event.message),
        };
        let options = DeleteOptions::of(event);
        let outcome = match options.dry_run.is_empty() {
            _ if refused => Outcome::Denied,
            true => Outcome::Admitted,
            false => Outcome::DryRun,
        };
        let cause = Cause {
            time: event.time,
            key,
            audit_id: Cow::from(&event.audit_id),
            verb: if event.verb == Verb::Other { "" } else { event.verb.as_str() }.into(),
            user: Cow::from(&event.user),
            impersonator: event.impersonator.as_deref().unwrap_or_default().into(),
            code: event.code,
            outcome,
        };
        Self { event, message, barred: None, cause, options, from_snapshot: false }
    }

    /// Whether it came from the controller that empties and finalizes namespaces.
    pub fn is_by_namespace_controller(&self) -> bool {
        matches!(&*self.event.user, "system:serviceaccount:kube-system:namespace-controller" | CONTROLLER_MANAGER)
    }

    /// The mutating webhooks that could not be called, and let it pass all the same.
    pub fn failed_open(&self) -> Vec<&str> {
        Webhooks::failed_open(self.annotations())
    }

    /// Whether it came from the control plane or a kubelet, which retry by design.
    pub(crate) fn is_by_system(&self) -> bool {
        let user = &*self.event.user;
        matches!(user, API_SERVER | CONTROLLER_MANAGER | "system:kube-scheduler")
            || user.starts_with("system:serviceaccount:kube-system:")
            || self.kubelet().is_some()
    }

    /// The node whose kubelet made it.
    pub(crate) fn kubelet(&self) -> Option<&str> {
        self.event.user.strip_prefix("system:node:")
    }

    pub(crate) fn is_admitted(&self) -> bool {
        self.cause.outcome == Outcome::Admitted
    }

    /// Whether it passed validation and admission, as a dry run or for real.
    pub(crate) fn is_accepted(&self) -> bool {
        self.cause.outcome != Outcome::Denied
    }

    /// Whether it makes an object, as an update or an apply also can.
    pub(crate) fn creates(&self) -> bool {
        self.event.verb == Verb::Create || self.event.code == 201
    }

    /// The object's namespace; for a Namespace, its name.
    pub(crate) fn namespace(&self) -> &'a str {
        let object = &self.event.object;
        if object.resource == "namespaces" && object.api_group.is_empty() { &object.name } else { &object.namespace }
    }

    pub(crate) fn name(&self) -> &'a str {
        &self.event.object.name
    }

    /// The response, unless it is the Status of a refusal.
    pub(crate) fn response(&self) -> Option<&'a str> {
        self.event.response.as_deref().filter(|_| self.is_accepted())
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<Cow<'a, str>> {
        parameter(self.event, name)
    }

    pub(crate) fn annotations(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.event.annotations.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether a `deletecollection` selects an object. None if that depends on a label or field that is not known.
    pub(crate) fn selects(&self, labels: Option<&podtrail_kube::Labels>, fields: &[(&str, &str)]) -> Option<bool> {
        let [by_label, by_field] =
            ["labelSelector", "fieldSelector"].map(|name| self.parameter(name).unwrap_or_default());
        let field = |key: &str| fields.iter().find(|(known, _)| *known == key).map(|(_, value)| *value);
        let by_field = Selector::parse(&by_field).filter(|selector| selector.keys().all(|key| field(key).is_some()))?;
        let labelled = by_label.is_empty() || {
            let labels = labels?;
            Selector::parse(&by_label)?.matches(|key| labels.get(key))
        };
        Some(labelled && by_field.matches(field))
    }
}

fn parameter<'a>(event: &'a Event, name: &str) -> Option<Cow<'a, str>> {
    form_urlencoded::parse(event.query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value)
}

impl DeleteOptions {
    /// A delete that has a body takes its options from there alone. For other verbs only `dry_run` matters.
    fn of(event: &Event) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Eviction {
            delete_options: DeleteOptions,
        }
        let mut options = match (event.request.as_deref(), event.verb) {
            (Some(text), Verb::Delete | Verb::DeleteCollection) => return body::read(text).unwrap_or_default(),
            (Some(text), _) if event.object.subresource == "eviction" => {
                body::read::<Eviction>(text).unwrap_or_default().delete_options
            }
            _ if event.query.is_empty() => return Self::default(),
            _ => Self {
                dry_run: Vec::new(),
                grace_period_seconds: parameter(event, "gracePeriodSeconds").and_then(|seconds| seconds.parse().ok()),
                propagation_policy: parameter(event, "propagationPolicy").map(Cow::into_owned),
                orphan_dependents: None,
            },
        };
        options.dry_run.extend(parameter(event, "dryRun").map(Cow::into_owned));
        options
    }
}
