//! One namespace under the proposed LimitRanges and quotas: which requests they refuse, and what the rest use.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use podtrail_checks::{Config, Severity};
use podtrail_kube::admission::Context;
use podtrail_kube::quota::{Charge, Usage};
use podtrail_kube::{Sizing, Version};

use super::judge::{Findings, Judge};
use super::namespaces::NamespaceHistory;
use super::outcome::QuotaUse;
use super::pod_resources::PodResources;
use super::proposal::Limits;
use super::quota_use::QuotaUses;
use super::revision::{Change, Place, Revision};
use super::times::Times;
use crate::admission::Admitted;
use crate::quotas::Quotas;

/// What LimitRanges and quotas see of a row.
pub(super) struct Step {
    pub(super) time: DateTime<Utc>,
    pub(super) change: Change,
    /// None for a pod whose name the log does not show, and whose end it therefore cannot show.
    pub(super) key: Option<String>,
    /// A workload's kind and name. None for a pod.
    pub(super) name: Option<[String; 2]>,
    /// The kind and name of its controller.
    pub(super) owner: Option<[String; 2]>,
    /// Whether it is a pod that a finalizer may keep after its deletion.
    pub(super) is_held: bool,
    pub(super) is_resize: bool,
    /// A pod's, if the row has its spec.
    pub(super) resources: Option<Arc<PodResources>>,
    /// What any other object uses.
    pub(super) count: Option<Charge>,
}

pub(super) struct Ledger<'a> {
    pub(super) limits: &'a Limits,
    history: &'a NamespaceHistory,
    pub(super) checks: &'a Config,
    server: Option<&'a Version>,
    times: Times,
    /// False if some of the namespace's workloads are hidden, so that its use cannot be told.
    pub(super) judges_quotas: bool,
    /// Since when the namespace has held nothing but `objects`.
    known_since: Option<DateTime<Utc>>,
    objects: HashMap<String, Object>,
    /// How many of them are charged by a guess.
    uncertain: usize,
    /// The workloads that are not certainly there, by kind and name. What they own is no more there than they are.
    owners: HashMap<[String; 2], Presence>,
    /// The least and the most that the admitted objects may use.
    least: Usage,
    most: Usage,
    /// Whether `most` has pods without a name, which it never gives back.
    has_nameless: bool,
    /// The severity of the findings that those pods have left in doubt.
    pub(super) left_in_doubt: Option<Severity>,
    /// What they would use together with those that a quota refused.
    asked: Usage,
    uses: QuotaUses<'a>,
}

/// Whether an object would exist under the proposal.
#[derive(Clone, Copy, Default, PartialEq)]
enum Presence {
    #[default]
    There,
    Maybe,
    Absent,
}

#[derive(Default)]
struct Object {
    /// A pod's resources when it was first seen.
    first: Option<Arc<PodResources>>,
    latest: Option<Arc<PodResources>>,
    /// Whether it was created under the proposal, and so has the proposal's defaults.
    is_proposed: bool,
    is_finished: bool,
    is_uncertain: bool,
    /// The server charges nothing for a deleted pod past its grace period, and the lake shows only when it is gone.
    is_held: bool,
    presence: Presence,
    /// What its spec asks of the quotas.
    used: Usage,
    /// Its part of the ledger's totals of those names. `asked` is none if it was refused before it came to a quota.
    most: Usage,
    asked: Option<Usage>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(judge: Judge<'a>, place: &Place, limits: &'a Limits, times: Times) -> Self {
        let (cluster, namespace) = (judge.state.state(&place.cluster), &place.namespace);
        let server = cluster.and_then(|cluster| cluster.admission_context(namespace).0.version);
        // A quota's use would tell of the workloads that are hidden.
        let cluster = cluster.filter(|_| judge.reader.sees_namespace(place));
        let quotas = cluster.map(|cluster| limits.quotas_with(cluster.quotas(namespace))).unwrap_or_default();
        Self {
            limits,
            history: judge.namespaces.get(place),
            checks: &judge.proposal.checks,
            server,
            times,
            judges_quotas: cluster.is_some(),
            known_since: cluster.and_then(|it| DateTime::from_timestamp_micros(it.contents_known_since(namespace)?)),
            objects: HashMap::new(),
            uncertain: 0,
            owners: HashMap::new(),
            least: Usage::default(),
            most: Usage::default(),
            has_nameless: false,
            left_in_doubt: None,
            asked: Usage::default(),
            uses: QuotaUses::new(&quotas, limits, times.period),
        }
    }

    /// A pod's resources when it was first seen.
    pub(super) fn first_resources(&self, pod: &Revision) -> Option<&PodResources> {
        self.objects.get(&pod.key)?.first.as_deref()
    }

    pub(super) fn into_uses(self) -> Vec<QuotaUse> {
        self.uses.finish()
    }

    /// Gives the reasons for which the proposal would have refused the step's request.
    pub(super) fn apply(&mut self, step: Step) -> anyhow::Result<Findings> {
        let known = step.key.as_ref().and_then(|key| self.objects.remove(key));
        let (is_new, mut object) = (known.is_none(), known.unwrap_or_default());
        let is_resized = !object.is_finished
            && step.resources.as_ref().is_some_and(|new| object.latest.as_ref().is_none_or(|old| old.spec != new.spec));
        self.count(&object, -1);
        object.is_held |= step.is_held;
        let mut found = Vec::new();
        match step.change {
            Change::Deleted => {}
            Change::Finished => {
                let usages = [&mut object.used, &mut object.most].into_iter().chain(&mut object.asked);
                usages.for_each(|usage| *usage = usage.finished());
                (object.is_finished, object.is_uncertain) = (true, false);
            }
            _ if is_new || is_resized => found = self.admit(&step, &mut object, is_new)?,
            _ => {}
        }
        match step.name {
            Some(name) if object.presence == Presence::There => _ = self.owners.remove(&name),
            Some(name) => _ = self.owners.insert(name, object.presence),
            None => {}
        }
        match step.key.filter(|_| step.change != Change::Deleted) {
            Some(key) => {
                self.count(&object, 1);
                self.objects.insert(key, object);
            }
            None if step.change == Change::Created => {
                (self.known_since, self.has_nameless) = (None, true);
                self.most.add(&object.most, 1);
            }
            None => {}
        }
        self.uses.record(step.time, &self.asked, self.is_use_known(step.time));
        Ok(found)
    }

    fn count(&mut self, object: &Object, times: i64) {
        match object.presence {
            Presence::There if object.is_held => self.least.add(&object.used.finished(), times),
            Presence::There => self.least.add(&object.used, times),
            Presence::Maybe | Presence::Absent => {}
        }
        self.most.add(&object.most, times);
        object.asked.iter().for_each(|usage| self.asked.add(usage, times));
        self.uncertain = self.uncertain.saturating_add_signed(isize::from(object.is_uncertain) * times as isize);
    }

    fn is_use_known(&self, time: DateTime<Utc>) -> bool {
        self.uncertain == 0 && self.known_since.is_some_and(|since| since <= time)
    }

    /// Judges a new object or a pod's new size, and notes what it then uses. It is not part of the totals meanwhile.
    fn admit(&mut self, step: &Step, object: &mut Object, is_new: bool) -> anyhow::Result<Findings> {
        let is_judged = self.times.contains(step.time)
            && step.change == if is_new { Change::Created } else { Change::Updated }
            && object.presence != Presence::Absent;
        if is_new {
            object.presence = step.owner.as_ref().and_then(|owner| self.owners.get(owner)).copied().unwrap_or_default();
        }
        object.is_proposed |= is_judged && is_new;
        object.first = object.first.take().or(step.resources.clone());
        object.latest.clone_from(&step.resources);
        let mut admitted = self.resources(step, object, is_judged)?;
        // The LimitRanger looks at no other update of a pod.
        admitted.refusals.retain(|_| is_judged && (is_new || step.is_resize));
        if admitted.is_refused() {
            object.presence = if is_new { Presence::Absent } else { object.presence };
            return Ok(admitted.refusals);
        }
        let Admitted { charge, is_charge_certain, mut refusals, .. } = admitted;
        let is_there = object.presence != Presence::Absent;
        let by_name = self.limits.quotas_with(self.history.quotas(step.time));
        let quotas = Quotas { by_name, is_use_known: self.is_use_known(step.time) };
        let refusal_beside = |others: &Usage| {
            let mut used = others.clone();
            used.add(&object.used, 1);
            quotas.refusal(&used, &object.used, &charge).filter(|_| is_judged && is_there && self.judges_quotas)
        };
        let at_most = refusal_beside(&self.most);
        let at_least = at_most.as_ref().and_then(|_| refusal_beside(&self.least));
        let is_certain = at_least.is_some() && is_charge_certain && object.presence == Presence::There;
        let finding = at_least.as_ref().or(at_most.as_ref()).map(|refusal| refusal.finding(self.checks, is_certain));
        object.is_uncertain = is_there && (!is_charge_certain || !refusals.is_empty());

        // The server charges a resized pod for its old size too until its node has caught up, which no row shows.
        let pending = |old: &Usage| {
            let mut usage = charge.usage.clone();
            if step.is_resize {
                usage.raise_to(old);
            }
            usage
        };
        if is_new || object.asked.is_some() {
            object.asked = Some(pending(&object.asked.take().unwrap_or_default()));
        }
        if is_there && at_least.is_none() {
            object.most = pending(&object.most);
        }
        match (at_least, at_most) {
            (Some(_), _) if is_new => object.presence = Presence::Absent,
            (None, Some(_)) if is_new => (object.presence, object.used) = (Presence::Maybe, charge.usage.clone()),
            (None, None) if is_there => object.used = charge.usage.clone(),
            _ => {}
        }
        if is_judged {
            self.uses.note_unstated(&charge);
        }
        let in_doubt = finding.as_ref().filter(|finding| self.has_nameless && !finding.certain);
        self.left_in_doubt = self.left_in_doubt.or(in_doubt.map(|finding| finding.severity));
        refusals.extend(finding);
        Ok(refusals)
    }

    /// The object's resources, with the defaults that it would have had.
    fn resources(&self, step: &Step, object: &Object, is_judged: bool) -> anyhow::Result<Admitted> {
        let Some(resources) = &step.resources else {
            let (sizing, charge) = (Sizing::default(), step.count.clone().unwrap_or_default());
            return Ok(Admitted { sizing, charge, is_charge_certain: step.name.is_some(), refusals: Vec::new() });
        };
        let limit_ranges = self.limits.limit_ranges_with(self.history.limit_ranges(step.time));
        let context = Context { version: self.server, limit_ranges, ..Context::default() };
        if self.limits.limit_ranges.is_empty() || !(object.is_proposed || (is_judged && step.is_resize)) {
            return resources.stored(&context);
        }
        let created = object.first.as_deref().filter(|_| object.is_proposed);
        let admitted = resources.readmitted(created, &context, self.checks)?;
        Ok(admitted.certain_if(created.is_none_or(|created| created.has_defaults_from(&context))))
    }
}
