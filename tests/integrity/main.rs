//! A damaged lake is noticed, and a store that misbehaves damages nothing.

mod bucket;
mod damage;
mod stores;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{podtrail, sample};
use tempfile::TempDir;

/// A scratch folder with three parts of the sample log, `1.log` to `3.log`.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (number, part) in (1..).zip(sample()[..900].chunks(300)) {
            std::fs::write(folder.path().join(format!("{number}.log")), part.join("\n")).unwrap();
        }
        Self(folder)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = podtrail(self.0.path());
        command.args(line.split(' '));
        command
    }

    /// Runs a command that must exit with `code`, and gives all that it printed.
    #[track_caller]
    fn run(&self, code: i32, line: &str) -> String {
        let (stdout, stderr) = support::expect(code, &mut self.command(line));
        stdout + &stderr
    }

    fn lake(&self) -> PathBuf {
        self.0.path().join("podtrail-lake")
    }
}

/// Each file under a folder, with its bytes.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().to_owned(), std::fs::read(file.path()).unwrap())).collect()
}

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(said.contains(part), "`{part}` is not in:\n{said}"));
}
