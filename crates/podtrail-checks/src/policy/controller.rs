//! What the controllers of workloads add to a template when they make a pod of it, and as whom they ask for the pod.

use podtrail_kube::{REDACTED, Tree};
use podtrail_policy::admission::{Request, UNKNOWN, partial_user};

const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

/// The taints of `node.kubernetes.io` that a DaemonSet's pods tolerate. The last is only for the host's network.
const DAEMON_TOLERATIONS: [(&str, &str); 7] = [
    ("not-ready", "NoExecute"),
    ("unreachable", "NoExecute"),
    ("disk-pressure", "NoSchedule"),
    ("memory-pressure", "NoSchedule"),
    ("pid-pressure", "NoSchedule"),
    ("unschedulable", "NoSchedule"),
    ("network-unavailable", "NoSchedule"),
];

/// The controller that makes a workload's pods.
#[derive(Clone, Copy)]
pub(super) struct Controller {
    /// The kind that owns the pods.
    kind: &'static str,
    account: &'static str,
    /// The labels that it gives them, with values that no template shows.
    labels: &'static [&'static str],
}

impl Controller {
    pub(super) fn of(resource: &str) -> Self {
        let (kind, account, labels): (_, _, &[_]) = match resource {
            "deployments" => ("ReplicaSet", "replicaset", &["pod-template-hash"]),
            "replicasets" => ("ReplicaSet", "replicaset", &[]),
            "daemonsets" => ("DaemonSet", "daemon-set", &["controller-revision-hash", "pod-template-generation"]),
            "statefulsets" => (
                "StatefulSet",
                "statefulset",
                &["controller-revision-hash", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"],
            ),
            "jobs" | "cronjobs" => (
                "Job",
                "job",
                &["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"],
            ),
            _ => ("ReplicationController", "replication", &[]),
        };
        Self { kind, account, labels }
    }

    /// `request.userInfo`. Nearly every cluster gives each controller a service account, and in the rest they all act
    /// as the controller manager.
    pub(super) fn user_info(self, has_account: bool) -> Tree<'static> {
        let groups = ["system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"];
        let (name, groups) = match has_account {
            true => (format!("system:serviceaccount:kube-system:{}-controller", self.account), &groups[..]),
            false => ("system:kube-controller-manager".to_owned(), &groups[2..]),
        };
        partial_user(name.into(), Tree::List(groups.iter().map(|group| (*group).into()).collect()))
    }

    /// The pod for the request's `workload`, from the `given` metadata of its template and the `spec` after admission.
    pub(super) fn pod<'a>(
        self,
        request: &Request<'a>,
        workload: &Tree<'a>,
        given: &Tree<'a>,
        mut spec: Tree<'a>,
    ) -> Tree<'a> {
        let name = format!("{}{REDACTED}", request.name.map(|name| format!("{name}-")).unwrap_or_default());
        let mut metadata = self.metadata(workload, given);
        metadata.set("name", name.clone());
        metadata.set("namespace", request.namespace);
        let settings = workload["spec"].pointer("/jobTemplate/spec").unwrap_or(&workload["spec"]);
        match self.kind {
            "StatefulSet" => add_identity(&mut spec, settings, &name),
            "DaemonSet" => add_placement(&mut spec),
            "Job" => {
                metadata.entry(["finalizers"]).push("batch.kubernetes.io/job-tracking".into());
                if settings["completionMode"].as_str() == Some("Indexed") {
                    add_index(&mut metadata, &mut spec, &name);
                }
            }
            _ => {}
        }
        Tree::object([("apiVersion", "v1".into()), ("kind", "Pod".into()), ("metadata", metadata), ("spec", spec)])
    }

    fn metadata<'a>(self, workload: &Tree<'a>, given: &Tree<'a>) -> Tree<'a> {
        let kept = ["labels", "annotations", "finalizers"].into_iter().filter_map(|key| match given {
            Tree::Text(_) => Some((key, UNKNOWN.into())),
            _ => Some((key, given.get(key)?.clone())),
        });
        let mut metadata: Tree<'a> = kept.collect();
        for key in self.labels {
            metadata.fill("labels", Tree::object([]));
            metadata.entry(["labels"]).fill(key, REDACTED);
        }
        let owner = [
            ("apiVersion", workload["apiVersion"].clone()),
            ("kind", self.kind.into()),
            ("name", REDACTED.into()),
            ("uid", REDACTED.into()),
            ("controller", true.into()),
            ("blockOwnerDeletion", true.into()),
        ];
        metadata.entry(["ownerReferences"]).push(Tree::object(owner));
        metadata.set("generateName", REDACTED);
        metadata
    }
}

/// A StatefulSet's pod has a host name, and a volume for each claim template in place of any of the same name.
fn add_identity<'a>(spec: &mut Tree<'a>, set: &Tree<'a>, name: &str) {
    spec.set("hostname", name.to_owned());
    match set["serviceName"].as_str() {
        None | Some("") => _ = spec.remove("subdomain"),
        Some(_) => spec.set("subdomain", set["serviceName"].clone()),
    }
    let claims = match &set["volumeClaimTemplates"] {
        Tree::List(claims) => claims.iter().map(|claim| &claim["metadata"]["name"]),
        Tree::Text(_) => return spec.set("volumes", UNKNOWN),
        _ => return,
    };
    let claimed = claims.clone().map(|claim| {
        let source = Tree::object([("claimName", format!("{}-{name}", claim.text()).into())]);
        Tree::object([("name", claim.clone()), ("persistentVolumeClaim", source)])
    });
    let others = spec["volumes"].items().iter().filter(|volume| claims.clone().all(|claim| *claim != volume["name"]));
    let volumes = claimed.chain(others.cloned()).collect();
    spec.set("volumes", Tree::List(volumes));
}

/// A DaemonSet's pod is bound to one node, and stays there whatever that node's condition.
fn add_placement(spec: &mut Tree<'_>) {
    let count = DAEMON_TOLERATIONS.len() - usize::from(spec["hostNetwork"] != true.into());
    for (taint, effect) in &DAEMON_TOLERATIONS[..count] {
        let key = format!("node.kubernetes.io/{taint}").into();
        let new = Tree::object([("effect", (*effect).into()), ("key", key), ("operator", "Exists".into())]);
        let is_same = |old: &&mut Tree<'_>| new.fields().all(|(key, value)| old[key] == *value);
        let old = spec.objects("tolerations").find(is_same);
        match old {
            Some(old) => *old = new,
            None => spec.entry(["tolerations"]).push(new),
        }
    }
    let one = |item| Tree::List(vec![item]);
    let node = [("key", "metadata.name".into()), ("operator", "In".into()), ("values", one(REDACTED.into()))];
    *spec.entry(["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"]) =
        one(Tree::object([("matchFields", one(Tree::object(node)))]));
}

/// The pod of an indexed Job is told its index.
fn add_index<'a>(metadata: &mut Tree<'a>, spec: &mut Tree<'a>, name: &str) {
    for map in ["labels", "annotations"] {
        metadata.entry([map]).merge(Tree::object([(COMPLETION_INDEX, REDACTED.into())]));
    }
    spec.set("hostname", name.to_owned());
    let field = [("apiVersion", "v1".into()), ("fieldPath", format!("metadata.labels['{COMPLETION_INDEX}']").into())];
    let source = Tree::object([("fieldRef", Tree::object(field))]);
    let variable = Tree::object([("name", "JOB_COMPLETION_INDEX".into()), ("valueFrom", source)]);
    for list in ["initContainers", "containers"] {
        for container in spec.objects(list) {
            if container["env"].items().iter().all(|own| own["name"] != variable["name"]) {
                container.entry(["env"]).push(variable.clone());
            }
        }
    }
}
