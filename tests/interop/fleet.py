"""Audit logs of four clusters over one day, with what the report must get right."""

import itertools
import json
from datetime import UTC, datetime, timedelta

HOSTILE = '"><img src=x onerror=alert(1)></script>'
INVALID = 'Pod "typo" is invalid: spec.containers[0].name: Invalid value: "App": not a lowercase RFC 1123 label'
CONTROLLER = "system:serviceaccount:kube-system:replicaset-controller"
SIZED = {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
serials = itertools.count(1)


def event(minute, verb, resource, body, user="developer", refusal=None):
    """A request that many minutes after 08:00 on the sample log's day."""
    serial, metadata = next(serials), body["metadata"]
    time = (datetime(2026, 12, 25, 8, tzinfo=UTC) + timedelta(minutes=minute)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    group, _, version = body["apiVersion"].rpartition("/")
    place = {key: metadata[key] for key in ("namespace", "name") if key in metadata}
    stored = {**body, "metadata": {**metadata, "uid": "/".join(place.values()), "resourceVersion": str(serial)}}
    return {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "level": "RequestResponse",
        "auditID": f"fleet-{serial}",
        "stage": "ResponseComplete",
        "requestURI": f"/{resource}",
        "verb": verb,
        "user": {"username": user},
        "objectRef": {"resource": resource, "apiGroup": group, "apiVersion": version, **place},
        "responseStatus": refusal or {"code": 201 if verb == "create" else 200},
        "requestObject": body,
        "responseObject": {"kind": "Status", "apiVersion": "v1", **refusal} if refusal else stored,
        "requestReceivedTimestamp": time,
        "stageTimestamp": time,
    }


def refused(code, reason, message):
    return {"status": "Failure", "code": code, "reason": reason, "message": message}


def spec(containers=1, resources=None, **more):
    each = [{"name": f"c{index}", "image": "app:1", "resources": resources or {}} for index in range(containers)]
    return {"containers": each, **more}


def deployment(namespace, name, pod_spec, **labels):
    metadata = {"namespace": namespace, "name": name, "labels": labels}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": metadata,
        "spec": {"template": {"spec": pod_spec}},
    }


def pod(pod_spec, **metadata):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", **metadata}, "spec": pod_spec}


def heartbeats(start, end):
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "kube-system", "name": "leader"}}
    return [event(minute, "update", "configmaps", settings) for minute in range(start, end + 1, 5)]


def dev():
    """Everything gets fixed, and two hours of the log are missing."""
    yield from heartbeats(0, 240) + heartbeats(360, 720)
    for index in range(30):
        yield event(5 * index, "create", "deployments", deployment("lab", f"trial-{index}", spec()))
        yield event(400 + 8 * index, "update", "deployments", deployment("lab", f"trial-{index}", spec(1, SIZED)))


def production_eu():
    """It joins late, with 50,000 violations that are older than its log."""
    yield from heartbeats(420, 720)
    for index in range(1250):
        workload = deployment(f"product-{index % 50}", f"service-{index}", spec(10), team=f"squad-{index % 7}")
        yield event(420 + index / 1250, "update", "deployments", workload)


def staging():
    """A quota stops a controller, validation stops a person, and Pod Security is broken."""
    yield from heartbeats(0, 720)
    yield event(60, "create", "deployments", deployment("shop", "agent", spec(1, SIZED, hostNetwork=True), team="ops"))
    yield event(600, "create", "pods", pod(spec(), name="typo"), refusal=refused(422, "Invalid", INVALID))
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-7d9f", "uid": "web", "controller": True}
    replica = pod(spec(), generateName="web-7d9f-", labels={"pod-template-hash": "7d9f"}, ownerReferences=[owner])
    for index in range(22):
        reason = f'pods "web-7d9f-{index}" is forbidden: exceeded quota: small, requested: pods=1, used: pods=9'
        yield event(640 + index, "create", "pods", replica, CONTROLLER, refused(403, "Forbidden", reason))


def prod(sample):
    """The sample log, with one user renamed to an attack."""
    yield from heartbeats(0, 720)
    for line in sample:
        yield json.loads(
            json.dumps(json.loads(line)).replace('"username": "developer"', f'"username": {json.dumps(HOSTILE)}')
        )


def logs(sample):
    clusters = {"prod": prod(sample), "dev": dev(), "production-eu": production_eu(), "staging": staging()}
    for cluster, events in clusters.items():
        yield cluster, "".join(json.dumps(one) + "\n" for one in sorted(events, key=lambda one: one["stageTimestamp"]))
