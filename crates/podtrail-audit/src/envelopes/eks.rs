//! The streams of an EKS cluster's CloudWatch log group, which other components share with the audit log.

pub(crate) const AUDIT_STREAM: &str = "kube-apiserver-audit";
const OTHER_STREAMS: &[&str] =
    &["kube-apiserver-", "authenticator-", "kube-controller-manager-", "kube-scheduler-", "cloud-controller-manager-"];

/// Whether `stream` names a control-plane component's own log.
pub(crate) fn is_other_stream(stream: &str) -> bool {
    !stream.starts_with(AUDIT_STREAM) && OTHER_STREAMS.iter().any(|prefix| stream.starts_with(prefix))
}
