//! Kubernetes' own way of choosing requests: rules about resources, and label selectors.

use std::fmt;

use podtrail_kube::{Labels, REDACTED, names};
use serde::Deserialize;
use strum::IntoEnumIterator;

use super::request::Operation::{Connect, Create, Delete, Update};
use super::request::{Details, Known, Operation, Request, WORKLOADS};

/// The label that the server gives every namespace.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Whether something matches. `min` is "and", and `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

impl Match {
    pub(super) fn and(self, other: impl FnOnce() -> Self) -> Self {
        if self == Self::No { self } else { self.min(other()) }
    }

    pub(super) fn not(self) -> Self {
        if self == Self::Maybe { self } else { (self == Self::No).into() }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub(super) struct MatchResources {
    namespace_selector: LabelSelector,
    object_selector: LabelSelector,
    resource_rules: Vec<ResourceRule>,
    exclude_resource_rules: Vec<ResourceRule>,
    match_policy: MatchPolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
enum MatchPolicy {
    Exact,
    #[default]
    Equivalent,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ResourceRule {
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    operations: Vec<Operations>,
    resources: Vec<String>,
    #[serde(default)]
    resource_names: Vec<String>,
    #[serde(default)]
    scope: ResourceScope,
}

/// An item of a rule's `operations`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum Operations {
    One(Operation),
    All,
}

impl Operations {
    pub(super) const WRITES: [Self; 2] = [Self::One(Create), Self::One(Update)];
    pub(super) const ALL_BUT_DELETE: [Self; 3] = [Self::One(Create), Self::One(Update), Self::One(Connect)];
}

impl TryFrom<String> for Operations {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let expected = "expected one of `CREATE`, `UPDATE`, `DELETE`, `CONNECT`, `*`";
        if name == "*" { Ok(Self::All) } else { name.parse().map(Self::One).or(Err(expected)) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(super) enum ResourceScope {
    Cluster,
    Namespaced,
    #[default]
    #[serde(rename = "*")]
    Both,
}

/// One kind of request that a policy's rules name. A group or a resource can be `*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target<'a> {
    /// The operation.
    pub operation: Operation,
    /// Empty for the core group.
    pub group: &'a str,
    /// The plural.
    pub resource: &'a str,
    /// Empty for the object itself.
    pub subresource: &'a str,
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.resource)?;
        for (separator, part) in [('.', self.group), ('/', self.subresource)] {
            if !part.is_empty() {
                write!(f, "{separator}{part}")?;
            }
        }
        Ok(())
    }
}

impl MatchResources {
    pub(super) fn of_rules(resource_rules: Vec<ResourceRule>) -> Self {
        Self { resource_rules, match_policy: MatchPolicy::Exact, ..Self::default() }
    }

    pub(super) fn selecting(self, namespace_selector: LabelSelector, object_selector: LabelSelector) -> Self {
        Self { namespace_selector, object_selector, ..self }
    }

    pub(super) fn has_rules(&self) -> bool {
        !self.resource_rules.is_empty()
    }

    pub(super) fn has_selector(&self) -> bool {
        !(self.namespace_selector.is_empty() && self.object_selector.is_empty())
    }

    /// The same for these pod controllers, if it matches just pods, and all that a namespace has.
    pub(super) fn for_controllers(&self, controllers: &[&str]) -> Option<Self> {
        let [rule] = &self.resource_rules[..] else { return None };
        let is_plain =
            self.object_selector.is_empty() && self.exclude_resource_rules.is_empty() && rule.resource_names.is_empty();
        let is_pods = rule.api_groups == [""] && rule.api_versions == ["v1"] && rule.resources == ["pods"];
        let chosen = WORKLOADS.iter().filter(|(_, resource)| controllers.contains(resource));
        let rules = chosen
            .map(|(group, resource)| ResourceRule::new(group, "*", vec![(*resource).to_owned()], &rule.operations));
        let generated =
            Self::of_rules(rules.collect()).selecting(self.namespace_selector.clone(), LabelSelector::default());
        (is_plain && is_pods && !controllers.is_empty()).then_some(generated)
    }

    pub(super) fn targets(&self) -> Vec<Target<'_>> {
        let mut targets = Vec::new();
        for rule in &self.resource_rules {
            for operation in Operation::iter().filter(|operation| rule.has(*operation)) {
                for (resource, subresource) in rule.resources.iter().map(|resource| split(resource)) {
                    // Only some subresources are connected to.
                    if operation != Connect || subresource == "*" || names::CONNECTING.contains(&subresource) {
                        let target = |group| Target { operation, group, resource, subresource };
                        targets.extend(rule.api_groups.iter().map(String::as_str).map(target));
                    }
                }
            }
        }
        targets
    }

    /// By the rules alone. Having none matches everything.
    pub(super) fn by_rules(&self, request: &Request<'_>) -> Match {
        let any = |rules: &[ResourceRule]| rules.iter().map(|rule| rule.matches(request, self.match_policy)).max();
        let included = any(&self.resource_rules).unwrap_or(Match::Yes);
        included.and(|| any(&self.exclude_resource_rules).unwrap_or(Match::No).not())
    }

    pub(super) fn matches(&self, request: &Request<'_>, details: &dyn Details) -> Match {
        self.by_rules(request).and(|| self.by_namespace(request, details)).and(|| self.by_object(details))
    }

    fn by_namespace(&self, request: &Request<'_>, details: &dyn Details) -> Match {
        let selector = &self.namespace_selector;
        if request.is_for_namespace() && request.subresource.is_empty() && request.operation != Delete {
            return if selector.is_empty() { Match::Yes } else { selector.selects_object(details.object()) };
        }
        if request.namespace.is_empty() {
            return Match::Yes;
        }
        selector.selects(|key| match key {
            NAME_LABEL => Some(Some(request.namespace)),
            _ => request.namespace_labels.map(|labels| labels.get(key)),
        })
    }

    fn by_object(&self, details: &dyn Details) -> Match {
        let selector = &self.object_selector;
        match if selector.is_empty() { Match::Yes } else { selector.selects_object(details.object()) } {
            Match::Yes => Match::Yes,
            new => new.max(selector.selects_object(details.old_object())),
        }
    }
}

/// `pods/exec` as its resource and subresource.
fn split(resource: &str) -> (&str, &str) {
    resource.split_once('/').unwrap_or((resource, ""))
}

impl ResourceRule {
    fn new(group: &str, version: &str, resources: Vec<String>, operations: &[Operations]) -> Self {
        let (api_groups, api_versions, operations) = (vec![group.into()], vec![version.into()], operations.to_vec());
        Self { api_groups, api_versions, operations, resources, resource_names: Vec::new(), scope: ResourceScope::Both }
    }

    /// A rule for those subresources of a kind, where the empty one is the object itself. A request names only its
    /// resource, so that is taken to be the kind's usual plural, or the kind itself if that reads as a plural already.
    pub(super) fn of_kind(
        group: &str,
        version: &str,
        kind: &str,
        subresources: &[&str],
        operations: &[Operations],
    ) -> Self {
        let (lower, plural) =
            (kind.to_ascii_lowercase(), if kind == "*" { kind.to_owned() } else { names::plural(kind) });
        let built_in = WORKLOADS.iter().find(|(_, resource)| group == "*" && *resource == plural);
        let unchanged =
            Some(&lower).filter(|lower| lower.ends_with('s') && !lower.ends_with("ss") && **lower != plural);
        let resources = [&plural].into_iter().chain(unchanged).flat_map(|resource| {
            subresources.iter().map(move |it| if it.is_empty() { resource.clone() } else { format!("{resource}/{it}") })
        });
        Self::new(built_in.map_or(group, |(group, _)| group), version, resources.collect(), operations)
    }

    pub(super) fn within(self, scope: ResourceScope) -> Self {
        Self { scope, ..self }
    }

    fn has(&self, operation: Operation) -> bool {
        self.operations.contains(&Operations::All) || self.operations.contains(&Operations::One(operation))
    }

    fn matches(&self, request: &Request<'_>, policy: MatchPolicy) -> Match {
        let fits = |pattern: &str, name: &str| pattern == name || pattern == "*";
        let mut resources = self.resources.iter().map(|resource| split(resource));
        let addressed = self.has(request.operation)
            && self.api_groups.iter().any(|group| fits(group, request.group))
            && resources.any(|(resource, sub)| fits(resource, request.resource) && fits(sub, request.subresource))
            && self.scope != if request.is_namespaced() { ResourceScope::Cluster } else { ResourceScope::Namespaced };
        let named = || match request.name {
            _ if self.resource_names.is_empty() => Match::Yes,
            Some(name) => self.resource_names.iter().any(|listed| listed == name).into(),
            None => Match::Maybe,
        };
        Match::from(addressed).and(named).and(|| self.by_version(request, policy))
    }

    fn by_version(&self, request: &Request<'_>, policy: MatchPolicy) -> Match {
        let version = request.known_version();
        if self.api_versions.iter().any(|listed| listed == "*" || Some(listed.as_str()) == version) {
            Match::Yes
        } else if version.is_some() && policy == MatchPolicy::Exact {
            Match::No
        } else if request.has_one_version() {
            self.api_versions.iter().any(|listed| listed == "v1").into()
        } else {
            // The server would convert the object, if it serves the listed version too.
            Match::Maybe
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub(super) struct LabelSelector {
    pub(super) match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// `label` gives none if it is not known, and else the label's value if there is one.
    fn selects<'v>(&self, label: impl Fn(&str) -> Option<Option<&'v str>>) -> Match {
        // No valid label has brackets, so the mark cannot be forged.
        let label = |key: &str| label(key).filter(|value| *value != Some(REDACTED));
        let equalities = self.match_labels.iter().map(|(key, wanted)| label(key).map(|value| value == Some(wanted)));
        let requirements = self.match_expressions.iter().map(|Requirement { key, operator, values }| {
            let value = label(key)?;
            let listed = values.iter().any(|listed| Some(listed.as_str()) == value);
            Some(match operator {
                Operator::In => listed,
                Operator::NotIn => !listed,
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
            })
        });
        equalities.chain(requirements).map(|holds| holds.map_or(Match::Maybe, Match::from)).min().unwrap_or(Match::Yes)
    }

    pub(super) fn selects_object(&self, object: Known<'_>) -> Match {
        if matches!(object, Known::Absent) {
            return Match::No;
        }
        // In place of labels that are not known stands a string.
        let labels = object.json().map(|json| &json["metadata"]["labels"]).filter(|labels| labels.as_str().is_none());
        self.selects(|key| Some(labels?[key].as_str()))
    }
}
