//! The synchronous pipeline: audit events in, rows out.
