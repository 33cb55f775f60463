//! `podtrail notify` against a real Alertmanager.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::tempdir;

use crate::harness::{Client, Daemon, eventually};
use crate::servers::free_ports;
use crate::support::{expect, podtrail, sample};
use crate::{items, text};

/// It comes from the system, under Debian's name, and sends to nobody.
fn alertmanager(folder: &Path, address: &str) -> Daemon {
    std::fs::write(folder.join("alertmanager.yaml"), "route: {receiver: none}\nreceivers: [{name: none}]").unwrap();
    let mut command = Command::new("prometheus-alertmanager");
    command.current_dir(folder).args(["--config.file=alertmanager.yaml", "--storage.path=data"]);
    let mut daemon = Daemon::start(command.args(["--cluster.listen-address=", "--web.listen-address", address]));
    eventually("Alertmanager", || {
        daemon.assert_running();
        Client::plain().get(&format!("http://{address}/-/ready")).0 == 200
    });
    daemon
}

fn sorted<'a>(ids: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut ids: Vec<_> = ids.map(str::to_owned).collect();
    ids.sort();
    ids
}

#[test]
fn what_fires_is_what_is_open_also_after_a_restart() {
    let (folder, events, [port]) = (tempdir().unwrap(), sample(), free_ports());
    let (folder, address) = (folder.path(), format!("127.0.0.1:{port}"));
    let run = |code, arguments: &[&str]| expect(code, podtrail(folder).args(arguments).env("NO_PROXY", "127.0.0.1")).0;
    let pipeline = format!("alerts: [{{name: platform, alertmanager: {{url: 'http://{address}/'}}}}]");
    std::fs::write(folder.join("pipeline.yaml"), pipeline).unwrap();
    let notify = |code| run(code, &["notify", "--once", "--pipeline=pipeline.yaml"]);
    let replay = |events: &[String]| {
        std::fs::write(folder.join("log.jsonl"), events.join("\n")).unwrap();
        run(0, &["replay", "log.jsonl"]);
        let sql = "SELECT violation_id FROM violations WHERE status = 'open' AND certainty = 'certain'";
        sorted(run(0, &["query", sql, "--format=csv"]).lines().skip(1).map(|id| id.trim_matches('"')))
    };
    let alerts = || Client::plain().get(&format!("http://{address}/api/v2/alerts")).1.parse::<Value>().unwrap();
    let firing = || sorted(items(&alerts()).iter().filter_map(|alert| alert["labels"]["violation_id"].as_str()));

    let server = alertmanager(folder, &address);
    let before = replay(&events[..events.len() / 2]);
    notify(0);
    assert_eq!(firing(), before);
    let alert = alerts()[0].take();
    assert_eq!([&alert["labels"]["route"], &alert["labels"]["cluster"]], ["platform", "default"]);
    assert!(text(&alert["labels"]["alertname"]).contains('.') && !text(&alert["annotations"]["summary"]).is_empty());

    let after = replay(&events[events.len() / 2..]);
    notify(0);
    assert!(before.iter().any(|id| !after.contains(id)), "nothing was resolved");
    // The others are violations that came and went between the two rounds, which fire for an hour.
    let lasting: Vec<_> = firing().into_iter().filter(|id| before.contains(id) || after.contains(id)).collect();
    assert_eq!(lasting, after);
    assert!(items(&alerts()).iter().any(|alert| alert["labels"]["outcome"] == "denied"), "no incident fires");

    drop(server);
    notify(2);
    let _server = alertmanager(folder, &address);
    assert_eq!(notify(0), "platform: 0 sent\n");
    assert_eq!(firing(), after);
}
