//! `podtrail violations`.

use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::process::ExitCode;

use anyhow::ensure;
use chrono::{DateTime, Utc};
use clap::builder::NonEmptyStringValueParser;
use comfy_table::{ContentArrangement, Table, presets};
use podtrail_checks::{CLUSTER_WIDE, Severity};
use podtrail_violations::{Error, Scope, Selection, Violation, Violations};
use serde_json::Value;
use serde_json::value::to_raw_value;

use super::format::Format;
use super::scope::{ScopeArgs, read, warn};
use super::unjudged::{NOTHING_JUDGED, about_requests, nothing_judged, partly_judged};
use crate::pipeline::{LakeArgs, Pipeline};
use crate::terminal::{minute, plain_lines, print_json};

const PIPED_WIDTH: u16 = 160;
/// A table is laid out in memory, so a long list is printed as several, each with this many workloads.
const WORKLOADS_PER_TABLE: usize = 1000;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    scope: ScopeArgs,
    /// Only workloads with these labels, of their own or their namespace's: app=shop,tier!=test
    #[arg(long, short = 'l', value_parser = NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Only this check, or those that a glob such as 'sysctl.*' matches. May be repeated
    #[arg(long = "check", value_name = "ID")]
    checks: Vec<String>,
    /// Only those first seen since this time: 2027-03-31T12:00:00Z, a date, or a duration ago such as 7d
    #[arg(long, value_name = "TIME", value_parser = crate::pipeline::moment)]
    since: Option<DateTime<Utc>>,
    /// Only those that are at least this severe: info, low, medium, high or critical
    #[arg(long, value_name = "SEVERITY")]
    min_severity: Option<Severity>,
    /// How to print them
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Exit with 1 if one of them is certain and at least this severe
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    #[command(flatten)]
    lake: LakeArgs,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<ExitCode> {
    let Args { scope, selector, checks, since, min_severity, format, fail_on, lake } = args;
    let (scope, selection) = (Scope::from(scope), Selection { selector, checks, since, min_severity });
    let (open, unjudged, warnings, settings) = read(&lake, &pipeline, async |snapshot, settings| {
        let violations = Violations::load(snapshot).await?;
        let view = violations.view(settings, Utc::now());
        view.require(&scope).await?;
        let mut open = view.open(&scope)?;
        let mut warnings = view.warnings(&open, &scope).await?;
        warnings.extend(view.select(&mut open, &selection).await?);
        warnings.extend(about_requests(settings, &selection.checks));
        let unjudged = nothing_judged(view, &scope).await?.then_some(NOTHING_JUDGED);
        if unjudged.is_none() {
            warnings.extend(partly_judged(view, &scope)?);
        }
        Ok::<_, Error>((open, unjudged, warnings, settings.clone()))
    })?;

    let mut out = BufWriter::new(std::io::stdout().lock());
    match format {
        Format::Table => unjudged.iter().try_for_each(|why| writeln!(out, "{why}"))?,
        Format::Json | Format::Csv => warn(unjudged),
    }
    let written = match format {
        // Whoever asks for that check by name wants to see where it is.
        Format::Table => table(&open, !selection.checks.iter().any(|check| check == CLUSTER_WIDE), &mut out),
        Format::Json => json(&open, &mut out),
        Format::Csv => csv(&open, &mut out),
    };
    warn(warnings);
    // A reader that closes the pipe early, as `head` does, must not make a gate pass.
    if let Some(least) = fail_on {
        if open.iter().any(|violation| violation.is_certain() && violation.severity >= least) {
            return Ok(ExitCode::from(1));
        }
        settings.checks.catalogue().ensure_judged(least)?;
        ensure!(unjudged.is_none(), "--fail-on cannot pass, because no spec could be judged");
    }
    written.map(|()| ExitCode::SUCCESS)
}

fn json(violations: &[Violation], out: &mut impl Write) -> anyhow::Result<()> {
    for violation in violations {
        print_json(out, violation)?;
    }
    Ok(out.flush()?)
}

fn csv(violations: &[Violation], out: &mut impl Write) -> anyhow::Result<()> {
    let columns: Vec<_> = Violation::batch(&[]).schema().fields().iter().map(|field| field.name().clone()).collect();
    let cells = |row: Value| columns.iter().map(|column| to_raw_value(&row[column])).collect();
    let rows = violations.iter().map(|violation| serde_json::to_value(violation).and_then(cells));
    Format::Csv.write(&columns, rows, out)
}

fn table(violations: &[Violation], folds: bool, out: &mut impl Write) -> anyhow::Result<()> {
    let names_cluster = violations.iter().any(|violation| violation.cluster != violations[0].cluster);
    for groups in groups(violations, folds).chunks(WORKLOADS_PER_TABLE) {
        let mut table = Table::new();
        table.load_style(presets::UTF8_FULL).set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(table.width().unwrap_or(PIPED_WIDTH));
        table.set_header(["Where", "Severity", "What", "Live pods", "Since, by"]);
        for row in groups.iter().flat_map(|group| rows(group, names_cluster)) {
            table.add_row(row.map(plain_lines));
        }
        writeln!(out, "{table}")?;
    }
    writeln!(out, "Open violations: {}", violations.len())?;
    Ok(out.flush()?)
}

/// Each workload's violations, and apart from them those that one setting of a cluster causes. The worst stay first.
fn groups(violations: &[Violation], folds: bool) -> Vec<Vec<&Violation>> {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for violation in violations {
        let Violation { cluster, namespace, workload_kind, workload_name, check_id, container, .. } = violation;
        let name = match folds && check_id == CLUSTER_WIDE {
            true => [cluster, check_id, container, container],
            false => [cluster, namespace, workload_kind, workload_name],
        };
        let place = *places.entry(name).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(violation),
            None => groups.push(vec![violation]),
        }
    }
    groups
}

/// A group's rows, with the lines of each cell. Only the first names the workload.
fn rows(group: &[&Violation], names_cluster: bool) -> Vec<[Vec<String>; 5]> {
    let Violation { cluster, namespace, workload_kind, workload_name, container, .. } = group[0];
    let is_one_workload = group.iter().all(|it| (&it.namespace, &it.workload_name) == (namespace, workload_name));
    let (place, mut rows): (_, Vec<_>) = if is_one_workload {
        let name = if workload_name.is_empty() { "?" } else { workload_name };
        (format!("{workload_kind} {namespace}/{name}"), group.iter().map(|violation| cells(violation)).collect())
    } else {
        let first_seen = group.iter().map(|violation| violation.first_seen).min().unwrap_or_default();
        let message = format!(
            "Sidecar {container} runs as a regular container. Switch its injector to native sidecars for the whole \
             cluster. `--check {CLUSTER_WIDE}` lists the workloads."
        );
        let live_pods = group.iter().map(|violation| violation.live_pods).sum();
        let all = Violation { first_seen, live_pods, message: message.into(), introduced_by: None, ..group[0].clone() };
        (format!("{} workloads", group.len()), vec![cells(&all)])
    };
    rows[0][0].push(place);
    rows[0][0].extend(names_cluster.then(|| format!("in {cluster}")));
    rows
}

fn cells(violation: &Violation) -> [Vec<String>; 5] {
    let mut severity = vec![violation.severity.to_string()];
    severity.extend((!violation.is_certain()).then(|| violation.certainty.to_string()));
    let mut what = vec![violation.check_id.to_string(), violation.message.to_string()];
    what.extend(violation.unseen_since.map(|gap| {
        format!("It may be gone: nothing that has it was seen after the gap in the log at {}.", minute(gap))
    }));
    let mut since = vec![minute(violation.first_seen)];
    since.extend(violation.introduced_by.as_deref().map(str::to_owned));
    [Vec::new(), severity, what, vec![violation.live_pods.to_string()], since]
}
