use podtrail_audit::Verb;
use podtrail_state::{Observation, Outcome};

use crate::{About, Check, Findings, Rules, Severity, Test};

pub(crate) static CHECK: Check = Check {
    id: "namespace.protected-delete",
    severity: Severity::High,
    about: About::Event,
    summary: "`default`, `kube-system`, `kube-public` or a namespace that the pipeline file protects is deleted, \
        or someone tries. Critical if the delete went through.",
    reason: "The cluster cannot work without these namespaces. The API server refuses to delete the three \
        built-in ones, so an attempt is a script gone wrong, and a success means that the NamespaceLifecycle \
        plug-in is off.",
    example: "kubectl delete namespace --all",
    fix: "Find what sent the request and narrow it. If it went through, restore the namespace and enable \
        NamespaceLifecycle.",
    test: Test::Event(test),
};

const BUILT_IN: [&str; 3] = ["default", "kube-system", "kube-public"];

fn test(seen: &Observation<'_>, rules: &Rules, findings: &mut Findings) {
    let deletes =
        seen.request.is_some_and(|request| request.event.verb == Verb::Delete && !request.is_by_namespace_controller());
    let name = seen.object.name;
    if !deletes
        || seen.object.kind != "Namespace"
        || !(BUILT_IN.contains(&name) || rules.protected_namespaces.iter().any(|own| own == name))
    {
        return;
    }
    let user = &seen.cause.user;
    if seen.cause.outcome == Outcome::Admitted {
        findings.add("metadata.name", name, format!("{user} deleted this protected namespace")).severity =
            Severity::Critical;
    } else {
        findings.add("metadata.name", name, format!("{user} tried to delete this protected namespace"));
    }
}
