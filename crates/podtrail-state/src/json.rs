//! Parsing a body, or a part of one, with errors that name the field at fault.

use podtrail_kube::{Misfit, Tree};
use serde::de::DeserializeOwned;

/// Reads a part of a body. The slow second try tolerates nulls, and finds the field at fault.
pub(crate) fn read<T: DeserializeOwned>(text: &str) -> Result<T, Misfit> {
    sonic_rs::from_str(text).or_else(|_| Misfit::read(&tree(text)?))
}

/// A body, or a part of one, without nulls.
pub(crate) fn tree(text: &str) -> Result<Tree<'_>, Misfit> {
    let explain = |_| Misfit::read(&mut serde_json::Deserializer::from_str(text));
    let mut tree: Tree<'_> = sonic_rs::from_str(text).or_else(explain)?;
    tree.drop_nulls();
    Ok(tree)
}
