//! Naming an object as kubectl does, and finding it in the lake.

use std::fmt;

use datafusion::prelude::{Expr, col, lit, lower};

use crate::error::{Error, Result, nearest};
use crate::session::Engine;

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

/// A pod, a workload, a Namespace or a LimitRange, by name.
#[derive(Clone, Debug)]
pub struct Object {
    cluster: Option<String>,
    namespace: String,
    kind: String,
    name: String,
}

/// Where an object's history is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Revisions,
    NamespaceRevisions,
    /// In the revisions of what it owns, for a workload of another controller, such as an Argo Rollout.
    Dependents,
}

impl Object {
    /// `reference` is such as `deployment/web`, `deploy/web` or `deployments.apps/web`. Only for a Namespace may
    /// `namespace` be empty. Without a cluster, the object must be in only one.
    pub fn new(cluster: Option<&str>, namespace: &str, reference: &str) -> Result<Self> {
        let Some((written, name)) = reference.split_once('/') else {
            return Err(Error::Unknown(format!("{reference:?} is not KIND/NAME, such as deployment/{reference}")));
        };
        let written = written.split('.').next().unwrap_or_default().to_lowercase();
        let names_it = |&(kind, short): &(&str, &str)| [kind, short, &format!("{kind}s")].contains(&written.as_str());
        let kind = KINDS.into_iter().find(names_it).map_or(written.as_str(), |(kind, _)| kind);
        let namespace = if kind == "namespace" { name } else { namespace };
        if namespace.is_empty() {
            return Err(Error::Unknown(format!("give the namespace of {reference} with -n")));
        }
        let [namespace, kind, name] = [namespace, kind, name].map(str::to_owned);
        Ok(Self { cluster: cluster.map(str::to_owned), namespace, kind, name })
    }

    pub(super) fn source(&self) -> Source {
        match self.kind.as_str() {
            "namespace" | "limitrange" => Source::NamespaceRevisions,
            kind if KINDS.iter().any(|(known, _)| *known == kind) => Source::Revisions,
            _ => Source::Dependents,
        }
    }

    pub(super) fn filters(&self) -> Vec<Expr> {
        let (kind, name) = (self.kind.as_str(), lit(&self.name));
        let mut filters = match self.source() {
            Source::Revisions => vec![col("resource").eq(lit(format!("{kind}s"))), col("name").eq(name)],
            Source::NamespaceRevisions => vec![lower(col("kind")).eq(lit(kind)), col("name").eq(name)],
            Source::Dependents => {
                let singulars = [Some(kind), kind.strip_suffix('s'), kind.strip_suffix("es")];
                let singulars = singulars.into_iter().flatten().map(lit).collect();
                vec![lower(col("workload_kind")).in_list(singulars, false), col("workload_name").eq(name)]
            }
        };
        filters.push(col("namespace").eq(lit(&self.namespace)));
        filters.extend(self.cluster.iter().map(|cluster| col("cluster").eq(lit(cluster))));
        filters
    }

    /// Says which part of the name the lake does not have, and what it has instead.
    pub(super) async fn not_found(&self, engine: &Engine) -> Result<Error> {
        let names = "SELECT cluster, namespace, left(resource, -1) AS kind, name FROM revisions
                     UNION SELECT cluster, namespace, lower(workload_kind), workload_name FROM revisions
                     UNION SELECT cluster, namespace, lower(kind), name FROM namespace_revisions";
        engine.define("names", names).await?;
        let mut table = "names";
        for (column, wanted, view) in
            [("cluster", self.cluster.as_ref(), "in_cluster"), ("namespace", Some(&self.namespace), "in_namespace")]
        {
            let Some(wanted) = wanted else { continue };
            let known = engine.names(&format!("SELECT DISTINCT {column} AS name FROM {table}")).await?;
            if !known.contains(wanted) {
                return Ok(Error::absent(column, wanted, known));
            }
            engine.narrow(view, table, vec![col(column).eq(lit(wanted))]).await?;
            table = view;
        }
        let known = engine.names("SELECT DISTINCT kind || '/' || name AS name FROM in_namespace").await?;
        let known = nearest(&format!("{}/{}", self.kind, self.name), known);
        let mut message = format!("the lake has no {self}. The nearest there are {known}");
        if self.source() == Source::Dependents {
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
