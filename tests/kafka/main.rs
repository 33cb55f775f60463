//! `stream` and `collect` against librdkafka's mock cluster, which needs nothing installed.

mod collect;
mod harness;
mod stream;
#[path = "../support/mod.rs"]
mod support;

use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;

use harness::Topic;

/// A broker on loopback, and a topic on it. The broker keeps 5 MiB of each partition.
fn mock(partitions: i32) -> (MockCluster<'static, DefaultProducerContext>, Topic) {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("audit", partitions, 1).unwrap();
    let topic = Topic { brokers: cluster.bootstrap_servers(), name: "audit".into(), partitions };
    (cluster, topic)
}

/// Every metric that is served must be in the manual.
#[track_caller]
fn assert_documented(served: &str, page: &str) {
    let manual = std::fs::read_to_string(support::project(page)).unwrap();
    let names: Vec<_> = served.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()).collect();
    assert!(!names.is_empty());
    names.iter().for_each(|name| assert!(manual.contains(&format!("`{name}")), "{page} lacks {name}"));
}
