//! For a reader that follows a lake: how far its logs have come, and its files as of then.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use chrono::NaiveDate;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use crate::encode::parquet_writer;
use crate::entry::Written;
use crate::files::{Listed, Scope};
use crate::log::CONCURRENT_READS;
use crate::{Error, Lake, Result, ShardId, TableFile};

const GROUP_ROWS: usize = 128 << 10;

/// One commit of each shard. It and all before it are wholly in the tables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position(BTreeMap<String, u64>);

impl Position {
    fn of(&self, shard: ShardId) -> u64 {
        self.0.get(&shard.to_string()).copied().unwrap_or_default()
    }
}

impl Lake {
    /// The newest commits. It finishes any whose files are still on their way into the tables.
    pub async fn position(&self) -> Result<Position> {
        let mut position = Position::default();
        for shard in self.begun_shards().await? {
            let head = self.head(shard).await?;
            if head.published < head.number {
                self.publish(shard, &self.entry(shard, head.number).await?).await?;
            }
            position.0.insert(shard.to_string(), head.number);
        }
        Ok(position)
    }

    /// Whether, between two positions, the days of `tables` before `day` gained no rows and the days from `day` on
    /// lost none. It reads only the commits between the two.
    pub async fn only_grew_from(
        &self,
        day: NaiveDate,
        tables: &[&str],
        from: &Position,
        to: &Position,
    ) -> Result<bool> {
        let is_restored = from.0.iter().any(|(shard, number)| to.0.get(shard).is_none_or(|now| now < number));
        if is_restored || self.retained_from().await? > Some(day) {
            return Ok(false);
        }
        let shards = to.0.keys().filter_map(|name| ShardId::parse(name));
        let commits = shards.flat_map(|shard| (from.of(shard) + 1..=to.of(shard)).map(move |number| (shard, number)));
        let entries = stream::iter(commits).map(|(shard, number)| self.entry(shard, number)).buffered(CONCURRENT_READS);
        let is_old = |Written(table, date, _): &Written| *date < day && tables.contains(&table.as_str());
        entries.try_all(|entry| std::future::ready(!entry.files.iter().any(is_old))).await
    }

    /// A table's files as of `position`, from the day `from` on. Earlier days' are not even listed.
    ///
    /// It fails with [`Error::Busy`] if compaction has mixed in a later commit's rows.
    pub async fn files_at(&self, position: &Position, table: &str, from: Option<NaiveDate>) -> Result<Vec<TableFile>> {
        let scope = Scope { table, days: from.unwrap_or(NaiveDate::MIN)..=NaiveDate::MAX };
        let committed = self.committed(|name| scope.has(name)).await?.files;
        let mut scopes = vec![scope.clone()];
        if from.is_some() {
            let folders = self.store.list_with_delimiter(Some(&table.into())).await?.common_prefixes;
            let present = folders.iter().filter_map(|folder| folder.filename()?.strip_prefix("date=")?.parse().ok());
            let days: BTreeSet<_> = present.chain(committed.iter().map(|(name, _)| name.date)).collect();
            scopes = days.range(scope.days).map(|&date| Scope::day(table, date)).collect();
        }
        let mut files = Vec::new();
        for scope in scopes {
            for Listed { file, name, .. } in self.listing(&scope, &committed).await?.whole()?.live {
                match name.filter(|name| name.last > position.of(name.shard)) {
                    Some(later) if later.pass > 0 => return Err(Error::Busy),
                    Some(_) => {}
                    None => files.push(file),
                }
            }
        }
        Ok(files)
    }

    /// Writes the rows of `files` that `keep` picks into one Parquet file, which must be outside the tables.
    pub async fn copy_rows(
        &self,
        files: &[TableFile],
        schema: &SchemaRef,
        keep: impl Fn(&RecordBatch) -> Result<BooleanArray, ArrowError>,
        to: &Path,
    ) -> Result<()> {
        let mut copy = parquet_writer::<Vec<u8>>(schema.clone(), GROUP_ROWS)?;
        for day in files.chunk_by(|a, b| a.date == b.date) {
            let day: Vec<_> = day.iter().map(|file| Listed { file: file.clone(), name: None, digest: None }).collect();
            for file in self.download(&day).await? {
                for rows in file.rows(schema.clone())? {
                    let rows = rows?;
                    copy.write(&filter_record_batch(&rows, &keep(&rows)?)?)?;
                }
            }
        }
        self.store.put(to, copy.into_inner()?.into()).await?;
        Ok(())
    }

    /// What [`Self::copy_rows`] wrote, to be read as if it were in the folder of `date`.
    pub async fn copied_rows(&self, path: &Path, date: NaiveDate) -> Result<TableFile> {
        Ok(TableFile { date, object: self.store.head(path).await? })
    }
}
