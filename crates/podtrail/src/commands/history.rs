//! `podtrail history`.

use std::io::{BufWriter, IsTerminal, Write};

use anyhow::bail;
use chrono::{DateTime, Utc};
use clap::builder::styling::{AnsiColor, Style};
use podtrail_violations::{Error, History, Object, Scope, Tone, Violations, check_period};

use super::scope::{ScopeArgs, read, warn};
use crate::pipeline::{LakeArgs, Pipeline};
use crate::terminal::plain;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The object, such as deployment/web, limitrange/defaults or namespace/shop. Its namespace may come first
    #[arg(value_name = "KIND/NAME", required = true, num_args = 1..=2)]
    words: Vec<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// Print the pod spec at this time as YAML: 2027-03-31T12:00:00Z, a date, a duration ago such as 2h, or now
    #[arg(long, value_name = "TIME", value_parser = crate::pipeline::moment)]
    at: Option<DateTime<Utc>>,
    /// With --at, print the whole object
    #[arg(long, requires = "at")]
    manifest: bool,
    #[command(flatten)]
    lake: LakeArgs,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<()> {
    let scope = Scope::from(args.scope);
    let (namespace, reference) = match (scope.namespace.as_deref(), &args.words[..]) {
        (None, [namespace, reference]) => (namespace.as_str(), reference),
        (namespace, [reference]) => (namespace.unwrap_or_default(), reference),
        _ => bail!("give one KIND/NAME, such as deployment/web, and its namespace once"),
    };
    let object = Object::new(scope.cluster.as_deref(), namespace, reference)?;
    let (history, shortened) = read(&args.lake, &pipeline, async |snapshot, settings| {
        let shortened = check_period(snapshot, args.at, args.at)?;
        let history = History::read(snapshot, &object, |_| true).await?;
        if let Some(team) = &scope.team {
            history.require_team(Violations::load(snapshot).await?.view(settings, Utc::now()), team)?;
        }
        Ok::<_, Error>((history, shortened))
    })?;

    let coloured = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut out = BufWriter::new(std::io::stdout().lock());
    if let Some(time) = args.at {
        for line in if args.manifest { history.manifest_at(time)? } else { history.spec_at(time)? }.lines() {
            writeln!(out, "{}", plain(line))?;
        }
    } else {
        for (tone, line) in history.lines() {
            let style = if coloured { style(tone) } else { Style::new() };
            writeln!(out, "{style}{}{style:#}", plain(&line))?;
        }
    }
    out.flush()?;
    warn(shortened);
    Ok(())
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Heading => Style::new().bold(),
        Tone::Added => AnsiColor::Green.on_default(),
        Tone::Removed => AnsiColor::Red.on_default(),
        Tone::Found => AnsiColor::Yellow.on_default(),
        Tone::Fixed => AnsiColor::Cyan.on_default(),
        Tone::Note => Style::new().dimmed(),
    }
}
