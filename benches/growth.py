"""Every kind, model, measure and dynamics, at a usual size and at ten times each dimension.

A row gives the time of a whole process whose inputs are in the cache, and then the factor by
which that grows. A factor over `SUSPECT` is marked. `EFFORTLAB_BENCH_ONLY` is a regular expression
for the rows to time.
"""

import os
import re
import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import harness
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

Stage = dict[str, Any]
SUSPECT = 15
ONLY = re.compile(os.environ.get("EFFORTLAB_BENCH_ONLY", ""))


@dataclass(frozen=True)
class Size:
    """The dimensions of a study."""

    rows: int = 20_000
    columns: int = 12
    groups: int = 4
    rounds: int = 3


USUAL = Size()
SIZES = {"usual": USUAL} | {
    name: replace(USUAL, **{name: 10 * value}) for name, value in vars(USUAL).items()
}

OWN = """
def copy(people):
    return people

def move(people):
    return people.assign(x0=people["x0"] + 0.1)
"""
PLAIN_MEASURES = [
    "base_rate",
    "mean_label",
    "mean_prediction",
    "mae",
    "mse",
    "positive_residual",
    "negative_residual",
    "error_rate",
    "demographic_parity",
    "impact_ratio",
    "equal_opportunity",
    "false_positive_rate",
    "equalized_odds",
    "auc",
    "brier",
    "precision",
    "calibration",
    "log_loss",
]
INDICES = [
    "dissimilarity",
    "atkinson",
    "isolation",
    "gini",
    "theil",
    "centralization",
    "clustering",
]
RULES = [
    "max_profit",
    "single_threshold",
    "demographic_parity",
    "equal_opportunity",
    "equalized_odds",
]
PENALTIES = [
    "covariance",
    "kde",
    "loss",
    "bounded",
    "demographic_parity",
    "equalized_odds",
    "recourse",
]


def people(size: Size) -> pa.Table:
    """Made-up people. Every fourth feature is a category."""
    random = np.random.default_rng(size.rows + size.columns)
    numbers = random.normal(size=(size.columns, size.rows))
    merit = numbers[:3].sum(axis=0)
    columns: dict[str, Any] = {f"x{at}": values for at, values in enumerate(numbers)}
    for at in range(3, size.columns, 4):
        columns[f"x{at}"] = np.array(list("abcde"))[random.integers(0, 5, size.rows)]
    chance = 1 / (1 + np.exp(-merit))
    return pa.table(
        columns
        | {
            "group": [f"g{code}" for code in random.integers(0, size.groups, size.rows)],
            "area": random.integers(0, 5 * size.groups, size.rows),
            "score": chance,
            "label": (random.random(size.rows) < chance).astype(np.int64),
            "amount": merit + random.normal(size=size.rows),
        }
    )


def shared(size: Size) -> dict[str, Stage]:
    """What the timed stages read."""
    features: dict[str, object] = {
        f"x{at}": {"categorical": at % 4 == 3, "improvable": at < 2} for at in range(size.columns)
    }
    roles = {"features": features, "groups": {"group": {"protected": "g0"}}, "keep": ["area"]}
    prepare = {"kind": "prepare", "data": "file", **roles}
    return {
        "file": {"kind": "load", "path": "people.parquet"},
        "people": prepare | {"label": {"column": "label", "favourable": 1}},
        "earners": prepare | {"label": "amount"},
        "logistic": {"kind": "train", "data": "people", "model": {"type": "logistic"}},
        "tree": {"kind": "train", "data": "people", "model": {"type": "tree", "max_depth": 6}},
        "linear": {"kind": "train", "data": "earners", "model": {"type": "linear"}},
        "rule": {"kind": "decide", "model": "logistic", "data": "people", "rule": RULES[2]},
        "rounds": dynamics(size)["improvement"],
        "rates": measures()["error_rate"],
    }


def kinds(size: Size) -> dict[str, Stage]:
    """The kinds that are no fit, measurement or simulation."""
    side = {"mean": [0] * size.columns, "variance": 1}
    group = {"share": 1 / size.groups, "positive_rate": 0.5, "negative": side, "positive": side}
    names = [f"x{at}" for at in range(size.columns)]
    query = 'select "group", area, avg(x0) as x, count(*) as n from t group by 1, 2 order by 1, 2'
    sections = {
        "table": {"from": "rates", "rows": "group", "where": {"statistic": "group"}},
        "bars": {"from": "rates", "x": "group", "where": {"statistic": "group"}},
        "density": {"from": "people", "x": "x0"},
        "histogram": {"from": "people", "x": "x0"},
    }
    return {
        "load CSV": {"kind": "load", "path": "people.csv"},
        "load Parquet": {"kind": "load", "path": "people.parquet", "types": {"area": "number"}},
        "generate": {"kind": "generate", "rows": size.rows, "features": names}
        | {"groups": [group] * size.groups},
        "prepare": shared(size)["people"] | {"filter": [{"column": "x0", "above": -2}]},
        "split": {"kind": "split", "data": "people", "train": 0.8, "stratify": ["group", "label"]},
        "sql": {"kind": "sql", "inputs": {"t": "people"}, "query": query},
        "command": {"kind": "command", "run": ["cp", "a.parquet", "b.parquet"]}
        | {"inputs": {"a": "people"}, "outputs": {"b": "table"}},
        "python": {"kind": "python", "call": "own.py:copy"}
        | {"inputs": {"people": "people"}, "outputs": {"b": "table"}},
        **{
            f"decide {rule}": {"kind": "decide", "model": "logistic", "data": "people"}
            | {"rule": rule, "loss": 2}
            for rule in RULES
        },
        **{
            f"segregate {index}": {"kind": "segregate", "data": "rounds", "indices": [index]}
            for index in INDICES
        },
        **{
            f"report {name}": {"kind": "report", "sections": [{"title": name, name: section}]}
            for name, section in sections.items()
        },
    }


def fits() -> dict[str, Stage]:
    """Each model family that is trained here, and each penalty."""
    train = {"kind": "train", "data": "people", "scale": "standard"}
    descent = train | {"optimizer": {"epochs": 10}}
    regressors: dict[str, dict[str, object]] = {
        "linear": {},
        "ridge": {"alpha": 1},
        "lasso": {"alpha": 0.01},
        "welfare": {"alpha": 0.5, "tau": 1},
    }
    return {
        "logistic": train | {"model": {"type": "logistic"}},
        "logistic, l1": train | {"model": {"type": "logistic", "l1": 1}},
        "logistic, reweighed": train
        | {"model": {"type": "logistic"}, "fairness": {"reweigh": True}},
        "logistic, searched": train
        | {"model": {"type": "logistic"}, "search": {"over": {"model.l2": [0.1, 10]}}},
        "mlp": descent | {"model": {"type": "mlp", "hidden": [16]}},
        "tree": {"kind": "train", "data": "people", "model": {"type": "tree", "max_depth": 8}},
        **{
            name: train | {"data": "earners", "model": {"type": name, **settings}}
            for name, settings in regressors.items()
        },
        **{
            f"penalty {name}": train
            | {"model": {"type": "logistic"}}
            | {"fairness": {"penalty": name, "lambda": 0.3} | ({"budget": 0.5} if at < 4 else {})}
            for at, name in enumerate(PENALTIES)
        },
    }


def measures() -> dict[str, Stage]:
    """Each measure with intervals, and each way to compare."""
    audit = {"kind": "evaluate", "model": "logistic", "data": "people", "intervals": {}}
    budget, rates = {"at": [0.5]}, ["error_rate", "mse"]
    with_settings = {
        "profit": {"loss": 2},
        "mean": {"name": "own", "of": "1 - prediction"},
        "equal_improvability": budget,
        "bounded_improvability": budget,
        "bounded_effort": {"at": [1]},
        "threshold_reward": {"at": [0.1]},
    }
    moves = [{"equal_improvability": budget}, "equal_recourse"]
    return {
        **{
            name: audit | {"measures": [name]}
            for name in [*PLAIN_MEASURES, "equal_recourse", "effort_reward"]
        },
        **{name: audit | {"measures": [{name: own}]} for name, own in with_settings.items()},
        "moves of a tree": audit | {"model": "tree", "measures": moves},
        "actions": audit | {"actions": True},
        "by": audit | {"measures": rates, "by": ["area"]},
        "adjust": audit | {"measures": rates, "adjust": ["x0", "x3"]},
        "versus": audit | {"measures": [*rates, "auc"], "versus": "tree"},
        "suppress": audit | {"measures": ["error_rate"], "by": ["area"], "suppress": 10},
        "every round": audit | {"model": "rounds", "data": "rounds", "measures": ["error_rate"]},
    }


def dynamics(size: Size) -> dict[str, Stage]:
    """Each dynamics, with retraining."""
    simulate = {"kind": "simulate", "rounds": size.rounds}
    on_rows = simulate | {"model": "logistic", "data": "people", "retrain": True}
    loans = on_rows | {"dynamics": "outcome", "model": "rule", "truth": "logistic", "column": "x0"}
    loans |= {"success": 0.1, "failure": -0.2}
    groups = {"a": {"mean": 0, "sd": 1}, "b": {"mean": 1, "sd": 0.5}}
    return {
        "improvement": on_rows | {"dynamics": "improvement", "budget": 0.5},
        "imitation": on_rows | {"dynamics": "imitation", "model": "linear", "data": "earners"},
        "outcome": loans | {"play": "sampled"},
        "applicants": loans | {"play": {"applicants": size.rows // 10}, "retrain": False},
        "python": on_rows | {"dynamics": "python", "call": "own.py:move"},
        "gaussian": simulate
        | {"dynamics": "gaussian", "attributes": {"g": groups}, "policy": "ei"},
    }


def works(size: Size) -> dict[str, Stage]:
    """Everything that is timed, by the name of its row."""
    parts = {"train": fits(), "evaluate": measures(), "simulate": dynamics(size)}
    named = {f"{kind} {name}": one for kind, own in parts.items() for name, one in own.items()}
    return {name: one for name, one in (kinds(size) | named).items() if ONLY.search(name)}


def table(times: dict[str, dict[str, float]]) -> None:
    """Prints each work's usual time, and its growth in each dimension that it was timed in."""
    harness.row("work", *SIZES)
    for name, own in times.items():
        factors = [own[size] / own["usual"] if size in own else 0 for size in list(SIZES)[1:]]
        cells = [f"{x:.1f}×" * (x > 0) + " !" * (x > SUSPECT) for x in factors]
        harness.row(name, harness.duration(own["usual"]), *cells)


def write(folder: Path, size: Size) -> None:
    """Puts the data and the Python functions into a project."""
    pq.write_table(people(size), folder / "people.parquet")
    pyarrow.csv.write_csv(people(size), folder / "people.csv")
    (folder / "own.py").write_text(OWN)


def command_line() -> None:
    """Each stage by `effortlab run`."""
    times: dict[str, dict[str, float]] = {}
    for label, size in SIZES.items():
        timed = works(size)
        stages = {f"s{at}": stage for at, stage in enumerate(timed.values())}
        with harness.project(shared(size) | stages) as folder:
            write(folder, size)
            harness.effortlab(folder, "run", "pipeline.yaml", *shared(size))
            for name, stage in zip(timed, stages, strict=True):
                if (
                    label != "rounds"
                    or timed[name] != works(USUAL)[name]
                    or "rounds" in timed[name].values()
                ):
                    run = partial(
                        harness.effortlab, folder, "run", "pipeline.yaml", stage, "--force"
                    )
                    times.setdefault(name, {})[label] = harness.quickest(run, patience=1).seconds
    table(times)


CALLS = {
    "`run`, and every person's row": "effortlab.run('pipeline.yaml')['rates.people']",
    "`audit` of scores": "audit(score='score', accept={'at_least': 0.5})",
    "`audit` of a model": "audit(model=LogisticRegression().fit(people[numbers], people.label))",
}
PRELUDE = """
import functools, time, effortlab, pandas
from sklearn.linear_model import LogisticRegression
people = pandas.read_parquet("people.parquet")
numbers = list(people.filter(regex="^x").select_dtypes("number"))
roles = dict(label="label", favourable=1, groups=["group"], quiet=True)
audit = functools.partial(effortlab.audit, people, **roles)
start = time.perf_counter()
"""


def python() -> None:
    """The calls of the Python package, from nothing, in elapsed time without the imports."""
    times: dict[str, dict[str, float]] = {}
    variables = {
        "PYTHONPATH": str(harness.ROOT / "python"),
        "EFFORTLAB_PROGRAM": str(harness.BINARY),
    }
    for label, size in SIZES.items():
        with harness.project(shared(size)) as folder:
            write(folder, size)
            for name, call in CALLS.items():
                script = f"{PRELUDE}{call}\nprint(time.perf_counter() - start)"
                took = harness.measure([sys.executable, "-c", script], folder, variables)
                times.setdefault(name, {})[label] = float(took.stdout.split()[-1])
    table(times)


if __name__ == "__main__":
    harness.main(command_line, python)
