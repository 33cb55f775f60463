use podtrail_state::Observation;

use crate::{About, Check, Findings, Rules, Severity, Test};

pub(crate) static CHECK: Check = Check {
    id: "object.finalizer-invalid",
    severity: Severity::Low,
    about: About::Object,
    summary: "An object that podtrail tracks has a finalizer that is not a standard one and has no domain.",
    reason: "The API server refuses it on built-in kinds, so the clean-up that it stands for is never waited for.",
    example: "finalizers: [cleanup]",
    fix: "Give it a domain, as in `example.com/cleanup`.",
    test: Test::Event(test),
};

const STANDARD: [&str; 3] = ["kubernetes", "orphan", "foregroundDeletion"];

fn test(seen: &Observation<'_>, _: &Rules, findings: &mut Findings) {
    for name in seen.metadata.into_iter().flat_map(|metadata| &metadata.finalizers) {
        if !name.contains('/') && !STANDARD.contains(&name.as_str()) {
            findings.add(
                format!("metadata.finalizers[{name}]"),
                name,
                format!("finalizer {name} is not a standard one, and has no domain"),
            );
        }
    }
}
