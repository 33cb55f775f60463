//! What a violation is: a pure fold over one namespace's revisions and findings, in the order of their times.
//!
//! A violation is about a *subject*: one workload, check, container and field. It is open while something *holds* it,
//! which is a live pod that has the finding, or a current template whose finding no pod has disproved. When the
//! subject is found again after a time in which nothing held it, that is a new violation.
//!
//! [`Fold::apply`] has the rules in the order in which they apply.

mod author;
mod check_set;
mod episode;
mod step;
mod templates;
mod workload;

use arcstr::ArcStr;
use author::author;
pub(crate) use check_set::CheckSet;
use chrono::NaiveDate;
use episode::{End, Episode};
use foldhash::HashMap;
use podtrail_audit::{Micros, date, moment};
use podtrail_checks::About;
use podtrail_kube::Labels;
use podtrail_state::{Change, Reason};
use serde::{Deserialize, Serialize};
pub(crate) use step::{Finding, INCIDENT_COLUMNS, Key, Step, id, is_incident, key};
use workload::Workload;

use crate::violation::{Resolution, Status, Violation};

/// A violation as its rows give it, before the current rules and namespace labels are applied.
#[derive(Clone)]
pub(crate) struct Recorded {
    pub(crate) violation: Violation,
    /// The day of the finding that gives its ID. It names the files that hold the violation, and never changes.
    pub(crate) day: NaiveDate,
    /// If it is open, when the log last showed an object that has it. Otherwise, the fold's clock as it gave the row.
    pub(crate) as_of: Micros,
}

/// The state of one namespace. An object can be adopted by another workload, so no smaller part would do.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fold {
    cluster: ArcStr,
    namespace: ArcStr,
    /// The time of the latest step.
    clock: Micros,
    objects: HashMap<Key, Object>,
    workloads: HashMap<Key, Box<Workload>>,
    /// Each set of checks that has run here, so that an object needs only an index.
    check_sets: Vec<CheckSet>,
}

/// The most that a fold may hold, which spares readers from unpacking it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Content {
    Nothing,
    /// Only the violations of workloads that were gone a short while ago.
    Resolved,
    Live,
}

/// One life of a pod or workload.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Object {
    kind: ArcStr,
    name: ArcStr,
    /// None once it has been deleted.
    workload: Option<Key>,
    holdings: Vec<Holding>,
    /// The revision that gave it its spec.
    current: Option<Current>,
    /// When the log last showed it.
    seen_at: Micros,
    end: Option<End>,
    /// The highest `sequence` so far, less the number of its steps so far. Wrong clocks can put steps after the end.
    missing_steps: i64,
    sequence: i64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Current {
    time: Micros,
    /// That of the latest revision with a spec that was not loaded late.
    sequence: i64,
    is_late: bool,
    generation: Option<i64>,
    checks: usize,
}

/// A finding that an object has now.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Holding {
    subject: Key,
    workload: Key,
    /// False for a finding that came when the pod was scheduled.
    is_of_spec: bool,
}

/// A pod or workload that has a spec and has not been deleted.
#[derive(Clone, Debug)]
pub struct LiveObject {
    /// Its cluster.
    pub cluster: ArcStr,
    /// Its namespace.
    pub namespace: ArcStr,
    /// Such as `Pod`.
    pub kind: ArcStr,
    /// The kind at the top of its owner chain.
    pub workload_kind: ArcStr,
    /// The name at the top of its owner chain.
    pub workload_name: ArcStr,
    /// Whether the log has the body of its latest spec, without which no check could read that.
    pub has_body: bool,
    /// Its workload's latest labels, if they are known.
    pub(crate) workload_labels: Option<Labels>,
    pub(crate) key: Key,
    pub(crate) revised_at: Micros,
    pub(crate) has_finished: bool,
}

impl Fold {
    pub(crate) const LONGEST_MEMORY: Micros = workload::LONGEST_MEMORY;

    pub(crate) fn new(cluster: ArcStr, namespace: ArcStr) -> Self {
        let (objects, workloads, check_sets) = Default::default();
        Self { cluster, namespace, clock: Micros::MIN, objects, workloads, check_sets }
    }

    /// Takes in the next step, which must be no older than the last. Violations that nothing can change any more are
    /// moved to `resolved`.
    pub(crate) fn apply(&mut self, step: &Step<'_>, resolved: &mut Vec<Recorded>) {
        self.clock = step.time;
        let mut object = step.object.and_then(|key| self.objects.remove(&key)).unwrap_or_default();
        let is_current = object.advance(step);
        let checks = step.change.has_spec().then(|| self.check_set_of(step));
        self.place_in_workload(step, &mut object, is_current, resolved);

        // A pod that lacks a finding of its template disproves it, for every template with the same spec.
        if let Some((template, checks)) = step.template.zip(checks) {
            self.disprove_templates(step, template, checks);
        }
        // A new spec takes the place of the object's earlier findings.
        if let Some(checks) = checks.filter(|_| is_current) {
            self.replace_findings(step, &mut object, checks);
        }
        // Each finding joins its subject's violation, or begins the next one.
        for finding in &step.findings {
            self.add_finding(step, finding, &mut object, is_current, resolved);
        }
        if let Some(checks) = checks.filter(|_| is_current) {
            let sequence = object.current.map_or(0, |current| current.sequence).max(step.sequence);
            let (is_late, generation) = (step.sequence == 0, step.generation);
            object.current = Some(Current { time: step.time, sequence, is_late, generation, checks });
            // A new pod can show that what only pods had has been fixed.
            if step.change == Change::Created && step.is_known_pod() {
                workload_of(&mut self.workloads, step).compare_new_pod(step, &self.check_sets[checks]);
            }
        }
        // An object that ends holds nothing any more.
        if let Some(resolution) = step.ending() {
            self.end_object(step, &mut object, End(step.time, resolution));
        }

        if let Some(key) = step.object.filter(|_| object.workload.is_some() || object.missing_steps > 0) {
            self.objects.insert(key, object);
        }
    }

    fn check_set_of(&mut self, step: &Step<'_>) -> usize {
        self.check_sets.iter().rposition(|known| known.is_that_of(step)).unwrap_or_else(|| {
            self.check_sets.push(CheckSet::of(step));
            self.check_sets.len() - 1
        })
    }

    /// Counts the object among those of the workload that the step names, unless it is gone.
    fn place_in_workload(&mut self, step: &Step<'_>, object: &mut Object, is_current: bool, out: &mut Vec<Recorded>) {
        if self.workloads.get(&step.workload).is_some_and(|known| known.is_forgotten_at(step.time)) {
            let forgotten = self.workloads.remove(&step.workload);
            out.extend(forgotten.iter().flat_map(|workload| self.recorded_all(workload)));
        }
        let is_deleted = object.end.is_some() && object.workload.is_none();
        let has_ended = object.end.is_some() || step.ending().is_some();
        let mut template = step.template;
        if let Some(former) = object.workload.take().and_then(|key| self.workloads.get_mut(&key)) {
            former.objects -= 1;
            let listed = former.template_objects.extract_if(.., |(key, _)| Some(*key) == step.object).next();
            template = listed.filter(|_| !is_current).map_or(template, |(_, template)| template);
        }

        let workload = self.workloads.entry(step.workload).or_insert_with(|| Box::new(Workload::new(step)));
        workload.last_step = step.time;
        if let Some(key) = step.object.filter(|_| !is_deleted && step.change != Change::Deleted) {
            object.workload = Some(step.workload);
            workload.objects += 1;
            workload.template_objects.extend((!step.is_pod && !has_ended).then_some((key, template)));
        }
        if step.is_workload() && is_current && !has_ended {
            workload.own_object = step.object;
            workload.episodes.iter_mut().for_each(|episode| episode.labels = None);
        }
        if is_current && (step.is_workload() || workload.own_object.is_none()) {
            step.workload_labels.update(&mut workload.labels);
        }
    }

    fn disprove_templates(&mut self, step: &Step<'_>, template: Key, checks: usize) {
        let workload = workload_of(&mut self.workloads, step);
        let disproved = workload.templates.learn(template, step, checks, &self.check_sets);
        let in_use = &workload.template_objects;
        workload.templates.forget_unused(|id| in_use.iter().any(|(_, template)| *template == Some(id)));
        let spec_of = |template| workload.templates.spec_of(template).map(|spec| spec.key);
        let Some(spec) = spec_of(step.template).filter(|_| !disproved.is_empty()) else { return };
        let with_spec: Vec<_> = in_use.iter().filter(|(_, it)| spec_of(*it) == Some(spec)).map(|it| it.0).collect();
        for subject in disproved {
            let Some(episode) = workload.episode(subject) else { continue };
            episode.disprove(spec);
            for key in &with_spec {
                let Some(object) = self.objects.get_mut(key) else { continue };
                for _ in object.holdings.extract_if(.., |holding| holding.subject == subject) {
                    episode.release(false, End(step.time, Resolution::Fixed));
                }
            }
        }
    }

    fn replace_findings(&mut self, step: &Step<'_>, object: &mut Object, checks: usize) {
        let was_late = object.current.is_some_and(|current| current.is_late);
        object.holdings.retain(|holding| {
            let Some(workload) = self.workloads.get_mut(&holding.workload) else { return false };
            if step.has(holding.subject) && !is_disproved(workload, step, holding.subject) {
                return true;
            }
            let Some(episode) = workload.episode(holding.subject) else { return false };
            // A check that ran only on an older log, which was loaded later, is not among the present rules.
            let resolution = self.check_sets[checks].resolves(&episode.check, step.reason);
            let resolution = resolution.or(was_late.then_some(Resolution::RulesChanged));
            resolution.inspect(|&resolution| episode.release(step.is_pod, End(step.time, resolution))).is_none()
        });
    }

    fn add_finding(
        &mut self,
        step: &Step<'_>,
        finding: &Finding<'_>,
        object: &mut Object,
        is_current: bool,
        resolved: &mut Vec<Recorded>,
    ) {
        let workload = workload_of(&mut self.workloads, step);
        let is_disproved = is_disproved(workload, step, finding.subject);
        // Of a pod without a name nothing more is heard, but as a run of a scheduled job it stands until the next.
        let lives_on = step.ending().is_none() || (step.object.is_none() && workload.will_run_again());
        let holds = is_current && lives_on && !is_disproved;

        // A finding that holds for no time counts towards the violation before it, so a thousand rejected pods are one.
        let place = workload.place_of(finding.subject);
        let joins = place.is_ok_and(|place| !holds || workload.continues(&workload.episodes[place], step.time));
        let author = || author(step, finding, object.current, &self.check_sets, &workload.templates);
        let (Ok(index) | Err(index)) = place;
        let mut previous = None;
        match place {
            Ok(_) if joins => {}
            Ok(_) => {
                let last = &mut workload.episodes[index];
                let author = last.author_of_next(step, workload.own_object, author());
                previous = Some(std::mem::replace(last, Episode::new(step, finding, author)));
            }
            Err(_) => {
                // Most workloads have few violations, and a cluster can have a million workloads.
                workload.episodes.reserve_exact(step.findings.len().saturating_sub(workload.episodes.len()));
                workload.episodes.insert(index, Episode::new(step, finding, author()));
            }
        }

        let episode = &mut workload.episodes[index];
        episode.add(step, finding, author);
        episode.own_object = workload.own_object;
        if workload.own_object.is_none() {
            step.workload_labels.update(&mut episode.labels);
        }
        if !step.is_pod && !is_disproved {
            let spec = workload.templates.spec_of(step.template).filter(|_| step::about(finding.check) == About::Pods);
            episode.predict(spec.map(|spec| spec.key));
        }
        if let Err(place) = object.holdings.binary_search_by_key(&finding.subject, |holding| holding.subject) {
            // A pod that has finished was counted while it ran.
            episode.pods += u64::from(step.is_pod && (object.end.is_none() || object.current.is_none()));
            if holds {
                let is_of_spec = step.change.has_spec();
                object
                    .holdings
                    .insert(place, Holding { subject: finding.subject, workload: step.workload, is_of_spec });
                episode.hold(step.is_pod);
            } else if !is_disproved {
                let end = object.end.unwrap_or(End(step.time, step.ending().unwrap_or(Resolution::Fixed)));
                episode.note_end(step.is_pod, end);
            }
        }
        resolved.extend(previous.map(|episode| self.recorded(&self.workloads[&step.workload], &episode)));
    }

    fn end_object(&mut self, step: &Step<'_>, object: &mut Object, end: End) {
        object.end.get_or_insert(end);
        for Holding { subject, workload, is_of_spec } in std::mem::take(&mut object.holdings) {
            let Some(workload) = self.workloads.get_mut(&workload) else { continue };
            if step.is_pod {
                workload.end_pod(subject, is_of_spec, end);
            } else if let Some(episode) = workload.episode(subject) {
                episode.release(false, end);
            }
        }
        workload_of(&mut self.workloads, step).end_schedule(end);
    }

    /// Moves the violations of the workloads that are forgotten at `time` to `resolved`. That only frees memory.
    pub(crate) fn sweep(&mut self, time: Micros, resolved: &mut Vec<Recorded>) {
        let forgotten: Vec<_> = self.workloads.extract_if(|_, workload| workload.is_forgotten_at(time)).collect();
        resolved.extend(forgotten.iter().flat_map(|(_, workload)| self.recorded_all(workload)));
    }

    /// Gives `edit` each violation's cluster, namespace and workload, its check, and its message.
    pub(crate) fn edit_messages(&mut self, edit: impl Fn([&str; 3], &str, &mut ArcStr)) {
        for Workload { name, episodes, .. } in self.workloads.values_mut().map(AsMut::as_mut) {
            for episode in episodes {
                edit([&self.cluster, &self.namespace, name], &episode.check, &mut episode.message);
            }
        }
    }

    pub(crate) fn content(&self) -> Content {
        let of = |is_in_use| if is_in_use { Content::Live } else { Content::Resolved };
        self.workloads.values().map(|workload| of(workload.is_in_use())).max().unwrap_or(Content::Nothing)
    }

    /// The violations with that status that are in the state, in no order.
    pub(crate) fn violations(&self, status: Status) -> impl Iterator<Item = Recorded> {
        let mut seen_at = HashMap::default();
        for object in self.objects.values().filter(|_| status == Status::Open) {
            for holding in &object.holdings {
                let latest = seen_at.entry(holding.subject).or_insert(object.seen_at);
                *latest = object.seen_at.max(*latest);
            }
        }
        let episodes = self.workloads.values().flat_map(|it| it.episodes.iter().map(move |episode| (it, episode)));
        episodes.filter(move |(_, episode)| episode.is_open() == (status == Status::Open)).map(move |(it, episode)| {
            let recorded = self.recorded(it, episode);
            Recorded { as_of: seen_at.get(&episode.subject).copied().unwrap_or(recorded.as_of), ..recorded }
        })
    }

    /// The objects that have a spec and have not been deleted, in no order.
    pub(crate) fn objects(&self) -> impl Iterator<Item = LiveObject> {
        self.objects.iter().filter_map(|(&key, object)| {
            let workload = self.workloads.get(&object.workload?)?;
            Some(LiveObject {
                cluster: self.cluster.clone(),
                namespace: self.namespace.clone(),
                kind: object.kind.clone(),
                workload_kind: workload.kind.clone(),
                workload_name: workload.name.clone(),
                has_body: self.check_sets[object.current?.checks].has_body,
                workload_labels: workload.labels.clone(),
                key,
                revised_at: object.current?.time,
                has_finished: object.end.is_some(),
            })
        })
    }

    fn recorded_all(&self, workload: &Workload) -> impl Iterator<Item = Recorded> {
        workload.episodes.iter().map(move |episode| self.recorded(workload, episode))
    }

    fn recorded(&self, workload: &Workload, episode: &Episode) -> Recorded {
        let is_open = episode.is_open();
        let resolution = (!is_open).then(|| episode.resolution());
        let violation = Violation {
            violation_id: episode.id.clone(),
            cluster: self.cluster.clone(),
            namespace: self.namespace.clone(),
            workload_kind: workload.kind.clone(),
            workload_name: workload.name.clone(),
            check_id: episode.check.clone(),
            container: episode.container.clone(),
            field: episode.field.clone(),
            severity: episode.severity,
            certainty: episode.certainty,
            value: episode.value.clone(),
            message: episode.message.clone(),
            namespace_labels: None,
            first_seen: moment(episode.first_seen),
            last_seen: moment(episode.last_seen),
            introduced_by: episode.author.clone(),
            pods: episode.pods,
            status: if is_open { Status::Open } else { Status::Resolved },
            resolved_at: (!is_open).then(|| moment(episode.resolved_at())),
            exception_id: None,
            disproved: resolution == Some(Resolution::Disproved),
            workload_labels: episode.labels.clone().or_else(|| workload.labels.clone()),
            resolution,
            team: ArcStr::new(),
            live_pods: episode.live_pods,
            unseen_since: None,
        };
        Recorded {
            violation,
            day: date(episode.id_written.time),
            as_of: if is_open { workload.last_step } else { self.clock },
        }
    }
}

fn workload_of<'a>(workloads: &'a mut HashMap<Key, Box<Workload>>, step: &Step<'_>) -> &'a mut Workload {
    workloads.get_mut(&step.workload).expect("each step is first placed in its workload")
}

/// Whether the step is of a template, and a pod has shown that its finding on that subject is wrong.
fn is_disproved(workload: &Workload, step: &Step<'_>, subject: Key) -> bool {
    !step.is_pod && workload.templates.is_disproved(step.template, subject)
}

impl Object {
    /// Counts a step, and tells whether it describes the object as it now is. Whatever the clocks say, a revision never
    /// takes the place of one with a higher number, and one that was loaded late holds only until the next.
    fn advance(&mut self, step: &Step<'_>) -> bool {
        if self.name.is_empty() {
            (self.kind, self.name) = (step.kind.into(), step.name.into());
        }
        if step.sequence > 0 {
            self.missing_steps += (step.sequence - self.sequence).max(0) - 1;
            self.sequence = self.sequence.max(step.sequence);
        }
        if step.change != Change::Reevaluated || step.reason == Some(Reason::SeenAgain) {
            self.seen_at = step.time;
        }
        let is_in_turn = match step.sequence {
            _ if !step.change.has_spec() || step.object.is_none() => true,
            0 => step.has_successor,
            sequence => self.current.is_none_or(|current| current.sequence <= sequence),
        };
        self.end.is_none() && is_in_turn
    }
}
