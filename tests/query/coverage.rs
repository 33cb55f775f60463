//! The view `coverage`.

use podtrail_core::Table;
use serde_json::json;

use crate::story::{Story, lines};

#[test]
fn a_gap_is_a_long_silence_or_expired_time_until_it_is_filled() {
    let mut story = Story::default();
    for (cluster, kind, start, end, level) in [
        ("filled", "read", "00:00", "10:00", "Metadata"),
        ("filled", "expired", "10:00", "15:00", ""),
        ("filled", "read", "15:00", "20:00", "Metadata"),
        ("filled", "read", "10:01", "14:58", "Metadata"),
        ("lost", "expired", "00:00", "03:00", ""),
        ("lost", "read", "03:00", "10:01", "Metadata"),
        ("lost", "expired", "10:00", "10:30", ""),
        ("lost", "read", "10:30", "20:00", "Metadata"),
        ("never", "expired", "00:00", "01:00", ""),
        ("quiet", "read", "00:00", "20:00", "Request"),
        ("quiet", "read", "01:00", "02:00", "Metadata"),
        ("quiet", "read", "30:00", "31:00", "Request"),
        ("quiet", "read", "41:01", "42:00", "Request"),
    ] {
        let [time, end] = [start, end].map(|minutes| format!("2020-01-01T00:{minutes}Z"));
        let (events, levels) = (kind == "read").then_some((10, [level])).unzip();
        let row =
            json!({"cluster": cluster, "kind": kind, "time": time, "end": end, "events": events, "levels": levels});
        story.row(Table::Spans, row);
    }
    let rows = story.write().ask("SELECT * FROM coverage ORDER BY cluster, start");
    let text = lines(&rows, &["cluster", "kind", "start", "end", "events", "levels"]).join("\n");
    insta::assert_snapshot!(text.replace("2020-01-01T00:", "").replace('Z', ""), @r#"
    filled read 00:00 20:00 30 ["Metadata"]
    lost gap 00:00 03:00 - -
    lost read 03:00 10:01 10 ["Metadata"]
    lost gap 10:01 10:30 - -
    lost read 10:30 20:00 10 ["Metadata"]
    never gap 00:00 01:00 - -
    quiet read 00:00 31:00 30 ["Metadata","Request"]
    quiet gap 31:00 41:01 - -
    quiet read 41:01 42:00 10 ["Request"]
    "#);
}
