//! `violations/*.parquet`: the view as a plain table, for other engines.
//!
//! A violation is in the file of the day of the finding that gives its ID, so it never moves, and a glob has it once.
//! Each file is replaced in one step, and only when its rows may have changed.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use chrono::NaiveDate;
use object_store::path::Path;
use podtrail_lake::{Store, parquet_bytes};
use podtrail_rules::Rules;
use xxhash_rust::xxh3::Xxh3Default;

use crate::batch::BATCH_ROWS;
use crate::checkpoint::Exported;
use crate::error::Result;
use crate::scope::Scope;
use crate::view::{Texts, View};
use crate::violation::{Status, Violation};

const FOLDER: &str = "violations";

/// Brings the files up to date, and gives what the checkpoint must remember of them. `saved` has the rows of the days
/// of resolved violations that have changed since the view's snapshot.
pub(crate) async fn export(
    view: View<'_>,
    mut saved: BTreeMap<NaiveDate, Vec<Violation>>,
) -> Result<BTreeMap<String, Exported>> {
    let (snapshot, state) = (&view.violations.snapshot, &view.violations.state);
    let (store, everything) = (&snapshot.lake().store, Scope::default());
    let mut days = BTreeMap::from_iter(state.resolved.days(..).into_iter().map(|day| (day, Vec::new())));
    for status in [Status::Open, Status::Resolved] {
        view.each_in_state(&everything, status, |row| days.entry(row.day).or_default().push(row.violation))?;
    }
    // An engine learns the columns from a file, so there is always one.
    if days.is_empty() {
        days.insert(NaiveDate::default(), Vec::new());
    }

    let (mut present, mut sources, mut texts) = (e_tags(store).await?, BTreeMap::new(), Texts::default());
    let mut is_written = false;
    for (day, mut rows) in days {
        rows.sort_unstable_by(|a, b| a.violation_id.cmp(&b.violation_id));
        let (name, hash) = (format!("{day}.parquet"), hash_of_sources(view, day, &rows));
        // Two writers can overwrite each other's file, and then only one of them commits its checkpoint.
        let now = present.get(&name).map(|e_tag| Exported { sources: hash, e_tag: e_tag.clone() });
        if now.is_none() || now.as_ref() != state.exported.get(&name) {
            let resolved = match saved.remove(&day) {
                Some(rows) => rows,
                None => state.resolved.read(snapshot, day).await?.into_iter().map(|row| row.violation).collect(),
            };
            rows.extend(resolved.into_iter().filter_map(|row| view.apply_rules(row, &everything, &mut texts)));
            let batches: Vec<_> = Vec::from_iter(&rows).chunks(BATCH_ROWS).map(Violation::batch).collect();
            store.put(&path(&name), parquet_bytes(Violation::batch(&[]).schema(), &batches)?).await?;
            is_written = true;
        }
        sources.insert(name, hash);
    }
    if is_written {
        present = e_tags(store).await?;
    }
    let is_ours = |name: &str| name.strip_suffix(".parquet").is_some_and(|day| day.parse::<NaiveDate>().is_ok());
    let outdated = present.keys().filter(|name| is_ours(name) && !sources.contains_key(*name));
    let outdated = outdated.map(|name| path(name)).collect();
    store.delete(outdated).await?;
    let exported = |(name, sources): (String, u64)| {
        let e_tag = present.remove(&name).flatten();
        (name, Exported { sources, e_tag })
    };
    Ok(sources.into_iter().map(exported).collect())
}

/// A hash of all that a day's file is made from. `in_state` are its rows that are still in the fold's state.
fn hash_of_sources(view: View<'_>, day: NaiveDate, in_state: &[Violation]) -> u64 {
    let (snapshot, state, mut hasher) = (&view.violations.snapshot, &view.violations.state, Xxh3Default::new());
    (env!("CARGO_PKG_VERSION"), in_state).hash(&mut hasher);
    if let Some(file) = state.resolved.file(day) {
        let holding = view.settings.exceptions.iter().filter(|it| it.holds_at(view.now.timestamp_micros()));
        (file, Rules::id(snapshot), holding.count()).hash(&mut hasher);
        // A namespace that came later has no row in this file.
        let namespaces = state.namespaces().filter(|(.., namespace)| namespace.first_day <= day);
        namespaces.for_each(|(.., namespace)| namespace.labels.hash(&mut hasher));
    }
    hasher.finish()
}

fn path(name: &str) -> Path {
    Path::from(FOLDER).join(name)
}

async fn e_tags(store: &Store) -> Result<BTreeMap<String, Option<String>>> {
    let files = store.list(&FOLDER.into()).await?.into_iter();
    Ok(files.map(|file| (file.location.filename().unwrap_or_default().to_owned(), file.e_tag)).collect())
}
