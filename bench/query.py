#!/usr/bin/env python3
"""Times the open violations of two large lakes in podtrail and in DuckDB, and weighs their reports.

Needs `pip install duckdb` and GNU time. Exits 1 if podtrail takes more than twice DuckDB's time, if their rows differ,
or if on `rollouts` the query takes 1 GB of memory or the report reaches 5 MB.
"""

import argparse
import csv
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb

PROJECT = Path(__file__).resolve().parent.parent
VIEW = PROJECT / "crates/podtrail-query/sql/violations.sql"
QUESTION = """
SELECT violation_id, cluster, namespace, workload_name, check_id, container, field, severity, pods, introduced_by
FROM violations WHERE status = 'open' ORDER BY violation_id
"""
# A process of its own, like podtrail's, so that both are measured alike.
DUCKDB = "import duckdb, sys; duckdb.execute(sys.argv[1])"


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:5.1f} s, {self.cpu_seconds:5.1f} s of CPU, {self.megabytes:5.0f} MB"


def measure(command: list[str | Path], output: Path) -> Cost:
    with tempfile.NamedTemporaryFile("r") as figures, output.open("w") as stdout:
        subprocess.run(["time", "-f", "%e %U %S %M", "-o", figures.name, *command], stdout=stdout, check=True)
        seconds, user, system, kibibytes = map(float, figures.read().split())
    return Cost(seconds, user + system, kibibytes * 1024 / 1e6)


def typical(costs: list[Cost]) -> Cost:
    """The median times, and the highest memory."""
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
        max(cost.megabytes for cost in costs),
    )


def rollouts(binary: Path, lake: Path) -> None:
    """Replays the sample log, to get a lake and its columns, and puts made-up rows in place of its own."""
    draft = lake.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    subprocess.run([binary, "replay", PROJECT / "pipelines/sample.jsonl.zst", "--lake", draft], check=True)
    db = duckdb.connect()
    db.execute(Path(__file__).with_name("query_lake.sql").read_text())
    for table, rows in (("findings", "finding_rows"), ("revisions", "revision_rows")):
        db.execute(f"CREATE TABLE {table} AS FROM read_parquet('{draft}/{table}/*/*', hive_partitioning=false) LIMIT 0")
        shutil.rmtree(draft / table)
        columns = ", ".join(column for column in db.table(table).columns if column in db.view(rows).columns)
        for (day,) in db.sql("SELECT DISTINCT time::DATE FROM steps").fetchall():
            folder = draft / table / f"date={day}"
            folder.mkdir(parents=True)
            during = f"time >= '{day}' AND time < DATE '{day}' + INTERVAL 1 DAY"
            day_rows = f"FROM {table} UNION ALL BY NAME SELECT {columns} FROM {rows} WHERE {during} ORDER BY time"
            db.execute(f"COPY ({day_rows}) TO '{folder}/made-up.parquet' (COMPRESSION zstd, COMPRESSION_LEVEL 1)")
    # Queries refuse a lake that lacks files, until the loss is recorded.
    subprocess.run([binary, "verify", "--accept-missing", "--lake", draft], check=True, capture_output=True)
    draft.rename(lake)


def ownerless(binary: Path, lake: Path) -> None:
    """Replays the creation of a million pods that have no owner and no memory limit. Every other one is deleted."""
    draft, start = lake.with_suffix(".draft"), datetime(2026, 1, 1, tzinfo=UTC)
    shutil.rmtree(draft, ignore_errors=True)
    container = {"name": "task", "image": "task:1", "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}}}
    with subprocess.Popen([binary, "replay", "-", "--lake", draft], stdin=subprocess.PIPE, text=True) as replay:
        for number in range(1_000_000):
            names = {"name": f"task-{number}", "namespace": f"team-{number % 50}"}
            metadata = names | {"uid": f"uid-{number}"}
            pod = {"kind": "Pod", "apiVersion": "v1", "metadata": metadata, "spec": {"containers": [container]}}
            for step, (verb, code) in enumerate([("create", 201), ("delete", 200)][: 1 + number % 2]):
                time = (start + timedelta(seconds=2 * number + step)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
                event = {
                    "auditID": f"{verb}-{number}",
                    "stage": "ResponseComplete",
                    "verb": verb,
                    "user": {"username": "scheduler"},
                    "objectRef": {"resource": "pods"} | names,
                    "responseStatus": {"code": code},
                    "responseObject": pod,
                    "stageTimestamp": time,
                }
                print(json.dumps(event), file=replay.stdin)
    if replay.returncode != 0:
        sys.exit("the replay failed")
    draft.rename(lake)


LAKES = {"rollouts": rollouts, "ownerless": ownerless}


def read_csv(path: Path) -> list[list[str]]:
    return list(csv.reader(path.read_text().splitlines()))


def compare(binary: Path, lake: Path, runs: int) -> bool:
    """Prints the figures, and tells whether they meet the marks."""
    ours, theirs, page = (lake.with_name(name) for name in ("podtrail.csv", "duckdb.csv", "report.html"))
    tables = "".join(f"CREATE VIEW {t} AS FROM '{lake}/{t}/*/*.parquet';" for t in ("findings", "revisions"))
    script = f"{tables}\n{VIEW.read_text()}\nCOPY ({QUESTION}) TO '{theirs}'"
    podtrail_runs, duckdb_runs = [], []
    for _ in range(runs):
        podtrail_runs.append(measure([binary, "query", QUESTION, "--lake", lake, "--format", "csv"], ours))
        duckdb_runs.append(measure([sys.executable, "-c", DUCKDB, script], lake.with_name("duckdb.out")))
    podtrail, duck = typical(podtrail_runs), typical(duckdb_runs)
    report = measure([binary, "report", "--lake", lake, "--output", "-"], page)

    db = duckdb.connect().execute(tables)
    [(findings, days)] = db.execute("SELECT count(*), count(DISTINCT date) FROM findings").fetchall()
    [(revisions,)] = db.execute("SELECT count(*) FROM revisions").fetchall()
    agree = read_csv(ours) == read_csv(theirs)
    print(f"{lake.name}: {findings:,} findings and {revisions:,} revisions over {days} days")
    print(f"{len(read_csv(ours)) - 1:,} open violations, {'the same' if agree else 'DIFFERENT'} in both")
    print(f"podtrail  {podtrail}: {podtrail.seconds / duck.seconds:.2f} of DuckDB's time")
    print(f"DuckDB    {duck} (version {duckdb.__version__})")
    print(f"report    {report}, a page of {page.stat().st_size / 1e6:.1f} MB")
    is_small = lake.name != "rollouts" or (podtrail.megabytes < 1000 and page.stat().st_size < 5e6)
    return agree and podtrail.seconds <= 2 * duck.seconds and is_small


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of podtrail")
    parser.add_argument("--lakes", nargs="+", choices=LAKES, default=list(LAKES), help="which lakes to ask")
    parser.add_argument("--folder", type=Path, default=PROJECT / "target/bench-query", help="keeps the lakes")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    binary, folder, holds = args.binary.resolve(), args.folder.resolve(), True
    for name in args.lakes:
        if not (folder / name).exists():
            LAKES[name](binary, folder / name)
        holds &= compare(binary, folder / name, args.runs)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
