//! Logins through OpenID Connect, by the authorization code flow with PKCE.
//!
//! A session is an encrypted cookie. Its key is made when the process starts, so after a restart each reader passes
//! through the provider again.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum_extra::extract::cookie::{Cookie, Key, PrivateCookieJar};
use chrono::{DateTime, TimeDelta, Utc};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm,
    CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, IdToken, IssuerUrl, Nonce, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope,
    TokenResponse,
};
use podtrail_http::{is_confidential, send, with_causes};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::viewer::Viewer;
use crate::error::Error;

const CALLBACK: &str = "/login/callback";
const SESSION_COOKIE: &str = "podtrail-session";
/// Somebody who is taken out of a group keeps its teams for at most this long.
const SESSION_LENGTH: TimeDelta = TimeDelta::hours(1);
/// How long somebody may stay at the provider's login form.
const ATTEMPT_LENGTH: TimeDelta = TimeDelta::minutes(15);

/// The settings of logins.
#[derive(Debug)]
pub struct Oidc {
    /// The provider's URL, exactly as its tokens give it.
    pub issuer: String,
    /// The name under which the provider knows this site.
    pub client_id: String,
    /// The secret that goes with that name.
    pub client_secret: SecretString,
    /// The claim of the ID token that lists a user's groups.
    pub groups_claim: String,
    /// What the members of each group may see.
    pub teams: BTreeMap<String, Viewer>,
}

/// Who is asking.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    /// None on a site without logins.
    pub(crate) name: Option<String>,
    pub(crate) viewer: Viewer,
}

/// A login that has left for the provider.
#[derive(Serialize, Deserialize)]
struct Attempt {
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    /// The page that was asked for.
    path: String,
}

#[derive(Deserialize)]
struct Callback {
    state: String,
    code: Option<AuthorizationCode>,
    error: Option<String>,
}

/// The claims that the standard does not name, among which are the groups.
#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: HashMap<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

type Token = IdToken<OtherClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;
type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

pub(crate) struct Login {
    settings: Oidc,
    /// The scheme, host and port at which people reach the site.
    origin: String,
    provider: CoreProviderMetadata,
    key: Key,
}

impl Login {
    /// Asks the provider for its endpoints, so that a wrong setting shows now and not at the first login.
    pub(crate) async fn new(settings: Oidc, site: &Url) -> Result<Arc<Self>, Error> {
        let provider = discover(&settings.issuer).await;
        let provider = provider.map_err(|cause| Error::Setting(format!("cannot use serve.oidc.issuer: {cause}")))?;
        Ok(Arc::new(Self { settings, origin: site.origin().ascii_serialization(), provider, key: Key::generate() }))
    }

    /// Gives each request for `pages` its [`Session`], and sends whoever has none to the provider.
    pub(crate) fn guard(self: Arc<Self>, pages: Router) -> Router {
        let routes = Router::new().route(CALLBACK, get(finish)).route("/logout", post(log_out));
        pages.layer(middleware::from_fn_with_state(self.clone(), require_session)).merge(routes.with_state(self))
    }

    fn client(&self, provider: CoreProviderMetadata) -> Result<Client, String> {
        let Oidc { client_id, client_secret, .. } = &self.settings;
        let secret = ClientSecret::new(client_secret.expose_secret().to_owned());
        let callback = RedirectUrl::new(format!("{}{CALLBACK}", self.origin)).map_err(|error| error.to_string())?;
        let client = CoreClient::from_provider_metadata(provider, ClientId::new(client_id.clone()), Some(secret));
        Ok(client.set_redirect_uri(callback))
    }

    fn begin(&self, path: String) -> Result<Response, String> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        // Some providers give the groups only under this scope, and others refuse a scope that they do not have.
        let mut supported = self.provider.scopes_supported().into_iter().flatten();
        let groups = supported.find(|scope| scope.as_str() == "groups").cloned();
        let (url, state, nonce) = self
            .client(self.provider.clone())?
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(["profile", "email"].map(|name| Scope::new(name.to_owned())).into_iter().chain(groups))
            .set_pkce_challenge(challenge)
            .url();
        let attempt = Attempt { nonce, verifier, path };
        let cookie = self.cookie(&attempt_cookie(state.secret()), CALLBACK, &attempt, ATTEMPT_LENGTH)?;
        Ok((PrivateCookieJar::new(self.key.clone()).add(cookie), Redirect::to(url.as_str())).into_response())
    }

    async fn session(&self, code: AuthorizationCode, attempt: Attempt) -> Result<Session, String> {
        // The provider may have changed its signing keys since the site started.
        let client = self.client(discover(&self.settings.issuer).await?)?;
        let request = client.exchange_code(code).map_err(|error| error.to_string())?;
        let granted = request.set_pkce_verifier(attempt.verifier).request_async(&send).await;
        let granted = granted.map_err(|error| match error {
            // The parser's own error could quote a token.
            RequestTokenError::Parse(..) => "the provider's answer is not a token".to_owned(),
            other => with_causes(&other),
        })?;
        let token = granted.id_token().ok_or("the provider gave no ID token")?;
        let token: Token = token.to_string().parse().or(Err("the ID token cannot be read"))?;
        let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let claims = token.claims(&verifier, &attempt.nonce).map_err(|error| with_causes(&error))?;
        if claims.audiences().len() > 1 && claims.authorized_party() != Some(client.client_id()) {
            return Err("the ID token has other audiences too, and its `azp` is not this client".to_owned());
        }
        let groups = match claims.additional_claims().all.get(&self.settings.groups_claim) {
            Some(Value::Array(groups)) => groups.as_slice(),
            Some(group) => std::slice::from_ref(group),
            None => &[],
        };
        let viewer = Viewer::union(groups.iter().filter_map(|group| self.settings.teams.get(group.as_str()?)));
        let name = claims.email().map(|email| email.as_str()).or(claims.preferred_username().map(|name| name.as_str()));
        Ok(Session { name: Some(name.unwrap_or(claims.subject().as_str()).to_owned()), viewer })
    }

    /// The value holds its own end, since a browser need not obey `Max-Age`.
    fn cookie(
        &self,
        name: &str,
        path: &str,
        value: &impl Serialize,
        length: TimeDelta,
    ) -> Result<Cookie<'static>, String> {
        let attributes = format!("{name}=; Path={path}; HttpOnly; SameSite=Lax; Max-Age={}", length.num_seconds());
        let mut cookie = Cookie::parse(attributes).map_err(|error| error.to_string())?;
        cookie.set_secure(self.origin.starts_with("https:"));
        cookie.set_value(serde_json::to_string(&(Utc::now() + length, value)).map_err(|error| error.to_string())?);
        Ok(cookie)
    }

    fn cookies(&self, headers: &HeaderMap) -> PrivateCookieJar {
        PrivateCookieJar::from_headers(headers, self.key.clone())
    }
}

async fn discover(issuer: &str) -> Result<CoreProviderMetadata, String> {
    let issuer = IssuerUrl::new(issuer.to_owned()).ok().filter(|issuer| is_confidential(issuer.url()));
    let issuer = issuer.ok_or("it must be an https:// URL without a password, or http:// on loopback")?;
    CoreProviderMetadata::discover_async(issuer, &send).await.map_err(|error| with_causes(&error))
}

/// Each attempt has a cookie of its own, so that several tabs can log in at once.
fn attempt_cookie(state: &str) -> String {
    format!("podtrail-login-{state}")
}

fn unexpired<T: DeserializeOwned>(cookies: &PrivateCookieJar, name: &str) -> Option<T> {
    let (end, value): (DateTime<Utc>, T) = serde_json::from_str(cookies.get(name)?.value()).ok()?;
    (Utc::now() < end).then_some(value)
}

/// The cause goes to the site's log, since it can name the provider's internals.
fn failed(cause: &str) -> Response {
    tracing::warn!("a login failed: {}", cause.escape_debug());
    (StatusCode::UNAUTHORIZED, "The login failed. Open the page again to try once more.\n").into_response()
}

async fn require_session(State(login): State<Arc<Login>>, mut request: Request, next: Next) -> Response {
    if let Some(session) = unexpired::<Session>(&login.cookies(request.headers()), SESSION_COOKIE) {
        request.extensions_mut().insert(session);
        return next.run(request).await;
    }
    if !request.method().is_safe() {
        return (StatusCode::UNAUTHORIZED, "Your session has ended. Reload the page, and send the form again.\n")
            .into_response();
    }
    let path = request.uri().path_and_query().map(|path| path.as_str()).filter(|path| path.starts_with('/'));
    login.begin(path.unwrap_or("/").to_owned()).unwrap_or_else(|cause| failed(&cause))
}

async fn finish(State(login): State<Arc<Login>>, Query(callback): Query<Callback>, headers: HeaderMap) -> Response {
    let (cookies, name) = (login.cookies(&headers), attempt_cookie(&callback.state));
    let finished = async {
        let attempt: Attempt =
            unexpired(&cookies, &name).ok_or("it did not begin in this browser, or took too long")?;
        let code = callback.code.ok_or_else(|| format!("the provider said: {}", callback.error.unwrap_or_default()))?;
        // With the origin in front, a path such as `//example.com` cannot lead to another site.
        let page = Redirect::to(&format!("{}{}", login.origin, attempt.path));
        let session = login.cookie(SESSION_COOKIE, "/", &login.session(code, attempt).await?, SESSION_LENGTH)?;
        Ok::<_, String>((cookies.remove(Cookie::build(name).path(CALLBACK)).add(session), page).into_response())
    };
    finished.await.unwrap_or_else(|cause| failed(&cause))
}

async fn log_out(State(login): State<Arc<Login>>, headers: HeaderMap) -> impl IntoResponse {
    (login.cookies(&headers).remove(Cookie::build(SESSION_COOKIE).path("/")), "You are logged out of podtrail.\n")
}
