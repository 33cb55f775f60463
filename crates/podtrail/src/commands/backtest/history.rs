//! Goes through the lake's revisions in order, and judges each as the server would have.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use podtrail_checks::{Catalogue, Finding, SecuredPod};
use podtrail_kube::{Labels, Tree};
use podtrail_policy::admission::{Details, Known, Operation, Scope};
use serde::Deserialize;
use serde_json::json;

use super::revision::{Revision, partial_metadata, user_info};
use crate::manifests::template_path;
use crate::rows::Row;

/// None if the lake has no body to judge.
pub(super) type Findings = Option<Vec<Arc<Finding>>>;

/// What has been read so far. Its size follows the live objects and the changes of namespaces.
pub(super) struct History<'a> {
    catalogue: &'a Catalogue,
    /// Each state of each namespace, by cluster and name, and by the time from which it held. None is a deleted one.
    namespaces: BTreeMap<(String, String), BTreeMap<DateTime<Utc>, Option<Tree<'static>>>>,
    /// Each object that has not been deleted, by its `object_id`, or else by its place.
    live: HashMap<String, Live>,
}

struct Live {
    latest: Revision,
    sequence: Option<i64>,
    finished: bool,
}

impl<'a> History<'a> {
    pub(super) fn new(catalogue: &'a Catalogue) -> Self {
        Self { catalogue, namespaces: BTreeMap::new(), live: HashMap::new() }
    }

    /// Judges a row that records a write or the first sight of an object. Call it before [`Self::advance`].
    pub(super) fn judge(&self, row: Row<'_>, revision: &Revision) -> anyhow::Result<Findings> {
        let Some(object) = revision.object()? else { return Ok(None) };
        let mut write = self.write(revision, &object, revision.time, revision.namespace_labels.as_ref());
        let mut found = self.check_object(&write);
        let operation = match row.text("change") {
            // Of a change that the log missed, only the result is known.
            _ if !row.text("reason").is_empty() => return Ok(Some(found)),
            "created" => Operation::Create,
            "updated" => Operation::Update,
            _ => return Ok(Some(found)),
        };
        let sequence = row.json("sequence").as_i64().map(|sequence| sequence - 1);
        let previous = self.live.get(&key(row)).filter(|live| live.sequence == sequence);
        write.request = Some((row, operation, previous.map(|live| &live.latest)));
        let request = revision.request(operation, write.namespace_labels);
        let incidents = self.catalogue.check_policies(Scope::Request, &request, &write);
        found.extend(incidents.into_iter().map(|finding| finding.certain_if(revision.certain)));
        Ok(Some(found))
    }

    /// Takes in a row. Those of `namespace_revisions` must come first.
    pub(super) fn advance(&mut self, row: Row<'_>, revision: Revision) -> anyhow::Result<()> {
        let (change, sequence) = (row.text("change"), row.json("sequence").as_i64());
        let namespace = revision.workload.place();
        let states = self.namespaces.entry(namespace).or_default();
        if revision.kind == "Namespace" && (change == "deleted" || !row.text("object").is_empty()) {
            states.insert(revision.time, revision.object()?);
        }
        let key = key(row);
        match (change, self.live.get_mut(&key)) {
            ("deleted", _) => drop(self.live.remove(&key)),
            // It was loaded late, and the object has moved on.
            _ if sequence == Some(0) => {}
            (_, Some(live)) => {
                (live.sequence, live.finished) = (sequence, live.finished || change == "finished");
                if !revision.spec.is_empty() || change == "updated" {
                    live.latest = revision;
                }
            }
            (_, None) => {
                drop(self.live.insert(key, Live { latest: revision, sequence, finished: change == "finished" }))
            }
        }
        Ok(())
    }

    /// Each object that is still there and has not finished, with what the rules about objects say of it today.
    pub(super) fn today(&self, mut each: impl FnMut(&Revision, Findings)) -> anyhow::Result<()> {
        let mut running: Vec<_> = self.live.iter().filter(|(_, live)| !live.finished).collect();
        running.sort_by_key(|(key, live)| (live.latest.time, *key));
        for (_, Live { latest, .. }) in running {
            let namespace = self.namespace(latest, DateTime::<Utc>::MAX_UTC);
            let labels = namespace.and_then(|namespace| Labels::deserialize(&namespace["metadata"]["labels"]).ok());
            let labels = labels.as_ref().or(latest.namespace_labels.as_ref());
            let check = |object| self.check_object(&self.write(latest, &object, DateTime::<Utc>::MAX_UTC, labels));
            each(latest, latest.object()?.map(check));
        }
        Ok(())
    }

    pub(super) fn has_read_any(&self) -> bool {
        !self.namespaces.is_empty()
    }

    /// The cluster and name of each namespace that is not known to be gone.
    pub(super) fn namespaces(&self) -> impl Iterator<Item = &(String, String)> {
        let present =
            self.namespaces.iter().filter(|(_, states)| states.values().next_back().is_none_or(Option::is_some));
        present.map(|(name, _)| name)
    }

    fn namespace(&self, revision: &Revision, time: DateTime<Utc>) -> Option<&Tree<'static>> {
        let states = self.namespaces.get(&revision.workload.place())?;
        states.range(..=time).next_back()?.1.as_ref()
    }

    fn write<'w>(
        &'w self,
        revision: &'w Revision,
        object: &'w Tree<'static>,
        time: DateTime<Utc>,
        namespace_labels: Option<&'w Labels>,
    ) -> Write<'w> {
        let (namespace, old_object, labelled) = (self.namespace(revision, time), OnceCell::new(), OnceCell::new());
        Write { revision, object, namespace, namespace_labels, request: None, old_object, labelled }
    }

    /// Applies the rules about what a pod or workload is.
    fn check_object(&self, write: &Write<'_>) -> Vec<Arc<Finding>> {
        let Write { revision, object, namespace_labels, .. } = *write;
        let path = template_path(&revision.api_group, &revision.kind).filter(|_| !revision.repeats_owner(object));
        let Some(template) = path.map(|path| path.iter().fold(object, |parent, key| &parent[key])) else {
            return Vec::new();
        };
        let annotations = &Labels::deserialize(&template["metadata"]["annotations"]).unwrap_or_default();
        let server = revision.version.as_ref();
        let pod = SecuredPod { spec: &revision.spec, spec_id: None, annotations, namespace_labels, server };
        let request = revision.request(Operation::Create, namespace_labels);
        let of_policies = self.catalogue.check_policies(Scope::Object, &request, write);
        let found = self.catalogue.check_security(&pod).iter().cloned().chain(of_policies).collect::<Vec<_>>();
        found.into_iter().map(|finding| finding.certain_if(revision.certain)).collect()
    }
}

fn key(row: Row<'_>) -> String {
    match row.text("object_id") {
        "" => ["cluster", "kind", "namespace", "name"].map(|column| row.text(column)).join("/"),
        id => id.to_owned(),
    }
}

/// A revision as a policy sees it.
struct Write<'a> {
    revision: &'a Revision,
    object: &'a Tree<'static>,
    namespace: Option<&'a Tree<'static>>,
    namespace_labels: Option<&'a Labels>,
    /// The row, what its request did, and the revision before it.
    request: Option<(Row<'a>, Operation, Option<&'a Revision>)>,
    old_object: OnceCell<Option<Tree<'static>>>,
    /// The namespace, where the lake has only its labels.
    labelled: OnceCell<Tree<'static>>,
}

impl Details for Write<'_> {
    fn object(&self) -> Known<'_> {
        Known::Partly(self.object)
    }

    fn old_object(&self) -> Known<'_> {
        match self.request {
            Some((_, Operation::Update, previous)) => {
                let parse = || previous.filter(|previous| previous.certain)?.object().ok()?;
                self.old_object.get_or_init(parse).as_ref().map_or(Known::Nothing, Known::Partly)
            }
            _ => Known::Absent,
        }
    }

    fn namespace_object(&self) -> Known<'_> {
        let metadata = || partial_metadata(&self.revision.workload.namespace, self.namespace_labels);
        let labelled = || Tree::from(&json!({"metadata": metadata()})).to_static();
        Known::Partly(self.namespace.unwrap_or_else(|| self.labelled.get_or_init(labelled)))
    }

    fn user_info(&self) -> Tree<'_> {
        self.request.map(|(row, ..)| Tree::from(&user_info(row)).to_static()).unwrap_or_default()
    }
}
