"""Joins and many files at several sizes, beside DuckDB and Polars.

`EFFORTLAB_BENCH_ROWS` sets the smallest size, which is a million rows.
"""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

import harness
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

USUAL = int(os.environ.get("EFFORTLAB_BENCH_ROWS", 1_000_000))
SIZES = (USUAL, 10 * USUAL)
FILES = 100

QUERY = """
select month, region, count(*) as n, sum(weight * score) / sum(weight) as mean
from scores join people using (id) group by month, region order by month, region
"""
JOINS = {
    "DuckDB": f"""
import duckdb
scores, people = duckdb.read_parquet("scores.parquet"), duckdb.read_parquet("people.parquet")
duckdb.sql({QUERY!r}).write_parquet("DuckDB.parquet")
""",
    "Polars": """
import polars as pl
both = pl.scan_parquet("scores.parquet").join(pl.scan_parquet("people.parquet"), on="id")
mean = (pl.col("weight") * pl.col("score")).sum() / pl.col("weight").sum()
means = both.group_by("month", "region").agg(n=pl.len(), mean=mean)
means.sort("month", "region").sink_parquet("Polars.parquet")
""",
}
STACKS = {
    "DuckDB": """
import duckdb
duckdb.read_csv("scores/*.csv", union_by_name=True).write_parquet("DuckDB.parquet")
""",
    "Polars": """
import polars as pl
pl.scan_csv("scores/*.csv").sink_parquet("Polars.parquet")
""",
}


def scores(rows: int) -> pa.Table:
    """Made-up scores, about four a person, in no order."""
    random = np.random.default_rng(0)
    months = pa.array([f"2026-{month:02}" for month in range(1, 13)])
    return pa.table(
        {
            "id": random.integers(0, rows // 4, rows),
            "month": months.take(random.integers(0, 12, rows)),
            "score": random.random(rows).round(6),
        }
    )


def people(rows: int, regions: int) -> pa.Table:
    """Made-up people with survey weights, in no order."""
    random = np.random.default_rng(1)
    return pa.table(
        {
            "id": random.permutation(rows),
            "region": random.integers(0, regions, rows),
            "weight": random.uniform(20, 200, rows),
        }
    )


def cost(took: harness.Measured) -> str:
    """Its time and peak memory."""
    return f"{harness.duration(took.seconds)}, {took.megabytes:.0f} MB"


def beside(
    work: str,
    ours: harness.Measured,
    folder: Path,
    peers: Mapping[str, str],
    found: Mapping[str, object],
) -> None:
    """Prints our run beside the fastest peer's. Every peer's file must have the columns `found`."""

    def run(script: str) -> harness.Measured:
        return harness.quickest(lambda: harness.measure([sys.executable, "-c", script], folder))

    runs = {peer: run(script) for peer, script in peers.items()}
    for peer in peers:
        expected = pq.read_table(folder / f"{peer}.parquet")
        for name, column in found.items():
            np.testing.assert_allclose(np.asarray(column), expected[name], rtol=1e-9)
    peer, theirs = min(runs.items(), key=lambda pair: pair[1].seconds)
    ratio = f"{theirs.seconds / ours.seconds:.3g}×"
    harness.row(work, cost(ours), f"{peer} {cost(theirs)}", ratio, "")


def join() -> None:
    """Whole processes, from two Parquet files to the result."""
    stages = {
        "scores": {"kind": "load", "path": "scores.parquet"},
        "people": {"kind": "load", "path": "people.parquet"},
        "q": {"kind": "sql", "inputs": {"scores": "scores", "people": "people"}, "query": QUERY},
    }
    for rows in (USUAL, 4 * USUAL, 10 * USUAL):
        with harness.project(stages) as folder:
            pq.write_table(scores(rows), folder / "scores.parquet")
            pq.write_table(people(rows // 4, 50), folder / "people.parquet")
            ours, result = harness.cold(folder), harness.show(folder, "q")
            found = {name: result[name] for name in ("region", "n", "mean")}
            beside(f"join and aggregate {rows:,} rows", ours, folder, JOINS, found)


def files() -> None:
    """Whole processes, from a folder of CSV files to one stored table; then with one more file."""
    for rows, count in [(SIZES[0], FILES), (SIZES[1], FILES), (SIZES[1], 10 * FILES)]:
        with harness.project({"scores": {"kind": "load", "path": "scores"}}) as folder:
            (folder / "scores").mkdir()
            each = rows // count
            table = scores(rows + 3 * each)
            for index in range(count):
                path = folder / "scores" / f"{index:04}.csv"
                pyarrow.csv.write_csv(table.slice(index * each, each), path)
            ours, result = harness.cold(folder), harness.show(folder, "scores")
            found = {name: result[name] for name in ("id", "score")}
            beside(f"load {rows:,} rows from {count:,} files", ours, folder, STACKS, found)
            times = []
            for more in range(3):
                path = folder / "scores" / f"new{more}.csv"
                pyarrow.csv.write_csv(table.slice(rows + more * each, each), path)
                again = harness.effortlab(folder, "run", "--json")
                # The new file, and the task that stacks them all.
                assert [task["status"] for task in again.tasks("scores")].count("ran") == 2
                times.append(again.seconds)
            harness.compare("one file is added", min(times), "a whole load", ours.seconds, 10)


if __name__ == "__main__":
    harness.main(join, files)
