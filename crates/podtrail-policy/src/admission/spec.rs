//! Policies and bindings as people write them. An unknown field is an error, as it is to `kubectl apply`.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::matching::{LabelSelector, MatchResources, or_default};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct PolicySpec {
    pub(super) match_constraints: MatchResources,
    pub(super) param_kind: Option<ParamKind>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) match_conditions: Vec<Named>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) variables: Vec<Named>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) validations: Vec<ValidationSpec>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) failure_policy: FailurePolicy,
    /// They only add notes to the audit log.
    #[serde(rename = "auditAnnotations")]
    _audit_annotations: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ParamKind {
    pub(super) api_version: String,
    pub(super) kind: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Named {
    pub(super) name: String,
    pub(super) expression: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ValidationSpec {
    pub(super) expression: String,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) message: String,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) message_expression: String,
    /// It only chooses the HTTP status.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(super) enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct BindingSpec {
    pub(super) policy_name: String,
    pub(super) param_ref: Option<ParamRef>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) match_resources: MatchResources,
    /// Whatever the server would do about a failure, here it is a finding.
    #[serde(rename = "validationActions")]
    _actions: Option<Vec<ValidationAction>>,
}

#[derive(Deserialize)]
enum ValidationAction {
    Deny,
    Warn,
    Audit,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ParamRef {
    #[serde(default, deserialize_with = "or_default")]
    pub(super) name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) namespace: String,
    pub(super) selector: Option<LabelSelector>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) parameter_not_found_action: NotFoundAction,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(super) enum NotFoundAction {
    Allow,
    #[default]
    Deny,
}
