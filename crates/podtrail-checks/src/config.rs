//! A pipeline file's changes to the catalogue.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use podtrail_kube::sysctl::Pattern;
use podtrail_policy::admission::Policies;
use podtrail_policy::security::ANNOTATION_PREFIXES;
use podtrail_state::Declared;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::check::Enabled;
use crate::injector::Injector;
use crate::lookup::{self, UnknownCheck};
use crate::object::{deletion_cost_invalid, storage_class_conflict};
use crate::policy::{self, Loaded};
use crate::{BadSeverity, Catalogue, Check, PodSecurity, Rules, Severity, sysctl};

/// The `checks` section of a pipeline file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// Which Pod Security Standard applies.
    pub(crate) pod_security: Option<PodSecurity>,
    /// The files and folders with policies.
    #[serde(skip_serializing)]
    policies: Option<Vec<PathBuf>>,
    #[serde(skip)]
    pub(crate) is_for_scan: bool,
    #[serde(skip)]
    pub(crate) loaded: Loaded,
    #[serde(skip)]
    catalogue: OnceLock<Arc<Catalogue>>,
}

/// The ID of a check that podtrail comes with, or of a policy, whose file has not been read yet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct CheckId(String);

impl TryFrom<String> for CheckId {
    type Error = UnknownCheck;

    fn try_from(text: String) -> Result<Self, UnknownCheck> {
        let id = text.trim().to_ascii_lowercase();
        if !id.starts_with(policy::PREFIX) {
            lookup::find(Check::all(), &id)?;
        }
        Ok(Self(id))
    }
}

impl Config {
    /// Whether the check runs.
    pub fn is_enabled(&self, check: &Check) -> bool {
        !self.disables(check.id)
    }

    /// The severity that all of the check's findings get in place of their own.
    pub fn severity(&self, check: &Check) -> Option<Severity> {
        self.severity_of(check.id)
    }

    /// Whether `disabled` names the check with this ID.
    pub fn disables(&self, id: &str) -> bool {
        self.disabled.iter().any(|disabled| disabled.0 == id)
    }

    /// The severity that `severity` gives the check with this ID.
    pub fn severity_of(&self, id: &str) -> Option<Severity> {
        self.severities().find(|(named, _)| *named == id).map(|(_, severity)| severity)
    }

    /// The IDs in `disabled`.
    pub fn disabled(&self) -> impl Iterator<Item = &str> {
        self.disabled.iter().map(|id| id.0.as_str())
    }

    /// The IDs in `severity`, each with its severity.
    pub fn severities(&self) -> impl Iterator<Item = (&str, Severity)> {
        self.severity.iter().flatten().map(|(id, severity)| (id.0.as_str(), *severity))
    }

    /// The paths in `policies`. They have no effect until they are read and given to [`Self::with_policies`].
    pub fn policy_files(&self) -> &[PathBuf] {
        self.policies.as_deref().unwrap_or_default()
    }

    /// The same, with a check for each of these policies.
    pub fn with_policies(self, policies: Policies) -> Result<Self, BadSeverity> {
        Ok(Self { loaded: Loaded::new(policies)?, catalogue: OnceLock::new(), ..self })
    }

    /// The same, with this in place of `pod_security`.
    pub fn with_pod_security(self, choice: PodSecurity) -> Self {
        Self { pod_security: Some(choice), catalogue: OnceLock::new(), ..self }
    }

    /// The same for manifests that are yet to be applied. Each namespace's `enforce` label holds too, and a policy that
    /// passes a workload also judges the pod that it would give.
    pub fn for_scan(self) -> Self {
        Self { is_for_scan: true, catalogue: OnceLock::new(), ..self }
    }

    /// The same, without Pod Security and policies.
    pub fn without_added_rules(self) -> Self {
        let (pod_security, is_for_scan, policies, loaded, catalogue) = Default::default();
        Self { pod_security, is_for_scan, policies, loaded, catalogue, ..self }
    }

    /// The checks that these settings give. It is built once.
    pub fn catalogue(&self) -> &Arc<Catalogue> {
        self.catalogue.get_or_init(|| Arc::new(Catalogue::new(self)))
    }

    /// The free text that built-in checks and injectors read. Disabled checks count, so that a recheck can enable them.
    pub fn declared(&self) -> Declared {
        let injectors = &self.catalogue().rules.injectors;
        let of_objects = [deletion_cost_invalid::ANNOTATION, storage_class_conflict::ANNOTATION];
        let built_in = sysctl::ANNOTATIONS.into_iter().chain(of_objects).chain(ANNOTATION_PREFIXES);
        Declared {
            keys: built_in.map(str::to_owned).chain(injectors.iter().flat_map(Injector::keys).cloned()).collect(),
            command_texts: injectors.iter().flat_map(Injector::command_texts).cloned().collect(),
        }
    }

    /// A digest of the release and of everything here that can change a finding. It is the same in every process.
    pub fn fingerprint(&self) -> String {
        let catalogue = self.catalogue();
        let enabled = catalogue.checks().iter().filter_map(|check| self.enable(check));
        let checks: Vec<_> = enabled.map(|Enabled { check, severity }| (check.id, check.severity, severity)).collect();
        let rules =
            (env!("CARGO_PKG_VERSION"), checks, &catalogue.rules, self.pod_security, self.loaded.policies.canonical());
        format!("{:032x}", xxh3_128(format!("{rules:?}").as_bytes()))
    }

    /// None for a check that is switched off.
    pub(crate) fn enable(&self, check: &'static Check) -> Option<Enabled> {
        self.is_enabled(check).then(|| self.regardless(check))
    }

    pub(crate) fn rules(&self) -> Rules {
        let mut injectors = Injector::built_in();
        injectors.retain(|built_in| self.injectors.iter().all(|own| !own.name.eq_ignore_ascii_case(&built_in.name)));
        injectors.extend_from_slice(&self.injectors);
        Rules {
            allowed_sysctls: self.allowed_unsafe_sysctls.clone(),
            protected_namespaces: self.protected_namespaces.as_slice().into(),
            injectors: injectors.into(),
        }
    }
}
