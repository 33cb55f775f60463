//! Reading rows without a query engine.

use std::cell::Cell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use podtrail_lake::{Error, MaybeStale, ShardId, Writer, merge_small_files, verify};
use serde_json::Value;

use crate::toy::{batch, compact, connect, date, fresh, paths, read, retain, run, snapshot, upto};

#[tokio::test]
async fn the_days_that_are_asked_for_come_in_order_and_must_be_whole() {
    let (lake, files) = fresh().await;
    run(&lake, 14).await.unwrap();
    let now = snapshot(&lake).await;
    let days = async |first, last| read(&now, now.files("findings", date(first)..=date(last))).await;
    assert_eq!(days(0, 13).await.unwrap(), upto(14));
    let victims = paths(&lake, "findings").await;
    files.delete(&victims[0]).await.unwrap();
    let size = files.head(&victims[13]).await.unwrap().size;
    files.put(&victims[13], vec![0; size as usize].into()).await.unwrap();
    assert_eq!(days(4, 8).await.unwrap(), upto(12)[4..]);
    assert!(matches!(days(0, 0).await, Err(Error::MissingFile { .. })));
    assert!(matches!(days(8, 13).await, Err(Error::DamagedFile { .. })));
}

#[tokio::test]
async fn columns_are_found_by_name_and_null_where_a_file_lacks_them() {
    let (lake, _) = fresh().await;
    let note: ArrayRef = Arc::new(StringArray::from(vec!["a", "b"]));
    let rows = RecordBatch::try_from_iter([("n", batch([1, 2]).column(0).clone()), ("note", note)]).unwrap();
    let mut writer = Writer::open(&lake, ShardId::Topic).await.unwrap();
    writer.append("_applied", date(0), rows).unwrap();
    writer.commit(Vec::new(), Value::Null).await.unwrap();
    let now = snapshot(&lake).await;
    for names in [&["newer", "note"][..], &["newer"], &[]] {
        let fields: Vec<_> = names.iter().map(|name| Field::new(*name, DataType::Utf8View, true)).collect();
        let batches = now.batches(now.files("_applied", ..), Arc::new(Schema::new(fields)));
        let [rows] = &batches.try_collect::<Vec<_>>().await.unwrap()[..] else { panic!("one batch") };
        assert_eq!((rows.num_rows(), rows.num_columns()), (2, names.len()));
        assert!(rows.column_by_name("newer").is_none_or(|column| column.null_count() == 2));
        assert!(rows.column_by_name("note").is_none_or(|column| column.as_string_view().value(1) == "b"));
    }
}

#[tokio::test]
async fn a_filter_picks_among_the_rows_of_the_commits_that_are_asked_for() {
    let (lake, _) = fresh().await;
    run(&lake, 1).await.unwrap();
    let first = snapshot(&lake).await.position().clone();
    run(&lake, 4).await.unwrap();
    compact(&lake).await.unwrap();
    let (now, schema) = (snapshot(&lake).await, batch([]).schema());
    let file = now.open(&now.files_after("findings", &first)[0]).await.unwrap();
    let even =
        |rows: &RecordBatch| BooleanArray::from_unary(rows.column(0).as_primitive::<Int64Type>(), |n| n % 2 == 0);
    let rows: Vec<_> =
        file.filter(schema.clone(), move |rows| Ok(even(rows))).rows(schema).unwrap().map(Result::unwrap).collect();
    assert_eq!(rows, [batch([2])]);
}

#[tokio::test]
async fn a_snapshot_stays_readable_beside_merges_and_goes_stale_with_a_rewrite() {
    for seed in 0..15 {
        let (lake, files) = fresh().await;
        run(&lake, 10).await.unwrap();
        let (old, done) = (snapshot(&connect(&files, seed + 100).await.0).await, Cell::new(false));
        let compactor = async {
            let lake = connect(&files, seed).await.0;
            for end in [11, 12] {
                run(&lake, end).await.unwrap();
                compact(&lake).await.unwrap();
            }
            done.set(true);
        };
        let reader = async {
            while !done.get() {
                assert_eq!(read(&old, old.files("findings", ..)).await.unwrap(), upto(10), "seed {seed}");
            }
        };
        tokio::join!(compactor, reader);
        retain(&lake).await.unwrap();
        assert!(read(&old, old.files("findings", ..)).await.unwrap_err().is_stale());
    }
}

#[tokio::test]
async fn following_a_lake_takes_one_request_and_one_more_for_each_entry_and_file() {
    let (lake, files) = fresh().await;
    run(&lake, 5).await.unwrap();
    let (reader, store) = connect(&files, 0).await;
    let old = snapshot(&reader).await;
    let before = store.reads();
    assert!(old.refresh().await.unwrap().is_same(&old));
    assert_eq!(store.reads() - before, 1);

    run(&lake, 7).await.unwrap();
    let new = old.refresh().await.unwrap();
    assert_eq!(read(&new, new.files_after("findings", old.position())).await.unwrap(), [5, 6]);
    assert_eq!((store.reads() - before, new.is_same(&old)), (1 + 1 + 2 + 2, false));
}

#[tokio::test]
async fn the_lake_can_be_used_from_a_spawned_task() {
    let task = tokio::spawn(async {
        let (lake, _) = fresh().await;
        run(&lake, 2).await.unwrap();
        merge_small_files(&lake, ShardId::Topic, |_| Some(batch([]).schema())).await.unwrap();
        retain(&lake).await.unwrap();
        run(&lake, 3).await.unwrap();
        let now = snapshot(&lake).await;
        (verify(&lake).await.unwrap().files, read(&now, now.files("findings", ..)).await)
    });
    assert!(matches!(task.await.unwrap(), (2, Ok(rows)) if rows == [2]));
}
