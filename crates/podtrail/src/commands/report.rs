//! `podtrail report`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use chrono::{DateTime, Utc};
use clap::builder::NonEmptyStringValueParser;
use podtrail_rules::Choice;
use podtrail_violations::Scope;

use super::scope::{ScopeArgs, warn};
use super::unjudged::NOTHING_JUDGED;
use crate::pipeline::{LakeArgs, Pipeline};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write the page, or - for standard output
    #[arg(long, short, value_name = "FILE", default_value = "podtrail-report.html")]
    output: PathBuf,
    #[command(flatten)]
    scope: ScopeArgs,
    /// The label that names a team [default: the lake's]
    #[arg(long, value_name = "KEY", value_parser = NonEmptyStringValueParser::new())]
    team_label: Option<String>,
    /// Leave out what was over before this time: 2027-03-31T12:00:00Z, a date, or a duration ago such as 7d
    #[arg(long, value_name = "TIME", value_parser = crate::pipeline::moment)]
    since: Option<DateTime<Utc>>,
    #[command(flatten)]
    lake: LakeArgs,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<()> {
    let scope = &Scope::from(args.scope);
    let rules = Choice { team_label: args.team_label, ..pipeline.choice()? };
    let report = podtrail_serve::report(&args.lake.location(&pipeline), rules, scope, args.since)?;
    warn(&report.warnings);
    if args.output.as_os_str() == "-" {
        return Ok(std::io::stdout().write_all(report.html.as_bytes())?);
    }
    let path = args.output.display();
    std::fs::write(&args.output, &report.html).with_context(|| format!("cannot write {path}"))?;
    let unjudged = if report.is_unjudged { format!("{NOTHING_JUDGED}\n") } else { String::new() };
    Ok(writeln!(std::io::stdout(), "{unjudged}Wrote {path}. Open violations: {}", report.open)?)
}
