//! `podtrail backtest`, for people.

use std::cell::Cell;
use std::ops::ControlFlow;

use podtrail_backtest::{Doubt, Outcome, Ownership, Proposal, Request, Verdict, backtest, quota_room};
use podtrail_core::Shard;
use podtrail_ingest::{Run, restored, runtime};
use podtrail_lake::{Lake, Snapshot};
use podtrail_violations::Violations;
use serde_json::{Value, json};

use crate::scene::{Scene, assert_has, columns, deployment, pod, privileged, quota, replicas, requesting};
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

#[test]
fn it_says_who_would_have_been_refused_and_where_to_enforce() {
    let scene = lake();
    let expected = [
        "The period is 2026-03-01 10:00 to 2026-03-01 10:10 UTC.",
        "Pod Security baseline: 4 of 6 changes would have been refused.",
        "security.privileged 4 3 1",
        "Deployment failing/web security.privileged 2 ann 2026-03-01 10:04 to still fails",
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
fn a_check_that_does_not_run_is_not_taken_for_clean() {
    let scene = lake();
    assert!(scene.run(0, "violations --check security.*").1.contains("no check that matches \"security.*\" runs"));
    assert_eq!(scene.run(0, "violations --check sysctl.*").1, "");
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
    assert!(scene.run(2, "backtest --pod-security baseline --cluster typo").1.contains("typo"));
    assert!(scene.run(2, "backtest").1.contains("give --pod-security, --policy or --apply"));
    scene.save("pipeline.yaml", "exceptions: [{id: e, reason: r, check: 'security.*'}]");
    scene.run(0, "backtest --pod-security baseline --fail-on high --pipeline pipeline.yaml");
}

#[test]
fn a_period_without_a_length_does_not_pass_a_gate() {
    let (scene, time) = (lake(), "2026-03-01T10:04:30Z");
    let (_, error) =
        scene.run(2, &format!("backtest --pod-security baseline --fail-on high --since {time} --until {time}"));
    assert!(error.contains("the period is empty"), "{error}");

    // A log of one event covers only a moment, and that event is still judged.
    let mut scene = Scene::new(&[]);
    scene.log("ann", "create", "deployments", deployment("shop", "web", 1, privileged()));
    scene.replay("");
    assert_has(
        &scene.run(1, "backtest --pod-security baseline --fail-on high").0,
        &["Pod Security baseline: 1 of 1 changes"],
    );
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
    let expected = ["A part of policy.p cannot be judged", "Namespace clean/clean policy.p 1 admin"];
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

#[test]
fn a_namespace_that_is_older_than_the_log_is_cleared_only_by_a_snapshot() {
    let mut scene = Scene::new(&["new"]);
    scene.log("ann", "create", "deployments", deployment("old", "web", 1, json!({})));
    scene.replay("");
    let (text, _) = scene.run(0, "backtest --pod-security baseline");
    assert_has(
        &text,
        &["Not known for old: there may be objects that the log has not shown; `podtrail replay --snapshot`"],
    );
    assert!(text.contains("Could enforce today: new\n"), "{text}");
}

#[test]
fn a_log_without_bodies_gets_no_all_clear_in_any_format() {
    let mut scene = Scene::new(&["shop"]);
    let event = scene.log("ann", "create", "deployments", deployment("shop", "web", 1, privileged()));
    (event["level"], event["requestObject"], event["responseObject"]) = ("Metadata".into(), Value::Null, Value::Null);
    scene.replay("");
    let (text, _) = scene.run(2, "backtest --pod-security baseline --fail-on critical");
    assert!(
        text.starts_with("1 change cannot be judged: the log has no body") && !text.contains("Could enforce"),
        "{text}"
    );
    let (_, notes) = scene.run(0, "backtest --pod-security baseline --format json");
    assert!(notes.contains("1 change cannot be judged") && notes.contains("The period is 2026-03-01 10:00"), "{notes}");

    for (code, command) in [(2, "violations --fail-on high"), (0, "violations --team shop"), (0, "report")] {
        assert!(scene.run(code, command).0.starts_with("No spec could be judged"), "{command}");
    }
    let (rows, notes) = scene.run(0, "violations --format json");
    assert!(rows.is_empty() && notes.contains("No spec could be judged"), "{notes}");
}

#[test]
fn violations_counts_the_live_objects_whose_spec_the_log_lacks() {
    let mut scene = Scene::new(&["shop", "mail"]);
    scene.log("ann", "create", "deployments", deployment("mail", "smtp", 1, json!({})));
    scene.log("ann", "create", "deployments", deployment("shop", "web", 1, json!({})));
    let event = scene.log("ann", "create", "deployments", deployment("shop", "api", 1, privileged()));
    (event["level"], event["requestObject"], event["responseObject"]) = ("Metadata".into(), Value::Null, Value::Null);
    scene.replay("");
    for (flags, counts) in [("", "1 of 3"), ("-n shop --format json", "1 of 2")] {
        let (_, notes) = scene.run(0, &format!("violations {flags}"));
        assert!(notes.contains(&format!("{counts} live pods and workloads could not be judged")), "{notes}");
    }
    assert_eq!(scene.run(0, "violations -n mail").1, "");

    scene.log("ann", "update", "deployments", deployment("shop", "api", 1, privileged()));
    scene.replay("");
    assert_eq!(scene.run(0, "violations").1, "");
}

#[test]
fn each_write_is_judged_as_what_it_was_and_put_down_to_whoever_brought_the_fault() {
    let mut scene = Scene::new(&["shop"]);
    let mut web = pod("shop", "web", privileged());
    scene.log("ann", "create", "pods", web.clone());
    web["metadata"]["labels"] = json!({"quarantine": "yes"});
    scene.log("labeller", "update", "pods", web.clone());
    web["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "2"}});
    scene.log("resizer", "update", "pods/resize", web.clone());
    let capabilities = json!({"capabilities": {"add": ["NET_ADMIN"]}});
    web["spec"]["ephemeralContainers"] =
        json!([{"name": "debug", "image": "tools:1", "securityContext": capabilities}]);
    scene.log("debugger", "update", "pods/ephemeralcontainers", web);
    scene.log("ann", "create", "deployments", deployment("shop", "api", 1, privileged()));
    let metadata = json!({"name": "api", "namespace": "shop"});
    let scale = json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": metadata, "spec": {"replicas": 9}});
    scene.log("scaler", "update", "deployments/scale", scale)["objectRef"]["apiGroup"] = "apps".into();
    scene.replay("");

    let rows = scene.json("backtest --pod-security baseline");
    let expected = ["ann ann app", "debugger debugger debug", "debugger ann app", "ann ann app"];
    assert_eq!(columns(&rows, &["user", "origin_user", "container"]), expected);
    let (text, _) = scene.run(0, "backtest --pod-security baseline --since 2026-03-01T10:06:00Z");
    assert_has(&text, &["Pod shop/web security.capabilities 0 ann", "security.privileged debugger"]);

    for (resource, users) in [("deployments", ["ann"]), ("deployments/scale", ["scaler"])] {
        scene.policy(&["CREATE", "UPDATE"], &[resource], "object.spec.replicas == 0", "");
        assert_eq!(columns(&scene.json("backtest --policy policy.yaml"), &["user"]), users);
    }
}

#[test]
fn a_policy_on_pods_refuses_a_workload_that_has_none_yet() {
    let scene = lake();
    for operations in [&["CREATE", "UPDATE"][..], &["CREATE"]] {
        scene.policy(operations, &["pods"], "object.spec.containers.all(c, !has(c.securityContext))", "");
        let expected = ["Deployment failing/web policy.p 2 ann", "Could enforce today: clean"];
        assert_has(&scene.run(0, "backtest --policy policy.yaml").0, &expected);
    }
}

#[test]
fn a_job_blocks_its_namespace_only_until_it_has_run() {
    let mut scene = Scene::new(&["shop"]);
    let mut job = deployment("shop", "migrate", 1, privileged());
    (job["apiVersion"], job["kind"]) = ("batch/v1".into(), "Job".into());
    scene.log("ann", "create", "jobs", job);
    let mut run = pod("shop", "migrate-1", privileged());
    run["metadata"]["ownerReferences"] = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "migrate", "uid": "shop-migrate", "controller": true}]);
    scene.log("system:kube-controller-manager", "create", "pods", run.clone());
    for (phase, expected) in
        [("Running", "No namespace is known to be ready"), ("Succeeded", "Could enforce today, if")]
    {
        run["status"] = json!({"phase": phase});
        scene.log("kubelet", "update", "pods/status", run.clone());
        scene.replay("");
        assert_has(&scene.run(0, "backtest --pod-security baseline").0, &[expected]);
    }
}

#[test]
fn a_period_that_retention_dropped_is_refused_and_one_that_overlaps_it_says_so() {
    let scene = lake();
    scene.run(0, "compact --retain 1d");
    let (_, error) = scene.run(2, "backtest --pod-security baseline --until 2026-03-02");
    assert!(error.contains("retention"), "{error}");
    let (text, _) = scene.run(0, "backtest --pod-security baseline");
    assert!(text.contains("retention dropped the days before") && text.contains("still fails"), "{text}");
}

/// The lake of a scene, as a program that uses the library has it.
struct Library {
    run: Run,
    state: Shard,
}

impl Library {
    fn of(scene: &Scene) -> Self {
        let lake = scene.path().join("podtrail-lake").to_string_lossy().into_owned();
        let run = Run { lake, ..Run::default() };
        Self { state: restored(&run).unwrap(), run }
    }

    fn backtest(
        &self,
        proposal: &Proposal,
        visible: &dyn Fn(&Ownership<'_>) -> bool,
        progress: &dyn Fn(f64) -> ControlFlow<()>,
    ) -> anyhow::Result<Outcome> {
        runtime().block_on(async {
            let violations = &Violations::load(&Snapshot::load(&Lake::open(&self.run.lake).await?).await?).await?;
            let (state, settings) = (&self.state, &*self.run.settings);
            backtest(
                Request { violations, state, settings, proposal, since: None, until: None, visible, progress },
                &mut |_| {},
            )
            .await
        })
    }
}

#[test]
fn a_viewer_is_told_only_of_their_own_namespaces_and_workloads_and_can_cancel() {
    let mut scene = Scene::new(&["shop", "secret"]);
    scene.log("admin", "create", "resourcequotas", quota("secret", json!({"cpu": "9", "services": "1"})));
    replicas(&mut scene, deployment("secret", "hidden", 2, requesting("1")));
    let mut guest = deployment("secret", "guest", 1, privileged());
    guest["metadata"]["labels"] = json!({"team": "shop"});
    scene.log("ann", "create", "deployments", guest);
    scene.replay("");
    let library = Library::of(&scene);
    let proposal = Proposal::new(&library.run.settings).with_pod_security("restricted".parse().unwrap());
    let proposal = proposal.with_text(&quota("secret", json!({"pods": "1"})).to_string(), None).unwrap();

    let reached = Cell::new(0.0);
    let advance = |fraction| {
        assert!((reached.replace(fraction)..=1.0).contains(&fraction));
        ControlFlow::Continue(())
    };
    let outcome = library.backtest(&proposal, &|owner| owner.team == "shop", &advance).unwrap();
    let [secret, shop] = &outcome.namespaces[..] else { panic!("{outcome:?}") };
    assert_eq!(
        (secret.verdict, &secret.people[..], shop.verdict),
        (Verdict::Blocked, &["ann".to_owned()][..], Verdict::Clear)
    );
    assert!(outcome.changes.judged == 1 && secret.quotas.is_empty() && !format!("{outcome:?}").contains("hidden"));

    // The namespace's team has asked for its own workloads only, so the guest's may still fail.
    let proposal = Proposal::new(&library.run.settings).with_pod_security("baseline".parse().unwrap());
    let outcome = library.backtest(&proposal, &|owner| owner.team == "secret", &|_| ControlFlow::Continue(())).unwrap();
    assert_eq!(outcome.namespaces[0].verdict, Verdict::Unknown(Doubt::PartlyVisible));
    let cancelled = library.backtest(&proposal, &|_| true, &|_| ControlFlow::Break(()));
    assert_eq!(cancelled.unwrap_err().to_string(), "the backtest was cancelled");

    let used =
        quota_room(&library.state, "default", "secret").into_iter().map(|room| room.used.map(|used| used.to_string()));
    assert_eq!(used.collect::<Vec<_>>(), [Some("2".to_owned()), None]);
}
