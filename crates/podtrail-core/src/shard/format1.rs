//! What it takes to continue a lake of format 1, which kept no keys, deletions or spans outside its state.

use std::ops::{Range, RangeInclusive};

use podtrail_audit::{MINUTE, Micros, date};
use podtrail_state::Deletion;

use super::archive::{Archive, ArchiveError, read_rows};
use super::coverage::Span;
use super::keys::WINDOW;
use super::time::UNKNOWN;
use crate::tables::Table;

/// The times whose events are skipped, because nothing tells which of them were applied. `replayed` is where the last
/// replay into format 1 ended.
pub(super) fn covered(earliest: Micros, replayed: Micros) -> Range<Micros> {
    earliest..replayed.saturating_sub(WINDOW)
}

/// The times after those, whose keys only the state has.
pub(super) fn pinned_keys(replayed: Micros) -> Option<RangeInclusive<Micros>> {
    (replayed != UNKNOWN).then(|| replayed - WINDOW - MINUTE..=replayed)
}

/// The log is taken to have had no gap.
pub(super) fn spans(earliest: Micros, clock: Micros, latest: Micros) -> Vec<Span> {
    Vec::from_iter((clock != UNKNOWN).then_some((earliest, latest)))
}

/// The deletions that `revisions` shows, from the day of `from` until the lake was `migrated`.
pub(super) fn deletions(
    archive: &dyn Archive,
    cluster: &str,
    from: Micros,
    migrated: Micros,
) -> Result<Vec<Deletion>, ArchiveError> {
    let (columns, mut deletions) = (["kind", "namespace", "name", "uid", "object_id", "change"], Vec::new());
    read_rows(archive, (Table::Revisions, &columns), cluster, date(from)..=date(migrated), |time, row| {
        let [kind, namespace, name, uid, id, change] = columns.map(|column| row.text(column));
        let id = u128::from_str_radix(id, 16).ok().filter(|_| change == "deleted" && time <= migrated);
        deletions.extend(id.map(|id| Deletion::reported([kind, namespace, name, uid], id, time)));
    })?;
    Ok(deletions)
}
