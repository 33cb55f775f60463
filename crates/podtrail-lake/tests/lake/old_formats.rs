//! Lakes of formats 1 and 2 are read as they are, and migrated by their first write.

use std::sync::Arc;

use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use podtrail_lake::{Error, Lake, Saved, ShardId, Writer, pack_state, parquet_bytes, verify};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::faulty::Fault;
use crate::toy::{assert_sound, batch, compact, connect, date, globbed, live, paths, snapshot};

const SHARD: &str = "_podtrail/shards/topic";

async fn put(files: &InMemory, path: &str, bytes: impl Into<object_store::PutPayload>) {
    files.put(&path.into(), bytes.into()).await.unwrap();
}

async fn format(files: &InMemory) -> Value {
    serde_json::from_slice(&files.get(&"_podtrail/format.json".into()).await.unwrap().bytes().await.unwrap()).unwrap()
}

fn digest(bytes: &[u8]) -> String {
    format!("{}_{:016x}", bytes.len(), xxh3_64(bytes))
}

/// A file with the rows `numbers`, and its digest.
fn parquet(numbers: &[i64]) -> (bytes::Bytes, String) {
    let bytes = parquet_bytes(batch([]).schema(), &[batch(numbers.iter().copied())]).unwrap();
    let digest = digest(&bytes);
    (bytes, digest)
}

fn committed(step: i64) -> String {
    format!("findings/date={}/topic-{1:010}-{1:010}.parquet", date(step), step + 1)
}

/// A lake of format 2 with 14 steps, in each state that its compaction could leave. Its rows are [`FORMAT_2_ROWS`].
async fn format_2() -> Arc<InMemory> {
    let files = Arc::new(InMemory::new());
    put(&files, "_podtrail/format.json", r#"{"format":2}"#).await;
    for step in 0..14 {
        let (bytes, sum) = parquet(&[step]);
        let entry = json!({
            "format": 2, "number": step + 1, "attempt": "a", "files": [["findings", date(step), sum]],
            "has_state": false, "chain": {"base": 0, "base_bytes": 0, "delta_bytes": 0}, "metadata": null,
        });
        let fields = entry.to_string().strip_suffix('}').unwrap().to_owned();
        let signed = format!("{fields},\"digest\":\"{}\"}}", digest(fields.as_bytes()));
        put(&files, &format!("{SHARD}/log/{:010}.json", step + 1), signed).await;
        match step {
            // These were deleted by compaction, and the last was lost.
            1..=4 | 8 | 9 | 11 => {}
            13 => put(&files, &format!("{SHARD}/staging/0000000014-a-findings-{}.staged", date(step)), bytes).await,
            _ => put(&files, &committed(step), bytes).await,
        }
    }
    put(&files, &format!("{SHARD}/published/0000000013"), "").await;
    put(&files, &format!("_podtrail/retained-from/{}", date(4)), "").await;
    let merged = |last: i64, pass, sum| {
        format!("findings/date={}/topic-0000000001-{:010}-{pass}-{sum}.parquet", date(last), last + 1)
    };
    // The first day was dropped and the second was merged, but each compaction was killed before it had deleted all.
    put(&files, &format!("_podtrail/compacted/{}.dropped", merged(3, 1, digest(b""))), "").await;
    for (numbers, pass) in [(&[4, 5, 6][..], 9), (&[4, 6], 10)] {
        let (bytes, sum) = parquet(numbers);
        put(&files, &merged(6, pass, sum), bytes).await;
    }
    // The third day was merged and recorded. A second merge of it was killed in the middle of its copy.
    let (bytes, sum) = parquet(&[8, 9]);
    put(&files, &format!("_podtrail/compacted/{}.merged", merged(9, 1, sum.clone())), "").await;
    put(&files, &merged(9, 1, sum), bytes).await;
    put(&files, &merged(10, 2, parquet(&[8, 9, 10]).1), "PAR1").await;
    put(&files, &format!("_podtrail/compacted/{}.lost", committed(11)), "").await;
    files
}

const FORMAT_2_ROWS: [i64; 7] = [4, 6, 7, 8, 9, 10, 12];

#[tokio::test]
async fn format_2_is_read_without_a_write() {
    let files = format_2().await;
    let lake = Lake::create_in(files.clone()).await.unwrap();
    let (before, now) = (paths(&lake, "").await, snapshot(&lake).await);
    assert_eq!(live(&lake, "findings").await.unwrap(), FORMAT_2_ROWS);
    assert_eq!(now.retained_from(), Some(date(4)));
    assert_sound(&lake).await;
    assert_eq!(paths(&lake, "").await, before);

    put(&files, &committed(7), parquet(&[77]).0).await;
    assert!(matches!(live(&lake, "findings").await, Err(Error::DamagedFile { .. })));
    files.delete(&committed(7).into()).await.unwrap();
    assert!(matches!(live(&lake, "findings").await, Err(Error::MissingFile { .. })));
}

#[tokio::test]
async fn a_migration_that_is_killed_at_any_write_changes_no_row_and_is_finished_by_the_next() {
    let original = format_2().await;
    for write in 0.. {
        let files = Arc::new(original.fork());
        let (lake, (doomed, store)) = (Lake::create_in(files.clone()).await.unwrap(), connect(&files, 0).await);
        store.fail_after(write, Fault::KilledAfter);
        if compact(&doomed).await.is_ok() && !store.has_failed() {
            assert!(write > 10, "{write} writes");
            break;
        }
        assert_eq!(format(&files).await["format"], 3, "earlier releases refuse the lake from the first write on");
        assert_eq!(live(&lake, "findings").await.unwrap(), FORMAT_2_ROWS, "killed at {write}");

        Writer::open(&lake, ShardId::Topic).await.unwrap();
        compact(&lake).await.unwrap();
        assert_eq!(globbed(&lake, "findings").await, [&FORMAT_2_ROWS[..], &[13]].concat(), "killed at {write}");
        assert_eq!(
            (format(&files).await, snapshot(&lake).await.retained_from()),
            (json!({"format": 3}), Some(date(4)))
        );
        for folder in ["_podtrail/compacted", "_podtrail/retained-from", &format!("{SHARD}/published")] {
            assert_eq!(paths(&lake, folder).await, [], "killed at {write}");
        }
        assert_sound(&lake).await;
    }
}

#[tokio::test]
async fn a_reader_beside_a_migration_sees_the_same_rows() {
    for seed in 0..10 {
        let (files, done) = (format_2().await, std::cell::Cell::new(false));
        let compactor = async {
            compact(&connect(&files, seed).await.0).await.unwrap();
            done.set(true);
        };
        let reader = async {
            let lake = connect(&files, seed + 100).await.0;
            while !done.get() {
                assert_eq!(live(&lake, "findings").await.unwrap(), FORMAT_2_ROWS, "seed {seed}");
            }
        };
        tokio::join!(compactor, reader);
    }
}

/// A lake of format 1 with one commit, of whose two files one is absent. Its state is not yet due for a new base.
async fn format_1() -> (Lake, Arc<InMemory>) {
    let files = Arc::new(InMemory::new());
    let state = pack_state(|out| out.write_all(b"state")).unwrap();
    let entry = json!({
        "format": 1, "number": 1, "attempt": "a", "files": [["findings", "2020-01-01"], ["findings", date(0)]],
        "has_state": true, "chain": {"base": 1, "base_bytes": state.len(), "delta_bytes": 0}, "metadata": null,
    });
    put(&files, "_podtrail/format.json", r#"{"format":1}"#).await;
    put(&files, &format!("{SHARD}/log/0000000001.json"), entry.to_string()).await;
    put(&files, &format!("{SHARD}/state/0000000001-a.zst"), state).await;
    put(&files, &committed(0), parquet(&[0]).0).await;
    (Lake::create_in(files.clone()).await.unwrap(), files)
}

#[tokio::test]
async fn a_file_that_format_1_may_have_dropped_is_no_damage_and_compaction_gives_the_rest_checksums() {
    let (lake, _) = format_1().await;
    let found = verify(&lake).await.unwrap();
    assert_eq!((found.damage.len(), found.absent.len(), found.unchecked), (0, 1, 1));
    assert_eq!(live(&lake, "findings").await.unwrap(), [0]);
    compact(&lake).await.unwrap();
    assert_eq!((verify(&lake).await.unwrap().unchecked, live(&lake, "findings").await.unwrap()), (0, vec![0]));
}

#[tokio::test]
async fn the_first_commit_marks_the_lake_as_format_3_and_the_first_state_is_a_base() {
    let (lake, files) = format_1().await;
    let mut writer = Writer::open(&lake, ShardId::Topic).await.unwrap();
    assert_eq!((format(&files).await, writer.wants_base()), (json!({"format": 1}), true));
    writer.commit(Vec::new(), json!(1)).await.unwrap();
    assert_eq!((format(&files).await, writer.wants_base()), (json!({"format": 3}), true));
    writer.commit(vec![1; 100], json!(2)).await.unwrap();
    assert!(!writer.wants_base());
    assert_eq!(Saved::load(&lake, ShardId::Topic).await.unwrap().state, [1; 100]);
    assert_eq!(live(&lake, "findings").await.unwrap(), [0]);
}
