//! How a violation ends.

use chrono::TimeDelta;

use crate::story::{MEMORY, SYSCTL, Story, lines};

const SIDECAR: &str = "sidecar.not-native";
const ROOT: &str = "security.run-as-non-root";

#[test]
fn a_deletion_is_a_fix_only_if_it_ends_a_rollout() {
    let mut story = Story::default();
    for workload in ["abandoned", "rolled"] {
        let pod = format!("{workload}/1");
        story.step(0, workload, "created").finds(MEMORY).step(0, &pod, "created").finds(MEMORY);
        story.step(1, workload, "updated").template("b").step(3, &pod, "deleted");
    }
    story.step(2, "abandoned", "deleted");
    story.step(0, "job/1", "created").finds(MEMORY).step(1, "job/1", "finished").step(2, "job/1", "deleted");
    story.step(0, "hooked", "created").finds(MEMORY).step(1, "hooked/1", "created").step(4, "hooked", "updated");
    story.finds(MEMORY);
    story.step(0, "last", "created").finds(MEMORY).step(1, "last", "updated").finds(MEMORY).step(1, "last", "deleted");
    story.step(0, "retired", "created").finds(MEMORY).step(1, "retired", "deleted").with("reason", "retired");
    // Only pods have the sidecar. Each is replaced: by one without it, one with it, or one that was not checked.
    for workload in ["native", "same", "unchecked"] {
        story.step(0, &format!("{workload}/1"), "created").finds(SIDECAR).step(1, &format!("{workload}/1"), "deleted");
    }
    story.step(1, "native/2", "created").step(1, "unchecked/2", "created").with("disabled_checks", [SIDECAR]);
    story.step(1, "same/2", "created").with("time", "2020-01-01T01:00:05Z").finds(SIDECAR);
    let lake = story.write();
    assert_eq!(
        lake.violations_in(TimeDelta::num_hours, &["resolution"]),
        [
            format!("abandoned {MEMORY} 0..3 by ann, 1 pods, deleted"),
            format!("hooked {MEMORY} 0..1 by ann, 0 pods, disproved"),
            format!("job {MEMORY} 0..1 by ann, 1 pods, finished"),
            format!("last {MEMORY} 0..1 by ann, 0 pods, deleted"),
            format!("native {SIDECAR} 0..1 by ann, 1 pods, fixed"),
            format!("retired {MEMORY} 0..1 by ann, 0 pods, retired"),
            format!("rolled {MEMORY} 0..3 by ann, 1 pods, fixed"),
            format!("same {SIDECAR} 0..1 by ann, 1 pods, deleted"),
            format!("same {SIDECAR} 1.. by ann, 1 pods"),
            format!("unchecked {SIDECAR} 0..1 by ann, 1 pods, deleted"),
        ]
    );
    assert_eq!(
        lines(&lake.rows(&["query", "--name", "time-to-fix"]), &["check_id", "resolved", "median_hours"]),
        [format!("{MEMORY} 1 3.0"), format!("{SIDECAR} 1 1.0")]
    );
}

#[test]
fn a_finding_whose_check_did_not_run_is_never_fixed() {
    let mut story = Story::default();
    for workload in ["dropped", "later", "skipped"] {
        story.step(0, workload, "created").with("added_checks", [ROOT]).finds(ROOT).finds(SYSCTL);
        story.step(1, workload, "updated").with("disabled_checks", [SYSCTL]);
    }
    story.step(2, "skipped/1", "created").with("disabled_checks", [SYSCTL]);
    story.step(2, "later", "updated").with("added_checks", [ROOT]);
    story.step(2, "dropped", "reevaluated").with("reason", "rules-changed").with("disabled_checks", [SYSCTL]);
    story.step(0, "bodiless", "created").finds(MEMORY).step(1, "bodiless", "updated").with("evidence", "metadata");
    story.step(3, "backfilled", "observed").step(1, "backfilled", "created").late().with("added_checks", [ROOT]);
    story.finds(ROOT);
    // A recheck is dated by its cluster's last event, which here is a fix.
    story.step(0, "tie", "created").finds(MEMORY).finds(SYSCTL).step(1, "tie", "updated").finds(SYSCTL);
    story.step(1, "tie", "reevaluated").with("reason", "rules-changed");
    // It shows that a webhook gave the pod what its template lacks.
    story.step(0, "hooked", "created").step(0, "hooked/1", "created");
    for object in ["hooked/1", "hooked"] {
        story.step(1, object, "reevaluated").with("reason", "rules-changed").with("added_checks", [ROOT]);
    }
    story.finds(ROOT);
    assert_eq!(
        story.write().violations_in(TimeDelta::num_hours, &["resolution"]),
        [
            format!("backfilled {ROOT} 1..3 by ann, 0 pods, rules-changed"),
            format!("bodiless {MEMORY} 0.. by ann, 0 pods"),
            format!("dropped {ROOT} 0..2 by ann, 0 pods, rules-changed"),
            format!("dropped {SYSCTL} 0..2 by ann, 0 pods, rules-changed"),
            format!("hooked {ROOT} 1..1 by nobody, 0 pods, disproved"),
            format!("later {ROOT} 0..2 by ann, 0 pods, fixed"),
            format!("later {SYSCTL} 0..2 by ann, 0 pods, fixed"),
            format!("skipped {ROOT} 0.. by ann, 0 pods"),
            format!("skipped {SYSCTL} 0.. by ann, 0 pods"),
            format!("tie {MEMORY} 0..1 by ann, 0 pods, fixed"),
            format!("tie {SYSCTL} 0..1 by ann, 0 pods, rules-changed"),
        ]
    );
}
