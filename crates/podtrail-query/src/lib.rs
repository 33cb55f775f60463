//! SQL, history and the report over a lake.
