//! Absurd timestamps, real gaps, and what an earlier replay covered.

use podtrail_core::{Bookmark, Table};

use crate::support::*;

#[test]
fn one_absurd_time_anywhere_is_applied_once_and_changes_nothing_else() {
    let log = [pod("b", 5), pod("a", 0), tick(20), pod("d", 35), pod("c", 30)];
    for absurd in [ABSURD, -ABSURD] {
        for place in 0..=log.len() {
            let (before, after) = log.split_at(place);
            let log = [before, &[pod("odd", absurd), pod("odd", absurd)], after].concat();
            let mut lake = Lake::default();
            assert!(lake.replay(log.clone()).counts().late <= u64::from(absurd < 0));
            let counts = lake.replay([log, vec![pod("f", 45), pod("e", 40)]].concat()).counts();
            assert_eq!((counts.covered, counts.late), (if absurd < 0 { 2 } else { 0 }, 0), "{absurd} at {place}");
            let (odd, others): (Vec<_>, Vec<_>) =
                lake.column(Table::Revisions, "name").into_iter().partition(|name| name == "odd");
            assert_eq!(others, ["a", "b", "c", "d", "e", "f"], "{absurd} at {place}");
            assert_eq!(odd.len(), 1, "{absurd} at {place}");
        }
    }
}

#[test]
fn an_absurd_time_alone_in_a_replay_does_not_spoil_the_next() {
    let mut lake = Lake::of([pod("odd", ABSURD)]);
    lake.replay([pod("odd", ABSURD)]);
    assert_eq!(lake.replay([pod("b", 5), pod("a", 0)]).counts().covered, 0);
    assert_eq!(lake.column(Table::Revisions, "name"), ["odd", "a", "b"]);
}

#[test]
fn an_absurd_time_does_not_hold_up_its_source_or_its_position() {
    let mut shard = Lake::default().shard();
    let [quiet, busy] = [(); 2].map(|()| open(&mut shard, None));
    shard.push(busy, None, [tick(0), tick(1)]);
    shard.push(quiet, None, numbered([tick(0), pod("odd", ABSURD)]));
    assert_eq!((shard.wanted(), shard.bookmark(quiet, None).position()), (Some(quiet), 1));
    shard.idle(quiet);
    shard.push(busy, None, [tick(2), tick(20)]);
    assert_eq!((applied(&mut shard), shard.bookmark(quiet, None).position()), (vec!["odd".into()], 2));
}

#[test]
fn a_real_gap_is_believed_at_the_second_event() {
    let mut shard = Lake::default().shard();
    let file = open(&mut shard, None);
    shard.push(file, None, [tick(0), pod("a", 1), pod("c", 3 * DAY + 5)]);
    assert_eq!(applied(&mut shard).len(), 0);
    shard.push(file, None, [pod("b", 3 * DAY)]);
    assert_eq!(applied(&mut shard), ["a"]);
    shard.push(file, None, [tick(3 * DAY + 20)]);
    assert_eq!(applied(&mut shard), ["b", "c"]);
}

#[test]
fn a_cluster_that_wakes_one_event_at_a_time_gets_its_clock_back() {
    let mut lake = Lake::of([tick(0), pod("a", 1)]);
    lake.replay([pod("b", 3 * DAY)]);
    lake.replay([pod("c", 3 * DAY + 3600)]);
    assert_eq!(lake.replay([pod("b", 3 * DAY)]).counts().covered, 1);
    assert_eq!(lake.column(Table::Revisions, "name"), ["a", "b", "c"]);
}

#[test]
fn a_replay_skips_only_what_is_older_than_the_window_at_the_end_of_the_last() {
    let mut lake = Lake::of([pod("a", 0), pod("b", 900), tick(1000)]);
    let counts = lake.replay([pod("a", 0), pod("old", 399), pod("new", 400), pod("b", 900)]).counts();
    assert_eq!((counts.covered, counts.late, counts.duplicates), (2, 1, 1));
    assert_eq!(lake.column(Table::Revisions, "name"), ["a", "b", "new"]);
}

#[test]
fn a_stream_covers_nothing_and_does_not_make_a_replay_forgotten() {
    let backfill = [pod("a", 0), pod("b", 900), tick(1000)];
    let mut lake = Lake::of(backfill.clone());
    for (whole, entries) in [(true, [pod("c", 5000), tick(5001)]), (false, [pod("late", 2000), pod("d", 9000)])] {
        let mut shard = lake.shard();
        let partition = open(&mut shard, Some(Bookmark::at(0)));
        shard.push(partition, None, numbered(entries));
        shard.flush();
        lake.commit(&mut shard, whole);
    }
    lake.replay(backfill);
    assert_eq!(lake.column(Table::Revisions, "name"), ["a", "b", "c", "late", "d"]);
}
