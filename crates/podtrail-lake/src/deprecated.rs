//! Public items that have been superseded, and keep working.

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::path::Path;

use crate::{Result, store};

/// The bucket of an `s3://BUCKET/KEY` URL, and the key or prefix in it. The `AWS_*` variables configure the client.
#[deprecated(note = "use `bucket`, which takes the URLs of every store")]
pub fn s3(url: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
    if !url.starts_with("s3://") {
        return Err(store::unusable(url, "it is not of the form s3://BUCKET/PREFIX"));
    }
    store::bucket(url)
}
