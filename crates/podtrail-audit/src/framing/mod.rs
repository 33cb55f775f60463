//! Splits text into records: lines, JSON values of any layout, the items of lists, and YAML documents.
//!
//! The framer holds no text. It decides only when it has seen enough, so its frames do not depend on where reads
//! split the input.

pub(crate) mod salvage;
mod scan;
pub(crate) mod yaml;

use std::borrow::Cow;
use std::ops::Range;

use scan::{Scan, Stop};

use crate::{Options, envelopes, limits, native};

/// The most frames that one call gives, which bounds what a run of tiny records can turn into.
pub(crate) const MOST_FRAMES: usize = 4096;
/// Enough of a record's start to tell what it is.
const LOOKAHEAD: usize = 64;
/// Longer lines are scanned, since they may hold any number of values.
const PLAIN_LINE_BYTES: usize = 1 << 20;
const MOST_OPEN_LISTS: usize = 8;
const LIST_CUT: &str = "the list is cut short";

/// One record.
#[derive(Debug, PartialEq)]
pub(crate) struct Frame {
    /// The line that it starts on.
    pub(crate) line: u64,
    pub(crate) content: Content,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Content {
    /// A JSON value or a line of text, either of which may be damaged.
    Record(Range<usize>),
    /// A line that begins and ends as an event does. It has not been scanned, so it may hold several.
    Line(Range<usize>),
    Yaml(Range<usize>),
    /// The reason why there is nothing to read.
    Lost(Cow<'static, str>),
}

/// What decides where a record ends.
enum Shape {
    Json(Scan),
    Line,
    Comment,
    /// An item of a list that is not an object, a list or a string.
    Scalar,
    Yaml {
        item: bool,
    },
}

/// A record whose end has not been seen.
struct Open {
    shape: Shape,
    line: u64,
    /// How much of what the caller still holds has been scanned.
    scanned: usize,
    /// A comment, or what follows a batch's list: it gives no frame unless it is damaged.
    filler: bool,
    /// Past the limit, so its bytes are dropped as they come.
    oversize: bool,
}

/// A list whose items are being framed.
struct List {
    line: u64,
    /// The indentation of the object that it is a member of.
    owner: Option<usize>,
}

/// The state between one piece of a source's text and the next.
pub(crate) struct Framer {
    /// A batch's own fields may name the cluster, and then its list cannot be taken apart here.
    opens_batches: bool,
    yaml: Option<bool>,
    line: u64,
    indent: usize,
    /// Nothing but white space has been seen on this line.
    in_margin: bool,
    lists: Vec<List>,
    open: Option<Open>,
}

impl Framer {
    pub(crate) fn new(options: &Options) -> Self {
        let opens_batches = options.cluster_field.is_none();
        Self { opens_batches, yaml: None, line: 1, indent: 0, in_margin: true, lists: Vec::new(), open: None }
    }

    /// Appends the records that end in `text`, until there are [`MOST_FRAMES`], and returns how much of it is done
    /// with. The next call's text must begin with the rest. `last` says that no more text will follow.
    pub(crate) fn split(&mut self, text: &[u8], last: bool, frames: &mut Vec<Frame>) -> usize {
        let mut at = 0;
        while frames.len() < MOST_FRAMES {
            let step = match self.open.take() {
                Some(open) => self.go_on(open, text, at, frames),
                None => self.begin(text, at, last, frames),
            };
            match step {
                Ok(next) => at = next,
                Err(starved) => return starved,
            }
        }
        at
    }

    /// Ends the source, of which `rest` is what [`Self::split`] left. A `failure` stands for whatever it cut short.
    pub(crate) fn finish(&mut self, rest: Range<usize>, failure: Option<String>, frames: &mut Vec<Frame>) {
        if let Some(open) = self.open.take_if(|open| matches!(&open.shape, Shape::Json(scan) if scan.is_closed())) {
            Self::close(&open, rest.clone(), true, frames);
        }
        let (open, lists) = (self.open.take(), std::mem::take(&mut self.lists));
        if let Some(reason) = failure {
            let line = open.map_or(self.line, |open| open.line);
            return frames.push(Frame { line, content: Content::Lost(reason.into()) });
        }
        match open {
            Some(open) => Self::close(&open, rest, false, frames),
            None => frames.extend(lists.iter().map(|list| lost(list.line, LIST_CUT))),
        }
    }

    /// Takes one step between records. An error means that more text is needed; both hold the next index to look at.
    fn begin(&mut self, text: &[u8], at: usize, last: bool, frames: &mut Vec<Frame>) -> Result<usize, usize> {
        let at = at + self.skip_space(&text[at..]);
        let rest = &text[at..];
        if rest.is_empty() || (rest.len() < LOOKAHEAD && !last) {
            return Err(at);
        }
        if let Some(after) = rest.strip_prefix("\u{feff}".as_bytes()) {
            return Ok(text.len() - after.len());
        }
        if rest[0] == b'#' && self.yaml != Some(false) {
            self.start(Shape::Comment, true);
            return Ok(at);
        }
        if *self.yaml.get_or_insert_with(|| yaml::begins(rest)) {
            if rest.starts_with(b"---") {
                return Ok(at + 3);
            }
            self.start(Shape::Yaml { item: rest.starts_with(b"- ") }, false);
            return Ok(at);
        }
        if self.in_margin && self.lists.is_empty() && rest.starts_with(native::START) {
            match memchr::memchr(b'\n', &rest[..rest.len().min(PLAIN_LINE_BYTES)]) {
                Some(length) if rest[..length].trim_ascii_end().ends_with(b"}") => {
                    frames.push(Frame { line: self.line, content: Content::Line(at..at + length) });
                    return Ok(at + length);
                }
                None if rest.len() < PLAIN_LINE_BYTES && !last => return Err(at),
                _ => {}
            }
        }
        self.in_margin = false;
        Ok(at + self.begin_json(rest))
    }

    /// Starts a record, or passes a list's punctuation and returns its length.
    fn begin_json(&mut self, rest: &[u8]) -> usize {
        match (rest, self.lists.is_empty()) {
            ([b',', ..], _) => return 1,
            ([b'['] | [b'[', b' ' | b'\t' | b'\r' | b'\n' | b'{' | b'[' | b']' | b'"', ..], true) => {
                self.lists.push(List { line: self.line, owner: None });
                return 1;
            }
            ([b']', ..], false) => {
                if let Some(indent) = self.lists.pop().and_then(|list| list.owner) {
                    self.start(Shape::Json(Scan::new(indent, 1)), true);
                }
                return 1;
            }
            ([b'{', ..], _) | ([b'[' | b'"', ..], false) => self.start(Shape::Json(Scan::new(self.indent, 0)), false),
            (_, false) => self.start(Shape::Scalar, false),
            (_, true) => self.start(Shape::Line, false),
        }
        0
    }

    fn start(&mut self, shape: Shape, filler: bool) {
        self.open = Some(Open { shape, line: self.line, scanned: 0, filler, oversize: false });
    }

    /// Passes white space, NUL runs and the separators of `application/json-seq`, and returns their length.
    fn skip_space(&mut self, text: &[u8]) -> usize {
        for (at, byte) in text.iter().enumerate() {
            match byte {
                b'\n' => (self.line, self.indent, self.in_margin) = (self.line + 1, 0, true),
                b' ' | b'\t' => self.indent += usize::from(self.in_margin),
                b'\r' | 0 | 0x1e => {}
                _ => return at,
            }
        }
        text.len()
    }

    /// Takes one step through the record that begins at `start`. The result is as for [`Self::begin`].
    fn go_on(&mut self, mut open: Open, text: &[u8], start: usize, frames: &mut Vec<Frame>) -> Result<usize, usize> {
        let limit = if open.oversize { text.len() } else { text.len().min(start + limits::RECORD_BYTES) };
        let mut from = start + open.scanned;
        let scanned = loop {
            match self.seek_end(&mut open, &text[from..limit]) {
                Ok(Stop::List(length)) => {
                    from += length;
                    if let Shape::Json(scan) = &open.shape
                        && self.opens_batches
                        && !open.oversize
                        && envelopes::opens_batch(&text[start..from])
                    {
                        self.open_batch(scan.outer(), frames);
                        return Ok(from);
                    }
                }
                Ok(Stop::Closed(length)) => {
                    Self::close(&open, start..from + length, true, frames);
                    return Ok(from + length);
                }
                Ok(Stop::Cut(length)) => {
                    Self::close(&open, start..from + length, false, frames);
                    self.lists.pop_if(|list| list.line == open.line);
                    self.in_margin = true;
                    return Ok(from + length);
                }
                Err(length) => break from + length,
            }
        };
        if limit < text.len() {
            return Ok(self.overflow(open, text, start..scanned, frames));
        }
        let kept = if open.oversize { scanned } else { start };
        self.open = Some(Open { scanned: scanned - kept, ..open });
        Err(kept)
    }

    /// Scans the record's next bytes. An error holds how many of them need no second look.
    fn seek_end(&mut self, open: &mut Open, bytes: &[u8]) -> Result<Stop, usize> {
        match &mut open.shape {
            Shape::Json(scan) => {
                let stop = scan.feed(bytes);
                self.line = open.line + scan.lines;
                if scan.lines > 0 {
                    self.indent = scan.indent;
                }
                stop.ok_or(bytes.len())
            }
            Shape::Line => memchr::memchr(b'\n', bytes).map(Stop::Closed).ok_or(bytes.len()),
            Shape::Comment => memchr::memchr2(b'\n', b'\r', bytes).map(Stop::Closed).ok_or(bytes.len()),
            Shape::Scalar => memchr::memchr3(b'\n', b',', b']', bytes).map(Stop::Closed).ok_or(bytes.len()),
            Shape::Yaml { item } => {
                let end = yaml::end(bytes, *item);
                let (Ok(passed) | Err(passed)) = end;
                self.line += line_ends(&bytes[..passed]);
                end.map(Stop::Closed)
            }
        }
    }

    fn open_batch(&mut self, indent: usize, frames: &mut Vec<Frame>) {
        if self.lists.len() == MOST_OPEN_LISTS {
            frames.push(lost(self.lists.remove(0).line, LIST_CUT));
        }
        self.lists.push(List { line: self.line, owner: Some(indent) });
    }

    /// Deals with a record that has reached the limit, and returns where to go on. If its brackets are damaged, it
    /// has run on into its neighbours, and reading resumes at the last of them.
    fn overflow(&mut self, open: Open, text: &[u8], range: Range<usize>, frames: &mut Vec<Frame>) -> usize {
        let neighbour = salvage::starts(&text[range.clone()]).pop().filter(|_| matches!(open.shape, Shape::Json(_)));
        let Some(length) = neighbour else {
            self.open = Some(Open { scanned: 0, oversize: true, ..open });
            return range.end;
        };
        let damaged = range.start..range.start + length;
        self.line = open.line + line_ends(&text[damaged.clone()]);
        frames.push(Frame { line: open.line, content: Content::Record(damaged) });
        range.start + length
    }

    fn close(open: &Open, range: Range<usize>, whole: bool, frames: &mut Vec<Frame>) {
        let content = match open.shape {
            _ if open.oversize => Content::Lost(limits::RECORD_TOO_LONG.into()),
            Shape::Json(_) if open.filler && !whole => Content::Lost(LIST_CUT.into()),
            _ if open.filler => return,
            Shape::Yaml { .. } => Content::Yaml(range),
            _ => Content::Record(range),
        };
        frames.push(Frame { line: open.line, content });
    }
}

fn lost(line: u64, reason: &'static str) -> Frame {
    Frame { line, content: Content::Lost(reason.into()) }
}

fn line_ends(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
