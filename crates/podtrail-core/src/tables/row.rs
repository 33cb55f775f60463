//! Reading the cells of the tables' rows.

use arrow::array::{Array, AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Int32Type, Int64Type, TimestampMicrosecondType};
use chrono::{DateTime, SecondsFormat, Utc};
use podtrail_checks::Severity;
use podtrail_kube::Labels;
use podtrail_state::Change;
use serde_json::{Map, Value};

use super::schema::Table;

/// One row of a batch. A column that the batch lacks is null.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    batch: &'a RecordBatch,
    index: usize,
}

impl<'a> Row<'a> {
    /// Every row of a batch.
    pub fn all(batch: &'a RecordBatch) -> impl Iterator<Item = Self> {
        (0..batch.num_rows()).map(move |index| Self { batch, index })
    }

    /// The value in a column.
    pub fn cell(self, name: &str) -> Cell<'a> {
        Cell::new(self.batch.column_by_name(name).map(AsRef::as_ref), self.index)
    }

    /// A column of text. Null is the empty string.
    pub fn text(self, name: &str) -> &'a str {
        self.cell(name).text()
    }

    /// A column of times. Null is 1970.
    pub fn time(self, name: &str) -> DateTime<Utc> {
        self.cell(name).time().unwrap_or_default()
    }

    /// A column of labels or annotations.
    pub fn labels(self, name: &str) -> Option<Labels> {
        self.cell(name).pairs().map(Iterator::collect)
    }

    /// Any column, as `podtrail query --format json` prints it.
    pub fn json(self, name: &str) -> Value {
        self.cell(name).json()
    }

    /// The columns of `table`, in their order, with this row's values.
    pub fn json_as(self, table: Table) -> Map<String, Value> {
        table.schema().fields().iter().map(|field| (field.name().clone(), self.json(field.name()))).collect()
    }
}

/// The named cells of each row. It looks each name up once, which matters for tables of millions of rows.
pub fn cells<'a, const N: usize>(
    batch: &'a RecordBatch,
    names: [&str; N],
) -> impl Iterator<Item = [Cell<'a>; N]> + use<'a, N> {
    let first = names.map(|name| Row { batch, index: 0 }.cell(name));
    (0..batch.num_rows()).map(move |index| first.map(|cell| Cell { index, ..cell }))
}

/// One value of a row.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    column: Option<&'a dyn Array>,
    /// The same column, if it is of the type that most cells are.
    views: Option<&'a StringViewArray>,
    index: usize,
}

impl<'a> Cell<'a> {
    fn new(column: Option<&'a dyn Array>, index: usize) -> Self {
        Self { column, views: column.and_then(|column| column.as_string_view_opt()), index }
    }

    fn present(self) -> Option<&'a dyn Array> {
        self.column.filter(|column| column.is_valid(self.index))
    }

    /// Null is the empty string, which the lake never stores.
    #[inline]
    pub fn text(self) -> &'a str {
        match self.views {
            Some(views) if views.is_valid(self.index) => views.value(self.index),
            _ => self.present().and_then(|it| it.as_string_opt::<i32>()).map_or("", |texts| texts.value(self.index)),
        }
    }

    /// Null is None.
    pub fn optional_text<T: From<&'a str>>(self) -> Option<T> {
        Some(self.text()).filter(|text| !text.is_empty()).map(T::from)
    }

    /// The column `severity`.
    pub fn severity(self) -> Severity {
        self.text().parse().unwrap_or(Severity::Info)
    }

    /// The column `change`. A value of a later release counts as an observation.
    pub fn change(self) -> Change {
        self.text().parse().unwrap_or(Change::Observed)
    }

    /// Null has no bytes.
    pub(crate) fn bytes(self) -> &'a [u8] {
        self.present().map_or(&[], |column| column.as_binary::<i32>().value(self.index))
    }

    /// A 64-bit number.
    pub fn number(self) -> Option<i64> {
        Some(self.present()?.as_primitive_opt::<Int64Type>()?.value(self.index))
    }

    /// A time, in microseconds since 1970.
    pub fn micros(self) -> Option<i64> {
        Some(self.present()?.as_primitive_opt::<TimestampMicrosecondType>()?.value(self.index))
    }

    /// A time.
    pub fn time(self) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp_micros(self.micros()?)
    }

    /// The items of a list of texts. Null has none.
    pub fn texts(self) -> impl Iterator<Item = &'a str> {
        let lists = self.present().and_then(|column| column.as_list_opt::<i32>());
        lists.into_iter().flat_map(move |lists| {
            let (items, offsets) = (lists.values().as_string::<i32>(), lists.offsets());
            (offsets[self.index]..offsets[self.index + 1]).map(|item| items.value(item as usize))
        })
    }

    /// The keys and values of a map.
    pub fn pairs(self) -> Option<impl Iterator<Item = (&'a str, &'a str)>> {
        let maps = self.present()?.as_map_opt()?;
        let (keys, values) = (maps.keys().as_string::<i32>(), maps.values().as_string::<i32>());
        let entries = maps.offsets()[self.index] as usize..maps.offsets()[self.index + 1] as usize;
        Some(entries.map(|entry| (keys.value(entry), values.value(entry))))
    }

    /// The value of one key in a map.
    pub fn label(self, wanted: &str) -> Option<&'a str> {
        self.pairs()?.find(|(key, _)| *key == wanted).map(|(_, value)| value)
    }

    /// Replaces `known` with these labels, unless the cell is null. Equal labels cost no allocation.
    pub fn update(self, known: &mut Option<Labels>) {
        if self.pairs().is_some_and(|pairs| known.as_ref().is_none_or(|known| !pairs.eq(known.iter()))) {
            *known = self.pairs().map(Iterator::collect);
        }
    }

    fn json(self) -> Value {
        let Some(column) = self.present() else { return Value::Null };
        let at = |column: &dyn Array, index| Cell::new(Some(column), index).json();
        match column.data_type() {
            DataType::Utf8 | DataType::Utf8View => self.text().into(),
            DataType::Boolean => column.as_boolean().value(self.index).into(),
            DataType::Int32 => column.as_primitive::<Int32Type>().value(self.index).into(),
            DataType::Int64 => self.number().into(),
            DataType::Timestamp(..) => self.time().map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true)).into(),
            DataType::Map(..) => self.pairs().into_iter().flatten().collect(),
            DataType::List(_) => {
                let items = column.as_list::<i32>().value(self.index);
                (0..items.len()).map(|item| at(&items, item)).collect()
            }
            DataType::Struct(fields) => {
                let members = fields.iter().zip(column.as_struct().columns());
                members.map(|(field, member)| (field.name().clone(), at(member, self.index))).collect()
            }
            _ => Value::Null,
        }
    }
}
