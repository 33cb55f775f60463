//! The values of a statement's `$name`s.
//!
//! A comment can give one a type and a default: `-- param at time = now`, or `-- param node text = null`.

use std::collections::BTreeSet;
use std::fmt;

use chrono::{DateTime, SecondsFormat, Utc};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::error::{Error, Result, nearest};

#[derive(Default)]
pub(crate) struct Parameter<'a> {
    name: &'a str,
    is_time: bool,
    default: Option<&'a str>,
}

pub(crate) fn declared(sql: &str) -> impl Iterator<Item = Parameter<'_>> {
    sql.lines().filter_map(|line| {
        let line = line.trim().strip_prefix("-- param ")?;
        let (head, default) = line.split_once('=').map_or((line, None), |(head, default)| (head, Some(default.trim())));
        let (name, kind) = head.trim().split_once(' ')?;
        Some(Parameter { name, is_time: kind.trim() == "time", default })
    })
}

/// Makes each `$name` one string or null. It is done to tokens, so a value is never read as SQL.
pub(crate) fn bind(
    sql: &str,
    tokens: &mut [TokenWithSpan],
    given: &[(String, String)],
    now: DateTime<Utc>,
) -> Result<()> {
    let used: BTreeSet<_> = tokens.iter().filter_map(|token| placeholder(&token.token)).map(str::to_owned).collect();
    for (index, (name, _)) in given.iter().enumerate() {
        if !used.contains(name) {
            let known = nearest(name, used);
            return Err(Error::statement(format!("the query has no parameter {name:?}. It has {known}")));
        }
        if given[..index].iter().any(|(earlier, _)| earlier == name) {
            return Err(Error::statement(format!("the parameter {name} is given twice")));
        }
    }
    for TokenWithSpan { token, .. } in tokens {
        let Some(name) = placeholder(token) else { continue };
        let parameter = declared(sql).find(|parameter| parameter.name == name);
        let value = given.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str());
        *token = parameter.unwrap_or(Parameter { name, ..Parameter::default() }).token(value, now)?;
    }
    Ok(())
}

fn placeholder(token: &Token) -> Option<&str> {
    match token {
        Token::Placeholder(text) => text.strip_prefix('$'),
        _ => None,
    }
}

impl Parameter<'_> {
    fn token(&self, given: Option<&str>, now: DateTime<Utc>) -> Result<Token> {
        let name = self.name;
        let text = match (given, self.default) {
            (Some(text), _) => text,
            (None, Some("null")) => return Ok(Token::make_keyword("NULL")),
            (None, Some(text)) => text,
            (None, None) => return Err(Error::statement(format!("the query needs --param {name}=VALUE"))),
        };
        if !self.is_time {
            return Ok(Token::SingleQuotedString(text.to_owned()));
        }
        let time = podtrail_core::parse_time(text, now)
            .map_err(|error| Error::statement(format!("{name}={text}: {error}")))?;
        Ok(Token::SingleQuotedString(time.to_rfc3339_opts(SecondsFormat::Micros, true)))
    }
}

impl fmt::Display for Parameter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.default {
            None => f.write_str(self.name),
            Some("null") => write!(f, "[{}]", self.name),
            Some(default) => write!(f, "[{}={default}]", self.name),
        }
    }
}
