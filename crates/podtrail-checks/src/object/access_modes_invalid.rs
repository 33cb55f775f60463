use podtrail_state::{Fact, Observation};

use crate::{About, Check, Findings, Rules, Severity, Test};

pub(crate) static CHECK: Check = Check {
    id: "object.access-modes-invalid",
    severity: Severity::Low,
    about: About::Object,
    summary: "A claim or volume has no access mode, or has `ReadWriteOncePod` beside others.",
    reason: "The API server refuses it, and pods that name the claim stay pending.",
    example: "accessModes: [ReadWriteOncePod, ReadOnlyMany]",
    fix: "Give at least one mode, and let `ReadWriteOncePod` stand alone.",
    test: Test::Event(test),
};

const EXCLUSIVE: &str = "ReadWriteOncePod";

fn test(seen: &Observation<'_>, _: &Rules, findings: &mut Findings) {
    let Fact::Storage(storage) = seen.fact else { return };
    let modes = &storage.access_modes;
    if modes.is_empty() {
        findings.add("spec.accessModes", "", "it has no access mode");
    } else if modes.iter().any(|mode| mode == EXCLUSIVE) && modes.iter().any(|mode| mode != EXCLUSIVE) {
        findings.add(
            "spec.accessModes",
            modes.join(","),
            format!("access mode {EXCLUSIVE} cannot stand beside others"),
        );
    }
}
