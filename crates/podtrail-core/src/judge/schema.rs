//! The lake's tables and their columns. A release may add nullable columns at the end, and nothing else.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};

/// A table of the lake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Table {
    /// One row per check, object revision or event, and subject.
    Findings,
    /// One row per step in the life of a pod or workload.
    Revisions,
    /// One row per record that could not be read.
    Rejects,
}

impl Table {
    /// Every table.
    pub const ALL: &[Self] = &[Self::Findings, Self::Revisions, Self::Rejects];

    /// Its name in SQL and its folder in the lake.
    pub fn name(self) -> &'static str {
        match self {
            Self::Findings => "findings",
            Self::Revisions => "revisions",
            Self::Rejects => "rejects",
        }
    }

    /// Its columns.
    pub fn schema(self) -> SchemaRef {
        static SCHEMAS: LazyLock<[SchemaRef; 3]> =
            LazyLock::new(|| [findings(), revisions(), rejects()].map(|fields| Arc::new(Schema::new(fields))));
        SCHEMAS[self as usize].clone()
    }
}

fn time() -> Field {
    Field::new("time", DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())), true)
}

fn text(name: &str) -> Field {
    Field::new(name, DataType::Utf8, true)
}

fn map(name: &str) -> Field {
    Field::new_map(name, "key_value", Field::new("key", DataType::Utf8, false), text("value"), false, true)
}

fn shared() -> Vec<Field> {
    let mut fields = vec![time()];
    fields.extend(["cluster", "audit_id", "verb", "api_group", "resource", "kind", "namespace", "name"].map(text));
    fields.extend(["uid", "workload_kind", "workload_name", "user", "impersonator", "origin_user"].map(text));
    fields.extend([text("evidence"), map("labels"), map("namespace_labels")]);
    fields.extend(["kubernetes_version", "podtrail_version", "revision_id", "template_id", "object_id"].map(text));
    fields.push(Field::new("sequence", DataType::Int64, true));
    fields
}

fn findings() -> Vec<Field> {
    let mut fields = shared();
    fields.extend(["finding_id", "check_id", "severity", "certainty", "outcome"].map(text));
    fields.push(Field::new("status_code", DataType::Int32, true));
    fields.extend(["container", "field", "value", "message", "exception_id"].map(text));
    fields
}

pub(super) fn mutation() -> Fields {
    ["source", "name", "container", "field"].map(text).into_iter().collect()
}

fn revisions() -> Vec<Field> {
    let amounts = ["cpu_request_millis", "cpu_limit_millis", "memory_request_bytes", "memory_limit_bytes"];
    let mut fields = shared();
    fields.extend(["change", "spec", "qos_class"].map(text));
    fields.extend(amounts.map(|name| Field::new(name, DataType::Int64, true)));
    fields.extend([Field::new_list("images", text("element"), true), text("node")]);
    fields.push(Field::new_list("mutations", Field::new("element", DataType::Struct(mutation()), true), true));
    fields.push(text("certainty"));
    fields
}

fn rejects() -> Vec<Field> {
    let mut fields = vec![time()];
    fields.extend(["cluster", "source", "position", "reason"].map(text));
    fields.push(Field::new("raw", DataType::Binary, true));
    fields
}
