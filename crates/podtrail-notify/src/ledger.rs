//! What one route has been told, and so what is news to it. No I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

use crate::alert::{Alert, Row, State};
use crate::reading::Reading;

/// The columns in which `resolved` differs from `opened`. The others stay, so that a receiver can pair the two.
const ENDING: [&str; 7] = ["status", "resolution", "resolved_at", "last_seen", "pods", "exception_id", "disproved"];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// How many rounds there have been.
    pub(crate) rounds: u64,
    /// The first day whose incidents can be news. None before the first round.
    pub(crate) since: Option<NaiveDate>,
    /// How far each cluster's rows had come.
    clocks: BTreeMap<String, DateTime<Utc>>,
    /// What was announced and has not been closed, by the ID that the lake has for it now.
    open: BTreeMap<String, Announced>,
    /// The incidents and violations of the last reading that are dealt with, and how often each was announced.
    closed: BTreeMap<String, u32>,
}

#[derive(Serialize, Deserialize)]
struct Announced {
    row: Row,
    /// How often it had been announced before.
    earlier: u32,
}

impl Ledger {
    pub(crate) fn open_ids(&self) -> impl Iterator<Item = &str> {
        self.open.keys().map(String::as_str)
    }

    /// The `opened` alert of everything that is open.
    pub(crate) fn firing(&self) -> Vec<Alert> {
        self.open.values().map(|open| Alert::new(State::Opened, open.row.clone(), open.earlier)).collect()
    }

    /// Takes in a reading, and gives the news among the rows that the route `wants`. Each subject's is in order.
    pub(crate) fn advance(&mut self, reading: &Reading, wants: impl Fn(&Row) -> bool) -> Vec<Alert> {
        let mut alerts = self.close(reading, &wants);
        alerts.extend(self.pass(reading, &wants));
        alerts.extend(self.announce(reading, &wants));

        let read: HashSet<_> = reading.violations.iter().chain(&reading.incidents).map(Row::id).collect();
        self.closed.retain(|id, _| read.contains(id.as_str()));
        self.clocks.extend(reading.clocks.clone());
        self.since = self.since.max(Some(reading.day));
        self.rounds += 1;
        alerts
    }

    /// Ends what was announced, and is now resolved or no longer wanted.
    fn close(&mut self, reading: &Reading, wants: impl Fn(&Row) -> bool) -> Vec<Alert> {
        let by_id: HashMap<_, _> = reading.violations.iter().map(|row| (row.id(), row)).collect();
        let open = reading.violations.iter().filter(|row| row.is_open());
        let by_subject: HashMap<_, _> = open.map(|row| (row.subject(), row)).collect();
        let mut alerts = Vec::new();
        for (id, mut announced) in std::mem::take(&mut self.open) {
            // Retention can take a violation's first finding, and an old log can join it to an earlier one.
            let now = by_id.get(id.as_str()).or_else(|| by_subject.get(&announced.row.subject())).copied();
            if let Some(now) = now.filter(|now| now.is_open() && wants(now)) {
                self.open.insert(now.id().to_owned(), announced);
                continue;
            }
            if let Some(now) = now {
                announced.row.copy(&ENDING, now);
                self.closed.insert(now.id().to_owned(), announced.earlier + 1);
            }
            match now {
                Some(now) if !now.is_open() => {}
                Some(now) if !now.text("exception_id").is_empty() => announced.row.set("resolution", "excepted"),
                Some(_) => announced.row.set("resolution", "unmatched"),
                None => {
                    announced.row.set("status", "resolved");
                    announced.row.set("resolution", "absent");
                }
            }
            alerts.push(Alert::new(State::Resolved, announced.row, announced.earlier));
        }
        alerts
    }

    /// Tells of what began and ended since the last round: brief violations, and incidents.
    fn pass(&mut self, reading: &Reading, wants: impl Fn(&Row) -> bool) -> Vec<Alert> {
        let mut resolved: Vec<_> = reading.violations.iter().filter(|row| !row.is_open()).collect();
        resolved.sort_by_cached_key(|row| (row.time("first_seen"), row.id()));
        let since = self.since;
        let is_recent = |time: DateTime<Utc>| since.is_some_and(|since| time.date_naive() >= since);
        let mut alerts = Vec::new();
        for row in resolved {
            // One that ended before its cluster's clock came with an old log.
            let times = row.time("resolved_at").zip(self.clocks.get(row.text("cluster")));
            let is_news = times.is_some_and(|(end, &clock)| end >= clock && is_recent(end)) && !row.is("disproved");
            if !self.closed.contains_key(row.id()) {
                let is_sent = is_news && wants(row);
                self.closed.insert(row.id().to_owned(), is_sent.into());
                if is_sent {
                    alerts.extend([State::Opened, State::Resolved].map(|state| Alert::new(state, row.clone(), 0)));
                }
            }
        }
        for row in &reading.incidents {
            let is_new = self.closed.insert(row.id().to_owned(), 0).is_none();
            if is_new && row.time("time").is_some_and(is_recent) && wants(row) {
                alerts.push(Alert::new(State::Incident, row.clone(), 0));
            }
        }
        alerts
    }

    /// Announces what is open and was not, worst first.
    fn announce(&mut self, reading: &Reading, wants: impl Fn(&Row) -> bool) -> Vec<Alert> {
        let is_new = |row: &&Row| row.is_open() && !self.open.contains_key(row.id()) && wants(row);
        let mut rows: Vec<_> = reading.violations.iter().filter(is_new).collect();
        rows.sort_by_cached_key(|row| (Reverse(row.severity()), row.subject()));
        let announce = |row: &Row| {
            let earlier = self.closed.remove(row.id()).unwrap_or_default();
            self.open.insert(row.id().to_owned(), Announced { row: row.clone(), earlier });
            Alert::new(State::Opened, row.clone(), earlier)
        };
        rows.into_iter().map(announce).collect()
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
            "resolution": to.map(|_| "fixed"),
        })
    }

    fn with(mut row: Value, column: &str, value: impl Into<Value>) -> Value {
        row[column] = value.into();
        row
    }

    /// The alerts' IDs and resolutions. The ledger is saved and loaded on the way.
    fn round(ledger: &mut Ledger, clock: u32, rows: &[Value]) -> Vec<String> {
        let rows = rows.iter().map(|row| serde_json::from_value::<Row>(row.clone()).unwrap());
        let (incidents, violations) = rows.partition(|row| row.text("status").is_empty());
        let clocks = [("prod".to_owned(), time(clock).parse().unwrap())].into();
        let reading = Reading { violations, incidents, clocks, day: "2027-03-30".parse().unwrap() };
        let alerts = ledger.advance(&reading, |row| row.text("exception_id").is_empty() && !row.is("elsewhere"));
        *ledger = serde_json::from_value(json!(ledger)).unwrap();
        alerts.iter().map(|alert| format!("{} {}", alert.id, alert.row.text("resolution")).trim().to_owned()).collect()
    }

    #[test]
    fn the_first_round_announces_only_what_is_open_and_later_ones_each_change_once() {
        let mut ledger = Ledger::default();
        let incident = |id: &str, minute| json!({"finding_id": id, "time": time(minute)});
        let mut rows = vec![violation("a1", 0, None), violation("b1", 0, Some(1)), incident("x", 1)];
        assert_eq!(round(&mut ledger, 1, &rows), ["a1-opened"]);
        assert_eq!(round(&mut ledger, 1, &rows), [""; 0]);

        rows[0] = violation("a1", 0, Some(2));
        rows.extend([violation("a3", 5, None), violation("a2", 3, Some(4)), incident("y", 0)]);
        let news = ["a1-resolved fixed", "a2-opened fixed", "a2-resolved fixed", "y-incident", "a3-opened"];
        assert_eq!(round(&mut ledger, 5, &rows), news);
        assert_eq!(round(&mut ledger, 5, &rows), [""; 0]);
    }

    #[test]
    fn what_an_old_log_or_a_pod_has_already_settled_is_no_news() {
        let mut ledger = Ledger::default();
        round(&mut ledger, 30, &[]);
        let rows = [
            violation("a1", 0, Some(29)),
            with(violation("b1", 31, Some(32)), "disproved", true),
            with(violation("c1", 31, Some(32)), "cluster", "joining"),
            json!({"finding_id": "x", "time": "2027-03-29T23:59:59Z"}),
            violation("d1", 0, None),
        ];
        assert_eq!(round(&mut ledger, 32, &rows), ["d1-opened"]);
    }

    #[test]
    fn one_that_stops_matching_is_closed_and_returns_under_another_id() {
        let mut ledger = Ledger::default();
        let open = violation("a1", 0, None);
        for (row, news) in [
            (open.clone(), &["a1-opened"][..]),
            (with(open.clone(), "exception_id", "batch"), &["a1-resolved excepted"]),
            (open.clone(), &["a1-opened-2"]),
            (with(open.clone(), "elsewhere", true), &["a1-resolved-2 unmatched"]),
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
