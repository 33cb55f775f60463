//! A toy pipeline. Step N writes the row N to two tables, adds N to its state, and commits N + 1 as its offset.

use std::io::BufRead;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use chrono::NaiveDate;
use futures::TryStreamExt;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use podtrail_lake::{
    Compacted, Lake, Outcome, Result, ShardId, Snapshot, TableFile, Update, Writer, pack_state, unpack_state, verify,
};

use crate::faulty::Faulty;

pub(crate) const TABLES: [&str; 2] = ["findings", "revisions"];

pub(crate) fn batch(numbers: impl IntoIterator<Item = i64>) -> RecordBatch {
    let column: ArrayRef = Arc::new(Int64Array::from_iter_values(numbers));
    RecordBatch::try_from_iter_with_nullable([("n", column, true)]).unwrap()
}

/// Four steps make a day.
pub(crate) fn date(step: i64) -> NaiveDate {
    NaiveDate::from_epoch_days(20_000 + step as i32 / 4).unwrap()
}

pub(crate) fn upto(end: i64) -> Vec<i64> {
    (0..end).collect()
}

pub(crate) struct Toy {
    pub(crate) writer: Writer,
    state: Vec<i64>,
}

impl Toy {
    pub(crate) async fn open(lake: &Lake) -> Result<Self> {
        let mut writer = Writer::open(lake, ShardId::Topic).await?;
        let packed = writer.take_state();
        let state: Vec<i64> = unpack_state(&packed).unwrap().lines().map(|n| n.unwrap().parse().unwrap()).collect();
        assert_eq!(state, upto(writer.metadata().as_i64().unwrap_or(0)), "state and offset are of one commit");
        Ok(Self { writer, state })
    }

    pub(crate) async fn step(&mut self) -> Result<Outcome> {
        let step = self.state.len();
        self.state.push(step as i64);
        for table in TABLES {
            self.writer.append(table, date(step as i64), batch([step as i64]))?;
        }
        let unsaved = &self.state[if self.writer.wants_base() { 0 } else { step }..];
        let state = pack_state(|out| unsaved.iter().try_for_each(|n| writeln!(out, "{n}"))).unwrap();
        self.writer.commit(state, (step + 1).into()).await
    }
}

/// Runs from wherever the lake stands until `end` steps are committed, reloading after each lost commit.
pub(crate) async fn run(lake: &Lake, end: usize) -> Result<()> {
    let mut toy = Toy::open(lake).await?;
    while toy.state.len() < end {
        if toy.step().await? == Outcome::Lost {
            toy = Toy::open(lake).await?;
        }
    }
    Ok(())
}

pub(crate) async fn snapshot(lake: &Lake) -> Snapshot {
    Snapshot::load(lake).await.unwrap()
}

pub(crate) async fn compact(lake: &Lake) -> Result<Compacted> {
    let mut update = Update::new(&Snapshot::load(lake).await?);
    update.merge("findings", batch([]).schema());
    Ok(update.commit().await?.remove("findings").unwrap_or_default())
}

/// Merges both tables, keeps only 5 and 8 of the steps before 12, and attaches a note that says so.
pub(crate) async fn retention(snapshot: &Snapshot) -> Result<Update<'static>> {
    let mut update = Update::new(snapshot);
    for table in TABLES {
        update.merge(table, batch([]).schema());
        update.rewrite(table, batch([]).schema(), ..date(12), |rows| {
            let numbers = rows.column(0).as_primitive::<Int64Type>();
            filter_record_batch(rows, &BooleanArray::from_unary(numbers, |n| n == 5 || n == 8))
        });
    }
    update.retain_from(date(12));
    update.attach("note", "retained").await?;
    Ok(update)
}

pub(crate) async fn retain(lake: &Lake) -> Result<Compacted> {
    Ok(retention(&Snapshot::load(lake).await?).await?.commit().await?.remove("findings").unwrap_or_default())
}

/// What `verify` says of each damaged file.
pub(crate) async fn damage(lake: &Lake) -> Vec<String> {
    verify(lake).await.unwrap().damage.iter().map(ToString::to_string).collect()
}

pub(crate) async fn assert_sound(lake: &Lake) {
    assert_eq!(damage(lake).await, [""; 0]);
}

/// An empty lake, and its files.
pub(crate) async fn fresh() -> (Lake, Arc<InMemory>) {
    let files = Arc::new(InMemory::new());
    let lake = Lake::create_in(files.clone()).await.unwrap();
    Update::new(&snapshot(&lake).await).commit().await.unwrap();
    (lake, files)
}

/// The same lake as another process sees it.
pub(crate) async fn connect(files: &Arc<InMemory>, seed: u64) -> (Lake, Faulty) {
    let store = Faulty::new(files, seed);
    (Lake::create_in(Arc::new(store.clone())).await.unwrap(), store)
}

pub(crate) async fn paths(lake: &Lake, folder: &str) -> Vec<Path> {
    lake.store.objects.list(Some(&folder.into())).map_ok(|file| file.location).try_collect().await.unwrap()
}

pub(crate) async fn batches(lake: &Lake, path: &Path) -> Option<Vec<RecordBatch>> {
    let bytes = lake.store.objects.get(path).await.ok()?.bytes().await.unwrap();
    Some(ParquetRecordBatchReader::try_new(bytes, 8192).unwrap().map(Result::unwrap).collect())
}

fn numbers(batches: &[RecordBatch]) -> Vec<i64> {
    batches.iter().flat_map(|rows| rows.column(0).as_primitive::<Int64Type>().values()).copied().collect()
}

/// What a glob finds, sorted.
pub(crate) async fn globbed(lake: &Lake, table: &str) -> Vec<i64> {
    let mut rows = Vec::new();
    for path in paths(lake, table).await {
        rows.extend(numbers(&batches(lake, &path).await.unwrap()));
    }
    rows.sort();
    rows
}

/// The rows of some files, in the order in which they come.
pub(crate) async fn read(snapshot: &Snapshot, files: Vec<TableFile>) -> Result<Vec<i64>> {
    Ok(numbers(&snapshot.batches(files, batch([]).schema()).try_collect::<Vec<_>>().await?))
}

/// What a reader finds.
pub(crate) async fn live(lake: &Lake, table: &str) -> Result<Vec<i64>> {
    Snapshot::read(lake, async |snapshot| read(snapshot, snapshot.files(table, ..)).await).await
}
