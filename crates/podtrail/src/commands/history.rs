//! `podtrail history`.

use std::io::{BufWriter, IsTerminal, Write};

use chrono::{DateTime, Utc};
use clap::builder::styling::{AnsiColor, Style};
use podtrail_query::{Object, Tone};

use super::query::{moment, open};
use crate::pipeline::{LakeArgs, Pipeline};
use crate::sink::runtime;
use crate::terminal::plain;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The object's namespace
    namespace: String,
    /// A pod or workload, such as deployment/web
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// Print the pod spec at this time as YAML: 2027-03-31T12:00:00Z, a date, a duration ago such as 2h, or now
    #[arg(long, value_name = "TIME", value_parser = moment)]
    at: Option<DateTime<Utc>>,
    /// The object's cluster, if several have one of that name
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    #[command(flatten)]
    lake: LakeArgs,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<()> {
    let object = Object::new(args.cluster.as_deref(), &args.namespace, &args.object)?;
    let analyst = open(&args.lake, pipeline)?;
    let coloured = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut out = BufWriter::new(std::io::stdout().lock());
    if let Some(time) = args.at {
        for line in runtime().block_on(analyst.spec_at(&object, time))?.lines() {
            writeln!(out, "{}", plain(line))?;
        }
    } else {
        for line in runtime().block_on(analyst.history(&object))? {
            let style = if coloured { style(line.tone) } else { Style::new() };
            writeln!(out, "{style}{}{style:#}", plain(&line.text))?;
        }
    }
    Ok(out.flush()?)
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Heading => Style::new().bold(),
        Tone::Added => AnsiColor::Green.on_default(),
        Tone::Removed => AnsiColor::Red.on_default(),
        Tone::Found => AnsiColor::Yellow.on_default(),
        Tone::Fixed => AnsiColor::Cyan.on_default(),
        _ => Style::new().dimmed(),
    }
}
