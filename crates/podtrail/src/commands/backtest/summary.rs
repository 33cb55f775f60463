//! What the rules would have refused, by workload, for people.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use comfy_table::presets::NOTHING;
use comfy_table::{ContentArrangement, Table};
use podtrail_checks::{Finding, Severity};
use podtrail_kube::Labels;

use super::history::Findings;
use super::reach::Unjudged;
use super::revision::{Revision, Workload};
use crate::terminal::plain;

/// How many workloads the text lists.
const LISTED: usize = 40;

#[derive(Default)]
pub(super) struct Summary {
    /// The rules in a few words.
    pub(super) rules: String,
    pub(super) unjudged: Vec<Unjudged>,
    /// Whether any rule can be judged at all.
    pub(super) judges: bool,
    pub(super) changes: u64,
    pub(super) refused: u64,
    /// Changes with findings that are all merely possible.
    doubtful: u64,
    bodiless: u64,
    pub(super) workloads: BTreeMap<Workload, Record>,
    /// Every namespace that is still there, by cluster and name, and whether all that runs in it could be judged.
    pub(super) namespaces: BTreeMap<(String, String), bool>,
}

/// One workload with findings.
#[derive(Default)]
pub(super) struct Record {
    changes: Changes,
    pub(super) checks: BTreeMap<&'static str, CheckRecord>,
    pub(super) labels: Labels,
    pub(super) namespace_labels: Labels,
    /// Whether it or one of its pods is still there.
    present: bool,
}

/// What one check found of one workload.
pub(super) struct CheckRecord {
    pub(super) changes: Changes,
    #[cfg_attr(not(feature = "query"), allow(dead_code, reason = "only the page shows it"))]
    pub(super) severity: Severity,
    pub(super) certain: bool,
    /// The latest finding's.
    pub(super) cause: String,
    /// Whether it is a rule about requests, which no change to the workload satisfies.
    incident: bool,
    pub(super) fails_today: bool,
}

#[derive(Default)]
pub(super) struct Changes {
    pub(super) count: u64,
    pub(super) authors: BTreeSet<String>,
    pub(super) last: DateTime<Utc>,
}

impl Changes {
    /// An object that merely exists gives a time and an author, and is no change.
    fn add(&mut self, revision: &Revision, is_change: bool) {
        self.count += u64::from(is_change);
        self.last = self.last.max(revision.time);
        if !revision.author.is_empty() && !self.authors.contains(&revision.author) {
            self.authors.insert(revision.author.clone());
        }
    }
}

impl Record {
    fn fails_today(&self) -> bool {
        self.checks.values().any(|check| check.fails_today)
    }

    fn today(&self) -> &'static str {
        match self.present {
            _ if self.fails_today() => "still fails",
            true if self.checks.values().any(|check| check.incident) => "runs",
            true => "fixed",
            false => "gone",
        }
    }
}

impl Summary {
    /// Counts a write of the period.
    pub(super) fn add_change(&mut self, revision: &Revision, findings: &Findings) {
        let Some(findings) = findings else { return self.bodiless += 1 };
        let certain = findings.iter().any(|finding| finding.certain);
        self.changes += 1;
        self.refused += u64::from(certain);
        self.doubtful += u64::from(!certain && !findings.is_empty());
        self.record(revision, findings, true);
    }

    /// Notes an object that is still there. Call it after the last change.
    pub(super) fn add_present(&mut self, revision: &Revision, findings: &Findings) {
        match findings {
            Some(findings) => self.record(revision, findings, false),
            None if !revision.is_workload() => {}
            None => drop(self.namespaces.insert(revision.workload.place(), false)),
        }
        if let Some(record) = self.workloads.get_mut(&revision.workload) {
            record.present = true;
        }
    }

    fn record(&mut self, revision: &Revision, findings: &[Arc<Finding>], is_change: bool) {
        if findings.is_empty() {
            return;
        }
        let record = self.workloads.entry(revision.workload.clone()).or_default();
        record.changes.add(revision, is_change);
        record.labels = revision.workload_labels.clone();
        record.namespace_labels = revision.namespace_labels.clone().unwrap_or_default();
        for of_check in findings.chunk_by(|a, b| a.check == b.check) {
            let finding = &of_check[0];
            let check = record.checks.entry(finding.check).or_insert_with(|| CheckRecord {
                changes: Changes::default(),
                severity: finding.severity,
                certain: false,
                cause: String::new(),
                incident: finding.is_incident(),
                fails_today: false,
            });
            check.changes.add(revision, is_change);
            check.cause.clone_from(&finding.cause);
            check.certain |= of_check.iter().any(|finding| finding.certain);
            check.fails_today |= !is_change;
        }
    }

    /// The namespaces in which no rule would refuse anything that runs, nor any request of the period; each with
    /// whether a change of the period would have been refused, of a workload that has since been fixed or removed.
    pub(super) fn clear(&self) -> BTreeMap<(String, String), bool> {
        let judged = self.namespaces.iter().filter(|(_, judged)| **judged && self.judges);
        let mut clear: BTreeMap<_, _> = judged.map(|(place, _)| (place.clone(), false)).collect();
        for (workload, record) in &self.workloads {
            if record.checks.values().any(|check| check.fails_today || check.incident) {
                clear.remove(&workload.place());
            } else if let Some(in_the_past) = clear.get_mut(&workload.place()) {
                *in_the_past = true;
            }
        }
        clear
    }

    /// A namespace, with its cluster if there are several.
    fn namespace(&self, cluster: &str, namespace: &str) -> String {
        let mut clusters = self.namespaces.keys().map(|(cluster, _)| cluster);
        let alone = clusters.next().into_iter().chain(clusters.next_back()).all(|known| known == cluster);
        plain(&if alone { namespace.to_owned() } else { format!("{cluster}/{namespace}") })
    }

    fn by_check(&self) -> Table {
        let mut checks = BTreeMap::<_, [u64; 3]>::new();
        for (id, check) in self.workloads.values().flat_map(|record| &record.checks) {
            let [changes, workloads, failing] = checks.entry(*id).or_default();
            (*changes, *workloads) = (*changes + check.changes.count, *workloads + 1);
            *failing += u64::from(check.fails_today);
        }
        counts("Check", checks.into_iter().map(|(id, counts)| (id.to_owned(), counts)))
    }

    fn by_namespace(&self) -> Table {
        let mut namespaces = BTreeMap::<_, [u64; 3]>::new();
        for (workload, record) in &self.workloads {
            let name = self.namespace(&workload.cluster, &workload.namespace);
            let [changes, workloads, failing] = namespaces.entry(name).or_default();
            (*changes, *workloads) = (*changes + record.changes.count, *workloads + 1);
            *failing += u64::from(record.fails_today());
        }
        counts("Namespace", namespaces)
    }

    fn by_workload(&self) -> Table {
        let mut records: Vec<_> = self.workloads.iter().collect();
        records.sort_by_key(|(_, record)| std::cmp::Reverse((record.fails_today(), record.changes.count)));
        let mut table = table(["Workload", "Checks", "Changes", "By", "Last (UTC)", "Today"]);
        for (Workload { cluster, namespace, kind, name }, record) in records.into_iter().take(LISTED) {
            let checks =
                record.checks.iter().map(|(id, check)| format!("{id}{}", if check.certain { "" } else { "?" }));
            table.add_row([
                format!("{} {}/{}", plain(kind), self.namespace(cluster, namespace), plain(name)),
                checks.collect::<Vec<_>>().join("\n"),
                record.changes.count.to_string(),
                record.changes.authors.iter().map(|author| plain(author)).collect::<Vec<_>>().join("\n"),
                record.changes.last.format("%Y-%m-%d %H:%M").to_string(),
                record.today().to_owned(),
            ]);
        }
        table
    }
}

fn table<const N: usize>(header: [&str; N]) -> Table {
    let mut table = Table::new();
    table.load_style(NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_header(header);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 1)));
    table
}

/// Most changes first.
fn counts(subject: &str, rows: impl IntoIterator<Item = (String, [u64; 3])>) -> Table {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|(_, counts)| std::cmp::Reverse(*counts));
    let mut table = table([subject, "Changes", "Workloads", "Still failing"]);
    table.add_rows(
        rows.into_iter().map(|(name, counts)| [name].into_iter().chain(counts.map(|count| count.to_string()))),
    );
    table
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.judges {
            write!(f, "{}: {} of {} changes would have been refused", self.rules, self.refused, self.changes)?;
            match self.doubtful {
                0 => writeln!(f, ".")?,
                more => writeln!(f, ", and {more} more might have been (checks marked ?).")?,
            }
        }
        if self.bodiless > 0 {
            writeln!(f, "Changes that the log has no body for, and that were not judged: {}.", self.bodiless)?;
        }
        self.unjudged.iter().try_for_each(|unjudged| writeln!(f, "{}.", plain(&unjudged.to_string())))?;
        if !self.workloads.is_empty() {
            for table in [self.by_check(), self.by_namespace(), self.by_workload()] {
                writeln!(f, "\n{}", table.trim_fmt())?;
            }
        }
        if let Some(more @ 1..) = self.workloads.len().checked_sub(LISTED) {
            writeln!(f, "... and {more} more: narrow it with --namespace, or use --format html or json.")?;
        }
        let clear = self.clear();
        let names = |past| {
            let chosen = clear.iter().filter(|(_, in_the_past)| **in_the_past == past);
            chosen.map(|((cluster, name), _)| self.namespace(cluster, name)).collect::<Vec<_>>().join(", ")
        };
        let what = if self.unjudged.is_empty() { "" } else { " what was judged" };
        match names(false) {
            _ if !self.judges => return Ok(()),
            names if names.is_empty() && clear.is_empty() => writeln!(f, "\nNo namespace could enforce{what} today.")?,
            names if names.is_empty() => writeln!(f)?,
            names => writeln!(f, "\nCould enforce{what} today: {names}")?,
        }
        match names(true) {
            names if names.is_empty() => Ok(()),
            names => writeln!(f, "Could enforce{what} today, if what is fixed or gone does not come back: {names}"),
        }
    }
}
