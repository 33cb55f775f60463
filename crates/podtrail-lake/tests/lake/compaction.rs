//! Compaction loses and doubles nothing.

use std::cell::Cell;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use podtrail_lake::{Error, Lake, MaybeStale, ShardId, Update, Writer, merge_small_files};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::faulty::Fault;
use crate::toy::{
    Toy, assert_sound, batch, batches, compact, connect, date, fresh, globbed, live, paths, read, retain, retention,
    run, snapshot, upto,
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
    let mut other = Writer::open(&lake, ShardId::Partition { index: 0, count: 1 }).await.unwrap();
    other.append("findings", date(11), batch([11])).unwrap();
    other.commit(Vec::new(), Value::Null).await.unwrap();
    assert_eq!(compact(&lake).await.unwrap().files_after, 4);
    assert_eq!(globbed(&lake, "findings").await, upto(12));
}

#[tokio::test]
async fn a_kill_at_any_write_leaves_the_lake_as_before_or_as_after() {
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
            let (now, rows) = (snapshot(&lake).await, live(&lake, "findings").await.unwrap());
            let is_retained = now.attachment("note").await.unwrap().is_some();
            assert_eq!(rows, if is_retained { wanted.clone() } else { upto(14) }, "{fault:?} at {write}");
            assert_eq!(rows, live(&lake, "revisions").await.unwrap(), "{fault:?} at {write}");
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
        compact(&lake).await.unwrap();
        assert_eq!(paths(&lake, "findings").await.len(), 1);
        retain(&lake).await.unwrap();
        Toy::open(&lake).await.unwrap();
        assert_eq!(paths(&lake, "findings").await, []);
    }
}

#[tokio::test]
async fn a_reader_sees_each_row_once_beside_a_writer_and_two_compactors() {
    for seed in 0..12 {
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
                let (before, rows) = (published.get(), live(&lake, "findings").await.unwrap());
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
async fn a_rewrite_leaves_later_rows_alone_even_if_they_have_been_merged_in() {
    let (lake, _) = fresh().await;
    run(&lake, 2).await.unwrap();
    let mut update = retention(&snapshot(&lake).await).await.unwrap();
    run(&lake, 4).await.unwrap();
    compact(&lake).await.unwrap();
    assert_eq!(update.commit().await.unwrap()["findings"].rows_dropped, 2);
    assert_eq!((globbed(&lake, "findings").await, globbed(&lake, "revisions").await), (vec![2, 3], vec![2, 3]));
}

#[tokio::test]
async fn of_two_updates_of_one_attachment_the_second_is_stale_and_can_be_rebased() {
    let (lake, _) = fresh().await;
    run(&lake, 14).await.unwrap();
    let before = snapshot(&lake).await;
    let (mut first, mut second, mut third) =
        (Update::new(&before), retention(&before).await.unwrap(), Update::new(&before));
    first.attach("note", "first").await.unwrap();
    first.commit().await.unwrap();
    for _ in 0..2 {
        assert!(second.commit().await.unwrap_err().is_stale());
    }
    assert_eq!(live(&lake, "findings").await.unwrap(), upto(14));

    let between = snapshot(&lake).await;
    second.rebase(&between);
    second.attach("note", "second").await.unwrap();
    second.commit().await.unwrap();
    assert_eq!(live(&lake, "findings").await.unwrap(), [5, 8, 12, 13]);
    assert!(between.attachment("note").await.unwrap_err().is_stale());
    assert_eq!(snapshot(&lake).await.attachment("note").await.unwrap().unwrap(), "second");

    third.attach("other", "worked out from rows that are gone").await.unwrap();
    assert!(third.commit().await.unwrap_err().is_stale());
    assert_eq!(paths(&lake, "_podtrail/attachments").await.len(), 1);
}

#[tokio::test]
async fn racing_updates_each_land_once() {
    for seed in 0..20 {
        let (lake, files) = fresh().await;
        let count = async |id: u64| {
            let lake = connect(&files, seed * 3 + id).await.0;
            for _ in 0..4 {
                let add_one = async |now: &podtrail_lake::Snapshot| {
                    let mut update = Update::new(now);
                    update
                        .attach("tally", [&now.attachment("tally").await?.unwrap_or_default()[..], b"|"].concat())
                        .await?;
                    update.commit().await
                };
                podtrail_lake::Snapshot::read(&lake, add_one).await.unwrap();
            }
        };
        tokio::join!(count(0), count(1), count(2));
        assert_eq!(snapshot(&lake).await.attachment("tally").await.unwrap().unwrap().len(), 12, "seed {seed}");
    }
}

#[tokio::test]
async fn small_files_are_merged_as_they_pile_up_and_each_commit_can_still_be_read() {
    let (lake, _) = fresh().await;
    let (mut writer, mut random) = (Writer::open(&lake, ShardId::Topic).await.unwrap(), StdRng::seed_from_u64(1));
    let (mut commits, mut snapshots) = (Vec::new(), vec![snapshot(&lake).await]);
    for number in 1..=96 {
        commits.push(Vec::from_iter((0..random.random_range(1..3000)).map(|_| random.random::<i64>())));
        writer.append("findings", date(0), batch(commits[number - 1].clone())).unwrap();
        writer.commit(Vec::new(), Value::Null).await.unwrap();
        snapshots.push(snapshot(&lake).await);
        if number % 8 == 0 {
            merge_small_files(&lake, ShardId::Topic, |_| Some(batch([]).schema())).await.unwrap();
            assert!(paths(&lake, "findings").await.len() <= 3, "after {number} commits");
        }
    }
    let now = snapshot(&lake).await;
    for _ in 0..10 {
        let after = random.random_range(0..=96);
        let through = random.random_range(after..=96);
        for (snapshot, end) in [(&snapshots[through], through), (&now, 96)] {
            let files = snapshot.files_after("findings", snapshots[after].position());
            assert!(read(snapshot, files).await.unwrap() == commits[after..end].concat(), "{after} to {end}");
        }
    }
    assert_eq!(paths(&lake, "_podtrail/current").await.len(), 3, "one manifest and two markers");
}

#[tokio::test]
async fn a_day_that_loses_all_its_rows_loses_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let lake = Lake::create(folder.path().to_str().unwrap()).await.unwrap();
    run(&lake, 6).await.unwrap();
    retain(&lake).await.unwrap();
    assert_eq!([0, 4].map(|step| folder.path().join(format!("findings/date={}", date(step))).exists()), [false, true]);
}

#[tokio::test]
async fn an_older_file_gains_null_columns_and_a_newer_one_is_refused() {
    let (lake, _) = fresh().await;
    run(&lake, 1).await.unwrap();
    let note: ArrayRef = Arc::new(StringArray::from(vec!["new"]));
    let columns = [("n", batch([1]).column(0).clone(), true), ("note", note, true)];
    let wider = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let mut writer = Writer::open(&lake, ShardId::Topic).await.unwrap();
    writer.append("findings", date(0), wider.clone()).unwrap();
    writer.commit(Vec::new(), Value::Null).await.unwrap();

    assert!(matches!(compact(&lake).await, Err(Error::NewerColumn { column, .. }) if column == "note"));
    let mut update = Update::new(&snapshot(&lake).await);
    update.merge("findings", wider.schema());
    update.commit().await.unwrap();
    let merged = batches(&lake, &paths(&lake, "findings").await[0]).await.unwrap();
    assert_eq!(merged[0].column(1).as_string::<i32>().iter().collect::<Vec<_>>(), [None, Some("new")]);
}

#[tokio::test]
async fn files_of_several_row_groups_and_upload_parts_are_merged_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let lake = Lake::create(folder.path().to_str().unwrap()).await.unwrap();
    let mut random = StdRng::seed_from_u64(1);
    let rows: Vec<i64> = (0..1_400_000).map(|_| random.random()).collect();
    let mut writer = Writer::open(&lake, ShardId::Topic).await.unwrap();
    for half in rows.chunks(700_000) {
        writer.append("findings", date(0), batch(half.iter().copied())).unwrap();
        writer.commit(Vec::new(), Value::Null).await.unwrap();
    }
    assert_eq!(compact(&lake).await.unwrap().files_after, 1);
    assert!(snapshot(&lake).await.files("findings", ..)[0].size() > 10 << 20);
    assert!(live(&lake, "findings").await.unwrap() == rows);
}

#[tokio::test]
async fn a_dry_run_foretells_the_result_and_writes_nothing() {
    let (lake, _) = fresh().await;
    run(&lake, 14).await.unwrap();
    let (update, before) = (retention(&snapshot(&lake).await).await.unwrap(), paths(&lake, "").await);
    let foretold = update.dry_run().await.unwrap()["findings"];
    assert_eq!((paths(&lake, "").await, snapshot(&lake).await.retained_from()), (before, None));
    assert_eq!(retain(&lake).await.unwrap(), foretold);
    assert_eq!((foretold.files_after, foretold.rows_dropped), (3, 10));
    assert_eq!(snapshot(&lake).await.retained_from(), Some(date(12)));
}
