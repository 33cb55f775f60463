//! `podtrail report`, as text. tests/interop looks at it in a browser.

use podtrail_query::{Backtest, BacktestRow};
use serde_json::json;

use crate::story::{MEMORY, SYSCTL, Story, assert_has, time};

#[test]
fn text_from_logs_is_escaped_everywhere() {
    let hostile = "\"><img src=x onerror=alert(1)></script></svg>";
    let mut story = Story::default();
    story.step(0, "web", "created").by(hostile);
    for column in ["cluster", "namespace", "workload_kind", "workload_name"] {
        story.with(column, hostile);
    }
    let columns = json!({"field": hostile, "value": hostile, "message": hostile, "severity": hostile});
    story.finds_with(hostile, columns.clone()).finds_with("namespace.missing", columns);
    let page = story.write().run(&["report", "--output", "-", "--namespace", hostile, "--cluster", hostile]);
    assert!(page.matches("onerror").count() > 10);
    assert!(!page.contains("<img") && page.matches("</script>").count() == 1, "{page}");
}

#[test]
fn flags_narrow_it() {
    let mut story = Story::default();
    story.step(0, "still-open", "created").finds(SYSCTL);
    story.step(0, "long-gone", "created").finds(MEMORY).step(1, "long-gone", "deleted");
    story.step(50, "elsewhere", "created").with("namespace", "lab").with("cluster", "test").finds(MEMORY);
    let lake = story.write();
    let named = |flags: &[&str]| {
        let page = lake.run(&[&["report", "--output", "-"], flags].concat());
        ["still-open", "long-gone", "elsewhere"].map(|name| page.contains(name))
    };
    assert_eq!(named(&["--namespace", "lab"]), [false, false, true]);
    assert_eq!(named(&["--cluster", "prod"]), [true, true, false]);
    assert_eq!(named(&["--since", &time(24)]), [true, false, true]);
    assert_has(&lake.refuse(&["report", "--namespace", "lba"]), &["It has lab, shop"]);
    assert_has(&lake.refuse(&["report", "--output", "absent/page.html"]), &["cannot write absent/page.html"]);
}

#[test]
fn a_team_is_a_label_of_the_workload_or_else_of_its_namespace() {
    let mut story = Story::default();
    story.step(0, "inherits", "created").finds(MEMORY);
    story.step(0, "overrides", "created").with("workload_labels", json!({"team": "data", "o'wner": "x"})).finds(MEMORY);
    story.step(0, "unlabelled", "created").with("namespace", "lab").with("namespace_labels", ()).finds(MEMORY);
    let lake = story.write();
    let named = |flags: &[&str]| {
        let page = lake.run(&[&["report", "--output", "-"], flags].concat());
        ["inherits", "overrides", "unlabelled"].map(|name| page.contains(name))
    };
    assert_eq!(named(&["--team", "tills"]), [true, false, false]);
    assert_eq!(named(&["--team", "lab"]), [false, false, true]);
    assert_eq!(named(&["--team", "x", "--team-label", "o'wner"]), [false, true, false]);
    assert_has(&lake.refuse(&["report", "--team", "dat"]), &["no team \"dat\". It has data"]);
}

#[test]
fn the_plot_starts_from_what_was_open_and_has_room_for_any_number_of_clusters() {
    let mut story = Story::default();
    for cluster in 0..9 {
        story.step(0, &format!("old{cluster}"), "created").with("cluster", format!("c{cluster}")).finds(MEMORY);
    }
    story.step(30, "old0", "deleted").with("cluster", "c0");
    story.step(40, "new", "created").with("cluster", "c1").finds(MEMORY).finds(SYSCTL);
    assert_has(
        &story.write().run(&["report", "--output", "-", "--since", &time(24)]),
        &["9 at the start, 10 at the end", "2 introduced", "1 resolved", "4 other clusters"],
    );
}

#[test]
fn long_texts_are_cut_and_an_empty_lake_has_a_page_too() {
    let mut story = Story::default();
    assert_has(&story.write().run(&["report", "--output", "-"]), &["no rows to report on", "There are no violations"]);
    story.step(0, "web", "created").finds_with(MEMORY, json!({"message": "<".repeat(1_000_000)}));
    assert!(story.write().run(&["report", "--output", "-"]).len() < 100_000);
}

#[test]
fn a_backtest_counts_workloads_and_gives_no_all_clear_for_what_it_could_not_judge() {
    let mut backtest = Backtest::default();
    for (workload, check, running) in
        [("<web>", "policy.a", true), ("<web>", "policy.b", true), ("gone", "policy.a", false)]
    {
        let row = backtest.rows.push_mut(BacktestRow::default());
        (row.workload_name, row.check_id, row.running) = (workload.into(), check.into(), running);
        row.namespace_labels.insert("owner".into(), "tills".into());
    }
    backtest.clear.push(("prod".into(), "lab".into()));
    let page = |backtest: &Backtest| backtest.page("owner", chrono::Utc::now()).unwrap();
    assert_has(
        &page(&backtest),
        &["Their workloads</span> <b>2<", "Still running</span> <b>1<", ">tills<", "<code>lab"],
    );
    assert!(!page(&backtest).contains("<web>") && !page(&backtest).contains("not judged"));
    backtest.unjudged.push(("ingress-hosts".into(), "the lake keeps no ingresses".into()));
    assert_has(
        &page(&backtest),
        &["ingress-hosts", "keeps no ingresses", "nothing of the policies that were not judged"],
    );
}

#[test]
fn it_says_what_the_log_could_not_show() {
    let mut story = Story::default();
    story.step(0, "web", "observed").finds_with(MEMORY, json!({"certainty": "possible"}));
    story.step(72, "web/1", "created").nameless().finds(MEMORY).with("certainty", "possible");
    story.step(72, "api", "created").with("evidence", "metadata").with("spec", ());
    story.step(72, "db", "created").finds_with(MEMORY, json!({"certainty": "possible"}));
    assert_has(
        &story.write().run(&["report", "--output", "-"]),
        &[
            "1 spec could not be checked",
            "1 pod had no name",
            "1 spec had to be rebuilt",
            "1 open violation may not be real",
            "1 object began before the log",
            "No author is known for 1 open violation",
            "no rows for 2 days",
        ],
    );
}
