//! The `podtrail` command: arguments, pipeline files, and output for people.

mod commands;
mod logging;
mod pipeline;
mod summary;
mod terminal;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::pipeline::Pipeline;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Rebuilds every pod spec from Kubernetes audit logs, checks it, and writes the findings to Parquet.
#[derive(Parser)]
#[command(name = "podtrail", version, max_term_width = 110)]
#[command(after_help = "Exit status: 0 when done, 1 when --fail-on was met, 2 on bad usage, bad input or a failure.")]
struct Cli {
    /// A pipeline file (YAML), whose rules replace those that the lake remembers. Flags override it
    #[arg(long, global = true, value_name = "FILE")]
    pipeline: Option<PathBuf>,
    /// How to write messages on standard error [default: text]
    #[arg(long, global = true, value_name = "FORMAT")]
    log_format: Option<terminal::Format>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check archived audit logs
    Replay(commands::replay::Args),
    /// Check audit events from Kafka, until stopped
    #[cfg(feature = "kafka")]
    Stream(commands::stream::Args),
    /// Serve the API server's audit webhook, and pass its events to Kafka
    #[cfg(feature = "kafka")]
    Collect(commands::collect::Args),
    /// Run SQL over the lake
    #[cfg(feature = "query")]
    Query(commands::query::Args),
    /// List what is open, worst first
    Violations(commands::violations::Args),
    /// Show who changed an object and how, or its spec at a time
    History(commands::history::Args),
    /// Show what people did in a period, and what came of it
    Timeline(commands::timeline::Args),
    /// Show the lake as a site, to you or to the teams
    Serve(commands::serve::Args),
    /// Write what to fix as one HTML page
    Report(commands::report::Args),
    /// Send alerts as violations open and are resolved
    Notify(commands::notify::Args),
    /// Merge small files, and drop old days
    Compact(commands::compact::Args),
    /// Show what rules would have refused in the lake's past
    Backtest(commands::backtest::Args),
    /// Judge every live object again, by the current rules
    Recheck(commands::recheck::Args),
    /// Judge manifests before they are applied
    Scan(commands::scan::Args),
    /// Print a table's current files, for another engine to read
    Files(commands::files::Args),
    /// Check a lake's log, state and files for damage
    Verify(commands::verify::Args),
    /// End a deleted cluster's objects, so that its violations close
    Retire(commands::retire::Args),
    /// List the checks, or explain one
    Checks(commands::checks::Args),
    /// Print a shell's completion script
    Completions(commands::manual::Completions),
    /// Print the man page, or write one for each command
    Man(commands::manual::Man),
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let pipeline = Pipeline::load(cli.pipeline.as_deref());
    // Logging starts even if the file cannot be read, so that the reason can be told.
    logging::start(cli.log_format.or(pipeline.as_ref().ok().and_then(|pipeline| pipeline.log_format)));
    let pipeline = pipeline?;
    match cli.command {
        Command::Replay(args) => return commands::replay::run(args, pipeline),
        #[cfg(feature = "kafka")]
        Command::Stream(args) => commands::stream::run(args, pipeline),
        #[cfg(feature = "kafka")]
        Command::Collect(args) => commands::collect::run(args, pipeline),
        #[cfg(feature = "query")]
        Command::Query(args) => commands::query::run(args, pipeline),
        Command::History(args) => commands::history::run(args, pipeline),
        Command::Timeline(args) => commands::timeline::run(args, pipeline),
        Command::Compact(args) => commands::compact::run(args, pipeline),
        Command::Violations(args) => return commands::violations::run(args, pipeline),
        Command::Notify(args) => return commands::notify::run(args, pipeline),
        Command::Report(args) => commands::report::run(args, pipeline),
        Command::Serve(args) => commands::serve::run(args, pipeline),
        Command::Backtest(args) => return commands::backtest::run(args, pipeline),
        Command::Recheck(args) => commands::recheck::run(args, pipeline),
        Command::Scan(args) => return commands::scan::run(args, pipeline),
        Command::Verify(args) => return commands::verify::run(args, pipeline),
        Command::Retire(args) => commands::retire::run(args, pipeline),
        Command::Files(args) => commands::files::run(args, pipeline),
        Command::Checks(args) => commands::checks::run(args, pipeline),
        Command::Completions(args) => commands::manual::completions(args),
        Command::Man(args) => commands::manual::man(args),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        // Only a write to our own output fails with a bare I/O error: every other one has been given context.
        let outermost = error.chain().next().and_then(|cause| cause.downcast_ref::<std::io::Error>());
        if outermost.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        logging::fatal(&error);
        ExitCode::from(2)
    })
}
