use podtrail_kube::{Side, names};

use crate::{About, Check, Findings, Severity, Sizes, Test};

pub(crate) static CHECK: Check = Check {
    id: "resource.limit-must-equal-request",
    severity: Severity::High,
    about: About::Pods,
    summary: "Refusal: huge pages or an extended resource, such as a GPU, is requested without an equal limit.",
    reason: "These resources cannot be overcommitted, so the API server refuses the pod.",
    example: "
resources:
  requests: {example.com/gpu: 1}",
    fix: "Set only the limit; the request then follows it.",
    test: Test::Refusal(test),
};

fn test(pod: &Sizes<'_>, findings: &mut Findings) {
    for holder in pod.holders() {
        for (name, request) in
            holder.resources.side(Side::Request).iter().filter(|(name, _)| !names::can_overcommit(name))
        {
            let limit = match holder.resources.side(Side::Limit).get(name) {
                Some(limit) if limit == request => continue,
                Some(_) => holder.describe(Side::Limit, name),
                None => "no limit".to_owned(),
            };
            let cause =
                format!("has {name} {} and {limit}, but the two must be equal", holder.describe(Side::Request, name));
            holder.report(Side::Limit, name, cause, findings);
        }
    }
}
