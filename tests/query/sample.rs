//! The sample log, replayed and asked.
