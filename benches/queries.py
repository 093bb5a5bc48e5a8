"""The `sql` stage alone, beside DuckDB on one thread, from Parquet files to a table.

`EFFORTLAB_BENCH_ROWS` sets the smaller size, which is a million rows.
"""

import json
import time
from pathlib import Path

import duckdb
import harness
import numpy as np
import pyarrow.parquet as pq
from tables import QUERY, SIZES, people, scores

QUERIES = {
    "a join": QUERY,
    "a window": """
select month, avg(place) as place, avg(score - mean) as lead from (
  select month, score, rank() over (partition by month order by score desc) as place,
    avg(score) over (partition by month) as mean
  from scores)
group by month order by month
""",
    "a window for each person": """
select month, avg(score - earlier) as change from (
  select month, score, lag(score) over (partition by id order by month, score) as earlier
  from scores)
group by month order by month
""",
    "a join on an expression": """
select region, count(*) as n, avg(score) as mean
from scores s join people p on s.id + 1 = p.id + 1 group by region order by region
""",
}
TURNS = 3


def seconds_in_stage(folder: Path, name: str) -> float:
    """By a run's trace. It includes decoding the columns that the query reads."""
    harness.effortlab(folder, "run", name, "--force", "--trace", "trace.json")
    events = json.loads((folder / "trace.json").read_text())
    start, end = (float(event["ts"]) for event in events if event["name"] == "stage sql")
    return (end - start) / 1e6


def stage() -> None:
    """The quickest of three turns."""
    for rows in SIZES:
        tables = {"scores": scores(rows), "people": people(rows // 4, 50)}
        peer = duckdb.connect(config={"threads": 1})
        stages: dict[str, object] = {}
        for name in tables:
            stages[name] = {"kind": "load", "path": f"{name}.parquet"}
        for number, query in enumerate(QUERIES.values()):
            inputs = {name: name for name in tables if name in query}
            stages[f"q{number}"] = {"kind": "sql", "inputs": inputs, "query": query}
        with harness.project(stages) as folder:
            for name, table in tables.items():
                pq.write_table(table, folder / f"{name}.parquet")
                peer.read_parquet(str(folder / f"{name}.parquet")).create_view(name)
            for number, (work, query) in enumerate(QUERIES.items()):
                name, ours, theirs = f"q{number}", [], []
                for _ in range(TURNS):
                    ours.append(seconds_in_stage(folder, name))
                    start = time.perf_counter()
                    expected = peer.sql(query).to_arrow_table()
                    theirs.append(time.perf_counter() - start)
                found = harness.show(folder, name)
                for column in expected.column_names[1:]:
                    np.testing.assert_allclose(found[column], expected[column], 1e-9, 1e-12)
                ratio = min(ours) / min(theirs)
                harness.row(
                    f"{work}, {rows:,} rows",
                    harness.duration(min(ours)),
                    f"DuckDB {harness.duration(min(theirs))}",
                    f"{1 / ratio:.3g}×",
                    f"twice its time: {'met' if ratio <= 2 else 'missed'}",
                )


if __name__ == "__main__":
    harness.main(stage)
