//! The token of Google's managed Kafka: an access token, wrapped in the three parts of a JWT.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use object_store::gcp::GoogleCloudStorageBuilder;
use serde_json::json;

use super::{Cause, Token};

/// The provider does not tell when its token ends, and the metadata server may hand out one that is near its end.
const LIFETIME: Duration = Duration::from_secs(180);

pub(super) async fn token(principal: &str, now: SystemTime) -> Result<Token, Cause> {
    // Only a store's client has the chain of credential providers. Its bucket is never contacted.
    let store = GoogleCloudStorageBuilder::from_env().with_bucket_name("none").build()?;
    let access = store.credentials().get_credential().await?;
    let value = wrap(&access.bearer, principal, now.duration_since(UNIX_EPOCH)?.as_secs());
    Ok(Token { value: value.into(), lifetime: LIFETIME })
}

fn wrap(access_token: &str, principal: &str, now: u64) -> String {
    let header = json!({"typ": "JWT", "alg": "GOOG_OAUTH2_TOKEN"}).to_string();
    let claims = json!({"iss": "Google", "sub": principal, "iat": now, "exp": now + LIFETIME.as_secs()}).to_string();
    [&header, &claims, access_token].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".")
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn the_access_token_stands_in_place_of_a_signature() {
        let token = wrap("ya29.secret", "podtrail@example.com", 1000);
        let parts: Vec<_> = token.split('.').map(|part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap()).collect();
        let json = |part: usize| serde_json::from_slice::<Value>(&parts[part]).unwrap();
        assert_eq!(json(0), json!({"typ": "JWT", "alg": "GOOG_OAUTH2_TOKEN"}));
        assert_eq!(json(1), json!({"iss": "Google", "sub": "podtrail@example.com", "iat": 1000, "exp": 1180}));
        assert_eq!(parts[2..], [b"ya29.secret"]);
    }
}
