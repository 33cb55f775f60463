//! The manual's commands work, and its links lead somewhere.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::scratch::Scratch;
use crate::support::{project, sample};

/// What shows that a command needs a server or never ends. Those are only parsed here; other tests run them.
const NEEDS_A_SERVER: [&str; 5] = ["--brokers", "s3://", "gs://", "az://", "podtrail notify"];

fn pages() -> Vec<(PathBuf, String)> {
    let docs =
        walkdir::WalkDir::new(project("docs")).sort_by_file_name().into_iter().map(|file| file.unwrap().into_path());
    let pages = ["README.md", "CONTRIBUTING.md"].map(project).into_iter().chain(docs);
    let read = |path: PathBuf| (path.clone(), std::fs::read_to_string(path).unwrap());
    pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")).map(read).collect()
}

/// Each use of `podtrail` in a page's shell blocks, without what is piped into it and without its comment.
fn commands(page: &str) -> Vec<String> {
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().replace("\\\n", ""));
    let own = |line: &str| {
        let last = line.split(" #").next()?.rsplit("| ").next()?.trim();
        last.starts_with("podtrail ").then(|| last.to_owned())
    };
    blocks.flat_map(|block| Vec::from_iter(block.lines().filter_map(own))).collect()
}

/// A folder that has a lake of the sample log, and a file for each name that the manual's commands use.
fn furnished() -> Scratch {
    let (scratch, log) = (Scratch::new(), sample());
    // Times such as `2h` count back from now.
    let yesterday = chrono::Utc::now().date_naive().pred_opt().unwrap().format("%FT").to_string();
    let dated = log.iter().map(|line| line.replace("2026-12-25T", &yesterday));
    let log: Vec<_> = dated.map(|line| line.replace(r#""reviewed":"yes""#, r#""team":"tills""#)).collect();
    scratch.replay(&log);
    let short = log[400..460].join("\n");
    for file in
        ["audit.log", "logs/audit.log", "insights-logs-kube-audit-admin/PT1H.json", "export.csv", "shipped.jsonl"]
    {
        scratch.write(file, &short);
    }
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "shop"}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    ["snapshot.json", "manifest.json"].iter().for_each(|file| scratch.write(file, pod.to_string()));
    for (link, target) in
        [("pipelines", project("pipelines")), ("policies", project("pipelines/policies")), ("LAKE", scratch.lake())]
    {
        std::os::unix::fs::symlink(target, scratch.path(link)).unwrap();
    }
    scratch
}

#[test]
fn every_command_in_the_manual_runs() {
    let programs = Path::new(env!("CARGO_BIN_EXE_podtrail")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let mut all: Vec<_> = pages().iter().flat_map(|(_, page)| commands(page)).collect();
    // Those that write go last, so that the others see the sample alone.
    all.sort_by_key(|command| {
        (
            ["podtrail replay", "podtrail compact"].map(|writer| command.starts_with(writer)),
            !command.contains("--snapshot"),
            command.contains("--cluster"),
            command.clone(),
        )
    });
    all.dedup();
    assert!(all.len() > 25);
    let (scratch, mut failures) = (furnished(), String::new());
    for command in all {
        let help = if NEEDS_A_SERVER.iter().any(|mark| command.contains(mark)) { " --help" } else { "" };
        let input = if command.starts_with("podtrail scan") { "manifest.json" } else { "audit.log" };
        let script = format!("{command}{help} <{input}");
        let output =
            Command::new("sh").args(["-c", &script]).env("PATH", &path).current_dir(scratch.path("")).output().unwrap();
        let is_gate = command.contains("--fail-on") && output.status.code() == Some(1);
        if !output.status.success() && !is_gate {
            failures += &format!("{command}\n{}", String::from_utf8_lossy(&output.stderr));
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| -> String {
        let kept =
            heading.trim_start_matches(['#', ' ']).chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        kept.map(|letter| if letter == ' ' { '-' } else { letter.to_ascii_lowercase() }).collect()
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{}: {link}", path.display());
        }
    }
}
