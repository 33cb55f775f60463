use podtrail_kube::names;

use crate::{About, Check, Findings, Severity, Sizes, Test};

pub(crate) static CHECK: Check = Check {
    id: "resource.unknown-name",
    severity: Severity::High,
    about: About::Pods,
    summary: "Refusal: a container names a resource that is neither a standard one nor a valid name with a domain.",
    reason: "The API server refuses the pod. It is usually a typing mistake, or a quota's key in the wrong place.",
    example: "
resources:
  limits: {memroy: 256Mi}",
    fix: "Use `cpu`, `memory`, `ephemeral-storage`, `hugepages-SIZE`, or a name such as `example.com/gpu`.",
    test: Test::Refusal(test),
};

fn test(pod: &Sizes<'_>, findings: &mut Findings) {
    for holder in pod.holders().filter(|holder| holder.container.is_some()) {
        for (side, name, _) in holder.distinct().filter(|(_, name, _)| !names::suits_container(name)) {
            holder.report(
                side,
                name,
                format!("has a {side} for {name}, which is not a resource that containers can use"),
                findings,
            );
        }
    }
}
