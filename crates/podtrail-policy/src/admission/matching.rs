//! Which requests a policy or a binding applies to.

use std::fmt;

use podtrail_kube::Labels;
use serde::{Deserialize, Deserializer};

use super::request::{Details, Known, Operation, Request};
use crate::expression::REDACTED;

/// The label that the server gives every namespace.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// For a field that may be left blank, which the server takes as absent.
pub(super) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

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

    fn not(self) -> Self {
        if self == Self::Maybe { self } else { (self == Self::No).into() }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub(super) struct MatchResources {
    #[serde(deserialize_with = "or_default")]
    namespace_selector: LabelSelector,
    #[serde(deserialize_with = "or_default")]
    object_selector: LabelSelector,
    #[serde(deserialize_with = "or_default")]
    resource_rules: Vec<Rule>,
    #[serde(deserialize_with = "or_default")]
    exclude_resource_rules: Vec<Rule>,
    #[serde(deserialize_with = "or_default")]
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
struct Rule {
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    operations: Vec<Operations>,
    resources: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    resource_names: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    scope: ResourceScope,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Operations {
    Create,
    Update,
    Delete,
    Connect,
    #[serde(rename = "*")]
    All,
}

impl Operations {
    fn has(self, operation: Operation) -> bool {
        match self {
            Self::Create => operation == Operation::Create,
            Self::Update => operation == Operation::Update,
            Self::Delete => operation == Operation::Delete,
            Self::Connect => operation == Operation::Connect,
            Self::All => true,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
enum ResourceScope {
    Cluster,
    Namespaced,
    #[default]
    #[serde(rename = "*")]
    Both,
}

/// One kind of request that a policy's rules name. A group or a resource can be `*`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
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
    pub(super) fn targets(&self) -> Vec<Target<'_>> {
        let mut targets = Vec::new();
        for rule in &self.resource_rules {
            for operation in Operation::ALL.into_iter().filter(|operation| rule.has(*operation)) {
                for group in &rule.api_groups {
                    let resources = rule.resources.iter().map(|resource| split(resource));
                    targets.extend(resources.map(|(resource, subresource)| Target {
                        operation,
                        group,
                        resource,
                        subresource,
                    }));
                }
            }
        }
        targets
    }

    /// By the rules alone. Having none matches everything.
    pub(super) fn by_rules(&self, request: &Request<'_>) -> Match {
        let any = |rules: &[Rule]| rules.iter().map(|rule| rule.matches(request, self.match_policy)).max();
        let included = any(&self.resource_rules).unwrap_or(Match::Yes);
        included.and(|| any(&self.exclude_resource_rules).unwrap_or(Match::No).not())
    }

    pub(super) fn matches(&self, request: &Request<'_>, details: &dyn Details) -> Match {
        self.by_rules(request).and(|| self.by_namespace(request, details)).and(|| self.by_object(details))
    }

    fn by_namespace(&self, request: &Request<'_>, details: &dyn Details) -> Match {
        let selector = &self.namespace_selector;
        if request.is_for_namespace() && request.subresource.is_empty() && request.operation != Operation::Delete {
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

impl Rule {
    fn has(&self, operation: Operation) -> bool {
        self.operations.iter().any(|operations| operations.has(operation))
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
        } else if request.has_one_version() || (version.is_some() && policy == MatchPolicy::Exact) {
            Match::No
        } else {
            // The server would convert the object, if it serves the listed version too.
            Match::Maybe
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub(super) struct LabelSelector {
    match_labels: Labels,
    #[serde(deserialize_with = "or_default")]
    match_expressions: Vec<Requirement>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default, deserialize_with = "or_default")]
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
