//! HTTP from a test's own thread, and certificates for it.

use std::sync::LazyLock;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use reqwest::{Certificate, Identity, RequestBuilder};
use tokio::runtime::Runtime;

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(future)
}

/// What an API server posts.
pub(crate) fn event_list(events: &[String]) -> String {
    format!(r#"{{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{{}},"items":[{}]}}"#, events.join(","))
}

/// Each answer is its status and text. The status is 0 if there was no answer.
pub(crate) struct Client {
    http: reqwest::Client,
    token: Option<String>,
}

impl Client {
    pub(crate) fn plain() -> Self {
        Self::new(None, None)
    }

    /// `authority` and `identity` are PEM; an identity is a certificate and its key.
    pub(crate) fn new(authority: Option<&str>, identity: Option<&str>) -> Self {
        let roots = authority.map(|pem| Certificate::from_pem(pem.as_bytes()).unwrap());
        let mut builder = reqwest::Client::builder().no_proxy().tls_certs_only(roots).pool_max_idle_per_host(0);
        if let Some(pem) = identity {
            builder = builder.identity(Identity::from_pem(pem.as_bytes()).unwrap());
        }
        Self { http: builder.build().unwrap(), token: None }
    }

    pub(crate) fn with_token(self, token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..self }
    }

    pub(crate) fn get(&self, url: &str) -> (u16, String) {
        self.send(self.http.get(url))
    }

    pub(crate) fn post(&self, url: &str, json: impl Into<reqwest::Body>) -> (u16, String) {
        self.send(self.http.post(url).header("content-type", "application/json").body(json))
    }

    fn send(&self, mut request: RequestBuilder) -> (u16, String) {
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let answer = block_on(async {
            let response = request.send().await?;
            Ok::<_, reqwest::Error>((response.status().as_u16(), response.text().await?))
        });
        answer.unwrap_or_else(|error| (0, format!("{error:?}")))
    }
}

/// A certificate authority that lasts for one test.
pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(crate) fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub(crate) fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate for 127.0.0.1 with this common name, followed by its key.
    pub(crate) fn issue(&self, name: &str) -> String {
        let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        let key = KeyPair::generate().unwrap();
        params.signed_by(&key, &self.0).unwrap().pem() + &key.serialize_pem()
    }
}
