//! An object as it was at a time.

use chrono::{DateTime, Utc};
use podtrail_kube::REDACTED;
use podtrail_state::Change;
use serde_json::{Value, json};

use super::History;
use super::diff::flatten;
use super::object::{Object, Rows};
use super::revision::{Revision, parse, stamp};
use crate::error::{Error, Result};

impl History {
    /// The object's pod spec at a time, as YAML. For a Namespace or a LimitRange, its manifest.
    pub fn spec_at(&self, time: DateTime<Utc>) -> Result<String> {
        if self.object.rows == Rows::OfNamespaces {
            return self.manifest_at(time);
        }
        let past = Past::of(self, time)?;
        let spec = past.spec()?.ok_or_else(|| past.unknown("the log has no body for it by then"))?;
        serde_saphyr::to_string(&spec).map_err(Error::row)
    }

    /// The whole object at a time, as YAML. Comments say what was redacted.
    pub fn manifest_at(&self, time: DateTime<Utc>) -> Result<String> {
        let past = Past::of(self, time)?;
        let latest = past.latest().ok_or_else(|| past.unknown("the log has no body for it by then"))?;
        let spec = past.spec()?;
        let mut whole = parse(latest.object.as_deref())?
            .ok_or_else(|| past.unknown("a lake of format 1 kept only its pod spec"))?;
        if let Some(spec) = spec {
            *pod_spec_in(&mut whole, &latest.kind) = spec;
        }

        let mut comments = vec![format!("As written at {}, without its status.", stamp(latest.time))];
        if latest.is_in_doubt {
            comments.push("The log leaves parts of it in doubt.".into());
        }
        let redacted = flatten(&whole).into_iter().filter(|line| line.contains(REDACTED));
        comments.extend(redacted.map(|line| format!("Redacted: {}", line.split(": ").next().unwrap_or_default())));
        // A line break in a key must not end its comment.
        let comments: String =
            comments.iter().map(|text| format!("# {}\n", text.replace(char::is_control, " "))).collect();
        Ok(comments + &serde_saphyr::to_string(&whole).map_err(Error::row)?)
    }
}

/// The place of the pod spec in an object of that kind. It is made if the object lacks it.
fn pod_spec_in<'a>(object: &'a mut Value, kind: &str) -> &'a mut Value {
    let path: &[&str] = match kind {
        "Pod" => &["spec"],
        "CronJob" => &["spec", "jobTemplate", "spec", "template", "spec"],
        _ => &["spec", "template", "spec"],
    };
    path.iter().fold(object, |parent, key| {
        if !parent.is_object() {
            *parent = json!({});
        }
        &mut parent[key]
    })
}

/// The revisions up to a time of whichever object had the name then.
struct Past<'a> {
    object: &'a Object,
    time: DateTime<Utc>,
    revisions: &'a [Revision],
}

impl<'a> Past<'a> {
    fn of(History { object, lives }: &'a History, time: DateTime<Utc>) -> Result<Self> {
        let end = |life: &[Revision]| life.iter().find(|revision| revision.change == Change::Deleted).map(|r| r.time);
        let lived = lives.iter().filter(|life| life[0].time <= time && end(life).is_none_or(|end| time <= end));
        let split = |life: &'a Vec<Revision>| {
            let (revisions, future) = life.split_at(life.iter().rposition(|r| r.time <= time).map_or(0, |at| at + 1));
            (Self { object, time, revisions }, future.first())
        };
        // After a rollback, a workload's newest ReplicaSet is not the one that has pods.
        let has_pods = |past: &Self| past.latest().is_none_or(|latest| latest.replicas != Some(0));
        let Some((past, next)) = lived.map(split).max_by_key(|(past, _)| has_pods(past)) else {
            let span = |life: &Vec<Revision>| match end(life) {
                Some(end) => format!("from {} to {}", stamp(life[0].time), stamp(end)),
                None => format!("since {}", stamp(life[0].time)),
            };
            let spans = lives.iter().map(span).collect::<Vec<_>>().join(", and ");
            return Err(Error::Unknown(format!("the lake has no {object} at {}. It has it {spans}", stamp(time))));
        };
        if let (Some(last), Some(next)) = (past.revisions.last(), next)
            && last.time < time
            && last.sequence.zip(next.sequence).is_some_and(|(last, next)| last + 1 < next)
        {
            let why = format!("retention dropped revisions between {} and {}", stamp(last.time), stamp(next.time));
            return Err(past.unknown(&why));
        }
        Ok(past)
    }

    fn unknown(&self, why: &str) -> Error {
        Error::Unknown(format!("{} at {} is unknown: {why}", self.object, stamp(self.time)))
    }

    /// The last revision with a body.
    fn latest(&self) -> Option<&'a Revision> {
        self.revisions.iter().rfind(|revision| revision.has_body())
    }

    fn spec(&self) -> Result<Option<Value>> {
        let mut spec = parse(self.latest().and_then(|latest| latest.spec.as_deref()))?;
        // A binding sets this field without a new spec.
        let binding = self.revisions.iter().find(|revision| revision.change == Change::Scheduled);
        if let (Some(binding), Some(Value::Object(fields))) = (binding, &mut spec) {
            fields.extend(binding.node.clone().map(|node| ("nodeName".to_owned(), node.into())));
            fields.sort_keys();
        }
        Ok(spec)
    }
}
