"""Times training beside PyTorch and NumPy. Parts: `synthetic`, `census`, `network`, `single`.

Each peer starts from our starting weights. It shuffles in its own way, so the answers are compared
twice: weight by weight after a few steps on all rows at once, and by the timed fits' held-out loss.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import harness
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from peers.training import (
    WEIGHT_DECAY,
    Examples,
    Fit,
    Floats,
    Rows,
    Settings,
    with_numpy,
    with_torch,
)
from threadpoolctl import threadpool_limits

ACS_FILE = "acs-income-ca-2018-sample.csv"
ACS_ROWS = 195_665
CHECKED_STEPS = 5

Peer = Callable[[Examples, Examples, Settings, Floats], Fit]


@dataclass
class People:
    """Scaled numbers and categories by name, and how some of the numbers may be improved."""

    numbers: dict[str, Floats]
    improvable: Mapping[str, Mapping[str, object]]
    labels: Floats
    groups: Rows
    categories: dict[str, Rows] = field(default_factory=dict)

    def spelt_out(self, held_out: Rows) -> tuple[Examples, Examples]:
        """The fitted and the held-out rows as dense inputs, in the order of our weights."""
        held = np.isin(np.arange(len(self.labels)), held_out)
        columns = [np.column_stack([*self.numbers.values(), self.groups])]
        for values in self.categories.values():
            one_hot = values[:, None] == np.unique(values[~held])
            one_hot[:, 0] = False
            columns.append(one_hot)
        fitted, rest = (
            Examples(
                np.hstack([part[rows] for part in columns]), self.labels[rows], self.groups[rows]
            )
            for rows in (~held, held)
        )
        return fitted, rest


@dataclass
class Ours:
    """Our fit, the peak memory of its whole process, and the rows that it held out."""

    fit: Fit
    megabytes: float
    held_out: Rows


def train(people: People, settings: Settings, jobs: int = 1, repeats: int = 1) -> Ours:
    """Times the `train` task at its quickest, which includes encoding the rows."""
    features = {name: people.improvable.get(name, {}) for name in people.numbers}
    features |= {name: {"categorical": True} for name in people.categories}
    fit: dict[str, object] = {
        "kind": "train",
        "data": "people",
        "model": {"type": "mlp", "hidden": settings.hidden, "precision": settings.precision}
        if settings.hidden
        else {"type": "logistic"},
        "use_groups": True,
        "optimizer": {
            "rate": settings.rate,
            "epochs": settings.epochs,
            "batch": settings.batch,
            "weight_decay": WEIGHT_DECAY,
        },
        "holdout": 0.2,
    }
    if settings.strength:
        fit["fairness"] = {
            "penalty": settings.penalty,
            "lambda": settings.strength,
            "budget": settings.reach,
        }
    stages = {
        "table": {"kind": "load", "path": "people.parquet"},
        "people": {
            "kind": "prepare",
            "data": "table",
            "label": {"column": "y", "favourable": 1},
            "groups": {"z": {"protected": 0}},
            "features": features,
            "keep": ["id"],
        },
        "fit": fit,
    }
    others = {
        "y": people.labels.astype(int),
        "z": people.groups,
        "id": np.arange(len(people.labels)),
    }
    with harness.project(stages) as folder:
        pq.write_table(
            pa.table(people.numbers | people.categories | others), folder / "people.parquet"
        )
        runs = [
            harness.effortlab(folder, "run", "--force", "--json", f"--jobs={jobs}")
            for _ in range(repeats)
        ]
        model, history, holdout = (
            harness.show(folder, f"fit.{output}") for output in ["model", "history", "holdout"]
        )
    parameters = np.frombuffer(model["parameters"][0].as_py(), settings.precision)
    return Ours(
        Fit(
            seconds=min(run.tasks("fit")[0]["seconds"] for run in runs),
            parameters=parameters.astype(np.float64),
            held_out_loss=history["value"][-1].as_py(),
        ),
        max(run.megabytes for run in runs),
        holdout["id"].to_numpy(),
    )


def race(people: People, settings: Settings, peer: Peer, repeats: int = 1) -> tuple[Ours, Fit]:
    """Our quickest fit and the peer's, on one thread each, once they are seen to agree."""
    # No weight moves at this rate.
    start = train(people, replace(settings, rate=1e-300, epochs=1))
    (fitted, held_out), first = people.spelt_out(start.held_out), start.fit.parameters
    unshuffled = replace(settings, epochs=CHECKED_STEPS, batch=len(fitted.labels))
    with threadpool_limits(1):
        expected = peer(fitted, held_out, unshuffled, first).parameters
        found = train(people, unshuffled).fit.parameters
        # In single precision a few weights in 100,000 stray, also between PyTorch's own precisions.
        share = 0.9999 if settings.precision == "single" else 1
        assert np.quantile(np.abs(found - expected), share) <= 0.01 * settings.rate
        # In turns, so that both meet the same neighbours on a shared machine.
        turns = [
            (train(people, settings, repeats=3), peer(fitted, held_out, settings, first))
            for _ in range(repeats)
        ]
    ours = min((ours for ours, _ in turns), key=lambda ours: ours.fit.seconds)
    theirs = min((theirs for _, theirs in turns), key=lambda fit: fit.seconds)
    np.testing.assert_allclose(ours.fit.held_out_loss, theirs.held_out_loss, rtol=0.03)
    return ours, theirs


def synthetic() -> None:
    """The 16,000 training rows of the Synthetic data, with each penalty at the study's settings."""
    with harness.project({}) as folder:
        pipeline = harness.ROOT / "pipelines" / "chakar-2024" / "synthetic.yaml"
        (folder / "pipeline.yaml").write_bytes(pipeline.read_bytes())
        rows = harness.show(folder, "rows").slice(0, 16_000)
    people = People(
        numbers={name: rows[name].to_numpy() for name in ["x1", "x2"]},
        improvable={name: {"improvable": True} for name in ["x1", "x2"]},
        labels=rows["y"].to_numpy().astype(float),
        groups=rows["z"].to_numpy(),
    )
    for penalty, strength in [("covariance", 0.99), ("kde", 0.95), ("loss", 0.1)]:
        settings = Settings(0.1, 100, 1024, (), penalty, strength, movable=(0, 1), reach=0.5)
        for name, peer, target in [("PyTorch", with_torch, 50), ("NumPy", with_numpy, 20)]:
            ours, theirs = race(people, settings, peer, repeats=7)
            work = f"logistic fit, Synthetic, `{penalty}` penalty"
            harness.compare(work, ours.fit.seconds, name, theirs.seconds, target)


def acs_people(count: int) -> People:
    """The training share of `count` people, drawn with replacement from the ACSIncome sample."""
    folders = [Path(os.environ.get("EFFORTLAB_MIRROR", ".")), harness.ROOT / "pipelines" / "data"]
    paths = [folder / ACS_FILE for folder in folders if (folder / ACS_FILE).exists()]
    if not paths:
        raise harness.Skipped(f"it needs {ACS_FILE}; name its folder in EFFORTLAB_MIRROR")
    table = pyarrow.csv.read_csv(paths[0])
    table = table.take(np.random.default_rng(0).integers(0, len(table), round(0.8 * count)))
    column = {name: table[name].to_numpy() for name in table.column_names}
    scaled = {
        name: (column[name] - column[name].mean()) / column[name].std() for name in ["AGEP", "WKHP"]
    }
    return People(
        numbers={"SCHL": column["SCHL"].astype(float), **scaled},
        improvable={"SCHL": {"improvable": True, "step": 1, "range": [1, 24]}},
        labels=column["PINCP_GT_50K"].astype(float),
        groups=column["SEX"] - 1,
        categories={name: column[name] for name in ["COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P"]},
    )


def census() -> None:
    """ACSIncome at its full size, with the penalty that costs us most."""
    settings = Settings(0.001, 100, 1024, (), "kde", 0.9, movable=(0,), reach=3, bounds=(1, 24))
    ours, theirs = race(acs_people(ACS_ROWS), settings, with_torch)
    work = f"logistic fit, ACSIncome's sample resampled to {ACS_ROWS:,} rows, `kde` penalty"
    harness.compare(work, ours.fit.seconds, "PyTorch", theirs.seconds, 100)
    harness.at_most("the same, peak memory of the whole run", ours.megabytes, 300)


def network(precision: str = "double", target: float = 0.7) -> None:
    """Ten layers of 800 on 1,000 people: the mean epoch of a fit of ten, setting up included."""
    people = acs_people(1000)
    settings = Settings(1e-4, 10, 256, hidden=(800,) * 10, precision=precision)
    ours, theirs = race(people, settings, with_torch)
    work = f"one epoch of the 10 × 800 network, {precision} precision"
    one = ours.fit.seconds / settings.epochs
    harness.compare(work, one, "PyTorch", theirs.seconds / settings.epochs, target)

    def timed(jobs: int) -> float:
        fit = train(people, settings, jobs).fit
        np.testing.assert_array_equal(fit.parameters, ours.fit.parameters)
        return fit.seconds / settings.epochs

    harness.two_cores(work, timed)


def single() -> None:
    """The same network in single precision, beside PyTorch's float32."""
    network("single", target=1)


if __name__ == "__main__":
    harness.main(synthetic, census, network, single)
