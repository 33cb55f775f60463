//! One module for each command.

pub(crate) mod checks;
#[cfg(feature = "kafka")]
pub(crate) mod collect;
#[cfg(feature = "query")]
pub(crate) mod compact;
#[cfg(feature = "query")]
pub(crate) mod history;
pub(crate) mod manual;
#[cfg(feature = "query")]
pub(crate) mod query;
pub(crate) mod replay;
#[cfg(feature = "query")]
pub(crate) mod report;
#[cfg(feature = "kafka")]
pub(crate) mod stream;
