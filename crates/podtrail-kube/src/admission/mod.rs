//! From a request to the stored pod: defaulting, the built-in admission plug-ins and webhooks, in the server's order.
//!
//! The log does not show everything that decides the result, so [`predict`] gives one [`Candidate`] for each way that
//! it could have gone.

mod confirm;
mod plugins;
mod webhook;

use std::sync::Arc;

use compact_str::CompactString;
pub use plugins::{Account, PriorityClass, RuntimeClass, TOKEN_VOLUME, UNKNOWN_SUFFIX};
pub use webhook::Webhooks;

use crate::names::can_overcommit;
use crate::{FieldError, LimitRange, Side, Sizing, Tree, Version, defaults};

/// What admission reads of the cluster.
#[derive(Clone, Debug, Default, Hash)]
pub struct Context<'a> {
    /// The server's version, if known.
    pub version: Option<&'a Version>,
    /// Whether the PodLevelResources gate is on, if a response has shown it.
    pub pod_level_gate: Option<bool>,
    /// The namespace's LimitRanges, by name.
    pub limit_ranges: Vec<(&'a str, &'a LimitRange)>,
    /// The namespace's service accounts that differ from a new one.
    pub accounts: Vec<(&'a str, &'a Account)>,
    /// The known PriorityClasses.
    pub priority_classes: Vec<(&'a str, &'a PriorityClass)>,
    /// The known RuntimeClasses.
    pub runtime_classes: Vec<(&'a str, &'a RuntimeClass)>,
}

/// Which plug-ins see a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// A create: all of them.
    Create,
    /// A create by a kubelet for a static pod, which gets no service account.
    Mirror,
    /// A create that is only imagined, from a template: a webhook may yet cause defaulting to run again.
    Template,
    /// The `resize` subresource: only the LimitRanger.
    Resize,
    /// Any other write: none.
    Update,
}

/// What kind of thing changed a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Mutator {
    /// The LimitRanger.
    LimitRange,
    /// The ServiceAccount plug-in.
    ServiceAccount,
    /// The Priority plug-in.
    Priority,
    /// The DefaultTolerationSeconds plug-in.
    Tolerations,
    /// The RuntimeClass plug-in.
    RuntimeClass,
    /// A mutating webhook.
    Webhook,
}

/// One thing that admission changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutation {
    /// What kind of thing did it.
    pub source: Mutator,
    /// The LimitRange, webhook, account or class, if there is one and the log names it.
    pub name: Option<CompactString>,
    /// The container, if the change is within one.
    pub container: Option<CompactString>,
    /// A path in the PodSpec, else in the object.
    pub field: CompactString,
}

/// One way that admission could have gone.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The version whose rules were followed.
    pub version: Version,
    /// The resources as validation sees them.
    pub validated: Arc<Sizing>,
    /// The resources as stored: a pod is defaulted once more after validation.
    pub stored: Arc<Sizing>,
    /// What admission changed.
    pub mutations: Vec<Mutation>,
}

/// The result of admission.
#[derive(Clone, Debug)]
pub struct Prediction<'a> {
    /// The pod as the first candidate has it.
    pub pod: Tree<'a>,
    /// At least one, the likeliest first.
    pub candidates: Vec<Candidate>,
    /// Whether every webhook's change was in the log and fitted.
    pub exact: bool,
}

/// One setting of everything that the log leaves open.
struct World<'a> {
    version: &'a Version,
    pod_level: bool,
    pod_level_last: bool,
    defaulted_again: bool,
    limit_ranges: &'a [(&'a str, &'a LimitRange)],
}

/// Passes a pod, an object with `metadata` and `spec`, through admission. If the server is known to have `accepted`
/// it, candidates that it would have refused are left out.
pub fn predict<'a>(
    pod: Tree<'a>,
    operation: Operation,
    webhooks: &Webhooks<'a>,
    context: &Context<'a>,
    accepted: bool,
) -> Result<Prediction<'a>, FieldError> {
    let ranges = if operation == Operation::Update { &[][..] } else { &context.limit_ranges };
    let orders = orders(ranges);
    let worlds = worlds(&pod["spec"], operation, context, &orders);
    let mut results: Vec<Prediction<'a>> = Vec::new();
    for (world, pod) in worlds.iter().zip(std::iter::repeat_n(pod, worlds.len())) {
        let result = world.run(pod, operation, webhooks, context)?;
        if !results.iter().any(|known| known.candidates[0].is_like(&result.candidates[0])) {
            results.push(result);
        }
    }
    let passes = |result: &Prediction<'_>| result.candidates[0].could_pass(ranges);
    if accepted && results.len() > 1 && results.iter().any(passes) {
        results.retain(passes);
    }
    let mut first = results.remove(0);
    first.candidates.extend(results.into_iter().flat_map(|result| result.candidates));
    Ok(first)
}

/// The orders in which the LimitRanger may meet the ranges. Each comes first in one, and up to three, all are there.
fn orders<'a>(ranges: &[(&'a str, &'a LimitRange)]) -> Vec<Vec<(&'a str, &'a LimitRange)>> {
    let mut orders = vec![ranges.to_vec()];
    for first in 0..ranges.len() {
        let rotated = [&ranges[first..], &ranges[..first]].concat();
        for order in [rotated.clone(), rotated.into_iter().rev().collect()] {
            if !orders.contains(&order) {
                orders.push(order);
            }
        }
    }
    orders
}

fn worlds<'a>(
    spec: &Tree<'_>,
    operation: Operation,
    context: &Context<'a>,
    orders: &'a [Vec<(&'a str, &'a LimitRange)>],
) -> Vec<World<'a>> {
    let either = |open: bool, usual: bool| if open { vec![usual, !usual] } else { vec![usual] };
    let pod_level = spec.get("resources").is_some();
    let versions = match context.version {
        None if !pod_level => &Version::eras()[..1],
        version => Version::or_eras(version),
    };
    let mut worlds = Vec::new();
    // A request that has pod-level resources came from a server that knows the field.
    for version in versions.iter().filter(|version| context.version.is_some() || version.at_least(1, 32)) {
        let gate_open = pod_level && !version.at_least(1, 34) && context.pod_level_gate.is_none();
        for gate in either(gate_open, context.pod_level_gate.unwrap_or(true)) {
            for pod_level_last in either(pod_level && version.at_least(1, 37), version.at_least(1, 37)) {
                for defaulted_again in either(pod_level && operation == Operation::Template, false) {
                    let world = |order: &'a Vec<_>| World {
                        version,
                        pod_level: gate,
                        pod_level_last,
                        defaulted_again,
                        limit_ranges: order,
                    };
                    worlds.extend(orders.iter().map(world));
                }
            }
        }
    }
    worlds
}

impl World<'_> {
    fn run<'a>(
        &self,
        mut pod: Tree<'a>,
        operation: Operation,
        webhooks: &Webhooks<'a>,
        context: &Context<'a>,
    ) -> Result<Prediction<'a>, FieldError> {
        let (mut mutations, mut exact) = (Vec::new(), webhooks.is_complete());
        // Amounts are worked out here, and written into the pod only when something else is to read it.
        let mut sizing = self.default(spec(&mut pod)?)?;
        // If a webhook changed anything, the built-in plug-ins run once more, and then the webhooks that asked to.
        for round in 0..=u32::from(webhooks.changed_anything()) {
            plugins::limit_ranger(&mut sizing, self.limit_ranges, &mut mutations);
            if !matches!(operation, Operation::Resize | Operation::Update) {
                plugins::on_create((spec(&mut pod)?, &mut sizing), operation, self.version, context, &mut mutations);
            }
            for patch in webhooks.round(round) {
                sizing.write(spec(&mut pod)?);
                exact &= patch.apply(&mut pod, "/spec", &mut mutations);
                sizing = self.default(spec(&mut pod)?)?;
            }
        }
        if self.defaulted_again || self.pod_level_last {
            self.default_amounts(&mut sizing, true);
        }
        let validated = Arc::new(sizing);
        let mut stored = validated.clone();
        if stored.lacks_defaults() {
            self.default_amounts(Arc::make_mut(&mut stored), true);
        }
        stored.write(spec(&mut pod)?);
        let candidate = Candidate { version: self.version.clone(), validated, stored, mutations };
        Ok(Prediction { pod, candidates: vec![candidate], exact })
    }

    /// What decoding does to a spec.
    fn default(&self, spec: &mut Tree<'_>) -> Result<Sizing, FieldError> {
        defaults::pod(spec, self.version);
        if !self.pod_level {
            spec.remove("resources");
        }
        let mut sizing = Sizing::of(spec)?;
        self.default_amounts(&mut sizing, !self.pod_level_last);
        Ok(sizing)
    }

    fn default_amounts(&self, sizing: &mut Sizing, with_pod_level: bool) {
        sizing.default_requests();
        if with_pod_level {
            sizing.default_pod_level(self.version, self.pod_level_last);
        }
    }
}

fn spec<'p, 'a>(pod: &'p mut Tree<'a>) -> Result<&'p mut Tree<'a>, FieldError> {
    pod.get_mut("spec").filter(|spec| spec.is_object()).ok_or_else(|| FieldError::new("", "expected an object"))
}

impl Candidate {
    fn is_like(&self, other: &Self) -> bool {
        (&self.version, &self.validated, &self.stored) == (&other.version, &other.validated, &other.stored)
    }

    /// Whether the values that LimitRanges chose let the pod pass.
    fn could_pass(&self, ranges: &[(&str, &LimitRange)]) -> bool {
        let ordered = self.validated.containers.iter().map(|container| &container.resources).all(|resources| {
            let within = |(name, limit): (&CompactString, _)| resources.side(Side::Request).get(name) <= Some(limit);
            resources.side(Side::Limit).iter().filter(|(name, _)| can_overcommit(name)).all(within)
        });
        ordered && ranges.iter().all(|(_, range)| range.breaches(&self.validated).is_empty())
    }
}
