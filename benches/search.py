"""Times the role-model search and the clustering index beside NumPy, and then at scale.

Parts: `beside_numpy`, `hard`, `million`. The last takes minutes.
"""

import time
from collections import defaultdict
from dataclasses import dataclass

import harness
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from peers import search as numpy_search
from peers.search import Floats, Rows

FEATURES = 20
BUDGET = 0.1
CHECKED = 100


@dataclass
class People:
    """Made-up people. Half their features are continuous, and half have five levels."""

    features: Floats
    groups: Rows
    scores: Floats
    labels: Floats

    @classmethod
    def make(cls, rows: int, spread: float) -> "People":
        """`spread` is the scores' standard deviation; an average move takes an effort of 0.3."""
        random = np.random.default_rng(0)
        groups = random.integers(0, 2, rows)
        features = random.normal(size=(FEATURES, rows)) + 0.2 * groups
        features[1::2] = features[1::2].round().clip(-2, 2)
        scores = random.normal(size=FEATURES) @ features
        scores *= spread / scores.std()
        return cls(features, groups, scores, scores + spread * random.normal(size=rows))


@dataclass
class Timing:
    """One stage's own compute time, the peak memory of its process, and its output."""

    seconds: float
    megabytes: float
    output: pa.Table


def run(people: People, stage: dict[str, object], output: str, jobs: int, pruning: str) -> Timing:
    """Runs one stage on the people, with everything before it already in the store."""
    names = [f"x{k}" for k in range(FEATURES)]
    columns = dict(zip(names, people.features, strict=True))
    columns |= {"g": people.groups, "score": people.scores, "y": people.labels}
    stages = {
        "table": {"kind": "load", "path": "people.parquet"},
        "people": {
            "kind": "prepare",
            "data": "table",
            "label": "y",
            "groups": {"g": {"protected": 0}},
            "features": dict.fromkeys(names),
            "keep": ["score"],
        },
        "fit": {"kind": "train", "data": "people", "model": {"type": "scores", "column": "score"}},
        "timed": {"data": "people", **stage},
    }
    with harness.project(stages) as folder:
        pq.write_table(pa.table(columns), folder / "people.parquet")
        harness.effortlab(folder, "run", "pipeline.yaml", "fit")
        took = harness.effortlab(
            folder, "run", "--json", f"--jobs={jobs}", variables={"EFFORTLAB_PRUNING": pruning}
        )
        (task,) = took.tasks("timed")
        return Timing(task["seconds"], took.megabytes, harness.show(folder, f"timed.{output}"))


def evaluate(people: People, measures: list[object], jobs: int, pruning: str = "on") -> Timing:
    """Times `evaluate`, and gives its table of people."""
    stage: dict[str, object] = {"kind": "evaluate", "model": "fit", "measures": measures}
    stage["role_models"] = "any"
    return run(people, stage, "people", jobs, pruning)


def clustering(people: People, jobs: int) -> Timing:
    """Times `segregate`, and gives its metrics."""
    return run(people, {"kind": "segregate", "indices": ["clustering"]}, "metrics", jobs, "on")


def three_measures(people: People, reward: float, jobs: int) -> Timing:
    """Times the three effort measures, and checks some people's values against NumPy."""
    at = {"bounded_effort": BUDGET, "threshold_reward": reward}
    timing = evaluate(people, ["effort_reward", *({m: {"at": [a]}} for m, a in at.items())], jobs)
    some = np.arange(CHECKED)
    expected = numpy_search.three_measures(
        people.features, people.groups, people.scores, some, BUDGET, reward
    )
    columns = ["effort_reward", *(f"{measure}_at_{level:g}" for measure, level in at.items())]
    found = np.column_stack([timing.output[column].to_numpy()[some] for column in columns])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
    return timing


def beside_numpy() -> None:
    """20,000 people, on one thread each; the quickest of three turns."""
    people = People.make(20_000, spread=3)
    seconds: dict[str, list[float]] = defaultdict(list)
    for _ in range(3):
        start = time.perf_counter()
        expected = numpy_search.role_models(people.features, people.groups, people.scores)
        seconds["peer's search"].append(time.perf_counter() - start)
        for pruning in ["off", "on"]:
            timing = evaluate(people, ["effort_reward"], 1, pruning)
            found = timing.output["role_model"].fill_null(0).to_numpy() - 1
            np.testing.assert_array_equal(found, expected)
            seconds[pruning].append(timing.seconds)

        start = time.perf_counter()
        index = numpy_search.clustering(people.features, people.groups, people.labels)
        seconds["peer's index"].append(time.perf_counter() - start)
        timing = clustering(people, 1)
        np.testing.assert_allclose(timing.output["value"][0].as_py(), index, rtol=1e-9)
        seconds["index"].append(timing.seconds)

    for work, ours, peer, target in [
        ("best role model, 20,000 people, pruning off", "off", "peer's search", 10),
        ("best role model, 20,000 people, pruning on", "on", "peer's search", 100),
        ("clustering index, 20,000 people", "index", "peer's index", 10),
    ]:
        harness.compare(work, min(seconds[ours]), "NumPy", min(seconds[peer]), target)


def report(work: str, timing: Timing, remark: str = "") -> None:
    """Prints one row of the figures at scale."""
    harness.row(work, harness.duration(timing.seconds), f"{timing.megabytes:.0f} MB", remark)


def hard() -> None:
    """100,000 people whose rewards are small against effort, on one core and on two."""
    people = People.make(100_000, spread=0.03)
    first = three_measures(people, 0.03, 2)
    work = "three effort measures, 100,000 people, small rewards"
    report(work, first)

    def timed(jobs: int) -> float:
        timing = three_measures(people, 0.03, jobs)
        assert timing.output.equals(first.output)
        return timing.seconds

    harness.two_cores(work, timed, rounds=3)


def million() -> None:
    """1,000,000 people, all distinct and with no fixed feature, on two cores."""
    people = People.make(1_000_000, spread=3)
    report("`effort_reward`, 1,000,000 people", evaluate(people, ["effort_reward"], 2))
    timing = clustering(people, 2)
    report("clustering, 1,000,000 people", timing, timing.output["note"][0].as_py())
    report("three effort measures, 1,000,000 people", three_measures(people, 3, 2))


if __name__ == "__main__":
    harness.main(beside_numpy, hard, million)
