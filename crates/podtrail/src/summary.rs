//! What a replay tells at its end: what it found, where to start, and what the log could not show.

use std::cmp::Reverse;
use std::fmt;

use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};
use indicatif::HumanCount;
use podtrail_checks::Severity;
use podtrail_core::{Counts, Gap, Standing, Tally};
use serde_json::{Value, json};

use crate::terminal::plain;

/// How many namespaces and workloads are named.
const WORST: usize = 5;

pub(crate) struct Summary<'a> {
    pub(crate) counts: Counts,
    pub(crate) tally: &'a Tally,
    pub(crate) lake: &'a str,
}

/// Something that limits what the findings can say.
struct Limit {
    id: &'static str,
    count: u64,
    what: &'static str,
    remedy: &'static str,
}

fn limit(gap: Gap, count: u64) -> Limit {
    let (id, what, remedy) = match gap {
        Gap::NoBody => (
            "no_body",
            "writes to pods or workloads without a body, whose specs were not checked",
            "log those resources at level RequestResponse",
        ),
        Gap::Truncated => (
            "truncated_write",
            "writes to pods or workloads whose body was removed, which makes later findings only possible",
            "raise the size limit of the API server or the shipper",
        ),
        Gap::Nameless => (
            "nameless",
            "pods whose generated name is only in the response, and whose lives could not be followed",
            "log pod creates at level RequestResponse",
        ),
        Gap::Unknown => (
            "unknown_object",
            "patches to pods or workloads whose specs the log has not shown, which were not checked",
            "pass --snapshot, or log at level RequestResponse",
        ),
        Gap::LimitRanges => (
            "unknown_limit_ranges",
            "specs in namespaces whose LimitRanges are not all known, where missing resources are only possible",
            "pass --snapshot",
        ),
        _ => (
            "uncertain_patch",
            "patches with an uncertain result, which makes findings only possible until the next full body",
            "log pods and workloads at level RequestResponse",
        ),
    };
    Limit { id, count, what, remedy }
}

impl Summary<'_> {
    fn findings(&self) -> u64 {
        self.tally.findings.values().sum()
    }

    /// Worst first, and then the most frequent.
    fn by_check(&self) -> Vec<(&'static str, Severity, u64)> {
        let mut rows: Vec<_> =
            self.tally.findings.iter().map(|((check, severity), count)| (*check, *severity, *count)).collect();
        rows.sort_by_key(|(_, severity, count)| Reverse((*severity, *count)));
        rows
    }

    fn limits(&self) -> Vec<Limit> {
        let Counts { rejected, covered, truncated, late, .. } = self.counts;
        let of_input = [
            ("rejected", rejected, "records that could not be read", "see the rejects table"),
            (
                "covered",
                covered,
                "events skipped as older than an earlier replay",
                "older logs, or new settings for old logs, need a new lake",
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
        self.tally
            .gaps
            .iter()
            .map(|(gap, count)| limit(*gap, *count))
            .chain(of_input)
            .filter(|limit| limit.count > 0)
            .collect()
    }

    pub(crate) fn to_json(&self) -> Value {
        let (counts, tally) = (self.counts, self.tally);
        let standing = |standing: &&Standing| {
            let findings: serde_json::Map<_, _> =
                severities(standing).map(|(severity, count)| (severity.to_string(), count.into())).collect();
            let mut object =
                json!({"cluster": standing.cluster, "namespace": standing.namespace, "findings": findings});
            if !standing.name.is_empty() {
                let author = Some(&standing.author).filter(|author| !author.is_empty());
                (object["kind"], object["name"], object["origin_user"]) =
                    (json!(standing.kind), json!(standing.name), json!(author));
            }
            object
        };
        let check = |(check, severity, count): (_, Severity, _)| json!({"check_id": check, "severity": severity.as_str(), "findings": count});
        let limit =
            |limit: Limit| json!({"id": limit.id, "count": limit.count, "what": limit.what, "remedy": limit.remedy});
        json!({
            "events": counts.events, "findings": self.findings(), "rejected": counts.rejected,
            "possible": tally.possible, "excepted": tally.excepted, "foreign": counts.foreign,
            "duplicates": counts.duplicates, "late": counts.late, "covered": counts.covered, "truncated": counts.truncated,
            "checks": self.by_check().into_iter().map(check).collect::<Value>(),
            "namespaces": tally.namespaces.worst(WORST).iter().map(standing).collect::<Value>(),
            "workloads": tally.workloads.worst(WORST).iter().map(standing).collect::<Value>(),
            "limits": self.limits().into_iter().map(limit).collect::<Value>(),
        })
    }
}

fn severities(standing: &Standing) -> impl Iterator<Item = (Severity, u64)> {
    Severity::ALL.into_iter().rev().zip(standing.findings).filter(|(_, count)| *count > 0)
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
        let (counts, tally) = (self.counts, self.tally);
        let aside = |parts: [(u64, &str); 2]| {
            let present = parts
                .into_iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, what)| format!("{} {what}", HumanCount(count)));
            present.reduce(|a, b| format!("{a}, {b}")).map(|text| format!(" ({text})")).unwrap_or_default()
        };
        let read = aside([(counts.duplicates, "duplicates"), (counts.foreign, "other records besides")]);
        let found = aside([(tally.possible, "only possible"), (tally.excepted, "excepted")]);
        writeln!(f, "Events: {}{read}. Findings: {}{found}.", HumanCount(counts.events), HumanCount(self.findings()))?;

        let by_check = self
            .by_check()
            .into_iter()
            .map(|(check, severity, count)| vec![HumanCount(count).to_string(), severity.to_string(), check.into()]);
        section(f, "Findings by check", by_check.collect(), CellAlignment::Right)?;

        let (namespaces, workloads) = (tally.namespaces.worst(WORST), tally.workloads.worst(WORST));
        let row = |standing: &Standing| {
            let cluster =
                if standing.cluster == "default" { String::new() } else { format!(" in {}", standing.cluster) };
            let findings: Vec<_> =
                severities(standing).map(|(severity, count)| format!("{} {severity}", HumanCount(count))).collect();
            match (&*standing.name, &*standing.author) {
                ("", _) => vec![format!("{}{cluster}", standing.namespace), findings.join(", ")],
                (name, author) => {
                    let author = if author.is_empty() {
                        "author not in the log".to_owned()
                    } else {
                        format!("changed by {author}")
                    };
                    vec![
                        format!("{} {}/{name}{cluster}", standing.kind, standing.namespace),
                        findings.join(", "),
                        author,
                    ]
                }
            }
        };
        section(f, "Worst namespaces", namespaces.into_iter().map(row).collect(), CellAlignment::Left)?;
        section(f, "Worst workloads", workloads.into_iter().map(row).collect(), CellAlignment::Left)?;

        let lines = |limit: Limit| {
            [
                vec![HumanCount(limit.count).to_string(), limit.what.into()],
                vec![String::new(), format!("Remedy: {}.", limit.remedy)],
            ]
        };
        section(
            f,
            "What the log could not show",
            self.limits().into_iter().flat_map(lines).collect(),
            CellAlignment::Right,
        )?;

        writeln!(f, "\nThe rows are in {}. `podtrail checks ID` explains a check.", plain(self.lake))?;
        if cfg!(feature = "query") {
            writeln!(f, "`podtrail report` lists what is still to fix, and `podtrail query` takes SQL.")?;
        }
        Ok(())
    }
}
