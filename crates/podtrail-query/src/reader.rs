//! What the tables and views of one statement share.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use chrono::{DateTime, Utc};
use podtrail_core::Settings;
use podtrail_violations::{Scope, Shortened, View, Violations, check_period};

pub(crate) struct Reader {
    violations: Violations,
    pub(crate) settings: Arc<Settings>,
    pub(crate) scope: Scope,
    now: DateTime<Utc>,
    /// Whether a scan asked for days that retention may have dropped.
    reads_old_days: AtomicBool,
    /// Of the exceptions that have expired or match nothing, once `violations` has been read.
    pub(crate) exception_warnings: OnceLock<Vec<String>>,
}

impl Reader {
    pub(crate) fn new(violations: Violations, settings: Arc<Settings>, scope: Scope, now: DateTime<Utc>) -> Self {
        let (reads_old_days, exception_warnings) = Default::default();
        Self { violations, settings, scope, now, reads_old_days, exception_warnings }
    }

    pub(crate) fn view(&self) -> View<'_> {
        self.violations.view(&self.settings, self.now)
    }

    pub(crate) fn note_old_days(&self) {
        self.reads_old_days.store(true, Ordering::Relaxed);
    }

    /// Where the answer starts, if a scan would have gone further back than retention lets it.
    pub(crate) fn shortened(&self) -> Option<Shortened> {
        check_period(self.violations.snapshot(), None, None)
            .ok()?
            .filter(|_| self.reads_old_days.load(Ordering::Relaxed))
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("scope", &self.scope).finish_non_exhaustive()
    }
}
