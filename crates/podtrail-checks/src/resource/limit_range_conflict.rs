use podtrail_kube::Side;
use podtrail_state::{Fact, Observation};

use crate::{About, Check, Findings, Rules, Severity, Test};

pub(crate) static CHECK: Check = Check {
    id: "resource.limit-range-conflict",
    severity: Severity::Medium,
    about: About::Pods,
    summary: "A LimitRange defaults a value that another in its namespace defaults differently.",
    reason: "The server takes the LimitRanges in no fixed order and the first one wins, so replicas of one \
        workload can get different values.",
    example: "
# In one namespace
limits: [{type: Container, default: {cpu: 500m}}]
---
limits: [{type: Container, default: {cpu: 2}}]",
    fix: "Keep the defaults in one LimitRange. Remember that a `max` or a `min` is also a default unless one \
        is given.",
    test: Test::Event(test),
};

fn test(seen: &Observation<'_>, _: &Rules, findings: &mut Findings) {
    let Fact::LimitRange { range, others } = &seen.fact else { return };
    for (side, key) in [(Side::Request, "defaultRequest"), (Side::Limit, "default")] {
        for (name, ours) in range.defaults(side) {
            let theirs = others.iter().find_map(|(other, range)| {
                Some((other, range.defaults(side).remove(&name).filter(|theirs| *theirs != ours)?))
            });
            if let Some((other, theirs)) = theirs {
                let cause = format!(
                    "it defaults the {name} {side} to {ours} and LimitRange {other} to {theirs}, so either may win"
                );
                findings.add(format!("spec.limits[Container].{key}.{name}"), ours, cause);
            }
        }
    }
}
