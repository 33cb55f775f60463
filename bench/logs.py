"""Grows the seed log into the benchmark's inputs.

The seed is three minutes of a real control plane: two teams' rollouts, jobs and teardowns among leases and reads.
Each copy of it gets later times and its own namespaces, audit IDs, UIDs, images and variables. So no event is a
duplicate and, as in a real cluster, no two workloads share a spec.
"""

import gzip
import json
import random
import re
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import deliveries
import zstandard
from deliveries import Event

SEED = Path(__file__).with_name("seed.jsonl.zst")
COPY_EVERY = timedelta(minutes=4)
TRACKED = {"namespaces", "nodes", "limitranges", "pods", "deployments", "replicasets", "jobs"}
WRITES = {"create", "update", "patch", "delete", "deletecollection"}
MINUTE = r"\d{4}-\d\d-\d\dT\d\d:\d\d"
UUID_END = r"(?<=-[0-9a-f]{4}-)[0-9a-f]{12}\b"
REGISTRY, VARIABLE = "registry.example.com/", "SETTING_0"
VARYING = re.compile(rf"({MINUTE}|{UUID_END}|team-\d|{re.escape(REGISTRY)}|{VARIABLE})")


def is_write(event: Event) -> bool:
    return event["verb"] in WRITES and event["stage"] == "ResponseComplete" and "objectRef" in event


def is_tracked_write(event: Event) -> bool:
    target = event.get("objectRef", {})
    return is_write(event) and target.get("resource") in TRACKED and target.get("subresource") != "status"


def creates(event: Event, *resources: str) -> bool:
    target = event.get("objectRef", {})
    created = event["verb"] == "create" and event["responseStatus"]["code"] == 201
    return created and target.get("resource") in resources and "subresource" not in target


@dataclass(frozen=True)
class Kind:
    """Which of the seed's events a log has, and how they are delivered."""

    keeps: Callable[[Event], bool] = lambda _: True
    deliver: Callable[[list[Event]], str] = deliveries.api_server
    gzipped: bool = False
    sized_by_pods: bool = False


KINDS = {
    "mixed": Kind(),
    "dense": Kind(is_tracked_write),
    "crowd": Kind(lambda event: creates(event, "namespaces", "limitranges", "pods"), sized_by_pods=True),
    "eks": Kind(deliver=deliveries.firehose, gzipped=True),
    "gke": Kind(is_write, deliveries.cloud_logging),
    "aks": Kind(deliver=deliveries.storage_account),
}


@dataclass(frozen=True)
class Log:
    """What has been written. Its bytes are counted before compression."""

    folder: Path
    events: int
    bytes: int


def vary(token: str, copy: int, word: str, delay: timedelta) -> str:
    if token == REGISTRY:
        return f"{token}{word}/"
    if token == VARIABLE:
        return word.upper()
    if token.startswith("team"):
        return f"{token}-{copy}"
    if ":" in token:
        return (datetime.fromisoformat(token) + delay).strftime("%Y-%m-%dT%H:%M")
    return f"{(int(token, 16) + copy) % 16**12:012x}"


def copies(text: str, count: int, every: timedelta) -> Iterator[str]:
    pieces = VARYING.split(text)
    tokens = pieces[1::2]
    for copy in range(count):
        chance = random.Random(copy)
        word = "".join(chance.choices(string.ascii_lowercase, k=chance.randint(5, 20)))
        varied = {token: vary(token, copy, word, copy * every) for token in set(tokens)}
        pieces[1::2] = [varied[token] for token in tokens]
        yield "".join(pieces)


def seed(kind: Kind) -> list[Event]:
    with zstandard.open(SEED, "rt", encoding="utf-8") as lines:
        return [event for event in map(json.loads, lines) if kind.keeps(event)]


def write(kind: Kind, folder: Path, megabytes: int, pods: int = 0) -> Log:
    """Writes one cluster's log into a new folder. Its kind says which of the two sizes holds."""
    events = seed(kind)
    text = kind.deliver(events)
    if kind.sized_by_pods:
        wanted = pods / sum(creates(event, "pods") for event in events)
    else:
        wanted = megabytes * 1e6 / len(text)
    count, size = max(1, round(wanted)), 0
    folder.mkdir()
    for number, copy in enumerate(copies(text, count, COPY_EVERY)):
        data = copy.encode()
        size += len(data)
        with (folder / (f"{number:05}.gz" if kind.gzipped else "audit.jsonl")).open("ab") as file:
            file.write(gzip.compress(data, 3) if kind.gzipped else data)
    return Log(folder, count * len(events), size)


def write_clusters(folder: Path, clusters: int) -> Log:
    """Writes one copy of the seed for each cluster, all over the same minutes, and a pipeline file that names them."""
    events = seed(KINDS["mixed"])
    text = deliveries.api_server(events)
    folder.mkdir()
    size, inputs = 0, []
    for number, copy in enumerate(copies(text, clusters, timedelta())):
        size += (folder / f"{number}.jsonl").write_bytes(copy.encode())
        inputs.append({"path": f"{number}.jsonl", "cluster": f"cluster-{number}"})
    (folder / "pipeline.yaml").write_text(json.dumps({"inputs": inputs}), encoding="utf-8")
    return Log(folder, clusters * len(events), size)
