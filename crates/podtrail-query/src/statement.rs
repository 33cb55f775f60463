//! A user's SQL: parsed, held to reading, and its errors shown in place.

use datafusion::common::{DataFusionError, Span};
use datafusion::prelude::{DataFrame, SQLOptions, SessionContext};
use datafusion::sql::parser::{DFParserBuilder, Statement as Parsed};
use datafusion::sql::resolve::resolve_table_references;
use datafusion::sql::sqlparser::ast::Statement as Sql;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use podtrail_core::Table;

use crate::catalog::VIEWS;
use crate::error::{Error, Result};
use crate::parameters::Parameters;

const READ_ONLY: &str = "the statement is refused: podtrail query only reads, with SELECT, EXPLAIN, DESCRIBE or SHOW";

/// One statement that neither writes nor changes a setting.
pub(crate) struct Statement<'a> {
    sql: &'a str,
    parsed: Parsed,
    /// The tables and views that it names.
    tables: Vec<String>,
}

impl<'a> Statement<'a> {
    pub(crate) fn parse(sql: &'a str, parameters: &Parameters<'_>) -> Result<Self> {
        // An editor may have begun the text with a byte order mark.
        let sql = sql.trim_start_matches('\u{feff}');
        let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
        let mut tokens = tokens.map_err(|error| locate(sql, &error.to_string(), None))?;
        parameters.bind(&mut tokens)?;
        // These are columns here, and the parser would take `SELECT time, cluster` to end in a comma.
        for token in &mut tokens {
            if let Token::Word(word) = &mut token.token
                && matches!(word.keyword, Keyword::CLUSTER | Keyword::USER)
            {
                word.keyword = Keyword::NoKeyword;
            }
        }
        let all = DFParserBuilder::new(tokens).build().and_then(|mut parser| parser.parse_statements());
        let all = Vec::from(all.map_err(|error| explain(sql, &error))?);
        let [parsed] = all
            .try_into()
            .map_err(|all: Vec<_>| Error::statement(format!("give one SQL statement, not {}", all.len())))?;
        if !only_reads(&parsed) {
            return Err(Error::statement(READ_ONLY));
        }
        let (tables, _) = resolve_table_references(&parsed, true).map_err(|error| explain(sql, &error))?;
        Ok(Self { sql, parsed, tables: tables.iter().map(|table| table.table().to_owned()).collect() })
    }

    /// Whether it names one of these tables or views.
    pub(crate) fn reads(&self, tables: &[&str]) -> bool {
        self.tables.iter().any(|table| tables.contains(&table.as_str()))
    }

    pub(crate) async fn plan(self, context: &SessionContext) -> Result<DataFrame> {
        let state = context.state();
        let plan = state.statement_to_plan(self.parsed).await.map_err(|error| explain(self.sql, &error))?;
        // A query can still hide a write, as SELECT INTO does.
        let nothing_else = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
        nothing_else.verify_plan(&plan).map_err(|_| Error::statement(READ_ONLY))?;
        Ok(DataFrame::new(state, plan))
    }
}

fn only_reads(statement: &Parsed) -> bool {
    match statement {
        Parsed::Explain(explain) => only_reads(&explain.statement),
        Parsed::Statement(sql) => matches!(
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
    let names = || Table::public().map(Table::name).chain(VIEWS).collect::<Vec<_>>().join(", ");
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
