"""Times the default logistic fit beside scikit-learn's solvers. Parts: `plain`, `lasso`."""

import time
from collections.abc import Mapping

import harness
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.linear_model import LogisticRegression

ROWS, NUMBERS, LEVELS, TURNS = 160_000, 12, [9, 16, 7, 14, 6, 2], 5


def race(model: Mapping[str, object], peers: Mapping[str, Mapping[str, object]]) -> None:
    """Our time includes encoding and scaling the rows. The peers get them ready."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(ROWS, NUMBERS)) + random.normal(size=(ROWS, 1))
    codes = [(count * random.random(ROWS) ** 2).astype(int) for count in LEVELS]
    one_hot = [np.eye(count)[own][:, 1:] for count, own in zip(LEVELS, codes, strict=True)]
    inputs = np.hstack([(numbers - numbers.mean(0)) / numbers.std(0), *one_hot])
    labels = inputs @ random.normal(0, 0.5, inputs.shape[1]) + random.logistic(size=ROWS) > 0
    columns = {f"x{at}": values * 10.0**at for at, values in enumerate(numbers.T)}
    categories = {f"c{at}": own for at, own in enumerate(codes)}
    features = dict.fromkeys(columns) | {name: {"categorical": True} for name in categories}
    roles = {"label": {"column": "y", "favourable": 1}, "groups": {"c5": None}}
    stages = {
        "file": {"kind": "load", "path": "people.parquet"},
        "people": {"kind": "prepare", "data": "file", "features": features, **roles},
        "fit": {"kind": "train", "data": "people", "model": model, "scale": "standard"},
    }
    with harness.project(stages) as folder:
        table = pa.table(columns | categories | {"y": labels.astype(int)})
        pq.write_table(table, folder / "people.parquet")
        runs = [harness.effortlab(folder, "run", "fit", "--force", "--json") for _ in range(TURNS)]
        weights = harness.show(folder, "fit.weights")["weight"].to_numpy()
    ours = min(run.tasks("fit")[0]["seconds"] for run in runs)
    for solver, settings in peers.items():
        times = []
        for _ in range(TURNS):
            start = time.perf_counter()
            peer = LogisticRegression(solver=solver, max_iter=1000, **settings).fit(inputs, labels)
            times.append(time.perf_counter() - start)
        distance = np.abs(np.r_[peer.coef_[0], peer.intercept_] - weights).max()
        harness.compare(f"{model}, weights within {distance:.0e}", ours, solver, min(times), 4)


def plain() -> None:
    """scikit-learn's default regularization."""
    race({"type": "logistic", "l2": 1}, {"lbfgs": {}, "newton-cholesky": {}})


def lasso() -> None:
    """An L1 term."""
    race({"type": "logistic", "l1": 100}, {"saga": {"l1_ratio": 1, "C": 0.01}})


if __name__ == "__main__":
    harness.main(plain, lasso)
