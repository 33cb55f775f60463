use podtrail_state::{Fact, Observation};

use crate::{About, Check, Findings, Rules, Severity, Test};

pub(crate) static CHECK: Check = Check {
    id: "object.headless-exposed",
    severity: Severity::Low,
    about: About::Object,
    summary: "A NodePort or LoadBalancer Service has `clusterIP: None`.",
    reason: "Both types forward to a cluster IP, so the API server refuses the Service.",
    example: "
type: NodePort
clusterIP: None",
    fix: "Keep the headless Service for discovery, and add a second one to expose the pods.",
    test: Test::Event(test),
};

fn test(seen: &Observation<'_>, _: &Rules, findings: &mut Findings) {
    if let Fact::Service(service) = seen.fact
        && service.cluster_ip == "None"
        && matches!(&*service.kind, "NodePort" | "LoadBalancer")
    {
        findings.add(
            "spec.clusterIP",
            "None",
            format!("a {} Service needs a cluster IP, so it cannot be headless", service.kind),
        );
    }
}
