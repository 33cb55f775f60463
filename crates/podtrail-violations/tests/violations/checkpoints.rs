//! Random histories, loaded in any order, with checkpoints and retention on the way.

use arrow::array::RecordBatch;
use chrono::{Days, TimeDelta};
use futures::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt};
use podtrail_core::Table;
use podtrail_lake::{Snapshot, Update, parquet_rows};
use podtrail_violations::{Compaction, Error, Row, Violation, checkpoint, verify};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::script::{Script, TestLake, all, describe, start};

/// About three weeks of edits, pods and deletions in two namespaces.
fn history(random: &mut StdRng) -> Script {
    let (mut script, mut pods, mut minute) = (Script::default(), Vec::new(), 0);
    for step in 0..100 {
        minute += *[1, 20, 200, 900].choose(random).unwrap();
        let (workload, namespace) = *[("web", "a"), ("cron", "a"), ("db", "b"), ("api", "b")].choose(random).unwrap();
        let faults = ["MEMORY", "SYSCTL"].into_iter().filter(|_| random.random_bool(0.4)).collect::<Vec<_>>().join(" ");
        let line = match random.random_range(0..7) {
            0 if workload != "db" => {
                format!("{workload} updated namespace={namespace} edit={step} by=u{step} {faults}")
            }
            0..3 => {
                pods.push((format!("{workload}/{step}"), namespace));
                format!("{workload}/{step} created namespace={namespace} by=u{step} {faults}")
            }
            _ if pods.is_empty() => continue,
            _ => {
                let (pod, namespace) = pods.swap_remove(random.random_range(0..pods.len()));
                format!("{pod} {} namespace={namespace}", ["finished", "deleted", "deleted"].choose(random).unwrap())
            }
        };
        script.add(&format!("{minute}m {line}"));
    }
    script
}

async fn in_one_commit(script: &Script) -> Vec<Violation> {
    let mut lake = TestLake::new().await;
    lake.commit(&script.lines).await;
    lake.all().await
}

/// The rows of `violations/*.parquet`, each with its file.
async fn exported(lake: &TestLake) -> Vec<(Value, String)> {
    let (store, schema, mut rows) = (&lake.lake.store.objects, Violation::batch(&[]).schema(), Vec::new());
    for file in store.list(Some(&"violations".into())).try_collect::<Vec<_>>().await.unwrap() {
        let bytes = store.get(&file.location).await.unwrap().bytes().await.unwrap();
        let batches: Vec<RecordBatch> = parquet_rows(bytes, schema.clone()).unwrap().map(Result::unwrap).collect();
        let json = |row: Row<'_>| schema.fields().iter().map(|it| (it.name().clone(), row.json(it.name()))).collect();
        rows.extend(batches.iter().flat_map(Row::all).map(|row| (json(row), file.location.to_string())));
    }
    rows
}

async fn assert_exported(lake: &TestLake, wanted: &[Violation]) {
    let mut found: Vec<_> = exported(lake).await.into_iter().map(|(row, _)| row.to_string()).collect();
    let mut wanted: Vec<_> = wanted.iter().map(|violation| json!(violation).to_string()).collect();
    found.sort();
    wanted.sort();
    assert_eq!(found, wanted);
}

#[tokio::test]
async fn the_order_of_commits_and_the_checkpoints_between_them_change_nothing() {
    for seed in 0..3 {
        let mut random = StdRng::seed_from_u64(seed);
        let script = history(&mut random);
        let wanted = in_one_commit(&script).await;
        assert!(wanted.iter().any(Violation::is_open) && wanted.len() > 10, "seed {seed}");

        let mut commits: Vec<_> = script.lines.chunks(12).collect();
        match seed % 3 {
            0 => {}
            1 => commits.chunks_mut(2).for_each(|pair| pair.reverse()),
            _ => commits.shuffle(&mut random),
        }
        let (mut lake, mut files) = (TestLake::new().await, std::collections::HashMap::new());
        let mut follower = lake.load().await;
        for commit in commits {
            lake.commit(commit).await;
            match random.random_range(0..4) {
                0 => checkpoint(&lake.lake).await.unwrap(),
                1 => drop(Compaction::default().run(&lake.lake).await.unwrap()),
                _ => {}
            }
            follower.advance(&follower.snapshot().refresh().await.unwrap()).await.unwrap();
            for (row, file) in exported(&lake).await {
                assert_eq!(*files.entry(row["violation_id"].to_string()).or_insert(file.clone()), file, "it moved");
            }
        }
        assert_eq!(all(&follower).await, wanted, "seed {seed}");
        checkpoint(&lake.lake).await.unwrap();
        assert_eq!(lake.all().await, wanted, "seed {seed}");
        assert_exported(&lake, &wanted).await;
    }
}

#[tokio::test]
async fn retention_changes_nothing_of_the_days_that_it_keeps_even_for_a_late_row() {
    for seed in 0..2 {
        let script = history(&mut StdRng::seed_from_u64(seed));
        let (mut lake, mut wanted) = (TestLake::new().await, in_one_commit(&script).await);
        let (early, rest) = script.lines.split_at(script.lines.len() * 3 / 4);
        let (late, latest) = rest.split_at(5);
        lake.commit(&[early, latest].concat()).await;
        for days in [3, 8] {
            let keep_from = Some(start().date_naive() + Days::new(days));
            let done = Compaction { keep_from, ..Compaction::default() }.run(&lake.lake).await.unwrap();
            assert!(done.iter().any(|(_, table)| table.rows_dropped > 0), "seed {seed}");
        }
        lake.commit(late).await;
        wanted.retain(|it| it.resolved_at.is_none_or(|time| time >= start() + TimeDelta::days(8)));
        assert_eq!(lake.all().await, wanted, "seed {seed}");
        checkpoint(&lake.lake).await.unwrap();
        assert_exported(&lake, &wanted).await;
        verify(&Snapshot::load(&lake.lake).await.unwrap()).await.unwrap();
    }
}

#[tokio::test]
async fn a_checkpoint_that_cannot_be_read_is_an_error_only_once_rows_are_gone() {
    let mut lake = TestLake::new().await;
    lake.commit(&Script::parse("0 web created MEMORY; 100 web updated MEMORY").lines).await;
    let spoil = async |lake: &TestLake| {
        let mut update = Update::new(&Snapshot::load(&lake.lake).await.unwrap());
        update.attach("violations/checkpoint", zstd::encode_all(&b"99"[..], 1).unwrap()).await.unwrap();
        update.commit().await.unwrap();
        Snapshot::load(&lake.lake).await.unwrap()
    };
    assert!(matches!(verify(&spoil(&lake).await).await, Err(Error::Checkpoint(cause)) if cause.contains("version 99")));
    assert_eq!(lake.all().await.iter().map(describe).collect::<Vec<_>>(), ["MEMORY 0.. by ann, 0/0 pods"]);

    let keep_from = Some(start().date_naive() + Days::new(2));
    Compaction { keep_from, ..Compaction::default() }.run(&lake.lake).await.unwrap();
    assert!(podtrail_violations::Violations::load(&spoil(&lake).await).await.is_err());
}

#[tokio::test]
async fn resolved_violations_whose_file_is_lost_are_worked_out_again() {
    let mut lake = TestLake::new().await;
    lake.commit(&Script::parse("0 web created MEMORY; 1 web updated; 2 web updated MEMORY").lines).await;
    let wanted = lake.all().await;
    checkpoint(&lake.lake).await.unwrap();
    let snapshot = Snapshot::load(&lake.lake).await.unwrap();
    let mut update = Update::new(&snapshot);
    update.detach(snapshot.attachment_names().find(|name| name.contains("resolved")).unwrap());
    update.commit().await.unwrap();
    assert_eq!((lake.all().await, wanted.len()), (wanted.clone(), 2));
}

#[tokio::test]
async fn a_violation_follows_its_namespace_to_another_team_and_says_when_a_gap_hides_it() {
    let at = |hour| start() + TimeDelta::hours(hour);
    let labelled = |hour, team: &str| {
        let row = json!({
            "time": at(hour), "cluster": "prod", "kind": "Namespace", "name": "shop", "change": "updated",
            "labels": {"team": team},
        });
        (Table::NamespaceRevisions, row)
    };
    let read = |from, to| (Table::Spans, json!({"time": at(from), "end": at(to), "cluster": "prod", "kind": "read"}));
    let script =
        "0 api created MEMORY; 0 old created MEMORY; 1 old deleted; 0 web created MEMORY; 300 web updated MEMORY
        0 zip created MEMORY; 300 zip reevaluated reason=seen-again MEMORY";
    let mut lake = TestLake::new().await;
    lake.commit(&[Script::parse(script).lines, vec![vec![labelled(0, "tills"), read(0, 2), read(299, 300)]]].concat())
        .await;
    checkpoint(&lake.lake).await.unwrap();
    lake.commit(&[vec![labelled(300, "stock")]]).await;
    checkpoint(&lake.lake).await.unwrap();

    let found = lake.all().await;
    let rows: Vec<_> = found.iter().map(|it| (&*it.workload_name, &*it.team, it.unseen_since)).collect();
    assert_eq!(
        rows,
        [("api", "stock", Some(at(2))), ("old", "stock", None), ("web", "stock", None), ("zip", "stock", None)]
    );
    assert_exported(&lake, &found).await;
}

#[tokio::test]
async fn findings_meet_their_revisions_across_batches() {
    let mut script = Script::default();
    for pod in 0..9000 {
        script.add(&format!("{}m web/{pod} created {}", pod / 5000, ["MEMORY", "", "MEMORY SYSCTL"][pod % 3]));
    }
    let found: Vec<_> = in_one_commit(&script).await.iter().map(describe).collect();
    assert_eq!(found, ["MEMORY 0.. by ann, 6000/6000 pods", "SYSCTL 0.. by ann, 3000/3000 pods"]);
}
