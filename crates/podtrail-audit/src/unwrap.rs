//! Takes one record out of its envelopes, layer by layer, until each event in it has been read.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::framing::{Content, Frame, Framer, MOST_FRAMES, salvage, yaml};
use crate::joiner::{Batch, Part, Piece};
use crate::json::{self, Json, Object};
use crate::{Entry, Options, Record, Reject, envelopes, limits, lines, native, unpack};

/// The reason to reject a record, if there is one.
pub(crate) type Outcome = Result<(), String>;

/// Decodes one record or message into a batch. Envelopes call it back with what they hold.
pub(crate) struct Unwrapper<'a> {
    pub(crate) options: &'a Options,
    batch: &'a mut Batch,
    position: u64,
    cluster: Option<Arc<str>>,
    /// The cluster has been named, and envelopes further in do not rename it.
    cluster_is_final: bool,
    /// The record was joined from pieces, so it cannot be a piece again.
    joined: bool,
    envelopes: usize,
    unpacked: usize,
    rejects: usize,
}

impl<'a> Unwrapper<'a> {
    pub(crate) fn new(options: &'a Options, position: u64, batch: &'a mut Batch) -> Self {
        let (envelopes, unpacked, rejects) = (0, 0, 0);
        Self {
            options,
            batch,
            position,
            cluster: None,
            cluster_is_final: false,
            joined: false,
            envelopes,
            unpacked,
            rejects,
        }
    }

    /// For a record that was joined from pieces, whose envelopes named `cluster`.
    pub(crate) fn joined(options: &'a Options, position: u64, cluster: Option<Arc<str>>, batch: &'a mut Batch) -> Self {
        Self { cluster_is_final: cluster.is_some(), cluster, joined: true, ..Self::new(options, position, batch) }
    }

    /// How many bytes the record's compressed data came to.
    pub(crate) fn unpacked(&self) -> usize {
        self.unpacked
    }

    /// Reads bytes that may be compressed.
    pub(crate) fn payload(&mut self, bytes: &[u8]) {
        let (text, failure) = unpack::whole(bytes, limits::UNPACKED_BYTES.saturating_sub(self.unpacked));
        self.unpacked += text.len();
        self.frames(&text, failure);
    }

    /// Reads a payload that is written in base64.
    pub(crate) fn base64(&mut self, text: &str) -> Outcome {
        self.payload(&STANDARD.decode(text).map_err(|_| "the record's data is not valid base64")?);
        Ok(())
    }

    /// Reads text that holds any number of records.
    pub(crate) fn text(&mut self, text: &[u8]) {
        if self.rejects > limits::REJECTS {
            return;
        }
        // A component's message can run over several lines.
        if lines::is_component_log(text) {
            return self.emit(Record::Foreign);
        }
        self.frames(text, None);
    }

    fn frames(&mut self, mut text: &[u8], mut failure: Option<String>) {
        // Most texts are one event, which needs no framing.
        if failure.is_none() && self.rejects <= limits::REJECTS && self.read_quickly(text) {
            return;
        }
        let (mut framer, mut frames) = (Framer::new(self.options), Vec::new());
        loop {
            let done = framer.split(text, true, &mut frames);
            let finished = frames.len() < MOST_FRAMES;
            if finished {
                framer.finish(done..text.len(), failure.take(), &mut frames);
            }
            frames.drain(..).for_each(|frame| self.frame(text, &frame));
            if finished || self.rejects > limits::REJECTS {
                return;
            }
            text = &text[done..];
        }
    }

    #[inline]
    pub(crate) fn frame(&mut self, text: &[u8], frame: &Frame) {
        match &frame.content {
            Content::Record(range) => self.record(&text[range.clone()]),
            Content::Line(range) => match &text[range.clone()] {
                line if self.read_quickly(line) => {}
                line if native::has_several_events(line) => self.frames(line, None),
                line => self.record(line),
            },
            Content::Yaml(range) => match yaml::to_json(&text[range.clone()]) {
                Ok(json) => self.record(json.as_bytes()),
                Err(reason) => self.reject(reason, &text[range.clone()]),
            },
            Content::Lost(reason) => self.reject(reason.as_ref(), &[]),
        }
    }

    /// Reads a field that holds a record, as JSON or as text.
    pub(crate) fn value(&mut self, value: Json<'_>) {
        match value.text() {
            Some(text) => self.text(text.as_bytes()),
            None => self.record(value.raw().as_bytes()),
        }
    }

    /// Reads each item of a list of records.
    pub(crate) fn list(&mut self, list: Json<'_>) -> Outcome {
        list.items().ok_or("the batch's records are not a list")?.into_iter().for_each(|item| self.value(item));
        Ok(())
    }

    /// Reads one JSON value or one line of text. If it is bad, that is one reject.
    pub(crate) fn record(&mut self, bytes: &[u8]) {
        if self.rejects > limits::REJECTS || self.read_quickly(bytes) {
            return;
        }
        if self.envelopes == limits::ENVELOPES {
            return self.reject(limits::TOO_MANY_ENVELOPES, bytes);
        }
        let outer = (self.cluster.clone(), self.cluster_is_final);
        self.envelopes += 1;
        if let Err(reason) = self.open(bytes) {
            let (damaged, events) =
                if json::is_well_formed(bytes) { (bytes, Vec::new()) } else { salvage::split(bytes) };
            self.reject(reason, damaged.trim_ascii_end());
            events.into_iter().for_each(|event| self.record(event));
        }
        self.envelopes -= 1;
        (self.cluster, self.cluster_is_final) = outer;
    }

    /// Reads `bytes` if they are an event in the API server's own layout.
    fn read_quickly(&mut self, bytes: &[u8]) -> bool {
        native::read_quickly(bytes, self.options).map(|record| self.emit(record)).is_some()
    }

    fn open(&mut self, bytes: &[u8]) -> Outcome {
        match bytes {
            [b'{', ..] => self.object(&Object::parse(bytes)?),
            [b'[', next, ..] if !next.is_ascii_alphanumeric() => envelopes::open_list(self, Json::parse(bytes)?),
            [b'"', ..] => {
                let text = Json::parse(bytes)?.text().ok_or("a string in the record is not valid Unicode")?;
                self.text(text.as_bytes());
                Ok(())
            }
            _ => lines::read(self, bytes),
        }
    }

    fn object(&mut self, object: &Object<'_>) -> Outcome {
        let named = self.options.cluster_field.as_deref().and_then(|field| object.text(field));
        if let Some(name) = named.filter(|name| !name.is_empty() && !self.cluster_is_final) {
            (self.cluster, self.cluster_is_final) = (Some(name.into()), true);
        }
        envelopes::open(self, object)
    }

    /// Names the cluster of the events in the current record, unless a part of the name is missing.
    pub(crate) fn name_cluster(&mut self, parts: &[&str]) {
        if !self.cluster_is_final && parts.iter().all(|part| !part.is_empty()) {
            self.cluster = Some(parts.join("/").to_lowercase().into());
        }
    }

    /// Takes a piece of a record, for the joiner.
    pub(crate) fn piece(&mut self, key: String, part: Part, text: &[u8]) -> Outcome {
        if self.joined {
            return Err("the record was joined from pieces, and is itself only a piece".into());
        }
        let piece = Piece { position: self.position, cluster: self.cluster.clone(), key, part, text: text.to_vec() };
        self.batch.pieces.push((self.batch.entries.len(), piece));
        Ok(())
    }

    /// Takes a container runtime's piece of a line. Most are whole events, which need not wait for the joiner.
    pub(crate) fn line_piece(&mut self, key: String, part: Part, text: &[u8]) -> Outcome {
        if self.joined && part == Part::Final {
            self.text(text);
            return Ok(());
        }
        let line = text.trim_ascii_end();
        if !(line.starts_with(b"{") && json::is_well_formed(line)) {
            return self.piece(key, part, text);
        }
        // Whatever waits under this key has lost its end.
        self.piece(key, Part::Final, &[])?;
        self.record(line);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn emit(&mut self, record: Record) {
        self.batch.entries.push(Entry { position: self.position, cluster: self.cluster.clone(), record });
    }

    pub(crate) fn reject(&mut self, reason: impl Into<String>, bytes: &[u8]) {
        self.rejects += 1;
        let reason = match self.rejects {
            ..=limits::REJECTS => reason.into(),
            count if count == limits::REJECTS + 1 => limits::TOO_MANY_REJECTS.into(),
            _ => return,
        };
        let raw = (self.options.keep_raw && !bytes.is_empty()).then(|| bytes.to_vec());
        self.emit(Record::Reject(Box::new(Reject { reason, raw })));
    }
}
