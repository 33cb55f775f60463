//! What one route has been told, and so what is news to it. No I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use podtrail_lake::Position;
use podtrail_violations::Violation;
use serde::{Deserialize, Serialize};

use crate::alert::{Alert, Row, State, subject};

/// The columns in which `resolved` differs from `opened`. The others stay, so that a receiver can pair the two.
const ENDING: [&str; 9] = [
    "status",
    "resolution",
    "resolved_at",
    "last_seen",
    "pods",
    "live_pods",
    "unseen_since",
    "exception_id",
    "disproved",
];
/// How long a resolution is repeated to a receiver that forgets, as Prometheus repeats its own.
const REPEAT_RESOLVED: TimeDelta = TimeDelta::minutes(15);

/// The lake's violations, as of one commit of each shard.
pub(crate) struct Reading {
    /// Those that are open, were resolved lately, or were announced as open.
    pub(crate) violations: Vec<Violation>,
    /// The time of each cluster's latest row.
    pub(crate) clocks: BTreeMap<String, DateTime<Utc>>,
    /// From now on, what happened before this day is history and not news.
    pub(crate) day: NaiveDate,
    pub(crate) position: Position,
    pub(crate) now: DateTime<Utc>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ledger {
    /// Rises with each round that has news, and so puts the batches of the outbox in order.
    pub(crate) rounds: u64,
    /// The first day that can have news. None before the first round.
    pub(crate) since: Option<NaiveDate>,
    /// The commits whose incidents and actions are dealt with. Before format 3, `closed` had their IDs instead.
    pub(crate) position: Position,
    /// How far each cluster's rows had come.
    clocks: BTreeMap<String, DateTime<Utc>>,
    /// What was announced and has not been closed, by the ID that the lake has for it now.
    open: BTreeMap<String, Announced>,
    /// The violations of the last reading that are dealt with, and how often each was announced.
    closed: BTreeMap<String, u32>,
    /// The alerts that have stopped firing lately, and when.
    ended: Vec<(Row, DateTime<Utc>)>,
}

#[derive(Serialize, Deserialize)]
struct Announced {
    row: Row,
    /// How often it had been announced before.
    earlier: u32,
}

impl Ledger {
    /// Whether it has had a round, and has no position yet. So has one whose lake has no commit.
    pub(crate) fn is_from_before_format_3(&self) -> bool {
        self.since.is_some() && self.position == Position::default()
    }

    /// What was announced and has not been closed, after the ID that the lake last had for it.
    pub(crate) fn announced(&self) -> impl Iterator<Item = (&str, &Row)> {
        self.open.iter().map(|(id, announced)| (id.as_str(), &announced.row))
    }

    /// Every copy of a row that it holds.
    pub(crate) fn rows_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        self.open.values_mut().map(|open| &mut open.row).chain(self.ended.iter_mut().map(|(row, _)| row))
    }

    /// What a receiver that forgets is told again and again: what has ended lately, and everything that is open.
    pub(crate) fn reminders(&self) -> Vec<Alert> {
        let firing: HashSet<_> = self.announced().map(|(_, row)| (row.id(), row.text("team"))).collect();
        let ended = self.ended.iter().filter(|(row, _)| !firing.contains(&(row.id(), row.text("team"))));
        let ended = ended.map(|(row, _)| Alert::new(State::Resolved, row.clone(), 0));
        ended.chain(self.open.values().map(|open| Alert::new(State::Opened, open.row.clone(), open.earlier))).collect()
    }

    /// Takes in a reading, with the `events` of its new commits that the route wants, and gives the news. That of each
    /// subject is in order.
    pub(crate) fn advance(
        &mut self,
        reading: &Reading,
        events: Vec<Alert>,
        wants: impl Fn(&Violation) -> bool,
    ) -> Vec<Alert> {
        self.ended.retain(|(_, time)| reading.now - *time < REPEAT_RESOLVED);
        let mut alerts = self.close(reading, &wants);
        alerts.extend(self.pass(reading, &wants));
        alerts.extend(events.into_iter().filter(|event| !self.closed.contains_key(event.row.id())));
        alerts.extend(self.announce(reading, &wants));

        let read: HashSet<_> = reading.violations.iter().map(|it| it.violation_id.as_str()).collect();
        self.closed.retain(|id, _| read.contains(id.as_str()));
        self.clocks.extend(reading.clocks.clone());
        self.since = self.since.max(Some(reading.day));
        self.position = reading.position.clone();
        self.rounds += u64::from(!alerts.is_empty());
        alerts
    }

    /// Ends what was announced, and is now resolved or no longer wanted.
    fn close(&mut self, reading: &Reading, wants: impl Fn(&Violation) -> bool) -> Vec<Alert> {
        let by_id: HashMap<_, _> = reading.violations.iter().map(|it| (it.violation_id.as_str(), it)).collect();
        let open = reading.violations.iter().filter(|it| it.is_open());
        let by_subject: HashMap<_, _> = open.map(|it| (subject(it), it)).collect();
        let mut alerts = Vec::new();
        for (id, mut announced) in std::mem::take(&mut self.open) {
            // An old log can join a violation to an earlier one, whose ID it then has.
            let now = by_id.get(id.as_str()).or_else(|| by_subject.get(&announced.row.subject())).copied();
            // A policy's message can quote values. It follows the lake's, so that a ledger which was in memory during
            // `compact --redact` does not bring them back.
            if let Some(now) = now.filter(|now| now.check_id.starts_with("policy.") && !now.message.is_empty()) {
                announced.row.set("message", now.message.as_str());
            }
            if let Some(now) = now.filter(|now| now.is_open() && wants(now)) {
                // To Alertmanager another team makes another alert, so one that was announced without gets none.
                if announced.row.0.contains_key("team") && announced.row.text("team") != now.team.as_str() {
                    self.ended.push((announced.row.clone(), reading.now));
                    announced.row.copy(&["team"], &Row::of(now));
                }
                self.open.insert(now.violation_id.to_string(), announced);
                continue;
            }
            if let Some(now) = now {
                announced.row.copy(&ENDING, &Row::of(now));
                self.closed.insert(now.violation_id.to_string(), announced.earlier + 1);
            }
            match now {
                Some(now) if !now.is_open() => {}
                Some(now) if now.exception_id.is_some() => announced.row.set("resolution", "excepted"),
                Some(_) => announced.row.set("resolution", "unmatched"),
                None => {
                    announced.row.set("status", "resolved");
                    announced.row.set("resolution", "absent");
                }
            }
            self.ended.push((announced.row.clone(), reading.now));
            alerts.push(Alert::new(State::Resolved, announced.row, announced.earlier));
        }
        alerts
    }

    /// Tells of the violations that began and ended since the last round.
    fn pass(&mut self, reading: &Reading, wants: impl Fn(&Violation) -> bool) -> Vec<Alert> {
        let is_new = |it: &&Violation| !it.is_open() && !self.closed.contains_key(it.violation_id.as_str());
        let mut resolved: Vec<_> = reading.violations.iter().filter(is_new).collect();
        resolved.sort_by(|a, b| (a.first_seen, &a.violation_id).cmp(&(b.first_seen, &b.violation_id)));
        let mut alerts = Vec::new();
        for it in resolved {
            let is_sent = self.has_ended_lately(it, reading) && !it.disproved && wants(it);
            self.closed.insert(it.violation_id.to_string(), is_sent.into());
            if is_sent {
                alerts.extend([State::Opened, State::Resolved].map(|state| Alert::new(state, Row::of(it), 0)));
            }
        }
        alerts
    }

    /// Whether a violation ended after the last round, and not in an old log that has been loaded since.
    fn has_ended_lately(&self, it: &Violation, reading: &Reading) -> bool {
        let Some((end, since)) = it.resolved_at.zip(self.since) else { return false };
        // A cluster that has just joined has no clock yet, so all of its that is on the lake's last two days counts.
        let clock = self.clocks.get(it.cluster.as_str());
        end.date_naive() >= since && clock.map_or(end.date_naive() >= reading.day, |clock| end >= *clock)
    }

    /// Announces what is open and was not, worst first.
    fn announce(&mut self, reading: &Reading, wants: impl Fn(&Violation) -> bool) -> Vec<Alert> {
        let is_new = |it: &&Violation| it.is_open() && !self.open.contains_key(it.violation_id.as_str()) && wants(it);
        let mut new: Vec<_> = reading.violations.iter().filter(is_new).collect();
        new.sort_by_key(|it| (Reverse(it.severity), subject(it)));
        let announce = |it: &Violation| {
            let (row, earlier) = (Row::of(it), self.closed.remove(it.violation_id.as_str()).unwrap_or_default());
            self.open.insert(it.violation_id.to_string(), Announced { row: row.clone(), earlier });
            Alert::new(State::Opened, row, earlier)
        };
        new.into_iter().map(announce).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn time(minute: u32) -> String {
        format!("2027-03-31T12:{minute:02}:00Z")
    }

    /// The ID's first letter is its workload.
    fn violation(id: &str, from: u32, to: Option<u32>) -> Value {
        json!({
            "violation_id": id, "cluster": "prod", "workload_name": &id[..1], "first_seen": time(from),
            "status": if to.is_some() { "resolved" } else { "open" }, "resolved_at": to.map(time),
            "resolution": to.map(|_| "fixed"), "namespace": "shop", "workload_kind": "Pod", "check_id": "a.b",
            "container": null, "field": null, "severity": "low", "certainty": "certain", "value": null, "message": null,
            "last_seen": time(from), "pods": 1, "live_pods": 1, "disproved": false, "team": "tills",
        })
    }

    fn with(mut row: Value, column: &str, value: impl Into<Value>) -> Value {
        row[column] = value.into();
        row
    }

    /// The alerts' IDs and resolutions. The ledger is saved and loaded on the way.
    fn round(ledger: &mut Ledger, clock: u32, rows: &[Value]) -> Vec<String> {
        let (incidents, violations): (Vec<_>, _) = rows.iter().cloned().partition(|row| row["status"].is_null());
        let incident = |row| Alert::new(State::Incident, serde_json::from_value(row).unwrap(), 0);
        let (violations, now) =
            (serde_json::from_value(Value::Array(violations)).unwrap(), time(clock).parse().unwrap());
        let (clocks, day) = ([("prod".to_owned(), now)].into(), "2027-03-30".parse().unwrap());
        let reading = Reading { violations, clocks, day, now, position: Position::default() };
        let wants = |it: &Violation| it.exception_id.is_none() && it.team != "elsewhere";
        let alerts = ledger.advance(&reading, incidents.into_iter().map(incident).collect(), wants);
        *ledger = serde_json::from_value(json!(ledger)).unwrap();
        alerts.iter().map(|alert| format!("{} {}", alert.id, alert.row.text("resolution")).trim().to_owned()).collect()
    }

    #[test]
    fn the_first_round_announces_only_what_is_open_and_later_ones_each_change_once() {
        let mut ledger = Ledger::default();
        let incident = |id: &str, minute| json!({"finding_id": id, "time": time(minute)});
        let mut rows = vec![violation("a1", 0, None), violation("b1", 0, Some(1))];
        assert_eq!(round(&mut ledger, 1, &rows), ["a1-opened"]);
        assert_eq!(round(&mut ledger, 1, &rows), [""; 0]);

        rows[0] = violation("a1", 0, Some(2));
        rows.extend([violation("a3", 5, None), violation("a2", 3, Some(4)), incident("y", 0)]);
        let news = ["a1-resolved fixed", "a2-opened fixed", "a2-resolved fixed", "y-incident", "a3-opened"];
        assert_eq!(round(&mut ledger, 5, &rows), news);
        rows.pop();
        assert_eq!(round(&mut ledger, 5, &rows), [""; 0]);
    }

    #[test]
    fn what_an_old_log_or_a_pod_has_already_settled_is_no_news() {
        let mut ledger = Ledger::default();
        round(&mut ledger, 30, &[]);
        let rows = [
            violation("a1", 0, Some(29)),
            with(violation("b1", 31, Some(32)), "disproved", true),
            with(with(violation("c1", 0, Some(1)), "cluster", "joining"), "resolved_at", "2027-03-29T23:59:59Z"),
            violation("d1", 0, None),
        ];
        assert_eq!(round(&mut ledger, 32, &rows), ["d1-opened"]);
    }

    #[test]
    fn what_comes_and_goes_in_the_first_round_of_a_joining_cluster_is_announced() {
        let mut ledger = Ledger::default();
        round(&mut ledger, 30, &[]);
        let brief = [with(violation("a1", 1, Some(2)), "cluster", "joining")];
        assert_eq!(round(&mut ledger, 31, &brief), ["a1-opened fixed", "a1-resolved fixed"]);
        assert_eq!(round(&mut ledger, 31, &brief), [""; 0]);
    }

    #[test]
    fn reminders_repeat_an_end_for_a_while_unless_the_same_alert_fires_again() {
        let (mut ledger, open) = (Ledger::default(), violation("a1", 0, None));
        let moved = with(open.clone(), "team", "stock");
        for (minute, row, reminders) in [
            (0, open.clone(), &["opened tills"][..]),
            (1, with(open.clone(), "exception_id", "batch"), &["resolved tills"]),
            (2, open, &["opened tills"]),
            (20, moved.clone(), &["resolved tills", "opened stock"]),
            (35, moved, &["opened stock"]),
        ] {
            round(&mut ledger, minute, &[row]);
            let told = |alert: &Alert| format!("{} {}", alert.state, alert.row.text("team"));
            assert_eq!(Vec::from_iter(ledger.reminders().iter().map(told)), reminders, "minute {minute}");
        }
    }

    #[test]
    fn a_ledger_from_before_format_3_repeats_and_loses_nothing() {
        let mut announced = violation("a1", 0, None);
        announced.as_object_mut().unwrap().remove("team");
        let mut ledger = serde_json::from_value(json!({
            "rounds": 7, "since": "2027-03-30", "clocks": {"prod": time(5)},
            "open": {"a1": {"row": announced, "earlier": 0}}, "closed": {"b1": 1, "x": 0},
        }))
        .unwrap();
        let [told, new] = ["x", "y"].map(|id| json!({"finding_id": id, "time": time(5)}));
        let rows = [violation("a1", 0, None), violation("b1", 1, Some(5)), told, new];
        assert_eq!(round(&mut ledger, 6, &rows), ["y-incident"]);
        assert_eq!(ledger.reminders(), [Alert::new(State::Opened, serde_json::from_value(announced).unwrap(), 0)]);
        assert_eq!(round(&mut ledger, 7, &[violation("a1", 0, Some(7))]), ["a1-resolved fixed"]);
    }

    #[test]
    fn the_message_of_a_policy_is_redacted_when_the_lakes_is() {
        let mut ledger = Ledger::default();
        for message in ["web: not damson", "web: not [redacted]"] {
            let row = with(with(violation("a1", 0, None), "check_id", "policy.args"), "message", message);
            round(&mut ledger, 1, &[row]);
            assert_eq!(ledger.reminders()[0].row.text("message"), message);
        }
    }

    #[test]
    fn one_that_stops_matching_is_closed_and_returns_under_another_id() {
        let mut ledger = Ledger::default();
        let open = violation("a1", 0, None);
        for (row, news) in [
            (open.clone(), &["a1-opened"][..]),
            (with(open.clone(), "exception_id", "batch"), &["a1-resolved excepted"]),
            (open.clone(), &["a1-opened-2"]),
            (with(open.clone(), "team", "elsewhere"), &["a1-resolved-2 unmatched"]),
            (violation("a1", 0, Some(9)), &[]),
        ] {
            assert_eq!(round(&mut ledger, 1, &[row]), news);
        }
    }

    #[test]
    fn one_whose_id_changes_stays_the_same_alert_and_one_that_vanishes_is_closed() {
        let mut ledger = Ledger::default();
        round(&mut ledger, 1, &[violation("a1", 0, None), violation("b1", 0, None)]);
        assert_eq!(round(&mut ledger, 2, &[violation("a2", 1, None)]), ["b1-resolved absent"]);
        assert_eq!(round(&mut ledger, 3, &[violation("a2", 1, Some(3))]), ["a1-resolved fixed"]);
        assert_eq!(round(&mut ledger, 3, &[]), [""; 0]);
        assert!(ledger.open.is_empty() && ledger.closed.is_empty());
    }
}
