//! From a location, as a person writes it, to an object store.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};

use crate::{Error, Result};

/// The bucket of an `s3://BUCKET/KEY` URL, and the key or prefix in it. The `AWS_*` variables configure the client.
pub fn s3(url: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
    let rest = url.strip_prefix("s3://").unwrap_or_default();
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    if bucket.is_empty() {
        return Err(unusable(url, "it is not of the form s3://BUCKET/PREFIX"));
    }
    // The default keeps trying for minutes, and a wrong endpoint should be reported sooner.
    let retry = RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(20), ..RetryConfig::default() };
    let builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
    // The client would refuse each request with no hint of why.
    let plain = builder.get_config_value(&Key::Endpoint).is_some_and(|endpoint| endpoint.starts_with("http://"));
    if plain && builder.get_config_value(&Key::Client(ClientConfigKey::AllowHttp)).is_none_or(|on| on == "false") {
        return Err(unusable(url, "its endpoint is plain HTTP, which needs AWS_ALLOW_HTTP=true"));
    }
    let store = builder.build().map_err(|cause| unusable(url, cause))?;
    Ok((Arc::new(store), Path::parse(key).map_err(|cause| unusable(url, cause))?))
}

pub(crate) fn is_folder(location: &str) -> bool {
    !location.contains("://")
}

/// A store whose root is the location. A missing folder is made if `create` is set.
pub(crate) fn rooted(location: &str, create: bool) -> Result<Arc<dyn ObjectStore>> {
    if location.starts_with("s3://") {
        let (bucket, prefix) = s3(location)?;
        return Ok(Arc::new(PrefixStore::new(bucket, prefix)));
    }
    if location.contains("://") {
        return Err(unusable(location, "a lake is a folder or an s3:// URL"));
    }
    let folder = std::path::Path::new(location);
    if folder.is_file() {
        return Err(unusable(location, "it is a file, and a lake is a folder"));
    }
    if create {
        create_durably(folder).map_err(|cause| unusable(location, cause))?;
    } else if !folder.try_exists().map_err(|cause| unusable(location, cause))? {
        return Err(Error::NoLake(location.to_owned()));
    }
    let store = LocalFileSystem::new_with_prefix(folder).map_err(|cause| unusable(location, cause))?;
    Ok(Arc::new(store.with_fsync(true)))
}

/// The store syncs only the folders within it, and a lake is lost too if its own name is.
fn create_durably(folder: &std::path::Path) -> std::io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let missing = folder.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    std::fs::create_dir_all(&folder)?;
    let mut parents = folder.ancestors().skip(1).take(missing).filter(|_| cfg!(unix));
    parents.try_for_each(|parent| std::fs::File::open(parent)?.sync_all())
}

fn unusable(location: &str, cause: impl ToString) -> Error {
    Error::Location { location: location.to_owned(), cause: cause.to_string() }
}
