//! Alerts as one Slack message. Text from logs goes only into `plain_text`, which has no markup, links or mentions.

use std::time::Duration;

use serde_json::{Value, json};

use crate::alert::{Alert, State};

/// Slack refuses a message whose blocks have more than about 13,000 characters in all.
pub(super) const BATCH_SIZE: usize = 15;
const CHARACTERS_EACH: usize = 700;
/// Slack allows one message a second.
pub(super) const PAUSE: Duration = Duration::from_secs(1);

pub(super) fn message(alerts: &[Alert]) -> Value {
    let counts = [State::Opened, State::Resolved, State::Incident].into_iter().filter_map(|state| {
        let count = alerts.iter().filter(|alert| alert.state == state).count();
        let plural = if state == State::Incident && count > 1 { "s" } else { "" };
        (count > 0).then(|| format!("{count} {}{plural}", state.as_str()))
    });
    let section = |alert| json!({"type": "section", "text": {"type": "plain_text", "text": escaped(&lines(alert)), "emoji": false}});
    json!({
        "text": format!("podtrail: {}", counts.collect::<Vec<_>>().join(", ")),
        "blocks": alerts.iter().map(section).collect::<Vec<_>>(),
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

fn lines(Alert { state, row, .. }: &Alert) -> String {
    // A line break in a name could pass for the start of another alert.
    let text = |column| row.text(column).replace(char::is_control, " ");
    let clause = |word, column| Some(text(column)).filter(|text| !text.is_empty()).map(|text| format!("{word}{text}"));
    let (heading, detail) = match state {
        State::Opened => ("🔴 Opened", clause(", by ", "introduced_by")),
        State::Resolved => ("✅ Resolved", clause(": ", "resolution")),
        State::Incident => ("⚠️ Incident", clause(", by ", "user")),
    };
    let place = ["cluster", "namespace", "workload_name"].into_iter().map(text).filter(|name| !name.is_empty());
    format!(
        "{heading}: {} ({}) in {}{}\n{}",
        text("check_id"),
        text("severity"),
        place.collect::<Vec<_>>().join(" / "),
        detail.unwrap_or_default(),
        text("message"),
    )
}

/// With Slack's three control characters as entities, and cut to length.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if escaped.len() >= CHARACTERS_EACH {
            return escaped + "…";
        }
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            other => escaped.push(other),
        }
    }
    escaped
}
