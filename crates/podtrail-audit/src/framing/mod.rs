//! Splits text into records: lines, JSON values of any layout, the items of lists, CSV rows and YAML documents.
//!
//! The framer holds no text. It decides only when it has seen enough, so its frames do not depend on where reads
//! split the input.

mod csv;
pub(crate) mod salvage;
mod scan;
pub(crate) mod yaml;

use std::ops::Range;
use std::sync::Arc;

use csv::Header;
use scan::{Scan, Stop};

use crate::fault::Fault;
use crate::options::Options;
use crate::{envelopes, limits};

/// The most frames that one call gives, which bounds what a run of tiny records can turn into.
pub(crate) const MOST_FRAMES: usize = 4096;
/// Enough of a record's start to tell what it is.
const LOOKAHEAD: usize = 64;
/// Longer lines are scanned, since they may hold any number of values.
pub(crate) const PLAIN_LINE_BYTES: usize = 1 << 20;
const MOST_OPEN_LISTS: usize = 8;
/// A table's header may stand below a title, on any line up to this one.
const LAST_HEADER_LINE: u64 = 10;

/// One record.
#[derive(Debug, PartialEq)]
pub(crate) struct Frame {
    /// The line that it starts on.
    pub(crate) line: u64,
    pub(crate) content: Framed,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Framed {
    /// A JSON value or a line of text, either of which may be damaged.
    Record(Range<usize>),
    /// A line that begins and ends as an object does. It has not been scanned, so it may hold several.
    Line(Range<usize>),
    Row(Arc<Header>, Range<usize>),
    Yaml(Range<usize>),
    /// The reason why there is nothing to read.
    Lost(Fault),
}

/// What decides where a record ends.
enum Shape {
    Json(Scan),
    Line,
    Comment,
    /// An item of a list that is not an object, a list or a string.
    Scalar,
    Row {
        header: Arc<Header>,
        quoted: bool,
    },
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
    /// The indentation of the batch that it is in, and how many of that batch's brackets are open around it.
    owner: Option<(usize, usize)>,
}

/// The state between one piece of a source's text and the next.
pub(crate) struct Framer {
    /// A batch's own fields may name the cluster, and then its list cannot be taken apart here.
    opens_batches: bool,
    yaml: Option<bool>,
    /// Whether the text may still turn out to be a table, and its header if it is one.
    may_be_table: bool,
    header: Option<Arc<Header>>,
    event_field: Option<String>,
    line: u64,
    indent: usize,
    /// Nothing but white space has been seen on this line.
    in_margin: bool,
    lists: Vec<List>,
    open: Option<Open>,
}

impl Framer {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            opens_batches: options.cluster_field.is_none(),
            yaml: None,
            may_be_table: true,
            header: None,
            event_field: options.event_field.clone(),
            line: 1,
            indent: 0,
            in_margin: true,
            lists: Vec::new(),
            open: None,
        }
    }

    /// For a field's text, where a word could pass for a header.
    pub(crate) fn without_tables(self) -> Self {
        Self { may_be_table: false, ..self }
    }

    /// Appends the records that end in `text`, until there are [`MOST_FRAMES`], and returns how much of it is done
    /// with. The next call's text must begin with the rest. `last` says that no more text will follow.
    pub(crate) fn split(&mut self, text: &[u8], last: bool, frames: &mut Vec<Frame>) -> usize {
        let mut at = 0;
        while frames.len() < MOST_FRAMES {
            let step = match self.open.take() {
                Some(open) => self.go_on(open, text, at, last, frames),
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
    pub(crate) fn finish(&mut self, rest: Range<usize>, failure: Option<Fault>, frames: &mut Vec<Frame>) {
        if let Some(open) = self.open.take_if(|open| matches!(&open.shape, Shape::Json(scan) if scan.is_closed())) {
            Self::close(&open, rest.clone(), true, frames);
        }
        let (open, mut lists) = (self.open.take(), std::mem::take(&mut self.lists));
        lists.dedup_by_key(|list| list.line);
        if let Some(fault) = failure {
            let line = open.map_or(self.line, |open| open.line);
            return frames.push(Frame { line, content: Framed::Lost(fault) });
        }
        match open {
            Some(open) => Self::close(&open, rest, false, frames),
            None => frames.extend(lists.iter().map(|list| cut_list(list.line))),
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
        self.may_be_table &=
            self.line <= LAST_HEADER_LINE && !matches!(rest[0], b'{' | b'[') && self.yaml != Some(true);
        if (self.may_be_table || self.header.is_some())
            && let Some(length) = self.begin_row(rest, last).ok_or(at)?
        {
            return Ok(at + length);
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
        if self.in_margin && self.lists.is_empty() && rest[0] == b'{' {
            let line = memchr::memchr(b'\n', &rest[..rest.len().min(PLAIN_LINE_BYTES)]).map(|end| rest.split_at(end));
            match line {
                // The next line could go on with the value.
                Some((_, [_, b',' | b'"' | b']' | b'}' | b' ' | b'\t', ..])) => {}
                Some((_, [_])) if !last => return Err(at),
                Some((line, _)) if line.trim_ascii_end().ends_with(b"}") => {
                    frames.push(Frame { line: self.line, content: Framed::Line(at..at + line.len()) });
                    return Ok(at + line.len());
                }
                None if rest.len() < PLAIN_LINE_BYTES && !last => return Err(at),
                _ => {}
            }
        }
        self.in_margin = false;
        Ok(at + self.begin_json(rest))
    }

    /// Passes a table's header and returns its length, or starts one of its rows. None if more text is needed.
    fn begin_row(&mut self, rest: &[u8], last: bool) -> Option<Option<usize>> {
        let seen = &rest[..rest.len().min(csv::LOOKAHEAD)];
        let line = match memchr::memchr2(b'\n', b'\r', seen) {
            None if seen.len() < csv::LOOKAHEAD && !last => return None,
            length => &seen[..length.unwrap_or(if seen.len() < csv::LOOKAHEAD { seen.len() } else { 0 })],
        };
        // Exports that are joined end to end each have their own header.
        if let Some(header) = Header::parse(line, self.event_field.as_deref()) {
            self.header = Some(header.into());
            return Some(Some(line.len()));
        }
        // This is how a file tells Excel its delimiter.
        if matches!(line, [b's', b'e', b'p', b'=', _]) {
            return Some(Some(line.len()));
        }
        let Some(header) = self.header.clone() else { return Some(None) };
        self.start(Shape::Row { header, quoted: false }, false);
        Some(Some(0))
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
                if let Some((indent, depth)) = self.lists.pop().and_then(|list| list.owner) {
                    self.start(Shape::Json(Scan::new(indent, depth)), true);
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
                // It may end a row's first cell.
                b'\t' if self.header.is_some() => return at,
                b' ' | b'\t' => self.indent += usize::from(self.in_margin),
                b'\r' | 0 | 0x1e => {}
                _ => return at,
            }
        }
        text.len()
    }

    /// Takes one step through the record that begins at `start`. The result is as for [`Self::begin`].
    fn go_on(
        &mut self,
        mut open: Open,
        text: &[u8],
        start: usize,
        last: bool,
        frames: &mut Vec<Frame>,
    ) -> Result<usize, usize> {
        let limit = if open.oversize { text.len() } else { text.len().min(start + limits::RECORD_BYTES) };
        let mut from = start + open.scanned;
        let scanned = loop {
            match self.seek_end(&mut open, &text[from..limit], last || limit < text.len()) {
                Ok(Stop::List(length)) => {
                    from += length;
                    if let Shape::Json(scan) = &open.shape
                        && self.opens_batches
                        && !open.oversize
                        && envelopes::opens_batch(&text[start..from], scan.depth())
                    {
                        self.open_batch((scan.outer(), scan.depth() - 1), frames);
                        return Ok(from);
                    }
                }
                Ok(Stop::Closed(length)) => {
                    Self::close(&open, start..from + length, true, frames);
                    return Ok(from + length);
                }
                Ok(Stop::Cut(length)) => {
                    Self::close(&open, start..from + length, false, frames);
                    self.lists.retain(|list| list.line != open.line);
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
    fn seek_end(&mut self, open: &mut Open, bytes: &[u8], last: bool) -> Result<Stop, usize> {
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
            Shape::Row { quoted, .. } => self.pass_lines(bytes, csv::end(bytes, quoted, last)),
            Shape::Yaml { item } => self.pass_lines(bytes, yaml::end(bytes, *item)),
        }
    }

    fn pass_lines(&mut self, bytes: &[u8], end: Result<usize, usize>) -> Result<Stop, usize> {
        let (Ok(passed) | Err(passed)) = end;
        self.line += line_ends(&bytes[..passed]);
        end.map(Stop::Closed)
    }

    fn open_batch(&mut self, owner: (usize, usize), frames: &mut Vec<Frame>) {
        if self.lists.len() == MOST_OPEN_LISTS {
            frames.push(cut_list(self.lists.remove(0).line));
        }
        self.lists.push(List { line: self.line, owner: Some(owner) });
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
        frames.push(Frame { line: open.line, content: Framed::Record(damaged) });
        range.start + length
    }

    fn close(open: &Open, range: Range<usize>, whole: bool, frames: &mut Vec<Frame>) {
        let content = match &open.shape {
            _ if open.oversize => Framed::Lost(Fault::RecordTooLong),
            Shape::Json(_) if open.filler && !whole => Framed::Lost(Fault::ListCutShort),
            _ if open.filler => return,
            Shape::Row { header, .. } => Framed::Row(header.clone(), range),
            Shape::Yaml { .. } => Framed::Yaml(range),
            _ => Framed::Record(range),
        };
        frames.push(Frame { line: open.line, content });
    }
}

fn cut_list(line: u64) -> Frame {
    Frame { line, content: Framed::Lost(Fault::ListCutShort) }
}

fn line_ends(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
