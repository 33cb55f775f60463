//! Files to compiled policies.

use std::collections::{BTreeMap, HashSet};
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::document::{LoadError, PolicyFile, Problem};
use super::policy::Policy;
use super::{gatekeeper, kyverno, native};

/// Policies that are ready to judge.
#[derive(Debug, Default)]
pub struct Policies {
    policies: Vec<Policy>,
    warnings: Vec<String>,
    canonical: String,
}

// Nothing in them changes after loading. Only the `cel` crate's trait objects hide that.
impl UnwindSafe for Policies {}
impl RefUnwindSafe for Policies {}

impl Policies {
    /// Compiles the ValidatingAdmissionPolicies, Kyverno policies and Gatekeeper constraints in these files. Any other
    /// object in them can be a parameter object, or define one's kind.
    pub fn load(files: &[PolicyFile]) -> Result<Self, LoadError> {
        let (mut documents, mut left_out, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for file in files {
            let own = file.documents()?;
            left_out.extend(own.is_empty().then_some(&*file.name));
            documents.extend(own);
        }
        if !left_out.is_empty() {
            warnings.push(format!("there is no Kubernetes object in {}", listed(&left_out)));
        }
        let mut texts = HashSet::new();
        documents.retain(|document| texts.insert(document.json.to_json()));
        documents.sort_by(|a, b| (a.kind(), a.name(), a.namespace()).cmp(&(b.kind(), b.name(), b.namespace())));

        let mut by_name = BTreeMap::<String, Policy>::new();
        for load in [native::load, kyverno::load, gatekeeper::load] {
            for policy in load(&documents, &mut warnings)? {
                let Some(first) = by_name.get_mut(&policy.name) else {
                    by_name.insert(policy.name.clone(), policy);
                    continue;
                };
                let (origin, name, other) = (&policy.origin, &policy.name, &first.origin);
                warnings
                    .push(format!("{origin}: the policy at {other} is also called {name}; both apply, as one check"));
                first.merge(policy);
            }
        }
        if by_name.is_empty() {
            return Err(Problem::NoPolicy.at(listed(&files.iter().map(|file| &*file.name).collect::<Vec<_>>())));
        }
        let texts: Vec<_> = documents.iter().map(|document| document.json.to_json()).collect();
        Ok(Self { policies: by_name.into_values().collect(), warnings, canonical: format!("[{}]", texts.join(",")) })
    }

    /// The policies, by name. Some may not be judged: see [`Policy::not_judged`].
    pub fn all(&self) -> &[Policy] {
        &self.policies
    }

    /// What a cluster would take, and is unlikely to do what its author wants.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Their documents as one text, which does not depend on the files' names or layout.
    pub fn canonical(&self) -> &str {
        &self.canonical
    }
}

/// The first few names.
fn listed(names: &[&str]) -> String {
    match names.split_at_checked(3) {
        Some((first, others @ [_, _, ..])) => format!("{} and {} other files", first.join(", "), others.len()),
        _ => names.join(", "),
    }
}
