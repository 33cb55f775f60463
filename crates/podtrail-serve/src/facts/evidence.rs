//! How well the log showed what was written.

use podtrail_state::Change;

/// How much the log showed of some specs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Evidence {
    pub(crate) specs: u64,
    pub(crate) bodiless: u64,
    pub(crate) nameless: u64,
    pub(crate) rebuilt: u64,
    pub(crate) observed: u64,
    pub(crate) unversioned: u64,
}

impl Evidence {
    /// Of one revision, from those of its columns.
    pub(super) fn of(change: Change, name: &str, evidence: &str, kubernetes_version: &str) -> Self {
        Self {
            specs: 1,
            bodiless: (evidence == "metadata").into(),
            nameless: name.is_empty().into(),
            rebuilt: (evidence == "reconstructed").into(),
            observed: (change == Change::Observed).into(),
            unversioned: kubernetes_version.is_empty().into(),
        }
    }

    /// Whether the log has a spec that a check could read. Without one, having no violations says nothing.
    pub(crate) fn was_judged(self) -> bool {
        self.specs > self.bodiless
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            specs: self.specs + other.specs,
            bodiless: self.bodiless + other.bodiless,
            nameless: self.nameless + other.nameless,
            rebuilt: self.rebuilt + other.rebuilt,
            observed: self.observed + other.observed,
            unversioned: self.unversioned + other.unversioned,
        }
    }
}
