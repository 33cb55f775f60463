//! Amazon MSK's token: a presigned request for the action `kafka-cluster:Connect`, which is never sent.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use object_store::aws::{AmazonS3Builder, AwsCredential};
use url::Url;

use super::{Cause, Token};

const VALIDITY: Duration = Duration::from_secs(900);
/// A token also ends with the temporary credentials that signed it, of which only this much life is certain.
const LIFETIME: Duration = Duration::from_secs(300);

pub(super) async fn token(region: &str, now: SystemTime) -> Result<Token, Cause> {
    // Only a store's client has the chain of credential providers. Its bucket is never contacted.
    let store = AmazonS3Builder::from_env().with_bucket_name("none").with_region(region).build()?;
    let url = presign(&*store.credentials().get_credential().await?, region, now)?;
    Ok(Token { value: BASE64_URL_SAFE_NO_PAD.encode(url.as_str()).into(), lifetime: LIFETIME })
}

fn presign(keys: &AwsCredential, region: &str, now: SystemTime) -> Result<Url, Cause> {
    let mut url = Url::parse(&format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect"))?;
    let identity = Credentials::new(&keys.key_id, &keys.secret_key, keys.token.clone(), None, "podtrail").into();
    let mut settings = SigningSettings::default();
    (settings.signature_location, settings.expires_in) = (SignatureLocation::QueryParams, Some(VALIDITY));
    let params = SigningParams::builder().identity(&identity).region(region).name("kafka-cluster").time(now);
    let request = SignableRequest::new("GET", url.as_str(), std::iter::empty(), SignableBody::empty())?;
    let (signed, _) = sign(request, &params.settings(settings).build()?.into())?.into_parts();
    let agent = concat!("podtrail/", env!("CARGO_PKG_VERSION"));
    url.query_pairs_mut().extend_pairs(signed.params()).append_pair("User-Agent", agent);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// The wanted URL is from botocore's `SigV4QueryAuth`, called as AWS's own signer for MSK calls it.
    #[test]
    fn the_request_is_signed_as_by_amazons_signer() {
        let wanted = "https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect\
            &X-Amz-Algorithm=AWS4-HMAC-SHA256\
            &X-Amz-Credential=key%2F20260101%2Feu-west-1%2Fkafka-cluster%2Faws4_request&X-Amz-Date=20260101T000000Z\
            &X-Amz-Expires=900&X-Amz-SignedHeaders=host&X-Amz-Security-Token=session%2F%2B%3D\
            &X-Amz-Signature=8cb3794f0d18b59c308baf357e642cf4cebdcaa87eb1e38a251d2218a1bb8218";
        let keys =
            AwsCredential { key_id: "key".into(), secret_key: "secret".into(), token: Some("session/+=".into()) };
        let new_year_2026 = SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600);
        let (url, wanted) = (presign(&keys, "eu-west-1", new_year_2026).unwrap(), Url::parse(wanted).unwrap());
        let signed: BTreeMap<_, _> = url.query_pairs().filter(|(name, _)| name != "User-Agent").collect();
        assert_eq!((url.host(), signed), (wanted.host(), wanted.query_pairs().collect()));
    }
}
