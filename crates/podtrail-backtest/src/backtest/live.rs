//! The objects that have not been deleted, as the rows go by, and who brought each of their faults.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use podtrail_checks::Finding;

use super::revision::{Change, Place, Revision};

#[derive(Default)]
pub(super) struct LiveObjects {
    /// By their revisions' key.
    objects: HashMap<String, Live>,
    /// The Jobs of which a pod has finished. A Job has no row for its own end.
    jobs_that_ran: HashSet<(Place, String)>,
}

pub(super) struct Live {
    /// Its last revision that has a body. A pod keeps the author and the creator of its first.
    pub(super) latest: Revision,
    sequence: Option<i64>,
    is_finished: bool,
    /// The findings that direct edits brought to a pod, each with its editor.
    edits: Vec<(Arc<Finding>, String)>,
}

/// The Job at the top of a revision's owner chain, if that is one.
fn job(revision: &Revision) -> Option<(Place, String)> {
    (revision.workload.0 == "Job").then(|| (revision.place.clone(), revision.workload.1.clone()))
}

impl LiveObjects {
    /// The object that a revision replaces, unless there are others between them.
    pub(super) fn before(&mut self, Revision { key, sequence, .. }: &Revision) -> Option<&mut Live> {
        self.objects.get_mut(key).filter(|live| live.sequence == sequence.map(|sequence| sequence - 1))
    }

    pub(super) fn remove(&mut self, key: &str) {
        self.objects.remove(key);
    }

    pub(super) fn advance(&mut self, mut revision: Revision) {
        let (key, sequence) = (revision.key.clone(), revision.sequence);
        let is_finished = revision.change == Change::Finished;
        match (&*revision.kind, revision.change, job(&revision)) {
            ("Pod", Change::Finished, Some(job)) => _ = self.jobs_that_ran.insert(job),
            ("Job", Change::Deleted, Some(job)) => _ = self.jobs_that_ran.remove(&job),
            _ => {}
        }
        match self.objects.get_mut(&key) {
            _ if revision.change == Change::Deleted => self.remove(&key),
            // A row that was loaded late shows what its object has left behind, and a nameless pod has no later rows.
            _ if sequence == Some(0) || revision.name.is_empty() => {}
            Some(live) => {
                (live.sequence, live.is_finished) = (sequence, live.is_finished || is_finished);
                if revision.kind == "Pod" && live.latest.has_body() {
                    revision.author.clone_from(&live.latest.author);
                }
                revision.creator.clone_from(&live.latest.creator);
                if revision.has_body() || revision.change == Change::Updated {
                    live.latest = revision;
                }
            }
            None => _ = self.objects.insert(key, Live { latest: revision, sequence, is_finished, edits: Vec::new() }),
        }
    }

    /// Those that have not finished, by namespace and then by the time of their last change.
    pub(super) fn running(&self) -> Vec<&Live> {
        let mut running: Vec<_> = self.objects.values().filter(|live| !live.is_finished).collect();
        let pods = running.iter().filter(|live| live.latest.kind == "Pod");
        let active: HashSet<_> = pods.filter_map(|live| job(&live.latest)).collect();
        let has_run = |job| !active.contains(&job) && self.jobs_that_ran.contains(&job);
        running.retain(|live| !job(&live.latest).is_some_and(has_run));
        running.sort_by_key(|&live| (&live.latest.place, live.latest.time, &live.latest.key));
        running
    }
}

impl Live {
    /// Puts down to a pod's editor each finding that the pod has `after` the edit, and did not have `before`.
    pub(super) fn note_edit(&mut self, editor: &str, before: &[Arc<Finding>], after: &[Arc<Finding>]) {
        for finding in after.iter().filter(|finding| !before.iter().any(|old| old.is_about_same(finding))) {
            self.edits.retain(|(known, _)| !known.is_about_same(finding));
            self.edits.push((finding.clone(), editor.to_owned()));
        }
    }

    pub(super) fn author_of(&self, finding: &Finding) -> &str {
        let edit = self.edits.iter().find(|(known, _)| known.is_about_same(finding));
        edit.map_or(&self.latest.author, |(_, editor)| editor)
    }
}
