//! A process that runs while a test goes on.

use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::{Client, eventually};

/// Killed when dropped. If the test is failing, the end of its output is shown.
pub(crate) struct Daemon {
    child: Child,
    output: NamedTempFile,
}

impl Daemon {
    pub(crate) fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || output.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::null()).stdout(file()).stderr(file()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")), output }
    }

    pub(crate) fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path()).unwrap()).into_owned()
    }

    #[track_caller]
    pub(crate) fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "the process has exited");
    }

    /// Waits for the process to print `text`, and gives what follows on that line.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, text: &str) -> String {
        let mut rest = None;
        eventually(text, || {
            let running = self.child.try_wait().unwrap().is_none();
            rest = self.output().split_once(text).and_then(|(_, rest)| Some(rest.split_once('\n')?.0.to_owned()));
            assert!(running || rest.is_some(), "the process exited without printing `{text}`");
            rest.is_some()
        });
        rest.unwrap()
    }

    /// Asks a process that was given `--metrics-listen`.
    fn get(&mut self, path: &str) -> (u16, String) {
        self.assert_running();
        // In a JSON log, the line goes on after the address.
        let line = self.wait_for("serving metrics on ");
        Client::plain().get(&format!("{}{path}", line.split('"').next().unwrap()))
    }

    pub(crate) fn metrics(&mut self) -> String {
        self.get("/metrics").1
    }

    /// The sum of the series that start with `name`, which may go on into the labels.
    pub(crate) fn metric(&mut self, name: &str) -> f64 {
        let text = self.metrics();
        let series = text.lines().filter(|line| line.starts_with(name));
        series.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
    }

    pub(crate) fn is_ready(&mut self) -> bool {
        self.get("/readyz").0 == 200
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    /// Waits for the process to exit with `code`, and gives its output.
    #[track_caller]
    pub(crate) fn exits(mut self, code: i32) -> String {
        eventually("the process to exit", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code));
        self.output()
    }

    /// Sends SIGTERM, after which the process must exit with 0.
    #[track_caller]
    pub(crate) fn stop(self) -> String {
        self.signal(Signal::SIGTERM);
        self.exits(0)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        if std::thread::panicking() {
            let output = self.output();
            let lines: Vec<_> = output.lines().collect();
            eprintln!("--- process {}:\n{}", self.child.id(), lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
