//! A pod's resources as the resource checks see them, with where each value came from.

use podtrail_kube::admission::{Candidate, Mutation, Mutator};
use podtrail_kube::{Container, LimitRange, Quantity, Requirements, Role, Side, Sizing, Version};

use crate::finding::{Finding, Findings};

/// The resources in one way that admission may have gone.
pub(crate) struct Sizes<'a> {
    /// The known LimitRanges whose bounds the pod has to meet.
    pub(crate) limit_ranges: &'a [(String, LimitRange)],
    /// False if a LimitRange that the log does not show may have given it defaults.
    pub(crate) complete: bool,
    pub(crate) windows: bool,
    pub(crate) sizing: &'a Sizing,
    pub(crate) version: &'a Version,
    pub(crate) mutations: &'a [Mutation],
}

/// Something that has `resources`: a container, or the pod itself.
pub(crate) struct Holder<'a> {
    pod: &'a Sizes<'a>,
    pub(crate) container: Option<&'a Container>,
    pub(crate) resources: &'a Requirements,
}

impl<'a> Sizes<'a> {
    /// The resources as validation sees them, of a pod that is not for Windows.
    pub(crate) fn new(candidate: &'a Candidate, limit_ranges: &'a [(String, LimitRange)], complete: bool) -> Self {
        let Candidate { validated: sizing, version, mutations, .. } = candidate;
        Self { limit_ranges, complete, windows: false, sizing, version, mutations }
    }

    pub(crate) fn holder(&'a self, container: &'a Container) -> Holder<'a> {
        Holder { pod: self, container: Some(container), resources: &container.resources }
    }

    pub(crate) fn holders(&'a self) -> impl Iterator<Item = Holder<'a>> {
        let own = self.sizing.pod.iter().map(|resources| Holder { pod: self, container: None, resources });
        self.sizing.containers.iter().map(|container| self.holder(container)).chain(own)
    }

    /// Reports each container that keeps running and has no such value, of its own or at pod level.
    pub(crate) fn report_missing(&self, side: Side, name: &str, findings: &mut Findings) {
        if self.sizing.pod.as_ref().is_some_and(|pod| pod.configured(side, name).is_some()) {
            return;
        }
        for container in &self.sizing.containers {
            if container.role == Role::Init || container.resources.configured(side, name).is_some() {
                continue;
            }
            let holder = self.holder(container);
            let cause = match container.resources.side(side).contains_key(name) {
                true => format!("has {name} {}, which counts as none", holder.describe(side, name)),
                false if self.complete => format!("has no {name} {side}"),
                false => format!("has no {name} {side}, unless a LimitRange that podtrail has not seen gives one"),
            };
            holder.report(side, name, cause, findings);
        }
    }
}

impl Holder<'_> {
    /// Every amount, but a request only if it differs from its limit: it may be just a copy, and the fault is one.
    pub(crate) fn distinct(&self) -> impl Iterator<Item = (Side, &str, Quantity)> {
        let limits = self.resources.side(Side::Limit);
        self.resources.iter().filter(|(side, name, amount)| *side == Side::Limit || limits.get(*name) != Some(amount))
    }

    fn field(&self, side: Side, name: &str) -> String {
        let of_pod = || format!("resources.{}.{name}", side.key());
        self.container.map_or_else(of_pod, |container| container.amount_field(side, name))
    }

    fn changed_by(&self, field: &str) -> Option<&Mutation> {
        self.pod.mutations.iter().rfind(|mutation| mutation.field == field)
    }

    /// Such as `limit 256Mi, defaulted by LimitRange team-defaults`.
    pub(crate) fn describe(&self, side: Side, name: &str) -> String {
        let amount = self.resources.side(side).get(name).copied().unwrap_or_default();
        let field = self.field(side, name);
        let resources = field.strip_suffix(&format!(".{}.{name}", side.key())).unwrap_or_default();
        match self.changed_by(&field).or(self.changed_by(resources)).map(|mutation| (mutation.source, &mutation.name)) {
            Some((Mutator::LimitRange, Some(range))) => format!("{side} {amount}, defaulted by LimitRange {range}"),
            Some((Mutator::LimitRange, None)) => format!("{side} {amount}, defaulted by a LimitRange"),
            Some((_, Some(webhook))) => format!("{side} {amount}, set by webhook {webhook}"),
            _ => format!("{side} {amount}"),
        }
    }

    /// Adds a finding that describes one amount, and then says what is wrong with it.
    pub(crate) fn report_fault(&self, side: Side, name: &str, fault: &str, findings: &mut Findings) {
        self.report(side, name, format!("has {name} {}, {fault}", self.describe(side, name)), findings);
    }

    /// Adds a finding on one amount; `predicate` follows the holder's name. If a LimitRange may have been missed, it is
    /// certain only if the author wrote the values that it rests on.
    pub(crate) fn report<'f>(
        &self,
        side: Side,
        name: &str,
        predicate: String,
        findings: &'f mut Findings,
    ) -> &'f mut Finding {
        let subject = match self.container.map(|container| (container, self.changed_by(&container.field()))) {
            Some((container, Some(Mutation { name: Some(webhook), .. }))) => {
                format!("container {}, added by webhook {webhook},", container.name)
            }
            Some((container, _)) => format!("container {}", container.name),
            None => "spec.resources".to_owned(),
        };
        let value = self.resources.side(side).get(name);
        let is_defaulted = || Side::BOTH.iter().any(|side| self.changed_by(&self.field(*side, name)).is_some());
        let finding = findings.add(
            self.field(side, name),
            value.map(Quantity::to_string).unwrap_or_default(),
            format!("{subject} {predicate}"),
        );
        finding.container = self.container.map(|container| container.name.to_string()).unwrap_or_default();
        finding.only_if(self.pod.complete || (value.is_some() && !is_defaulted()))
    }
}
