//! Who introduced a violation.

use serde_json::json;

use crate::story::{MEMORY, Story, retain_from};

const SIDECAR: &str = "sidecar.not-native";
const ROOT: &str = "security.run-as-non-root";
const POLICY: &str = "policy.has-owner";

/// Restarts a workload, or makes a pod of the restarted template.
fn restart<'a>(story: &'a mut Story, hour: i64, object: &str) -> &'a mut Story {
    story.step(hour, object, if object.contains('/') { "created" } else { "updated" }).restarted("b").by("on-call");
    story.with("annotations", json!({"kubectl.kubernetes.io/restartedAt": "then"}))
}

#[test]
fn a_restart_takes_no_blame_and_reopens_nothing() {
    let mut story = Story::default();
    story.step(0, "open", "created").finds(MEMORY);
    restart(&mut story, 2, "open").finds(MEMORY);
    story.step(0, "hooked", "created").finds(MEMORY).step(1, "hooked/1", "created").step(3, "hooked/1", "deleted");
    restart(&mut story, 2, "hooked").finds(MEMORY);
    // The old pod goes before the new one comes. In `injected` it had no sidecar.
    for workload in ["injected", "recreated"] {
        let old = format!("{workload}/1");
        story.step(0, workload, "created").step(1, &old, "created");
        if workload == "recreated" {
            story.finds(SIDECAR);
        }
        restart(&mut story, 2, workload).step(2, &old, "deleted");
        restart(&mut story, 3, &format!("{workload}/2")).finds(SIDECAR);
    }
    // Another annotation asks for the sidecar.
    story.step(0, "asked", "created").step(2, "asked", "updated").restarted("b").by("bob");
    story.step(3, "asked/1", "created").restarted("b").by("bob").finds(SIDECAR);
    story.step(0, "limited", "created");
    restart(&mut story, 2, "limited").step(3, "limited", "reevaluated").restarted("b").by("on-call").finds(MEMORY);
    let lake = story.write();
    assert_eq!(
        lake.violations(),
        [
            format!("asked {SIDECAR} 3.. by bob, 1 pods"),
            format!("hooked {MEMORY} 0..1 by ann, 0 pods"),
            format!("injected {SIDECAR} 3.. by nobody, 1 pods"),
            format!("limited {MEMORY} 3.. by ann, 0 pods"),
            format!("open {MEMORY} 0.. by ann, 0 pods"),
            format!("recreated {SIDECAR} 1..2 by ann, 1 pods"),
            format!("recreated {SIDECAR} 3.. by ann, 1 pods"),
        ]
    );
    lake.run(&["compact", "--retain", &retain_from(1)]);
    let kept = lake.violations();
    assert!(kept.contains(&format!("hooked {MEMORY} 0..1 by ann, 0 pods")), "{kept:?}");
    assert!(kept.iter().all(|line| !line.contains("on-call")), "{kept:?}");
}

#[test]
fn nobody_is_named_for_what_may_be_older_than_its_first_finding() {
    let mut story = Story::default();
    story.step(0, "observed", "observed").finds(MEMORY).step(1, "observed/1", "created").finds(SIDECAR);
    story.step(0, "restarted", "observed").with("origin_user", ());
    restart(&mut story, 1, "restarted");
    restart(&mut story, 1, "restarted/1").finds(SIDECAR);
    story
        .step(0, "missed", "created")
        .step(1, "missed", "updated")
        .template("b")
        .with("reason", "missed")
        .finds(MEMORY);
    story.step(0, "rechecked", "created").step(1, "rechecked", "reevaluated").with("reason", "rules-changed");
    story.with("added_checks", [ROOT]).finds(ROOT);
    story.step(0, "unchecked", "created").step(1, "unchecked", "updated").with("added_checks", [ROOT]).finds(ROOT);
    // But whoever takes a label away has broken the policy, and not the template's author.
    story.step(0, "relabelled", "created").with("added_checks", [POLICY]);
    story.step(1, "relabelled", "updated").with("user", "bob").with("added_checks", [POLICY]).finds(POLICY);
    let lake = story.write();
    let wanted = [
        format!("missed {MEMORY} 1.. by nobody, 0 pods"),
        format!("observed {MEMORY} 0..1 by nobody, 0 pods"),
        format!("observed {SIDECAR} 1.. by nobody, 1 pods"),
        format!("rechecked {ROOT} 1.. by nobody, 0 pods"),
        format!("relabelled {POLICY} 1.. by bob, 0 pods"),
        format!("restarted {SIDECAR} 1.. by nobody, 1 pods"),
        format!("unchecked {ROOT} 1.. by nobody, 0 pods"),
    ];
    assert_eq!(lake.violations(), wanted);
    lake.run(&["compact", "--retain", &retain_from(1)]);
    assert_eq!(lake.violations(), wanted);
}
