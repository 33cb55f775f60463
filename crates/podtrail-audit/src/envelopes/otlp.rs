//! OTLP JSON, when a collector has parsed the event into a log record's body.

use serde_json::{Map, Value};

use crate::fault::Fault;
use crate::json::{self, Json};

/// The JSON text that an `AnyValue` stands for.
pub(crate) fn to_json(any: &Json<'_>) -> Result<String, Fault> {
    Ok(plain(&json::editable(any.to_string().as_bytes())?).to_string())
}

fn plain(any: &Value) -> Value {
    let Some((kind, value)) = any.as_object().and_then(|any| any.iter().next()) else { return Value::Null };
    let values = value["values"].as_array().into_iter().flatten();
    match kind.as_str() {
        "arrayValue" => values.map(plain).collect(),
        "kvlistValue" => {
            let member = |pair: &Value| (pair["key"].as_str().unwrap_or_default().to_owned(), plain(&pair["value"]));
            values.map(member).collect::<Map<_, _>>().into()
        }
        "intValue" => {
            value.as_str().and_then(|digits| digits.parse::<i64>().ok()).map_or_else(|| value.clone(), Value::from)
        }
        _ => value.clone(),
    }
}
