"""Grows the seed log into the benchmark's inputs.

The seed is three minutes of a real control plane: two teams' rollouts, jobs and teardowns among leases and reads.
Each copy of it gets later times and its own namespaces, audit IDs and UIDs, so that no event is a duplicate.
"""

import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import zstandard

Event = dict[str, Any]

SEED = Path(__file__).with_name("seed.jsonl.zst")
COPY_EVERY = timedelta(minutes=4)
TRACKED = {"namespaces", "nodes", "limitranges", "pods", "deployments", "replicasets", "jobs"}
WRITES = {"create", "update", "patch", "delete", "deletecollection"}
MINUTE = r"\d{4}-\d\d-\d\dT\d\d:\d\d"
UUID_END = r"(?<=-[0-9a-f]{4}-)[0-9a-f]{12}\b"
VARYING = re.compile(rf"({MINUTE}|{UUID_END}|team-\d)")


def is_tracked_write(event: Event) -> bool:
    target = event.get("objectRef", {})
    return event["verb"] in WRITES and target.get("resource") in TRACKED and target.get("subresource") != "status"


def creates(event: Event, *resources: str) -> bool:
    target = event.get("objectRef", {})
    created = event["verb"] == "create" and event["responseStatus"]["code"] == 201
    return created and target.get("resource") in resources and "subresource" not in target


KEEPS: dict[str, Callable[[Event], bool]] = {
    "mixed": lambda _: True,
    "dense": is_tracked_write,
    "crowd": lambda event: creates(event, "namespaces", "limitranges", "pods"),
}


def vary(token: str, copy: int) -> str:
    if token.startswith("team"):
        return f"{token}-{copy}"
    if ":" in token:
        return (datetime.fromisoformat(token) + copy * COPY_EVERY).strftime("%Y-%m-%dT%H:%M")
    return f"{(int(token, 16) + copy) % 16**12:012x}"


def copies(text: str, count: int) -> Iterator[str]:
    pieces = VARYING.split(text)
    tokens = pieces[1::2]
    for copy in range(count):
        varied = {token: vary(token, copy) for token in set(tokens)}
        pieces[1::2] = [varied[token] for token in tokens]
        yield "".join(pieces)


def write(name: str, path: Path, megabytes: int, pods: int) -> int:
    """Writes the log `name`, and returns its number of events. `pods` sizes crowd, and `megabytes` the others."""
    with zstandard.open(SEED, "rt", encoding="utf-8") as seed:
        lines = [line for line in seed if KEEPS[name](json.loads(line))]
    text = "".join(lines)
    if name == "crowd":
        wanted = pods / sum(creates(json.loads(line), "pods") for line in lines)
    else:
        wanted = megabytes * 1e6 / len(text)
    count = max(1, round(wanted))
    with path.open("w", encoding="utf-8") as log:
        log.writelines(copies(text, count))
    return count * len(lines)
