//! Kafka as companies run it: security, codecs, transactions, retention and changing topics.

use std::time::Duration;

use nix::sys::signal::Signal;
use rdkafka::Offset;
use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::producer::Producer;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::harness::{Client, Daemon, Topic, assert_rows, block_on, event_list, eventually, replayed, some_events};
use crate::servers::variable;
use crate::support::{contents, expect, rows, sample};

const PATIENCE: Duration = Duration::from_secs(60);

/// Deletes each partition's messages before `offset`, as retention would.
fn expire(topic: &Topic, offset: Offset) {
    block_on(topic.admin().delete_records(&topic.list(offset), &AdminOptions::new())).unwrap();
}

#[test]
fn the_sample_in_every_codec_gives_the_rows_of_its_replay() {
    let (topic, folder, events) = (Topic::new("codecs", 4), tempdir().unwrap(), sample());
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    for (codec, part) in codecs.iter().zip(events.chunks(events.len().div_ceil(codecs.len()))) {
        topic.sender(&[("compression.type", codec)]).deal(part).confirm();
    }
    topic.catch_up(0, folder.path(), &[]);
    assert_rows(&folder.path().join("lake"), &replayed(&[("default", &events)]));
    assert_eq!(topic.reported(), events.len() as i64);
}

#[test]
fn tls_and_sasl_reach_the_broker() {
    let (topic, events) = (Topic::new("secure", 1), some_events());
    topic.deal(&events);
    let wanted = replayed(&[("default", &events)]);
    let (certificate, password) = (variable("PODTRAIL_TEST_KAFKA_CERT"), variable("PODTRAIL_TEST_SASL_PASSWORD"));
    let stream = |code: i32, listener: &str, settings: Value| {
        let folder = tempdir().unwrap();
        let pipeline = json!({"kafka": {"settings": settings}});
        std::fs::write(folder.path().join("pipeline.yaml"), pipeline.to_string()).unwrap();
        std::fs::write(folder.path().join("password"), format!("{password}\n")).unwrap();
        let flags = ["--brokers", &variable(listener), "--pipeline", "pipeline.yaml", "--until-caught-up"];
        let mut command = topic.stream(folder.path(), &flags);
        let output = expect(code, command.args(["-X", "debug=all"]).env("PODTRAIL_LOG", "debug")).1;
        assert!(!output.contains(&password) && !output.contains("hunter2"));
        if code == 0 {
            assert_rows(&folder.path().join("lake"), &wanted);
        }
        output.lines().last().unwrap().to_owned()
    };
    let sasl = |mechanism: &str, password: Value| {
        json!({
            "security.protocol": "SASL_SSL", "ssl.ca.location": certificate, "sasl.mechanism": mechanism,
            "sasl.username": variable("PODTRAIL_TEST_SASL_USER"), "sasl.password": password,
        })
    };
    let mutual = json!({
        "security.protocol": "SSL", "ssl.ca.location": certificate,
        "ssl.certificate.location": certificate, "ssl.key.location": variable("PODTRAIL_TEST_KAFKA_KEY"),
    });
    stream(0, "PODTRAIL_TEST_KAFKA_TLS", mutual);
    stream(0, "PODTRAIL_TEST_KAFKA_SASL", sasl("PLAIN", json!({"env": "PODTRAIL_TEST_SASL_PASSWORD"})));
    stream(0, "PODTRAIL_TEST_KAFKA_SASL", sasl("SCRAM-SHA-256", json!({"file": "password"})));
    stream(0, "PODTRAIL_TEST_KAFKA_SASL", sasl("SCRAM-SHA-512", json!({"file": "password"})));

    let refused = stream(2, "PODTRAIL_TEST_KAFKA_SASL", sasl("PLAIN", json!("hunter2")));
    assert!(refused.contains("Authentication failed"), "{refused}");
    let distrusted = stream(2, "PODTRAIL_TEST_KAFKA_TLS", json!({"security.protocol": "SSL"}));
    assert!(distrusted.contains("certificate"), "{distrusted}");
}

#[test]
fn the_systems_roots_are_trusted_when_no_variable_names_them() {
    let (topic, folder) = (Topic::new("roots", 1), tempdir().unwrap());
    let brokers = variable("PODTRAIL_TEST_KAFKA_SASL");
    let flags = ["--brokers", &brokers, "-X", "security.protocol=SSL", "-X", "debug=security", "--until-caught-up"];
    let mut command = topic.stream(folder.path(), &flags);
    command.env("PODTRAIL_LOG", "debug").env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR");
    // A test may not add to the system's roots, so this broker stays distrusted.
    let said = expect(2, &mut command).1;
    assert!(said.contains("Setting default CA certificate location"), "{said}");
}

#[test]
fn aborted_events_are_unseen_and_a_last_marker_is_passed() {
    let (topic, folder, events) = (Topic::new("transactions", 2), tempdir().unwrap(), sample());
    let mut sender = topic.sender(&[("transactional.id", &topic.name)]);
    sender.producer.init_transactions(PATIENCE).unwrap();
    for (range, commit) in [(0..400, true), (800..1000, false), (400..600, true), (1000..1200, false)] {
        sender.producer.begin_transaction().unwrap();
        sender.deal(&events[range]).confirm();
        let producer = &sender.producer;
        if commit { producer.commit_transaction(PATIENCE) } else { producer.abort_transaction(PATIENCE) }.unwrap();
    }
    // The broker writes the markers after it has answered. There is one for each transaction in each partition.
    eventually("the last markers", || {
        topic.catch_up(0, folder.path(), &[]);
        topic.reported() == 1000 + 8
    });
    assert_rows(&folder.path().join("lake"), &replayed(&[("default", &events[..600])]));

    // Nothing that was unread expires here, though the last offsets were never delivered.
    expire(&topic, Offset::End);
    topic.catch_up(0, folder.path(), &[]);
}

#[test]
fn an_expired_offset_stops_the_stream_until_it_is_told_to_go_on() {
    let (topic, folder, events) = (Topic::new("expiry", 1), tempdir().unwrap(), some_events());
    topic.deal(&events[..100]);
    expire(&topic, Offset::Offset(50));
    topic.catch_up(0, folder.path(), &[]);
    topic.deal(&events[100..]);
    expire(&topic, Offset::Offset(120));

    let error = topic.catch_up(2, folder.path(), &[]);
    assert!(error.contains("offsets 100 to 119") && error.contains("--skip-expired"), "{error}");
    topic.catch_up(0, folder.path(), &["--skip-expired"]);
    topic.catch_up(0, folder.path(), &[]);
    let lake = folder.path().join("lake");
    let [gap] = &rows(&lake, "rejects")[..] else { panic!("not exactly one reject") };
    assert!(gap["reason"].as_str().unwrap().starts_with("offsets 100 to 119"));
    assert_eq!(rows(&lake, "spans").iter().filter(|span| span["kind"] == "expired").count(), 1);
    assert_rows(&lake, &replayed(&[("default", &[&events[50..100], &events[120..]].concat())]));
}

#[test]
fn a_recreated_topic_stops_the_stream() {
    let (topic, folder, events) = (Topic::new("recreated", 1), tempdir().unwrap(), some_events());
    topic.deal(&events);
    let member = Daemon::start(&mut topic.member(folder.path(), &["--max-disorder", "100ms"]));
    eventually("the last commit", || topic.reported() == 600);
    let before = contents(&folder.path().join("lake"));

    topic.delete();
    topic.create(&[]);
    topic.deal(&events[..10]);
    for error in [member.exits(2), topic.catch_up(2, folder.path(), &["--skip-expired"])] {
        assert!(error.contains("recreated"), "{error}");
    }
    assert_rows(&folder.path().join("lake"), &before);
}

#[test]
fn a_recreated_topic_is_refused_also_once_it_has_grown_past_the_offsets() {
    let (topic, folder, events) = (Topic::new("regrown", 1), tempdir().unwrap(), some_events());
    topic.deal(&events[..200]);
    topic.catch_up(0, folder.path(), &[]);
    let before = contents(&folder.path().join("lake"));
    topic.delete();
    topic.create(&[]);
    topic.catch_up(2, folder.path(), &[]);
    topic.deal(&events[200..]);
    for flags in [&[][..], &["--shard-by", "partition"]] {
        let error = topic.catch_up(2, folder.path(), flags);
        assert!(error.contains("is not the message that it was") && error.contains("recreated"), "{error}");
    }
    assert_rows(&folder.path().join("lake"), &before);
}

#[test]
fn a_topic_that_is_recreated_and_refilled_behind_a_members_back_stops_it() {
    let (topic, folder, events) = (Topic::new("swapped", 1), tempdir().unwrap(), some_events());
    topic.deal(&events[..200]);
    let member = Daemon::start(&mut topic.member(folder.path(), &["--max-disorder", "100ms"]));
    eventually("the last commit", || topic.reported() == 200);
    member.signal(Signal::SIGSTOP);
    topic.delete();
    topic.create(&[]);
    topic.deal(&events[200..]);
    member.signal(Signal::SIGCONT);
    assert!(member.exits(2).lines().last().unwrap().contains("recreated"));
}

#[test]
fn a_compacted_topic_is_warned_of() {
    let (topic, folder) = (Topic::new("compacted", 1), tempdir().unwrap());
    assert!(!topic.catch_up(0, folder.path(), &[]).contains("cleanup.policy"));
    topic.delete();
    topic.create(&[("cleanup.policy", "compact,delete")]);
    for said in [topic.catch_up(0, folder.path(), &[]), topic.collect(folder.path(), &[]).0.stop()] {
        assert!(said.contains("is compacted") && said.contains("cleanup.policy"), "{said}");
    }
}

#[test]
fn sharding_by_partition_is_refused_where_a_cluster_is_in_two_and_the_remedy_works() {
    let (topic, folder, events) = (Topic::new("unkeyed", 3), tempdir().unwrap(), some_events());
    topic.deal(&events);
    let flags = ["--shard-by", "partition", "--commit-interval", "1h"];
    let member = Daemon::start(&mut topic.member(folder.path(), &flags));
    for error in [member.exits(2), topic.catch_up(2, folder.path(), &flags)] {
        assert!(
            error.contains("the cluster `default` has events in") && error.contains("`shard_by: topic`"),
            "{error}"
        );
    }
    topic.catch_up(0, folder.path(), &[]);
    assert_rows(&folder.path().join("lake"), &replayed(&[("default", &events)]));
}

#[test]
fn events_that_spread_over_new_partitions_at_once_are_applied_in_order() {
    let (mut topic, folder, events) = (Topic::new("spreading", 1), tempdir().unwrap(), sample());
    topic.deal(&events[..300]);
    let member = Daemon::start(&mut topic.member(folder.path(), &["--max-disorder", "1s"]));
    eventually("the first commits", || topic.reported() == 300);
    topic.partitions = 3;
    block_on(topic.admin().create_partitions([&NewPartitions::new(&topic.name, 3)], &AdminOptions::new())).unwrap();
    topic.await_leaders();
    topic.deal(&events[300..]);
    eventually("every partition", || topic.reported() == events.len() as i64);
    member.stop();
    assert_rows(&folder.path().join("lake"), &replayed(&[("default", &events)]));
}

#[test]
fn a_missing_topic_is_one_sentence() {
    let (topic, folder) = (Topic::new("missing", 1), tempdir().unwrap());
    topic.delete();
    let error = topic.catch_up(2, folder.path(), &[]);
    assert!(error.contains("does not exist") && error.lines().count() == 1, "{error}");
}

#[test]
fn a_new_partition_is_read_by_a_topic_shard_and_stops_a_partition_shard() {
    let (mut topic, folder, events) = (Topic::new("growing", 1), tempdir().unwrap(), some_events());
    topic.deal(&events[..300]);
    let whole = Daemon::start(&mut topic.member(folder.path(), &["--max-disorder", "100ms"]));
    let flags = ["--shard-by", "partition", "--lake", "parts", "--group", &format!("{}-parts", topic.name)];
    let mut part = Daemon::start(&mut topic.member(folder.path(), &flags));
    eventually("the first commits", || {
        topic.reported() == 300 && part.metric(r#"podtrail_commits_total{outcome="committed"}"#) > 0.0
    });

    topic.partitions = 2;
    block_on(topic.admin().create_partitions([&NewPartitions::new(&topic.name, 2)], &AdminOptions::new())).unwrap();
    assert!(part.exits(2).lines().last().unwrap().contains("partitions"));
    topic.sender(&[]).send(1, None, event_list(&events[300..400]).as_bytes()).confirm();
    eventually("the new partition", || topic.reported() == 301);
    whole.stop();
    assert_rows(&folder.path().join("lake"), &replayed(&[("default", &events[..400])]));
}

#[test]
fn the_collector_truncates_only_what_the_topic_refuses() {
    let (topic, folder, events) = (Topic::new("small", 1), tempdir().unwrap(), some_events());
    topic.delete();
    topic.create(&[("max.message.bytes", "5000")]);
    let (mut collector, url) = topic.collect(folder.path(), &["-X", "compression.type=none"]);
    let fits = |event: &&String| event.len() < 4500;
    let batch: Vec<_> = events.iter().filter(fits).take(100).cloned().collect();
    let large = json!({"auditID": "large", "requestObject": {"data": "x".repeat(6000)}}).to_string();
    let batch = [&batch[..50], &[large], &batch[50..]].concat();

    assert_eq!(Client::plain().post(&format!("{url}/audit/east"), event_list(&batch)), (200, String::new()));
    assert_eq!(collector.metric("podtrail_collect_truncated_events_total"), 1.0);
    assert_eq!(topic.messages().len(), 101);
}
