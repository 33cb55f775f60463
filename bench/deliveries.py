"""Writes audit events as the API server and the three clouds deliver them."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

Event = dict[str, Any]

EVENTS_PER_BATCH = 50
AKS_CLUSTER = "/SUBSCRIPTIONS/0/RESOURCEGROUPS/BENCH/PROVIDERS/MICROSOFT.CONTAINERSERVICE/MANAGEDCLUSTERS/BENCH"
GRPC_CODES = {403: 7, 404: 5, 409: 10}
INVALID_ARGUMENT = 3


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def json_lines(records: Iterable[object]) -> str:
    return "".join(compact(record) + "\n" for record in records)


def api_server(events: list[Event]) -> str:
    return json_lines(events)


def firehose(events: list[Event]) -> str:
    """CloudWatch's batches, end to end with no line ends."""

    def log_event(number: int) -> object:
        milliseconds = int(datetime.fromisoformat(events[number]["stageTimestamp"]).timestamp() * 1000)
        return {"id": f"{number:056}", "timestamp": milliseconds, "message": compact(events[number])}

    def batch(start: int) -> object:
        return {
            "messageType": "DATA_MESSAGE",
            "owner": "123456789012",
            "logGroup": "/aws/eks/bench/cluster",
            "logStream": "kube-apiserver-audit-1",
            "subscriptionFilters": ["archive"],
            "logEvents": [log_event(number) for number in range(len(events))[start : start + EVENTS_PER_BATCH]],
        }

    return "".join(compact(batch(start)) for start in range(0, len(events), EVENTS_PER_BATCH))


def storage_account(events: list[Event]) -> str:
    """Azure's diagnostic records."""
    return json_lines(
        {
            "time": event["stageTimestamp"],
            "resourceId": AKS_CLUSTER,
            "category": "kube-audit",
            "operationName": "Microsoft.ContainerService/managedClusters/diagnosticLogs/Read",
            "properties": {"pod": "kube-apiserver-1", "stream": "stdout", "log": compact(event) + "\n"},
        }
        for event in events
    )


def cloud_logging(events: list[Event]) -> str:
    """The entries that a sink delivers. Every event must have an object and a status."""
    return json_lines(map(log_entry, events))


def log_entry(event: Event) -> object:
    target, status = event["objectRef"], event["responseStatus"]
    group, version, resource = target.get("apiGroup", "core"), target["apiVersion"], target["resource"]
    domain = group if "." in group else f"{group}.k8s.io"
    namespace = f"namespaces/{target['namespace']}" if "namespace" in target and resource != "namespaces" else ""
    subresource = target.get("subresource")
    method = [*domain.split(".")[::-1], version, resource, subresource, event["verb"]]
    path = [group, version, namespace, resource, target.get("name"), subresource]
    failure = {"code": GRPC_CODES.get(status["code"], INVALID_ARGUMENT), "message": status.get("message", "")}
    payload = {
        "@type": "type.googleapis.com/google.cloud.audit.AuditLog",
        "authenticationInfo": {"principalEmail": event["user"]["username"]},
        "methodName": ".".join(filter(None, method)),
        "requestMetadata": {"callerIp": event["sourceIPs"][-1], "callerSuppliedUserAgent": event.get("userAgent", "")},
        "resourceName": "/".join(filter(None, path)),
        "serviceName": "k8s.io",
        "status": failure if status["code"] >= 300 else {},
    }
    for side in ("request", "response"):
        body = event.get(f"{side}Object")
        if isinstance(body, dict):
            payload[side] = {
                "@type": f"{domain}/{version}.{body['kind']}" if "kind" in body else "k8s.io/Patch",
                **body,
            }
    return {
        "insertId": event["auditID"],
        "labels": event.get("annotations", {}),
        "logName": "projects/bench/logs/cloudaudit.googleapis.com%2Factivity",
        "operation": {"first": True, "id": event["auditID"], "last": True, "producer": "k8s.io"},
        "protoPayload": payload,
        "resource": {
            "labels": {"cluster_name": "bench", "location": "us-central1", "project_id": "bench"},
            "type": "k8s_cluster",
        },
        "timestamp": event["stageTimestamp"],
    }
