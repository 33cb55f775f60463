//! `podtrail report`, as text. tests/interop looks at it in a browser.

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
fn it_stays_under_five_megabytes_and_says_what_it_left_out() {
    let mut story = Story::default();
    for index in 0..2100 {
        story.step(0, &format!("w{index}"), "created").finds_with(MEMORY, json!({"message": "<".repeat(2000)}));
    }
    story.step(0, "worst", "created").finds(SYSCTL);
    let page = story.write().run(&["report", "--output", "-"]);
    assert!(page.len() < 5_000_000);
    assert_has(&page, &["of 2,101 violations"]);
    assert!(page.split("<tbody").nth(1).unwrap().contains("worst"));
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
