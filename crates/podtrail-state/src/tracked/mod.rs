//! Pods and workloads: the objects that have a pod spec, and a life that revisions tell.
//!
//! A write becomes a draft of the whole object, which is compared with the one in state and reported.

mod delete;
mod draft;
mod lineage;
mod objects;
mod order;
mod rebuild;
mod report;
mod revise;
mod steps;
mod writes;

pub(crate) use objects::{Objects, Tracker};
