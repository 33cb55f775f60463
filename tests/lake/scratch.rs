//! A folder to replay in.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{contents, expect, podtrail, rows};

pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `lines` in the file `audit.log`.
    pub(crate) fn with_log(lines: &[String]) -> Self {
        let scratch = Self::new();
        scratch.write("audit.log", lines.join("\n"));
        scratch
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The default lake.
    pub(crate) fn lake(&self) -> PathBuf {
        self.path("podtrail-lake")
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn podtrail(&self, arguments: &str) -> Command {
        let mut command = podtrail(self.0.path());
        command.args(arguments.split(' ')).env_remove("PODTRAIL_LOG");
        command
    }

    /// Runs podtrail, which must exit with `code`. Gives its standard error.
    #[track_caller]
    pub(crate) fn run(&self, code: i32, arguments: &str) -> String {
        expect(code, &mut self.podtrail(arguments)).1
    }

    /// Replays `lines` into the default lake. Gives the summary.
    #[track_caller]
    pub(crate) fn replay(&self, lines: &[String]) -> Value {
        self.write("audit.log", lines.join("\n"));
        serde_json::from_str(&expect(0, &mut self.podtrail("replay audit.log --format json")).0).unwrap()
    }

    /// A column's distinct values in one of this folder's lakes, leaving out null.
    pub(crate) fn values(&self, lake: &str, table: &str, column: &str) -> Vec<String> {
        let rows = rows(&self.path(lake), table);
        let values: BTreeSet<_> = rows.iter().filter_map(|row| row[column].as_str()).collect();
        values.into_iter().map(str::to_owned).collect()
    }

    /// Names the first row of the default lake that differs, since the whole of both would fill the screen.
    #[track_caller]
    pub(crate) fn assert_holds(&self, wanted: &[String]) {
        let got = contents(&self.lake());
        assert!(!wanted.is_empty());
        assert_eq!(got.iter().zip(wanted).find(|(got, wanted)| got != wanted), None);
        assert_eq!(got.len(), wanted.len());
    }
}

/// A log line: the creation of a pod in the namespace `shop`, logged without its response.
pub(crate) fn pod_created(name: &str, spec: Value) -> String {
    let time = "2026-01-01T00:00:00.000000Z";
    serde_json::json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "Request", "auditID": name,
        "stage": "ResponseComplete", "requestURI": "/api/v1/namespaces/shop/pods", "verb": "create",
        "user": {"username": "dev"}, "responseStatus": {"code": 201},
        "objectRef": {"resource": "pods", "namespace": "shop", "name": name, "apiVersion": "v1"},
        "requestObject": {"kind": "Pod", "apiVersion": "v1", "metadata": {"name": name}, "spec": spec},
        "requestReceivedTimestamp": time, "stageTimestamp": time,
    })
    .to_string()
}

/// Two pods without resources, with a literal `env` value and an unsafe sysctl.
pub(crate) fn two_pods() -> Vec<String> {
    let spec = serde_json::json!({
        "containers": [{"name": "app", "image": "app:1", "env": [{"name": "PASSWORD", "value": "hunter2"}]}],
        "securityContext": {"sysctls": [{"name": "net.core.somaxconn", "value": "1024"}]},
    });
    ["web", "worker"].map(|name| pod_created(name, spec.clone())).to_vec()
}
