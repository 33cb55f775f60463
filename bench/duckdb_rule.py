#!/usr/bin/env python3
"""Has DuckDB answer one stateless rule: which containers of new pods have no memory limit? Prints how many.

usage: duckdb_rule.py KIND FOLDER OUTPUT THREADS

DuckDB is told the columns, so it infers no schema and parses only what the rule needs.
"""

import json
import sys

import duckdb

CONTAINER = {"name": "text", "resources": {"limits": {"memory": "text"}}}
POD = {"metadata": {"name": "text"}, "spec": {"containers": [CONTAINER]}}
EVENT = {
    "auditID": "text",
    "verb": "text",
    "objectRef": {"resource": "text", "subresource": "text"},
    "responseObject": POD,
}
CREATES_POD = "(verb, objectRef.resource) = ('create', 'pods') and objectRef.subresource is null"


def sql_type(shape: object) -> str:
    if isinstance(shape, list):
        return f"{sql_type(shape[0])}[]"
    if isinstance(shape, dict):
        return "struct({})".format(", ".join(f"{name} {sql_type(field)}" for name, field in shape.items()))
    return str(shape)


def records(shape: dict[str, object], layout: str = "newline_delimited") -> str:
    columns = {name: sql_type(field) for name, field in shape.items()}
    return f"read_json($files, format = '{layout}', columns = {columns})"


def new_pods(kind: str) -> str:
    """A query for the `id` of each request that created a pod, and that `pod`."""
    if kind == "gke":
        entries = records({"insertId": "text", "protoPayload": {"methodName": "text", "response": POD}})
        creates = "protoPayload.methodName = 'io.k8s.core.v1.pods.create'"
        return f"select insertId as id, protoPayload.response as pod from {entries} where {creates}"
    batches = records({"logStream": "text", "logEvents": [{"message": "text"}]}, "unstructured")
    texts = {
        # Without the filter DuckDB takes twice as long, even if every batch passes it.
        "eks": f"select unnest(logEvents).message as text from {batches} where logStream like '%audit%'",
        "aks": f"select properties.log as text from {records({'properties': {'log': 'text'}})}",
    }
    events = records(dict(EVENT))
    if kind in texts:
        events = (
            f"(select event.* from (select json_transform(text, '{json.dumps(EVENT)}') as event from ({texts[kind]})))"
        )
    return f"select auditID as id, responseObject as pod from {events} where {CREATES_POD}"


def main() -> None:
    kind, folder, output, threads = sys.argv[1:]
    database = duckdb.connect(config={"threads": threads})
    database.execute("set enable_progress_bar = false")
    containers = f"select id, pod.metadata.name, unnest(pod.spec.containers) as container from ({new_pods(kind)})"
    rule = f"select id, name, container.name from ({containers}) where container.resources.limits.memory is null"
    database.execute(f"copy ({rule}) to $output (format parquet)", {"files": f"{folder}/*", "output": output})
    print(database.fetchall()[0][0])


if __name__ == "__main__":
    main()
