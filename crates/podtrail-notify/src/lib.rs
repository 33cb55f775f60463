//! Alerts: each violation once when it opens and once when it is resolved, each incident, and the actions that
//! a route asks for.
//!
//! A round reads the lake once, works out what each [`Route`] has not been told, and puts that into the route's outbox
//! in the lake. Delivery empties each outbox in order, and deletes a batch only when its [`Receiver`] has taken it. So
//! a receiver that is down loses nothing and holds up no other, and a crash can only repeat a batch.

mod alert;
mod error;
mod ledger;
mod metrics;
mod notifier;
mod outbox;
mod reading;
mod receivers;
mod redact;
mod route;
mod storage;

pub use error::Error;
pub use notifier::{Delivery, Notifier};
pub use receivers::{Alertmanagers, Endpoint, Receiver};
pub use redact::redact;
pub use route::{Filter, Route};
