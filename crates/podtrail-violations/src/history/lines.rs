//! A history as text.

use podtrail_state::{Change, Reason};

use super::History;
use super::diff::Edit;
use super::object::Rows;
use super::revision::{Finding, Revision, stamp};
use crate::violation::{Certainty, Resolution};

/// What a line of a history says, for those who colour it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// Begins a life or a revision.
    Heading,
    /// A remark, or nothing.
    Note,
    /// Came into the object.
    Added,
    /// Left the object.
    Removed,
    /// A finding that the revision brought.
    Found,
    /// A finding that the revision fixed.
    Fixed,
}

impl History {
    /// Each revision with its author, what it changed, and the findings that it brought or ended. A line may hold
    /// anything that the log did.
    pub fn lines(&self) -> Vec<(Tone, String)> {
        let mut lines = Vec::new();
        for (index, life) in self.lives.iter().enumerate() {
            let Revision { cluster, kind, name, .. } = &life[0];
            let mut title = format!("{}, cluster {cluster}", self.object);
            if self.object.rows == Rows::OfDependents {
                title += &format!(": its {}/{}", kind.to_lowercase(), name.as_deref().unwrap_or("?"));
            } else if self.lives.len() > 1 {
                title += &format!(" (object {} of {} with this name)", index + 1, self.lives.len());
            }
            if index > 0 {
                lines.push((Tone::Note, String::new()));
            }
            lines.push((Tone::Heading, title));
            tell_life(life, &mut lines);
        }
        lines
    }
}

fn tell_life(life: &[Revision], lines: &mut Vec<(Tone, String)>) {
    let mut expected = 1;
    for revision in life {
        lines.push((Tone::Note, String::new()));
        let sequence = revision.sequence.unwrap_or(expected - 1);
        if sequence > expected {
            lines.push((Tone::Note, format!("(revisions dropped by retention: {})", sequence - expected)));
        }
        expected = sequence + 1;
        lines.push((Tone::Heading, heading(revision)));
        lines.extend(revision.remark().map(|remark| (Tone::Note, format!("  ({remark})"))));
        lines.extend(revision.edits.iter().map(|edit| match edit {
            Edit::Added(text) => (Tone::Added, format!("  + {text}")),
            Edit::Removed(text) => (Tone::Removed, format!("  - {text}")),
        }));
        for Finding { severity, certainty, check_id, message, .. } in &revision.found {
            let doubt = if *certainty == Certainty::Possible { ", possible" } else { "" };
            lines.push((Tone::Found, format!("  found {check_id} ({severity}{doubt}): {message}")));
        }
        for (Finding { check_id, field, .. }, resolution) in &revision.ended {
            let place = field.as_ref().map(|field| format!(" at {field}")).unwrap_or_default();
            let verb = if *resolution == Resolution::Fixed { "fixed" } else { "no longer found:" };
            lines.push((Tone::Fixed, format!("  {verb} {check_id}{place}")));
        }
    }
}

fn heading(revision: &Revision) -> String {
    let Revision { change, user, origin_user, .. } = revision;
    let number = revision.sequence.map(|number| format!("#{number}"));
    let mut text = format!("{}  {}  {change}", number.as_deref().unwrap_or("late"), stamp(revision.time));
    if let Some(node) = revision.node.as_ref().filter(|_| *change == Change::Scheduled) {
        text += &format!(" to {node}");
    }
    if let Some(user) = user {
        // Whoever sent the request that showed or affected the object did not write it.
        let is_author = !matches!(change, Change::Observed | Change::Reevaluated) && revision.reason.is_none();
        text += &format!(" {} {user}", if is_author { "by" } else { "at a request by" });
    }
    if let Some(impersonator) = &revision.impersonator {
        text += &format!(" (impersonated by {impersonator})");
    }
    if let Some(origin) = origin_user.as_ref().filter(|_| change.has_spec() && origin_user != user) {
        text += &format!(", from a template by {origin}");
    }
    text
}

impl Revision {
    /// What a reader should know besides its edits.
    pub fn remark(&self) -> Option<&'static str> {
        Some(match (self.change, self.reason) {
            (_, Some(Reason::Retired)) => "its cluster was retired",
            (_, Some(Reason::Missed)) => "the log lacks the request that made this change",
            (_, Some(Reason::RulesChanged)) => "same object: the rules changed",
            (_, Some(Reason::OwnerChanged)) => "same object: the log has shown more of its owners",
            (_, Some(Reason::NoStatus)) => "same object: the log has no status updates, so it may have finished",
            (_, Some(Reason::SeenAgain)) => "same object: the log has shown it again after a gap",
            _ if !self.change.has_spec() => return None,
            _ if !self.has_body() => "the log has no body for this request, so the spec is unknown",
            _ if self.lacks_earlier => "the lake has no earlier spec, so what this changed is not known",
            (Change::Reevaluated, _) => "same spec: its namespace, the server's version or the nodes changed",
            (Change::Updated, _) if self.edits.is_empty() => {
                "only what the lake does not keep has changed, such as env values"
            }
            _ if self.is_in_doubt => "the log leaves parts of this spec in doubt",
            _ if self.is_rebuilt => "rebuilt from the request",
            _ => return None,
        })
    }
}
