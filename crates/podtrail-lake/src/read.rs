//! Reads a table's rows without a query engine.

use std::ops::RangeInclusive;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use chrono::NaiveDate;

use crate::download::Download;
use crate::files::{Listed, Scope, TRIES};
use crate::{Error, Lake, Result};

impl Lake {
    /// Gives `each` a table's rows of some days, once each even beside a compactor: oldest day first, and within a day
    /// by shard and commit. The batches have exactly the columns of `schema`, found by name; one that a file lacks is
    /// null. It fails if a committed file of those days is missing or damaged.
    pub async fn read(
        &self,
        table: &str,
        days: RangeInclusive<NaiveDate>,
        schema: &SchemaRef,
        mut each: impl FnMut(RecordBatch),
    ) -> Result<()> {
        let live = self.live(&Scope { table, days }).await?;
        for day in live.chunk_by(|a, b| a.file.date == b.file.date) {
            for file in self.download_day(table, day).await? {
                file.rows(schema.clone())?.try_for_each(|rows| rows.map(&mut each))?;
            }
        }
        Ok(())
    }

    /// A day is fetched whole, because after a part of its rows there is no going on in the file that replaces them.
    async fn download_day(&self, table: &str, files: &[Listed]) -> Result<Vec<Download>> {
        let (day, mut files) = (Scope::day(table, files[0].file.date), files.to_vec());
        for _ in 0..TRIES {
            match self.download(&files).await {
                Err(error) if error.is_not_found() => files = self.live(&day).await?,
                downloads => return downloads,
            }
        }
        Err(Error::Busy)
    }
}
