//! OTLP JSON, in which each event is the body of a log record.

use serde_json::{Map, Value};

use super::openshift;
use crate::Record;
use crate::json::{self, Json, Object};
use crate::unwrap::{Outcome, Unwrapper};

fn objects<'a>(list: Option<Json<'a>>) -> Result<Vec<Object<'a>>, String> {
    let objects = list.map_or(Some(Vec::new()), |list| list.items()?.into_iter().map(Json::object).collect());
    objects.ok_or_else(|| "the record does not have the shape of OTLP logs".into())
}

/// One item of `resourceLogs`.
pub(super) fn resource_logs(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>, scopes: Json<'_>) -> Outcome {
    let attributes = objects(record.get("resource.attributes"))?;
    let attribute = |names: &[&str]| {
        let named = |name: &&str| attributes.iter().find(|attribute| attribute.word("key") == *name);
        names.iter().find_map(named).map(|attribute| attribute.word("value.stringValue")).unwrap_or_default()
    };
    unwrapper.name_cluster(&[&attribute(&["openshift.cluster.uid", "openshift.cluster_id", "k8s.cluster.name"])]);
    let (log_type, log_source) = (["openshift.log.type", "log_type"], ["openshift.log.source", "log_source"]);
    let other = openshift::is_other_log(&attribute(&log_type), &attribute(&log_source));
    for scope in objects(Some(scopes))? {
        for log in objects(scope.get("logRecords"))? {
            if other {
                unwrapper.emit(Record::Foreign);
            } else if let Err(reason) = body(unwrapper, &log) {
                unwrapper.reject(reason, log.raw().as_bytes());
            }
        }
    }
    Ok(())
}

fn body(unwrapper: &mut Unwrapper<'_>, log: &Object<'_>) -> Outcome {
    let body = log.get("body").and_then(Json::object).ok_or("the OTLP log record has no body")?;
    if let Some(text) = body.get("stringValue") {
        unwrapper.value(text);
    } else if let Some(bytes) = body.text("bytesValue") {
        unwrapper.base64(&bytes)?;
    } else {
        unwrapper.record(plain(&json::parse(body.raw().as_bytes())?).to_string().as_bytes());
    }
    Ok(())
}

/// The JSON that an OTLP `AnyValue` stands for, as when a collector has parsed the event.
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
