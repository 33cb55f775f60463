//! One request on its way through the environment.

use crate::deletions::Deletions;
use crate::observation::Observer;
use crate::request::Request;

pub(crate) struct RequestContext<'a> {
    pub(crate) request: &'a Request<'a>,
    pub(crate) observer: &'a mut dyn Observer,
    pub(crate) deletions: &'a mut Deletions,
    /// Which objects may now be judged differently.
    pub(crate) outdated: Outdated,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outdated {
    None,
    /// The templates in the request's namespace.
    Templates,
    /// Those, and its pods too.
    Namespace,
    /// The templates in every namespace.
    All,
}
