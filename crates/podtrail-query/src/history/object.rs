//! Naming an object as kubectl does, and finding it in the lake.

use std::fmt;

use datafusion::prelude::{Expr, col, lit};

use crate::error::{Error, Result, nearest};
use crate::session::Engine;

/// Each kind that has revisions, and kubectl's short name for it. Its resource is the kind with an `s`.
const KINDS: [(&str, &str); 8] = [
    ("pod", "po"),
    ("deployment", "deploy"),
    ("statefulset", "sts"),
    ("daemonset", "ds"),
    ("job", "job"),
    ("cronjob", "cj"),
    ("replicaset", "rs"),
    ("replicationcontroller", "rc"),
];

/// A pod or workload, by name.
#[derive(Clone, Debug)]
pub struct Object {
    cluster: Option<String>,
    namespace: String,
    kind: &'static str,
    name: String,
}

impl Object {
    /// `reference` is such as `deployment/web`, `deploy/web` or `deployments.apps/web`. Without a cluster, the object
    /// must be in only one.
    pub fn new(cluster: Option<&str>, namespace: &str, reference: &str) -> Result<Self> {
        let Some((written, name)) = reference.split_once('/') else {
            return Err(Error::Unknown(format!("{reference:?} is not KIND/NAME, such as deployment/{reference}")));
        };
        let lower = written.split('.').next().unwrap_or_default().to_lowercase();
        let names_it = |&(kind, short): &(&str, &str)| [kind, short, &format!("{kind}s")].contains(&lower.as_str());
        let Some((kind, _)) = KINDS.into_iter().find(names_it) else {
            let known = nearest(&lower, KINDS.map(|(kind, _)| kind.to_owned()));
            return Err(Error::Unknown(format!("{written:?} is not a kind with a history. Those are {known}")));
        };
        Ok(Self { cluster: cluster.map(str::to_owned), namespace: namespace.to_owned(), kind, name: name.to_owned() })
    }

    pub(super) fn filters(&self) -> Vec<Expr> {
        let mut filters = vec![
            col("namespace").eq(lit(&self.namespace)),
            col("resource").eq(lit(format!("{}s", self.kind))),
            col("name").eq(lit(&self.name)),
        ];
        filters.extend(self.cluster.iter().map(|cluster| col("cluster").eq(lit(cluster))));
        filters
    }

    /// Says which part of the name the lake does not have, and what it has instead.
    pub(super) async fn not_found(&self, engine: &Engine) -> Result<Error> {
        let mut table = "revisions";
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
        let known = engine.names("SELECT DISTINCT left(resource, -1) || '/' || name AS name FROM in_namespace").await?;
        let known = nearest(&format!("{}/{}", self.kind, self.name), known);
        Ok(Error::Unknown(format!("the lake has no {self}. The nearest there are {known}")))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} in {}", self.kind, self.name, self.namespace)
    }
}
