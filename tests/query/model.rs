//! Random rollouts, with their violations worked out step by step, against the SQL and against retention.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::story::{MEMORY, SYSCTL, Story, retain_from};

const HOURS: i64 = 96;
const CHECKS: [&str; 2] = [MEMORY, SYSCTL];

/// Template N has the checks whose bits are set in N.
fn checks(template: usize) -> impl Iterator<Item = &'static str> {
    CHECKS.into_iter().enumerate().filter(move |(bit, _)| template >> bit & 1 == 1).map(|(_, check)| check)
}

struct Open {
    since: i64,
    author: String,
    pods: BTreeSet<String>,
}

/// Adds a workload that takes one random step an hour, and gives its violations.
fn simulate(story: &mut Story, workload: &str, random: &mut StdRng) -> Vec<String> {
    // A webhook of this workload's own may supply one thing that its templates lack.
    let supplied = [None, None, Some(MEMORY)][random.random_range(0..3)];
    let (mut template, mut author) = (0, String::new());
    let mut pods: Vec<(String, Vec<&str>)> = Vec::new();
    let mut has_pods = BTreeSet::new();
    let mut open: BTreeMap<&str, Open> = BTreeMap::new();
    let mut lines = Vec::new();
    let line = |check: &str, open: Open, end: &str| {
        format!("{workload} {check} {}..{end} by {}, {} pods", open.since, open.author, open.pods.len())
    };
    for hour in 0..HOURS {
        match if hour == 0 { 0 } else { random.random_range(0..8) } {
            0 => {
                // A template that a pod has disproved does not return: the stories in violations.rs cover that.
                let next = random.random_range(0..if supplied.is_some() { 1000 } else { 8 });
                (template, author) = (next, format!("user{hour}"));
                story.step(hour, workload, if hour == 0 { "created" } else { "updated" });
                checks(template).fold(story.template(&template.to_string()).by(&author), Story::finds);
            }
            1..3 => {
                let (name, found) = (format!("{workload}/{hour}"), checks(template).filter(|&c| Some(c) != supplied));
                let found: Vec<_> = found.collect();
                story.step(hour, &name, "created").template(&template.to_string()).by(&author);
                found.iter().copied().fold(&mut *story, Story::finds).step(hour, &name, "scheduled");
                pods.push((name, found));
                has_pods.insert(template);
            }
            3..6 if !pods.is_empty() => {
                let (name, _) = pods.remove(random.random_range(0..pods.len()));
                story.step(hour, &name, ["finished", "deleted"][random.random_range(0..2)]);
            }
            _ => {}
        }
        for check in CHECKS {
            let affected = pods.iter().filter(|(_, found)| found.contains(&check)).map(|(name, _)| name.clone());
            let affected: Vec<_> = affected.collect();
            let disproved = supplied == Some(check) && has_pods.contains(&template);
            if !affected.is_empty() || (checks(template).any(|c| c == check) && !disproved) {
                let new = || Open { since: hour, author: author.clone(), pods: BTreeSet::new() };
                open.entry(check).or_insert_with(new).pods.extend(affected);
            } else if let Some(closed) = open.remove(check) {
                lines.push(line(check, closed, &hour.to_string()));
            }
        }
    }
    lines.extend(open.into_iter().map(|(check, open)| line(check, open, "")));
    lines
}

fn sorted(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.into_iter().collect();
    lines.sort();
    lines
}

fn rollouts(story: &mut Story, seed: u64) -> Vec<String> {
    let mut random = StdRng::seed_from_u64(seed);
    let wanted = sorted((0..60).flat_map(|index| simulate(story, &format!("w{index}"), &mut random)));
    assert!(wanted.len() > 200);
    wanted
}

#[test]
fn the_view_agrees_with_a_simulation_of_many_steps_an_hour() {
    let mut story = Story::default();
    story.hurried = true;
    let wanted = rollouts(&mut story, 7);
    assert_eq!(sorted(story.write().violations_in(chrono::TimeDelta::num_minutes)), wanted);
}

#[test]
fn the_view_agrees_with_a_simulation_and_retention_keeps_what_is_open() {
    let mut story = Story::default();
    let wanted = rollouts(&mut story, 6);
    let lake = story.write_every(12);
    assert_eq!(sorted(lake.violations()), wanted);

    // Pods that retention drops are no longer counted. All else of an open violation stays.
    let open = |lines: Vec<String>| {
        sorted(lines.iter().filter(|line| line.contains(".. ")).map(|line| line.split(',').next().unwrap().to_owned()))
    };
    for day in [2, 9] {
        lake.run(&["compact", "--retain", &retain_from(day)]);
        assert_eq!(open(lake.violations()), open(wanted.clone()), "from day {day}");
    }
}
