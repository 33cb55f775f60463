//! Objects that are known only in part: marking what is missing, and filling it in from a request.

use foldhash::HashMap;
use podtrail_kube::admission::{Candidate, Mutation, Mutator};
use podtrail_kube::defaults::CONTAINER_LISTS;
use podtrail_kube::{REDACTED, Tree, is_copy_of_object};
use podtrail_policy::admission::UNKNOWN;

/// How the name of a service account token's volume starts. The rest is random.
const TOKEN_VOLUMES: [&str; 2] = ["kube-api-access-", "default-token-"];

/// Marks as unknown, in an object from state or from the lake, what the server has and those do not keep.
pub fn mark_unkept(object: &mut Tree<'_>) {
    object.fill("status", UNKNOWN);
    let Some(metadata) = object.get_mut("metadata") else { return };
    for key in ["name", "uid", "creationTimestamp", "generation", "resourceVersion", "managedFields"] {
        metadata.fill(key, UNKNOWN);
    }
    mark_assigned(object);
}

/// Marks what the server assigns to a new object after it has decoded the request, and so no request's body has.
fn mark_assigned(object: &mut Tree<'_>) {
    let spec = &object["spec"];
    match object["kind"].as_str() {
        Some("Service") if spec["type"].as_str() != Some("ExternalName") => mark_allocated(object.entry(["spec"])),
        Some("PersistentVolumeClaim") => object.entry(["spec"]).fill("storageClassName", UNKNOWN),
        Some("Ingress") => object.entry(["spec"]).fill("ingressClassName", UNKNOWN),
        Some("Job") if spec["selector"].is_null() && spec["manualSelector"] != true.into() => mark_selector(object),
        _ => {}
    }
}

/// A Service's addresses and node ports.
fn mark_allocated(spec: &mut Tree<'_>) {
    ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"].into_iter().for_each(|key| spec.fill(key, UNKNOWN));
    if spec["type"].as_str() == Some("NodePort") || spec["allocateLoadBalancerNodePorts"] == true.into() {
        spec.objects("ports").for_each(|port| port.fill("nodePort", UNKNOWN));
    }
    if spec["type"].as_str() == Some("LoadBalancer") && spec["externalTrafficPolicy"].as_str() == Some("Local") {
        spec.fill("healthCheckNodePort", UNKNOWN);
    }
}

/// A Job's selector, and the labels that it selects. A Job without labels of its own shares its template's.
fn mark_selector(job: &mut Tree<'_>) {
    let (name, uid) = (job["metadata"]["name"].clone(), ("batch.kubernetes.io/controller-uid", Tree::from(REDACTED)));
    let legacy = [("controller-uid", REDACTED.into()), ("job-name", name.clone())];
    let labels: Tree<'_> = legacy.into_iter().chain([uid.clone(), ("batch.kubernetes.io/job-name", name)]).collect();
    if job["metadata"]["labels"] == job["spec"]["template"]["metadata"]["labels"] {
        job.entry(["metadata", "labels"]).merge(labels.clone());
    }
    job.entry(["spec", "template", "metadata", "labels"]).merge(labels);
    *job.entry(["spec", "selector", "matchLabels"]) = Tree::object([uid]);
}

/// Marks as unknown all in which the replicas of a pod differ.
pub(super) fn mark_replica(pod: &mut Tree<'_>) {
    for key in ["name", "uid", "creationTimestamp"] {
        pod.entry(["metadata"]).set(key, UNKNOWN);
    }
    pod.get_mut("spec").into_iter().for_each(|spec| spec.set("nodeName", UNKNOWN));
    mark_token(pod);
}

/// Marks as unknown the random part of the name of a pod's token volume.
pub(super) fn mark_token(pod: &mut Tree<'_>) {
    let Some(spec) = pod.get_mut("spec") else { return };
    let mark = |named: &mut Tree<'_>| {
        let name = named["name"].text();
        if let Some(prefix) = TOKEN_VOLUMES.iter().find(|prefix| name.starts_with(*prefix)) {
            named.set("name", format!("{prefix}{REDACTED}"));
        }
    };
    spec.objects("volumes").for_each(mark);
    for list in CONTAINER_LISTS {
        spec.objects(list).for_each(|container| container.objects("volumeMounts").for_each(mark));
    }
}

/// What admission most likely did to a pod, if its LimitRange defaults are a guess. `is_complete` says whether all of
/// the namespace's LimitRanges were known.
pub(super) fn guessed_mutations(candidates: &[Candidate], is_complete: bool) -> Option<&[Mutation]> {
    let (likeliest, others) = candidates.split_first()?;
    (!is_complete || others.iter().any(|other| other.stored != likeliest.stored)).then_some(&likeliest.mutations)
}

/// Marks as unknown each request and limit of a pod that a LimitRange gave it, or might have.
pub(super) fn mark_defaults(pod: &mut Tree<'_>, mutations: &[Mutation]) {
    let Some(spec) = pod.get_mut("spec") else { return };
    spec.get_mut("resources").into_iter().for_each(|own| *own = UNKNOWN.into());
    for list in ["initContainers", "containers"] {
        for container in spec.objects(list) {
            let path = format!("{list}[{}].resources", container["name"].text());
            let Some(resources) = container.get_mut("resources").filter(|it| it.is_object()) else { continue };
            for side in ["requests", "limits"] {
                let amounts = resources.entry([side]);
                if let Tree::Object(amounts) = amounts {
                    amounts.retain(|name, _| {
                        let field = format!("{path}.{side}.{name}");
                        !mutations.iter().any(|it| it.source == Mutator::LimitRange && it.field == field)
                    });
                }
                if amounts.fields().next().is_none() {
                    *amounts = UNKNOWN.into();
                }
                ["cpu", "memory", "ephemeral-storage"].into_iter().for_each(|name| amounts.fill(name, UNKNOWN));
            }
        }
    }
}

/// Puts back each redacted string and each lost annotation that a request's body has at the same place. The body may be
/// a patch.
pub(super) fn restore<'a>(redacted: &mut Tree<'a>, body: &Tree<'a>) {
    let is_lost = |key: &str, value: &Tree<'_>| is_copy_of_object(key) && !value.is_null();
    if let Tree::Object(given) = &body["annotations"]
        && redacted.is_object()
        && given.iter().any(|(key, value)| is_lost(key, value))
    {
        let mut lost = given.clone();
        lost.retain(|key, value| is_lost(key, value));
        redacted.entry(["annotations"]).merge(Tree::Object(lost));
    }
    match (redacted, body) {
        (Tree::Text(text), Tree::Text(real)) if text.contains(REDACTED) => text.clone_from(real),
        (Tree::Object(fields), Tree::Object(_)) => {
            fields.iter_mut().for_each(|(key, field)| restore(field, &body[key]));
        }
        (Tree::List(items), Tree::List(given)) if have_same_names(items, given) => {
            items.iter_mut().zip(given).for_each(|(item, other)| restore(item, other));
        }
        (Tree::List(items), Tree::List(given)) => {
            // Of two with one name the first counts.
            let by_name: HashMap<_, _> = given.iter().rev().filter_map(|it| Some((it["name"].as_str()?, it))).collect();
            for item in items {
                if let Some(other) = item["name"].as_str().and_then(|name| by_name.get(name).copied()) {
                    restore(item, other);
                }
            }
        }
        _ => {}
    }
}

fn have_same_names<'a>(items: &[Tree<'a>], others: &[Tree<'a>]) -> bool {
    items.len() == others.len() && items.iter().zip(others).all(|(item, other)| item["name"] == other["name"])
}
