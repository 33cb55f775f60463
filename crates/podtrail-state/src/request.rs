//! A completed request: who made it, what it asked for and how it ended.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use compact_str::CompactString;
use podtrail_audit::{Body, Event, MINUTE, Micros, Needle, Verb};
use podtrail_kube::admission::Webhooks;
use podtrail_kube::{FieldError, Labels, Selector};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::json;
use crate::metadata::Header;

pub(crate) const API_SERVER: &str = "system:apiserver";
const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";

static UID: Needle = Needle::new(r#""uid":"#);
static VERSION: Needle = Needle::new(r#""resourceVersion":"#);
static GENERATION: Needle = Needle::new(r#""generation":"#);

/// How a request ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    /// The server did it.
    #[default]
    Admitted,
    /// The server did not, dry run or not.
    Denied,
    /// The server would have done it.
    DryRun,
}

/// Why a namespace should not have taken a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barred {
    /// It was being deleted.
    Terminating {
        /// From the end of the delete to the arrival of the request, if the log has the delete.
        after: Option<Micros>,
        /// False if the delete may have been a dry run.
        certain: bool,
    },
    /// It did not exist.
    Missing {
        /// False if it may have outlived what looked like its end.
        certain: bool,
    },
}

/// Where a write stands in its cluster's history.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) time: Micros,
    /// The `resourceVersion`, which counts the writes to etcd whatever any clock says.
    pub(crate) version: Option<u64>,
}

impl Position {
    /// Whether it came before another write to the same object.
    pub(crate) fn is_before(self, other: Self) -> bool {
        let versions = self.version.zip(other.version).filter(|(ours, theirs)| ours != theirs);
        versions.map_or(self.time < other.time, |(ours, theirs)| ours < theirs)
    }

    /// The same for what may be another object. Versions start again in a cluster that is rebuilt under its old name,
    /// so they outweigh only a difference in time that clocks could make.
    pub(crate) fn is_before_unrelated(self, other: Self) -> bool {
        if self.time.abs_diff(other.time) < 10 * MINUTE as u64 { self.is_before(other) } else { self.time < other.time }
    }
}

/// What rows say of their event. For a snapshot all but the time and the key are empty.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cause<'a> {
    /// When it happened.
    pub time: Micros,
    /// A hash of the event's duplicate key.
    pub key: u128,
    /// The audit ID.
    pub audit_id: Cow<'a, str>,
    /// The verb, if it is a write.
    pub verb: Cow<'a, str>,
    /// Who the request acted as.
    pub user: Cow<'a, str>,
    /// Who authenticated, if they impersonated.
    pub impersonator: Cow<'a, str>,
    /// The groups of `user`.
    #[serde(default)]
    pub groups: Arc<[String]>,
    /// Where the connection came from.
    #[serde(default)]
    pub source_ip: Cow<'a, str>,
    /// The client's own account of itself.
    #[serde(default)]
    pub user_agent: Cow<'a, str>,
    /// The HTTP status.
    pub code: u16,
    /// How it ended.
    pub outcome: Outcome,
    /// The event itself, unless its effect was put off.
    #[serde(skip)]
    pub event: Option<&'a Event>,
}

impl fmt::Debug for Cause<'_> {
    /// Without the event, whose bodies hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { time, key, audit_id, verb, user, impersonator, code, outcome, .. } = self;
        f.debug_tuple("Cause").field(&(time, key, audit_id, verb, user, impersonator, code, outcome)).finish()
    }
}

impl Cause<'_> {
    /// Of what no request did. `what` tells it from other such causes at that time.
    pub(crate) fn internal(what: &str, cluster: &str, time: Micros) -> Cause<'static> {
        Cause { time, key: xxh3_128(format!("{what}\0{cluster}\0{time}").as_bytes()), ..Cause::default() }
    }

    pub(crate) fn to_owned(&self) -> Cause<'static> {
        let [audit_id, verb, user, impersonator, source_ip, user_agent] =
            [&self.audit_id, &self.verb, &self.user, &self.impersonator, &self.source_ip, &self.user_agent]
                .map(|text| Cow::Owned(text.to_string()));
        Cause {
            audit_id,
            verb,
            user,
            impersonator,
            groups: self.groups.clone(),
            source_ip,
            user_agent,
            time: self.time,
            key: self.key,
            code: self.code,
            outcome: self.outcome,
            event: None,
        }
    }
}

/// A request that has an outcome.
#[derive(Debug)]
pub struct Request<'a> {
    /// Its event.
    pub event: &'a Event,
    /// The server's message, from the event or else from the response.
    pub message: Cow<'a, str>,
    /// Whether it went to a namespace that was terminating or missing.
    pub barred: Option<Barred>,
    pub(crate) cause: Cause<'a>,
    /// Its time is not ahead of the cluster's clock, which one wrong event does not move.
    pub(crate) position: Position,
    pub(crate) options: DeleteOptions,
    pub(crate) from_snapshot: bool,
    /// Whether the object that it named has been observed.
    pub(crate) is_observed: Cell<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DeleteOptions {
    pub(crate) dry_run: Vec<String>,
    pub(crate) grace_period_seconds: Option<i64>,
    pub(crate) propagation_policy: Option<String>,
    pub(crate) orphan_dependents: Option<bool>,
}

impl<'a> Request<'a> {
    pub(crate) fn new(event: &'a Event, key: u128, now: Option<Micros>) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            message: String,
        }
        // A connection that is upgraded has the code 101.
        let refused = !matches!(event.code, 101 | 200..300);
        let message = match &event.response {
            Some(text) if refused && event.message.is_empty() => {
                json::read::<Status>(text).unwrap_or_default().message.into()
            }
            _ => Cow::from(&event.message),
        };
        let options = DeleteOptions::of(event);
        let response = event.response.as_deref().filter(|_| !refused);
        let position = Position {
            time: now.map_or(event.time, |now| now.min(event.time)),
            version: response.and_then(|text| number_after(&VERSION, text)),
        };
        // Without the URI, only the lack of a version shows that a new object was not stored.
        let unstored = event.verb == Verb::Create
            && event.object.subresource.is_empty()
            && position.version.is_none()
            && !event.has_uri
            && response.is_some_and(|text| text.contains("\"creationTimestamp\""));
        let outcome = match options.dry_run.is_empty() && !unstored {
            _ if refused => Outcome::Denied,
            true => Outcome::Admitted,
            false => Outcome::DryRun,
        };
        let cause = Cause {
            time: event.time,
            key,
            audit_id: Cow::from(&event.audit_id),
            verb: if event.verb == Verb::Other { "" } else { <&str>::from(event.verb) }.into(),
            user: Cow::from(&event.user),
            impersonator: event.impersonator.as_deref().unwrap_or_default().into(),
            groups: event.groups.clone(),
            source_ip: Cow::from(&event.source_ip),
            user_agent: Cow::from(&event.user_agent),
            code: event.code,
            outcome,
            event: Some(event),
        };
        Self { event, message, barred: None, cause, position, options, from_snapshot: false, is_observed: false.into() }
    }

    /// Whether it came from the controller that empties and finalizes namespaces.
    pub fn is_by_namespace_controller(&self) -> bool {
        matches!(&*self.event.user, "system:serviceaccount:kube-system:namespace-controller" | CONTROLLER_MANAGER)
    }

    /// The same, or whether its user agent says so, as that of a controller manager under another user name does. Any
    /// client can say that.
    pub fn may_be_by_namespace_controller(&self) -> bool {
        self.is_by_namespace_controller() || self.event.user_agent.ends_with("namespace-controller")
    }

    /// The mutating webhooks that could not be called, and let it pass all the same.
    pub fn failed_open(&self) -> Vec<&str> {
        Webhooks::failed_open(self.annotations())
    }

    /// Whether it came from the control plane or a kubelet, which retry by design.
    pub(crate) fn is_by_system(&self) -> bool {
        let user = &*self.event.user;
        matches!(user, API_SERVER | CONTROLLER_MANAGER | "system:kube-scheduler")
            || (user.starts_with("system:serviceaccount:kube-system:") && !self.is_by_kubectl())
            || self.kubelet().is_some()
            // A controller manager without service account credentials has whatever name its kubeconfig gives it.
            || self.event.user_agent.starts_with("kube-controller-manager/")
    }

    /// Whether somebody made it by hand, as no controller or operator would.
    pub(crate) fn is_by_kubectl(&self) -> bool {
        ["kubectl", "oc/"].iter().any(|program| self.event.user_agent.starts_with(program))
    }

    /// Whether it came from one of the controller manager's controllers, none of which edits a template.
    pub(crate) fn is_by_controller(&self) -> bool {
        self.is_by_system() && (self.event.user.ends_with("-controller") || self.event.user == CONTROLLER_MANAGER)
    }

    /// Whether it came from a service account or the control plane, and not from a person.
    pub(crate) fn is_by_program(&self) -> bool {
        self.event.user.starts_with("system:serviceaccount:") || self.is_by_system()
    }

    /// Whether it can change a spec or metadata, as opposed to merely showing them.
    pub(crate) fn edits(&self) -> bool {
        matches!(self.event.verb, Verb::Update | Verb::Patch)
            && self.event.object.subresource != "status"
            && !self.from_snapshot
    }

    /// Whether it is about the object with that UID. None if the log does not tell.
    pub(crate) fn is_about(&self, uid: &str) -> Option<bool> {
        // It is nearly always the first UID there, and preparing a search for it takes longer than the search.
        let mentions = |text: &str| value_after(&UID, text).is_some_and(|it| it.starts_with(uid)) || text.contains(uid);
        let event = self.event;
        match event.response.as_deref() {
            _ if uid.is_empty() => None,
            _ if !event.object.uid.is_empty() && event.verb != Verb::Create => Some(event.object.uid == uid),
            Some(text) if mentions(text) => Some(true),
            Some(text) if text.contains("\"uid\"") => Some(false),
            _ if event.request.as_deref().is_some_and(mentions) => Some(true),
            _ => self.uid().map(|_| false),
        }
    }

    /// The UID that the request's own body requires its object to have.
    pub(crate) fn uid(&self) -> Option<CompactString> {
        const POINTERS: [&str; 3] = ["/preconditions/uid", "/deleteOptions/preconditions/uid", "/metadata/uid"];
        // The server gives a new object a UID of its own, whatever the client sent.
        let is_new =
            self.creates() && self.event.object.subresource.is_empty() && self.event.object.resource != "bindings";
        let body = self.event.request.as_deref().filter(|text| !is_new && text.contains("\"uid\""))?;
        let body = json::tree(body).ok()?;
        POINTERS
            .iter()
            .find_map(|pointer| body.pointer(pointer)?.as_str())
            .filter(|uid| !uid.is_empty())
            .map(Into::into)
    }

    /// Whether it asks for one object to go.
    pub(crate) fn deletes(&self) -> bool {
        self.event.verb == Verb::Delete || self.event.object.subresource == "eviction"
    }

    /// The `generation` that its bodies show, without reading them.
    pub(crate) fn generation(&self) -> Option<i64> {
        number_after(&GENERATION, self.event.response.as_ref().or(self.event.request.as_ref())?)
    }

    /// The node whose kubelet made it.
    pub(crate) fn kubelet(&self) -> Option<&str> {
        self.event.user.strip_prefix("system:node:")
    }

    pub(crate) fn is_admitted(&self) -> bool {
        self.cause.outcome == Outcome::Admitted
    }

    /// Whether it passed validation and admission, as a dry run or for real.
    pub(crate) fn is_accepted(&self) -> bool {
        self.cause.outcome != Outcome::Denied
    }

    /// Whether it makes an object, as an update or an apply also can.
    pub(crate) fn creates(&self) -> bool {
        self.event.verb == Verb::Create || self.event.code == 201
    }

    /// The object's namespace; for a Namespace, its name.
    pub(crate) fn namespace(&self) -> &'a str {
        let object = &self.event.object;
        if object.resource == "namespaces" && object.api_group.is_empty() { &object.name } else { &object.namespace }
    }

    pub(crate) fn name(&self) -> &'a str {
        &self.event.object.name
    }

    /// The response, unless it is the Status of a refusal.
    pub(crate) fn response(&self) -> Option<&'a Body> {
        self.event.response.as_ref().filter(|_| self.is_accepted())
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<Cow<'a, str>> {
        parameter(self.event, name)
    }

    pub(crate) fn annotations(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.event.annotations.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// What a `deletecollection` deleted, if its response lists that.
    pub(crate) fn listed(&self) -> Result<Option<Vec<Header>>, FieldError> {
        #[derive(Deserialize)]
        struct Item {
            #[serde(default)]
            metadata: Header,
        }
        #[derive(Deserialize)]
        struct List {
            items: Option<Vec<Item>>,
        }
        let Some(text) = self.response().filter(|_| self.event.verb == Verb::DeleteCollection) else { return Ok(None) };
        let List { items } = json::read(text).map_err(|error| error.within("responseObject"))?;
        let items = items.map(|items| Vec::from_iter(items.into_iter().map(|item| item.metadata)));
        // Some proxies log the list without its items' names.
        Ok(items.filter(|items| items.iter().all(|item| !item.name.is_empty())))
    }

    /// What a `deletecollection` selects. None if the log does not say.
    pub(crate) fn selection(&self) -> Option<Selection> {
        let [labels, fields] = ["labelSelector", "fieldSelector"].map(|name| self.parameter(name).unwrap_or_default());
        let is_told = self.event.has_uri || self.may_be_by_namespace_controller();
        is_told.then(|| Selection { labels: labels.into_owned(), fields: fields.into_owned() })
    }
}

/// The selectors of a `deletecollection`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Selection {
    pub(crate) labels: String,
    pub(crate) fields: String,
}

impl Selection {
    /// Whether it is sure to select an object. It is not if that depends on a label or field that is not known.
    pub(crate) fn selects(&self, labels: Option<&Labels>, fields: &[(&str, &str)]) -> bool {
        let field = |key: &str| fields.iter().find(|(known, _)| *known == key).map(|(_, value)| *value);
        let by_field = Selector::parse(&self.fields).filter(|selector| selector.keys().all(|key| field(key).is_some()));
        let by_label =
            |labels: &Labels| Selector::parse(&self.labels).is_some_and(|it| it.matches(|key| labels.get(key)));
        by_field.is_some_and(|selector| selector.matches(field))
            && (self.labels.is_empty() || labels.is_some_and(by_label))
    }
}

/// JSON text from the first value of a key on, without an opening quote. In an object that value is its metadata's.
fn value_after<'a>(key: &Needle, text: &'a str) -> Option<&'a str> {
    Some(text[key.find(text)? + key.text().len()..].trim_start_matches([' ', '"']))
}

fn number_after<T: FromStr>(key: &Needle, text: &str) -> Option<T> {
    let rest = value_after(key, text)?;
    rest[..rest.find(|next: char| !next.is_ascii_digit())?].parse().ok()
}

fn parameter<'a>(event: &'a Event, name: &str) -> Option<Cow<'a, str>> {
    form_urlencoded::parse(event.query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value)
}

impl DeleteOptions {
    /// A delete that has a body takes its options from there alone. For other verbs only `dry_run` matters.
    fn of(event: &Event) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Eviction {
            delete_options: DeleteOptions,
        }
        let mut options = match (event.request.as_deref(), event.verb) {
            (Some(text), Verb::Delete | Verb::DeleteCollection) => return json::read(text).unwrap_or_default(),
            (Some(text), _) if event.object.subresource == "eviction" => {
                json::read::<Eviction>(text).unwrap_or_default().delete_options
            }
            _ if event.query.is_empty() => return Self::default(),
            _ => Self {
                dry_run: Vec::new(),
                grace_period_seconds: parameter(event, "gracePeriodSeconds").and_then(|seconds| seconds.parse().ok()),
                propagation_policy: parameter(event, "propagationPolicy").map(Cow::into_owned),
                orphan_dependents: None,
            },
        };
        options.dry_run.extend(parameter(event, "dryRun").map(Cow::into_owned));
        options
    }
}
