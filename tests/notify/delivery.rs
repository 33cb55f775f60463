//! At least once, to each receiver by itself, in each receiver's form.

use std::net::TcpListener;

use serde_json::json;

use crate::inbox::Inbox;
use crate::story::{Folder, MEMORY, SYSCTL, Story, assert_has};
use crate::support::{closed_pipe, expect};

#[test]
fn a_receiver_that_is_down_loses_nothing_and_holds_up_no_other() {
    let (up, down, folder, mut story) = (Inbox::start(), Inbox::start(), Folder::new(), Story::default());
    folder.configure(&format!("alerts: [{}, {}]", down.entry("down", ""), up.entry("up", "")));
    folder.commit(story.step(0, "web", "created").finds(MEMORY));
    down.log().answers.extend([503, 302]);
    let (stdout, stderr) = expect(2, &mut folder.notify(&["--once"]));
    assert_eq!(stdout, "down: 0 sent\nup: 1 sent\n");
    assert_has(&stderr, &["\"down\"", "503 Service Unavailable"]);

    folder.commit(story.step(1, "web", "updated"));
    assert_has(&expect(2, &mut folder.notify(&["--once"])).1, &["302 Found"]);
    let told = up.alerts();
    assert_eq!(told.iter().map(|alert| &alert["state"]).collect::<Vec<_>>(), ["opened", "resolved"]);

    down.log().answers.push_back(429);
    folder.round();
    assert_eq!(down.log().tried[0], json!([told[0]]), "what is sent again has the same ID and columns");
    assert_eq!((down.alerts(), up.alerts()), (told, vec![]));
}

#[test]
fn alerts_that_a_receiver_calls_bad_wait_until_it_takes_them() {
    let (inbox, folder) = Inbox::with_folder();
    folder.commit(Story::default().step(0, "web", "created").finds(MEMORY));
    inbox.log().answers.extend([400; 3]);
    for _ in 0..3 {
        assert_has(&expect(2, &mut folder.notify(&["--once"])).1, &["wait: the receiver answered 400 Bad Request"]);
    }
    folder.round();
    assert_eq!(inbox.news(), ["opened web"]);
}

#[test]
fn a_closed_pipe_does_not_hide_a_failed_delivery() {
    let (inbox, folder) = Inbox::with_folder();
    folder.commit(Story::default().step(0, "web", "created").finds(MEMORY));
    inbox.log().answers.push_back(503);
    assert_has(&expect(2, folder.notify(&["--once"]).stdout(closed_pipe())).1, &["503 Service Unavailable"]);
    expect(0, folder.notify(&["--once"]).stdout(closed_pipe()));
    assert_eq!(inbox.news(), ["opened web"]);
}

#[test]
fn what_is_too_large_for_a_receiver_is_split_and_then_shortened() {
    let ((inbox, folder), mut story) = (Inbox::with_folder(), Story::default());
    let names = Vec::from_iter((10..30).map(|index| format!("w{index}")));
    for name in &names {
        story
            .step(0, name, "created")
            .finds_with(MEMORY, json!({"message": "é".repeat(if name == "w17" { 4000 } else { 1 })}));
    }
    folder.commit(&mut story);
    inbox.log().most_bytes = Some(4000);
    folder.round();
    let alerts = inbox.alerts();
    assert_eq!(Vec::from_iter(alerts.iter().map(|alert| alert["workload_name"].as_str().unwrap())), names);
    let shortened = alerts.iter().filter(|alert| alert["shortened"] == true);
    assert_eq!(Vec::from_iter(shortened.map(|alert| &alert["workload_name"])), ["w17"]);
}

#[test]
fn an_alert_with_a_huge_field_name_holds_up_no_other() {
    let ((inbox, folder), mut story) = (Inbox::with_folder(), Story::default());
    story.step(0, "api", "created").finds_with(MEMORY, json!({"field": "x".repeat(8000)}));
    folder.commit(story.step(0, "web", "created").finds(MEMORY));
    inbox.log().most_bytes = Some(4000);
    folder.round();
    assert_eq!(inbox.news(), ["opened api", "opened web"]);
}

#[test]
fn with_a_site_each_receiver_gets_a_link_to_the_violation() {
    let ([hook, chat, pager], folder) = ([(); 3].map(|()| Inbox::start()), Folder::new());
    let others =
        format!("{{name: b, slack: {{url: '{}'}}}}, {{name: c, alertmanager: {{url: '{}'}}}}", chat.url, pager.url);
    folder.configure(&format!(
        "serve: {{url: 'https://example.com/podtrail/'}}\nalerts: [{}, {others}]",
        hook.entry("a", "")
    ));
    folder.commit(Story::default().step(0, "web", "created").finds_with(MEMORY, json!({"finding_id": "1/2"})));
    folder.round();
    let url = "https://example.com/podtrail/violations/1%2F2";
    assert_eq!([&hook.alerts()[0]["url"], &pager.alerts()[0]["generatorURL"]], [url, url]);
    assert_eq!(chat.log().taken[0]["blocks"][1]["elements"][0]["text"], format!("<{url}|Open in podtrail>"));
}

#[test]
fn no_url_or_token_is_printed_or_kept() {
    let (inbox, folder) = (Inbox::start(), Folder::new());
    folder.commit(Story::default().step(0, "web", "created").finds(MEMORY));
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    std::fs::write(folder.0.path().join("token"), "\u{feff}hunter2\r\n").unwrap();
    inbox.log().answers.push_back(403);
    for (receiver, said) in [
        ("webhook: {url: {env: HOOK}, token: {file: token}}".to_owned(), "403 Forbidden"),
        (format!("slack: {{url: 'http://ann:hunter2@{closed}/hunter2?key=hunter2'}}"), "could not be reached"),
        ("slack: {url: hunter2}".to_owned(), "must begin with http"),
        ("slack: http://127.0.0.1/hunter2".to_owned(), "expected {url: URL}"),
        ("webhook: {url: {env: HOOK}, token: hunter2}".to_owned(), "line 1"),
        ("webhook: {url: {env: UNSET}}".to_owned(), "UNSET is not set"),
    ] {
        folder.configure(&format!("alerts: [{{name: team, {receiver}}}]"));
        let mut command = folder.notify(&["--once"]);
        command.env("HOOK", format!("{}/hunter2", inbox.url)).env("PODTRAIL_LOG", "trace,datafusion=off,sqlparser=off");
        let (stdout, stderr) = expect(2, &mut command);
        assert!(stderr.contains(said) && !(stdout + &stderr).contains("hunter2"), "{receiver}: {stderr}");
    }
    assert_eq!(inbox.log().authorization.as_deref(), Some("Bearer hunter2"));
    let files = walkdir::WalkDir::new(folder.lake().join("_podtrail/alerts/routes")).into_iter().flatten();
    let kept =
        files.filter_map(|file| std::fs::read(file.path()).ok()).map(|bytes| zstd::decode_all(&bytes[..]).unwrap());
    let kept = String::from_utf8(kept.flatten().collect()).unwrap();
    assert!(kept.contains(MEMORY) && !kept.contains("hunter2"));
}

#[test]
fn text_from_logs_stays_text_in_slack_and_messages_stay_within_its_limits() {
    let (inbox, folder, mut story) = (Inbox::start(), Folder::new(), Story::default());
    folder.configure(&format!("alerts: [{{name: chat, slack: {{url: '{}'}}}}]", inbox.url));
    let hostile = "<!channel> <https://example.com|*click*> &\n✅ Resolved";
    story.step(0, "worst", "created").by(hostile).finds_with(SYSCTL, json!({"message": hostile}));
    for index in 0..19 {
        story.step(0, &format!("w{index}"), "created").finds_with(MEMORY, json!({"message": "<é".repeat(2000)}));
    }
    folder.commit(&mut story);
    folder.round();

    let messages = inbox.log().taken.clone();
    assert_eq!(messages.iter().map(|m| &m["text"]).collect::<Vec<_>>(), ["podtrail: 15 opened", "podtrail: 5 opened"]);
    let escaped = "&lt;!channel&gt; &lt;https://example.com|*click*&gt; &amp; ✅ Resolved";
    let text = format!("🔴 Opened: sysctl.unsafe (high) in prod / shop / worst (team tills), by {escaped}\n{escaped}");
    assert_eq!(messages[0]["blocks"][0]["text"], json!({"type": "plain_text", "text": text, "emoji": false}));
    assert!(messages.iter().map(ToString::to_string).all(|json| json.len() < 13_000 && !json.contains('<')));
}

#[test]
fn a_damaged_place_is_named_and_stops_only_its_own_route() {
    let (inbox, folder, mut story) = (Inbox::start(), Folder::new(), Story::default());
    folder.configure(&format!("alerts: [{}, {}]", inbox.entry("'../a'", ""), inbox.entry("b", "")));
    folder.commit(&mut story);
    folder.round();
    let ledger = "_podtrail/alerts/routes/b/ledger.json.zst";
    std::fs::write(folder.lake().join(ledger), "torn").unwrap();
    folder.commit(story.step(0, "web", "created").finds(MEMORY));
    let (stdout, stderr) = expect(2, &mut folder.notify(&["--once"]));
    assert_eq!(stdout, "../a: 1 sent\nb: 0 sent\n");
    assert_has(&stderr, &[ledger, "delete it"]);
    assert_eq!(std::fs::read_dir(folder.lake().join("_podtrail/alerts/routes")).unwrap().count(), 2);
}

#[cfg(feature = "kafka")]
mod with_kafka {
    use rdkafka::Message;
    use rdkafka::mocking::MockCluster;
    use serde_json::Value;

    use super::*;
    use crate::harness::{Daemon, Topic, eventually};

    #[test]
    fn a_topic_gets_each_alert_under_its_violation() {
        let (cluster, folder, mut story) = (MockCluster::new(1).unwrap(), Folder::new(), Story::default());
        cluster.create_topic("alerts", 1, 1).unwrap();
        let topic = Topic { brokers: cluster.bootstrap_servers(), name: "alerts".into(), partitions: 1 };
        let kafka = format!("{{brokers: '{}', topic: alerts, settings: {{message.timeout.ms: 3000}}}}", topic.brokers);
        folder.configure(&format!("alerts: [{{name: bus, kafka: {kafka}}}]"));
        folder.commit(story.step(0, "web", "created").finds(MEMORY));
        cluster.broker_down(1).unwrap();
        assert_eq!(expect(2, &mut folder.notify(&["--once"])).0, "bus: 0 sent\n");
        cluster.broker_up(1).unwrap();
        folder.commit(story.step(1, "web", "deleted"));
        expect(0, &mut folder.notify(&["--once"]));

        let messages = topic.messages();
        let alerts: Vec<Value> =
            messages.iter().map(|m| serde_json::from_slice(m.payload().unwrap()).unwrap()).collect();
        assert_eq!(alerts.iter().map(|alert| &alert["state"]).collect::<Vec<_>>(), ["opened", "resolved"]);
        assert!(messages.iter().all(|message| message.key() == alerts[0]["violation_id"].as_str().map(str::as_bytes)));
    }

    #[test]
    fn what_is_too_large_for_a_topic_is_shortened_and_keeps_its_place() {
        let (cluster, folder, mut story) = (MockCluster::new(1).unwrap(), Folder::new(), Story::default());
        cluster.create_topic("alerts", 1, 1).unwrap();
        let topic = Topic { brokers: cluster.bootstrap_servers(), name: "alerts".into(), partitions: 1 };
        let kafka = format!("{{brokers: '{}', topic: alerts, settings: {{message.max.bytes: 4000}}}}", topic.brokers);
        folder.configure(&format!("alerts: [{{name: bus, kafka: {kafka}}}]"));
        folder.commit(story.step(0, "web", "created").finds_with(MEMORY, json!({"message": "x".repeat(8000)})));
        assert_eq!(expect(0, &mut folder.notify(&["--once"])).0, "bus: 1 sent\n");
        folder.commit(story.step(1, "web", "deleted"));
        assert_eq!(expect(0, &mut folder.notify(&["--once"])).0, "bus: 1 sent\n");

        let alerts: Vec<Value> =
            topic.messages().iter().map(|m| serde_json::from_slice(m.payload().unwrap()).unwrap()).collect();
        assert_eq!(alerts.iter().map(|alert| &alert["state"]).collect::<Vec<_>>(), ["opened", "resolved"]);
        assert!(alerts.iter().all(|alert| alert["shortened"] == true));
    }

    #[test]
    fn following_outlasts_a_stalled_receiver_and_an_outage_and_serves_what_is_open() {
        let (inbox, folder, mut story) = (Inbox::start(), Folder::new(), Story::default());
        let stalled = TcpListener::bind("127.0.0.1:0").unwrap();
        let first = format!("{{name: stalled, webhook: {{url: 'http://{}'}}}}", stalled.local_addr().unwrap());
        folder.configure(&format!("alerts: [{first}, {}]", inbox.entry("team", "")));
        story.step(0, "web", "created").with("namespace", "sh\"op\n").finds(MEMORY);
        folder.commit(story.step(0, "api", "created").finds(SYSCTL));
        inbox.log().answers.push_back(500);
        let mut notify = Daemon::start(&mut folder.notify(&["--interval=50ms", "--metrics-listen=127.0.0.1:0"]));
        eventually("the first alerts", || !inbox.log().taken.is_empty());
        assert_eq!(inbox.news(), ["opened api", "opened web"]);
        assert!(notify.is_ready());
        let series =
            r#"podtrail_open_violations{cluster="prod",namespace="sh\"op\n",check="resource.memory-limit-missing","#;
        assert_eq!((notify.metric(series), notify.metric("podtrail_open_violations{")), (1.0, 2.0));

        folder.commit(story.step(1, "web", "deleted").with("namespace", "sh\"op\n"));
        eventually("the resolution", || notify.metric("podtrail_notify_sent_alerts_total") == 3.0);
        assert_eq!(inbox.news(), ["resolved web deleted"]);
        assert_eq!(notify.metric("podtrail_open_violations{"), 1.0);
        assert_eq!(notify.metric(r#"podtrail_notify_failures_total{route="team"}"#), 1.0);

        let manual = std::fs::read_to_string(crate::support::project("docs/reference/metrics.md")).unwrap();
        for name in notify.metrics().lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
            assert!(manual.contains(&format!("`{name}")), "docs/reference/metrics.md lacks {name}");
        }
        notify.stop();
    }
}
