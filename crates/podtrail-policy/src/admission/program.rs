//! A policy's expressions: how they are written and compiled. Kyverno and Gatekeeper took this shape from the
//! ValidatingAdmissionPolicy. An unknown field is an error, as it is to `kubectl apply`.

use std::sync::Arc;

use serde::Deserialize;

use super::document::{Problem, excerpt, one_line};
use super::matching::MatchResources;
use super::params::ParamKind;
use crate::expression::{CompileError, Declarations, Dialect, Expression, Reads};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub(super) struct PolicySpec {
    pub(super) match_constraints: MatchResources,
    pub(super) param_kind: Option<ParamKind>,
    match_conditions: Vec<Named>,
    pub(super) variables: Vec<Named>,
    pub(super) validations: Vec<ValidationSpec>,
    audit_annotations: Vec<AnnotationSpec>,
    failure_policy: FailurePolicy,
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
    expression: String,
    #[serde(default)]
    pub(super) message: String,
    #[serde(default)]
    message_expression: String,
    /// It only chooses the HTTP status.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct AnnotationSpec {
    key: String,
    value_expression: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(super) enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Debug)]
pub(super) struct Program {
    pub(super) declared: Declarations,
    pub(super) conditions: Vec<Expression>,
    pub(super) validations: Vec<Validation>,
    /// Each with its key. Their values only go to the audit log, but an error in one counts as a failure.
    pub(super) annotations: Vec<(String, Expression)>,
    pub(super) failure_policy: FailurePolicy,
}

#[derive(Debug)]
pub(super) struct Validation {
    pub(super) source: String,
    pub(super) message: String,
    pub(super) expression: Expression,
    pub(super) message_expression: Option<Expression>,
}

impl Program {
    pub(super) fn compile(spec: &PolicySpec, dialect: Dialect) -> Result<Arc<Self>, Problem> {
        let mut declared = Declarations::new(dialect, spec.param_kind.is_some());
        for Named { name, expression } in &spec.variables {
            let compiled = compile(&mut declared, format!("variables[{name}]"), expression)?;
            declared.variables.push((name.clone(), compiled));
        }
        let (mut conditions, mut validations, mut annotations) = (Vec::new(), Vec::new(), Vec::new());
        for Named { name, expression } in &spec.match_conditions {
            conditions.push(compile(&mut declared, format!("matchConditions[{name}]"), expression)?);
        }
        for (place, validation) in spec.validations.iter().enumerate() {
            validations.push(validation.compile(&mut declared, place)?);
        }
        for AnnotationSpec { key, value_expression } in &spec.audit_annotations {
            let field = format!("auditAnnotations[{key}]");
            annotations.push((field.clone(), compile(&mut declared, field, value_expression)?));
        }
        Ok(Arc::new(Self { declared, conditions, validations, annotations, failure_policy: spec.failure_policy }))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.validations.is_empty() && self.annotations.is_empty()
    }

    /// The most that its verdict on a valid object depends on.
    pub(super) fn reads(&self) -> Reads {
        let expressions = self.conditions.iter().chain(self.validations.iter().map(|one| &one.expression));
        expressions.map(|expression| expression.reads).max().unwrap_or(Reads::Object)
    }

    /// The minor version of Kubernetes that brought the newest function that the API server would have to run.
    pub(super) fn newest_function(&self) -> Option<&(u64, String)> {
        self.declared.newest_function.as_ref().filter(|_| self.declared.dialect == Dialect::Kubernetes)
    }
}

impl ValidationSpec {
    fn compile(&self, declared: &mut Declarations, place: usize) -> Result<Validation, Problem> {
        let expression = compile(declared, format!("validations[{place}].expression"), &self.expression)?;
        let computed = Some(self.message_expression.trim()).filter(|source| !source.is_empty());
        let path = format!("validations[{place}].messageExpression");
        let message_expression = match computed.map(|source| compile(declared, path, source)) {
            // The verdict stands without it.
            Some(Err(Problem::NotJudged(_))) => None,
            compiled => compiled.transpose()?,
        };
        let message = match one_line(&self.message) {
            message if message.is_empty() => format!("failed expression: {}", excerpt(&self.expression)),
            message => message,
        };
        Ok(Validation { source: self.expression.clone(), message, expression, message_expression })
    }
}

/// Kyverno has functions that ask the cluster, a registry or the clock, and each release adds some. So a name that is
/// not known here is a mistake only in the other dialects.
fn compile(declared: &mut Declarations, path: String, source: &str) -> Result<Expression, Problem> {
    let is_kyverno = declared.dialect == Dialect::Kyverno;
    declared.compile(source).map_err(|error| match error {
        CompileError::Undeclared(name) | CompileError::Function { name, .. } if is_kyverno => {
            Problem::NotJudged(format!("{path} uses {name}, which podtrail does not have"))
        }
        error => Problem::Compile { path, expression: source.to_owned(), error },
    })
}
