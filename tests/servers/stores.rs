//! Lakes and inputs on MinIO and Azurite.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use object_store::ObjectStoreExt;
use tempfile::{TempDir, tempdir};

use crate::harness::{assert_rows, block_on, replayed};
use crate::servers::{Store, free_ports, variable};
use crate::support::{expect, podtrail, sample, sample_path};

fn stores() -> [Store; 2] {
    [Store::shared(), Store::azurite()]
}

fn command(store: &Store, folder: &Path, arguments: &[&str]) -> Command {
    let mut command = podtrail(folder);
    store.configure(&mut command).args(arguments);
    command
}

/// A new lake that holds the sample, replayed in three overlapping parts.
fn lake_in_parts(store: &Store, folder: &Path) -> String {
    let (lake, log) = (store.lake("parts"), sample());
    for part in [&log[..600], &log[550..900], &log[900..]] {
        std::fs::write(folder.join("part.log"), part.join("\n")).unwrap();
        expect(0, &mut command(store, folder, &["replay", "part.log", "--lake", &lake]));
    }
    lake
}

#[track_caller]
fn assert_holds_the_sample(store: &Store, lake: &str) -> TempDir {
    let copy = tempdir().unwrap();
    store.download(lake, copy.path());
    assert_rows(copy.path(), &replayed(&[("default", &sample())]));
    copy
}

#[test]
fn of_replays_that_race_for_one_commit_the_losers_add_nothing() {
    for store in stores() {
        let (folder, lake) = (tempdir().unwrap(), store.lake("race"));
        std::fs::write(folder.path().join("audit.log"), sample().join("\n")).unwrap();
        let replay = || command(&store, folder.path(), &["replay", "audit.log", "--lake", &lake]).output().unwrap();
        let outputs =
            std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(replay)).map(|racer| racer.join().unwrap()));
        for loser in outputs.iter().filter(|output| !output.status.success()) {
            let said = String::from_utf8_lossy(&loser.stderr);
            assert!(loser.status.code() == Some(2) && said.contains("another podtrail wrote"), "{said}");
        }
        assert_holds_the_sample(&store, &lake);
    }
}

#[test]
fn a_prefix_is_replayed_in_time_order_without_its_neighbours() {
    for store in stores() {
        let (folder, log) = (tempdir().unwrap(), sample());
        let (logs, lake) = (store.lake("logs"), store.lake("from-prefix"));
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(log[..600].join("\n").as_bytes()).unwrap();
        for (suffix, bytes) in [
            ("/z/oldest one.log.gz", gzip.finish().unwrap()),
            ("/m=1/middle.zst", zstd::encode_all(log[600..900].join("\n").as_bytes(), 1).unwrap()),
            ("/a.log", log[900..].join("\n").into_bytes()),
            ("-other/a.log", log.join("\n").replace("\"auditID\":\"", "\"auditID\":\"other-").into_bytes()),
        ] {
            let key = format!("{}{suffix}", logs.rsplit('/').next().unwrap());
            block_on(store.client().put(&key.into(), bytes.into())).unwrap();
        }
        expect(0, &mut command(&store, folder.path(), &["replay", &format!("{logs}/"), "--lake", &lake]));
        assert_holds_the_sample(&store, &lake);
    }
}

#[test]
fn a_store_that_cannot_be_used_is_one_sentence_within_thirty_seconds() {
    let (folder, store) = (tempdir().unwrap(), Store::shared());
    let lake = store.lake("refused");
    std::fs::write(folder.path().join("audit.log"), sample().join("\n")).unwrap();
    let closed = format!("http://127.0.0.1:{}", free_ports::<1>()[0]);
    for (lake, setting, cause) in [
        ("s3://no-such-bucket/lake", None, "NoSuchBucket"),
        (&lake, Some(("AWS_SECRET_ACCESS_KEY", "not-the-secret")), "403"),
        (&lake, Some(("AWS_ENDPOINT", &closed)), &closed),
        (&lake, Some(("AWS_ALLOW_HTTP", "false")), "AWS_ALLOW_HTTP"),
    ] {
        let started = Instant::now();
        let (_, said) =
            expect(2, command(&store, folder.path(), &["replay", "audit.log", "--lake", lake]).envs(setting));
        assert!(said.contains(lake) && said.contains(cause) && said.lines().count() == 1, "{said}");
        assert!(!said.contains("not-the-secret") && started.elapsed() < Duration::from_secs(30), "{said}");
    }
}

#[cfg(feature = "query")]
#[test]
fn a_lake_is_continued_queried_compacted_and_verified() {
    for store in stores() {
        let folder = tempdir().unwrap();
        let lake = lake_in_parts(&store, folder.path());
        let count = |lake: &str, code| {
            let sql = "select count(*) as n from findings";
            expect(code, &mut command(&store, folder.path(), &["query", sql, "--format", "json", "--lake", lake]))
        };
        let files =
            |copy: &TempDir| walkdir::WalkDir::new(copy.path().join("findings")).min_depth(2).into_iter().count();
        let before = assert_holds_the_sample(&store, &lake);
        let answer = format!("{{\"n\":{}}}\n", crate::support::rows(before.path(), "findings").len());
        assert_eq!(count(&lake, 0).0, answer);

        expect(0, &mut command(&store, folder.path(), &["compact", "--lake", &lake]));
        assert_eq!((files(&before), files(&assert_holds_the_sample(&store, &lake))), (3, 1));
        assert_eq!(count(&lake, 0).0, answer);
        expect(0, &mut command(&store, folder.path(), &["verify", "--lake", &lake]));
        assert!(count(&format!("{lake}-absent"), 2).1.contains("there is no lake"));
    }
}

#[test]
fn an_abfss_url_names_the_account_and_reaches_the_same_lake() {
    let (folder, store) = (tempdir().unwrap(), Store::azurite());
    let lake = store.lake("abfss");
    let (container, prefix) = lake.trim_start_matches("az://").split_once('/').unwrap();
    let url = format!("abfss://{container}@{}.dfs.core.windows.net/{prefix}", variable("PODTRAIL_TEST_AZURE_ACCOUNT"));
    let mut replay = command(&store, folder.path(), &["replay", sample_path().to_str().unwrap(), "--lake", &url]);
    expect(0, replay.env_remove("AZURE_STORAGE_ACCOUNT_NAME"));
    assert_holds_the_sample(&store, &lake);
}
