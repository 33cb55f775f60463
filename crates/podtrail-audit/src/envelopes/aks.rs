//! AKS: diagnostic records from Event Hubs or a storage account, and rows of Log Analytics tables.

use std::borrow::Cow;

use crate::json::{self, Json, Object};
use crate::unwrap::{Outcome, Unwrapper};
use crate::{Record, native};

/// The columns of AKSAudit and AKSAuditAdmin, and the event's names for them.
const COLUMNS: &[(&str, &str)] = &[
    ("AuditId", "auditID"),
    ("Level", "level"),
    ("Stage", "stage"),
    ("RequestUri", "requestURI"),
    ("Verb", "verb"),
    ("UserAgent", "userAgent"),
    ("RequestObject", "requestObject"),
    ("ResponseObject", "responseObject"),
    ("RequestReceivedTime", "requestReceivedTimestamp"),
    ("StageReceivedTime", "stageTimestamp"),
];
/// Likewise, for the columns that some exports give as JSON text.
const DYNAMIC_COLUMNS: &[(&str, &str)] = &[
    ("User", "user"),
    ("SourceIps", "sourceIPs"),
    ("ObjectRef", "objectRef"),
    ("ResponseStatus", "responseStatus"),
    ("Annotations", "annotations"),
];

fn name_cluster(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>) {
    let id =
        ["resourceId", "_ResourceId", "ResourceId"].iter().find_map(|field| record.text(field)).unwrap_or_default();
    // /subscriptions/S/resourceGroups/G/providers/Microsoft.ContainerService/managedClusters/NAME
    if let ["", _, subscription, _, group, _, _, _, name] = id.split('/').collect::<Vec<_>>()[..] {
        unwrapper.name_cluster(&[subscription, group, name]);
    }
}

fn log(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>, category: &str, log: Json<'_>) -> Outcome {
    name_cluster(unwrapper, record);
    match record.text(category) {
        Some(category) if !category.starts_with("kube-audit") => unwrapper.emit(Record::Foreign),
        _ => unwrapper.value(log),
    }
    Ok(())
}

/// A record from Event Hubs or a storage account.
pub(super) fn diagnostic(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>, text: Json<'_>) -> Outcome {
    log(unwrapper, record, "category", text)
}

/// A platform metric, which diagnostic settings can send along with the logs.
pub(super) fn metric(unwrapper: &mut Unwrapper<'_>, _: &Object<'_>, _: Json<'_>) -> Outcome {
    unwrapper.emit(Record::Foreign);
    Ok(())
}

/// A row of AzureDiagnostics.
pub(super) fn diagnostics_row(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>, text: Json<'_>) -> Outcome {
    log(unwrapper, record, "Category", text)
}

/// A row of AKSAudit or AKSAuditAdmin.
pub(super) fn audit_row(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>, _: Json<'_>) -> Outcome {
    name_cluster(unwrapper, record);
    // The Azure CLI prints an empty column as "None".
    let column = |name| record.get(name).filter(|value| !matches!(value.raw(), r#""""# | r#""None""#));
    let mut members = Vec::new();
    for (name, field) in COLUMNS {
        members.extend(column(name).map(|value| format!(r#""{field}":{}"#, value.raw())));
    }
    for (name, field) in DYNAMIC_COLUMNS {
        let Some(value) = column(name) else { continue };
        let value = value.text().unwrap_or(Cow::Borrowed(value.raw()));
        if !json::is_well_formed(value.as_bytes()) {
            return Err(format!("the row's {name} is not valid JSON"));
        }
        members.push(format!(r#""{field}":{value}"#));
    }
    unwrapper.emit(native::read(&format!("{{{}}}", members.join(",")), unwrapper.options.filter)?);
    Ok(())
}
