//! `podtrail backtest`.

mod text;

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use chrono::{DateTime, Utc};
use podtrail_backtest::{FindingRow, Manifests, Ownership, Proposal, Request, backtest, ensure_judged};
use podtrail_checks::Severity;
use podtrail_core::Settings;
use podtrail_ingest::{restored, runtime};
use podtrail_lake::{Lake, Snapshot};
use podtrail_violations::{Scope, Violations};
use tracing::warn;

use super::scope::ScopeArgs;
use crate::pipeline::rules::RuleArgs;
use crate::pipeline::{LakeArgs, Pipeline, resolve};
use crate::terminal::print_json;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    lake: LakeArgs,
    #[command(flatten)]
    rules: RuleArgs,
    /// Files or folders of LimitRanges and ResourceQuotas, or - for standard input. Each replaces the object of the
    /// same name. An object without a namespace gets the one from --namespace
    #[arg(long, value_name = "FILE", num_args = 1..)]
    apply: Vec<PathBuf>,
    /// Only changes since this time: 2027-03-31T12:00:00Z, a date, or a duration ago such as 7d
    #[arg(long, value_name = "TIME", value_parser = crate::pipeline::moment)]
    since: Option<DateTime<Utc>>,
    /// Only changes up to this time. podtrail still judges the workloads that run today
    #[arg(long, value_name = "TIME", value_parser = crate::pipeline::moment)]
    until: Option<DateTime<Utc>>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// How to print the result
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Exit with 1 if a finding is at least this severe, unless it is only possible or an exception accepts it. The
    /// severities are info, low, medium, high and critical
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    /// The label that names a team: the workload's, else its namespace's [default: the lake's]
    #[arg(long, value_name = "KEY", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    team_label: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    /// One finding a line, with the columns of `findings`
    Json,
    /// One page that needs no other file
    Html,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<ExitCode> {
    let run = resolve(&args.rules.choice(&pipeline)?, Some(&args.lake), &pipeline)?;
    let mut settings = Settings::clone(&run.settings);
    settings.team_label = args.team_label.clone().unwrap_or(settings.team_label);
    let (scope, settings) = (Scope::from(args.scope.clone()), &settings);
    let proposal = &proposal(&args, settings, scope.namespace.as_deref())?;
    let (state, mut out, mut printed) = (&restored(&run)?, BufWriter::new(io::stdout().lock()), Ok(()));
    let mut print = |row: &FindingRow<'_>| {
        if args.format == Format::Json && printed.is_ok() {
            printed = print_json(&mut out, row);
        }
    };
    let outcome = runtime().block_on(async {
        let violations = &Violations::load(&Snapshot::load(&Lake::open(&run.lake).await?).await?).await?;
        violations.view(settings, Utc::now()).require(&scope).await?;
        let visible = &|owner: &Ownership<'_>| scope.contains(owner.cluster, owner.namespace, owner.team);
        let (since, until, progress) = (args.since, args.until, &|_| ControlFlow::Continue(()));
        backtest(Request { violations, state, settings, proposal, since, until, visible, progress }, &mut print).await
    })?;
    match args.format {
        Format::Text => printed = write!(out, "{}", text::Text(&outcome)),
        Format::Json => text::preface(&outcome).for_each(|line| warn!("{line}")),
        Format::Html => printed = out.write_all(podtrail_serve::backtest_page(&outcome, &scope)?.as_bytes()),
    }
    let printed = printed.and_then(|()| out.flush());
    // A closed pipe must not hide that the gate was met.
    if let Some(least) = args.fail_on {
        if outcome.worst >= Some(least) {
            return Ok(ExitCode::from(1));
        }
        ensure_judged(&outcome.not_judged, least)?;
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

/// With `--apply`, the lake's own Pod Security level and policies are tried only beside a flag that asks for such rules.
fn proposal(args: &Args, settings: &Settings, namespace: Option<&str>) -> anyhow::Result<Proposal> {
    let with_checks = args.apply.is_empty() || args.rules.is_given();
    let mut proposal = if with_checks { Proposal::of_checks(settings.checks.clone()) } else { Proposal::new(settings) };
    if !args.apply.is_empty() {
        let manifests = Manifests::read(&args.apply)?;
        manifests.skipped.iter().for_each(|skipped| warn!("{skipped}"));
        proposal = proposal.applying(&manifests, namespace)?;
        namespace.map(|namespace| proposal.narrow_to(namespace)).transpose()?;
    }
    ensure!(!proposal.rules().is_empty(), "there is no rule to try: give --pod-security, --policy or --apply");
    Ok(proposal)
}
