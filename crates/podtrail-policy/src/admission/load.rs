//! Documents to compiled policies.

use std::collections::BTreeMap;
use std::panic::{RefUnwindSafe, UnwindSafe};

use podtrail_kube::{Labels, Misfit};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::matching::MatchResources;
use super::params::Params;
use super::policy::{Policy, Validation};
use super::spec::{BindingSpec, ParamKind, PolicySpec, ValidationSpec};
use crate::expression::{CompileError, Declarations, Expression};

const GROUP: &str = "admissionregistration.k8s.io/";
const POLICY: &str = "ValidatingAdmissionPolicy";
const BINDING: &str = "ValidatingAdmissionPolicyBinding";

/// One object of a policy file.
#[derive(Clone, Debug)]
pub struct Document {
    /// Where it stands, for messages: its file, and perhaps its line.
    pub origin: String,
    /// A policy, a binding, or anything else that could be a parameter object or define one's kind.
    pub json: Json,
}

/// Policies that are ready to judge.
#[derive(Debug, Default)]
pub struct Policies {
    policies: Vec<Policy>,
    warnings: Vec<Warning>,
    canonical: String,
}

// Nothing in them changes after loading. Only the `cel` crate's trait objects hide that.
impl UnwindSafe for Policies {}
impl RefUnwindSafe for Policies {}

/// A document that the API server would refuse.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {kind} {name:?}: {problem}")]
pub struct LoadError {
    origin: String,
    kind: String,
    name: String,
    problem: Box<Problem>,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Misfit(#[from] Misfit),
    #[error("{path} does not compile: {error}, in `{}`", excerpt(.expression))]
    Compile { path: String, expression: String, error: CompileError },
    #[error("it differs from the one of that name at {0}")]
    Twice(String),
}

/// Something that the server would take, and that is unlikely to do what its author wants.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// A policy has no binding.
    #[error("{0}: no binding names the policy {1}, so it judges nothing")]
    Unbound(String, String),
    /// A policy has only audit annotations.
    #[error("{0}: the policy {1} has no validations, so it finds nothing")]
    NoValidations(String, String),
    /// A binding's policy is missing.
    #[error("{0}: the binding names the policy {1}, which none of the files has")]
    NoPolicy(String, String),
    /// A binding's parameters are missing.
    #[error("{0}: the binding takes its parameters from a {1}, and none in the files fits its paramRef")]
    NoParams(String, String),
}

/// The start of an expression, on one line.
fn excerpt(expression: &str) -> String {
    let line = one_line(expression);
    line.char_indices().nth(400).map_or(line.clone(), |(end, _)| format!("{}...", &line[..end]))
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Document {
    fn is(&self, kind: &str) -> bool {
        self.json["kind"] == kind && text(&self.json["apiVersion"]).starts_with(GROUP)
    }

    fn name(&self) -> &str {
        text(&self.json["metadata"]["name"])
    }

    fn spec<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let is_valid = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
        if self.name().is_empty() || !self.name().bytes().all(is_valid) {
            return Err(Misfit::new("metadata.name", "expected lower-case letters, digits, '-' and '.'").into());
        }
        Ok(Misfit::read_tree(&self.json["spec"]).map_err(|misfit| misfit.within("spec"))?)
    }

    fn blame(&self, problem: Problem) -> LoadError {
        let (kind, name) = (text(&self.json["kind"]).to_owned(), self.name().to_owned());
        LoadError { origin: self.origin.clone(), kind, name, problem: Box::new(problem) }
    }
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

impl Policies {
    /// Compiles the policies and binds them. If there is no binding at all, each policy that takes no parameters
    /// applies to all that it matches.
    pub fn load(documents: &[Document]) -> Result<Self, LoadError> {
        let documents = distinct(documents)?;
        let objects: Vec<_> = documents.iter().map(|document| &document.json).collect();
        let mut bindings = Vec::new();
        for &document in documents.iter().filter(|document| document.is(BINDING)) {
            bindings.push((document, binding(document).map_err(|problem| document.blame(problem))?));
        }
        let (mut loaded, binds_itself) = (Self::default(), bindings.is_empty());
        for document in documents.iter().filter(|document| document.is(POLICY)) {
            let (mut policy, param_kind) = compile(document).map_err(|problem| document.blame(problem))?;
            for (source, spec) in bindings.extract_if(.., |(_, spec)| spec.policy_name == document.name()) {
                let params = param_kind.as_ref().zip(spec.param_ref).map(|(kind, reference)| {
                    let params = Params::new(kind, &reference, &objects);
                    if params.is_empty() {
                        loaded.warnings.push(Warning::NoParams(source.origin.clone(), kind.kind.clone()));
                    }
                    params
                });
                policy.bind(source.name().to_owned(), spec.match_resources, params);
            }
            if binds_itself && param_kind.is_none() {
                policy.bind(String::new(), MatchResources::default(), None);
            }
            if !policy.is_bound() {
                loaded.warnings.push(Warning::Unbound(policy.origin.clone(), policy.name.clone()));
            } else if policy.validations.is_empty() {
                loaded.warnings.push(Warning::NoValidations(policy.origin.clone(), policy.name.clone()));
            }
            loaded.policies.push(policy);
        }
        let orphans =
            bindings.into_iter().map(|(source, spec)| Warning::NoPolicy(source.origin.clone(), spec.policy_name));
        loaded.warnings.extend(orphans);
        let mut canonical: Json = objects.into_iter().cloned().collect();
        canonical.sort_all_objects();
        Ok(Self { canonical: canonical.to_string(), ..loaded })
    }

    /// The policies, by name.
    pub fn all(&self) -> &[Policy] {
        &self.policies
    }

    /// What their user should be told.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Their documents as one text, which does not depend on files, order or layout.
    pub fn canonical(&self) -> &str {
        &self.canonical
    }
}

/// Each object once, in the order of kinds and names. Two policies or bindings of one name must be equal; of other
/// objects the last counts, as it would after `kubectl apply`.
fn distinct(documents: &[Document]) -> Result<Vec<&Document>, LoadError> {
    let mut by_name = BTreeMap::new();
    for document in documents {
        let (json, is_rule) = (&document.json, document.is(POLICY) || document.is(BINDING));
        let place = if is_rule { ["", ""] } else { [text(&json["apiVersion"]), text(&json["metadata"]["namespace"])] };
        let earlier = by_name.insert((text(&json["kind"]), document.name(), place), document);
        if let Some(earlier) = earlier.filter(|earlier| is_rule && earlier.json["spec"] != json["spec"]) {
            return Err(document.blame(Problem::Twice(earlier.origin.clone())));
        }
    }
    Ok(by_name.into_values().collect())
}

fn binding(document: &Document) -> Result<BindingSpec, Problem> {
    let spec: BindingSpec = document.spec()?;
    if spec.param_ref.as_ref().is_some_and(|reference| reference.name.is_empty() == reference.selector.is_none()) {
        return Err(Misfit::new("spec.paramRef", "expected either a name or a selector").into());
    }
    Ok(spec)
}

fn compile(document: &Document) -> Result<(Policy, Option<ParamKind>), Problem> {
    let spec: PolicySpec = document.spec()?;
    if spec.match_constraints.targets().is_empty() {
        return Err(Misfit::new("spec.matchConstraints.resourceRules", "expected a rule that names a resource").into());
    }
    let mut declared = Declarations { params: spec.param_kind.is_some(), variables: Vec::new() };
    for variable in spec.variables {
        let compiled = expression(&declared, format!("variables[{}]", variable.name), &variable.expression)?;
        declared.variables.push((variable.name, compiled));
    }
    let conditions = spec.match_conditions.iter();
    let conditions =
        conditions.map(|one| expression(&declared, format!("matchConditions[{}]", one.name), &one.expression));
    let validations = spec.validations.into_iter().enumerate().map(|(place, one)| validation(&declared, place, one));
    let annotations = Misfit::read_tree::<Labels>(&document.json["metadata"]["annotations"]);
    let policy = Policy {
        name: document.name().to_owned(),
        origin: document.origin.clone(),
        annotations: annotations.map_err(|misfit| misfit.within("metadata.annotations"))?,
        constraints: spec.match_constraints,
        conditions: conditions.collect::<Result<_, _>>()?,
        validations: validations.collect::<Result<_, _>>()?,
        failure_policy: spec.failure_policy,
        bindings: Vec::new(),
        declared,
    };
    Ok((policy, spec.param_kind))
}

fn validation(declared: &Declarations, place: usize, spec: ValidationSpec) -> Result<Validation, Problem> {
    let compile = |key: &str, source: &str| expression(declared, format!("validations[{place}].{key}"), source);
    let computed = Some(spec.message_expression.trim()).filter(|source| !source.is_empty());
    Ok(Validation {
        expression: compile("expression", &spec.expression)?,
        message_expression: computed.map(|source| compile("messageExpression", source)).transpose()?,
        message: match one_line(&spec.message) {
            message if message.is_empty() => format!("failed expression: {}", excerpt(&spec.expression)),
            message => message,
        },
        source: spec.expression,
    })
}

fn expression(declared: &Declarations, path: String, source: &str) -> Result<Expression, Problem> {
    declared.compile(source).map_err(|error| Problem::Compile { path, expression: source.to_owned(), error })
}
