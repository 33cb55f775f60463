//! Which part of a lake a command is about.

/// A part of a lake. The default is all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// Only this cluster.
    pub cluster: Option<String>,
    /// Only namespaces of this name.
    pub namespace: Option<String>,
    /// Only this team.
    pub team: Option<String>,
}

impl Scope {
    /// Whether something of that cluster, namespace and team is in it.
    pub fn contains(&self, cluster: &str, namespace: &str, team: &str) -> bool {
        self.has_place(cluster, namespace) && allows(self.team.as_deref(), team)
    }

    /// Whether a part of that cluster and namespace may be in it.
    pub fn has_place(&self, cluster: &str, namespace: &str) -> bool {
        allows(self.cluster.as_deref(), cluster) && allows(self.namespace.as_deref(), namespace)
    }
}

fn allows(wanted: Option<&str>, name: &str) -> bool {
    wanted.is_none_or(|wanted| wanted == name)
}
