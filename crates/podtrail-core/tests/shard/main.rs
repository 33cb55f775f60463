//! Order and identity, seen through the rows that a shard gives.

mod backfill;
mod clocks;
mod clusters;
mod order;
mod rejects;
mod restarts;
mod support;
