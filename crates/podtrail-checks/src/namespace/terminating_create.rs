use podtrail_audit::{Micros, SECOND};
use podtrail_state::{Barred, Observation, Outcome};

use crate::{About, Check, Findings, Rules, Severity, Test};

pub(crate) static CHECK: Check = Check {
    id: "namespace.terminating-create",
    severity: Severity::Low,
    about: About::Event,
    summary: "A create arrived after its namespace had been deleted. Low if it was refused, medium if it was \
        admitted within 30 seconds, and high if later.",
    reason: "The namespace controller may already have swept that kind, so an admitted object can outlive its \
        namespace. Within 30 seconds of the delete, an API server with a stale cache may admit a create. A later \
        admission means that the NamespaceLifecycle plug-in is off.",
    example: "
kubectl delete namespace preview --wait=false
kubectl -n preview apply -f app.yaml",
    fix: "Wait for the namespace to go before using its name again. If late creates are admitted, enable \
        NamespaceLifecycle on every API server.",
    test: Test::Event(test),
};

/// How long an API server's cache may lag behind a delete.
const STALE_CACHE: Micros = 30 * SECOND;

fn test(seen: &Observation<'_>, _: &Rules, findings: &mut Findings) {
    let Some(Barred::Terminating { after, certain }) = seen.request.and_then(|request| request.barred) else { return };
    let namespace = seen.object.namespace;
    let Some(after) = after.filter(|_| seen.cause.outcome != Outcome::Denied) else {
        findings.add(
            "metadata.namespace",
            namespace,
            format!("it was refused because namespace {namespace} is being deleted"),
        );
        return;
    };
    let (severity, why) = match after <= STALE_CACHE {
        true => (Severity::Medium, "probably by an API server with a stale cache"),
        false => (Severity::High, "so the NamespaceLifecycle plug-in is off"),
    };
    let cause = format!("it was admitted {} s after namespace {namespace} was deleted, {why}", after / SECOND);
    findings.add("metadata.namespace", namespace, cause).only_if(certain).severity = severity;
}
