//! Compaction loses and doubles nothing.

use std::cell::Cell;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use podtrail_lake::{Error, Lake, Retention, ShardId};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::faulty::Fault;
use crate::toy::{
    Toy, assert_sound, batch, batches, compact, connect, date, five_and_eight, fresh, globbed, live, paths, retain,
    run, upto,
};

#[tokio::test]
async fn each_shard_and_day_ends_with_one_file_and_the_writer_goes_on() {
    let (lake, _) = fresh().await;
    let mut toy = Toy::open(&lake).await.unwrap();
    for _ in 0..10 {
        toy.step().await.unwrap();
    }
    let done = compact(&lake).await.unwrap();
    assert_eq!((done.files_before, done.files_after, done.rows_dropped), (10, 3, 0));
    let merged = paths(&lake, "findings").await;
    compact(&lake).await.unwrap();
    assert_eq!(paths(&lake, "findings").await, merged, "nothing is left to do");

    toy.step().await.unwrap();
    let mut other = lake.writer(ShardId::Partition { index: 0, count: 1 }).await.unwrap();
    other.append("findings", date(11), batch([11])).unwrap();
    other.commit(Vec::new(), Value::Null).await.unwrap();
    assert_eq!(compact(&lake).await.unwrap().files_after, 4);
    assert_eq!(globbed(&lake, "findings").await, upto(12));
}

#[tokio::test]
async fn a_kill_at_any_write_leaves_each_row_live_once() {
    for (fault, retaining) in
        [Fault::KilledBefore, Fault::KilledAfter, Fault::NotCopied].map(|f| [(f, false), (f, true)]).concat()
    {
        let wanted = if retaining { vec![5, 8, 12, 13] } else { upto(14) };
        let compact = async |lake: &Lake| if retaining { retain(lake).await } else { compact(lake).await };
        let (lake, original) = fresh().await;
        // The first two days have a single file each when the doomed compactor starts.
        run(&lake, 8).await.unwrap();
        self::compact(&lake).await.unwrap();
        run(&lake, 14).await.unwrap();
        for write in 0.. {
            let files = Arc::new(original.fork());
            let lake = Lake::create_in(files.clone()).await.unwrap();
            let (doomed, store) = connect(&files, 0).await;
            store.fail_after(write, fault);
            if compact(&doomed).await.is_ok() && !store.has_failed() {
                assert!(write > 10, "{write} writes");
                break;
            }
            let rows = live(&lake, "findings").await;
            assert!(rows.is_sorted_by(|a, b| a < b), "{fault:?} at {write} doubled a row: {rows:?}");
            assert!(wanted.iter().all(|row| rows.contains(row)), "{fault:?} at {write} lost a row: {rows:?}");
            assert_sound(&lake).await;
            compact(&lake).await.unwrap();
            assert_eq!(globbed(&lake, "findings").await, wanted, "{fault:?} at {write}");
            assert_sound(&lake).await;
        }
    }
}

#[tokio::test]
async fn recovery_does_not_bring_back_what_compaction_removed() {
    for write in 4..8 {
        let (lake, files) = fresh().await;
        run(&lake, 3).await.unwrap();
        let (doomed, store) = connect(&files, 0).await;
        let mut toy = Toy::open(&doomed).await.unwrap();
        // The entry is in, and its files are somewhere between staged and published.
        store.fail_after(write, Fault::KilledBefore);
        toy.step().await.unwrap_err();
        compact(&lake).await.unwrap();
        Toy::open(&lake).await.unwrap();
        assert_eq!(globbed(&lake, "findings").await, upto(4));
        assert_eq!(paths(&lake, "findings").await.len(), 1);
        retain(&lake).await.unwrap();
        Toy::open(&lake).await.unwrap();
        assert_eq!(paths(&lake, "findings").await, []);
    }
}

#[tokio::test]
async fn a_reader_sees_each_row_once_beside_a_writer_and_two_compactors() {
    for seed in 0..25 {
        let (lake, files) = fresh().await;
        let process = async |id: u64| connect(&files, seed * 4 + id).await.0;
        let (published, compactors) = (Cell::new(0), Cell::new(2));
        let writer = async {
            let mut toy = Toy::open(&process(0).await).await.unwrap();
            for step in 1..=12 {
                toy.step().await.unwrap();
                published.set(step);
            }
        };
        let compactor = async |id| {
            let lake = process(id).await;
            while published.get() < 12 {
                compact(&lake).await.unwrap();
            }
            compactors.set(compactors.get() - 1);
        };
        let reader = async {
            let lake = process(3).await;
            while compactors.get() > 0 {
                let (before, rows) = (published.get(), live(&lake, "findings").await);
                assert!(rows.starts_with(&upto(before)) && rows.is_sorted_by(|a, b| a < b), "seed {seed}: {rows:?}");
            }
        };
        let verifier = async {
            let lake = process(3).await;
            while compactors.get() > 0 {
                assert_sound(&lake).await;
            }
        };
        tokio::join!(writer, compactor(1), compactor(2), reader, verifier);
        compact(&lake).await.unwrap();
        assert_eq!(globbed(&lake, "findings").await, upto(12), "seed {seed}");
    }
}

#[tokio::test]
async fn retention_leaves_the_rows_of_files_that_it_did_not_know() {
    let (lake, _) = fresh().await;
    run(&lake, 2).await.unwrap();
    let known = lake.files("findings").await.unwrap();
    run(&lake, 4).await.unwrap();
    let retention = Retention { before: date(12), known: &known, keep: &five_and_eight };
    assert_eq!(lake.compact("findings", &batch([]).schema(), Some(&retention)).await.unwrap().rows_dropped, 2);
    assert_eq!(globbed(&lake, "findings").await, [2, 3]);
}

#[tokio::test]
async fn an_older_file_gains_null_columns_and_a_newer_one_is_refused() {
    let (lake, _) = fresh().await;
    run(&lake, 1).await.unwrap();
    let note: ArrayRef = Arc::new(StringArray::from(vec!["new"]));
    let columns = [("n", batch([1]).column(0).clone(), true), ("note", note, true)];
    let wider = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let mut writer = lake.writer(ShardId::Topic).await.unwrap();
    writer.append("findings", date(0), wider.clone()).unwrap();
    writer.commit(Vec::new(), Value::Null).await.unwrap();

    assert!(matches!(compact(&lake).await, Err(Error::NewerColumn { column, .. }) if column == "note"));
    lake.compact("findings", &wider.schema(), None).await.unwrap();
    let merged = batches(&lake, &paths(&lake, "findings").await[0]).await.unwrap();
    assert_eq!(merged[0].column(1).as_string::<i32>().iter().collect::<Vec<_>>(), [None, Some("new")]);
}

#[tokio::test]
async fn files_of_several_row_groups_and_upload_parts_are_merged_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let lake = Lake::create(folder.path().to_str().unwrap()).await.unwrap();
    let mut random = StdRng::seed_from_u64(1);
    let mut rows: Vec<i64> = (0..1_400_000).map(|_| random.random()).collect();
    let mut writer = lake.writer(ShardId::Topic).await.unwrap();
    for half in rows.chunks(700_000) {
        writer.append("findings", date(0), batch(half.iter().copied())).unwrap();
        writer.commit(Vec::new(), Value::Null).await.unwrap();
    }
    assert_eq!(compact(&lake).await.unwrap().files_after, 1);
    assert!(lake.files("findings").await.unwrap()[0].object.size > 10 << 20);
    rows.sort();
    assert!(globbed(&lake, "findings").await == rows);
}

#[tokio::test]
async fn a_dry_run_foretells_the_result_and_writes_nothing() {
    let (lake, _) = fresh().await;
    run(&lake, 14).await.unwrap();
    let (known, before) = (lake.files("findings").await.unwrap(), paths(&lake, "").await);
    let retention = Retention { before: date(12), known: &known, keep: &five_and_eight };
    let foretold = lake.compact_dry_run("findings", &batch([]).schema(), Some(&retention)).await.unwrap();
    assert_eq!((paths(&lake, "").await, lake.retained_from().await.unwrap()), (before, None));
    assert_eq!(retain(&lake).await.unwrap(), foretold);
    assert_eq!((foretold.files_after, foretold.rows_dropped), (3, 10));
    assert_eq!(lake.retained_from().await.unwrap(), Some(date(12)));
}
