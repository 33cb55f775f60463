//! The cells of the lake's rows, and findings as JSON.

use std::io::{self, Write};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Int32Type, Int64Type, TimestampMicrosecondType};
use chrono::{DateTime, SecondsFormat, Utc};
use podtrail_core::Table;
use podtrail_kube::Labels;
use serde_json::{Map, Value};

use crate::terminal;

/// One row of a batch. A column that the batch lacks is null.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    batch: &'a RecordBatch,
    index: usize,
}

impl<'a> Row<'a> {
    pub(crate) fn all(batch: &'a RecordBatch) -> impl Iterator<Item = Self> {
        (0..batch.num_rows()).map(move |index| Self { batch, index })
    }

    fn column(self, name: &str) -> Option<&'a dyn Array> {
        self.batch.column_by_name(name).map(AsRef::as_ref).filter(|column: &&dyn Array| column.is_valid(self.index))
    }

    /// Empty for null.
    pub(crate) fn text(self, name: &str) -> &'a str {
        self.column(name).and_then(|column| column.as_string_opt::<i32>()).map_or("", |texts| texts.value(self.index))
    }

    pub(crate) fn time(self) -> DateTime<Utc> {
        self.column("time").map(|column| time(column, self.index)).unwrap_or_default()
    }

    pub(crate) fn json(self, name: &str) -> Value {
        self.column(name).map(|column| cell(column, self.index)).unwrap_or_default()
    }

    pub(crate) fn labels(self, name: &str) -> Option<Labels> {
        serde_json::from_value(self.json(name)).ok().flatten()
    }

    /// The columns of `findings`, in their order, with this row's values.
    pub(crate) fn as_finding(self) -> Map<String, Value> {
        Table::Findings.schema().fields().iter().map(|field| (field.name().clone(), self.json(field.name()))).collect()
    }
}

fn time(column: &dyn Array, index: usize) -> DateTime<Utc> {
    DateTime::from_timestamp_micros(column.as_primitive::<TimestampMicrosecondType>().value(index)).unwrap_or_default()
}

/// For the types that `findings` has.
fn cell(column: &dyn Array, index: usize) -> Value {
    match column.data_type() {
        _ if column.is_null(index) => Value::Null,
        DataType::Utf8 => column.as_string::<i32>().value(index).into(),
        DataType::Int32 => column.as_primitive::<Int32Type>().value(index).into(),
        DataType::Int64 => column.as_primitive::<Int64Type>().value(index).into(),
        DataType::Timestamp(..) => time(column, index).to_rfc3339_opts(SecondsFormat::AutoSi, true).into(),
        DataType::List(_) => {
            let items = column.as_list::<i32>().value(index);
            (0..items.len()).map(|item| cell(&items, item)).collect()
        }
        DataType::Map(..) => {
            let pairs = column.as_map().value(index);
            let keys = pairs.column(0).as_string::<i32>();
            (0..pairs.len()).map(|pair| (keys.value(pair), cell(pairs.column(1), pair))).collect()
        }
        _ => Value::Null,
    }
}

/// Sets a text column, in which the lake has null for nothing.
pub(crate) fn set(row: &mut Map<String, Value>, column: &str, text: &str) {
    row.insert(column.to_owned(), Some(text).filter(|text| !text.is_empty()).into());
}

/// One line of JSON that is safe for a terminal.
pub(crate) fn print(out: &mut impl Write, json: &impl serde::Serialize) -> io::Result<()> {
    writeln!(out, "{}", terminal::plain_json(serde_json::to_string(json)?))
}
