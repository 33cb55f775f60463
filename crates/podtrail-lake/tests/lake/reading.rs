//! Reading rows without a query engine.

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use chrono::NaiveDate;
use object_store::ObjectStoreExt;
use podtrail_lake::{Error, Lake, Result, ShardId};
use serde_json::Value;

use crate::toy::{batch, compact, connect, date, fresh, paths, run, upto};

const EVER: RangeInclusive<NaiveDate> = NaiveDate::MIN..=NaiveDate::MAX;

async fn read(lake: &Lake, days: RangeInclusive<NaiveDate>) -> Result<Vec<i64>> {
    let mut rows = Vec::new();
    let take = |batch: RecordBatch| rows.extend(batch.column(0).as_primitive::<Int64Type>().values());
    lake.read("findings", days, &batch([]).schema(), take).await?;
    Ok(rows)
}

#[tokio::test]
async fn the_days_that_are_asked_for_come_in_order_and_must_be_whole() {
    let (lake, files) = fresh().await;
    run(&lake, 14).await.unwrap();
    assert_eq!(read(&lake, EVER).await.unwrap(), upto(14));
    let victims = paths(&lake, "findings").await;
    files.delete(&victims[0]).await.unwrap();
    let size = files.head(&victims[13]).await.unwrap().size;
    files.put(&victims[13], vec![0; size as usize].into()).await.unwrap();
    assert_eq!(read(&lake, date(4)..=date(8)).await.unwrap(), upto(12)[4..]);
    assert!(matches!(read(&lake, date(0)..=date(0)).await, Err(Error::MissingFile { .. })));
    assert!(matches!(read(&lake, date(8)..=date(13)).await, Err(Error::DamagedFile { .. })));
}

#[tokio::test]
async fn columns_are_found_by_name_and_null_where_a_file_lacks_them() {
    let (lake, _) = fresh().await;
    let note: ArrayRef = Arc::new(StringArray::from(vec!["a", "b"]));
    let rows = RecordBatch::try_from_iter([("n", batch([1, 2]).column(0).clone()), ("note", note.clone())]).unwrap();
    let mut writer = lake.writer(ShardId::Topic).await.unwrap();
    writer.append("_applied", date(0), rows).unwrap();
    writer.commit(Vec::new(), Value::Null).await.unwrap();
    for names in [&["newer", "note"][..], &["newer"]] {
        let schema = Schema::new(names.iter().map(|name| Field::new(*name, DataType::Utf8, true)).collect::<Vec<_>>());
        let mut batches = Vec::new();
        lake.read("_applied", EVER, &Arc::new(schema), |rows| batches.push(rows)).await.unwrap();
        assert_eq!(batches[0].column(0).null_count(), 2);
        assert!(batches[0].columns()[1..].iter().all(|column| *column == note.clone()));
    }
}

#[tokio::test]
async fn each_row_comes_once_beside_a_compactor() {
    for seed in 0..25 {
        let (lake, files) = fresh().await;
        run(&lake, 12).await.unwrap();
        let done = Cell::new(false);
        let compactor = async {
            compact(&connect(&files, seed).await.0).await.unwrap();
            done.set(true);
        };
        let reader = async {
            let lake = connect(&files, seed + 100).await.0;
            while !done.get() {
                assert_eq!(read(&lake, EVER).await.unwrap(), upto(12), "seed {seed}");
            }
        };
        tokio::join!(compactor, reader);
    }
}

#[tokio::test]
async fn the_lake_can_be_used_from_a_spawned_task() {
    let task = tokio::spawn(async {
        let (lake, _) = fresh().await;
        run(&lake, 2).await.unwrap();
        lake.saved(ShardId::Topic).await.unwrap();
        compact(&lake).await.unwrap();
        (lake.verify().await.unwrap().files, lake.files("findings").await.unwrap().len(), read(&lake, EVER).await)
    });
    assert!(matches!(task.await.unwrap(), (3, 1, Ok(rows)) if rows == [0, 1]));
}
