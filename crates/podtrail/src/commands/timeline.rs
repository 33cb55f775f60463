//! `podtrail timeline`.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};

use anyhow::ensure;
use chrono::{DateTime, TimeDelta, Utc};
use clap::builder::NonEmptyStringValueParser;
use podtrail_timeline::{Entry, Filter, Gap, Timeline};
use podtrail_violations::{Error, Violations, kind_and_name};

use super::scope::{ScopeArgs, read, warn};
use crate::pipeline::{LakeArgs, Pipeline, moment};
use crate::terminal::{plain, print_json};

const TIME: &str = "%Y-%m-%d %H:%M:%S";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only one workload with its pods, such as deployment/web, or one pod, such as pod/web-0
    #[arg(value_name = "KIND/NAME")]
    object: Option<String>,
    /// The start, in UTC: '2027-03-31 14:00', a date, or a duration ago such as 2h [default: a day before the end]
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<DateTime<Utc>>,
    /// The end, written likewise
    #[arg(long, value_name = "TIME", value_parser = moment, default_value = "now")]
    until: DateTime<Utc>,
    /// Only the requests that this user made, also while impersonating another
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    user: Option<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// How to print it
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    lake: LakeArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A line for each request, with what it changed and what followed under it
    Text,
    /// An object on a line for each request and each gap
    Json,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<()> {
    let Args { object, since, until, user, scope, format, lake } = args;
    let since = since.unwrap_or(until - TimeDelta::days(1));
    ensure!(since < until, "--since {} is not before --until {}", since.format(TIME), until.format(TIME));
    let mut filter = Filter { scope: scope.into(), user, since, until, ..Filter::default() };
    match object.as_deref().map(kind_and_name).transpose()? {
        Some((kind, name)) if kind == "pod" => filter.pod = Some(name),
        workload => filter.workload = workload,
    }
    let Timeline { entries, notes } = read(&lake, &pipeline, async |snapshot, settings| {
        let violations = Violations::load(snapshot).await?;
        let view = violations.view(settings, Utc::now());
        view.require(&filter.scope).await?;
        let timeline = Timeline::read(view, &filter, &|_, _, _| true).await?;
        let has_request = timeline.entries.iter().any(|entry| matches!(entry, Entry::Request(_)));
        if let Some(user) = filter.user.as_ref().filter(|_| !has_request) {
            view.require_user(user).await?;
        }
        Ok::<_, Error>(timeline)
    })?;

    warn(notes);
    let mut out = BufWriter::new(io::stdout().lock());
    match format {
        Format::Text => text(&entries, &filter, &mut out)?,
        Format::Json => entries.iter().try_for_each(|entry| print_json(&mut out, entry))?,
    }
    Ok(out.flush()?)
}

fn text(entries: &[Entry], filter: &Filter, out: &mut impl Write) -> io::Result<()> {
    let clusters: BTreeSet<_> = entries.iter().map(Entry::cluster).collect();
    for entry in entries {
        let mut cells = vec![entry.time().format(TIME).to_string()];
        cells.extend((clusters.len() > 1).then(|| entry.cluster().to_owned()));
        let mut details = Vec::new();
        match entry {
            Entry::Gap(Gap { until, .. }) => cells.push(format!("the log has a gap until {}", until.format(TIME))),
            Entry::Request(action) => {
                cells.extend(filter.scope.namespace.is_none().then(|| action.namespace.clone()));
                cells.extend([action.who(), action.what(), action.result()]);
                details.extend(action.changes.iter().cloned());
                details.extend(action.consequences.iter().map(|consequence| format!("-> {consequence}")));
            }
        }
        cells.retain(|cell| !cell.is_empty());
        writeln!(out, "{}", plain(&cells.join("  ")))?;
        details.iter().try_for_each(|detail| writeln!(out, "    {}", plain(detail)))?;
    }
    if entries.is_empty() {
        writeln!(out, "No request from {} to {} (UTC).", filter.since.format(TIME), filter.until.format(TIME))?;
    }
    Ok(())
}
