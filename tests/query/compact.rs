//! `podtrail compact`: what retention keeps, and queries beside it.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::story::{Folder, MEMORY, SYSCTL, Story, assert_has, retain_from, time};
use crate::support::{contents, rows};

fn ids(lake: &Folder, table: &str, column: &str) -> Vec<String> {
    let mut ids: Vec<_> =
        rows(&lake.lake(), table).iter().map(|row| row[column].as_str().unwrap().to_owned()).collect();
    ids.sort();
    ids
}

#[test]
fn retention_keeps_live_objects_and_who_is_to_blame() {
    let mut story = Story::default();
    story.step(0, "web", "created").finds(SYSCTL);
    story.step(1, "web", "updated").by("bob").template("b").finds(SYSCTL).finds(MEMORY);
    story.step(2, "web", "updated").template("c").finds(MEMORY).step(3, "web", "updated").template("d").finds(MEMORY);
    story.step(4, "web/dead", "created").template("d").finds(MEMORY).step(5, "web/dead", "deleted");
    story.step(6, "web/live", "created").template("d").finds(MEMORY).step(6, "web/live", "scheduled");
    story
        .step(0, "gone", "created")
        .finds(MEMORY)
        .finds_with(SYSCTL, json!({"outcome": "denied", "revision_id": null}));
    story.step(7, "gone", "deleted");
    story.step(0, "lately", "created").finds(MEMORY).step(30, "lately", "deleted");
    let lake = story.write();

    assert_has(&lake.run(&["compact", "--retain", &retain_from(1)]), &["rows dropped from before 2020-01-02: 6"]);
    let revisions = ["lately@1", "lately@2", "web/live@1", "web/live@2", "web@2", "web@4"];
    assert_eq!(ids(&lake, "revisions", "revision_id"), revisions);
    assert_eq!(ids(&lake, "findings", "revision_id"), ["lately@1", "web/live@1", "web@2", "web@4"]);
    assert_eq!(
        lake.violations(),
        [format!("lately {MEMORY} 0..30 by ann, 0 pods"), format!("web {MEMORY} 1.. by bob, 1 pods")]
    );

    assert_has(&lake.run(&["history", "shop", "deploy/web"]), &["dropped by retention: 1", "updated by bob"]);
    assert_has(&lake.run(&["history", "shop", "deploy/web", "--at", "now"]), &["name: app"]);
    assert_has(&lake.refuse(&["history", "shop", "deploy/web", "--at", &time(2)]), &["retention dropped"]);
}

/// Ten days, each in several files, of pods that live for seven hours.
fn churn() -> Story {
    let mut story = Story::default();
    story.step(0, "web", "created").finds(MEMORY);
    for hour in 0..240 {
        story.step(hour, &format!("web/{hour}"), "created").finds(MEMORY);
        story.step(hour + 7, &format!("web/{hour}"), "deleted");
    }
    story
}

#[test]
fn queries_beside_a_compaction_see_every_row_once() {
    let lake = churn().write_every(3);
    let sql = "SELECT count(*) AS findings, max(v.pods) AS pods FROM findings, violations v";
    std::thread::scope(|scope| {
        let readers = [0, 1].map(|_| scope.spawn(|| [0, 1].map(|_| lake.ask(sql))));
        assert_has(&lake.run(&["compact"]), &["findings: files 80 -> 10"]);
        for answer in readers.into_iter().flat_map(|reader| reader.join().unwrap()) {
            assert_eq!(answer, [json!({"findings": 241, "pods": 240})]);
        }
    });
}

#[test]
fn a_run_that_is_killed_and_repeated_ends_as_an_unbroken_one() {
    let (unbroken, killed) = (churn().write_every(6), churn().write_every(6));
    let arguments = ["compact", "--retain", &retain_from(5)];
    unbroken.run(&arguments);

    let files = || {
        walkdir::WalkDir::new(killed.lake()).into_iter().flatten().map(|entry| entry.into_path()).collect::<Vec<_>>()
    };
    for _ in 0..4 {
        let (before, begun) = (files(), Instant::now());
        let mut child = killed.command(&arguments).stdout(Stdio::null()).spawn().unwrap();
        // Once a file has gone, it is in the middle of its work.
        while before.iter().all(|path| path.exists()) && child.try_wait().unwrap().is_none() {
            assert!(begun.elapsed() < Duration::from_secs(120));
            std::thread::sleep(Duration::from_millis(1));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        let recent = killed.ask("SELECT count(*) AS n FROM findings WHERE date >= '2020-01-06'");
        assert_eq!(recent, [json!({"n": 120})]);
    }
    killed.run(&arguments);
    assert_eq!(contents(&killed.lake()), contents(&unbroken.lake()));
}
