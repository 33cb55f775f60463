//! What admission and checks read besides the pod itself: the server, the nodes, the namespaces and what is in them.

mod context;
mod parts;
mod server;
mod store;
mod write_namespace;
mod write_node;
mod write_supporting;

pub(crate) use context::{Outdated, RequestContext};
pub(crate) use parts::{Environment, Phase};
pub(crate) use server::Server;
pub(crate) use store::AnyStore;
pub(crate) use write_namespace::{barred, fire_timers, write_namespace};
pub(crate) use write_node::write_node;
pub(crate) use write_supporting::write_supporting;
