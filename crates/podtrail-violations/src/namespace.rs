//! One namespace's part of a checkpoint: its labels, its fold, and earlier states to go back to for a late row.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::Read;
use std::sync::Arc;

use arcstr::ArcStr;
use bytes::Bytes;
use chrono::NaiveDate;
use podtrail_audit::{DAY, Micros, date};
use podtrail_kube::Labels;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zstd::bulk::Compressor;
use zstd::zstd_safe::{DCtx, ResetDirective};

use crate::error::{Error, Result};
use crate::fold::{Content, Fold, Recorded, Step};
use crate::row::{Cell, Row};

/// How many starts of days are kept. With two, a row that is a little late at midnight does not go back to the base.
const RECENT_DAYS: usize = 2;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NamespaceState {
    pub(crate) labels: Option<Labels>,
    /// Whether the labels are from a row of the Namespace itself, which outweighs any other, and that row's time.
    labels_from: (bool, Micros),
    is_deleted: bool,
    /// The day of its oldest row.
    pub(crate) first_day: NaiveDate,
    pub(crate) head: State,
    /// The first is the base, which stands for all that retention has dropped. With none, the head is the base.
    earlier: Vec<Earlier>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Earlier {
    state: State,
    /// The day of the first step after it.
    next_day: NaiveDate,
}

/// The fold after every step up to a time.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) clock: Micros,
    pub(crate) content: Content,
    #[serde(skip)]
    stored: Stored,
}

/// A fold stays packed until a step changes it, so a reader holds only one namespace's in memory at a time.
#[derive(Clone)]
enum Stored {
    Packed(Bytes),
    Unpacked(Arc<Fold>),
}

impl Default for Stored {
    fn default() -> Self {
        Self::Packed(Bytes::new())
    }
}

impl NamespaceState {
    pub(crate) fn new(cluster: ArcStr, name: ArcStr) -> Self {
        let stored = Stored::Unpacked(Arc::new(Fold::new(cluster, name)));
        Self {
            labels: None,
            labels_from: (false, Micros::MIN),
            is_deleted: false,
            first_day: NaiveDate::MAX,
            head: State { clock: Micros::MIN, content: Content::Nothing, stored },
            earlier: Vec::new(),
        }
    }

    /// Takes in a row of `namespace_revisions` that is about the Namespace itself.
    pub(crate) fn note_revision(&mut self, row: Row<'_>) {
        let time = row.time("time").timestamp_micros();
        if self.labels_from <= (true, time) {
            self.is_deleted = row.text("change") == "deleted";
            // A namespace of the same name may well belong to another team.
            self.labels.take_if(|_| row.text("change") == "created");
        }
        self.note_labels((true, time), row.cell("labels"));
    }

    fn note_labels(&mut self, from: (bool, Micros), labels: Cell<'_>) {
        if self.labels.is_none() || (self.labels_from <= from && labels.pairs().is_some()) {
            labels.update(&mut self.labels);
            self.labels_from = from;
        }
    }

    /// Folds a step that is no older than the head. The start of its day is kept if that is `recent` or later.
    pub(crate) fn apply(&mut self, step: &Step<'_>, recent: NaiveDate, resolved: &mut Vec<Recorded>) -> Result<()> {
        self.note_labels((false, step.time), step.namespace_labels);
        let clock = self.head.clock;
        let is_new_day = step.time.div_euclid(DAY) > clock.div_euclid(DAY);
        if is_new_day {
            self.first_day = self.first_day.min(date(step.time));
            self.head.fold_mut()?.sweep(clock, resolved);
        }
        if (is_new_day && date(step.time) >= recent) || (self.earlier.is_empty() && step.time > clock) {
            let mut state = self.head.clone();
            state.pack();
            self.earlier.push(Earlier { state, next_day: date(step.time) });
            if self.earlier.len() > 1 + RECENT_DAYS {
                self.earlier.remove(1);
            }
        }
        self.head.fold_mut()?.apply(step, resolved);
        self.head.clock = step.time;
        Ok(())
    }

    /// Goes back to the latest state that has no step from `time` on, or else to the base. Gives the first day that
    /// must then be read again, if it went back.
    pub(crate) fn rewind(&mut self, time: Micros) -> Option<NaiveDate> {
        if self.head.clock < time {
            return None;
        }
        let place = self.earlier.iter().rposition(|earlier| earlier.state.clock < time).unwrap_or_default();
        let Earlier { state, next_day } = self.earlier.drain(place..).next()?;
        self.head = state;
        Some(next_day.min(date(time)))
    }

    /// Makes `base`, the state as `cutoff` began, stand for all steps before that time.
    pub(crate) fn set_base(&mut self, base: State, cutoff: Micros) {
        self.earlier.retain(|earlier| earlier.state.clock >= cutoff);
        if self.head.clock >= cutoff {
            self.earlier.insert(0, Earlier { state: base, next_day: date(cutoff) });
        }
    }

    /// Whether the Namespace and all that was in it were gone before `time`.
    pub(crate) fn was_gone_before(&self, time: Micros) -> bool {
        self.is_deleted && self.labels_from.1.max(self.head.clock) < time && self.head.content != Content::Live
    }

    /// Frees what a checkpoint need not hold. A namespace that is no longer used has no steps that would move its clock, so
    /// `cluster_clock` says which of its workloads are forgotten.
    pub(crate) fn sweep(&mut self, cluster_clock: Micros, resolved: &mut Vec<Recorded>) -> Result<()> {
        let clock = self.head.clock;
        if self.head.content == Content::Resolved && cluster_clock.saturating_sub(clock) > Fold::LONGEST_MEMORY {
            self.head.fold_mut()?.sweep(cluster_clock, resolved);
            self.earlier.truncate(1);
        } else if matches!(self.head.stored, Stored::Unpacked(_)) {
            self.head.fold_mut()?.sweep(clock, resolved);
        }
        Ok(())
    }

    /// Each of its states, in the order in which a checkpoint holds them.
    pub(crate) fn states_mut(&mut self) -> impl Iterator<Item = &mut State> {
        self.earlier.iter_mut().map(|earlier| &mut earlier.state).chain([&mut self.head])
    }
}

impl State {
    pub(crate) fn fold(&self) -> Result<Cow<'_, Fold>> {
        Ok(match &self.stored {
            Stored::Packed(frame) => Cow::Owned(unpack(frame)?),
            Stored::Unpacked(fold) => Cow::Borrowed(&**fold),
        })
    }

    pub(crate) fn fold_mut(&mut self) -> Result<&mut Fold> {
        if let Stored::Packed(frame) = &self.stored {
            self.stored = Stored::Unpacked(Arc::new(unpack(frame)?));
        }
        self.content = Content::Live;
        let Stored::Unpacked(fold) = &mut self.stored else { unreachable!("it has just been unpacked") };
        Ok(Arc::make_mut(fold))
    }

    /// Packs the fold, and gives its frame.
    pub(crate) fn pack(&mut self) -> Bytes {
        let frame = match &self.stored {
            Stored::Packed(frame) => frame.clone(),
            Stored::Unpacked(fold) => {
                self.content = fold.content();
                pack(fold).into()
            }
        };
        self.set_frame(frame.clone());
        frame
    }

    pub(crate) fn set_frame(&mut self, frame: Bytes) {
        self.stored = Stored::Packed(frame);
    }
}

thread_local! {
    // Making a context takes longer than packing a small namespace does.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(1).expect("zstd has that level"));
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

/// JSON in one zstd frame.
pub(crate) fn pack(value: &impl Serialize) -> Vec<u8> {
    let json = jiter::serde::to_vec(value).expect("the value is plain data");
    let mut frame = COMPRESSOR.with_borrow_mut(|it| it.compress(&json)).expect("any bytes compress");
    frame.shrink_to_fit();
    frame
}

pub(crate) fn unpack<T: DeserializeOwned>(frame: &[u8]) -> Result<T> {
    let mut json = Vec::new();
    let read = DECOMPRESSOR.with_borrow_mut(|context| {
        // A damaged frame leaves the context in the middle of its work.
        let _ = context.reset(ResetDirective::SessionOnly);
        zstd::Decoder::with_context(frame, context).read_to_end(&mut json)
    });
    read.map_err(Error::checkpoint)?;
    serde_json::from_slice(&json).map_err(Error::checkpoint)
}
