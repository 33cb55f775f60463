//! Tells the control-plane components' own messages, which share streams and files with audit events.

/// Whether `text` begins like `pattern`, in which `9` stands for any digit.
pub(crate) fn begins_like(text: &[u8], pattern: &[u8]) -> bool {
    let fits = |(byte, wanted): (&u8, &u8)| if *wanted == b'9' { byte.is_ascii_digit() } else { byte == wanted };
    text.len() >= pattern.len() && text.iter().zip(pattern).all(fits)
}

/// Whether `text` is klog, a klog trace, or a message of the EKS authenticator.
pub(crate) fn is_message(text: &[u8]) -> bool {
    match text {
        [b'I' | b'W' | b'E' | b'F', rest @ ..] => begins_like(rest, b"9999 99:99:99."),
        _ => begins_like(text, b"Trace[9") || begins_like(text, b"time=\"9999-99-99T"),
    }
}
