//! Damage is noticed and named, and nothing makes it worse.

use std::sync::Arc;

use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use object_store::path::Path;
use podtrail_lake::{Error, Lake, ShardId};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::toy::{assert_sound, compact, damage, fresh, globbed, live, paths, retain, run, upto};

const LOG: &str = "_podtrail/shards/topic/log";

/// A copy of the files, as a new process sees it.
async fn copy(original: &InMemory) -> (Lake, Arc<InMemory>) {
    let files = Arc::new(original.fork());
    (Lake::create_in(files.clone()).await.unwrap(), files)
}

async fn bytes(files: &InMemory, path: &Path) -> Vec<u8> {
    files.get(path).await.unwrap().bytes().await.unwrap().into()
}

/// A lake with files that were merged, dropped and left alone.
async fn aged() -> (Lake, Arc<InMemory>) {
    let (lake, files) = fresh().await;
    run(&lake, 14).await.unwrap();
    retain(&lake).await.unwrap();
    run(&lake, 16).await.unwrap();
    assert_sound(&lake).await;
    (lake, files)
}

async fn assert_names_only(lake: &Lake, victim: &Path) {
    let damage = damage(lake).await;
    assert!(damage.len() == 1 && damage[0].starts_with(victim.as_ref()), "{victim}: {damage:?}");
}

#[tokio::test]
async fn a_flipped_bit_or_a_deletion_is_named_in_any_file() {
    let ((lake, original), mut random) = (aged().await, StdRng::seed_from_u64(1));
    for victim in paths(&lake, "").await.into_iter().filter(|path| path.filename() != Some("format.json")) {
        let whole = bytes(&original, &victim).await;
        if whole.is_empty() {
            continue;
        }
        let (lake, files) = copy(&original).await;
        for _ in 0..3 {
            let mut flipped = whole.clone();
            flipped[random.random_range(0..whole.len())] ^= 1 << random.random_range(0..8);
            files.put(&victim, flipped.into()).await.unwrap();
            assert_names_only(&lake, &victim).await;
        }
        files.delete(&victim).await.unwrap();
        assert_names_only(&lake, &victim).await;
    }
}

#[tokio::test]
async fn no_bit_of_an_entry_can_flip_unnoticed() {
    let (lake, files) = fresh().await;
    lake.writer(ShardId::Topic).await.unwrap().commit(Vec::new(), json!({"offset": 7})).await.unwrap();
    let entry = paths(&lake, LOG).await.remove(0);
    let whole = bytes(&files, &entry).await;
    for bit in 0..whole.len() * 8 {
        let mut flipped = whole.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        files.put(&entry, flipped.into()).await.unwrap();
        assert!(matches!(lake.writer(ShardId::Topic).await, Err(Error::Damaged { .. })), "bit {bit}");
    }
}

#[tokio::test]
async fn a_missing_file_stops_readers_and_compaction_until_it_is_accepted() {
    let (lake, original) = aged().await;
    for victim in paths(&lake, "findings").await {
        let (lake, files) = copy(&original).await;
        files.delete(&victim).await.unwrap();
        assert!(matches!(lake.files("findings").await, Err(Error::MissingFile { path }) if path == victim.as_ref()));
        assert!(matches!(compact(&lake).await, Err(Error::MissingFile { .. })));

        let left = globbed(&lake, "findings").await;
        assert_eq!(lake.accept_missing().await.unwrap(), [victim]);
        compact(&lake).await.unwrap();
        assert_eq!(live(&lake, "findings").await, left);
        assert_sound(&lake).await;
    }
}

#[tokio::test]
async fn a_damaged_file_is_never_merged() {
    let (lake, files) = fresh().await;
    run(&lake, 4).await.unwrap();
    let before = paths(&lake, "").await;
    let victim = paths(&lake, "findings").await.remove(2);
    let mut flipped = bytes(&files, &victim).await;
    flipped[40] ^= 1;
    files.put(&victim, flipped.into()).await.unwrap();
    assert!(matches!(compact(&lake).await, Err(Error::DamagedFile { path, .. }) if path == victim.as_ref()));
    assert_eq!(paths(&lake, "").await, before);
}

#[tokio::test]
async fn without_any_one_entry_a_writer_changes_nothing_and_the_rows_stay_readable() {
    let (lake, original) = fresh().await;
    run(&lake, 9).await.unwrap();
    // The newest commit has neither rows nor state.
    lake.writer(ShardId::Topic).await.unwrap().commit(Vec::new(), Value::Null).await.unwrap();
    for entry in paths(&lake, LOG).await {
        let (lake, files) = copy(&original).await;
        files.delete(&entry).await.unwrap();
        let before = paths(&lake, "").await;
        assert!(
            matches!(lake.writer(ShardId::Topic).await, Err(Error::Damaged { path, .. }) if path == entry.as_ref())
        );
        assert!(matches!(compact(&lake).await, Err(Error::Damaged { .. })));
        assert_eq!((paths(&lake, "").await, live(&lake, "findings").await), (before, upto(9)));
    }
}

#[tokio::test]
async fn a_log_restored_from_an_older_backup_than_the_tables_is_refused() {
    let (lake, files) = fresh().await;
    run(&lake, 3).await.unwrap();
    let (restored, backup) = copy(&files).await;
    run(&lake, 6).await.unwrap();
    for path in paths(&lake, "findings").await {
        backup.put(&path, bytes(&files, &path).await.into()).await.unwrap();
    }
    let error = restored.writer(ShardId::Topic).await.err().unwrap().to_string();
    assert!(error.contains("log/0000000004.json") && error.contains("each entry up to 6"), "{error}");
    assert_eq!(damage(&restored).await, [error]);
}

#[tokio::test]
async fn a_manifest_spares_readers_the_old_entries_and_is_not_needed() {
    let (lake, original) = fresh().await;
    run(&lake, 8).await.unwrap();
    retain(&lake).await.unwrap();
    let mut writer = lake.writer(ShardId::Topic).await.unwrap();
    for offset in 100..360 {
        writer.commit(Vec::new(), json!(offset)).await.unwrap();
    }
    let [manifest] = &paths(&lake, "_podtrail/shards/topic/manifests").await[..] else { panic!("one manifest") };
    let merged = paths(&lake, "findings").await.remove(0);

    let (lake, files) = copy(&original).await;
    let records = paths(&lake, "_podtrail/compacted").await;
    for path in paths(&lake, LOG).await[..256].iter().chain(&records).chain([&merged]) {
        files.delete(path).await.unwrap();
    }
    assert!(matches!(lake.files("findings").await, Err(Error::MissingFile { path }) if path == merged.as_ref()));

    let (lake, files) = copy(&original).await;
    files.put(manifest, "garbage".into()).await.unwrap();
    assert_names_only(&lake, manifest).await;
    files.delete(&merged).await.unwrap();
    assert!(matches!(lake.files("findings").await, Err(Error::MissingFile { .. })));
}

/// A lake of format 1 with one commit, whose file is absent and whose state is not yet due for a new base.
async fn format_1() -> (Lake, Arc<InMemory>) {
    let files = Arc::new(InMemory::new());
    let state = podtrail_lake::pack_state(|out| out.write_all(b"state")).unwrap();
    let entry = json!({
        "format": 1, "number": 1, "attempt": "a", "files": [["findings", "2020-01-01"]], "has_state": true,
        "chain": {"base": 1, "base_bytes": state.len(), "delta_bytes": 0}, "metadata": null,
    });
    files.put(&"_podtrail/format.json".into(), r#"{"format":1}"#.into()).await.unwrap();
    files.put(&format!("{LOG}/0000000001.json").into(), entry.to_string().into()).await.unwrap();
    files.put(&"_podtrail/shards/topic/state/0000000001-a.zst".into(), state.into()).await.unwrap();
    (Lake::create_in(files.clone()).await.unwrap(), files)
}

#[tokio::test]
async fn a_file_that_format_1_may_have_dropped_is_no_damage() {
    let (lake, _) = format_1().await;
    let found = lake.verify().await.unwrap();
    assert_eq!((found.damage.len(), found.absent.len()), (0, 1));
    assert_eq!(lake.files("findings").await.unwrap(), []);
}

#[tokio::test]
async fn the_first_commit_marks_the_lake_as_format_2_and_the_first_state_is_a_base() {
    let (lake, files) = format_1().await;
    let format =
        async || serde_json::from_slice::<Value>(&bytes(&files, &"_podtrail/format.json".into()).await).unwrap();
    let mut writer = lake.writer(ShardId::Topic).await.unwrap();
    assert_eq!((format().await, writer.wants_base()), (json!({"format": 1}), true));
    writer.commit(Vec::new(), json!(1)).await.unwrap();
    assert_eq!((format().await, writer.wants_base()), (json!({"format": 2}), true));
    writer.commit(vec![1; 100], json!(2)).await.unwrap();
    assert!(!writer.wants_base());
    assert_eq!(lake.saved(ShardId::Topic).await.unwrap().state, [1; 100]);
}
