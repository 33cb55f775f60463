//! Follows a cluster's objects through its audit events.
