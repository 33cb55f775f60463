//! What violations.sql takes from the catalogue of checks.

use std::collections::{BTreeMap, BTreeSet};

use podtrail_checks::{About, Check};

use crate::support::project;

/// A condition on `check_id`. A family whose checks all agree is one pattern, as policies have to be.
fn condition(about: About) -> String {
    let mut families: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for id in Check::all().map(|check| check.id).chain(["policy.any"]) {
        families.entry(id.split('.').next().unwrap()).or_default().push(id);
    }
    let mut terms = BTreeSet::new();
    for (family, ids) in families {
        if ids.iter().all(|id| About::of(id) == about) {
            terms.insert(format!("check_id LIKE '{family}.%'"));
        } else {
            terms.extend(ids.iter().filter(|id| About::of(id) == about).map(|id| format!("check_id = '{id}'")));
        }
    }
    format!("({})", Vec::from_iter(terms).join(" OR "))
}

#[test]
fn the_sql_follows_the_catalogue() {
    let path = project("crates/podtrail-query/sql/violations.sql");
    let written = std::fs::read_to_string(&path).unwrap();
    let mut wanted = written.clone();
    for about in [About::Event, About::Object] {
        let mark = format!(" -- About::{about:?}");
        let old = written.lines().find_map(|line| line.strip_suffix(&mark)).unwrap();
        wanted = wanted.replace(old.trim(), &condition(about));
    }
    if wanted != written {
        std::fs::write(&path, wanted).unwrap();
        panic!("violations.sql was out of date, and has been rewritten: commit it");
    }
}
