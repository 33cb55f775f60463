//! The Helm chart, short of a server.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::tempdir;

use crate::support::{expect, project};
use crate::{read, tool};

/// `helm WORDS... CHART`, with the example's values.
pub(crate) fn helm(folder: &Path, words: &[&str]) -> Command {
    let mut command = tool("helm", folder);
    command.args(words).arg(project("deploy/helm/podtrail"));
    command.arg("--values").arg(project("deploy/helm/example-values.yaml"));
    command
}

#[test]
fn it_passes_the_linter_and_has_the_version_of_the_binary() {
    expect(0, &mut helm(tempdir().unwrap().path(), &["lint", "--strict"]));
    let chart: Value = serde_saphyr::from_str(&read("deploy/helm/podtrail/Chart.yaml")).unwrap();
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn values_that_cannot_work_or_hold_a_secret_are_refused() {
    let folder = tempdir().unwrap();
    for (values, named) in [
        ("image.repository=", "repository"),
        ("stream.replica=2", "replica"),
        ("lake.claim=both", "lake"),
        ("lake.url=,lake.claim=lake,stream.replicas=2", "one replica"),
        ("lake.env.AWS_SECRET_ACCESS_KEY=literal", "AWS_SECRET_ACCESS_KEY"),
        (r"kafka.settings.sasl\.password=literal", "sasl.password"),
        ("pipeline.lake=elsewhere", "lake"),
        ("collect.tlsSecret=", "tlsSecret"),
        ("collect.tokenSecret=", "needs collect.tokenSecret"),
        ("collect.clusters.prod.clientName=prod", "needs collect.clientCaSecret"),
    ] {
        let (_, error) = expect(1, helm(folder.path(), &["template"]).args(["--set", values]));
        assert!(error.contains(named), "{values}: {error}");
    }
}

#[test]
fn a_shipper_needs_no_collector() {
    let folder = tempdir().unwrap();
    let values = "collect.enabled=false,collect.tlsSecret=,compact.enabled=false";
    let (manifest, _) = expect(0, helm(folder.path(), &["template"]).args(["--set", values]));
    let objects: Vec<Value> = serde_saphyr::from_multiple(&manifest).unwrap();
    let kinds: Vec<_> = objects.iter().map(|object| &object["kind"]).collect();
    assert_eq!(kinds, ["ServiceAccount", "ConfigMap", "Deployment"]);
    assert!(!manifest.contains("collect"), "{manifest}");
}
