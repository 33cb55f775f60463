//! A shard joined to its commit log.
