//! Lines that do not begin as JSON: an event behind a prefix, another component's log, or another format altogether.

use memchr::memmem;

use crate::joiner::Part;
use crate::unwrap::{Outcome, Unwrapper};
use crate::{Record, Reject, envelopes};

const LONGEST_PREFIX: usize = 512;

pub(crate) fn read(unwrapper: &mut Unwrapper<'_>, line: &[u8]) -> Outcome {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let (first, after_first) = split_word(line);
    let (second, after_second) = split_word(after_first);
    let dated = is_date(first);
    if let (true, b"stdout" | b"stderr", (tag, text)) = (dated, second, split_word(after_second))
        && let [flag @ (b'P' | b'F')] | [flag @ (b'P' | b'F'), b':', ..] = tag
    {
        let part = if *flag == b'P' { Part::Partial } else { Part::Final };
        return unwrapper.line_piece(String::from_utf8_lossy(second).into(), part, text);
    }
    // `aws logs tail` puts the time and the stream before each message, or on a line of their own.
    let stream = if dated { str::from_utf8(second).unwrap_or_default() } else { "" };
    let heading = stream.starts_with(envelopes::EKS_AUDIT_STREAM) && after_second.trim_ascii().is_empty();
    if heading || envelopes::is_other_eks_stream(stream) || [line, after_first].into_iter().any(is_component_log) {
        unwrapper.emit(Record::Foreign);
        return Ok(());
    }
    let start = prefix_length(line).ok_or_else(|| Reject::alien(describe(line)))?;
    unwrapper.record(&line[start..]);
    Ok(())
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

/// Whether `text` begins like `pattern`, in which `9` stands for any digit.
fn begins_like(text: &[u8], pattern: &[u8]) -> bool {
    let fits = |(byte, wanted): (&u8, &u8)| if *wanted == b'9' { byte.is_ascii_digit() } else { byte == wanted };
    text.len() >= pattern.len() && text.iter().zip(pattern).all(fits)
}

fn is_date(word: &[u8]) -> bool {
    begins_like(word, b"9999-99-99T99:99")
}

/// Whether `text` is a control-plane component's own message: klog, a klog trace, or the EKS authenticator's.
pub(crate) fn is_component_log(text: &[u8]) -> bool {
    match text {
        [b'I' | b'W' | b'E' | b'F', rest @ ..] => begins_like(rest, b"9999 99:99:99."),
        _ => begins_like(text, b"Trace[9") || begins_like(text, b"time=\"9999-99-99T"),
    }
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
        _ if has("\"\"auditID\"\"") => "CSV (export the log as JSON)",
        _ if start.contains(&0) || str::from_utf8(line).is_err() => "binary data",
        _ => "plain text",
    }
}
