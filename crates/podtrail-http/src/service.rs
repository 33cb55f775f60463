//! What a long-running process owes its supervisor: metrics, probes, and the signal to stop.

use std::fmt;
use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use hyper_util::rt::TokioTimer;
use prometheus_client::encoding::{EncodeMetric, MetricEncoder};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::{Metric, Registry};
use tokio::signal::unix::{SignalKind, signal};

/// How long a connection may take over a request's headers, or stay idle before them.
const HEADER_PATIENCE: Duration = Duration::from_secs(10);
/// A connection's buffer, which the headers must fit.
const CONNECTION_BYTES: usize = 128 << 10;

/// Why a process cannot start to serve.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: std::io::Error },
    #[error("cannot watch for signals: {0}")]
    Signals(std::io::Error),
}

/// A process's metrics, and whether it is ready.
#[derive(Clone)]
pub struct Status {
    registry: Arc<Registry>,
    ready: Arc<AtomicBool>,
}

impl Status {
    /// Not ready at first.
    pub fn new(registry: Registry) -> Self {
        Self { registry: Arc::new(registry), ready: Arc::default() }
    }

    /// Decides what `/readyz` answers.
    pub fn set_ready(&self, ready: bool) {
        self.ready.store(ready, Ordering::Relaxed);
    }

    /// Serves `/metrics`, `/healthz` and `/readyz` over plain HTTP, for as long as the current tokio runtime lasts.
    pub fn serve(&self, address: SocketAddr) -> Result<(), Error> {
        let (server, address) = listen(address)?;
        tracing::info!("serving metrics on http://{address}");
        tokio::spawn(server.serve(self.probes().merge(self.metrics()).into_make_service()));
        Ok(())
    }

    /// The routes `/healthz` and `/readyz`.
    pub fn probes(&self) -> Router {
        Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness)).with_state(self.clone())
    }

    /// The route `/metrics`.
    pub fn metrics(&self) -> Router {
        Router::new().route("/metrics", get(scrape)).with_state(self.clone())
    }
}

/// A new metric, which shares its value with the one in the registry.
pub fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// Gauges with labels. They are replaced whole, so a scrape never sees half of a change, and a series that is gone leaves.
#[derive(Clone, Debug, Default)]
pub struct Gauges<const N: usize>(Arc<Mutex<Vec<Series<N>>>>);

type Series<const N: usize> = ([(&'static str, String); N], i64);

impl<const N: usize> Gauges<N> {
    /// Replaces all series, each of which has its labels and its value.
    pub fn set(&self, series: impl IntoIterator<Item = Series<N>>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = series.into_iter().collect();
    }
}

impl<const N: usize> EncodeMetric for Gauges<N> {
    fn encode(&self, mut encoder: MetricEncoder<'_>) -> fmt::Result {
        let series = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        series.iter().try_for_each(|(labels, value)| encoder.encode_family(labels)?.encode_gauge(value))
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Gauge
    }
}

async fn readiness(State(status): State<Status>) -> impl IntoResponse {
    match status.ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    }
}

async fn scrape(State(status): State<Status>) -> Result<impl IntoResponse, StatusCode> {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &status.registry)
        .or(Err(StatusCode::INTERNAL_SERVER_ERROR))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

/// A server, and the address that it got, which differs from `address` if the port was 0.
pub fn listen(address: SocketAddr) -> Result<(axum_server::Server<SocketAddr>, SocketAddr), Error> {
    let bind = || {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let bound = listener.local_addr()?;
        let mut server = axum_server::from_tcp(listener)?.http1_only();
        let mut http = server.http_builder().http1();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE).max_buf_size(CONNECTION_BYTES);
        Ok((server, bound))
    };
    bind().map_err(|cause| Error::Listen { address, cause })
}

/// Catches SIGTERM and SIGINT from now on, and gives a future that ends at the first. Needs a tokio runtime.
pub fn terminated() -> Result<impl Future<Output = ()>, Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Signals)?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
