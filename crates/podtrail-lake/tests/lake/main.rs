//! The commit log and compaction, on a store that fails and interleaves.

mod commits;
mod compaction;
mod faulty;
mod opening;
mod toy;
