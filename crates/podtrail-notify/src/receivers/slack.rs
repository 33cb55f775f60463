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
    let counts = [State::Opened, State::Resolved, State::Incident, State::Action].into_iter().filter_map(|state| {
        let count = alerts.iter().filter(|alert| alert.state == state).count();
        let plural = if matches!(state, State::Incident | State::Action) && count > 1 { "s" } else { "" };
        (count > 0).then(|| format!("{count} {state}{plural}"))
    });
    json!({
        "text": format!("podtrail: {}", counts.collect::<Vec<_>>().join(", ")),
        "blocks": alerts.iter().flat_map(blocks).collect::<Vec<_>>(),
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

/// An alert's text, and under it the link to its page. The link comes from the pipeline file, and not from a log.
fn blocks(alert: &Alert) -> Vec<Value> {
    let link =
        alert.url.as_ref().map(|url| format!("<{}|Open in podtrail>", escaped(&url.replace('|', "%7C"), usize::MAX)));
    let room = CHARACTERS_EACH.saturating_sub(link.as_ref().map_or(0, String::len));
    let text = json!({"type": "plain_text", "text": escaped(&lines(alert), room), "emoji": false});
    let link = link.map(|link| json!({"type": "context", "elements": [{"type": "mrkdwn", "text": link}]}));
    [json!({"type": "section", "text": text})].into_iter().chain(link).collect()
}

fn lines(alert: &Alert) -> String {
    // A line break in a name could pass for the start of another alert.
    let one_line = |text: &str| text.replace(char::is_control, " ");
    let text = |column| one_line(alert.row.text(column));
    let clause = |before, column, after| match text(column) {
        empty if empty.is_empty() => empty,
        text => format!("{before}{text}{after}"),
    };
    let (heading, detail) = match alert.state {
        State::Opened => ("🔴 Opened", clause(", by ", "introduced_by", "")),
        State::Resolved => ("✅ Resolved", clause(": ", "resolution", "")),
        State::Incident => ("⚠️ Incident", clause(", by ", "user", "")),
        State::Action => ("👤 Action", clause(", by ", "user", "")),
    };
    let place = ["cluster", "namespace", "workload_name"].into_iter().map(text).filter(|name| !name.is_empty());
    format!(
        "{heading}: {}{} in {}{}{detail}\n{}",
        one_line(&alert.name()),
        clause(" (", "severity", ")"),
        place.collect::<Vec<_>>().join(" / "),
        clause(" (team ", "team", ")"),
        one_line(&alert.summary()),
    )
}

/// With Slack's three control characters as entities, and cut to length.
fn escaped(text: &str, length: usize) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if escaped.len() >= length {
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
