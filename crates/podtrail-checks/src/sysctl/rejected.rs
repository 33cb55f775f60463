use podtrail_state::{Fact, Observation};

use crate::{About, Check, Findings, Rules, Severity, Test};

pub(crate) static CHECK: Check = Check {
    id: "sysctl.rejected",
    severity: Severity::High,
    about: About::Pods,
    summary: "Observed: a kubelet failed a pod with the reason `SysctlForbidden`, `SysctlUnsupported` or \
        `InvalidSysctlAnnotation`.",
    reason: "The pod was created without complaint and never started. This is the kubelet's own word, so it holds \
        whatever podtrail knows of allowlists.",
    example: "
status:
  phase: Failed
  reason: SysctlForbidden",
    fix: "Remove the sysctl that the message names, or allow it on that node.",
    test: Test::Event(test),
};

fn test(seen: &Observation<'_>, _: &Rules, findings: &mut Findings) {
    if let Fact::Failed {
        reason: reason @ ("SysctlForbidden" | "SysctlUnsupported" | "InvalidSysctlAnnotation"),
        message,
    } = seen.fact
    {
        findings.add("securityContext.sysctls", reason, format!("its kubelet rejected it with {reason} ({message})"));
    }
}
