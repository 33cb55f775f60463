//! Several members of one group, with each kind of shard.

use tempfile::tempdir;

use crate::harness::{Daemon, Topic, assert_rows, eventually, replayed, some_events};

#[test]
fn a_standby_takes_over_the_topic() {
    let (topic, folder, events) = (Topic::new("standby", 3), tempdir().unwrap(), some_events());
    topic.deal(&events[..400]);
    let member = || Daemon::start(&mut topic.member(folder.path(), &["--max-disorder", "3s"]));
    let mut members = vec![member(), member()];
    let mut worker = None;
    eventually("one to work and one to stand by", || {
        let shards: Vec<_> = members.iter_mut().map(|member| member.metric("podtrail_shards")).collect();
        worker = shards.iter().position(|&shards| shards == 1.0);
        shards.iter().sum::<f64>() == 1.0 && members.iter_mut().all(Daemon::is_ready) && topic.reported() == 400
    });

    drop(members.remove(worker.unwrap()));
    topic.deal(&events[400..]);
    eventually("the standby to finish", || topic.reported() == 600);
    members.remove(0).stop();
    assert_rows(&folder.path().join("lake"), &replayed(&[("default", &events)]));
}

#[test]
fn members_share_the_partitions_under_each_group_protocol() {
    let (events, clusters) = (some_events(), ["a", "b", "c", "d"]);
    let wanted = replayed(&clusters.map(|cluster| (cluster, &events[..])));
    for setting in ["group.protocol=classic", "partition.assignment.strategy=range", "group.protocol=consumer"] {
        let (topic, folder) = (Topic::new("shared", 4), tempdir().unwrap());
        let send = |part: &[String]| {
            let mut sender = topic.sender(&[]);
            for (partition, cluster) in (0..).zip(clusters) {
                for event in part {
                    sender.send(partition, Some(cluster), event.as_bytes());
                }
            }
            sender.confirm();
        };
        let flags = ["--shard-by", "partition", "--max-disorder", "500ms", "--commit-interval", "1h", "-X", setting];
        let mut first = Daemon::start(&mut topic.member(folder.path(), &flags));
        send(&events[..400]);
        eventually("the first part", || first.metric("podtrail_events_total") == 1600.0);

        // Nothing has been committed, so the handover must be what saves the second member from reading it all again.
        let mut second = Daemon::start(&mut topic.member(folder.path(), &flags));
        eventually("an even share", || [&mut first, &mut second].map(|one| one.metric("podtrail_shards")) == [2.0; 2]);
        send(&events[400..]);
        eventually("the second part", || {
            [&mut first, &mut second].map(|one| one.metric("podtrail_events_total")) == [2000.0, 400.0]
        });

        first.stop();
        eventually("the takeover", || second.metric("podtrail_shards") == 4.0 && second.is_ready());
        assert_eq!(second.metric(r#"podtrail_commits_total{outcome="lost"}"#), 0.0);
        second.stop();
        topic.catch_up(0, folder.path(), &["--shard-by", "partition"]);
        assert_rows(&folder.path().join("lake"), &wanted);
    }
}
