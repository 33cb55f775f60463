//! What every end-to-end test needs: the binary, the sample log, and a lake's rows.
#![allow(dead_code, reason = "each test program uses a part")]

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use arrow::json::ArrayWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

/// A path in the repository.
pub(crate) fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The binary, to be run in `folder`.
pub(crate) fn podtrail(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_podtrail"));
    command.current_dir(folder);
    command
}

/// Runs a command that must exit with `code`, and gives its standard output and standard error.
#[track_caller]
pub(crate) fn expect(code: i32, command: &mut Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
    assert_eq!(status.code(), Some(code), "{stdout}\n{stderr}");
    (stdout, stderr)
}

/// An output whose reader has gone, as `head` does.
pub(crate) fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

pub(crate) fn sample_path() -> PathBuf {
    project("pipelines/sample.jsonl.zst")
}

/// The sample log's lines, in time order.
pub(crate) fn sample() -> Vec<String> {
    let bytes = zstd::decode_all(File::open(sample_path()).unwrap()).unwrap();
    String::from_utf8(bytes).unwrap().lines().map(str::to_owned).collect()
}

/// A table's rows as a plain glob finds them, without their null columns.
pub(crate) fn rows(lake: &Path, table: &str) -> Vec<Value> {
    let mut writer = ArrayWriter::new(Vec::new());
    let files = walkdir::WalkDir::new(lake.join(table)).min_depth(2).sort_by_file_name().into_iter().flatten();
    for file in files.filter(|file| file.path().extension().is_some_and(|extension| extension == "parquet")) {
        let reader = match File::open(file.path()) {
            // A running stream has merged it into a file that the listing may lack.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return rows(lake, table),
            file => ParquetRecordBatchReaderBuilder::try_new(file.unwrap()).unwrap(),
        };
        reader.build().unwrap().for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    }
    writer.finish().unwrap();
    serde_json::from_slice(&writer.into_inner()).unwrap()
}

/// Every row of `findings` and `revisions`, whole, in a fixed order.
pub(crate) fn contents(lake: &Path) -> Vec<String> {
    let mut all: Vec<_> = ["findings", "revisions"].iter().flat_map(|t| rows(lake, t)).map(|r| r.to_string()).collect();
    all.sort();
    all
}
