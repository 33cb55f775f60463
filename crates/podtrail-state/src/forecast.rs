//! The pod that a spec gives in a namespace: worked out once for each distinct spec and setting.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use podtrail_kube::admission::{self, Candidate, Context, Mutation, Operation, Source, Webhooks};
use podtrail_kube::{LimitRange, Misfit, Outline, Qos, Role, Side, Version};
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use crate::body::ObjectSpec;
use crate::cache::{Cache, keyed_hash};
use crate::kind::Kind;
use crate::metadata::{Header, Metadata};
use crate::spec::Spec;

/// Where the LimitRanger says what it set.
pub(crate) const LIMIT_RANGER: &str = "kubernetes.io/limit-ranger";

/// A pod after admission, in each way that the log allows.
#[derive(Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// Equal for equal forecasts, within one process.
    pub id: u128,
    /// The spec of the first candidate.
    pub outline: Arc<Outline>,
    /// At least one, the likeliest first. A stored pod has one.
    pub candidates: Vec<Candidate>,
    /// The known LimitRanges whose bounds the pod has to meet.
    pub limit_ranges: Vec<(String, LimitRange)>,
    /// False if a LimitRange that the log does not show may have given it defaults.
    pub complete: bool,
    /// The effective CPU request and limit in thousandths, and the memory request and limit in bytes.
    pub totals: [Option<i64>; 4],
    /// The containers that were submitted as native sidecars, which a server without them turns into plain ones.
    pub asked_native: Vec<String>,
    pub(crate) qos: Qos,
    pub(crate) spec: Arc<Spec>,
    /// The pod's metadata, if webhooks may have changed it.
    pub(crate) metadata: Option<Metadata>,
    /// Whether every webhook's change is in it.
    pub(crate) exact: bool,
    /// The containers that were there before admission.
    pub(crate) supplied: Arc<[String]>,
}

/// A pod on its way in.
#[derive(Clone, Copy)]
pub(crate) struct Submission<'a> {
    pub(crate) spec: &'a Arc<Spec>,
    pub(crate) operation: Operation,
    /// The event's annotations about webhooks.
    pub(crate) calls: &'a [(&'a str, Cow<'a, str>)],
    /// The pod's metadata, if the caller needs to know what webhooks made of it.
    pub(crate) metadata: Option<&'a Metadata>,
    pub(crate) accepted: bool,
    /// Whether the spec's defaults were beyond doubt before this request.
    pub(crate) settled: bool,
}

/// What admission reads of a namespace and its cluster.
pub(crate) struct Admission<'a> {
    pub(crate) context: Context<'a>,
    /// Whether the context has every LimitRange of the namespace.
    pub(crate) has_all_limit_ranges: bool,
    pub(crate) keep_env_values: bool,
}

fn cached(id: u128, compute: impl FnOnce() -> Result<Forecast, Misfit>) -> Result<Arc<Forecast>, Misfit> {
    type Outcome = Result<Arc<Forecast>, Misfit>;
    static FORECASTS: LazyLock<Cache<u128, Outcome>> = LazyLock::new(|| Cache::of_megabytes(16));
    FORECASTS.get(&id, || {
        let forecast = compute().map(Arc::new);
        let bytes =
            forecast.as_ref().map_or(0, |forecast| (1 + forecast.candidates.len()) * forecast.spec.json().len());
        (id, forecast, 2048 + bytes)
    })
}

impl Admission<'_> {
    /// Works out what admission makes of a pod.
    pub(crate) fn predict(&self, pod: Submission<'_>) -> Result<Arc<Forecast>, Misfit> {
        let Self { context, keep_env_values, .. } = self;
        let bounded = pod.operation != Operation::Update;
        let complete = pod.settled && (!bounded || self.has_all_limit_ranges);
        let how = (pod.operation, pod.accepted, complete, keep_env_values);
        let id = keyed_hash((pod.spec.id(), how, pod.calls, pod.metadata, context));
        cached(id, || {
            let webhooks = Webhooks::read(pod.calls.iter().map(|(key, text)| (*key, &**text)));
            let mut object = json!({"metadata": pod.metadata.cloned().unwrap_or_default()});
            object["spec"] = pod.spec.to_value();
            let mut admitted = admission::admit(&object, pod.operation, &webhooks, context, pod.accepted)?;
            let header: Header = Misfit::read_tree(&admitted.pod["metadata"])?;
            let spec = ObjectSpec::of(admitted.pod["spec"].take(), Kind::Pod, *keep_env_values)?;
            let ranges = context.limit_ranges.iter().filter(|_| bounded);
            let submitted = &pod.spec.outline().sizing.containers;
            let native = submitted.iter().filter(|container| container.role == Role::Sidecar);
            Ok(Forecast {
                limit_ranges: ranges.map(|(name, range)| ((*name).to_owned(), (*range).clone())).collect(),
                metadata: pod.metadata.map(|_| header.metadata()),
                exact: admitted.exact,
                complete,
                supplied: submitted.iter().map(|container| container.name.clone()).collect(),
                asked_native: native.map(|container| container.name.clone()).collect(),
                ..Forecast::new(id, spec.as_ref().map_or(pod.spec, |spec| &spec.pod), admitted.candidates)
            })
        })
    }
}

impl Forecast {
    /// Its spec after admission, as the first candidate has it.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Whether the stored resources are beyond doubt.
    pub(crate) fn is_settled(&self) -> bool {
        self.complete && self.candidates[1..].iter().all(|candidate| candidate.stored == self.candidates[0].stored)
    }

    /// A pod as the server stored it. What was `predicted` of its request tells what admission changed, and `note`,
    /// the LimitRanger's annotation, covers for LimitRanges that are not known.
    pub(crate) fn stored(
        spec: &Arc<Spec>,
        version: &Version,
        predicted: Option<&Self>,
        note: Option<&str>,
    ) -> Arc<Self> {
        let id = keyed_hash((spec.id(), version, predicted.map(|forecast| forecast.id), note));
        let forecast = cached(id, || {
            let stored = spec.outline().sizing.clone();
            let mut candidate =
                Candidate { version: version.clone(), validated: stored.clone(), stored, mutations: Vec::new() };
            if let Some(predicted) = predicted {
                candidate.mutations = confirmed(predicted, &candidate, spec);
                add_noted(&mut candidate, note.unwrap_or_default());
            }
            let (supplied, asked_native) =
                predicted.map(|asked| (asked.supplied.clone(), asked.asked_native.clone())).unwrap_or_default();
            Ok(Self { supplied, asked_native, ..Self::new(id, spec, vec![candidate]) })
        });
        forecast.expect("only a prediction can fail, and no prediction has this key")
    }

    fn new(id: u128, spec: &Arc<Spec>, candidates: Vec<Candidate>) -> Self {
        let first = &candidates[0];
        let [cpu_request, cpu_limit] =
            Side::BOTH.map(|side| first.stored.total(side, "cpu").map(|amount| amount.millis()));
        let [memory_request, memory_limit] =
            Side::BOTH.map(|side| first.stored.total(side, "memory").map(|amount| amount.units()));
        let saturated = |amount: i128| amount.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Self {
            id,
            outline: spec.outline().clone(),
            totals: [cpu_request, cpu_limit, memory_request, memory_limit].map(|amount| amount.map(saturated)),
            // The class is fixed before the last defaulting.
            qos: first.validated.qos(&first.version),
            candidates,
            limit_ranges: Vec::new(),
            complete: true,
            spec: spec.clone(),
            metadata: None,
            exact: true,
            supplied: Arc::default(),
            asked_native: Vec::new(),
        }
    }
}

/// The predicted changes that the stored pod bears out. A plug-in can be off, and a known LimitRange can lose.
fn confirmed(predicted: &Forecast, actual: &Candidate, spec: &Spec) -> Vec<Mutation> {
    let best = predicted
        .candidates
        .iter()
        .find(|candidate| candidate.stored == actual.stored)
        .unwrap_or(&predicted.candidates[0]);
    let amount = |candidate: &Candidate, field: &str| {
        let mut amounts =
            candidate.stored.containers.iter().flat_map(|c| c.resources.iter().map(move |amount| (c, amount)));
        amounts
            .find(|(container, (side, name, _))| container.amount_field(*side, name) == field)
            .map(|(_, amount)| amount.2)
    };
    if spec.id() == predicted.spec.id() && best.stored == actual.stored {
        return best.mutations.clone();
    }
    let [stored, expected] = [spec, &predicted.spec]
        .map(|spec| serde_json::from_str::<HashMap<Cow<'_, str>, &RawValue>>(spec.json()).unwrap_or_default());
    let length =
        |field: Option<&&RawValue>| serde_json::from_str::<Vec<IgnoredAny>>(field?.get()).ok().map(|list| list.len());
    let holds = |mutation: &&Mutation| match (mutation.source, &mutation.container) {
        (Source::Webhook, _) => true,
        (Source::LimitRange, _) => amount(best, &mutation.field) == amount(actual, &mutation.field),
        (_, Some(_)) => stored.contains_key("volumes") && spec.outline().has_token,
        (_, None) => {
            let [expected, stored] = [&expected, &stored].map(|fields| fields.get(&*mutation.field));
            stored.is_some() && length(expected).zip(length(stored)).is_none_or(|(expected, stored)| stored >= expected)
        }
    };
    best.mutations.iter().filter(holds).cloned().collect()
}

/// Adds what a note such as `LimitRanger plugin set: cpu, memory request for container a; ...` tells besides.
fn add_noted(candidate: &mut Candidate, note: &str) {
    for clause in note.trim_start_matches("LimitRanger plugin set: ").split("; ") {
        let Some((what, whose)) = clause.split_once(" for ") else { continue };
        let Some((resources, side)) = what.rsplit_once(' ') else { continue };
        let side = if side == "limit" { Side::Limit } else { Side::Request };
        let Some(container) = candidate.stored.containers.iter().find(|c| whose.rsplit(' ').next() == Some(&c.name))
        else {
            continue;
        };
        for field in resources.split(", ").map(|resource| container.amount_field(side, resource)) {
            if candidate.mutations.iter().all(|known| known.field != field) {
                let container = Some(container.name.clone());
                candidate.mutations.push(Mutation { source: Source::LimitRange, name: None, container, field });
            }
        }
    }
}
