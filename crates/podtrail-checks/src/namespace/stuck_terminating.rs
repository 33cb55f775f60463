use podtrail_state::{Fact, Observation};

use crate::{About, Check, Findings, Rules, Severity, Test};

pub(crate) static CHECK: Check = Check {
    id: "namespace.stuck-terminating",
    severity: Severity::Medium,
    about: About::Event,
    summary: "A namespace is still terminating ten minutes after its delete. Reported once for each deletion.",
    reason: "Something in it has a finalizer that nobody clears, or an aggregated API is down. Until then the \
        name cannot be used again, and what is left keeps its resources.",
    example: "
NAME      STATUS        AGE
preview   Terminating   3h",
    fix: "Read the namespace's `status.conditions`, and mend the controller or API service that they name. Do \
        not remove the namespace's own finalizer.",
    test: Test::Event(test),
};

fn test(seen: &Observation<'_>, _: &Rules, findings: &mut Findings) {
    let Fact::Stuck { blocking, certain } = seen.fact else { return };
    let cause = format!("it is still terminating ten minutes after {} deleted it", seen.cause.user);
    let cause = blocking.map_or(cause.clone(), |conditions| format!("{cause} ({conditions})"));
    findings.add("status.phase", "Terminating", cause).only_if(certain);
}
