//! Long logs, made of copies of the sample.

use std::collections::BTreeSet;
use std::fmt::Write;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

/// How much later each copy is than the one before. The sample is a little shorter.
const PERIOD: TimeDelta = TimeDelta::seconds(75);

enum Piece {
    Text(String),
    Time(DateTime<Utc>),
    /// A UID or audit ID, without its first eight digits.
    Id(u32, String),
    Namespace(String),
}

/// Events that can be copied with later times, and with fresh IDs and namespaces.
pub(crate) struct Template(Vec<Vec<Piece>>);

impl Template {
    pub(crate) fn new(events: &[String]) -> Self {
        let namespace =
            |event: &String| Some(event.parse::<Value>().ok()?["objectRef"]["namespace"].as_str()?.to_owned());
        let mut namespaces: BTreeSet<_> = events.iter().filter_map(namespace).collect();
        namespaces.retain(|name| name != "default" && !name.starts_with("kube-"));
        let piece =
            |text: &str| match text.split_at_checked(8).map(|(head, tail)| (u32::from_str_radix(head, 16), tail)) {
                Some((Ok(head), tail)) if text.len() == 36 => Piece::Id(head, tail.to_owned()),
                _ if namespaces.contains(text) => Piece::Namespace(text.to_owned()),
                _ if text.len() == 27
                    && let Ok(time) = text.parse() =>
                {
                    Piece::Time(time)
                }
                _ => Piece::Text(text.to_owned()),
            };
        Self(events.iter().map(|event| event.split('"').map(piece).collect()).collect())
    }

    pub(crate) fn copy(&self, number: usize) -> Vec<String> {
        let event = |pieces: &Vec<Piece>| {
            let mut event = String::new();
            for piece in pieces {
                match piece {
                    Piece::Text(text) => event.write_str(text),
                    Piece::Time(time) => write!(event, "{}", (*time + PERIOD * number as i32).format("%FT%T%.6fZ")),
                    Piece::Id(head, tail) => write!(event, "{:08x}{tail}", head ^ number as u32),
                    Piece::Namespace(name) => write!(event, "{name}-{number}"),
                }
                .unwrap();
                event.push('"');
            }
            event.pop();
            event
        };
        self.0.iter().map(event).collect()
    }
}
