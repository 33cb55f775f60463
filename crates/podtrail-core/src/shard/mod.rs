//! Order and identity.

pub(crate) mod api {}
