//! What a round reads of the lake, and the checkpoint that spares the next round the old days.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{DateTime, NaiveDate, Utc};
use podtrail_query::{Analyst, Checkpoint, Recent};

use crate::alert::Row;
use crate::error::Result;
use crate::storage::Folder;

const CURRENT: &str = "current.json.zst";

/// What a violation takes from its first finding, which a checkpoint may have left out.
const ORIGIN: [&str; 3] = ["violation_id", "first_seen", "introduced_by"];

/// The lake, as of one commit of each shard.
#[derive(Default)]
pub(crate) struct Reading {
    /// Those that are open, were resolved on the days asked for, or were asked for by ID.
    pub(crate) violations: Vec<Row>,
    /// Those of the days asked for, oldest first.
    pub(crate) incidents: Vec<Row>,
    /// The time of each cluster's latest row.
    pub(crate) clocks: BTreeMap<String, DateTime<Utc>>,
    /// From now on, what happened before this day is history and not news.
    pub(crate) day: NaiveDate,
}

/// What the routes need of a reading.
#[derive(Default)]
pub(crate) struct Wanted<'a> {
    /// The first day that any of them has not finished with.
    pub(crate) since: Option<NaiveDate>,
    /// The violations that they know as open.
    pub(crate) ids: HashSet<&'a str>,
}

/// A checkpoint, with the origins of the violations that were open as its day began.
struct Saved {
    checkpoint: Checkpoint,
    origins: Vec<Row>,
}

/// Reads a lake round after round. Its folder is only a cache: without it, a round reads the whole lake.
pub(crate) struct Reader {
    pub(crate) folder: Folder,
}

impl Reader {
    pub(crate) async fn read(&self, analyst: &Analyst, wanted: &Wanted<'_>) -> Result<Reading> {
        let resumed = async {
            let saved = self.load().await?.filter(|saved| wanted.since.is_none_or(|day| saved.checkpoint.day() <= day));
            match saved {
                Some(saved) => self.read_from(Some(&saved), analyst, wanted).await.map(Some),
                None => Ok(None),
            }
        };
        match resumed.await {
            Ok(Some(reading)) => return Ok(reading),
            Ok(None) => {}
            Err(error) => tracing::warn!("reading the whole lake, since its recent days alone gave an error: {error}"),
        }
        self.read_from(None, analyst, wanted).await
    }

    async fn load(&self) -> Result<Option<Saved>> {
        let Some(checkpoint) = self.folder.read(CURRENT).await? else { return Ok(None) };
        Ok(self.folder.read(&origins_file(&checkpoint)).await?.map(|origins| Saved { checkpoint, origins }))
    }

    async fn read_from(&self, saved: Option<&Saved>, analyst: &Analyst, wanted: &Wanted<'_>) -> Result<Reading> {
        let work = async |recent: &Recent<'_>| {
            let reading = gather(recent, saved.filter(|_| recent.is_resumed()), wanted).await?;
            Ok((reading, recent.checkpoint(&self.folder.path).await?))
        };
        let (reading, checkpoint) = analyst.recent(saved.map(|saved| &saved.checkpoint), work).await?;
        if saved.is_some_and(|saved| saved.checkpoint.name() == checkpoint.name()) {
            self.folder.write(CURRENT, &checkpoint).await?;
            return Ok(reading);
        }
        let unfinished = reading.violations.iter().filter(|row| spans_start_of(checkpoint.day(), row));
        let origins: Vec<_> = unfinished.map(|row| row.narrowed(&ORIGIN)).collect();
        self.folder.write(&origins_file(&checkpoint), &origins).await?;
        self.folder.write(CURRENT, &checkpoint).await?;
        for name in self.folder.list().await? {
            if name != CURRENT && !name.starts_with(checkpoint.name()) {
                self.folder.delete(&name).await?;
            }
        }
        Ok(reading)
    }
}

async fn gather(
    recent: &Recent<'_>,
    saved: Option<&Saved>,
    wanted: &Wanted<'_>,
) -> Result<Reading, podtrail_query::Error> {
    let day = recent.first_day_of_next();
    let since = wanted.since.map_or(day, |since| since.min(day));
    let mut violations: Vec<Row> = recent.violations(since).await?;
    if let Some(Saved { checkpoint, origins }) = saved {
        let origins: HashMap<_, _> = origins.iter().map(|origin| (origin.subject(), origin)).collect();
        for row in violations.iter_mut().filter(|row| spans_start_of(checkpoint.day(), row)) {
            if let Some(origin) = origins.get(&row.subject()).copied() {
                row.copy(&ORIGIN, origin);
            }
        }
    }
    // An old log that was loaded late may have ended one long ago.
    let read: HashSet<_> = violations.iter().map(Row::id).collect();
    let missing: Vec<_> = wanted.ids.iter().copied().filter(|id| !read.contains(id)).collect();
    violations.extend(recent.violations_with_ids(&missing).await?);
    Ok(Reading { violations, incidents: recent.incidents(since).await?, clocks: recent.clocks().await?, day })
}

fn origins_file(checkpoint: &Checkpoint) -> String {
    format!("{}-origins.json.zst", checkpoint.name())
}

/// Whether a violation was open as `day` began.
fn spans_start_of(day: NaiveDate, violation: &Row) -> bool {
    let is_before = |column| violation.time(column).is_some_and(|time| time.date_naive() < day);
    is_before("first_seen") && !is_before("resolved_at")
}
