//! A policy with its rules, and which of them apply to a request.

use std::sync::Arc;

use podtrail_kube::{Tree, Version};

use super::document::{Document, LoadError, Problem};
use super::evaluation::Evaluation;
use super::filter::Filter;
use super::matching::{Match, Target};
use super::params::Params;
use super::program::Program;
use super::request::{Details, Operation, Request, WORKLOADS};
use super::verdict::Verdict;
use crate::expression::{Budget, Dialect, Reads};

/// The annotations that give a policy's severity. The first that it has counts.
const SEVERITY_ANNOTATIONS: [&str; 2] = ["podtrail/severity", "policies.kyverno.io/severity"];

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

/// What becomes one check: a ValidatingAdmissionPolicy with its bindings, one of Kyverno's rules, or a constraint.
#[derive(Debug)]
pub struct Policy {
    /// Its `metadata.name`, followed by a dot and its own if it is one of several rules in a Kyverno policy.
    pub name: String,
    /// Where it was read from.
    pub origin: String,
    severity: Option<(&'static str, String)>,
    /// Each rule, with what it does about each of [`WORKLOADS`].
    rules: Vec<(Rule, [OnWorkload; WORKLOADS.len()])>,
    /// Why it, or one of the policies that share its name, is not judged.
    pub not_judged: Option<String>,
}

/// A program, and the requests that it judges.
#[derive(Debug)]
pub(super) struct Rule {
    pub(super) filter: Filter,
    pub(super) program: Arc<Program>,
    /// The name of the binding that made it, if one did.
    pub(super) binding: String,
    pub(super) params: Option<Params>,
    /// Whether it is one that Kyverno generates, which reads a pod controller's template as it would a pod.
    pub(super) on_template: bool,
    /// Programs whose conditions excuse a request.
    pub(super) exceptions: Vec<Arc<Program>>,
}

/// How a rule treats the writes of one kind of workload. It is worked out once, since most requests are those.
#[derive(Clone, Copy, Debug)]
struct OnWorkload {
    /// Whether it matches a create and an update, going by the resource alone.
    create: Match,
    update: Match,
    scope: Scope,
    /// The scope of an update. It differs for a rule that judges stored objects, and also reads the old object.
    update_scope: Scope,
}

/// Which of a policy's rules to apply. For one kind of request, each rule belongs to one of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The rules about what a pod or workload is: those that match both its creation and its update, and read nothing
    /// but the object, its namespace and parameters. They need no request, so a stored object is judged as a create.
    Object,
    /// All others: those about who did what, and those on other resources.
    Request,
}

impl OnWorkload {
    fn scope_of(self, operation: Operation) -> Scope {
        if operation == Operation::Update { self.update_scope } else { self.scope }
    }
}

impl Rule {
    pub(super) fn new(filter: Filter, program: &Arc<Program>) -> Self {
        let (binding, params, on_template, exceptions) = Default::default();
        Self { filter, program: program.clone(), binding, params, on_template, exceptions }
    }

    fn on_workloads(&self) -> [OnWorkload; WORKLOADS.len()] {
        let programs = self.exceptions.iter().chain([&self.program]);
        let reads = programs.map(|program| program.reads()).fold(self.filter.reads(), Reads::max);
        // Gatekeeper's audit takes every object to be new.
        let of_new =
            if self.program.declared.dialect == Dialect::Gatekeeper { Reads::OldObject } else { Reads::Object };
        WORKLOADS.map(|(group, resource)| {
            let [create, update] =
                [Operation::Create, Operation::Update].map(|it| self.filter.by_rules(&anywhere(it, group, resource)));
            let is_about_object = create.min(update) != Match::No && reads <= of_new;
            let scope = if is_about_object { Scope::Object } else { Scope::Request };
            OnWorkload {
                create,
                update,
                scope,
                update_scope: if reads < Reads::OldObject { scope } else { Scope::Request },
            }
        })
    }

    fn judge(&self, evaluation: &mut Evaluation<'_>, budget: &mut Budget) {
        let minor = evaluation.request.server.map(|server| server.release().1);
        if let Some((first, name)) =
            self.program.newest_function().filter(|(first, _)| minor.is_some_and(|own| own < *first))
        {
            return evaluation.verdict.add(evaluation.failure("validations", too_new(*first, name), false));
        }
        for exception in &self.exceptions {
            match evaluation.run(exception, &Tree::Null, false, budget) {
                Match::Yes => return,
                Match::Maybe => evaluation.certain = false,
                Match::No => {}
            }
        }
        let Some(params) = &self.params else {
            evaluation.run(&self.program, &Tree::Null, self.on_template, budget);
            return;
        };
        let mut chosen = params.for_namespace(evaluation.request.namespace).peekable();
        if chosen.peek().is_none() && params.required {
            evaluation.fail_closed(
                &self.program,
                "paramRef",
                "the binding's parameter object is missing".to_owned(),
                true,
            );
        }
        chosen.for_each(|params| _ = evaluation.run(&self.program, params, self.on_template, budget));
    }
}

/// A server takes a function in a new policy one release after it has learnt it, so that it can be rolled back.
fn too_new(first_minor: u64, function: &str) -> String {
    format!("this cluster cannot apply the policy, since {function} needs Kubernetes 1.{} or later", first_minor + 1)
}

/// A request for any object of a namespaced resource.
fn anywhere<'a>(operation: Operation, group: &'a str, resource: &'a str) -> Request<'a> {
    let (version, subresource, namespace, name, namespace_labels, server) = ("", "", "any", None, None, None);
    Request { operation, group, version, resource, subresource, namespace, name, namespace_labels, server }
}

/// The place in [`WORKLOADS`] of the pod or workload whose spec a request writes.
fn written_workload(request: &Request<'_>) -> Option<usize> {
    let writes_spec = matches!(request.operation, Operation::Create | Operation::Update)
        && matches!(request.subresource, "" | "ephemeralcontainers" | "resize");
    request.workload().filter(|_| writes_spec)
}

impl Policy {
    /// `rules` may be the reason why it is not judged.
    pub(super) fn new(name: &str, document: &Document, rules: Result<Vec<Rule>, Problem>) -> Result<Self, LoadError> {
        let (rules, not_judged) = match document.check_name().and(rules) {
            Ok(rules) => (rules, None),
            Err(Problem::NotJudged(reason)) => (Vec::new(), Some(reason)),
            Err(problem) => return Err(document.blame(problem)),
        };
        let severity = SEVERITY_ANNOTATIONS.into_iter().find_map(|key| Some((key, document.annotation(key)?.into())));
        let rules = rules.into_iter().map(|rule| (rule.on_workloads(), rule)).map(|(on, rule)| (rule, on)).collect();
        Ok(Self { name: name.to_owned(), origin: document.origin.clone(), severity, rules, not_judged })
    }

    /// Takes in another of the same name.
    pub(super) fn merge(&mut self, other: Self) {
        self.rules.extend(other.rules);
        self.severity = self.severity.take().or(other.severity);
        self.not_judged = self.not_judged.take().or(other.not_judged);
    }

    /// The key and the value of the annotation that gives its severity.
    pub fn severity(&self) -> Option<(&str, &str)> {
        self.severity.as_ref().map(|(key, value)| (*key, value.as_str()))
    }

    /// Why a server of that version would not take it.
    pub fn refused_by(&self, server: &Version) -> Option<String> {
        let (first, name) = self.rules.iter().filter_map(|(rule, _)| rule.program.newest_function()).max()?;
        (!server.at_least(1, first + 1)).then(|| too_new(*first, name))
    }

    /// Whether it has any rule that is judged.
    pub fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    /// Each validation's expression and its fixed message.
    pub fn validations(&self) -> impl Iterator<Item = (&str, &str)> {
        let validations = self.rules.first().into_iter().flat_map(|(rule, _)| &rule.program.validations);
        validations.map(|validation| (validation.source.as_str(), validation.message.as_str()))
    }

    /// The kinds of request that its rules name.
    pub fn targets(&self) -> Vec<Target<'_>> {
        let mut targets = Vec::new();
        for target in self.rules.iter().flat_map(|(rule, _)| rule.filter.targets().unwrap_or_default()) {
            targets.extend(Some(target).filter(|target| !targets.contains(target)));
        }
        targets
    }

    /// Whether any of its rules names the request's operation, resource and subresource.
    pub fn names(&self, request: &Request<'_>) -> bool {
        self.rules.iter().any(|(rule, _)| rule.filter.by_rules(request) != Match::No)
    }

    /// The scope in which it judges the creation of a pod, if it does.
    pub fn scope_for_pods(&self) -> Option<Scope> {
        self.rules.iter().map(|(_, [on_pods, ..])| on_pods).find(|on| on.create != Match::No).map(|on| on.scope)
    }

    /// The same, if it never sees this workload itself.
    pub fn scope_for_pods_of(&self, workload: &Request<'_>) -> Option<Scope> {
        let place = workload.workload();
        let sees_workload = |on: &[OnWorkload]| place.is_none_or(|it| on[it].create.max(on[it].update) != Match::No);
        self.scope_for_pods().filter(|_| self.rules.iter().all(|(_, on)| !sees_workload(on)))
    }

    /// Whether it is about what pods are, and names no other workload.
    pub fn is_about_pods(&self) -> bool {
        let mut others = WORKLOADS[1..].iter().map(|(group, resource)| anywhere(Operation::Create, group, resource));
        others.all(|workload| self.scope_for_pods_of(&workload) == Some(Scope::Object))
    }

    /// Whether it may have a rule of [`Scope::Request`].
    pub fn judges_requests(&self) -> bool {
        self.rules.iter().any(|(rule, on)| {
            let is_of_requests = |Target { operation, group, resource, subresource }| {
                let request = Request { subresource, ..anywhere(operation, group, resource) };
                written_workload(&request).is_none_or(|place| on[place].scope_of(operation) == Scope::Request)
            };
            rule.filter.targets().into_iter().flatten().any(is_of_requests)
        })
    }

    /// Applies its rules of that scope.
    pub fn judge(&self, scope: Scope, request: &Request<'_>, details: &dyn Details) -> Verdict {
        let (mut verdict, mut budget, workload) = (Verdict::default(), Budget::new(), written_workload(request));
        for (rule, on) in &self.rules {
            let by_rules = match workload.map(|place| on[place]) {
                Some(on) if on.scope_of(request.operation) != scope => Match::No,
                Some(_) if !request.subresource.is_empty() || request.known_version() != Some("v1") => Match::Maybe,
                Some(on) if request.operation == Operation::Create => on.create,
                Some(on) => on.update,
                None if scope == Scope::Request && !EXEMPT.contains(&(request.group, request.resource)) => Match::Maybe,
                None => Match::No,
            };
            let matched = if by_rules == Match::Maybe { rule.filter.matches(request, details) } else { by_rules };
            if matched != Match::No {
                let (certain, is_assumed) = (matched == Match::Yes, scope == Scope::Object);
                let evaluation = &mut Evaluation {
                    request,
                    details,
                    binding: &rule.binding,
                    certain,
                    is_assumed,
                    verdict: &mut verdict,
                };
                rule.judge(evaluation, &mut budget);
            }
        }
        verdict
    }
}
