//! A user's SQL: parsed, held to reading, and its errors shown in place.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};
use datafusion::common::{DataFusionError, Span};
use datafusion::prelude::{DataFrame, SQLOptions};
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::Statement as Sql;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use podtrail_core::Table;

use crate::error::{Error, Result};
use crate::parameters;
use crate::session::{Engine, VIEWS};

const READ_ONLY: &str = "the statement is refused: podtrail query only reads, with SELECT, EXPLAIN, DESCRIBE or SHOW";

pub(crate) fn parse(sql: &str) -> Result<VecDeque<Statement>> {
    parse_tokens(sql, tokenize(sql)?)
}

pub(crate) fn parse_one(sql: &str) -> Result<Statement> {
    only(parse(sql)?)
}

fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_err(|error| locate(sql, &error.to_string(), None))
}

fn parse_tokens(sql: &str, mut tokens: Vec<TokenWithSpan>) -> Result<VecDeque<Statement>> {
    // These are columns here, and the parser would take `SELECT time, cluster` to end in a comma.
    for token in &mut tokens {
        if let Token::Word(word) = &mut token.token
            && matches!(word.keyword, Keyword::CLUSTER | Keyword::USER)
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
    let statements = DFParserBuilder::new(tokens).build().and_then(|mut parser| parser.parse_statements());
    statements.map_err(|error| explain(sql, &error))
}

fn only(mut statements: VecDeque<Statement>) -> Result<Statement> {
    let count = statements.len();
    let only = statements.pop_front().filter(|_| count == 1);
    only.ok_or_else(|| Error::statement(format!("give one SQL statement, not {count}")))
}

/// Plans a user's statement, unless it would write or change a setting.
pub(crate) async fn admit(
    engine: &Engine,
    sql: &str,
    given: &[(String, String)],
    now: DateTime<Utc>,
) -> Result<DataFrame> {
    // An editor may have begun the text with a byte order mark.
    let sql = sql.trim_start_matches('\u{feff}');
    let mut tokens = tokenize(sql)?;
    parameters::bind(sql, &mut tokens, given, now)?;
    let statement = only(parse_tokens(sql, tokens)?)?;
    if !reads(&statement) {
        return Err(Error::statement(READ_ONLY));
    }
    let frame = engine.plan(statement).await.map_err(|error| explain(sql, &error))?;
    // A query can still hide a write, as SELECT INTO does.
    let nothing_else = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    nothing_else.verify_plan(frame.logical_plan()).map_err(|_| Error::statement(READ_ONLY))?;
    Ok(frame)
}

fn reads(statement: &Statement) -> bool {
    match statement {
        Statement::Explain(explain) => reads(&explain.statement),
        Statement::Statement(sql) => matches!(
            **sql,
            Sql::Query(_)
                | Sql::Explain { .. }
                | Sql::ExplainTable { .. }
                | Sql::ShowTables { .. }
                | Sql::ShowColumns { .. }
                | Sql::ShowFunctions { .. }
        ),
        _ => false,
    }
}

fn explain(sql: &str, error: &DataFusionError) -> Error {
    let first = error.iter().next().unwrap_or(error);
    let message = match first.find_root() {
        DataFusionError::SQL(cause, _) => cause.to_string(),
        // The error's own text would add every column of every table in the query.
        DataFusionError::SchemaError(cause, _) if cause.to_string().contains("Did you mean") => {
            cause.to_string().lines().next().unwrap_or_default().to_owned()
        }
        other => other.message().replace("datafusion.public.", ""),
    };
    let is_outside = message.starts_with("table ") && message.ends_with("not found");
    let names = || Table::ALL.iter().map(|table| table.name()).chain(VIEWS).collect::<Vec<_>>().join(", ");
    let message = if is_outside { format!("{message}. Only the lake can be read: {}", names()) } else { message };
    locate(sql, &message, first.diagnostic().and_then(|diagnostic| diagnostic.span))
}

/// Adds the line of `sql` that a message is about, with a mark under the place.
fn locate(sql: &str, message: &str, span: Option<Span>) -> Error {
    let message = message.trim_start_matches("sql parser error: ");
    let (message, place) = match (written_place(message), span) {
        (Some((message, line, column)), _) => (message, Some((line, column, 1))),
        (None, Some(Span { start, end })) => {
            let width = if start.line == end.line { end.column.saturating_sub(start.column) } else { 1 };
            (message, Some((start.line as usize, start.column as usize, width as usize)))
        }
        (None, None) if message.ends_with("found: EOF") => {
            let last = sql.trim_end().lines().enumerate().last();
            (message, last.map(|(index, line)| (index + 1, line.chars().count() + 1, 1)))
        }
        (None, None) => (message, None),
    };
    let quoted = place.and_then(|(line, column, width)| {
        let text = sql.lines().nth(line.checked_sub(1)?)?;
        let mark = format!("{}{}", " ".repeat(column.checked_sub(1)?), "^".repeat(width.max(1)));
        Some(Error::Statement {
            message: format!("line {line}, column {column}: {message}"),
            excerpt: vec![text.into(), mark],
        })
    });
    quoted.unwrap_or_else(|| Error::statement(message))
}

/// The parser gives a place only as the end of its message.
fn written_place(message: &str) -> Option<(&str, usize, usize)> {
    let (message, place) = message.rsplit_once(" at Line: ")?;
    let (line, column) = place.split_once(", Column: ")?;
    Some((message, line.parse().ok()?, column.parse().ok()?))
}
