//! A compiled policy with its bindings, and its verdict on a request.

use std::cell::OnceCell;

use podtrail_kube::{Labels, Tree};

use super::matching::{Match, MatchResources, Target};
use super::params::Params;
use super::request::{Details, Operation, Request, WORKLOADS};
use super::spec::FailurePolicy;
use crate::expression::{Declarations, Evaluator, Expression, Fault, Input, Value};

/// The longest result of a `messageExpression` that the server uses.
const MAX_MESSAGE_BYTES: usize = 5 << 10;

/// What the server never shows to a policy, so that none can lock its administrators out.
const EXEMPT: [(&str, &str); 10] = [
    ("admissionregistration.k8s.io", "mutatingadmissionpolicies"),
    ("admissionregistration.k8s.io", "mutatingadmissionpolicybindings"),
    ("admissionregistration.k8s.io", "validatingadmissionpolicies"),
    ("admissionregistration.k8s.io", "validatingadmissionpolicybindings"),
    ("authentication.k8s.io", "selfsubjectreviews"),
    ("authentication.k8s.io", "tokenreviews"),
    ("authorization.k8s.io", "localsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectrulesreviews"),
    ("authorization.k8s.io", "subjectaccessreviews"),
];

/// A ValidatingAdmissionPolicy with its bindings and their parameters.
#[derive(Debug)]
pub struct Policy {
    pub(super) name: String,
    pub(super) origin: String,
    pub(super) annotations: Labels,
    pub(super) constraints: MatchResources,
    pub(super) declared: Declarations,
    pub(super) conditions: Vec<Expression>,
    pub(super) validations: Vec<Validation>,
    pub(super) failure_policy: FailurePolicy,
    pub(super) bindings: Vec<Binding>,
}

#[derive(Debug)]
pub(super) struct Validation {
    pub(super) source: String,
    pub(super) expression: Expression,
    pub(super) message: String,
    pub(super) message_expression: Option<Expression>,
}

#[derive(Debug)]
pub(super) struct Binding {
    name: String,
    resources: MatchResources,
    params: Option<Params>,
    /// For each of [`WORKLOADS`], whether it is a rule about the object.
    on_object: [bool; WORKLOADS.len()],
}

/// Which of a policy's rules to apply. Each rule belongs to one of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The rules about what a pod or workload is: those that match both its creation and its update, and read nothing
    /// but the object, its namespace and parameters. They need no request, so either operation will do.
    Object,
    /// All others: those about who did what, and those on other resources.
    Request,
}

/// What a policy says of a request.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verdict {
    /// At most one for each field.
    pub failures: Vec<Failure>,
    /// Whether knowing more of the request could change the failures or their messages.
    pub incomplete: bool,
}

/// A reason why the server would refuse a request, or might.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The part of the policy or its binding: `validations[N]`, `matchConditions` or `paramRef`.
    pub field: String,
    /// The first binding under which it fails; empty for a policy without one.
    pub binding: String,
    /// The policy's message, or what went wrong.
    pub message: String,
    /// False if it rests on something that is not known.
    pub certain: bool,
}

impl Verdict {
    fn add(&mut self, field: String, binding: &Binding, message: String, certain: bool) {
        self.incomplete |= !certain;
        let failure = Failure { field, binding: binding.name.clone(), message, certain };
        match self.failures.iter_mut().find(|earlier| earlier.field == failure.field) {
            Some(earlier) if certain && !earlier.certain => *earlier = failure,
            Some(_) => {}
            None => self.failures.push(failure),
        }
    }
}

impl Policy {
    /// Its `metadata.name`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it was read from.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Its `metadata.annotations`.
    pub fn annotations(&self) -> &Labels {
        &self.annotations
    }

    /// Each validation's expression and its fixed message.
    pub fn validations(&self) -> impl Iterator<Item = (&str, &str)> {
        self.validations.iter().map(|validation| (validation.source.as_str(), validation.message.as_str()))
    }

    /// Whether anything puts it to use.
    pub fn is_bound(&self) -> bool {
        !self.bindings.is_empty()
    }

    /// The kinds of request that its `matchConstraints` name.
    pub fn targets(&self) -> Vec<Target<'_>> {
        self.constraints.targets()
    }

    /// Whether it may have a rule of [`Scope::Request`].
    pub fn judges_requests(&self) -> bool {
        self.targets().into_iter().any(|Target { operation, group, resource, subresource }| {
            let request = Request { subresource, ..anywhere(operation, group, resource) };
            self.bindings.iter().any(|binding| binding.scope(&request) == Scope::Request)
        })
    }

    pub(super) fn bind(&mut self, name: String, resources: MatchResources, params: Option<Params>) {
        let mut expressions = self.conditions.iter().chain(self.validations.iter().map(|one| &one.expression));
        let reads_request = expressions.any(|expression| expression.reads_request);
        let on_object = WORKLOADS.map(|(group, resource)| {
            let [create, update] = [Operation::Create, Operation::Update].map(|operation| {
                let request = anywhere(operation, group, resource);
                self.constraints.by_rules(&request).min(resources.by_rules(&request))
            });
            !reads_request && create.min(update) != Match::No
        });
        self.bindings.push(Binding { name, resources, params, on_object });
    }

    /// Applies its rules of that scope.
    pub fn judge(&self, scope: Scope, request: &Request<'_>, details: &dyn Details) -> Verdict {
        let mut verdict = Verdict::default();
        let mut constrained = None;
        for binding in self.bindings.iter().filter(|binding| binding.scope(request) == scope) {
            let matched = constrained.get_or_insert_with(|| {
                let exempt = || EXEMPT.contains(&(request.group, request.resource));
                self.constraints.matches(request, details).and(|| (!exempt()).into())
            });
            let matched = matched.and(|| binding.resources.matches(request, details));
            if matched == Match::No {
                continue;
            }
            let mut trial = Trial {
                policy: self,
                binding,
                request,
                details,
                certain: matched == Match::Yes,
                verdict: &mut verdict,
            };
            let Some(params) = &binding.params else {
                trial.run(&Tree::Null);
                continue;
            };
            let mut chosen = params.for_namespace(request.namespace).peekable();
            if chosen.peek().is_none() && params.required {
                trial.fail_closed("paramRef".to_owned(), "the binding's parameter object is missing", true);
            }
            chosen.for_each(|params| trial.run(params));
        }
        verdict
    }
}

/// A request for any object of a namespaced resource.
fn anywhere<'a>(operation: Operation, group: &'a str, resource: &'a str) -> Request<'a> {
    let (version, subresource, namespace) = ("", "", "any");
    Request { operation, group, version, resource, subresource, namespace, name: None, namespace_labels: None }
}

impl Binding {
    fn scope(&self, request: &Request<'_>) -> Scope {
        let changes_spec = matches!(request.operation, Operation::Create | Operation::Update)
            && matches!(request.subresource, "" | "ephemeralcontainers" | "resize");
        match changes_spec && request.workload().is_some_and(|place| self.on_object[place]) {
            true => Scope::Object,
            false => Scope::Request,
        }
    }
}

/// One request under one binding that matches it.
struct Trial<'a> {
    policy: &'a Policy,
    binding: &'a Binding,
    request: &'a Request<'a>,
    details: &'a dyn Details,
    /// Whether the binding is known to match.
    certain: bool,
    verdict: &'a mut Verdict,
}

impl Trial<'_> {
    fn run(&mut self, params: &Tree<'_>) {
        let (policy, request, details) = (self.policy, self.request, self.details);
        let request_json = OnceCell::new();
        let inputs = |input| match input {
            Input::Object => details.object().value(),
            Input::OldObject => details.old_object().value(),
            Input::Request => Value::read(request_json.get_or_init(|| request.to_json(details)), true),
            Input::Params => Value::read(params, false),
            Input::NamespaceObject if request.is_namespaced() => details.namespace_object().value(),
            Input::NamespaceObject => Ok(Value::Null),
        };
        // The server looks the namespace up only after the conditions have matched.
        let early_inputs = |input| if input == Input::NamespaceObject { Ok(Value::Null) } else { inputs(input) };
        let matched = self.conditions(&mut Evaluator::new(&policy.declared, &early_inputs), &policy.conditions);
        if matched == Match::No {
            return;
        }
        let mut evaluator = Evaluator::new(&policy.declared, &inputs);
        for (place, validation) in policy.validations.iter().enumerate() {
            let field = || format!("validations[{place}]");
            let (known, remark) = match evaluator.evaluate(&validation.expression) {
                Ok(Value::Bool(true)) => continue,
                Ok(_) => (true, ""),
                Err(Fault::Unknown) => (false, ""),
                Err(Fault::TooCostly) => (false, " (the expression reached the cost limit)"),
                Err(Fault::Error(error)) => {
                    let message = format!("{} (the expression gave an error: {error})", validation.message);
                    self.fail_closed(field(), &message, matched == Match::Yes);
                    continue;
                }
            };
            let message = self.message(&mut evaluator, validation) + remark;
            self.verdict.add(field(), self.binding, message, known && self.certain && matched == Match::Yes);
        }
    }

    /// One false condition excuses the request, even if another fails.
    fn conditions<'e>(&mut self, evaluator: &mut Evaluator<'e, '_>, conditions: &'e [Expression]) -> Match {
        let (mut matched, mut failed) = (Match::Yes, None);
        for condition in conditions {
            match evaluator.evaluate(condition) {
                Ok(Value::Bool(false)) => return Match::No,
                Ok(_) => {}
                Err(Fault::Error(error)) => failed = failed.or(Some(error)),
                Err(Fault::Unknown | Fault::TooCostly) => matched = Match::Maybe,
            }
        }
        // A condition that is not known may also fail.
        self.verdict.incomplete |= matched == Match::Maybe;
        let Some(error) = failed else { return matched };
        let message = format!("a match condition gave an error: {error}");
        self.fail_closed("matchConditions".to_owned(), &message, matched == Match::Yes);
        Match::No
    }

    fn fail_closed(&mut self, field: String, message: &str, certain: bool) {
        if self.policy.failure_policy == FailurePolicy::Fail {
            self.verdict.add(field, self.binding, message.to_owned(), certain && self.certain);
        }
    }

    fn message<'e>(&mut self, evaluator: &mut Evaluator<'e, '_>, validation: &'e Validation) -> String {
        match validation.message_expression.as_ref().map(|expression| evaluator.evaluate(expression)) {
            Some(Ok(Value::String(text) | Value::Redacted(text))) => {
                let text = text.trim();
                if !text.is_empty() && text.len() <= MAX_MESSAGE_BYTES && !text.contains('\n') {
                    return text.to_owned();
                }
            }
            Some(Err(Fault::Unknown)) => self.verdict.incomplete = true,
            _ => {}
        }
        validation.message.clone()
    }
}
