//! The pod that a workload's template would give, for the policies that see pods.

use std::cell::Cell;

use podtrail_kube::Tree;
use podtrail_kube::admission::{self, Candidate, Context, Webhooks};
use podtrail_policy::admission::{Details, Failure, Known, Operation, Policy, Request, Scope, Verdict};

use super::controller::Controller;
use super::partial::{guessed_mutations, mark_defaults, mark_token, mark_unkept, restore};

/// The failures of a policy on a workload and on its pods. `own` judges the workload, and `of_pod` its pod in a scope,
/// if it has one. The pod stands in for a workload that the policy never sees.
///
/// The server may admit a workload and then refuse its pods. That is no fault of the request in a log, so it counts
/// only for a caller that `foresees`.
pub(super) fn judge_with_pods(
    policy: &Policy,
    workload: &Request<'_>,
    foresees: bool,
    own: impl FnOnce() -> Vec<Failure>,
    of_pod: impl Fn(Scope) -> Option<Vec<Failure>>,
) -> Vec<Failure> {
    if let Some(failures) = policy.scope_for_pods_of(workload).and_then(&of_pod) {
        return failures;
    }
    let mut verdict = Verdict { failures: own(), ..Verdict::default() };
    if foresees && verdict.failures.iter().all(|failure| !failure.certain) {
        policy.scope_for_pods().and_then(of_pod).into_iter().flatten().for_each(|failure| verdict.add(failure));
    }
    verdict.failures
}

/// The creation of a pod by a workload's controller.
pub(super) struct TemplatePod<'a> {
    request: Request<'a>,
    pod: Tree<'a>,
    workload: &'a dyn Details,
    controller: Controller,
    /// Whether the controller acts as its own service account, in the judgement in hand.
    has_account: Cell<bool>,
}

impl<'a> TemplatePod<'a> {
    /// Passes the template through admission.
    pub(super) fn predicted(request: &Request<'a>, workload: &'a dyn Details) -> Option<Self> {
        let (template, webhooks) = (template(request, workload)?, Webhooks::default());
        let submitted = Tree::object([("metadata", Tree::object([])), ("spec", template["spec"].clone())]);
        let unknown = Context { version: request.server, ..Context::default() };
        let context = workload.admission().unwrap_or(&unknown);
        let predicted =
            admission::predict(submitted, admission::Operation::Template, &webhooks, context, false).ok()?;
        let spec = predicted.pod["spec"].to_static();
        Self::admitted(request, workload, spec, &predicted.candidates, workload.admission().is_some())
    }

    /// `spec` is the template's after admission, as the first of the `candidates` has it. `is_complete` says whether
    /// all of the namespace's LimitRanges were known.
    pub(super) fn admitted(
        request: &Request<'a>,
        workload: &'a dyn Details,
        mut spec: Tree<'a>,
        candidates: &[Candidate],
        is_complete: bool,
    ) -> Option<Self> {
        let template = template(request, workload)?;
        restore(&mut spec, &template["spec"]);
        template["spec"].get("nodeName").into_iter().for_each(|node| spec.set("nodeName", node.clone()));
        let controller = Controller::of(request.resource);
        let mut pod = controller.pod(request, workload.object().json()?, &template["metadata"], spec);
        mark_unkept(&mut pod);
        mark_token(&mut pod);
        if let Some(mutations) = guessed_mutations(candidates, is_complete) {
            mark_defaults(&mut pod, mutations);
        }
        let (operation, group, version, resource, subresource) = (Operation::Create, "", "v1", "pods", "");
        let request = Request { operation, group, version, resource, subresource, name: None, ..*request };
        Some(Self { request, pod, workload, controller, has_account: Cell::new(true) })
    }

    /// The controller is taken to have its own service account. A failure is certain only if it also holds without.
    pub(super) fn judge(&self, policy: &Policy, scope: Scope) -> Verdict {
        let judge = |has_account| {
            self.has_account.set(has_account);
            policy.judge(scope, &self.request, self)
        };
        let mut verdict = judge(true);
        if scope == Scope::Request && !verdict.failures.is_empty() {
            let others = judge(false).failures;
            for failure in &mut verdict.failures {
                failure.certain &= others.iter().any(|other| other.certain && other.field == failure.field);
            }
        }
        verdict
    }
}

fn template<'a>(request: &Request<'_>, workload: &'a dyn Details) -> Option<&'a Tree<'a>> {
    Some(workload.object().json()?.at(request.template_path()?)).filter(|template| template["spec"].is_object())
}

impl Details for TemplatePod<'_> {
    fn object(&self) -> Known<'_> {
        match self.workload.object() {
            Known::Partly(_) => Known::Partly(&self.pod),
            _ => Known::Restored(&self.pod),
        }
    }

    fn old_object(&self) -> Known<'_> {
        Known::Absent
    }

    fn namespace_object(&self) -> Known<'_> {
        self.workload.namespace_object()
    }

    fn user_info(&self) -> Tree<'_> {
        self.controller.user_info(self.has_account.get())
    }
}
