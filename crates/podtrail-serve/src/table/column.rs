//! The description of a table and its columns.

use std::borrow::Cow;

use chrono::{DateTime, Utc};
use podtrail_checks::Severity;
use serde::Serialize;
use strum::VariantArray;

use crate::text::{LONGEST, clip, minute};

pub(crate) struct Table<'a, R> {
    /// Its path on the site, and its section in a file.
    pub(crate) id: &'static str,
    /// What it counts.
    pub(crate) noun: &'static str,
    pub(crate) columns: Vec<Column<R>>,
    /// In the order that holds until a reader sorts them.
    pub(crate) rows: Vec<&'a R>,
}

/// The first column opens its row, and the one with the key `id` names it.
pub(crate) struct Column<R> {
    pub(super) look: Look,
    pub(super) value: fn(&R) -> Value<'_>,
    /// Where the value leads on the site.
    pub(super) link: Option<fn(&R) -> String>,
}

/// All of a column that does not depend on its rows.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Look {
    pub(super) key: &'static str,
    pub(super) title: &'static str,
    pub(super) place: Place,
    pub(super) kind: Kind,
    /// Whether it has a list to choose from. Choosing a severity chooses the worse ones too.
    pub(super) choice: bool,
    /// Values that can be chosen even if no row has them.
    #[serde(skip)]
    pub(super) known: &'static [&'static str],
    /// The value that is chosen at first, if not all.
    pub(super) initial: &'static str,
    /// Whether it says how many of the table's noun a row stands for.
    pub(super) weight: bool,
}

/// Where a column is shown.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Place {
    Cell,
    /// A cell on a wide screen, and in the opened row.
    Minor,
    /// A badge in the cell before it, unless it is empty or as chosen at first.
    Flag,
    /// A second line in the cell before it.
    Under,
    /// In the opened row, unless it is empty.
    Detail,
    /// Nowhere. It is there to be chosen from.
    Hidden,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    Name,
    /// Sentences, which get a wide cell.
    Long,
    /// Text of our own, in which `this` is code. A search passes it over.
    Prose,
    Code,
    Number,
    Time,
    Severity,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Value<'a> {
    Text(Cow<'a, str>),
    Number(u64),
    Time(DateTime<Utc>),
    Severity(Severity),
}

impl<'a> Value<'a> {
    pub(super) fn text(&self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string().into(),
            Self::Time(time) => minute(time).into(),
            Self::Severity(severity) => <&str>::from(severity).into(),
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(clip(text, LONGEST))
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(clip(&text, LONGEST).into_owned().into())
    }
}

impl<R> Column<R> {
    pub(crate) fn new(key: &'static str, title: &'static str, place: Place, value: fn(&R) -> Value<'_>) -> Self {
        let look = Look { key, title, place, kind: Kind::Name, choice: false, known: &[], initial: "", weight: false };
        Self { look, value, link: None }
    }

    pub(crate) fn kind(mut self, kind: Kind) -> Self {
        self.look.kind = kind;
        self
    }

    /// Gives it a list to choose from, which has its rows' values.
    pub(crate) fn chosen(mut self) -> Self {
        self.look.choice = true;
        self
    }

    /// Gives it a list of these values, with `initial` chosen at first.
    pub(crate) fn among(mut self, known: &'static [&'static str], initial: &'static str) -> Self {
        (self.look.known, self.look.initial) = (known, initial);
        self.chosen()
    }

    pub(crate) fn weight(mut self) -> Self {
        self.look.weight = true;
        self.kind(Kind::Number)
    }

    pub(crate) fn linked(self, link: fn(&R) -> String) -> Self {
        Self { link: Some(link), ..self }
    }

    /// The values that can be chosen whatever the rows have.
    pub(super) fn known_values<'a>(&self) -> Vec<Value<'a>> {
        match self.look.kind {
            Kind::Severity => Severity::VARIANTS.iter().copied().map(Value::Severity).collect(),
            _ => self.look.known.iter().map(|&text| text.into()).collect(),
        }
    }
}

impl<R> Table<'_, R> {
    /// How many of its noun some rows stand for.
    pub(super) fn count(&self, rows: &[&R]) -> u64 {
        let Some(weights) = self.columns.iter().find(|column| column.look.weight) else { return rows.len() as u64 };
        rows.iter().map(|row| if let Value::Number(weight) = (weights.value)(row) { weight } else { 1 }).sum()
    }
}

impl Look {
    pub(super) fn is_cell(&self) -> bool {
        matches!(self.place, Place::Cell | Place::Minor)
    }

    /// What the script and the style sheet know it by.
    pub(super) fn class(&self) -> String {
        format!("{}{}", self.kind, if self.place == Place::Minor { " minor" } else { "" })
    }
}
