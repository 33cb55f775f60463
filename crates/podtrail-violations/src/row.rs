//! Choosing the columns and the rows of the lake's tables.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
pub use podtrail_core::Row;
use podtrail_core::Table;
pub(crate) use podtrail_core::{Cell, cells};

/// Those of the named columns that `table` has. Text is read as views, which copy nothing out of a file's dictionary.
pub fn columns(table: Table, names: &[&str]) -> SchemaRef {
    let as_view = |field: &Arc<Field>| match field.data_type() {
        DataType::Utf8 => Arc::new(Field::new(field.name(), DataType::Utf8View, true)),
        _ => field.clone(),
    };
    let schema = table.schema();
    let fields = schema.fields().iter().filter(|field| names.contains(&field.name().as_str()));
    Arc::new(Schema::new(fields.map(as_view).collect::<Vec<_>>()))
}

/// Every column of a table, with text as views.
pub fn all_columns(table: Table) -> SchemaRef {
    columns(table, &Vec::from_iter(table.schema().fields().iter().map(|field| field.name().as_str())))
}

/// Which rows pass a test of their named cells.
pub(crate) fn passing<const N: usize>(
    batch: &RecordBatch,
    names: [&str; N],
    test: impl Fn([Cell<'_>; N]) -> bool,
) -> BooleanArray {
    cells(batch, names).map(test).collect::<Vec<_>>().into()
}
