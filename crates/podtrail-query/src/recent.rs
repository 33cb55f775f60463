//! The lake's present state and latest days, at a cost that does not grow with its age.
//!
//! A [`Checkpoint`] is a copy of the rows that retention would keep of the days before its own. The usual views run
//! over that copy and the lake's later files, so "open" means here what it means in any query.

use std::collections::BTreeMap;

use chrono::{DateTime, Days, NaiveDate, Utc};
use datafusion::object_store::path::Path;
use datafusion::prelude::{col, lit};
use podtrail_core::Table;
use podtrail_lake::{Lake, Position};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::retention::Plan;
use crate::session::{Listing, Session};
use crate::{ATTEMPTS, Analyst};

const TABLES: [Table; 2] = [Table::Revisions, Table::Findings];

/// Stands in for the lake's days before [`Self::day`], until a commit adds to one of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    day: NaiveDate,
    /// The commits up to which it is known to hold.
    position: Position,
    folder: String,
    name: String,
}

impl Checkpoint {
    /// The first day that it does not stand for.
    pub fn day(&self) -> NaiveDate {
        self.day
    }

    /// What its files' names begin with. No checkpoint with other rows has the same.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn file(&self, table: Table) -> Path {
        // Readers that search the whole lake for `*.parquet` must not find these rows twice.
        Path::from(format!("{}/{}-{}.rows", self.folder, self.name, table.name()))
    }
}

/// The lake as of one commit of each shard. Violations that were over before its checkpoint's day may be missing.
pub struct Recent<'a> {
    lake: &'a Lake,
    session: &'a Session,
    position: &'a Position,
    checkpoint: Option<&'a Checkpoint>,
}

impl Analyst {
    /// Runs `work` on the lake, with `checkpoint` for its old days if that still holds. `work` may be begun anew.
    pub async fn recent<T>(
        &self,
        checkpoint: Option<&Checkpoint>,
        work: impl AsyncFn(&Recent<'_>) -> Result<T>,
    ) -> Result<T> {
        for _ in 0..ATTEMPTS {
            let position = &self.lake.position().await?;
            let mut checkpoint = checkpoint;
            if let Some(Checkpoint { day, position: then, .. }) = checkpoint
                && !self.lake.only_grew_from(*day, &TABLES.map(Table::name), then, position).await?
            {
                checkpoint = None;
            }
            let Some(listing) = list(&self.lake, position, checkpoint).await? else { continue };
            let session = &self.session(listing).await?;
            let error = match work(&Recent { lake: &self.lake, session, position, checkpoint }).await {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            if list(&self.lake, position, checkpoint).await?.is_some_and(|now| now.contains(&session.listing)) {
                return Err(error);
            }
        }
        Err(Error::Unsettled)
    }
}

/// None if compaction has overtaken `position`.
async fn list(lake: &Lake, position: &Position, checkpoint: Option<&Checkpoint>) -> Result<Option<Listing>> {
    let mut tables = BTreeMap::new();
    for table in TABLES {
        let mut files = match lake.files_at(position, table.name(), checkpoint.map(Checkpoint::day)).await {
            Err(podtrail_lake::Error::Busy) => return Ok(None),
            files => files?,
        };
        if let Some(checkpoint) = checkpoint {
            files.insert(0, lake.copied_rows(&checkpoint.file(table), checkpoint.day - Days::new(1)).await?);
        }
        tables.insert(table, files);
    }
    Ok(Some(Listing::new(tables)))
}

impl Recent<'_> {
    /// Whether the checkpoint was used. If not, the whole lake was read.
    pub fn is_resumed(&self) -> bool {
        self.checkpoint.is_some()
    }

    /// The day of the next checkpoint: the one before the lake's latest, which leaves a day for rows that come late.
    pub fn first_day_of_next(&self) -> NaiveDate {
        let days = TABLES.iter().flat_map(|&table| self.session.listing.files(table)).map(|file| file.date);
        // A day in the future comes from a wrong clock.
        let latest = days.filter(|&day| day <= self.session.now.date_naive()).max();
        latest.map(|day| day - Days::new(1)).max(self.checkpoint.map(Checkpoint::day)).unwrap_or_default()
    }

    /// The checkpoint for the next reading. If it is a new one, its files are written into `folder`.
    pub async fn checkpoint(&self, folder: &Path) -> Result<Checkpoint> {
        let (day, position) = (self.first_day_of_next(), self.position.clone());
        if let Some(same) = self.checkpoint.filter(|checkpoint| checkpoint.day == day) {
            return Ok(Checkpoint { position, ..same.clone() });
        }
        let name = format!("{day}-{}", Utc::now().timestamp_micros());
        let next = Checkpoint { day, position, folder: folder.to_string(), name };
        let plan = Plan::make(self.session, day).await?;
        for table in TABLES {
            let old: Vec<_> =
                self.session.listing.files(table).iter().filter(|file| file.date < day).cloned().collect();
            self.lake.copy_rows(&old, &table.schema(), |rows| plan.keep(table, rows), &next.file(table)).await?;
        }
        Ok(next)
    }

    /// The rows of `violations` that are open, or were resolved from the day `since` on.
    pub async fn violations<T: DeserializeOwned>(&self, since: NaiveDate) -> Result<Vec<T>> {
        let sql = format!("SELECT * FROM violations WHERE status = 'open' OR resolved_at >= '{since}T00:00:00Z'");
        self.session.engine.select(&sql).await
    }

    /// The rows of `violations` with these IDs. It can be asked once.
    pub async fn violations_with_ids<T: DeserializeOwned>(&self, ids: &[&str]) -> Result<Vec<T>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let is_named = col("violation_id").in_list(ids.iter().map(|&id| lit(id)).collect(), false);
        self.session.engine.narrow("named_violations", "violations", vec![is_named]).await?;
        self.session.engine.select("SELECT * FROM named_violations").await
    }

    /// The rows of `incidents` from the day `since` on, oldest first.
    pub async fn incidents<T: DeserializeOwned>(&self, since: NaiveDate) -> Result<Vec<T>> {
        let sql = format!("SELECT * EXCLUDE (date) FROM incidents WHERE date >= '{since}' ORDER BY time, finding_id");
        self.session.engine.select(&sql).await
    }

    /// The time of each cluster's latest revision that is not in the future.
    pub async fn clocks(&self) -> Result<BTreeMap<String, DateTime<Utc>>> {
        #[derive(Deserialize)]
        struct Clock {
            cluster: String,
            time: DateTime<Utc>,
        }
        let sql = format!(
            "SELECT coalesce(cluster, '') AS cluster, max(time) AS time FROM revisions WHERE time <= '{}' GROUP BY 1",
            self.session.now.to_rfc3339()
        );
        Ok(self.session.engine.select(&sql).await?.into_iter().map(|Clock { cluster, time }| (cluster, time)).collect())
    }
}
