//! Which requests a rule applies to: Kubernetes' own way of choosing them, and what Kyverno and Gatekeeper add to it.

use std::sync::Arc;

use podtrail_kube::{REDACTED, Tree, is_copy_of_object};
use wildmatch::WildMatch;

use super::matching::{LabelSelector, Match, MatchResources, Target};
use super::request::{Details, Known, Request};
use crate::expression::{Reads, UNKNOWN};

/// In each pattern, `*` stands for any characters and `?` for one.
#[derive(Clone, Debug)]
pub(super) enum Filter {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    Resources(Arc<MatchResources>),
    /// The object's namespace, or a Namespace's own name, fits a pattern. It is empty for any other object.
    Namespace(Vec<String>),
    /// The object's name, or without one its `generateName`, fits a pattern.
    Name(Vec<String>),
    /// The object's labels.
    Labels(LabelSelector),
    /// The object's `labels` or `annotations` have an entry whose key and value fit these patterns.
    Entry {
        map: &'static str,
        key: String,
        value: String,
    },
    /// The string at a path in the object fits a pattern. Where there is none, `default` must, and
    /// without that Kyverno's versions differ.
    Field {
        path: Vec<String>,
        default: Option<String>,
        patterns: Vec<String>,
    },
    /// The user's `username`, or one of their `groups`, fits the pattern.
    User {
        field: &'static str,
        pattern: String,
    },
    /// Something that no log shows, such as the user's roles.
    Unknown,
}

impl From<MatchResources> for Filter {
    fn from(resources: MatchResources) -> Self {
        Self::Resources(resources.into())
    }
}

impl Filter {
    pub(super) fn negated(self) -> Self {
        Self::Not(self.into())
    }

    pub(super) fn matches(&self, request: &Request<'_>, details: &dyn Details) -> Match {
        self.fold(&|leaf| leaf.matches_alone(request, details))
    }

    /// Whether it matches, going by the request's operation and resource alone.
    pub(super) fn by_rules(&self, request: &Request<'_>) -> Match {
        let by_rules = |leaf: &Self| match leaf {
            Self::Resources(resources) if resources.has_selector() => resources.by_rules(request).min(Match::Maybe),
            Self::Resources(resources) => resources.by_rules(request),
            _ => Match::Maybe,
        };
        self.fold(&by_rules)
    }

    fn fold(&self, leaf: &impl Fn(&Self) -> Match) -> Match {
        match self {
            Self::All(filters) => filters.iter().fold(Match::Yes, |all, filter| all.and(|| filter.fold(leaf))),
            Self::Any(filters) => any(filters.iter().map(|filter| filter.fold(leaf))),
            Self::Not(filter) => filter.fold(leaf).not(),
            _ => leaf(self),
        }
    }

    pub(super) fn reads(&self) -> Reads {
        match self {
            Self::All(filters) | Self::Any(filters) => filters.iter().map(Self::reads).fold(Reads::Object, Reads::max),
            Self::Not(filter) => filter.reads(),
            Self::User { .. } => Reads::Request,
            _ => Reads::Object,
        }
    }

    /// The kinds of request outside which it matches nothing. None if it does not say.
    pub(super) fn targets(&self) -> Option<Vec<Target<'_>>> {
        let is_broad = |targets: &Vec<Target<'_>>| targets.iter().any(|target| target.resource == "*");
        match self {
            Self::All(filters) => filters.iter().filter_map(Self::targets).min_by_key(is_broad),
            Self::Any(filters) => filters.iter().map(Self::targets).collect::<Option<Vec<_>>>().map(|all| all.concat()),
            Self::Resources(resources) => resources.has_rules().then(|| resources.targets()),
            _ => None,
        }
    }

    fn matches_alone(&self, request: &Request<'_>, details: &dyn Details) -> Match {
        let object = || if let Known::Absent = details.object() { details.old_object() } else { details.object() };
        let at = |path: &[&str]| {
            path.iter().try_fold(object().json()?, |parent, key| known(parent).map(|it| &it[key])).and_then(known)
        };
        let fits_any = |patterns: &[String], text: &str| any(patterns.iter().map(|pattern| fits(pattern, text)));
        let matched = match self {
            Self::Resources(resources) => Some(resources.matches(request, details)),
            Self::Namespace(patterns) => Some(fits_any(patterns, request.namespace)),
            Self::Name(patterns) => {
                let of_object =
                    || at(&["metadata", "name"])?.as_str().or_else(|| at(&["metadata", "generateName"])?.as_str());
                request.name.filter(|name| !name.is_empty()).or_else(of_object).map(|name| fits_any(patterns, name))
            }
            Self::Labels(selector) => Some(selector.selects_object(object())),
            Self::Entry { map, key, value } => at(&["metadata", map]).map(|entries| {
                let is_lost = *map == "annotations" && is_copy_of_object(key) && matches!(object(), Known::Partly(_));
                let each = entries.fields().map(|(own, text)| fits(key, own).and(|| fits(value, text.text())));
                any(each.chain(is_lost.then_some(Match::Maybe)))
            }),
            Self::Field { path, default, patterns } => {
                at(&path.iter().map(String::as_str).collect::<Vec<_>>()).map(|found| match found {
                    Tree::Text(text) if !text.is_empty() => fits_any(patterns, text),
                    Tree::Text(_) | Tree::Null => default.as_ref().map_or(Match::Maybe, |it| fits_any(patterns, it)),
                    _ => Match::Maybe,
                })
            }
            Self::User { field, pattern } => {
                known(&details.user_info()).and_then(|user| known(&user[field])).map(|own| {
                    any(own.items().iter().chain([own]).filter_map(Tree::as_str).map(|name| fits(pattern, name)))
                })
            }
            Self::All(_) | Self::Any(_) | Self::Not(_) | Self::Unknown => None,
        };
        matched.unwrap_or(Match::Maybe)
    }
}

fn known<'t, 'a>(json: &'t Tree<'a>) -> Option<&'t Tree<'a>> {
    Some(json).filter(|json| json.as_str() != Some(UNKNOWN))
}

fn any(matches: impl Iterator<Item = Match>) -> Match {
    matches.max().unwrap_or(Match::No)
}

/// Of a text that is known only in part, the start may decide.
pub(super) fn fits(pattern: &str, text: &str) -> Match {
    let Some((start, _)) = text.split_once(REDACTED).or_else(|| text.split_once(UNKNOWN)) else {
        return if pattern.contains(['*', '?']) { WildMatch::new(pattern).matches(text) } else { pattern == text }
            .into();
    };
    let literal = pattern.split(['*', '?']).next().unwrap_or_default();
    match &pattern[literal.len()..] {
        "*" if start.starts_with(literal) && text != UNKNOWN => Match::Yes,
        _ if start.starts_with(literal) || literal.starts_with(start) => Match::Maybe,
        _ => Match::No,
    }
}
