"""Writes a small project into the test's folder."""

import json
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd

import effortlab

FEATURES = ["income", "debt", "home=rents"]
PEOPLE = {
    "rows": {"kind": "load", "path": "rows.csv"},
    "people": {
        "kind": "prepare",
        "data": "rows",
        "label": {"column": "repaid", "favourable": 1},
        "groups": {"sex": None},
        "features": {
            "income": {"improvable": "up", "unit": 10, "step": 1},
            "debt": {"improvable": "down", "unit": 2, "step": 1},
            "home": {"categorical": True},
        },
    },
}


def applicants(count=300):
    """Made-up rows, which are also written to rows.csv, and their encoded features."""
    random = np.random.default_rng(1)
    rows = pd.DataFrame({"sex": random.choice(["F", "M"], count)})
    rows["income"] = random.integers(10, 60, count) + 10 * (rows.sex == "M")
    rows["debt"] = random.integers(0, 12, count)
    rows["home"] = random.choice(["owns", "rents"], count)
    merit = rows.income / 10 - rows.debt / 3 - (rows.home == "rents")
    rows["repaid"] = (merit + random.logistic(size=count) > 1.7).astype(int)
    rows.to_csv("rows.csv", index=False)
    return rows, encoded(rows)


def encoded(rows):
    return rows.assign(**{"home=rents": rows.home == "rents"})[FEATURES].astype(float)


def write(stages, code=None, **files):
    Path("pipeline.yaml").write_text(json.dumps({"version": 1, "stages": stages}))
    for name, text in ({"study": code} | files).items():
        if text is not None:
            Path(f"{name}.py").write_text(dedent(text))


def call(name, **more):
    return {"kind": "python", "call": f"study.py:{name}", "outputs": {"out": "metrics"}} | more


def train(call, settings=None, accept=None, **more):
    model = {"type": "python", "call": call, "settings": settings or {}, "accept": accept}
    return {"kind": "train", "data": "people", "model": model} | more


def evaluate(*measures, **more):
    return {"kind": "evaluate", "model": "fit", "data": "people", "measures": measures} | more


def run(**flags):
    return effortlab.run(quiet=True, **flags)


def ran(results):
    return [task["stage"] for task in results.tasks if task["status"] == "ran"]


def value(table, metric=None, **where):
    rows = table.to_pandas()
    where = {"statistic": "group" if "group" in where else "overall"} | where
    for column, wanted in (where | ({"metric": metric} if metric else {})).items():
        rows = rows[rows[column] == wanted]
    return rows["value"].item()
