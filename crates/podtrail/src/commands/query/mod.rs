//! `podtrail query`, and what the commands that read a lake share.

mod format;

use std::io::{BufWriter, Write};

use anyhow::Context;
use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, Utc};
use format::Format;
use podtrail_lake::Lake;
use podtrail_query::{Analyst, Error, NamedQuery};

use crate::pipeline::{LakeArgs, Pipeline, Span};
use crate::sink::runtime;
use crate::terminal::plain;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("question").required(true))]
#[command(after_help = "Tables: findings, revisions and rejects. Views: violations and live_objects.\n\
                        `podtrail query 'DESCRIBE violations'` lists the columns of one.")]
pub(crate) struct Args {
    /// One statement that only reads, or - for standard input
    #[arg(group = "question", allow_hyphen_values = true, value_parser = statement)]
    sql: Option<String>,
    /// Run a named query
    #[arg(long, group = "question")]
    name: Option<String>,
    /// List the named queries
    #[arg(long, group = "question")]
    list: bool,
    /// Print the named query's SQL in place of running it
    #[arg(long, conflicts_with_all = ["sql", "list"])]
    show_sql: bool,
    /// How to print the rows
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    lake: LakeArgs,
}

/// SQL may begin with a `--` comment. A single word that does is a misspelt flag.
fn statement(text: &str) -> Result<String, &'static str> {
    let is_flag = text.len() > 1 && text.starts_with('-') && !text.contains(char::is_whitespace);
    if is_flag { Err("there is no such flag") } else { Ok(text.to_owned()) }
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<()> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    let sql = match (args.sql, args.name) {
        (Some(sql), _) if sql == "-" => std::io::read_to_string(std::io::stdin()).context("cannot read the SQL")?,
        (Some(sql), _) => sql,
        (None, Some(name)) => NamedQuery::find(&name)?.sql.to_owned(),
        (None, None) => return list(args.format, &mut out),
    };
    if args.show_sql {
        out.write_all(sql.as_bytes())?;
        return Ok(out.flush()?);
    }
    let analyst = open(&args.lake, pipeline)?;
    let answer = runtime().block_on(analyst.query(&sql)).inspect_err(|error| {
        if let Error::Statement { excerpt, .. } = error {
            excerpt.iter().for_each(|line| eprintln!("  {}", plain(line)));
        }
    })?;
    let (columns, warnings) = (answer.columns.clone(), answer.warnings.clone());
    args.format.write(&columns, answer.rows(), &mut out)?;
    warn(&warnings);
    Ok(())
}

fn list(format: Format, out: &mut impl Write) -> anyhow::Result<()> {
    let cells =
        |query: &NamedQuery| [query.name, query.summary()].map(serde_json::value::to_raw_value).into_iter().collect();
    let rows = NamedQuery::ALL.iter().map(cells).collect::<Result<Vec<_>, _>>()?;
    format.write(&["name".into(), "summary".into()], rows.into_iter().map(Ok), out)
}

/// The lake, with today's exceptions.
pub(super) fn open(lake: &LakeArgs, pipeline: Pipeline) -> anyhow::Result<Analyst> {
    let lake = runtime().block_on(Lake::open(&lake.location(&pipeline)))?;
    Ok(Analyst::new(lake, pipeline.exceptions, Utc::now()))
}

pub(super) fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
}

/// The time that long ago.
pub(super) fn ago(span: Span) -> Result<DateTime<Utc>, String> {
    let time = TimeDelta::from_std(span.0).ok().and_then(|span| Utc::now().checked_sub_signed(span));
    // Nothing in a lake is older, and SQL cannot name every earlier date.
    Ok(time.ok_or("that is too long ago")?.max(DateTime::UNIX_EPOCH))
}

/// Reads a time with or without an offset, a date, a duration ago, or `now`. What has no offset is UTC.
pub(super) fn moment(text: &str) -> Result<DateTime<Utc>, String> {
    let text = text.trim();
    let local = |format| NaiveDateTime::parse_from_str(&text.replace(' ', "T"), format).ok();
    let midnight = || text.parse::<NaiveDate>().ok().map(NaiveDateTime::from);
    let written = DateTime::parse_from_rfc3339(text).ok().map(|time| time.naive_utc());
    match written.or_else(|| local("%FT%T%.f")).or_else(|| local("%FT%R")).or_else(midnight) {
        Some(time) => Ok(time.and_utc()),
        None if text == "now" => Ok(Utc::now()),
        None => ago(text
            .parse()
            .map_err(|_| "use a time such as 2027-03-31T12:00:00Z, a date, or a duration ago such as 7d")?),
    }
}
