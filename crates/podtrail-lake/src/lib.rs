//! Parquet tables and opaque state under a commit log.
