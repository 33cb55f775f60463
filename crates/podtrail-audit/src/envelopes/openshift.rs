//! OpenShift's log forwarder, which adds its fields to the event and sends other logs the same way.

use crate::Record;
use crate::json::{Json, Object};
use crate::unwrap::{Outcome, Unwrapper};

/// Whether the forwarder's `log_type` and `log_source` name something other than an API server's audit log.
pub(super) fn is_other_log(log_type: &str, log_source: &str) -> bool {
    matches!(log_type, "application" | "infrastructure") || matches!(log_source, "auditd" | "ovn")
}

pub(super) fn record(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>, log_type: Json<'_>) -> Outcome {
    unwrapper.name_cluster(&[&record.word("openshift.cluster_id")]);
    let other = is_other_log(&log_type.text().unwrap_or_default(), &record.word("log_source"));
    if record.get("auditID").is_none() && (other || record.get("audit.linux").is_some()) {
        unwrapper.emit(Record::Foreign);
        return Ok(());
    }
    super::open_by(&super::TABLE[1..], unwrapper, record)
}
