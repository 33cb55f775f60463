//! The checks of one run.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use podtrail_state::Forecast;
use quick_cache::sync::Cache;

use crate::check::Enabled;
use crate::finding::under_each;
use crate::lookup::{self, UnknownCheck};
use crate::{CHECKS, Check, Finding, Reads, Rules, Sizes, Test};

/// How many specs' findings are kept, for all clusters together.
const CACHED_SPECS: usize = 4096;

/// The built-in table with a pipeline file's changes. Every cluster's [`crate::Checker`] shares it, and its cache.
#[derive(Debug)]
pub struct Catalogue {
    checks: Vec<&'static Check>,
    pub(crate) added: Vec<String>,
    pub(crate) disabled: Vec<String>,
    pub(crate) on_events: Vec<Enabled>,
    pub(crate) on_pods: Vec<Enabled>,
    on_specs: Vec<Enabled>,
    pub(crate) rules: Rules,
    /// The findings of `on_specs`, by forecast and by whether the server accepted the pod.
    by_spec: Cache<(u128, bool), Arc<[Arc<Finding>]>>,
}

// Only the cache changes, and it holds whole results of pure functions.
impl UnwindSafe for Catalogue {}
impl RefUnwindSafe for Catalogue {}

impl Catalogue {
    /// `enable` gives none for a check that is switched off.
    pub(crate) fn new(rules: Rules, enable: impl Fn(&'static Check) -> Option<Enabled>) -> Self {
        let mut catalogue = Self {
            checks: CHECKS.to_vec(),
            added: Vec::new(),
            disabled: Vec::new(),
            on_events: Vec::new(),
            on_pods: Vec::new(),
            on_specs: Vec::new(),
            rules,
            by_spec: Cache::new(CACHED_SPECS),
        };
        for &check in CHECKS {
            match (enable(check), check.test) {
                (None, _) => catalogue.disabled.push(check.id.to_owned()),
                (Some(enabled), Test::Event(_)) => catalogue.on_events.push(enabled),
                (Some(enabled), _) if check.reads() == Reads::Spec => catalogue.on_specs.push(enabled),
                (Some(enabled), _) => catalogue.on_pods.push(enabled),
            }
        }
        catalogue
    }

    /// The built-in checks, then the `security.*` and `policy.*` ones that were asked for. Some may be switched off.
    pub fn checks(&self) -> &[&'static Check] {
        &self.checks
    }

    /// The one of [`Self::checks`] or [`Check::all`] with that ID.
    pub fn find(&self, id: &str) -> Result<&'static Check, UnknownCheck> {
        lookup::find(self.checks.iter().copied().chain(Check::all()), id)
    }

    /// The findings of the checks that read only the spec.
    pub(crate) fn check_spec(&self, forecast: &Forecast, accepted: bool) -> Arc<[Arc<Finding>]> {
        let key = (forecast.id, accepted);
        if let Some(found) = self.by_spec.get(&key) {
            return found;
        }
        let mut found = Vec::new();
        for &enabled in &self.on_specs {
            let (test, validated) = match enabled.check.test {
                Test::Resources(test) => (test, false),
                Test::Refusal(test) if !accepted => (test, true),
                _ => continue,
            };
            let each = |candidate: &_, findings: &mut _| test(&Sizes::new(forecast, candidate, validated), findings);
            under_each(enabled, &forecast.candidates, each, &mut found);
        }
        let found: Arc<[_]> = found.into();
        self.by_spec.insert(key, found.clone());
        found
    }
}
