//! A pipeline file's changes to the catalogue.

use std::collections::BTreeMap;

use podtrail_kube::sysctl::Pattern;
use serde::Deserialize;

use crate::object::{deletion_cost_invalid, inert_annotation, storage_class_conflict};
use crate::sidecar::injector::Injector;
use crate::{CHECKS, Check, Severity, sysctl};

/// The `checks` section of a pipeline file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    /// Severities in place of the checks' own.
    severity: Option<BTreeMap<CheckId, Severity>>,
    /// Checks that do not run.
    disabled: Vec<CheckId>,
    /// The unsafe sysctls that every cluster's nodes allow.
    allowed_unsafe_sysctls: Vec<Pattern>,
    /// Namespaces that must not be deleted, besides the built-in ones.
    protected_namespaces: Vec<String>,
    /// More injectors. One with a built-in one's name replaces it.
    injectors: Vec<Injector>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct CheckId(&'static str);

impl<'de> Deserialize<'de> for CheckId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Check::find(&String::deserialize(deserializer)?).map(|check| Self(check.id)).map_err(serde::de::Error::custom)
    }
}

impl Config {
    /// Whether the check runs.
    pub fn is_enabled(&self, check: &Check) -> bool {
        !self.disabled.contains(&CheckId(check.id))
    }

    /// The severity that all of the check's findings get in place of their own.
    pub fn severity(&self, check: &Check) -> Option<Severity> {
        self.severity.as_ref()?.get(&CheckId(check.id)).copied()
    }

    pub(crate) fn enabled(&self) -> Vec<(&'static Check, Option<Severity>)> {
        CHECKS.iter().filter(|check| self.is_enabled(check)).map(|check| (*check, self.severity(check))).collect()
    }

    pub(crate) fn rules(&self, also_allowed: &[Pattern]) -> Rules {
        let mut injectors = Injector::built_in();
        injectors.retain(|built_in| self.injectors.iter().all(|own| !own.name.eq_ignore_ascii_case(&built_in.name)));
        injectors.extend_from_slice(&self.injectors);
        let allowed_sysctls = [&self.allowed_unsafe_sysctls, also_allowed].concat();
        Rules { allowed_sysctls, protected_namespaces: self.protected_namespaces.clone(), injectors }
    }
}

/// The settings that checks read, for one cluster.
#[derive(Debug)]
pub(crate) struct Rules {
    allowed_sysctls: Vec<Pattern>,
    pub(crate) protected_namespaces: Vec<String>,
    pub(crate) injectors: Vec<Injector>,
}

impl Rules {
    pub(crate) fn allows(&self, sysctl: &str) -> bool {
        self.allowed_sysctls.iter().any(|pattern| pattern.allows(sysctl))
    }

    /// The keys of the annotations, labels and volume attributes that checks read.
    pub(crate) fn watched(&self) -> Vec<String> {
        let single =
            [deletion_cost_invalid::ANNOTATION, storage_class_conflict::ANNOTATION, "bucketName", "sharedMount"];
        let fixed = sysctl::ANNOTATIONS.into_iter().chain(inert_annotation::WATCHED).chain(single);
        fixed.chain(self.injectors.iter().flat_map(Injector::keys)).map(str::to_owned).collect()
    }
}
