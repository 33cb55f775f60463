//! Public items that podtrail itself no longer uses.
#![allow(deprecated)]

use serde_json::Value;

use super::{Candidate, Context, Operation, Prediction, Webhooks, predict};
use crate::{Misfit, Outline, Sizing};

/// A [`Prediction`] whose pod is a [`Value`].
#[deprecated(note = "use `Prediction`")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Admitted {
    /// The pod as the first candidate has it.
    pub pod: Value,
    /// At least one, the likeliest first.
    pub candidates: Vec<Candidate>,
    /// Whether every webhook's change was in the log and fitted.
    pub exact: bool,
}

/// [`predict`], for a [`Value`].
#[deprecated(note = "use `predict`")]
pub fn admit(
    pod: &Value,
    operation: Operation,
    webhooks: &Webhooks,
    context: &Context<'_>,
    accepted: bool,
) -> Result<Admitted, Misfit> {
    let Prediction { pod, candidates, exact } = predict(pod.into(), operation, webhooks, context, accepted)?;
    Ok(Admitted { pod: pod.into(), candidates, exact })
}

impl Outline {
    /// [`Self::of`], for a [`Value`].
    #[deprecated(note = "use `of`")]
    pub fn read(json: &Value) -> Result<Self, Misfit> {
        Self::of(&json.into())
    }
}

impl Sizing {
    /// [`Self::of`], for a [`Value`].
    #[deprecated(note = "use `of`")]
    pub fn read(spec: &Value) -> Result<Self, Misfit> {
        Self::of(&spec.into())
    }
}
