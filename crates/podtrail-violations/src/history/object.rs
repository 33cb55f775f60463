//! Naming an object as kubectl does, and finding it in the lake.

use std::collections::BTreeSet;
use std::fmt;

use arrow::array::{Scalar, StringViewArray};
use arrow::compute::kernels::cmp;
use chrono::NaiveDate;
use podtrail_core::Table;
use podtrail_lake::{OpenFile, Snapshot};

use crate::error::{Error, Result, nearest};
use crate::row::{Cell, columns, passing};
use crate::scan::each_row;

/// Each kind that has rows of its own, and kubectl's short name for it. Its resource is the kind with an `s`.
const KINDS: [(&str, &str); 10] = [
    ("pod", "po"),
    ("deployment", "deploy"),
    ("statefulset", "sts"),
    ("daemonset", "ds"),
    ("job", "job"),
    ("cronjob", "cj"),
    ("replicaset", "rs"),
    ("replicationcontroller", "rc"),
    ("namespace", "ns"),
    ("limitrange", "limits"),
];

/// The kind, in lower case, and the name in such as `deployment/web`, `deploy/web` or `deployments.apps/web`.
pub fn kind_and_name(reference: &str) -> Result<(String, String)> {
    let Some((written, name)) = reference.split_once('/') else {
        return Err(Error::Unknown(format!("{reference:?} is not KIND/NAME, such as deployment/{reference}")));
    };
    let written = written.split('.').next().unwrap_or_default().to_lowercase();
    let names_it = |&(kind, short): &(&str, &str)| [kind, short, &format!("{kind}s")].contains(&written.as_str());
    let kind = KINDS.into_iter().find(names_it).map_or(written.as_str(), |(kind, _)| kind);
    Ok((kind.to_owned(), name.to_owned()))
}

/// Whether `written` is `kind` or its plural, in any case. A custom resource's plural is not in the lake.
pub fn names_kind(written: &str, kind: &str) -> bool {
    let is_kind = |singular: &str| singular.eq_ignore_ascii_case(kind);
    let before_y = written.strip_suffix("ies").zip(kind.strip_suffix('y'));
    ["", "s", "es"].iter().filter_map(|ending| written.strip_suffix(ending)).any(is_kind)
        || before_y.is_some_and(|(written, kind)| written.eq_ignore_ascii_case(kind))
}

/// A pod, a workload, a Namespace or a LimitRange, by name.
#[derive(Clone, Debug)]
pub struct Object {
    cluster: Option<String>,
    /// That of a Namespace is its own name.
    pub(super) namespace: String,
    kind: String,
    name: String,
    pub(super) rows: Rows,
}

/// Which rows make up an object's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rows {
    /// Its own rows of `revisions`.
    Own,
    /// Its rows of `namespace_revisions`.
    OfNamespaces,
    /// The revisions of what it owns, for a workload of another controller, such as an Argo Rollout.
    OfDependents,
}

impl Object {
    /// `reference` is as for [`kind_and_name`]. Only for a Namespace may `namespace` be empty. Without a cluster, the
    /// object must be in only one.
    pub fn new(cluster: Option<&str>, namespace: &str, reference: &str) -> Result<Self> {
        let (kind, name) = kind_and_name(reference)?;
        let namespace = if kind == "namespace" { &name } else { namespace };
        if namespace.is_empty() {
            return Err(Error::Unknown(format!("give the namespace of {reference} with -n")));
        }
        let rows = match kind.as_str() {
            "namespace" | "limitrange" => Rows::OfNamespaces,
            kind if KINDS.iter().any(|(known, _)| *known == kind) => Rows::Own,
            _ => Rows::OfDependents,
        };
        Ok(Self { cluster: cluster.map(str::to_owned), namespace: namespace.to_owned(), kind, name, rows })
    }

    /// The same workload, told by the revisions of what it owns. One that is older than the log may have no others.
    pub fn by_dependents(self) -> Self {
        Self { rows: Rows::OfDependents, ..self }
    }

    pub(super) fn table(&self) -> Table {
        if self.rows == Rows::OfNamespaces { Table::NamespaceRevisions } else { Table::Revisions }
    }

    /// Leaves only this object's rows in a file of `table`. The name goes first and alone, so that no other column is
    /// decoded for the rows of other names.
    pub(super) fn rows_in(&self, file: OpenFile, table: Table) -> OpenFile {
        let (name, rest) = match self.rows {
            Rows::OfDependents => ("workload_name", ["namespace", "workload_kind", "cluster"]),
            Rows::Own | Rows::OfNamespaces => ("name", ["namespace", "kind", "cluster"]),
        };
        // The lake has null for a name that the log lacks.
        let wanted = Scalar::new(StringViewArray::from(vec![Some(&*self.name).filter(|name| !name.is_empty())]));
        let object = self.clone();
        file.filter(columns(table, &[name]), move |rows| cmp::not_distinct(rows.column(0), &wanted))
            .filter(columns(table, &rest), move |rows| Ok(passing(rows, rest, |cells| object.is(cells))))
    }

    /// Whether a row with its name is of this object.
    fn is(&self, [namespace, kind, cluster]: [Cell<'_>; 3]) -> bool {
        namespace.text() == self.namespace
            && names_kind(&self.kind, kind.text())
            && self.cluster.as_ref().is_none_or(|wanted| wanted == cluster.text())
    }

    /// Says which part of the name the `wanted` days do not have, and what they have instead.
    pub(super) async fn not_found(&self, snapshot: &Snapshot, wanted: &impl Fn(NaiveDate) -> bool) -> Result<Error> {
        let [mut clusters, mut namespaces, mut objects] = [const { BTreeSet::<String>::new() }; 3];
        let note = |names: &mut BTreeSet<String>, name: &str| _ = names.contains(name) || names.insert(name.into());
        for table in [Table::Revisions, Table::NamespaceRevisions] {
            let mut files = snapshot.files(table.name(), ..);
            files.retain(|file| wanted(file.date));
            let columns = ["cluster", "namespace", "kind", "name", "workload_kind", "workload_name"];
            each_row(snapshot, (table, files), &columns, |row| {
                let [cluster, namespace, kind, name, workload_kind, workload_name] = columns.map(|it| row.text(it));
                note(&mut clusters, cluster);
                if self.cluster.as_ref().is_none_or(|wanted| wanted == cluster) {
                    note(&mut namespaces, namespace);
                    let named = [(kind, name), (workload_kind, workload_name)].into_iter();
                    let here = named.filter(|(_, name)| namespace == self.namespace && !name.is_empty());
                    objects.extend(here.map(|(kind, name)| format!("{}/{name}", kind.to_lowercase())));
                }
            })
            .await?;
        }
        if let Some(cluster) = self.cluster.as_ref().filter(|cluster| !clusters.contains(*cluster)) {
            return Ok(Error::absent("cluster", cluster, clusters));
        }
        if !namespaces.contains(&self.namespace) {
            return Ok(Error::absent("namespace", &self.namespace, namespaces));
        }
        let known = nearest(&format!("{}/{}", self.kind, self.name), objects);
        let mut message = format!("the lake has no {self}. The nearest there are {known}");
        if self.rows == Rows::OfDependents {
            let kinds = KINDS.map(|(kind, _)| kind).join(", ");
            message += &format!(". The kinds with a history are {kinds}, and other owners of pods");
        }
        Ok(Error::Unknown(message))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)?;
        if self.kind == "namespace" { Ok(()) } else { write!(f, " in {}", self.namespace) }
    }
}

#[cfg(test)]
mod tests {
    use super::names_kind;

    #[test]
    fn a_custom_kind_may_be_written_in_the_plural() {
        for (written, kind) in [
            ("rollout", "Rollout"),
            ("rollouts", "Rollout"),
            ("elasticsearches", "Elasticsearch"),
            ("proxies", "Proxy"),
        ] {
            assert!(names_kind(written, kind), "{written}");
        }
        assert!(!names_kind("rollouts", "Roll") && !names_kind("rollout", "Rollouts"));
    }
}
