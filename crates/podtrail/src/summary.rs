//! What a replay tells at its end: what it found, where to start, and what the log could not show.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, SecondsFormat, Utc};
use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};
use indicatif::HumanCount;
use podtrail_checks::Severity;
use podtrail_core::{Counts, Uncertainty};
use podtrail_ingest::Replayed;
use podtrail_violations::{BySeverity, Ranked};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::terminal::plain;

/// How many gaps are named.
const WORST: usize = 5;

pub(crate) struct Summary<'a> {
    pub(crate) replayed: &'a Replayed,
    pub(crate) lake: &'a str,
}

/// Something that limits what the findings can say.
#[derive(serde::Serialize)]
struct Limit {
    id: &'static str,
    count: u64,
    what: &'static str,
    remedy: &'static str,
}

fn limit(uncertainty: Uncertainty, count: u64) -> Limit {
    let (id, what, remedy) = match uncertainty {
        Uncertainty::NoBody => (
            "no_body",
            "writes to pods or workloads without a body, whose specs were not checked",
            "log those resources at level RequestResponse, and export the log with its bodies",
        ),
        Uncertainty::Truncated => (
            "truncated_write",
            "writes to pods or workloads whose body was removed, which makes later findings only possible",
            "raise the size limit of the API server or the shipper",
        ),
        Uncertainty::Nameless => (
            "nameless",
            "pods whose generated name is only in the response, and whose lives could not be followed",
            "log pod creates at level RequestResponse",
        ),
        Uncertainty::Unknown => (
            "unknown_object",
            "patches to pods or workloads whose specs the log has not shown, which were not checked",
            "pass --snapshot, or log at level RequestResponse",
        ),
        Uncertainty::LimitRanges => (
            "unknown_limit_ranges",
            "specs in namespaces that may have unseen LimitRanges, so a missing request or limit is only possible",
            "pass --snapshot",
        ),
        Uncertainty::MutatingPolicy => (
            "mutating_policy",
            "writes without a response that a MutatingAdmissionPolicy may have changed, whose findings are only possible",
            "log pods and workloads at level RequestResponse",
        ),
        Uncertainty::NoStatus => (
            "no_status",
            "pods without a status update, which may have finished or been rejected, so sysctl.rejected was not judged",
            "log pods/status, which on GKE is in the Data Access log",
        ),
        Uncertainty::Missed => (
            "missed_write",
            "changes whose write is not in the log, which are blamed on nobody",
            "replay the log of every API server, and log the scale subresource",
        ),
        _ => (
            "uncertain_patch",
            "patches with an uncertain result, which makes findings only possible until the next full body",
            "log pods and workloads at level RequestResponse",
        ),
    };
    Limit { id, count, what, remedy }
}

type ByCheck<Id> = BTreeMap<(Id, Severity), u64>;

/// Worst first, and then the most frequent.
fn ranked(counts: &ByCheck<impl AsRef<str>>) -> Vec<(&str, Severity, u64)> {
    let mut rows: Vec<_> =
        counts.iter().map(|((check, severity), count)| (check.as_ref(), *severity, *count)).collect();
    rows.sort_by_key(|(_, severity, count)| Reverse((*severity, *count)));
    rows
}

fn total<Id>(counts: &ByCheck<Id>) -> u64 {
    counts.values().sum()
}

fn shown(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

impl Summary<'_> {
    fn limits(&self) -> Vec<Limit> {
        let Counts { rejected, covered, truncated, late, .. } = self.replayed.counts;
        let of_input = [
            ("rejected", rejected, "records that could not be read", "see the rejects table"),
            (
                "covered",
                covered,
                "events skipped unseen, because a replay into format 1 had covered their time",
                "logs of that time that the lake lacks need a new lake",
            ),
            (
                "truncated",
                truncated,
                "events that had lost their bodies",
                "raise the size limit of the API server or the shipper",
            ),
            ("late", late, "events applied out of order", "raise --max-disorder"),
        ];
        let of_input = of_input.into_iter().map(|(id, count, what, remedy)| Limit { id, count, what, remedy });
        let of_specs = self.replayed.tally.uncertainties.iter().map(|(uncertainty, count)| limit(*uncertainty, *count));
        of_specs.chain(of_input).filter(|limit| limit.count > 0).collect()
    }

    pub(crate) fn to_json(&self) -> Value {
        let Replayed { counts, tally, gaps, found, .. } = self.replayed;
        let place = |ranked: &Ranked| {
            let [cluster, namespace, kind, name] = &ranked.name;
            let [findings, violations] = [ranked.findings, ranked.violations].map(|counts| {
                Value::from_iter(severities(counts).map(|(severity, count)| (severity.to_string(), count)))
            });
            let mut object =
                json!({"cluster": cluster, "namespace": namespace, "findings": findings, "violations": violations});
            if !name.is_empty() {
                (object["kind"], object["name"]) = (json!(kind), json!(name));
                (object["origin_user"], object["introduced_by"]) =
                    (json!(ranked.origin_user), json!(ranked.introduced_by));
            }
            object
        };
        let check = |(check, severity, count): (&str, Severity, _)| {
            let violations = found.checks.get(&(check.into(), severity)).unwrap_or(&0);
            json!({"check_id": check, "severity": severity, "findings": count, "violations": violations})
        };
        let gap = |(cluster, [start, end]): &(_, [_; 2])| json!({"cluster": cluster, "start": shown(*start), "end": shown(*end)});
        json!({
            "events": counts.events, "findings": total(&tally.findings), "rejected": counts.rejected,
            "violations": total(&found.checks), "incidents": total(&tally.incidents), "refusals": tally.refusals,
            "possible": tally.possible, "excepted": tally.excepted, "foreign": counts.foreign,
            "duplicates": counts.duplicates, "late": counts.late, "covered": counts.covered, "truncated": counts.truncated,
            "snapshot_objects": self.replayed.snapshot_objects, "ended_by_snapshots": tally.ended_by_snapshots,
            "checks": ranked(&tally.findings).into_iter().map(check).collect::<Value>(),
            "namespaces": found.namespaces.iter().map(place).collect::<Value>(),
            "workloads": found.workloads.iter().map(place).collect::<Value>(),
            "gaps": gaps.iter().map(gap).collect::<Value>(),
            "limits": self.limits(),
        })
    }
}

fn severities(counts: BySeverity) -> impl Iterator<Item = (Severity, u64)> {
    Severity::VARIANTS.iter().copied().rev().zip(counts).filter(|(_, count)| *count > 0)
}

/// Writes aligned rows under a heading, if there are any.
fn section(f: &mut fmt::Formatter<'_>, heading: &str, rows: Vec<Vec<String>>, first: CellAlignment) -> fmt::Result {
    let mut table = Table::new();
    table.load_style(NOTHING).add_rows(rows.iter().map(|row| row.iter().map(|cell| plain(cell))));
    let Some(column) = table.column_mut(0) else { return Ok(()) };
    column.set_padding((2, 1)).set_cell_alignment(first);
    writeln!(f, "\n{heading}\n{}", table.trim_fmt())
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Replayed { counts, tally, gaps, found, .. } = self.replayed;
        let aside = |parts: &[(u64, &str)]| {
            let present = parts
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, what)| format!("{} {what}", HumanCount(*count)));
            present.reduce(|a, b| format!("{a}, {b}")).map(|text| format!(" ({text})")).unwrap_or_default()
        };
        // Most events are of no use, and nothing tells whether the lake has had those.
        let duplicates = format!("duplicates and {} new among those that are used", HumanCount(counts.applied));
        let read = aside(&[(counts.duplicates, &duplicates), (counts.foreign, "other records besides")]);
        let uncounted = aside(&[(tally.possible, "only possible"), (tally.excepted, "excepted")]);
        let [violations, incidents, findings, refusals] =
            [total(&found.checks), total(&tally.incidents), total(&tally.findings), tally.refusals].map(HumanCount);
        writeln!(f, "Violations: {violations}. Incidents: {incidents}. Refused writes: {refusals}.")?;
        writeln!(f, "Events: {}{read}. Findings: {findings}{uncounted}.", HumanCount(counts.events))?;
        if self.replayed.snapshot_objects > 0 {
            let [shown, ended] = [self.replayed.snapshot_objects as u64, tally.ended_by_snapshots].map(HumanCount);
            writeln!(
                f,
                "Objects in the snapshot: {shown}. Pods and workloads that it has shown to be deleted: {ended}."
            )?;
        }

        let within = |cluster: &str| if cluster == "default" { String::new() } else { format!(" in {cluster}") };
        let row = |Ranked { name: [cluster, namespace, kind, name], violations, introduced_by, .. }: &Ranked| {
            let counts = severities(*violations).map(|(severity, count)| format!("{} {severity}", HumanCount(count)));
            let counts = counts.reduce(|a, b| format!("{a}, {b}"))?;
            let author = match introduced_by {
                Some(user) => format!("introduced by {user}"),
                None => "its start is not in this log".to_owned(),
            };
            Some(match name.is_empty() {
                true => vec![format!("{namespace}{}", within(cluster)), counts],
                false => vec![format!("{kind} {namespace}/{name}{}", within(cluster)), counts, author],
            })
        };
        for (what, ranking) in [("workloads", &found.workloads), ("namespaces", &found.namespaces)] {
            let heading = format!("Worst {what}, by violations that are open or resolved");
            section(f, &heading, ranking.iter().filter_map(row).collect(), CellAlignment::Left)?;
        }
        for (heading, counts) in [
            ("Violations by check, open or resolved", ranked(&found.checks)),
            ("Incidents by check", ranked(&tally.incidents)),
        ] {
            let row = |(check, severity, count): (&str, Severity, _)| {
                vec![HumanCount(count).to_string(), severity.to_string(), check.into()]
            };
            section(f, heading, counts.into_iter().map(row).collect(), CellAlignment::Right)?;
        }
        let gap = |(cluster, [start, end]): &(String, [_; 2])| {
            vec![format!("{} to {}{}", shown(*start), shown(*end), within(cluster))]
        };
        let heading = format!("Gaps in the log: {}", gaps.len());
        section(f, &heading, gaps.iter().take(WORST).map(gap).collect(), CellAlignment::Left)?;

        let lines = |limit: Limit| {
            [
                vec![HumanCount(limit.count).to_string(), limit.what.into()],
                vec![String::new(), format!("Remedy: {}.", limit.remedy)],
            ]
        };
        let limits = self.limits().into_iter().flat_map(lines).collect();
        section(f, "What the log could not show", limits, CellAlignment::Right)?;

        writeln!(f, "\nThe rows are in {}. `podtrail checks ID` explains a check.", plain(self.lake))?;
        let sql = if cfg!(feature = "query") { ", and `podtrail query` takes SQL" } else { "" };
        writeln!(f, "`podtrail violations` lists what is still to fix{sql}.")
    }
}
