//! `podtrail files`.

use std::io::{BufWriter, Write};

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use podtrail_core::Table;
use podtrail_ingest::runtime;
use podtrail_lake::{Lake, Snapshot, TableFile};

use crate::pipeline::{LakeArgs, Pipeline};

#[derive(clap::Args)]
#[command(
    after_help = "It prints one path or URL a line. Together the files hold each committed row once, even during a \
                        compaction. If one has been merged away by the time that it is read, ask again."
)]
pub(crate) struct Args {
    /// The table
    #[arg(value_parser = PossibleValuesParser::new(Table::public().map(Table::name)))]
    table: String,
    #[command(flatten)]
    lake: LakeArgs,
}

pub(crate) fn run(args: Args, pipeline: Pipeline) -> anyhow::Result<()> {
    let location = args.lake.location(&pipeline);
    let files = runtime().block_on(files(&location, &args.table));
    let files = files.with_context(|| format!("cannot read the lake {location}"))?;
    // The engine that reads the files may run in another folder.
    let root = if location.contains("://") { location } else { std::path::absolute(location)?.display().to_string() };
    let mut out = BufWriter::new(std::io::stdout().lock());
    for file in files {
        writeln!(out, "{}/{}", root.trim_end_matches('/'), file.path())?;
    }
    Ok(out.flush()?)
}

async fn files(location: &str, table: &str) -> podtrail_lake::Result<Vec<TableFile>> {
    let snapshot = Snapshot::load(&Lake::open(location).await?).await?;
    snapshot.place_files().await?;
    Ok(snapshot.files(table, ..))
}
