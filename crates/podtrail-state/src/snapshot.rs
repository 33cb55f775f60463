//! The objects that a cluster held at one time.

use podtrail_audit::{Body, Micros, ObjectRef};
use podtrail_kube::admission::{Account, PriorityClass, RuntimeClass};
use podtrail_kube::quota::Quota;
use podtrail_kube::{FieldError, LimitRange, Tree};
use xxhash_rust::xxh3::Xxh3Default;

use crate::body::{ObjectBody, object_meta};
use crate::error::Error;
use crate::json;
use crate::kind::{BUILT_IN, Resource};
use crate::listing::Listing;
use crate::metadata::{Header, time};
use crate::redaction::Redaction;
use crate::resources::{MutatingPolicy, Namespace, Node, Service, Storage, WithSpec};

/// The fields in which a server notes when something happened. `deletionTimestamp` is not one: it lies ahead.
const TIMES: [&str; 9] = [
    "creationTimestamp",
    "time",
    "lastTransitionTime",
    "lastUpdateTime",
    "lastHeartbeatTime",
    "lastScheduleTime",
    "startTime",
    "startedAt",
    "finishedAt",
];

/// The output of `kubectl get ... -o json`. Each object is taken as if it were the response to a write.
#[derive(Debug)]
pub struct Snapshot {
    /// Each may depend on those before it.
    pub(crate) items: Vec<Item>,
    /// What each of its lists shows all of.
    pub(crate) listings: Vec<Listing>,
    taken: Option<Micros>,
    /// Tells it from any other snapshot.
    pub(crate) digest: u128,
}

#[derive(Debug)]
pub(crate) struct Item {
    pub(crate) resource: Resource,
    pub(crate) object: ObjectRef,
    pub(crate) json: String,
    pub(crate) created: Option<Micros>,
    pub(crate) version: Option<u64>,
}

impl Snapshot {
    /// Reads the documents of a snapshot file: lists, or single objects. Kinds that state does not follow are passed
    /// over. An error names the object at fault.
    pub fn read(documents: &[Tree<'_>]) -> Result<Self, Error> {
        let (mut items, mut listings, mut taken) = (Vec::new(), Vec::new(), None);
        for document in documents.iter().filter(|document| !document.is_null()) {
            let implied = document["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
            let list = match document.get("items") {
                Some(list @ (Tree::List(_) | Tree::Null)) => Some(list.items()),
                // An array is what `jq .items` leaves of a list.
                _ => matches!(document, Tree::List(_)).then(|| document.items()),
            };
            let (objects, mut listed) = (list.unwrap_or(std::slice::from_ref(document)), Vec::new());
            for (index, object) in objects.iter().enumerate() {
                let kind = object["kind"].as_str().or(implied).filter(|kind| !kind.is_empty());
                let (kind, name) =
                    kind.zip(object["metadata"]["name"].as_str()).ok_or(Error::SnapshotItem(index + 1))?;
                let item = Item::read(object, kind, name)?;
                listed.extend(item.as_ref().map(|item| (item.resource, object)));
                items.extend(item);
                taken = taken.max(latest_time(&object["metadata"])).max(latest_time(&object["status"]));
            }
            // A page of a longer list covers nothing.
            let is_whole = list.is_some() && document["metadata"]["continue"].as_str().is_none_or(str::is_empty);
            listings.extend(Listing::of(&listed, implied.is_some_and(|kind| !kind.is_empty())).filter(|_| is_whole));
        }
        if items.is_empty() {
            return Err(Error::EmptySnapshot);
        }
        items.sort_by_key(|item| item.resource);
        let mut digest = Xxh3Default::new();
        items.iter().for_each(|item| digest.update(item.identity().as_bytes()));
        Ok(Self { items, listings, taken, digest: digest.digest128() })
    }

    /// How many objects it has of the kinds that state follows.
    pub fn objects(&self) -> usize {
        self.items.len()
    }

    /// The latest time that any of its objects notes. It was taken then or later.
    pub fn taken(&self) -> Option<Micros> {
        self.taken
    }
}

fn latest_time(value: &Tree<'_>) -> Option<Micros> {
    let of_field = |(key, field): (&str, &Tree<'_>)| match field {
        Tree::Text(text) if TIMES.contains(&key) => time(text),
        _ if key == "annotations" || key == "labels" => None,
        _ => latest_time(field),
    };
    value.items().iter().filter_map(latest_time).chain(value.fields().filter_map(of_field)).max()
}

impl Item {
    fn read(object: &Tree<'_>, kind: &str, name: &str) -> Result<Option<Self>, Error> {
        let Some(&(usual_group, plural, ..)) = BUILT_IN.iter().find(|known| known.2 == kind) else { return Ok(None) };
        let group =
            object["apiVersion"].as_str().map(|version| version.rsplit_once('/').map_or("", |(group, _)| group));
        let (group, namespace) = (group.unwrap_or(usual_group), object["metadata"]["namespace"].text());
        let Some(resource) = Resource::of(group, plural) else { return Ok(None) };
        let json = object.to_json();
        let header = check(resource, &json).map_err(|cause| Error::SnapshotObject {
            object: [plural, namespace, name].join("/").replace("//", "/"),
            cause,
        })?;
        let [api_group, plural, namespace, name] = [group, plural, namespace, name].map(Into::into);
        let object = ObjectRef { api_group, resource: plural, namespace, name, ..ObjectRef::default() };
        Ok(Some(Self { resource, object, json, created: header.created(), version: header.resource_version() }))
    }

    /// What goes into the snapshot's digest. That is saved, so it must not be a function of credentials alone: the
    /// versions are what changes with them.
    fn identity(&self) -> String {
        if let Some(version) = self.version {
            return serde_json::to_string(&(&self.object, version)).unwrap_or_default();
        }
        let mut object = Tree::parse(&self.json).unwrap_or_default();
        Redaction::default().object(&mut object);
        object.to_json()
    }
}

/// Reads an object as applying it will, so that a fault shows before anything is written.
fn check(resource: Resource, json: &str) -> Result<Header, FieldError> {
    let body = Body::from(json);
    match resource {
        Resource::Tracked(kind) => {
            return ObjectBody::read(&body, kind, &Redaction::default()).map(|body| body.meta.header);
        }
        Resource::Namespace => json::read::<Namespace>(json).map(drop),
        Resource::Node => json::read::<Node>(json).map(drop),
        Resource::PriorityClass => json::read::<PriorityClass>(json).map(drop),
        Resource::RuntimeClass => json::read::<RuntimeClass>(json).map(drop),
        Resource::Volume | Resource::Claim => json::read::<WithSpec<Storage>>(json).map(drop),
        Resource::Account => json::read::<Account>(json).map(drop),
        Resource::Quota => json::read::<WithSpec<Quota>>(json).map(drop),
        Resource::LimitRange => json::read::<WithSpec<LimitRange>>(json).map(drop),
        Resource::Service => json::read::<WithSpec<Service>>(json).map(drop),
        Resource::MutatingPolicy | Resource::MutatingPolicyBinding => {
            json::read::<WithSpec<MutatingPolicy>>(json).map(drop)
        }
        Resource::Binding => Ok(()),
    }?;
    object_meta(&body, &Redaction::default()).map(|meta| meta.header)
}
