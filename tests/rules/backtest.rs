//! `podtrail backtest`, for people.

use serde_json::json;

use crate::scene::{Scene, columns, deployment, privileged};
use crate::support::{expect, podtrail, project};

/// A workload that still fails, one that was fixed, one that is gone, and one that never failed.
fn lake() -> Scene {
    let mut scene = Scene::new(&["failing", "fixed", "gone", "clean"]);
    for namespace in ["failing", "fixed", "gone"] {
        scene.log("ann", "create", "deployments", deployment(namespace, "web", 1, privileged()));
    }
    scene.log("ann", "create", "deployments", deployment("clean", "web", 1, json!({})));
    scene.log("bob", "update", "deployments", deployment("failing", "web", 2, privileged()));
    scene.log("bob", "update", "deployments", deployment("fixed", "web", 1, json!({})));
    scene.log("bob", "delete", "deployments", deployment("gone", "web", 1, privileged()));
    scene.replay("");
    scene
}

#[track_caller]
fn assert_has(text: &str, lines: &[&str]) {
    let squeezed: Vec<_> = text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    assert!(lines.iter().all(|line| squeezed.iter().any(|own| own.starts_with(line))), "{text}");
}

#[test]
fn it_says_who_would_have_been_refused_and_where_to_enforce() {
    let scene = lake();
    let expected = [
        "Pod Security baseline: 4 of 6 changes would have been refused.",
        "security.privileged 4 3 1",
        "Deployment failing/web security.privileged 2 ann 2026-03-01 10:08 still fails",
        "Deployment fixed/web security.privileged 1 ann 2026-03-01 10:05 fixed",
        "Deployment gone/web security.privileged 1 ann 2026-03-01 10:06 gone",
        "Could enforce today: clean",
        "Could enforce today, if what is fixed or gone does not come back: fixed, gone",
    ];
    assert_has(&scene.run(1, "backtest --pod-security baseline --fail-on high").0, &expected);
    let (page, _) = scene.run(0, "backtest --pod-security baseline --format html");
    assert!(page.contains("<html") && page.contains("security.privileged"));
}

#[test]
fn flags_narrow_it_and_what_still_runs_always_counts() {
    let scene = lake();
    let (text, _) = scene.run(0, "backtest --pod-security baseline --since 2026-03-01T10:09:00Z --fail-on high");
    assert_has(
        &text,
        &["Pod Security baseline: 0 of 1 changes", "failing 0 1 1", "Could enforce today: clean, fixed, gone"],
    );
    assert_eq!(columns(&scene.json("backtest --pod-security baseline --namespace failing"), &["user"]), ["ann", "bob"]);
    assert!(scene.run(2, "backtest --pod-security baseline --cluster typo").1.contains("no revisions in cluster typo"));
    assert!(scene.run(2, "backtest").1.contains("give --pod-security or --policy"));
    scene.save("pipeline.yaml", "exceptions: [{id: e, reason: r, check: 'security.*'}]");
    scene.run(0, "backtest --pod-security baseline --fail-on high --pipeline pipeline.yaml");
}

#[test]
fn a_policy_that_the_lake_cannot_answer_gets_no_all_clear() {
    let scene = lake();
    scene.policy(&["CREATE"], &["services"], "false", "");
    let (text, _) = scene.run(0, "backtest --policy policy.yaml");
    assert!(text.starts_with("policy.p cannot be judged: the lake does not keep writes to services"), "{text}");
    assert!(!text.contains("enforce"), "{text}");
    assert!(scene.run(0, "backtest --policy policy.yaml --format json").1.contains("policy.p cannot be judged"));
    scene.run(2, "backtest --policy policy.yaml --fail-on low");

    scene.policy(&["CREATE", "DELETE"], &["namespaces"], "object.metadata.name != 'clean'", "");
    let expected = ["policy.p is judged only in part", "Namespace clean/clean policy.p 1 admin"];
    assert_has(&scene.run(0, "backtest --policy policy.yaml").0, &expected);
}

#[test]
fn a_lake_of_format_1_answers_for_specs_and_leaves_the_rest_in_doubt() {
    let scene = Scene::new(&[]);
    let certainties = |expression: &str| {
        scene.policy(&["CREATE", "UPDATE"], &["deployments"], expression, "");
        let mut command = podtrail(scene.path());
        command.args(["backtest", "--policy", "policy.yaml", "--format", "json", "--lake"]);
        let (lines, _) = expect(0, command.arg(project("tests/lake/format-1")));
        ["\"certain\"", "\"possible\""].map(|certainty| lines.contains(certainty))
    };
    assert_eq!(certainties("object.spec.template.spec.containers.size() == 0"), [true, false]);
    assert_eq!(certainties("object.spec.replicas > 0"), [false, true]);
    assert_eq!(certainties("!has(object.metadata.annotations)"), [false, true]);
}
