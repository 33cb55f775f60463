//! Judges manifests as a cluster would. Each becomes the audit event of a dry run, and takes the way of any event.

mod defaults;
mod live;
mod object;
mod room;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use arrow::array::RecordBatch;
use chrono::{SecondsFormat, Utc};
use podtrail_checks::Finding;
use podtrail_core::{Settings, Shard, Table};
use podtrail_kube::{Labels, Tree};
use podtrail_violations::Row;
use serde::Deserialize;

use crate::backtest::not_judged::too_new;
use crate::backtest::outcome::NotJudged;
use crate::kinds::Definitions;
use crate::manifests::{Manifest, Manifests};
use crate::row::FindingRow;
use live::OldFaults;
use object::{Action, Object};
use room::Room;

/// The kinds that admission consults for a pod, in the order in which to create them.
const SURROUNDINGS: [&str; 6] =
    ["Namespace", "LimitRange", "ResourceQuota", "ServiceAccount", "PriorityClass", "RuntimeClass"];
/// The other kinds without a pod template that built-in checks look at.
const CHECKED: [&str; 3] = ["PersistentVolume", "PersistentVolumeClaim", "Service"];

/// Where to judge manifests.
pub struct ScanOptions<'a> {
    /// The rules. They must be those of the shard.
    pub settings: &'a Settings,
    /// The cluster. If the shard does not have it, nothing is known of it but the manifests.
    pub cluster: &'a str,
    /// The namespace of objects that name none.
    pub namespace: &'a str,
    /// Whether to leave out the findings that the live workload of the same name has too.
    pub only_new: bool,
}

/// A finding, and where its cause stands.
pub struct ScanFinding<'a> {
    /// The manifest, or the Helm template that gave it.
    pub file: &'a Path,
    /// The line there.
    pub line: usize,
    /// Its columns, with `file` and `line` at the end.
    pub row: FindingRow<'a>,
}

/// What a scan went through.
#[derive(Debug, Default)]
pub struct Scanned {
    /// How many objects the manifests have.
    pub objects: usize,
    /// How many of them no check and no policy is about, by kind.
    pub kinds_not_judged: BTreeMap<String, usize>,
    /// The resources of quotas that the manifests ask for and whose use is not followed, such as `services of shop/q`.
    pub quotas_not_judged: BTreeSet<String>,
    /// The policies that the cluster is too old to take.
    pub policies_not_judged: Vec<NotJudged>,
    /// How many findings were left out because the live workloads have them too.
    pub already_live: usize,
}

/// Gives `each` the findings, object by object. The shard must not be committed afterwards.
pub fn scan(
    shard: &mut Shard,
    manifests: &Manifests,
    options: &ScanOptions<'_>,
    each: &mut dyn FnMut(&ScanFinding<'_>),
) -> anyhow::Result<Scanned> {
    let manifests = &manifests.objects;
    ensure!(!manifests.is_empty(), "found no Kubernetes object to scan");
    let is_known = shard.state(options.cluster).is_some();
    let (definitions, checks) = (Definitions::among(manifests)?, &options.settings.checks);
    let scanned = Scanned { objects: manifests.len(), ..Scanned::default() };
    let mut scan = Scan { shard, options, definitions, room: Room::new(checks), events: 0, scanned, each };
    // What the manifests change around a live workload is new too, so that is judged before they are applied.
    let (mut old, mut room_before) = (Vec::new(), Room::new(checks));
    for manifest in manifests.iter().filter(|_| options.only_new) {
        old.push(scan.judge_live(manifest, &mut room_before).with_context(|| manifest.origin())?);
    }
    for kind in SURROUNDINGS {
        for manifest in manifests.iter().filter(|manifest| manifest.document.kind == kind) {
            let tree = manifest.tree()?;
            scan.apply(manifest, tree, is_known).with_context(|| manifest.origin())?;
        }
    }
    for (place, manifest) in manifests.iter().enumerate() {
        let tree = manifest.tree()?;
        scan.judge(manifest, &tree, old.get(place).and_then(Option::as_ref)).with_context(|| manifest.origin())?;
    }
    let policies_not_judged = too_new(checks.catalogue(), scan.shard, options.cluster);
    Ok(Scanned { policies_not_judged, quotas_not_judged: scan.room.not_judged, ..scan.scanned })
}

struct Scan<'a> {
    shard: &'a mut Shard,
    options: &'a ScanOptions<'a>,
    definitions: Definitions,
    room: Room<'a>,
    /// How many events have been made.
    events: usize,
    scanned: Scanned,
    each: &'a mut dyn FnMut(&ScanFinding<'_>),
}

impl Scan<'_> {
    fn object<'t>(&self, manifest: &Manifest, tree: Tree<'t>) -> anyhow::Result<Object<'t>> {
        let resource = self.definitions.resource(manifest, &tree)?;
        Object::new(tree, resource, self.options.namespace)
    }

    /// Gives the rows of `findings` that a request makes.
    fn send(&mut self, object: &Object<'_>, action: Action) -> anyhow::Result<Vec<RecordBatch>> {
        self.events += 1;
        let batches = self.shard.judge(self.options.cluster, &object.event(action, self.events)?)?;
        Ok(batches.into_iter().filter(|batch| batch.table == Table::Findings).map(|batch| batch.rows).collect())
    }

    /// Makes an object hold for the rest of the scan.
    fn apply(&mut self, manifest: &Manifest, tree: Tree<'_>, is_cluster_known: bool) -> anyhow::Result<()> {
        let object = self.object(manifest, tree)?;
        let action = match self.shard.state(self.options.cluster).filter(|_| is_cluster_known) {
            _ if !object.resource.is_built_in => return Ok(()),
            None => Action::Create,
            // `kubectl apply` leaves the labels that others gave a namespace, such as that of Pod Security.
            Some(cluster) if object.kind() == "Namespace" && cluster.namespace_labels(&object.name).is_some() => {
                Action::Patch
            }
            Some(_) => Action::Update,
        };
        self.send(&object, action).map(drop)
    }

    fn judge(&mut self, manifest: &Manifest, written: &Tree<'_>, old: Option<&OldFaults>) -> anyhow::Result<()> {
        let object = self.object(manifest, written.clone())?;
        if !self.is_judged(&object) {
            *self.scanned.kinds_not_judged.entry(object.kind().to_owned()).or_default() += 1;
        }
        let own = self.send(&object, Action::Try)?;
        let of_pod = object.stand_in_pod()?.map(|pod| self.send(&pod, Action::Try)).transpose()?.unwrap_or_default();
        let mut rows: Vec<_> = own.iter().flat_map(Row::all).map(|row| FindingRow::new(Some(row))).collect();
        for row in of_pod.iter().flat_map(Row::all).map(|row| as_of_owner(row, &object)) {
            // A policy may name both the custom resource and pods.
            if !row.is_of_policy() || rows.iter().all(|own| own.identity() != row.identity()) {
                rows.push(row);
            }
        }
        let count = rows.len();
        if let Some((old, cluster)) = old.zip(self.shard.state(self.options.cluster)) {
            let refused = live::refused_fields(cluster, &object);
            rows.retain_mut(|row| old.is_new(row, &refused));
        }
        self.scanned.already_live += count - rows.len();
        rows.extend(self.judge_room(&object, written, old)?.iter().map(|finding| self.row(&object, finding)));
        if rows.is_empty() {
            return Ok(());
        }
        let lines = manifest.document.lines()?;
        let mut findings: Vec<_> =
            rows.into_iter().map(|row| locate(manifest, lines.line_of(path(&object, &row)), row)).collect();
        findings.sort_by_key(|finding| finding.line);
        findings.iter().for_each(&mut self.each);
        Ok(())
    }

    /// Whether any check or policy is about its kind.
    fn is_judged(&self, object: &Object<'_>) -> bool {
        let (group, plural) = (object.group_and_version().0, &*object.resource.plural);
        let mut targets = self.options.settings.checks.catalogue().policies().flat_map(|(policy, ..)| policy.targets());
        object.template_path.is_some()
            || (object.resource.is_built_in && SURROUNDINGS.iter().chain(&CHECKED).any(|kind| *kind == object.kind()))
            || targets.any(|target| [group, "*"].contains(&target.group) && [plural, "*"].contains(&target.resource))
    }

    /// The live workload is judged by today's rules, which may not be the lake's. It takes its place in `room`.
    fn judge_live(&mut self, manifest: &Manifest, room: &mut Room<'_>) -> anyhow::Result<Option<OldFaults>> {
        let object = self.object(manifest, manifest.tree()?)?;
        let cluster = self.shard.state(self.options.cluster).filter(|_| object.template_path.is_some());
        let Some(cluster) = cluster else { return Ok(None) };
        let Some(live) = live::namesake(cluster, &object)? else { return Ok(None) };
        let refusal = room.take_pods(cluster, &object, (&live.tree, live.template()), || Some(true))?;
        let refused_fields = live::refused_fields(cluster, &object);
        let batches = self.send(&live, Action::Try)?;
        let rows = batches.iter().flat_map(Row::all).map(|row| FindingRow::new(Some(row)));
        Ok(Some(OldFaults::new(rows, refusal, refused_fields)))
    }

    /// Why the namespace has no room for an object or its pods, unless the live workload lacks at least as much.
    fn judge_room(
        &mut self,
        object: &Object<'_>,
        written: &Tree<'_>,
        old: Option<&OldFaults>,
    ) -> anyhow::Result<Vec<Arc<Finding>>> {
        let Some(cluster) = self.shard.state(self.options.cluster) else { return Ok(Vec::new()) };
        let checks = &self.options.settings.checks;
        let mut found = self.room.take_object(cluster, object);
        if found.iter().all(|finding| !finding.certain) {
            let replaces = || live::changes_template(cluster, object);
            let refusal = self.room.take_pods(cluster, object, (written, object.template()), replaces)?;
            let before = old.and_then(|old| old.refusal.as_ref());
            let refusal = refusal.filter(|now| before.is_none_or(|before| now.is_worse_than(before)));
            found.extend(refusal.map(|refusal| refusal.finding(checks, true)));
        }
        found.retain(|finding| !checks.disables(finding.check));
        Ok(found)
    }

    /// The row for a finding that no event gave.
    fn row(&self, object: &Object<'_>, finding: &Finding) -> FindingRow<'static> {
        let (mut row, now, name) = (of_kind(None, object), Utc::now(), &object.name);
        let time = now.to_rfc3339_opts(SecondsFormat::Micros, true);
        row.set([("time", &time), ("cluster", self.options.cluster), ("verb", "create")]);
        row.set([("namespace", &object.namespace), ("name", name)]);
        row.set([("workload_kind", object.kind()), ("workload_name", name)]);
        let labels = Labels::deserialize(&object.tree["metadata"]["labels"]).ok();
        let cluster = self.shard.state(self.options.cluster);
        let namespace_labels = cluster.and_then(|cluster| cluster.namespace_labels(&object.namespace));
        row.set_value("workload_labels", Tree::of(&labels));
        row.set_value("namespace_labels", Tree::of(&namespace_labels));
        row.set_finding(finding, self.options.settings, [labels.as_ref(), namespace_labels], now);
        row
    }
}

/// A row that has the object's group, resource and kind, and the other columns of `base`.
fn of_kind<'a>(base: Option<Row<'a>>, object: &Object<'_>) -> FindingRow<'a> {
    let (mut row, (group, _)) = (FindingRow::new(base), object.group_and_version());
    row.set([("api_group", group), ("resource", &object.resource.plural), ("kind", object.kind())]);
    row
}

/// A finding on a custom resource's stand-in pod, as one on the resource.
fn as_of_owner<'a>(row: Row<'a>, owner: &Object<'_>) -> FindingRow<'a> {
    let mut renamed = of_kind(Some(row), owner);
    renamed.set([("evidence", "template"), ("message", &row.text("message").replacen("Pod", owner.kind(), 1))]);
    renamed
}

/// The path in the manifest of a finding's field.
fn path<'a>(object: &Object<'_>, row: &'a FindingRow<'_>) -> Vec<&'a str> {
    let field = row.text("field");
    let within = match object.template_path {
        // A policy's field is a part of the policy, and not of the object.
        _ if field.is_empty() || row.is_of_policy() => return Vec::new(),
        Some(path) if !field.starts_with("metadata.") => [path, &["spec"]].concat(),
        Some(path) if !field.starts_with("metadata.finalizers") => path.to_vec(),
        _ => Vec::new(),
    };
    // A name in brackets, as in `containers[app].resources`, can have dots.
    let parts = field.split(']').map(|part| part.split_once('[').unwrap_or((part, "")));
    let steps = parts.flat_map(|(keys, name)| keys.split('.').chain([name])).filter(|step| !step.is_empty());
    within.into_iter().chain(steps).collect()
}

fn locate<'a>(manifest: &'a Manifest, line: usize, mut row: FindingRow<'a>) -> ScanFinding<'a> {
    let (file, line) = manifest.locate(line);
    // No request was made.
    row.set([("audit_id", ""), ("status_code", ""), ("outcome", "dry_run"), ("file", &file.to_string_lossy())]);
    row.set_value("line", Tree::of(&line));
    ScanFinding { file, line, row }
}
