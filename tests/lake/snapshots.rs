//! Snapshot files, as people save them.

use serde_json::{Value, json};

use crate::scratch::{Scratch, two_pods};

const YAML: &str = "\
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  creationTimestamp: 2025-01-01T00:00:00Z
  labels: {team: retail}
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: LimitRange
  metadata: {name: defaults, namespace: shop}
  spec:
    limits:
    - type: Container
      default: {memory: 256Mi, cpu: 1}
      defaultRequest: {memory: 256Mi, cpu: 0.5}
---
";

fn objects() -> [Value; 2] {
    let limits = json!([{
        "type": "Container",
        "default": {"memory": "256Mi", "cpu": "1"},
        "defaultRequest": {"memory": "256Mi", "cpu": "500m"},
    }]);
    [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"team": "retail"}}}),
        json!({
            "apiVersion": "v1", "kind": "LimitRange",
            "metadata": {"name": "defaults", "namespace": "shop"}, "spec": {"limits": limits},
        }),
    ]
}

#[track_caller]
fn assert_used(scratch: &Scratch, arguments: &str) {
    scratch.run(0, &format!("replay audit.log {arguments}"));
    let pod = &crate::support::rows(&scratch.lake(), "revisions")[0];
    assert_eq!((&pod["memory_limit_bytes"], &pod["cpu_request_millis"]), (&json!(256 << 20), &json!(500)));
    assert_eq!(pod["namespace_labels"]["team"], "retail");
}

#[test]
fn json_and_yaml_give_the_same_state() {
    let [namespace, limits] = objects();
    let list = format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": objects()}));
    let powershell = format!("\u{feff}{}", list.replace('\n', "\r\n"));
    for bytes in [
        powershell.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        powershell.into_bytes(),
        list.into_bytes(),
        format!("{namespace:#}\n{limits:#}").into_bytes(),
        json!(objects()).to_string().into_bytes(),
        YAML.into(),
    ] {
        let scratch = Scratch::with_log(&two_pods());
        scratch.write("snapshot", bytes);
        assert_used(&scratch, "--snapshot snapshot");
    }
}

#[test]
fn a_cluster_can_have_its_own_beside_the_pipeline_file() {
    let scratch = Scratch::with_log(&two_pods());
    scratch.write("settings/east.yaml", YAML);
    scratch.write("settings/pipeline.yaml", "cluster: east\nclusters:\n  east: {snapshot: east.yaml}\n");
    assert_used(&scratch, "--pipeline settings/pipeline.yaml");
}

#[test]
fn one_that_cannot_be_read_is_named_with_the_cause() {
    let scratch = Scratch::with_log(&two_pods());
    for (text, cause) in [
        ("", "it is empty"),
        ("{\n\"items\": [\n", "line 3"),
        ("items:\n  - a\n b: [", "line 3"),
        ("NAME STATUS AGE\nshop Active 3d\n", ""),
    ] {
        scratch.write("objects.txt", text);
        let said = scratch.run(2, "replay audit.log --snapshot objects.txt");
        assert!(said.contains("snapshot objects.txt") && said.contains(cause), "{said}");
    }
}
