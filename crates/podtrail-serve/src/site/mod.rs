//! The site: its routes, and how it starts and stops.

mod answer;
mod backtest;
mod backtests;
mod checks;
mod current;
mod diff;
mod lists;
mod metrics;
mod namespace;
mod origins;
mod past;
mod timeline;
mod violation;
mod workload;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, header};
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use podtrail_http::{Status, listen, terminated};
use podtrail_rules::Choice;
use prometheus_client::registry::Registry;
use url::Url;

use self::answer::{Site, page};
use self::current::Current;
use self::metrics::Metrics;
use crate::access::{Login, Oidc, Session, Viewer, only_loopback_hosts, only_own_forms, with_security_headers};
use crate::assets::STYLE;
use crate::error::{Error, Result};

/// Where the site listens, and who may read it.
#[derive(Debug)]
pub struct Options {
    /// The site's address. It serves the probes too.
    pub listen: SocketAddr,
    /// A second address, for the metrics and probes. Without it, the metrics are on the first.
    pub metrics_listen: Option<SocketAddr>,
    /// The address at which people reach the site, if that is not `listen`.
    pub url: Option<Url>,
    /// Without it, whoever is on this machine sees everything.
    pub oidc: Option<Oidc>,
}

impl Options {
    fn check(&self) -> Result<()> {
        let needs_url = self.listen.ip().is_unspecified() && self.url.is_none();
        let problem = match self.oidc {
            None if !self.listen.ip().is_loopback() => &format!(
                "{} is not a loopback address, so anybody who reaches it could read the lake: set serve.oidc to turn on logins",
                self.listen
            ),
            Some(_) if needs_url => "serve.oidc needs serve.url, to which the provider sends people back",
            _ if self.url.as_ref().is_some_and(|url| url.path() != "/") => {
                "serve.url must have no path, since the site is at the root of its host"
            }
            _ => return Ok(()),
        };
        Err(Error::Setting(problem.to_owned()))
    }
}

fn pages(site: Arc<Site>) -> Router {
    Router::new()
        .route("/", get(page(lists::overview)))
        .route("/violations", get(page(lists::violations)))
        .route("/violations/{id}", get(page(violation::show)))
        .route("/refusals", get(page(lists::refusals)))
        .route("/incidents", get(page(lists::incidents)))
        .route("/workloads", get(page(lists::workloads)))
        .route("/workload", get(page(workload::show)))
        .route("/namespace", get(page(namespace::show)))
        .route("/timeline", get(page(timeline::show)))
        .route("/checks", get(page(checks::list)))
        .route("/checks/{id}", get(page(checks::show)))
        .route("/backtest", get(page(backtest::form)).post(page(backtest::start)))
        .route("/backtest/{id}", get(page(backtest::show)))
        .route("/backtest/{id}/cancel", post(page(backtest::cancel)))
        .fallback(page(|_| Err(Error::NotFound("page"))))
        // A form can take three bytes for each byte of its text.
        .layer(DefaultBodyLimit::max(4 * backtest::MOST_PASTED_BYTES))
        .with_state(site)
}

/// Serves a lake until SIGTERM or SIGINT. `announce` gets the address for people, once the site answers there.
pub async fn serve(location: &str, rules: Choice, options: Options, announce: impl FnOnce(&Url)) -> Result<()> {
    options.check()?;
    let mut registry = Registry::with_prefix("podtrail_serve");
    let metrics = Metrics::new(&mut registry);
    let (status, stop) = (Status::new(registry), terminated()?);
    let mut public = status.probes();
    match options.metrics_listen {
        Some(address) => status.serve(address)?,
        None if options.oidc.is_some() => public = public.merge(status.metrics()),
        None => public = public.merge(status.metrics().layer(middleware::from_fn(only_loopback_hosts))),
    }
    let (server, address) = listen(options.listen)?;
    let url = options.url.map_or_else(|| Url::parse(&format!("http://{address}")), Ok).map_err(Error::failed)?;
    let login = match options.oidc {
        Some(oidc) => Some(Login::new(oidc, &url).await?),
        None => None,
    };

    let run = async {
        let current = Arc::new(Current::read(location.to_owned(), rules).await?);
        let pages = pages(Arc::new(Site::new(current.clone(), metrics.clone())?));
        let pages = match login {
            Some(login) => login.guard(pages),
            None => pages
                .layer(Extension(Session { name: None, viewer: Viewer::All }))
                .layer(middleware::from_fn(only_loopback_hosts)),
        };
        let routes = public
            .route("/style.css", get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)))
            .route("/favicon.ico", get(StatusCode::NO_CONTENT))
            .merge(pages)
            .layer(middleware::from_fn(only_own_forms))
            .layer(middleware::map_response(with_security_headers));
        tokio::spawn(server.serve(routes.into_make_service()));
        status.set_ready(true);
        announce(&url);
        current.follow(&metrics).await
    };
    tokio::select! {
        result = run => result,
        () = stop => Ok(()),
    }
}
