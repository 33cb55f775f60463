//! A lake that an earlier release wrote can be opened and continued.
//!
//! `format-1` holds the start of the sample log in a base and a delta. Once format 1 is released it must never change:
//! a later format gets a folder of its own, written by running this test with `PODTRAIL_WRITE_FIXTURE=1`.

use std::path::Path;

use crate::scratch::Scratch;
use crate::support::{project, rows, sample};

/// The line at which each of the fixture's replays ended.
const ENDS: [usize; 2] = [700, 800];

fn copy(from: &Path, to: &Path) {
    for file in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap).filter(|file| file.file_type().is_file()) {
        let target = to.join(file.path().strip_prefix(from).unwrap());
        std::fs::create_dir_all(target.parent().unwrap()).unwrap();
        std::fs::copy(file.path(), target).unwrap();
    }
}

/// What each revision says of identity and origin, which only the saved state can have told the later ones. Findings
/// and wording are left out, since a release may improve those.
fn history(scratch: &Scratch) -> Vec<String> {
    let columns =
        ["revision_id", "change", "kind", "name", "uid", "workload_name", "origin_user", "template_id", "node"];
    let rows = rows(&scratch.lake(), "revisions");
    let mut history: Vec<_> = rows.iter().map(|row| columns.map(|name| row[name].to_string()).join(" ")).collect();
    history.sort();
    history
}

#[test]
fn a_lake_of_format_1_is_continued_as_one_history() {
    let (fixture, log) = (project("tests/lake/format-1"), sample());
    if std::env::var_os("PODTRAIL_WRITE_FIXTURE").is_some() {
        let scratch = Scratch::new();
        for end in ENDS {
            scratch.replay(&log[..end]);
        }
        std::fs::remove_dir_all(&fixture).unwrap();
        copy(&scratch.lake(), &fixture);
    }
    let (continued, unbroken) = (Scratch::new(), Scratch::new());
    copy(&fixture, &continued.lake());
    let before = history(&continued).len();
    continued.replay(&log[ENDS[0]..1200]);
    unbroken.replay(&log[..1200]);
    assert!(0 < before && before < history(&continued).len());
    assert_eq!(history(&continued), history(&unbroken));
}
