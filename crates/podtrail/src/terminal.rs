//! Text from logs, made harmless for a terminal.

/// `text` with each control code, line ends included, and each change of writing direction replaced by a space.
pub(crate) fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), " ")
}
