//! Go's regular expressions, in the `regex` crate's syntax.

use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use regex::{Regex, RegexBuilder};

/// Patterns can come from parameters and objects, so both their number and their size are bounded.
const CACHED_PATTERNS: usize = 512;
const MAX_COMPILED_BYTES: usize = 2 << 20;

/// None if Go would not take the pattern.
pub(super) fn compiled(pattern: &str) -> Option<Arc<Regex>> {
    static COMPILED: LazyLock<Cache<String, Option<Arc<Regex>>>> = LazyLock::new(|| Cache::new(CACHED_PATTERNS));
    COMPILED.get(pattern).unwrap_or_else(|| {
        let regex = RegexBuilder::new(&translate(pattern)).size_limit(MAX_COMPILED_BYTES).build().ok().map(Arc::new);
        COMPILED.insert(pattern.to_owned(), regex.clone());
        regex
    })
}

/// In Go `\d`, `\s`, `\w` and `\b` know only ASCII, classes do not nest, and a brace that starts no repetition is a
/// brace.
fn translate(pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    // Where in `out` the members of the open class start.
    let mut class = None;
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        match (character, class) {
            ('\\', _) => rest = escape(rest, &mut out),
            ('[', None) => {
                out.push('[');
                if let Some(members) = rest.strip_prefix('^') {
                    out.push('^');
                    rest = members;
                }
                class = Some(out.len());
            }
            ('[', Some(_)) if rest.starts_with(':') && rest.contains(":]") => {
                out.push('[');
                rest = copy_through(rest, ']', &mut out);
            }
            (']', Some(start)) if out.len() > start => {
                out.push(']');
                class = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => out.extend(['\\', character]),
            ('{', None) if !starts_repetition(rest) => out.push_str(r"\{"),
            _ => out.push(character),
        }
    }
    out
}

/// Translates what follows a backslash, and gives back what follows that.
fn escape<'a>(text: &'a str, out: &mut String) -> &'a str {
    let mut characters = text.chars();
    let (escaped, rest) = (characters.next(), characters.as_str());
    match escaped {
        Some('d') => out.push_str("[0-9]"),
        Some('D') => out.push_str("[^0-9]"),
        Some('s') => out.push_str(r"[\t\n\f\r ]"),
        Some('S') => out.push_str(r"[^\t\n\f\r ]"),
        Some('w') => out.push_str("[0-9A-Za-z_]"),
        Some('W') => out.push_str("[^0-9A-Za-z_]"),
        Some('b') => out.push_str(r"(?-u:\b)"),
        Some(bracket @ ('<' | '>')) => out.push(bracket),
        Some('Q') => {
            let (literal, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            out.push_str(&regex::escape(literal));
            return rest;
        }
        Some(letter @ ('p' | 'P' | 'x')) if rest.starts_with('{') => {
            out.extend(['\\', letter]);
            return copy_through(rest, '}', out);
        }
        other => out.extend(['\\'].into_iter().chain(other)),
    }
    rest
}

fn copy_through<'a>(text: &'a str, last: char, out: &mut String) -> &'a str {
    let (copied, rest) = text.split_at(text.find(last).map_or(text.len(), |place| place + 1));
    out.push_str(copied);
    rest
}

/// Whether the text after a brace is like `2}`, `2,}` or `2,5}`.
fn starts_repetition(text: &str) -> bool {
    let Some((bounds, _)) = text.split_once('}') else { return false };
    let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
    !least.is_empty() && least.bytes().chain(most.bytes()).all(|byte| byte.is_ascii_digit())
}
