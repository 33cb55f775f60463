#!/usr/bin/env python3
"""Times `podtrail replay`, with all its checks, beside DuckDB answering one rule on the same file.

Needs Linux, GNU time and `pip install duckdb zstandard`. docs/performance.md describes the method.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import logs

# Which containers of newly created pods have no memory limit? Only the columns that the rule needs are parsed.
DUCKDB = """
import sys, duckdb
log, output, threads = sys.argv[1:]
database = duckdb.connect(config={"threads": threads})
database.execute("set enable_progress_bar = false")
events = database.read_json(log, format="newline_delimited", columns={
    "auditID": "text",
    "stageTimestamp": "timestamp",
    "verb": "text",
    "user": "struct(username text)",
    "objectRef": "struct(namespace text, resource text, subresource text)",
    "responseObject": '''struct(
        metadata struct(name text),
        spec struct(containers struct(name text, resources struct(limits struct(memory text)))[]))''',
})
database.sql('''
    select * exclude (container), container.name as container from (
        select auditID, stageTimestamp, "user".username, objectRef.namespace, responseObject.metadata.name as pod,
               unnest(responseObject.spec.containers) as container
        from events
        where (verb, objectRef.resource) = ('create', 'pods') and objectRef.subresource is null)
    where container.resources.limits.memory is null
''').write_parquet(output)
"""


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    output: str


def measure(*command: object) -> Run:
    start = time.perf_counter()
    timed = ["/usr/bin/time", "-f", "%U %S %M", *map(str, command)]
    done = subprocess.run(timed, check=False, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    user, system, kilobytes = map(float, done.stderr.splitlines()[-1].split())
    return Run(seconds, user + system, kilobytes / 1024, done.stdout)


def cells(runs: list[Run]) -> str:
    seconds = statistics.median(run.seconds for run in runs)
    cpu_seconds = statistics.median(run.cpu_seconds for run in runs)
    return f"{seconds:.2f} s ({cpu_seconds:.2f} s CPU), {max(run.peak_megabytes for run in runs):.0f} MB"


def compare(name: str, args: argparse.Namespace, folder: Path) -> str:
    """One row of the table. The two programs take turns, so that a busy moment slows both."""
    log, lake = folder / f"{name}.jsonl", folder / "lake"
    events = logs.write(name, log, args.megabytes, args.pods)
    os.sync()
    ours, theirs = [], []
    for _ in range(args.runs):
        ours.append(measure(args.binary, "replay", log, "--lake", lake, "--format", "json"))
        theirs.append(measure(sys.executable, "-c", DUCKDB, log, folder / "duckdb.parquet", args.cores))
        shutil.rmtree(lake)
    summary = json.loads(ours[-1].output)
    if summary["events"] != events or summary["rejected"] or not summary["findings"]:
        sys.exit(f"{name}: podtrail should have read {events} events, rejected none and found something: {summary}")
    ratio = statistics.median(their.seconds / our.seconds for our, their in zip(ours, theirs, strict=True))
    size = f"{log.stat().st_size / 1e6:,.0f} MB, {events:,} events"
    log.unlink()
    return f"| {name} | {size} | {cells(ours)} | {cells(theirs)} | {ratio:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("binary", type=Path, help="a release build of podtrail")
    parser.add_argument("--logs", nargs="+", choices=list(logs.KEEPS), default=list(logs.KEEPS), help="which to run")
    parser.add_argument("--megabytes", type=int, default=1000, help="the size of mixed and dense")
    parser.add_argument("--pods", type=int, default=150_000, help="the live pods in crowd")
    parser.add_argument("--runs", type=int, default=5, help="how many times each program runs")
    parser.add_argument("--cores", type=int, default=2, help="how many cores both may use")
    args = parser.parse_args()
    args.binary = args.binary.resolve()
    cores = sorted(os.sched_getaffinity(0))
    if not os.access(args.binary, os.X_OK):
        parser.error(f"{args.binary} is not a program: build it with `cargo build --release`")
    if not 1 <= args.cores <= len(cores) or args.runs < 1:
        parser.error(f"--cores must be from 1 to {len(cores)}, and --runs at least 1")
    os.sched_setaffinity(0, cores[: args.cores])
    print("| Log | Size | podtrail, 43 checks | DuckDB, one rule | Times DuckDB's speed |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.logs:
            print(compare(name, args, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
