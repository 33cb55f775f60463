//! The whole path from entries to Parquet, on a store that fails.

#[path = "../../../podtrail-lake/tests/lake/faulty.rs"]
mod faulty;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::json::LineDelimitedWriter;
use chrono::NaiveDate;
use futures::TryStreamExt;
use object_store::memory::InMemory;
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use podtrail_audit::{Decoder, Entry, Record, Reject, Verb};
use podtrail_core::{Archive, ArchiveError, Bookmark, Settings, Table};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::decoding::Decoding;
use crate::replay::CommitSchedule;
use crate::runtime::runtime;
use faulty::{Fault, Faulty};

/// A stretch of the sample log, with one unreadable record in it.
fn log() -> Vec<Entry> {
    let (mut decoder, mut entries) =
        (Decoder::new(Decoding::default().options(&Default::default()).audit.clone()), Vec::new());
    decoder.decode(include_bytes!("../../../../pipelines/sample.jsonl.zst"), 0, &mut entries);
    entries = entries[440..530].to_vec();
    decoder.decode(br#"{"kind":"Event","auditID":"cut sho"#, 0, &mut entries);
    entries[45..].rotate_right(1);
    entries.into_iter().zip(0..).map(|(entry, position)| Entry { position, ..entry }).collect()
}

fn open(store: impl ObjectStore, id: ShardId) -> anyhow::Result<Sink> {
    let settings = Settings { max_disorder: Duration::from_millis(200), ..Settings::default() };
    let run = Run { lake: "memory".into(), settings: settings.into(), ..Run::default() };
    Sink::open(&runtime().block_on(Lake::create_in(Arc::new(store)))?, id, &run)
}

/// Consumes the log from wherever the lake stands, as a stream would, committing at seeded points.
fn consume(store: impl ObjectStore, log: &[Entry], seed: u64) -> anyhow::Result<()> {
    let (mut sink, mut random) = (open(store, ShardId::Topic)?, StdRng::seed_from_u64(seed));
    let bookmark = serde_json::from_value::<Option<Bookmark>>(sink.metadata())?.unwrap_or_default();
    let mut unread = &log[bookmark.position() as usize..];
    let source = sink.source(Source { name: "topic/0".into(), bookmark: Some(bookmark), ..Source::default() });
    while !unread.is_empty() {
        let (read, rest) = unread.split_at(random.random_range(25..45).min(unread.len()));
        sink.shard.order(source, None, read.to_vec());
        unread = rest;
        if unread.is_empty() {
            sink.shard.flush();
        }
        sink.commit(Some(&serde_json::to_value(sink.shard.bookmark(source, None))?))?;
    }
    Ok(())
}

/// Every row that a glob finds, in a fixed order.
fn rows(files: &InMemory) -> Vec<String> {
    let mut writer = LineDelimitedWriter::new(Vec::new());
    runtime().block_on(async {
        // Where a span ends depends on when a commit was made.
        for table in Table::public().filter(|table| *table != Table::Spans) {
            for file in files.list(Some(&table.name().into())).try_collect::<Vec<_>>().await.unwrap() {
                let bytes = files.get(&file.location).await.unwrap().bytes().await.unwrap();
                let batches = ParquetRecordBatchReader::try_new(bytes, 1024).unwrap();
                batches.for_each(|batch| writer.write(&batch.unwrap()).unwrap());
            }
        }
    });
    let mut rows: Vec<_> = String::from_utf8(writer.into_inner()).unwrap().lines().map(str::to_owned).collect();
    rows.sort();
    rows
}

#[test]
fn a_kill_before_or_after_any_write_is_recovered_to_the_rows_of_an_unbroken_run() {
    let (log, unbroken) = (log(), Arc::new(InMemory::new()));
    consume(unbroken.clone(), &log, 0).unwrap();
    let wanted = rows(&unbroken);
    for column in ["\"finding_id\"", "\"spec\"", "\"reason\""] {
        assert!(wanted.iter().any(|row| row.contains(column)), "no row has {column}");
    }
    for fault in [Fault::KilledBefore, Fault::KilledAfter] {
        for write in 0.. {
            let files = Arc::new(InMemory::new());
            let store = Faulty::new(&files, 0);
            store.fail_after(write, fault);
            let outcome = consume(store.clone(), &log, 1);
            if !store.has_failed() {
                assert!(outcome.is_ok() && write > 20, "{write} writes");
                break;
            }
            consume(files.clone(), &log, write as u64).unwrap();
            assert!(rows(&files) == wanted, "{fault:?} at write {write}");
        }
    }
}

#[test]
fn a_partition_continues_from_a_replay_as_one_history() {
    let (log, whole, split) = (log(), Arc::new(InMemory::new()), Arc::new(InMemory::new()));
    let partition = ShardId::Partition { index: 0, count: 1 };
    for (files, id, entries) in
        [(&whole, ShardId::Topic, &log[..]), (&split, ShardId::Topic, &log[..40]), (&split, partition, &log[20..])]
    {
        let mut sink = open(files.clone(), id).unwrap();
        let source = sink.source(Source::default());
        sink.adopt("default").unwrap();
        sink.shard.order(source, None, entries.to_vec());
        sink.shard.flush();
        sink.commit_or_fail().unwrap();
    }
    assert!(!rows(&whole).is_empty() && rows(&split) == rows(&whole));
    let refusal = format!("{:#}", open(split, ShardId::Topic).err().unwrap());
    assert!(refusal.contains("sharded by partition"), "{refusal}");
}

#[test]
fn a_replay_keeps_the_offsets_of_a_stream() {
    let (log, files) = (log(), Arc::new(InMemory::new()));
    consume(files.clone(), &log[..30], 0).unwrap();
    let mut sink = open(files.clone(), ShardId::Topic).unwrap();
    let source = sink.source(Source::default());
    sink.shard.order(source, None, log[30..].to_vec());
    sink.shard.flush();
    sink.commit_or_fail().unwrap();
    assert_eq!(open(files, ShardId::Topic).unwrap().metadata()["position"], 30);
}

#[test]
fn a_replay_commits_once_much_parquet_waits() {
    let (files, mut random) = (Arc::new(InMemory::new()), StdRng::seed_from_u64(1));
    let mut sink = open(files.clone(), ShardId::Topic).unwrap();
    let source = sink.source(Source::default());
    let published = || runtime().block_on(files.list(Some(&"rejects".into())).try_collect::<Vec<_>>()).unwrap().len();
    let mut schedule = CommitSchedule::new();
    // Random bytes do not compress, so a thousand of these are about half a megabyte of Parquet.
    let mut feed = |thousands: usize| {
        for _ in 0..thousands {
            let entries = (0..1000).map(|position| {
                let reject = Reject { reason: "bad".into(), raw: Some(random.random::<[u8; 512]>().into()) };
                Entry { position, cluster: None, record: Record::Reject(reject.into()) }
            });
            sink.shard.order(source, None, entries);
            sink.apply(&Threads::default()).unwrap();
            schedule.commit_if_due(&mut sink).unwrap();
        }
    };
    feed(10);
    assert_eq!(published(), 0);
    feed(22);
    assert_eq!(published(), 1);
}

/// An archive whose deletions cannot be read without a panic, which only a very late event then meets.
struct Panicking;

impl Archive for Panicking {
    fn read(
        &self,
        table: Table,
        _: RangeInclusive<NaiveDate>,
        _: &SchemaRef,
        _: &mut dyn FnMut(&RecordBatch),
    ) -> Result<(), ArchiveError> {
        assert!(table != Table::Deletions);
        Ok(())
    }
}

#[test]
fn an_event_that_panics_becomes_one_reject_and_costs_no_other_event_its_rows() {
    let (mut log, hour) = (log(), 3_600_000_000);
    let is_create = |entry: &&Entry| matches!(&entry.record, Record::Event(event) if event.verb == Verb::Create);
    let mut late = log.iter().find(is_create).unwrap().clone();
    let Record::Event(event) = &mut late.record else { unreachable!() };
    let (start, position) = (event.time, 1000);
    let ticks = |from: i64| (from..from + 20).map(|minute| Record::Skipped(start + hour + minute * 60_000_000));
    let ticks = |from| ticks(from).map(|record| Entry { position, cluster: None, record });
    event.time += 1;
    log.extend(ticks(0));
    let feed = |sink: &mut Sink, entries: Vec<Entry>| {
        let source = sink.source(Source::default());
        sink.shard.order(source, None, entries);
        sink.shard.release_clusters(|_| true);
        sink.commit_or_fail()
    };
    let (clean, files) = (Arc::new(InMemory::new()), Arc::new(InMemory::new()));
    feed(&mut open(clean.clone(), ShardId::Topic).unwrap(), log.iter().cloned().chain(ticks(20)).collect()).unwrap();
    log.extend([late].into_iter().chain(ticks(20)));

    let mut sink = open(files.clone(), ShardId::Topic).unwrap();
    sink.shard = Shard::with_archive(sink.run.settings.clone(), Box::new(Panicking));
    let event = feed(&mut sink, log.clone()).unwrap_err().downcast().unwrap();
    assert!(rows(&files).is_empty());
    for _ in 0..2 {
        open(files.clone(), ShardId::Topic).unwrap().reject(&event).unwrap();
    }
    feed(&mut open(files.clone(), ShardId::Topic).unwrap(), log).unwrap();
    let (rejects, others): (Vec<_>, Vec<_>) = rows(&files).into_iter().partition(|row| row.contains("is a bug"));
    assert!(rejects.len() == 1 && others == rows(&clean), "{rejects:?}");
}
