//! Decoding, through the crate's public interface.

mod damage;
mod envelopes;
mod events;
mod exports;
mod limits;
mod messages;
mod properties;
mod shapes;
mod support;
