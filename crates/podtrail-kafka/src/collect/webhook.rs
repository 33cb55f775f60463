//! Answers one post of a batch.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{BodyDataStream, HttpBody};
use axum::extract::{Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures::StreamExt;
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use super::access::{Access, NAME_RULE, is_cluster_name};
use super::batch;
use super::budget::{Budget, Exhausted, Reservation};
use super::metrics::Metrics;
use super::producer::Producer;
use super::tls::Peer;

const LARGEST_BODY: usize = 64 << 20;
/// What a request is counted as besides its body, which bounds the number of a cluster's requests.
const REQUEST_BYTES: usize = 128 << 10;
/// How long a body may pause.
const STALL_PATIENCE: Duration = Duration::from_secs(10);
/// How long a body may take to arrive. An API server gives up by then.
const BODY_PATIENCE: Duration = Duration::from_secs(30);
/// How long the rest of a refused body is read. A client that is cut off while it sends may never see the answer.
const DRAIN_PATIENCE: Duration = Duration::from_secs(2);

struct Webhook {
    access: Access,
    producer: Arc<Producer>,
    metrics: Metrics,
    budget: Budget,
}

type Refusal = (StatusCode, String);

pub(super) fn routes(access: Access, producer: Arc<Producer>, metrics: Metrics) -> Router {
    let webhook = Webhook { access, producer, metrics, budget: Budget::default() };
    Router::new().route("/audit/{*cluster}", post(answer)).with_state(Arc::new(webhook))
}

async fn answer(State(webhook): State<Arc<Webhook>>, Path(path): Path<String>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let declared = body.size_hint().exact();
    let mut body = body.into_data_stream();
    let cluster = path.trim_end_matches('/');
    let Err((status, reason)) = webhook.take(cluster, &head, declared, &mut body).await else {
        webhook.metrics.answered(StatusCode::OK);
        return StatusCode::OK.into_response();
    };
    webhook.metrics.answered(status);
    let cluster = Some(cluster).filter(|name| is_cluster_name(name));
    tracing::warn!(cluster, status = status.as_u16(), "refused a batch: {reason}");
    timeout(DRAIN_PATIENCE, async { while let Some(Ok(_)) = body.next().await {} }).await.ok();

    let mut response = (status, reason + "\n").into_response();
    let (name, value) = match status {
        // Without this an API server does not try again after these.
        StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "2"),
        StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
        _ => return response,
    };
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

impl Webhook {
    async fn take(
        &self,
        cluster: &str,
        head: &Parts,
        declared: Option<u64>,
        body: &mut BodyDataStream,
    ) -> Result<(), Refusal> {
        let peer = head.extensions.get::<Peer>().cloned().unwrap_or_default();
        self.access
            .check(cluster, &head.headers, &peer)
            .map_err(|status| (status, "the request has neither this cluster's token nor its certificate".into()))?;
        if !is_cluster_name(cluster) {
            return Err((StatusCode::BAD_REQUEST, NAME_RULE.into()));
        }
        if declared.is_some_and(|size| size > LARGEST_BODY as u64) {
            return Err(too_large());
        }
        let mut reservation = self.budget.reservation(cluster);
        reservation.grow(REQUEST_BYTES).map_err(no_room)?;
        let bytes = timeout(BODY_PATIENCE, read(body, &mut reservation)).await.map_err(too_slow)??;
        let events = batch::events(&bytes).map_err(|reason| (StatusCode::BAD_REQUEST, reason))?;
        let delivered = self.producer.deliver(cluster, &events).await.map_err(|error| {
            (StatusCode::SERVICE_UNAVAILABLE, format!("Kafka did not acknowledge the batch: {error}"))
        })?;
        self.metrics.delivered(cluster, &delivered);
        Ok(())
    }
}

async fn read(body: &mut BodyDataStream, reservation: &mut Reservation<'_>) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    while let Some(chunk) = timeout(STALL_PATIENCE, body.next()).await.map_err(too_slow)? {
        let chunk = chunk.map_err(|error| (StatusCode::BAD_REQUEST, format!("the body broke off: {error}")))?;
        if bytes.len() + chunk.len() > LARGEST_BODY {
            return Err(too_large());
        }
        reservation.grow(chunk.len()).map_err(no_room)?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn too_large() -> Refusal {
    (StatusCode::PAYLOAD_TOO_LARGE, "the body is over 64 MiB; lower --audit-webhook-batch-max-size".into())
}

fn too_slow(_: Elapsed) -> Refusal {
    (StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".into())
}

fn no_room(exhausted: Exhausted) -> Refusal {
    match exhausted {
        Exhausted::Share => (StatusCode::TOO_MANY_REQUESTS, "too many of this cluster's batches are in flight".into()),
        Exhausted::Total => (StatusCode::SERVICE_UNAVAILABLE, "too many batches are in flight".into()),
    }
}
