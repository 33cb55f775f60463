//! Text to the `cel` crate's syntax tree.

use std::sync::LazyLock;

use cel::IdedExpr;
use cel::parser::Parser;
use regex::{Captures, Regex};

/// The longest expression that the API server takes, in characters.
const MAX_LENGTH: usize = 100_000;

/// Text that is not an expression.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SyntaxError {
    #[error("it is longer than {MAX_LENGTH} characters")]
    TooLong,
    #[error("line {line}, column {column}: {message}")]
    At { line: isize, column: isize, message: String },
    #[error("the parser failed")]
    Parser,
}

pub(super) fn parse(source: &str) -> Result<IdedExpr, SyntaxError> {
    if source.chars().count() > MAX_LENGTH {
        return Err(SyntaxError::TooLong);
    }
    Parser::new().enable_optional_syntax(true).parse(&respelt(source)).map_err(|errors| {
        let first = errors.errors.into_iter().next();
        first.map_or(SyntaxError::Parser, |at| SyntaxError::At { line: at.pos.0, column: at.pos.1, message: at.msg })
    })
}

/// The same expression, without what the parser misreads: `!!`, which it takes for one `!`, and quotes within strings.
fn respelt(source: &str) -> String {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        let raw = r#"(?<raw>""".*?"""|'''.*?'''|"[^"\n]*"|'[^'\n]*')"#;
        let quoted =
            r#"(?<quoted>"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"#;
        Regex::new(&format!(r"(?s)\b(?<bytes>[bB]?)[rR]{raw}|{quoted}|//[^\n]*|!(?<gap>\s*)!")).expect("it is valid")
    });
    let respell = |token: &Captures<'_>| match (token.name("raw"), token.name("quoted"), token.name("gap")) {
        (Some(raw), ..) => token["bytes"].to_owned() + &plain_literal(raw.as_str(), true),
        (_, Some(quoted), _) => plain_literal(quoted.as_str(), false),
        (.., Some(gap)) => format!(" {} ", gap.as_str()),
        _ => token[0].to_owned(),
    };
    TOKENS.replace_all(source, respell).into_owned()
}

/// A string literal of any style as one in single quotes that has no quote inside.
fn plain_literal(literal: &str, raw: bool) -> String {
    let quotes = if literal.starts_with("'''") || literal.starts_with("\"\"\"") { 3 } else { 1 };
    let mut characters = literal[quotes..literal.len() - quotes].chars();
    let mut plain = String::from('\'');
    while let Some(first) = characters.next() {
        let escaped = if first == '\\' && !raw { characters.next() } else { None };
        match escaped.unwrap_or(first) {
            special @ ('\'' | '"' | '\\' | '\n' | '\r') => plain += &format!("\\x{:02x}", special as u8),
            _ => plain.extend([first].into_iter().chain(escaped)),
        }
    }
    plain + "'"
}
