//! Lines that do not begin as JSON: an event behind a prefix, another component's log, or another format altogether.

use memchr::memmem;

use crate::envelopes::eks;
use crate::fault::Fault;
use crate::klog::{self, begins_like};
use crate::piece::Part;

const LONGEST_PREFIX: usize = 512;

pub(crate) enum Line<'a> {
    /// A record that a collector has put something before.
    Prefixed(&'a [u8]),
    /// Text from an export whose lines may come in any order.
    Exported(&'a [u8]),
    /// A container runtime's piece of a line, and its stream.
    Piece(String, Part, &'a [u8]),
    OtherLog,
}

pub(crate) fn read(line: &[u8]) -> Result<Line<'_>, Fault> {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let (first, after_first) = split_word(line);
    let (second, after_second) = split_word(after_first);
    let dated = begins_like(first, b"9999-99-99T99:99");
    if let (true, b"stdout" | b"stderr", (tag, text)) = (dated, second, split_word(after_second))
        && let [flag @ (b'P' | b'F')] | [flag @ (b'P' | b'F'), b':', ..] = tag
    {
        let part = if *flag == b'P' { Part::Partial } else { Part::Final };
        return Ok(Line::Piece(String::from_utf8_lossy(second).into(), part, text));
    }
    // `aws logs tail` puts the time and the stream before each message, or on a line of their own.
    let stream = if dated { str::from_utf8(second).unwrap_or_default() } else { "" };
    let heading = stream.starts_with(eks::AUDIT_STREAM) && after_second.trim_ascii().is_empty();
    if heading || eks::is_other_stream(stream) || [line, after_first].into_iter().any(klog::is_message) {
        return Ok(Line::OtherLog);
    }
    if let Some(text) = after_labels(after_first).filter(|_| dated) {
        return Ok(Line::Exported(text));
    }
    let start = prefix_length(line).ok_or_else(|| Fault::OtherFormat(describe(line)))?;
    // CloudWatch's export to S3 writes milliseconds. logcli pads its lines even where it prints no labels.
    let exported = begins_like(line, b"9999-99-99T99:99:99.999Z {") || (dated && second.is_empty());
    Ok(if exported { Line::Exported(&line[start..]) } else { Line::Prefixed(&line[start..]) })
}

/// What follows a stream's labels, as Loki's logcli prints them: `{job="audit", node="a"}`.
fn after_labels(text: &[u8]) -> Option<&[u8]> {
    let length = match text {
        [b'{', b'}', b' ', ..] => 3,
        [b'{', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => memmem::find(text, b"\"} ")? + 3,
        _ => return None,
    };
    Some(text[length..].trim_ascii_start())
}

/// The length of what a collector put before a JSON object, such as a time, a host or `grep`'s file name.
fn prefix_length(line: &[u8]) -> Option<usize> {
    let length = memchr::memchr(b'{', line).filter(|&length| length <= LONGEST_PREFIX)?;
    let prefix = str::from_utf8(&line[..length]).ok()?;
    let plain = prefix.ends_with([' ', '\t', ':', '|']) && !prefix.contains(['"', '}']);
    (plain && line[length + 1..].trim_ascii_start().starts_with(b"\"")).then_some(length)
}

fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b' ', text).map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}

/// Whether `line` has an event in a quoted cell.
pub(crate) fn is_csv(line: &[u8]) -> bool {
    memmem::find(line, br#"""auditID"""#).is_some()
}

fn describe(line: &[u8]) -> &'static str {
    let start = &line[..line.len().min(LONGEST_PREFIX)];
    let has = |text: &str| memmem::find(start, text.as_bytes()).is_some();
    match line {
        _ if has("type=") && has("msg=audit(") => "a Linux auditd log",
        _ if has(" AUDIT: id=\"") => {
            "the legacy text audit format, which has no objects (run the API server with --audit-log-format=json)"
        }
        [b'P', b'K', 3, 4, ..] => "a zip archive (unpack it first)",
        [b'B', b'Z', b'h', b'1'..=b'9', ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            "bzip2 or xz data (unpack it first: only gzip and zstd are read)"
        }
        _ if has("\0ustar") => "a tar archive (unpack it first)",
        [b'P', b'A', b'R', b'1', ..] => "a Parquet file",
        _ if is_csv(line) => "CSV without a header that names the event's column (name that in decoding.event_field)",
        _ if start.contains(&0) || str::from_utf8(line).is_err() => "binary data",
        _ => "plain text",
    }
}
