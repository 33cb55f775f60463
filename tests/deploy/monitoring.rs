//! The alerts and the dashboard.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::harness::{Daemon, Topic, eventually, some_events};
use crate::servers::free_ports;
use crate::support::{expect, podtrail, project, rows};
use crate::{items, read, text};

const ALERTS: &str = "deploy/monitoring/alerts.yaml";
const DASHBOARD: &str = "deploy/monitoring/dashboard.json";

/// conda-forge's Prometheus lacks it, so it comes from the system.
fn promtool() -> Command {
    assert!(
        Command::new("promtool").arg("--version").output().is_ok(),
        "install promtool, which comes with Prometheus"
    );
    Command::new("promtool")
}

#[test]
fn the_alerts_are_valid_and_fire_when_they_should() {
    expect(0, promtool().args(["check", "rules"]).arg(project(ALERTS)));
    expect(0, promtool().args(["test", "rules"]).arg(project("tests/deploy/alerts.yaml")));
}

#[test]
fn the_queries_of_the_dashboard_are_valid() {
    let (folder, dashboard) = (tempdir().unwrap(), read(DASHBOARD).parse::<Value>().unwrap());
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let queries = targets.map(|target| text(&target["expr"]).replace("$__rate_interval", "5m"));
    let rules: Vec<_> = queries.enumerate().map(|(n, expr)| json!({"record": format!("q{n}"), "expr": expr})).collect();
    assert!(!rules.is_empty());
    let file = json!({"groups": [{"name": "dashboard", "rules": rules}]});
    std::fs::write(folder.path().join("rules.json"), file.to_string()).unwrap();
    expect(0, promtool().current_dir(&folder).args(["check", "rules", "rules.json"]));
}

#[test]
fn every_metric_that_they_use_is_served() {
    let (topic, folder) = (Topic::new("metrics", 1), tempdir().unwrap());
    topic.deal(&some_events());
    let (mut collect, _) = topic.collect(folder.path(), &[]);
    let mut stream = Daemon::start(&mut topic.member(folder.path(), &[]));
    eventually("a loaded shard", || stream.metrics().contains("\npodtrail_lag_messages{"));
    eventually("a commit", || !rows(&folder.path().join("lake"), "revisions").is_empty());
    let receiver = format!("alerts: [{{name: down, webhook: {{url: 'http://127.0.0.1:{}'}}}}]", free_ports::<1>()[0]);
    std::fs::write(folder.path().join("alerts.yaml"), receiver).unwrap();
    let flags = ["notify", "--pipeline=alerts.yaml", "--lake=lake", "--interval=1s", "--metrics-listen=127.0.0.1:0"];
    let mut notify = Daemon::start(podtrail(folder.path()).args(flags).env("NO_PROXY", "127.0.0.1"));
    eventually("an open violation", || notify.metric("podtrail_open_violations") > 0.0);
    let served = collect.metrics() + &stream.metrics() + &notify.metrics();
    let served: BTreeSet<_> = served.lines().filter_map(|line| line.split(['{', ' ']).next()).collect();

    for file in [ALERTS, DASHBOARD].map(read) {
        let words = file.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let used: BTreeSet<_> = words.filter(|word| word.starts_with("podtrail_")).collect();
        assert!(!used.is_empty() && used.is_subset(&served), "not served: {:?}", &used - &served);
    }
}
