//! Every envelope that is read without being configured.

use super::cluster::ClusterName::{self, LogGroup, ResourceId};
use super::eks::is_other_stream;
use super::envelope::Content::{
    AnyValue, Base64, Batch, ContainerLine, Event, LikelyBase64, LogEntry, Next, OtherLog, Record, Rows, Within,
};
use super::envelope::{Condition, Envelope, delivered, exported};
use super::schemas::{AKS_AUDIT, OCSF};
use crate::loss::Loss::{CutByAzure, CutByCloudWatch};
use crate::native::Fields;

/// The first row whose marker a record has says how to open it.
pub(crate) static ENVELOPES: &[Envelope] = &[
    // Logs Insights, Splunk and Sumo Logic. The whole text comes before the fields that they have extracted from it.
    exported("@message", Record).named(LogGroup).unless(NOT_EKS).cut_by(CutByCloudWatch),
    exported("_raw", Record),
    // Alibaba's Log Service and Panther add fields to the event, as shippers and OpenShift's forwarder do.
    exported("__time__", Next),
    exported("p_log_type", Next),
    delivered("auditID", Event(&Fields::NATIVE)).named(OPENSHIFT_CLUSTER),
    delivered("log_type", Next).named(OPENSHIFT_CLUSTER).unless(NOT_OPENSHIFT),
    // EKS: a subscription filter, `filter-log-events`, Lambda, and Security Lake's schema.
    delivered("logEvents", Within(&["logEvents", "message"])).named(LogGroup).unless(NOT_EKS).cut_by(CutByCloudWatch),
    delivered("logStreamName", Within(&["message"])).unless(NOT_EKS).cut_by(CutByCloudWatch),
    delivered("awslogs.data", Base64),
    exported("class_uid", Event(&OCSF))
        .named(OCSF_CLUSTER)
        .unless(&[("class_uid", |class| class.parse() != Ok(6003.0))]),
    // GKE: Cloud Logging, and its BigQuery sink.
    delivered("protoPayload", LogEntry).named(GKE_CLUSTER),
    exported("protopayload_auditlog", LogEntry).named(GKE_CLUSTER),
    delivered("logName", OtherLog),
    // AKS: Event Hubs or a storage account, a metric among them, and the tables of Log Analytics.
    delivered("properties.log", Record).named(ResourceId).unless(NOT_AKS).cut_by(CutByAzure),
    delivered("timeGrain", OtherLog),
    exported("log_s", Record).named(ResourceId).unless(NOT_AKS).cut_by(CutByAzure),
    exported("AuditId", Event(&AKS_AUDIT)).named(ResourceId),
    // OTLP: an item of `resourceLogs`, and the kinds of body.
    delivered("scopeLogs", Within(&["scopeLogs", "logRecords", "body"])).named(OTLP_CLUSTER).unless(NOT_OTLP),
    delivered("stringValue", Record),
    delivered("bytesValue", Base64),
    delivered("kvlistValue", AnyValue),
    // Wazuh's alerts and archives. Their `data` has the event too, but with every value made a string.
    exported("full_log", Record).unless(NOT_WAZUH),
    // Elasticsearch, Elastic Agent, Datadog, and Splunk's JSON export.
    exported("_source", Record),
    delivered("kubernetes.audit", Record),
    exported("attributes.auditID", Within(&["attributes"])),
    exported("result._raw", Within(&["result"])),
    // One of the messages that Sumo Logic's search answers with.
    exported("map._raw", Within(&["map"])),
    // Fluent Bit's usual `merge_log_key`; Pub/Sub; Vector, Fluentd, Filebeat and `get-log-events`.
    delivered("log_processed", Record),
    exported("message.data", Base64),
    delivered("message", Record),
    // Docker and Fluent Bit. Filebeat has a `log` too, so this comes after `message`.
    delivered("log", ContainerLine),
    // Loki, and Splunk's event collector.
    exported("line", Record),
    delivered("sourcetype", Within(&["event"])),
    delivered("items", Batch),            // An EventList
    delivered("records", Batch),          // Event Hubs and Firehose
    delivered("events", Batch),           // `aws logs`
    delivered("results", Batch),          // Logs Insights and Splunk
    delivered("messages", Batch),         // Sumo Logic
    delivered("entries", Batch),          // Cloud Logging
    delivered("resourceLogs", Batch),     // OTLP
    delivered("receivedMessages", Batch), // Pub/Sub
    delivered("hits.hits", Batch),        // Elasticsearch
    delivered("data.result", Batch),      // Loki's streams
    delivered("values", Batch),           // A stream's entries
    delivered("tables", Batch),           // Log Analytics' API
    exported("columns", Rows("columns")), // One of those tables
    exported("rows", Rows("fields")),     // Splunk's `json_rows`
    // A row that was exported without the field that holds its event.
    exported("@ptr", Within(&["@message"])),
    exported("preview", Within(&["result", "_raw"])),
    exported("map._messagetime", Within(&["map", "_raw"])),
    delivered("data.auditID", Within(&["full_log"])),
    // Splunk's last row, and Wazuh's alerts about anything else.
    delivered("lastrow", OtherLog),
    delivered("manager.name", OtherLog),
    // Firehose to HTTP, and a Pub/Sub message by itself.
    delivered("data", LikelyBase64),
];

/// The members that are parsed in the same pass as their record, because they are always looked into.
pub(super) fn is_nested(key: &str) -> bool {
    matches!(
        key,
        "logEvents"
            | "records"
            | "properties"
            | "protoPayload"
            | "protopayload_auditlog"
            | "authenticationInfo"
            | "requestMetadata"
            | "operation"
            | "resource"
            | "labels"
            | "_source"
            | "result"
    )
}

const NOT_EKS: &[Condition] = &[
    ("messageType", |kind| kind == "CONTROL_MESSAGE"),
    ("logStream", is_other_stream),
    ("logStreamName", is_other_stream),
    ("@logStream", is_other_stream),
];
const NOT_AKS: &[Condition] = &[("category", is_other_category), ("Category", is_other_category)];
const NOT_OPENSHIFT: &[Condition] =
    &[("log_type", is_other_log_type), ("log_source", is_other_log_source), ("audit.linux", |_| true)];
const NOT_WAZUH: &[Condition] = &[("full_log", |log| !log.contains("auditID") && !log.contains("audit.k8s.io"))];
const NOT_OTLP: &[Condition] = &[
    ("resource.attributes.openshift.log.type.stringValue", is_other_log_type),
    ("resource.attributes.log_type.stringValue", is_other_log_type),
    ("resource.attributes.openshift.log.source.stringValue", is_other_log_source),
    ("resource.attributes.log_source.stringValue", is_other_log_source),
];

fn is_other_category(category: &str) -> bool {
    !category.starts_with("kube-audit")
}

fn is_other_log_type(log_type: &str) -> bool {
    matches!(log_type, "application" | "infrastructure")
}

fn is_other_log_source(log_source: &str) -> bool {
    matches!(log_source, "auditd" | "ovn")
}

const GKE_CLUSTER: ClusterName =
    ClusterName::Fields(&[&["resource.labels.project_id", "resource.labels.location", "resource.labels.cluster_name"]]);
const OCSF_CLUSTER: ClusterName =
    ClusterName::Fields(&[&["cloud.account.uid", "unmapped.eks_cluster_name"], &["unmapped.eks_cluster_name"]]);
const OPENSHIFT_CLUSTER: ClusterName = ClusterName::Fields(&[&["openshift.cluster_id"]]);
const OTLP_CLUSTER: ClusterName = ClusterName::Fields(&[
    &["resource.attributes.openshift.cluster.uid.stringValue"],
    &["resource.attributes.openshift.cluster_id.stringValue"],
    &["resource.attributes.k8s.cluster.name.stringValue"],
]);
