use podtrail_kube::Role;

use super::native_obstacle;
use crate::{About, Check, Findings, Reads, Severity, Test, View};

pub(crate) static CHECK: Check = Check {
    id: "sidecar.not-native",
    severity: Severity::Low,
    about: About::Pods,
    summary: "A sidecar whose injector has a native mode runs as a regular container, although the cluster \
        supports native ones. Medium in a Job's pod, unless the sidecar exits by itself.",
    reason: "A regular sidecar is not sure to start before the application or to stop after it. In a Job it keeps \
        running when the work is done, so the Job never completes.",
    example: "
containers:
  - {name: app}
  - {name: istio-proxy}",
    fix: "Switch the injector to native sidecars, for the cluster or with its annotation on the pod.",
    test: Test::Pod(Reads::Nodes, test),
};

fn test(view: &View<'_>, findings: &mut Findings) {
    for injector in view.rules.injectors.iter().filter(|injector| !injector.native_annotations.is_empty()) {
        let regular = view.container(&injector.container).filter(|container| container.role == Role::Regular);
        let Some(container) = regular.filter(|_| injector.is_settled(view) && native_obstacle(view).is_none()) else {
            continue;
        };
        let (severity, harm) = match view.pod.in_job && !injector.exits_by_itself {
            true => (Severity::Medium, "so it keeps the Job from completing"),
            false => (Severity::Low, "although the cluster supports native sidecars"),
        };
        let cause = format!("sidecar {} runs as a regular container, {harm}", container.name);
        findings
            .add_for(container, "", "", cause)
            .only_if(view.seen.version.is_some() && view.pod.fleet.complete)
            .severity = severity;
    }
}
