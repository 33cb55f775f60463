//! End-to-end tests of `podtrail replay`: its inputs, its bad input and its exit codes.

mod bad_input;
mod exports;
mod inputs;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

/// The start of the sample log, which has findings and revisions.
static LOG: LazyLock<Vec<String>> = LazyLock::new(|| support::sample()[..1300].to_vec());

/// The rows of a plain replay of [`LOG`].
static ROWS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let scratch = Scratch::new();
    scratch.write("audit.log", lines(&*LOG));
    scratch.replay(&["audit.log"]);
    assert!(!scratch.rows("findings").is_empty() && !scratch.rows("revisions").is_empty());
    support::contents(&scratch.lake())
});

fn lines(records: impl IntoIterator<Item = impl ToString>) -> Vec<u8> {
    records.into_iter().map(|record| record.to_string() + "\n").collect::<String>().into_bytes()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    std::io::copy(&mut flate2::read::GzEncoder::new(bytes, flate2::Compression::fast()), &mut packed).unwrap();
    packed
}

/// A folder to run in, with the default lake.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn lake(&self) -> PathBuf {
        self.path().join("podtrail-lake")
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = support::podtrail(self.path());
        command.args(["replay", "--format", "json"]).args(args);
        command
    }

    /// Runs a shell script, in which `$0` is the binary.
    fn shell(&self, script: &str) -> (String, String) {
        let mut command = Command::new("sh");
        support::expect(0, command.current_dir(self.path()).args(["-c", script, env!("CARGO_BIN_EXE_podtrail")]))
    }

    /// The summary and standard error of a replay that must succeed.
    #[track_caller]
    fn replay(&self, args: &[&str]) -> (Value, String) {
        let (stdout, stderr) = support::expect(0, &mut self.command(args));
        (stdout.parse().unwrap(), stderr)
    }

    fn rows(&self, table: &str) -> Vec<Value> {
        support::rows(&self.lake(), table)
    }

    #[track_caller]
    fn assert_usual_rows(&self) {
        let rows = support::contents(&self.lake());
        assert!(rows == *ROWS, "{} rows differ from the usual {}", rows.len(), ROWS.len());
    }
}
