use podtrail_state::{Barred, Observation, Outcome};

use crate::{About, Check, Findings, Rules, Severity, Test};

pub(crate) static CHECK: Check = Check {
    id: "namespace.missing",
    severity: Severity::Low,
    about: About::Event,
    summary: "A write failed because its namespace does not exist (low), or a create went to a namespace that is \
        known to be gone (high).",
    reason: "A refusal usually means a wrong name, or a deploy that runs before its namespace is made. An \
        admitted object in a missing namespace is an orphan that no clean-up will find.",
    example: "kubectl -n porduction apply -f app.yaml",
    fix: "Correct the name, or create the namespace first. If the create was admitted, delete the object and \
        enable NamespaceLifecycle.",
    test: Test::Event(test),
};

fn test(seen: &Observation<'_>, _: &Rules, findings: &mut Findings) {
    let Some(Barred::Missing { certain }) = seen.request.and_then(|request| request.barred) else { return };
    let namespace = seen.object.namespace;
    if seen.cause.outcome == Outcome::Denied {
        findings.add(
            "metadata.namespace",
            namespace,
            format!("it was refused because namespace {namespace} does not exist"),
        );
    } else {
        let cause = format!("it was admitted although namespace {namespace} no longer exists");
        findings.add("metadata.namespace", namespace, cause).only_if(certain).severity = Severity::High;
    }
}
