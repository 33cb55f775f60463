//! What the proposed LimitRanges and quotas would do to the next pods of a namespace's live workloads.

use std::collections::{BTreeSet, HashMap, HashSet};

use podtrail_checks::Finding;
use podtrail_kube::admission::{Context, Operation};
use podtrail_kube::{Side, Sizing};
use podtrail_state::Cluster;

use super::judge::Findings;
use super::ledger::Ledger;
use super::live::Live;
use super::outcome::NewDefault;
use super::pod_resources::PodResources;
use super::revision::Revision;
use crate::admission::Admitted;
use crate::quotas::{PresentUse, Quotas};
use crate::rollout::Rollout;

pub(super) struct NextRollouts<'a> {
    ledger: &'a Ledger<'a>,
    /// Admission as it is today, and under the proposal.
    contexts: [Context<'a>; 2],
    has_all_limit_ranges: bool,
    quotas: Quotas<'a>,
    present: PresentUse,
    /// The workloads that have a template of their own.
    templated: HashSet<&'a (String, String)>,
    /// A pod of each template, which shows what webhooks add to it.
    examples: HashMap<&'a str, &'a PodResources>,
}

impl<'a> NextRollouts<'a> {
    /// `running` are the objects of the ledger's namespace.
    pub(super) fn new(cluster: &'a Cluster, ledger: &'a Ledger<'a>, running: &[&'a Live]) -> Self {
        let namespace = &running[0].latest.place.namespace;
        let limits = ledger.limits;
        let (today, has_all_limit_ranges) = cluster.admission_context(namespace);
        let proposed = Context { limit_ranges: limits.limit_ranges_with(today.limit_ranges.clone()), ..today.clone() };
        let present = PresentUse::of(cluster, namespace);
        let by_name = Some(limits.quotas_with(cluster.quotas(namespace))).filter(|_| ledger.judges_quotas);
        let example = |&live: &&'a Live| {
            let resources = ledger.first_resources(&live.latest).filter(|resources| !resources.has_unknown_defaults)?;
            Some((&*live.latest.template_id, resources)).filter(|(id, _)| !id.is_empty())
        };
        let templates = running.iter().map(|&live| &live.latest).filter(|it| is_top_template(it));
        Self {
            ledger,
            contexts: [today, proposed],
            has_all_limit_ranges,
            quotas: Quotas { by_name: by_name.unwrap_or_default(), is_use_known: present.is_known },
            present,
            templated: templates.map(|it| &it.workload).collect(),
            examples: running.iter().filter_map(example).collect(),
        }
    }

    /// Why the proposal would refuse an object's next pods, and which defaults it would change. A template speaks for
    /// all that is below it, and a pod without one for itself.
    pub(super) fn judge(&self, revision: &Revision) -> anyhow::Result<(Findings, Vec<NewDefault>)> {
        let is_lone_pod = revision.kind == "Pod" && !self.templated.contains(&revision.workload);
        let Some(object) = revision.object()?.filter(|_| is_lone_pod || is_top_template(revision)) else {
            return Ok(Default::default());
        };
        let example = if is_lone_pod {
            self.ledger.first_resources(revision)
        } else {
            self.examples.get(&*revision.template_id).copied()
        };
        let checks = self.ledger.checks;
        let admit = |context| match example {
            Some(pod) => pod.readmitted(Some(pod), context, checks),
            None => {
                Admitted::new(revision.pod_spec()?, Operation::Template, context, self.has_all_limit_ranges, checks)
            }
        };
        let (today, proposed) = (admit(&self.contexts[0])?, admit(&self.contexts[1])?.certain_if(revision.certain));
        let mut found = proposed.refusals.clone();
        // What is refused already, for the same reason, is not the proposal's doing.
        let is_old = |finding: &Finding| {
            today.refusals.iter().any(|old| old.is_about_same(finding) && old.cause == finding.cause)
        };
        found.retain(|finding| !is_old(finding));
        if !proposed.is_refused() {
            let pods = self.present.pods.get(&revision.workload).into_iter().flatten();
            let old: Vec<_> =
                pods.filter(|(name, _)| !is_lone_pod || **name == revision.name).map(|(_, usage)| usage).collect();
            let refusal =
                Rollout::of(&object, old.len()).refusal(&self.quotas, &self.present.used, &old, &proposed.charge);
            found.extend(refusal.map(|refusal| refusal.finding(checks, proposed.is_charge_certain)));
        }
        Ok((found, new_defaults(&today.sizing, &proposed.sizing)))
    }
}

fn is_top_template(revision: &Revision) -> bool {
    revision.kind != "Pod" && revision.template_path().is_some() && revision.workload.0 == revision.kind
}

fn new_defaults(today: &Sizing, proposed: &Sizing) -> Vec<NewDefault> {
    let mut changed = Vec::new();
    for (old, new) in today.containers.iter().zip(&proposed.containers) {
        for side in Side::BOTH {
            let (before, after) = (old.resources.side(side), new.resources.side(side));
            for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                let (before, after) = (before.get(name).copied(), after.get(name).copied());
                if before != after {
                    changed.push(NewDefault { field: new.amount_field(side, name), before, after });
                }
            }
        }
    }
    changed
}
