"""Everyday work on a wide table of people, beside a script: a study of ten seeds, and an audit."""

import json
import sys
from pathlib import Path

import harness
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

NUMBERS = ["income", "debt", "savings", "rent", "age", "hours", "tenure", "accounts", "late"]
LEVELS = {"state": 30, "job": 12, "school": 6, "housing": 4, "purpose": 8}
GROUPS = {"sex": 2, "race": 5}
RATES = ["demographic_parity", "equal_opportunity", "false_positive_rate", "error_rate"]
ROLES = {"label": {"column": "repaid", "favourable": 1}, "groups": dict.fromkeys(GROUPS)}
SEEDS = 10

STUDY = f"""
import json
import numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

people = pd.read_parquet("people.parquet")
numbers = people[{NUMBERS}].to_numpy(float)
levels = pd.get_dummies(people[{list(LEVELS)}], drop_first=True).to_numpy(float)
label, rates = people["repaid"].to_numpy(), []
for seed in range({SEEDS}):
    train, test = train_test_split(np.arange(len(people)), test_size=0.2, random_state=seed)
    scaler = StandardScaler().fit(numbers[train])
    inputs = lambda rows: np.hstack([scaler.transform(numbers[rows]), levels[rows]])
    fit = LogisticRegression(solver="newton-cholesky").fit
    accepted = fit(inputs(train), label[train]).predict(inputs(test))
    rows = people.iloc[test][{list(GROUPS)}].assign(
        demographic_parity=accepted,
        equal_opportunity=np.where(label[test] == 1, accepted, np.nan),
        false_positive_rate=np.where(label[test] == 0, accepted, np.nan),
        error_rate=accepted != label[test],
    )
    by_group = pd.concat([rows.groupby(name)[{RATES}].mean() for name in {list(GROUPS)}])
    rates.append(by_group.to_dict("index"))
json.dump(rates, open("script.json", "w"))
"""

# Each peer gives every group's rates with Wilson's intervals, which cost it nothing.
WILSON = f"""
import json, math
def interval(rate, n, z=1.959964):
    half = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
    return [(rate + z * z / (2 * n) + side * half) / (1 + z * z / n) for side in (-1, 1)]
rates = {{group: dict(zip({RATES}, cells)) for group, *cells in rows}}
intervals = [[interval(*pair) for pair in zip(row[1:5], row[5:])] for row in rows]
json.dump([rates], open("script.json", "w"))
"""
AUDITS = {
    "Polars": f"""
import polars as pl
accepted, label = pl.col("score") >= 0.5, pl.col("repaid") == 1
values = [accepted, accepted.filter(label), accepted.filter(~label), accepted != label]
cells = [v.mean().alias(f"m{{i}}") for i, v in enumerate(values)]
cells += [v.count().alias(f"n{{i}}") for i, v in enumerate(values)]
people = pl.scan_parquet("people.parquet")
tables = pl.collect_all([people.group_by(name).agg(cells) for name in {list(GROUPS)}])
rows = [row for table in tables for row in table.rows()]
{WILSON}""",
    "DuckDB": f"""
import duckdb
rows = duckdb.sql('''
select coalesce(sex, race), avg(a), avg(a) filter (repaid = 1), avg(a) filter (repaid = 0),
  avg((a != repaid)::int), count(*), sum(repaid), sum(1 - repaid), count(*)
from (select *, (score >= 0.5)::int as a from 'people.parquet') group by grouping sets (sex, race)
''').fetchall()
{WILSON}""",
}


def people(rows: int) -> pa.Table:
    """Made-up applicants in 19 columns: an id, amounts, counts, categories, a score and a label."""
    random = np.random.default_rng(0)
    columns: dict[str, object] = {"id": np.arange(rows) + 10**6}
    merit = np.zeros(rows)
    for index, name in enumerate(NUMBERS):
        normal = random.normal(size=rows)
        merit += 0.4 * normal * (-1) ** index
        is_amount = index < 4
        amount, whole = np.exp(9 + normal / 2).round(2), (40 + 8 * normal).astype(np.int64)
        columns[name] = amount if is_amount else whole
    for name, count in (LEVELS | GROUPS).items():
        codes = random.integers(0, count, rows)
        merit += random.normal(0, 0.2, count)[codes]
        columns[name] = pa.array([f"{name} {code:02}" for code in range(count)]).take(codes)
    columns["score"] = score = 1 / (1 + np.exp(-merit))
    columns["repaid"] = (random.random(rows) < score).astype(np.int64)
    return pa.table(columns)


def study_stages() -> dict[str, object]:
    """Ten seeds of a split, a logistic fit and an audit."""
    features = dict.fromkeys(NUMBERS) | {name: {"categorical": True} for name in LEVELS}
    split = {"matrix": {"seed": list(range(SEEDS))}, "seed": "$seed", "rng": "numpy", "test": 0.2}
    fit = {"model": {"type": "logistic", "l2": 1}, "scale": {"standard": NUMBERS}}
    return {
        "file": {"kind": "load", "path": "people.parquet"},
        "all": {"kind": "prepare", "data": "file", "features": features, **ROLES},
        "parts": {"kind": "split", "data": "all", **split},
        "model": {"kind": "train", "data": "parts.train", **fit},
        "audit": {"kind": "evaluate", "model": "model", "data": "parts.test", "measures": RATES},
    }


def audit_stages() -> dict[str, object]:
    """Four rates of a column of scores, with intervals."""
    model = {"type": "scores", "column": "score", "accept": {"at_least": 0.5}}
    measures = {"measures": RATES, "intervals": {}}
    return {
        "file": {"kind": "load", "path": "people.parquet"},
        "all": {"kind": "prepare", "data": "file", "keep": ["score"], **ROLES},
        "model": {"kind": "train", "data": "all", "model": model},
        "audit": {"kind": "evaluate", "model": "model", "data": "all", **measures},
    }


def script(folder: Path, text: str, within: float) -> harness.Measured:
    """Times a peer's script, whose rates must be those of the stage `audit`."""
    took = harness.quickest(lambda: harness.measure([sys.executable, "-c", text], folder))
    theirs = json.loads((folder / "script.json").read_text())
    rows = [row for row in harness.show(folder, "audit").to_pylist() if row["statistic"] == "group"]
    assert len(rows) == len(theirs) * len(RATES) * sum(GROUPS.values())
    for row in rows:
        expected = theirs[int(row.get("seed", 0))][row["group"]][row["metric"]]
        assert abs(row["value"] - expected) <= within, (row, expected)
    return took


def study() -> None:
    """Whole processes. scikit-learn has its quickest solver, which stops a little sooner."""
    with harness.project(study_stages()) as folder:
        pq.write_table(people(200_000), folder / "people.parquet")
        ours, theirs = harness.cold(folder), script(folder, STUDY, within=0.001)
        work = f"{SEEDS} seeds of split, logistic fit and audit, 200,000 rows"
        harness.compare(work, ours.seconds, "scikit-learn", theirs.seconds, 3)
        harness.compare("its CPU time", ours.cpu_seconds, "scikit-learn", theirs.cpu_seconds, 3)
        cache = sum(file.stat().st_size for file in (folder / "cache").rglob("*") if file.is_file())
        size = (folder / "people.parquet").stat().st_size
        harness.at_most(f"its cache, of a file of {size / 1e6:.1f} MB", cache / 1e6, 3 * size / 1e6)


def audit() -> None:
    """Whole processes, from a Parquet file to each group's rates with intervals."""
    for rows in (2_000_000, 10_000_000):
        with harness.project(audit_stages()) as folder:
            pq.write_table(people(rows), folder / "people.parquet")
            ours = harness.cold(folder)
            for peer, text in AUDITS.items():
                work = f"audit {rows:,} rows, in {ours.megabytes:.0f} MB"
                harness.compare(work, ours.seconds, peer, script(folder, text, 1e-9).seconds, 1 / 3)


if __name__ == "__main__":
    harness.main(study, audit)
