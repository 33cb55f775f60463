//! Checks on the life of namespaces. They need no bodies, and apply to every resource.

pub(crate) mod forced_finalize;
pub(crate) mod limits_removed;
pub(crate) mod missing;
pub(crate) mod pod_security_lowered;
pub(crate) mod protected_delete;
pub(crate) mod stuck_terminating;
pub(crate) mod terminating_create;
