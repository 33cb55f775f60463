//! Files, folders, S3 prefixes and standard input.
//!
//! Every input is first surveyed, which tells whether it is an audit log and when it begins. It is then read when
//! its time comes, so that any number of files can be merged with few of them open.

mod find;
mod location;
mod order;
mod reader;
mod sorted;
mod survey;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use podtrail_audit::{Entry, Loss, Micros, Need, Options};
use tracing::{debug, warn};

use crate::decoding::DecodeOptions;
use crate::threads::Threads;
use find::Found;
pub use find::Input;
use reader::Reader;
use sorted::{Sorted, Sorter};
use survey::{Survey, Verdict};

/// A chunk should stay in a core's cache, and one from each of many inputs should fit in memory.
const CHUNK_BYTES: std::ops::RangeInclusive<usize> = 64 << 10..=256 << 10;
const ALL_CHUNKS_BYTES: usize = 64 << 20;
/// Enough to keep the decoders busy through a burst of writes, and the checks through a stretch of reads.
const CHUNKS_AHEAD: usize = 128;
/// How many events the surveys of all files read between them. They are read twice.
const SURVEYED_EVENTS: usize = 16_000;
/// The most of those that come from one pipe, whose events wait in memory.
const PIPE_EVENTS: usize = 4000;

/// One file, object or pipe that holds an audit log.
pub(crate) struct Log {
    pub(crate) found: Found,
    /// About its earliest time.
    pub(crate) start: Option<Micros>,
    /// Its events are newest first, or in no order.
    needs_sort: bool,
    state: State,
}

enum State {
    Closed,
    /// Open, so that its first chunk is ready when it is wanted.
    Opened(Reader),
    Reading(Reader),
    Sorted(Sorted),
    Ended,
}

/// The logs of one replay, in the order in which they begin.
pub(crate) struct Logs {
    pub(crate) all: Vec<Log>,
    threads: Threads,
    options: Arc<DecodeOptions>,
    chunk_bytes: usize,
    /// Counts the bytes read, before they are unpacked.
    progress: ProgressBar,
    /// How many logs are being read.
    reading: usize,
    sorter: Sorter,
    /// What a warning has been given for.
    losses: HashSet<Loss>,
    caller: CallerTime,
}

/// The time that the caller spends between reads, on the work that no other thread can share. The benchmark reads it
/// from the log.
#[derive(Default)]
struct CallerTime {
    total: Duration,
    since: Option<Instant>,
}

impl Drop for CallerTime {
    fn drop(&mut self) {
        debug!(ordered_seconds = self.total.as_secs_f64(), "finished reading");
    }
}

impl Logs {
    /// Finds and surveys the logs. It fails if one that was named is not an audit log, or if none has an event.
    pub(crate) fn open(
        inputs: &[Input],
        options: Arc<DecodeOptions>,
        threads: Threads,
        max_disorder: Duration,
    ) -> anyhow::Result<Self> {
        let found = find::all(inputs)?;
        let chunk_bytes = (ALL_CHUNKS_BYTES / found.len().max(1)).clamp(*CHUNK_BYTES.start(), *CHUNK_BYTES.end());
        let (progress, (sorter, losses, caller)) = (ProgressBar::hidden(), Default::default());
        let mut logs =
            Self { all: Vec::new(), threads, options, chunk_bytes, progress, reading: 0, sorter, losses, caller };
        let surveys = logs.survey(&found, max_disorder)?;
        let (mut any_event, mut nothing) = (false, Vec::new());
        for (found, (survey, pipe)) in found.into_iter().zip(surveys) {
            let name = &found.name;
            match survey.verdict() {
                Verdict::Events => any_event = true,
                Verdict::OtherFormat(what) if found.named => {
                    bail!("{name} is not a Kubernetes audit log: it looks like {what}")
                }
                Verdict::OtherFormat(what) => {
                    nothing
                        .push(format!("{name} is not a Kubernetes audit log and was left out: it looks like {what}"));
                    continue;
                }
                Verdict::NoEvents(why) => nothing.push(format!("{name} {why}")),
            }
            let state = pipe.map_or(State::Closed, State::Opened);
            logs.all.push(Log { found, start: survey.order.earliest, needs_sort: survey.needs_sort(), state });
        }
        if let (false, [only]) = (any_event, &nothing[..]) {
            bail!("found no audit event: {only}");
        }
        nothing.iter().for_each(|warning| warn!("{warning}"));
        if !any_event {
            bail!("found no audit event in {}", inputs.iter().map(|input| &*input.path).collect::<Vec<_>>().join(", "));
        }
        logs.all.sort_by_key(|log| log.start);
        Ok(logs)
    }

    /// The logs' size in bytes, unless one is a pipe.
    pub(crate) fn size(&self) -> Option<u64> {
        self.all.iter().map(|log| log.found.location.size()).sum()
    }

    pub(crate) fn bytes_read(&self) -> u64 {
        self.progress.position()
    }

    /// Surveys each input. A pipe cannot be read twice, so its reader is kept, with what the survey took from it.
    fn survey(&self, found: &[Found], max_disorder: Duration) -> anyhow::Result<Vec<(Survey, Option<Reader>)>> {
        let audit = Options { need: Arc::new(|_| Need::Nothing), ..Options::clone(&self.options.audit) };
        let times_only = Arc::new(DecodeOptions { audit: audit.into(), redaction: self.options.redaction.clone() });
        let (mut surveys, share) = (Vec::new(), SURVEYED_EVENTS / found.len().max(1));
        for group in found.chunks(self.threads.count() * 2) {
            let open = |found: &Found| match found.location.size() {
                Some(_) => Reader::open(&self.threads, found.location.open(), &times_only, *CHUNK_BYTES.start()),
                None => self.reader(found),
            };
            for (found, mut reader) in group.iter().zip(group.iter().map(open).collect::<Vec<_>>()) {
                let is_pipe = found.location.size().is_none();
                let events = if is_pipe { share.min(PIPE_EVENTS) } else { share };
                let survey =
                    Survey::take(&mut reader, is_pipe, events, max_disorder).with_context(|| cannot_read(found))?;
                surveys.push((survey, is_pipe.then_some(reader)));
            }
        }
        Ok(surveys)
    }

    fn reader(&self, found: &Found) -> Reader {
        Reader::open(&self.threads, self.progress.wrap_read(found.location.open()), &self.options, self.chunk_bytes)
    }

    /// The next entries of the log at `index`, or `None` at its end.
    pub(crate) fn next(&mut self, index: usize) -> anyhow::Result<Option<Vec<Entry>>> {
        self.caller.total += self.caller.since.map_or(Duration::ZERO, |since| since.elapsed());
        let entries = self.advance(index).with_context(|| cannot_read(&self.all[index].found))?;
        self.caller.since = Some(Instant::now());
        for entry in entries.iter().flatten() {
            if let Some(loss) = entry.loss().filter(|loss| self.losses.insert(*loss)) {
                warn!("{}, first at line {}: {loss}", self.all[index].found.name, entry.position);
            }
        }
        Ok(entries)
    }

    fn advance(&mut self, index: usize) -> anyhow::Result<Option<Vec<Entry>>> {
        if matches!(self.all[index].state, State::Closed | State::Opened(_)) {
            self.begin(index)?;
        }
        let ahead = CHUNKS_AHEAD.max(4 * self.threads.count()).div_ceil(self.reading.max(1));
        let entries = match &mut self.all[index].state {
            State::Reading(reader) => reader.next(ahead)?,
            State::Sorted(sorted) => sorted.next()?,
            _ => return Ok(None),
        };
        if entries.is_none() {
            self.all[index].state = State::Ended;
            self.reading -= 1;
        }
        Ok(entries)
    }

    /// Starts on a log, and on the few that come after it, so that short files are unpacked side by side.
    fn begin(&mut self, index: usize) -> anyhow::Result<()> {
        for coming in index..self.all.len().min(index + 1 + self.threads.count()) {
            if matches!(self.all[coming].state, State::Closed) {
                self.all[coming].state = State::Opened(self.reader(&self.all[coming].found));
            }
        }
        let log = &mut self.all[index];
        log.state = match std::mem::replace(&mut log.state, State::Ended) {
            State::Opened(mut reader) if log.needs_sort => {
                State::Sorted(self.sorter.sort(|| reader.next(2 * self.threads.count()))?)
            }
            State::Opened(reader) => State::Reading(reader),
            other => other,
        };
        self.reading += 1;
        Ok(())
    }
}

fn cannot_read(found: &Found) -> String {
    format!("cannot read {}", found.name)
}
