#!/usr/bin/env python3
"""Times the open violations of a lake of 5 million findings in podtrail and in DuckDB, and weighs its report.

Needs `pip install duckdb` and GNU time. Exits 1 if podtrail takes more than twice DuckDB's time or 1 GB of memory,
if their rows differ, or if the report reaches 5 MB.
"""

import argparse
import csv
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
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


def generate(binary: Path, lake: Path) -> None:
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
    draft.rename(lake)


def read_csv(path: Path) -> list[list[str]]:
    return list(csv.reader(path.read_text().splitlines()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of podtrail")
    parser.add_argument("--folder", type=Path, default=PROJECT / "target/bench-query", help="keeps the lake")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    binary, folder = args.binary.resolve(), args.folder.resolve()
    lake, ours, theirs, page = (folder / name for name in ("lake", "podtrail.csv", "duckdb.csv", "report.html"))
    if not lake.exists():
        generate(binary, lake)

    tables = "".join(f"CREATE VIEW {t} AS FROM '{lake}/{t}/*/*.parquet';" for t in ("findings", "revisions"))
    script = f"{tables}\n{VIEW.read_text()}\nCOPY ({QUESTION}) TO '{theirs}'"
    podtrail_runs, duckdb_runs = [], []
    for _ in range(args.runs):
        podtrail_runs.append(measure([binary, "query", QUESTION, "--lake", lake, "--format", "csv"], ours))
        duckdb_runs.append(measure([sys.executable, "-c", DUCKDB, script], folder / "duckdb.out"))
    podtrail, duck = typical(podtrail_runs), typical(duckdb_runs)
    report = measure([binary, "report", "--lake", lake, "--output", "-"], page)

    duckdb.execute(tables)
    [(findings, days)] = duckdb.execute("SELECT count(*), count(DISTINCT date) FROM findings").fetchall()
    [(revisions,)] = duckdb.execute("SELECT count(*) FROM revisions").fetchall()
    agree = read_csv(ours) == read_csv(theirs)
    print(f"{findings:,} findings and {revisions:,} revisions over {days} days")
    print(f"{len(read_csv(ours)) - 1:,} open violations, {'the same' if agree else 'DIFFERENT'} in both")
    print(f"podtrail  {podtrail}: {podtrail.seconds / duck.seconds:.2f} of DuckDB's time")
    print(f"DuckDB    {duck} (version {duckdb.__version__})")
    print(f"report    {report}, a page of {page.stat().st_size / 1e6:.1f} MB")
    holds = agree and podtrail.seconds <= 2 * duck.seconds and podtrail.megabytes < 1000 and page.stat().st_size < 5e6
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
