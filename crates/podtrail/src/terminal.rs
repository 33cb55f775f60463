//! How times and text from logs are written for a terminal, so that no text can control it.

use std::io::{self, Write};

use chrono::{DateTime, Utc};
pub(crate) use podtrail_core::plain;

#[derive(Clone, Copy, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Text,
    Json,
}

pub(crate) fn minute(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M").to_string()
}

/// A table's cell with these lines.
pub(crate) fn plain_lines(lines: Vec<String>) -> String {
    lines.iter().map(|line| plain(line)).collect::<Vec<_>>().join("\n")
}

/// JSON lets some codes stand bare that a terminal obeys.
pub(crate) fn plain_json(json: String) -> String {
    let harmless = plain(&json);
    if harmless == json {
        return json;
    }
    let escape = |(c, kept): (char, char)| if c == kept { c.to_string() } else { format!("\\u{:04x}", u32::from(c)) };
    json.chars().zip(harmless.chars()).map(escape).collect()
}

/// Prints one line of JSON.
pub(crate) fn print_json(out: &mut impl Write, json: &impl serde::Serialize) -> io::Result<()> {
    writeln!(out, "{}", plain_json(serde_json::to_string(json)?))
}
