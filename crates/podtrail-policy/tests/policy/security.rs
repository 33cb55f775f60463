//! Where the Pod Security Standards change between versions, and how labels choose one.

use podtrail_kube::{REDACTED, Tree};
use podtrail_policy::security::{Standard, evaluate, rechecks_update};
use serde_json::{Value, json};

use crate::support::labels;

fn fields(standard: &str, spec: &Value, annotations: Value) -> Vec<String> {
    let spec = Tree::of(spec);
    evaluate(standard.parse().unwrap(), &spec, &labels(annotations)).into_iter().map(|breach| breach.field).collect()
}

#[test]
fn a_control_changes_at_its_version() {
    let with = |context: Value| json!({"hostUsers": false, "containers": [{"name": "a", "securityContext": context}]});
    let sysctl = json!({"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_notsent_lowat"}]}});
    let probe = json!({"containers": [{"name": "a", "startupProbe": {"tcpSocket": {"host": "h"}}}]});
    let windows = json!({"os": {"name": "windows"}, "containers": [{"name": "a"}]});
    // A standard that forbids the field, and its neighbour that does not.
    let cases = [
        ("baseline:1.36", "baseline:1.37", sysctl, "securityContext.sysctls[net.ipv4.tcp_notsent_lowat]"),
        ("baseline:1.34", "baseline:1.33", probe, "containers[a].startupProbe.tcpSocket.host"),
        ("baseline:1.34", "baseline:1.35", with(json!({"procMount": "Unmasked"})), "procMount"),
        ("restricted", "baseline", with(json!({"procMount": "Unmasked"})), "procMount"),
        ("restricted:1.38", "restricted:1.37", with(json!({"cgroupOptions": {"mountMode": "Writable"}})), "mountMode"),
        ("restricted:1.23", "restricted:1.22", with(json!({"runAsUser": 0})), "runAsUser"),
        ("restricted:1.34", "restricted:1.35", with(json!({})), "containers[a].securityContext.runAsNonRoot"),
        ("restricted:1.22", "restricted:1.21", with(json!({"capabilities": {"add": ["KILL"]}})), "add[KILL]"),
        ("restricted:1.8", "restricted:1.7", with(json!(null)), "allowPrivilegeEscalation"),
        ("restricted:1.24", "restricted:1.25", windows, "seccompProfile.type"),
    ];
    for (forbids, allows, spec, field) in cases {
        let names = |standard| fields(standard, &spec, json!({})).iter().any(|found| found.ends_with(field));
        assert!(names(forbids) && !names(allows), "{field}");
    }
}

#[test]
fn seccomp_annotations_count_before_the_field_did() {
    let spec = json!({"containers": [{"name": "a"}]});
    let key = "container.seccomp.security.alpha.kubernetes.io";
    let annotations = json!({format!("{key}/a"): "unconfined", format!("{key}/gone"): "unconfined"});
    assert_eq!(fields("baseline:v1.18", &spec, annotations.clone()), [format!("metadata.annotations[{key}/a]")]);
    assert!(fields("baseline:v1.19", &spec, annotations).is_empty());
}

#[test]
fn a_redacted_profile_is_only_a_possible_breach() {
    let spec = Tree::of(&json!({"containers": [{"name": "auth"}]}));
    for (profile, certain) in [(REDACTED, false), ("unconfined", true)] {
        let annotations = labels(json!({"container.apparmor.security.beta.kubernetes.io/auth": profile}));
        let breaches = evaluate("baseline".parse().unwrap(), &spec, &annotations);
        assert_eq!(breaches.iter().map(|breach| breach.certain).collect::<Vec<_>>(), [certain]);
    }
}

#[test]
fn only_a_new_image_or_container_makes_the_plugin_look_at_an_update() {
    let old: Tree<'_> = serde_json::from_str(r#"{"containers": [{"image": "a"}]}"#).unwrap();
    let cases = [
        (r#"{"containers": [{"image": "a", "resources": {"limits": {"cpu": "2"}}}]}"#, false),
        (r#"{"containers": [{"image": "b"}]}"#, true),
        (r#"{"containers": [{"image": "a"}], "ephemeralContainers": [{"image": "a"}]}"#, true),
    ];
    for (new, expected) in cases {
        assert_eq!(rechecks_update(&old, &serde_json::from_str(new).unwrap()), expected, "{new}");
    }
}

#[test]
fn a_namespace_has_the_strictest_of_its_labels() {
    let of = |pairs: &[(&str, &str)]| {
        let pairs = pairs.iter().map(|(key, value)| (format!("pod-security.kubernetes.io/{key}"), *value));
        Standard::of_namespace(&labels(pairs.collect()))
    };
    let standard = |text: &str| text.parse().ok();
    assert_eq!(of(&[("enforce", "privileged"), ("warn", "typo")]), None);
    assert_eq!(of(&[("enforce", "typo"), ("enforce-version", "1.30")]), standard("restricted:latest"));
    let mixed = [("enforce", "baseline"), ("audit", "restricted"), ("audit-version", "v1.24")];
    assert_eq!(of(&mixed), standard("restricted:v1.24"));
    assert_eq!(standard("baseline:v1.37").map(|own| own.on_server(34)), standard("baseline:v1.34"));
    assert!(["privileged", "baseline:", "baseline:2.0", "baseline:1.x"].iter().all(|text| standard(text).is_none()));
}
