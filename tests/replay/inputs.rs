//! However the same events are filed, they give the same rows.

use chrono::DateTime;
use serde_json::{Value, json};

use crate::support::expect;
use crate::{LOG, Scratch, gzip, lines};

#[test]
fn rows_do_not_depend_on_the_number_of_threads() {
    for threads in ["1", "4"] {
        let scratch = Scratch::new();
        scratch.write("audit.log.gz", gzip(&lines(&*LOG)));
        let (summary, stderr) = scratch.replay(&["audit.log.gz", "--threads", threads]);
        assert_eq!((&summary["events"], &summary["rejected"]), (&json!(LOG.len()), &json!(0)));
        assert!(!stderr.contains(['\r', '\x1b']), "no progress bar is drawn in a pipe: {stderr:?}");
        scratch.assert_usual_rows();
    }
}

#[test]
fn standard_input_and_pipes_are_read_once() {
    for name in ["-", "/dev/stdin"] {
        let scratch = Scratch::new();
        scratch.write("audit.log", lines(&*LOG));
        scratch.shell(&format!(r#"cat audit.log | "$0" replay {name}"#));
        scratch.assert_usual_rows();
    }
}

#[test]
fn a_newest_first_export_is_put_in_order() {
    let array = format!("[{}]", LOG.iter().rev().cloned().collect::<Vec<_>>().join(",\n"));
    for script in
        [r#""$0" replay export.json --max-disorder 1s"#, r#"cat export.json | "$0" replay - --max-disorder 1s"#]
    {
        let scratch = Scratch::new();
        scratch.write("export.json", &array);
        scratch.shell(script);
        scratch.assert_usual_rows();
    }
}

#[test]
fn ten_thousand_files_in_any_order_need_few_descriptors() {
    let scratch = Scratch::new();
    for index in 0..10_000 {
        let name = format!("logs/{}/{:05}.log", index % 7, index * 7919 % 10_007);
        scratch.write(&name, lines(LOG.get(index).or(LOG.iter().find(|line| line.contains(r#""verb":"get""#)))));
    }
    scratch.shell(r#"ulimit -n 256 && "$0" replay logs --max-disorder 1s"#);
    scratch.assert_usual_rows();
}

#[test]
fn more_files_can_overlap_in_time_than_can_be_open() {
    let scratch = Scratch::new();
    let dealt = |file: usize| LOG.iter().skip(file).step_by(300);
    // The padding makes each file several reads long.
    let padded = |line: &String| format!("{line}{}", "\n".repeat(100_000));
    (0..300).for_each(|file| scratch.write(&format!("logs/{file}"), lines(dealt(file).map(padded))));
    scratch.shell(r#"ulimit -n 256 && "$0" replay logs"#);
    scratch.assert_usual_rows();
}

#[test]
fn replaying_the_current_folder_leaves_out_its_lake() {
    let scratch = Scratch::new();
    scratch.write("audit.log", lines(&*LOG));
    scratch.replay(&["."]);
    assert!(!scratch.replay(&["."]).1.contains("podtrail-lake/"));
    scratch.assert_usual_rows();
}

#[test]
fn the_pipeline_file_names_inputs_clusters_and_a_wrapper() {
    let scratch = Scratch::new();
    let wrapped = |line: &String| json!({"site": "green", "body": {"event": line}});
    scratch.write("config/blue.log", lines(&*LOG));
    scratch.write("config/wrapped.log", lines(LOG.iter().map(wrapped)));
    scratch.write(
        "config/pipeline.yaml",
        "\u{feff}inputs:\r\n  - {path: blue.log, cluster: blue}\r\n  - path: wrapped.log\r\n\r\n\
         decoding: {event_field: body.event, cluster_field: site}\r\n",
    );
    assert_eq!(scratch.replay(&["--pipeline", "config/pipeline.yaml"]).0["rejected"], 0);
    let findings = scratch.rows("findings");
    let count = |cluster: &str| findings.iter().filter(|row| row["cluster"] == cluster).count();
    assert!(count("blue") > 0);
    assert_eq!((count("blue"), count("green")), (findings.len() / 2, findings.len() / 2));
}

#[test]
fn the_example_pipeline_file_replays_the_sample() {
    let scratch = Scratch::new();
    let pipeline = crate::support::project("pipelines/replay.yaml");
    let (summary, _) = scratch.replay(&["--pipeline", pipeline.to_str().unwrap()]);
    assert_eq!(summary["events"], crate::support::sample().len());
    assert!(!scratch.rows("findings").is_empty());
}

#[test]
fn fail_on_exits_1_only_if_a_finding_is_that_severe() {
    let scratch = Scratch::new();
    scratch.write("audit.log", lines(&*LOG));
    expect(1, &mut scratch.command(&["audit.log", "--fail-on", "Low"]));
    scratch.assert_usual_rows();
    scratch.write("reads.log", lines(LOG.iter().filter(|line| line.contains(r#""verb":"get""#))));
    scratch.replay(&["reads.log", "--fail-on", "info", "--lake", "other"]);
}

#[test]
fn a_reject_has_the_time_of_the_event_before_it() {
    let scratch = Scratch::new();
    scratch.write("audit.log", lines([&LOG[0], "{", &LOG[900]]));
    scratch.replay(&["audit.log"]);
    let time = |value: &Value| DateTime::parse_from_rfc3339(value.as_str().unwrap()).unwrap();
    assert_eq!(time(&scratch.rows("rejects")[0]["time"]), time(&LOG[0].parse::<Value>().unwrap()["stageTimestamp"]));
}
