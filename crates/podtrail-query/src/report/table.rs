//! A table that the page's script filters, sorts and shows a page at a time.
//!
//! Its rows travel as compressed JSON. A column is its distinct values in order and each row's index among them, so
//! the script compares only numbers, and knows nothing of what a column means.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::BufWriter;

use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use podtrail_checks::Severity;
use serde::Serialize;

use super::text::{counted, number};

/// How many rows a reader without JavaScript gets.
const PLAIN_ROWS: usize = 100;

#[derive(Template)]
#[template(path = "table.html", whitespace = "minimize")]
pub(super) struct Table {
    /// Its section's ID, and what its keys in the page's address begin with.
    id: &'static str,
    /// What it counts.
    noun: &'static str,
    /// How many of those there are, whether its rows have them all or not.
    pub(super) total: u64,
    columns: Vec<Column>,
}

#[derive(Serialize)]
pub(super) struct Column {
    key: &'static str,
    title: &'static str,
    place: Place,
    kind: Kind,
    choice: Option<Choice>,
    /// The value that is chosen at first, if not all.
    initial: &'static str,
    searched: bool,
    /// Whether it says how many of the table's noun a row stands for.
    weight: bool,
    values: Vec<String>,
    rows: Vec<u32>,
}

/// Where a column is shown. The first column opens its row, and the one with the key `id` names it.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Place {
    Cell,
    /// A cell on a wide screen, and in the opened row.
    Minor,
    /// Within the cell before it, unless it is empty or as chosen at first.
    Flag,
    /// In the opened row, unless it is empty.
    Detail,
    /// Nowhere. It is there to be chosen from.
    Hidden,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Name,
    /// Sentences, which get a wide cell.
    Long,
    /// Text of our own, in which `this` is code.
    Prose,
    Code,
    Number,
    Time,
    Severity,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Choice {
    Exactly,
    AtLeast,
}

impl Column {
    pub(super) fn new<V: Ord + Display>(
        key: &'static str,
        title: &'static str,
        place: Place,
        rows: impl Iterator<Item = V>,
    ) -> Self {
        Self::among([], key, title, place, rows)
    }

    /// With `known` values, which can be chosen even if no row has them.
    pub(super) fn among<V: Ord + Display>(
        known: impl IntoIterator<Item = V>,
        key: &'static str,
        title: &'static str,
        place: Place,
        rows: impl Iterator<Item = V>,
    ) -> Self {
        let (known, rows): (Vec<_>, Vec<_>) = (known.into_iter().collect(), rows.collect());
        let values = Vec::from_iter(known.iter().chain(&rows).collect::<BTreeSet<_>>());
        let rows = rows.iter().map(|row| values.partition_point(|&value| value < row) as u32).collect();
        let values = values.iter().map(ToString::to_string).collect();
        Self {
            key,
            title,
            place,
            kind: Kind::Name,
            choice: None,
            initial: "",
            searched: false,
            weight: false,
            values,
            rows,
        }
    }

    pub(super) fn severity(rows: impl Iterator<Item = Severity>) -> Self {
        let column = Self::among(Severity::ALL, "severity", "Severity", Place::Cell, rows);
        Self { kind: Kind::Severity, choice: Some(Choice::AtLeast), ..column }
    }

    pub(super) fn kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// Gives it a list to choose from.
    pub(super) fn chosen(self) -> Self {
        Self { choice: Some(Choice::Exactly), ..self }
    }

    pub(super) fn initially(self, initial: &'static str) -> Self {
        Self { initial, ..self.chosen() }
    }

    pub(super) fn searched(self) -> Self {
        Self { searched: true, ..self }
    }

    pub(super) fn weight(self) -> Self {
        Self { weight: true, ..self.kind(Kind::Number) }
    }

    fn value(&self, row: usize) -> &str {
        &self.values[self.rows[row] as usize]
    }

    fn is_cell(&self) -> bool {
        matches!(self.place, Place::Cell | Place::Minor)
    }

    /// What the script and the style sheet know it by.
    fn class(&self) -> String {
        let kind = serde_json::json!(self.kind);
        format!("{}{}", kind.as_str().unwrap_or_default(), if self.place == Place::Minor { " minor" } else { "" })
    }
}

impl Table {
    pub(super) fn new(id: &'static str, noun: &'static str, total: u64, columns: Vec<Column>) -> Self {
        Self { id, noun, total, columns }
    }

    fn len(&self) -> usize {
        self.columns.first().map_or(0, |column| column.rows.len())
    }

    /// How many of its noun its rows have.
    fn listed(&self) -> u64 {
        let Some(weights) = self.columns.iter().find(|column| column.weight) else { return self.len() as u64 };
        (0..self.len()).filter_map(|row| weights.value(row).parse::<u64>().ok()).sum()
    }

    /// Each of the first rows, as the titles and values of what it shows.
    fn plain_rows(&self) -> Vec<Vec<(&str, &str)>> {
        let shown = |row| {
            let all = self.columns.iter().filter(|column| column.place != Place::Hidden && column.key != "id");
            all.map(|column| (column.title, column.value(row))).filter(|(_, value)| !value.is_empty()).collect()
        };
        (0..self.len().min(PLAIN_ROWS)).map(shown).collect()
    }

    fn packed(&self) -> std::io::Result<String> {
        let mut packed = BufWriter::new(GzEncoder::new(Vec::new(), Compression::new(4)));
        serde_json::to_writer(&mut packed, &self.columns)?;
        Ok(STANDARD.encode(packed.into_inner().map_err(|error| error.into_error())?.finish()?))
    }
}

/// The address of a table with these values chosen, and `q` typed into its search box.
pub(super) fn link(table: &str, chosen: &[(&str, &str)]) -> String {
    let pairs = chosen.iter().map(|(key, value)| (format!("{table}.{key}"), value));
    format!("#{table}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
}

/// The columns that say where a row is, from each one's cluster, namespace and team.
pub(super) fn place_columns<'a>(
    clusters: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = [&'a str; 3]> + Clone,
) -> [Column; 3] {
    let part = |index: usize| rows.clone().map(move |row| row[index]);
    let mut cluster = Column::among(clusters, "cluster", "Cluster", Place::Cell, part(0));
    if cluster.values.len() == 1 {
        cluster.place = Place::Detail;
    }
    let has_teams = rows.clone().any(|[_, namespace, team]| namespace != team);
    let team = Column::new("team", "Team", if has_teams { Place::Detail } else { Place::Hidden }, part(2));
    let team = if has_teams { team.chosen().searched() } else { team };
    [cluster.chosen().searched(), Column::new("namespace", "Namespace", Place::Cell, part(1)).chosen().searched(), team]
}
