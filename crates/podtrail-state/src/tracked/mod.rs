//! Pods and workloads: the objects that have a pod spec, and a life that revisions tell.
//!
//! A write becomes a draft of the whole object, which is compared with the one in state and reported. Each module
//! imports only from groups above its own.

// What a write made of an object.
mod draft;
mod rebuild;

// What is kept, and what is told of it.
mod context;
mod custom;
mod lineage;
mod objects;
mod report;

// The steps in a life.
mod compare;
mod end;
mod image_digests;
mod order;
mod pod_edits;
mod pod_steps;
mod reevaluate;
mod revise;

// The requests.
mod delete;
mod writes;

pub(crate) use context::ObjectContext;
pub(crate) use end::{end_cluster, end_namespace};
pub(crate) use lineage::workload_labels;
pub(crate) use objects::{Objects, Pass};
pub(crate) use order::catch_up;
pub(crate) use reevaluate::{Selected, make_next_pass, reevaluate};
pub(crate) use writes::{write, write_custom};
