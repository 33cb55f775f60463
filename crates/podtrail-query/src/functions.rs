//! SQL functions for podtrail's own columns.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int32Array, ListBuilder, StringArray, StringBuilder};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use podtrail_checks::Severity;
use serde_json::Value;

pub(crate) fn all() -> [ScalarUDF; 3] {
    [
        on_text("severity_rank", 1, DataType::Int32, severity_rank),
        on_text("json_text", 2, DataType::Utf8, json_text),
        on_text("json_items", 2, DataType::new_list(DataType::Utf8, true), json_items),
    ]
}

fn on_text(name: &str, arity: usize, gives: DataType, body: fn(&[ArrayRef]) -> ArrayRef) -> ScalarUDF {
    let call = move |arguments: &[ColumnarValue]| Ok(body(&ColumnarValue::values_to_arrays(arguments)?).into());
    create_udf(name, vec![DataType::Utf8; arity], gives, Volatility::Immutable, Arc::new(call))
}

/// 0 for `info` up to 4 for `critical`.
fn severity_rank(arguments: &[ArrayRef]) -> ArrayRef {
    let rank = |name: Option<&str>| Some(name?.parse::<Severity>().ok()? as i32);
    Arc::new(arguments[0].as_string::<i32>().iter().map(rank).collect::<Int32Array>())
}

/// The value at a JSON pointer.
fn json_text(arguments: &[ArrayRef]) -> ArrayRef {
    Arc::new(pointed(arguments).map(|value| text(value?)).collect::<StringArray>())
}

/// The items of the array at a JSON pointer.
fn json_items(arguments: &[ArrayRef]) -> ArrayRef {
    let mut lists = ListBuilder::new(StringBuilder::new());
    for value in pointed(arguments) {
        match value {
            Some(Value::Array(items)) => lists.append_value(items.into_iter().map(text)),
            _ => lists.append_null(),
        }
    }
    Arc::new(lists.finish())
}

fn pointed(arguments: &[ArrayRef]) -> impl Iterator<Item = Option<Value>> {
    let pairs = arguments[0].as_string::<i32>().iter().zip(arguments[1].as_string::<i32>());
    pairs.map(|(json, pointer)| serde_json::from_str::<Value>(json?).ok()?.pointer_mut(pointer?).map(Value::take))
}

/// A string as it is, and anything else as JSON.
fn text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}
