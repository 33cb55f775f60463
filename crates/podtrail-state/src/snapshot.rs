//! The objects that a cluster held before its first event.

use podtrail_audit::{Event, Micros, ObjectRef, Verb};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use crate::cluster::{Outdated, Turn};
use crate::kind::{BUILT_IN, Resource};
use crate::{Cause, Cluster, Gap, Observation, Observer, Request, Settings};

/// The output of `kubectl get ... -o json`. Each object is kept as if it were the response to a write.
#[derive(Debug)]
pub struct Snapshot(Vec<(Resource, ObjectRef, String)>);

impl Snapshot {
    /// Reads the documents of a snapshot file: lists, or single objects. Kinds that state does not follow are passed
    /// over. An error names the object at fault.
    pub fn new(documents: Vec<Value>) -> Result<Self, String> {
        let mut objects = Vec::new();
        for mut document in documents.into_iter().filter(|document| !document.is_null()) {
            let implied = document["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
            let items = match document.get_mut("items").map(Value::take) {
                Some(Value::Array(items)) => items,
                Some(Value::Null) => Vec::new(),
                _ => vec![document],
            };
            for (index, item) in items.iter().enumerate() {
                let kind = item["kind"].as_str().or(implied.as_deref()).filter(|kind| !kind.is_empty());
                let (Some(kind), Some(name)) = (kind, item["metadata"]["name"].as_str()) else {
                    return Err(format!(
                        "item {} has no kind or no metadata.name: give the output of `kubectl get -o json`",
                        index + 1
                    ));
                };
                objects.extend(entry(item, kind, name));
            }
        }
        if objects.is_empty() {
            return Err("it has no namespace, node, LimitRange, workload or pod".to_owned());
        }
        objects.sort_by_key(|(resource, ..)| *resource);
        let snapshot = Self(objects);
        snapshot.apply(&mut Cluster::new(Settings::default()), 0, &mut Nobody)?;
        Ok(snapshot)
    }

    fn apply(&self, cluster: &mut Cluster, time: Micros, observer: &mut dyn Observer) -> Result<(), String> {
        let key = xxh3_128(format!("snapshot\0{}\0{time}", cluster.settings.name).as_bytes());
        cluster.server.all_nodes_known = self.0.iter().any(|(resource, ..)| *resource == Resource::Node);
        for (resource, object, text) in &self.0 {
            let event = Event {
                verb: Verb::Update,
                time,
                code: 200,
                object: object.clone(),
                response: Some(text.as_str().into()),
                ..Event::default()
            };
            let mut request = Request::new(&event, key);
            (request.cause, request.from_snapshot) = (Cause { time, key, ..Cause::default() }, true);
            let mut turn = Turn { request: &request, observer, named: true, outdated: Outdated::None };
            cluster.write(&mut turn, Some(*resource)).map_err(|misfit| {
                let path = [&*object.resource, &object.namespace, &object.name].join("/").replace("//", "/");
                format!("{path}: {}", misfit.to_string().trim_start_matches("responseObject."))
            })?;
        }
        Ok(())
    }
}

fn entry(item: &Value, kind: &str, name: &str) -> Option<(Resource, ObjectRef, String)> {
    let own_group = item["apiVersion"].as_str().map(|version| version.rsplit_once('/').map_or("", |(group, _)| group));
    let (group, resource, _) = BUILT_IN.iter().find(|known| known.2 == kind)?;
    let object = ObjectRef {
        api_group: own_group.unwrap_or(group).into(),
        resource: (*resource).into(),
        namespace: item["metadata"]["namespace"].as_str().unwrap_or_default().into(),
        name: name.into(),
        ..ObjectRef::default()
    };
    Some((Resource::of(&object.api_group, resource)?, object, item.to_string()))
}

impl Cluster {
    pub(crate) fn apply_snapshot(&mut self, time: Micros, observer: &mut dyn Observer) {
        if let Some(snapshot) = self.settings.snapshot.clone() {
            snapshot.apply(self, time, observer).expect("a snapshot is applied once when it is read, to test it");
        }
    }
}

struct Nobody;

impl Observer for Nobody {
    fn observe(&mut self, _: &Observation<'_>, _: &[u64]) -> Vec<u64> {
        Vec::new()
    }

    fn miss(&mut self, _: Gap) {}
}
