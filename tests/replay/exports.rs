//! Exports from log stores: their order, and what they have lost.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{LOG, Scratch, gzip, lines};

fn time(line: &str) -> &str {
    &line.split_once(r#""stageTimestamp":""#).unwrap().1[..23]
}

/// The log in stretches that each run forward, every second one first.
fn out_of_order(stretch: usize) -> impl Iterator<Item = &'static String> {
    LOG.chunks(stretch).skip(1).step_by(2).chain(LOG.chunks(stretch).step_by(2)).flatten()
}

#[test]
fn an_export_to_s3_is_put_in_order_even_from_a_pipe() {
    let scratch = Scratch::new();
    // It runs forward for longer than a pipe is surveyed.
    let read = LOG.iter().find(|line| line.contains(r#""verb":"get""#)).unwrap();
    let events = std::iter::repeat_n(read, 6000).chain(out_of_order(250));
    scratch.write("000000.gz", gzip(&lines(events.map(|line| format!("{}Z {line}", time(line))))));
    scratch.shell(r#"cat 000000.gz | "$0" replay - --max-disorder 1s"#);
    scratch.assert_usual_rows();
}

#[test]
fn plain_lines_whose_stretches_are_in_no_order_are_sorted() {
    let scratch = Scratch::new();
    scratch.write("audit.log", lines(out_of_order(250)));
    assert_eq!(scratch.replay(&["audit.log", "--max-disorder", "1s"]).0["late"], 0);
    scratch.assert_usual_rows();
}

#[test]
fn a_file_that_holds_its_log_twice_gives_its_rows_once() {
    let scratch = Scratch::new();
    scratch.write("audit.log", lines(LOG.iter().chain(&*LOG)));
    scratch.replay(&["audit.log", "--max-disorder", "1s"]);
    scratch.assert_usual_rows();
}

#[test]
fn overlapping_csv_files_that_run_newest_first_are_merged() {
    let scratch = Scratch::new();
    for file in 0..300 {
        let rows = LOG.iter().skip(file).step_by(300).rev();
        let rows = rows.map(|line| format!("{},\"{}\"", time(line), line.replace('"', "\"\"")));
        scratch.write(&format!("logs/{file}.csv"), [lines(["@timestamp,@message"]), lines(rows)].concat());
    }
    scratch.shell(r#"ulimit -n 256 && "$0" replay logs --max-disorder 1s"#);
    scratch.assert_usual_rows();
}

#[test]
fn a_loss_is_told_once_with_its_remedy() {
    let cut = |line: &String| json!({"category": "kube-audit", "properties": {"log": line[..line.len().min(4000)]}});
    let bodiless = |line: &String| {
        let mut event: Value = line.parse().unwrap();
        event.as_object_mut().unwrap().retain(|key, _| !key.ends_with("Object"));
        event
    };
    for (export, cause, remedy) in [
        (lines(LOG.iter().map(cut)), "Azure Monitor's size limit", "AKSAudit"),
        (lines(LOG.iter().map(bodiless)), "lacks the request and response bodies", "export whole events"),
    ] {
        let scratch = Scratch::new();
        scratch.write("logs/a.json", &export);
        scratch.write("logs/b.json", &export);
        let (_, stderr) = scratch.replay(&["logs"]);
        let told: Vec<_> = stderr.lines().filter(|line| line.contains(cause)).collect();
        assert!(matches!(told[..], [line] if line.contains(remedy) && line.contains("logs/")), "{stderr}");
    }
}

#[test]
fn pods_are_seen_to_finish_when_their_status_is_logged_as_on_eks() {
    let finished = |level: &str| {
        let lower = |line: &String| {
            let mut event: Value = line.parse().unwrap();
            if level == "Request"
                && event["objectRef"]["resource"] == "pods"
                && event["objectRef"]["subresource"] == "status"
            {
                event["level"] = level.into();
                event.as_object_mut().unwrap().shift_remove("responseObject");
            }
            json!({"logStreamName": "kube-apiserver-audit-1", "message": event.to_string()})
        };
        let scratch = Scratch::new();
        scratch.write("audit.json", lines(crate::support::sample().iter().map(lower)));
        scratch.replay(&["audit.json"]);
        let rows = scratch.rows("revisions").into_iter().filter(|row| row["change"] == "finished");
        rows.map(|row| format!("{} {}", row["time"], row["name"])).collect::<BTreeSet<_>>()
    };
    let wanted = finished("RequestResponse");
    assert!(!wanted.is_empty());
    assert_eq!(finished("Request"), wanted);
}
