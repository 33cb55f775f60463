//! The whole product: kube-apiserver, `collect`, Kafka, `stream`, and a finding with its author.

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::harness::{Authority, Daemon, Topic, eventually};
use crate::servers::ControlPlane;
use crate::support::rows;

const POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: RequestResponse
    verbs: [create]
    resources: [{resources: [namespaces, pods]}]
";

const PIPELINE: &str = "
collect:
  tls: {certificate: collector.pem, key: collector.pem, client_ca: ca.pem}
  clusters: {lab: {client_name: lab-apiserver}}
";

#[test]
fn a_pod_made_through_the_api_becomes_a_finding_with_its_author() {
    let (topic, folder, authority) = (Topic::new("apiserver", 2), tempdir().unwrap(), Authority::new());
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    write("ca.pem", &authority.pem());
    write("collector.pem", &authority.issue("collector"));
    write("client.pem", &authority.issue("lab-apiserver"));
    write("pipeline.yaml", PIPELINE);
    let flags = ["--pipeline", "pipeline.yaml", "-X", "message.timeout.ms=2000"];
    let (mut collector, url) = topic.collect(folder.path(), &flags);
    let member = Daemon::start(&mut topic.member(folder.path(), &["--max-disorder", "1s"]));

    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "audit",
        "clusters": [{"name": "audit", "cluster": {"server": format!("{url}/audit/lab"), "certificate-authority": "ca.pem"}}],
        "users": [{"name": "audit", "user": {"client-certificate": "client.pem", "client-key": "client.pem"}}],
        "contexts": [{"name": "audit", "context": {"cluster": "audit", "user": "audit"}}],
    });
    let webhook = format!("--audit-webhook-config-file={}", write("webhook.json", &kubeconfig.to_string()).display());
    let plane = ControlPlane::start(&write("policy.yaml", POLICY), &[&webhook, "--audit-webhook-batch-max-wait=200ms"]);
    plane.namespace("shop", &json!({}));

    let create_pod = |user: &str, name: &str| {
        let pod = json!({"metadata": {"name": name}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}});
        plane.create(user, "/api/v1/namespaces/shop/pods", &pod)
    };
    let assert_finding = |lake: &str, pod: &Value, user: &str| {
        let mut found = None;
        eventually("the pod's finding", || {
            let wanted = |row: &Value| {
                row["uid"] == pod["metadata"]["uid"] && row["check_id"] == "resource.memory-limit-missing"
            };
            found = rows(&folder.path().join(lake), "findings").into_iter().find(wanted);
            found.is_some()
        });
        let columns = ["cluster", "user", "origin_user", "container", "evidence"];
        assert_eq!(columns.map(|column| found.as_ref().unwrap()[column].clone()), ["lab", user, user, "app", "stored"]);
    };
    assert_finding("lake", &create_pod("alice", "first"), "alice");
    member.stop();

    // While Kafka cannot take a batch, the collector's answer must make the API server send it again.
    topic.delete();
    let second = create_pod("bob", "second");
    eventually("a refusal", || collector.metric(r#"podtrail_collect_requests_total{code="503"}"#) > 0.0);
    topic.create(&[]);
    let _member = Daemon::start(&mut topic.member(folder.path(), &["--max-disorder", "1s", "--lake", "later"]));
    assert_finding("later", &second, "bob");
}
