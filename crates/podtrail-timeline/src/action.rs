//! A row of the table `actions`.

use chrono::{DateTime, Utc};
use podtrail_core::Table;
use podtrail_violations::{Error, Row, View, names_kind};
use serde::{Deserialize, Serialize, Serializer};

use crate::filter::Filter;
use crate::selection::Selection;

const COLUMNS: [&str; 16] = [
    "audit_id",
    "user",
    "impersonator",
    "action",
    "api_group",
    "resource",
    "subresource",
    "kind",
    "name",
    "container",
    "command",
    "outcome",
    "status_code",
    "changes",
    "workload_labels",
    "namespace_labels",
];

/// One write or connection. Its fields are those of the table, and text that is null there is empty.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/reference/tables.md describes the columns")]
pub struct Action {
    pub time: DateTime<Utc>,
    pub cluster: String,
    pub audit_id: String,
    pub user: String,
    #[serde(serialize_with = "or_null")]
    pub impersonator: String,
    pub action: String,
    #[serde(serialize_with = "or_null")]
    pub api_group: String,
    pub resource: String,
    #[serde(serialize_with = "or_null")]
    pub subresource: String,
    #[serde(serialize_with = "or_null")]
    pub kind: String,
    #[serde(serialize_with = "or_null")]
    pub namespace: String,
    #[serde(serialize_with = "or_null")]
    pub name: String,
    #[serde(serialize_with = "or_null")]
    pub workload_kind: String,
    #[serde(serialize_with = "or_null")]
    pub workload_name: String,
    #[serde(serialize_with = "or_null")]
    pub team: String,
    #[serde(serialize_with = "or_null")]
    pub container: String,
    pub command: Vec<String>,
    #[serde(serialize_with = "or_null")]
    pub outcome: String,
    pub status_code: Option<i64>,
    pub changes: Vec<String>,
    /// What followed from it, such as `5 pods replaced`.
    pub consequences: Vec<String>,
}

fn or_null<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    Some(text).filter(|text| !text.is_empty()).serialize(serializer)
}

impl Action {
    pub(crate) async fn read_all(selection: &Selection<'_>) -> Result<Vec<Self>, Error> {
        let mut actions = Vec::new();
        selection.read(Table::Actions, &COLUMNS, |row| actions.push(Self::of(row, selection.view))).await?;
        actions.sort_by(|a, b| (a.time, &a.cluster, &a.audit_id).cmp(&(b.time, &b.cluster, &b.audit_id)));
        Ok(actions)
    }

    fn of(row: Row<'_>, view: View<'_>) -> Self {
        let text = |name| row.text(name).to_owned();
        let list = |name| Vec::deserialize(row.json(name)).unwrap_or_default();
        Self {
            time: row.time("time"),
            cluster: text("cluster"),
            audit_id: text("audit_id"),
            user: text("user"),
            impersonator: text("impersonator"),
            action: text("action"),
            api_group: text("api_group"),
            resource: text("resource"),
            subresource: text("subresource"),
            kind: text("kind"),
            namespace: text("namespace"),
            name: text("name"),
            workload_kind: text("workload_kind"),
            workload_name: text("workload_name"),
            team: view.team_of(row).to_owned(),
            container: text("container"),
            command: list("command"),
            outcome: text("outcome"),
            status_code: row.json("status_code").as_i64(),
            changes: list("changes"),
            consequences: Vec::new(),
        }
    }

    pub(crate) fn passes(&self, filter: &Filter) -> bool {
        let is_its_workload =
            |(kind, name): &(String, String)| names_kind(kind, &self.workload_kind) && *name == self.workload_name;
        self.time < filter.until
            && filter.scope.contains(&self.cluster, &self.namespace, &self.team)
            && filter.workload.as_ref().is_none_or(is_its_workload)
            && filter.pod.as_ref().is_none_or(|pod| self.kind == "Pod" && *pod == self.name)
            && filter.user.as_ref().is_none_or(|user| *user == self.user || *user == self.impersonator)
    }

    /// Such as `ci-bot (impersonated by admin)`.
    pub fn who(&self) -> String {
        match &*self.impersonator {
            "" => self.user.clone(),
            impersonator => format!("{} (impersonated by {impersonator})", self.user),
        }
    }

    /// Such as `exec pod/web-0 in app: psql -U [redacted]`.
    pub fn what(&self) -> String {
        let kind = if self.kind.is_empty() { self.resource.clone() } else { self.kind.to_lowercase() };
        let object = match &*self.name {
            "" if self.action == "delete" => format!("a collection of {}", self.resource),
            "" => kind,
            name => format!("{kind}/{name}"),
        };
        let mut what = format!("{} {object}", self.action);
        // The other actions are named after their subresource.
        if matches!(&*self.action, "create" | "update" | "delete") && !self.subresource.is_empty() {
            what += &format!(" ({})", self.subresource);
        }
        if !self.container.is_empty() {
            what += &format!(" in {}", self.container);
        }
        if !self.command.is_empty() {
            what += &format!(": {}", self.command.join(" "));
        }
        what
    }

    /// Such as `admitted`, or `denied (403)`. A fault of the server or of a kubelet is `failed`.
    pub fn result(&self) -> String {
        match (&*self.outcome, self.status_code) {
            ("denied", Some(code @ 500..)) => format!("failed ({code})"),
            ("denied", Some(code)) => format!("denied ({code})"),
            ("", _) => "outcome not logged".into(),
            (outcome, _) => outcome.replace('_', " "),
        }
    }
}
