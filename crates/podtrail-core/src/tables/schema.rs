//! The lake's tables and their rows. A release may add columns at the end of a table, and nothing else.

use std::sync::LazyLock;

use arrow::datatypes::SchemaRef;
use podtrail_kube::Labels;
use podtrail_kube::admission::Mutation;
use strum::IntoEnumIterator;

use super::columns::{BatchBuilder, Builders, Columns, Formatted, Id, Time, columns};

/// A table of the lake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Table {
    /// One row per check, object revision or event, and subject.
    Findings,
    /// One row per step in the life of a pod or workload.
    Revisions,
    /// One row per record that could not be read.
    Rejects,
    /// One row per change of a Namespace or a LimitRange.
    NamespaceRevisions,
    /// One row per write of a pod or workload that the server refused.
    Refusals,
    /// One row per stretch of a cluster's log that a commit read, or that Kafka expired.
    Spans,
    /// One row per write or connection by anyone but Kubernetes' own components.
    Actions,
    /// The calls of deprecated APIs that a commit read, counted by day, caller and API.
    DeprecatedCalls,
    /// The key of each event that was applied.
    #[strum(serialize = "_applied")]
    Applied,
    /// Each deletion of an object, a collection or a namespace.
    #[strum(serialize = "_deletions")]
    Deletions,
}

impl Table {
    /// Every table that can be queried.
    pub fn public() -> impl Iterator<Item = Self> + Clone {
        Self::iter().filter(|table| !table.name().starts_with('_'))
    }

    /// Those, and the tables that only podtrail reads, to apply an old event rightly.
    pub fn with_internal() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// Its name in SQL and its folder in the lake.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Its columns.
    pub fn schema(self) -> SchemaRef {
        static SCHEMAS: LazyLock<Vec<SchemaRef>> =
            LazyLock::new(|| Table::with_internal().map(|table| table.builder().schema).collect());
        SCHEMAS[self as usize].clone()
    }
}

/// A whole row of a table.
pub(crate) trait TableRow: Columns {
    const TABLE: Table;

    fn time(&self) -> Time;
}

macro_rules! rows {
    ($($row:ident: $table:ident at $($time:ident).+,)*) => {
        impl Table {
            pub(super) fn builder(self) -> BatchBuilder {
                match self { $(Self::$table => BatchBuilder::of::<$row<'_>>(),)* }
            }
        }

        $(impl TableRow for $row<'_> {
            const TABLE: Table = Table::$table;

            fn time(&self) -> Time {
                self.$($time).+
            }
        })*
    };
}

rows! {
    FindingRow: Findings at observed.event.time,
    RevisionRow: Revisions at observed.event.time,
    RejectRow: Rejects at time,
    NamespaceRevisionRow: NamespaceRevisions at event.time,
    RefusalRow: Refusals at event.time,
    SpanRow: Spans at time,
    ActionRow: Actions at event.time,
    DeprecatedCallsRow: DeprecatedCalls at time,
    AppliedRow: Applied at time,
    DeletionRow: Deletions at time,
}

columns! {
    #[derive(Clone, Copy)]
    EventColumns<'a> {
        time: Time,
        cluster: &'a str,
        audit_id: &'a str,
        verb: &'a str,
    }
}

columns! {
    #[derive(Clone, Copy)]
    ClientColumns<'a> {
        user_groups: Option<&'a [String]>,
        source_ip: &'a str,
        user_agent: &'a str,
    }
}

columns! {
    /// The first columns of `findings` and `revisions`.
    #[derive(Clone, Copy)]
    ObservedColumns<'a> {
        event: EventColumns<'a>,
        api_group: &'a str,
        resource: &'a str,
        kind: &'a str,
        namespace: &'a str,
        name: &'a str,
        uid: &'a str,
        workload_kind: &'a str,
        workload_name: &'a str,
        user: &'a str,
        impersonator: &'a str,
        origin_user: &'a str,
        evidence: &'a str,
        labels: Option<&'a Labels>,
        namespace_labels: Option<&'a Labels>,
        kubernetes_version: Formatted<'a>,
        podtrail_version: &'a str,
        revision_id: Id,
        template_id: Id,
        object_id: Id,
        sequence: Option<i64>,
    }
}

columns! {
    FindingRow<'a> {
        observed: ObservedColumns<'a>,
        finding_id: Id,
        check_id: &'a str,
        severity: &'a str,
        certainty: &'a str,
        outcome: &'a str,
        status_code: Option<i32>,
        container: &'a str,
        field: &'a str,
        value: &'a str,
        message: Formatted<'a>,
        exception_id: &'a str,
        annotations: Option<&'a Labels>,
        workload_labels: Option<&'a Labels>,
        client: ClientColumns<'a>,
        pass: Option<i64>,
    }
}

columns! {
    RevisionRow<'a> {
        observed: ObservedColumns<'a>,
        change: &'a str,
        spec: Formatted<'a>,
        qos_class: &'a str,
        cpu_request_millis: Option<i64>,
        cpu_limit_millis: Option<i64>,
        memory_request_bytes: Option<i64>,
        memory_limit_bytes: Option<i64>,
        images: Option<&'a [String]>,
        node: &'a str,
        mutations: Option<&'a [Mutation]>,
        certainty: &'a str,
        annotations: Option<&'a Labels>,
        workload_labels: Option<&'a Labels>,
        client: ClientColumns<'a>,
        object: Formatted<'a>,
        replicas: Option<i64>,
        generation: Option<i64>,
        reason: &'a str,
        added_checks: Option<&'a [String]>,
        disabled_checks: Option<&'a [String]>,
        subresource: &'a str,
        image_digests: Option<&'a Labels>,
        failed_webhooks: Option<&'a [String]>,
    }
}

columns! {
    RejectRow<'a> {
        time: Time,
        cluster: &'a str,
        source: &'a str,
        position: Formatted<'a>,
        reason: &'a str,
        raw: Option<&'a [u8]>,
    }
}

columns! {
    NamespaceRevisionRow<'a> {
        event: EventColumns<'a>,
        kind: &'a str,
        namespace: &'a str,
        name: &'a str,
        uid: &'a str,
        user: &'a str,
        impersonator: &'a str,
        client: ClientColumns<'a>,
        change: &'a str,
        evidence: &'a str,
        labels: Option<&'a Labels>,
        annotations: Option<&'a Labels>,
        object: Formatted<'a>,
    }
}

columns! {
    RefusalRow<'a> {
        event: EventColumns<'a>,
        api_group: &'a str,
        resource: &'a str,
        kind: &'a str,
        namespace: &'a str,
        name: &'a str,
        workload_kind: &'a str,
        workload_name: &'a str,
        user: &'a str,
        impersonator: &'a str,
        origin_user: &'a str,
        client: ClientColumns<'a>,
        labels: Option<&'a Labels>,
        workload_labels: Option<&'a Labels>,
        namespace_labels: Option<&'a Labels>,
        status_code: Option<i32>,
        dry_run: bool,
        refused_by: &'a str,
        refuser: &'a str,
        reason: &'a str,
    }
}

columns! {
    SpanRow<'a> {
        time: Time,
        cluster: &'a str,
        end: Time,
        kind: &'a str,
        events: Option<i64>,
        levels: Option<&'a [String]>,
    }
}

columns! {
    ActionRow<'a> {
        event: EventColumns<'a>,
        action_id: Id,
        action: &'a str,
        api_group: &'a str,
        resource: &'a str,
        subresource: &'a str,
        kind: &'a str,
        namespace: &'a str,
        name: &'a str,
        uid: &'a str,
        workload_kind: &'a str,
        workload_name: &'a str,
        user: &'a str,
        impersonator: &'a str,
        client: ClientColumns<'a>,
        labels: Option<&'a Labels>,
        workload_labels: Option<&'a Labels>,
        namespace_labels: Option<&'a Labels>,
        outcome: &'a str,
        status_code: Option<i32>,
        container: &'a str,
        command: Option<&'a [String]>,
        changes: Option<&'a [String]>,
    }
}

columns! {
    DeprecatedCallsRow<'a> {
        /// That of the last call.
        time: Time,
        cluster: &'a str,
        user: &'a str,
        user_agent: &'a str,
        api_group: &'a str,
        api_version: &'a str,
        resource: &'a str,
        removed_release: &'a str,
        calls: Option<i64>,
    }
}

columns! {
    /// The keys of some events of one cluster and day, eight little-endian bytes each.
    AppliedRow<'a> {
        time: Time,
        cluster: &'a str,
        keys: Option<&'a [u8]>,
    }
}

columns! {
    DeletionRow<'a> {
        time: Time,
        cluster: &'a str,
        /// As state saves it, in JSON.
        deletion: Formatted<'a>,
    }
}
