//! Messages on standard error.

use serde_json::Value;

use crate::scratch::Scratch;
use crate::support::expect;

#[test]
fn a_fatal_error_is_one_line_without_control_codes() {
    let scratch = Scratch::new();
    let (_, said) = expect(2, scratch.podtrail("replay").arg("no\u{1b}[2Jsuch\nfile"));
    assert!(said.starts_with("podtrail: error: ") && said.contains("no [2Jsuch file"), "{said:?}");
    assert_eq!(said.lines().count(), 1);
    let (_, silenced) = expect(2, scratch.podtrail("replay missing").env("PODTRAIL_LOG", "off"));
    assert!(silenced.starts_with("podtrail: error: "), "{silenced}");
}

#[test]
fn messages_are_json_when_a_flag_or_the_pipeline_file_asks() {
    let scratch = Scratch::new();
    scratch.write("json.yaml", "log_format: json");
    scratch.write("bad.yaml", "colour: red");
    for (flags, cause) in [
        ("--log-format json", "missing.log"),
        ("--pipeline json.yaml", "missing.log"),
        ("--pipeline bad.yaml --log-format json", "colour"),
    ] {
        let line: Value = serde_json::from_str(&scratch.run(2, &format!("replay missing.log {flags}"))).unwrap();
        assert_eq!(line["level"], "ERROR");
        assert!(line["message"].as_str().unwrap().contains(cause) && line["timestamp"].is_string(), "{line}");
    }
    assert!(scratch.run(2, "replay missing.log --pipeline json.yaml --log-format text").starts_with("podtrail: "));
}
