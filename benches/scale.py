"""How time and memory grow with rows, tasks and cores."""

import json
import shutil
from pathlib import Path

import harness
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FEATURES = [f"x{k}" for k in range(8)]


def generate(rows: int, **more: object) -> dict[str, object]:
    """A stage that makes up people in two groups."""

    def group(shift: float) -> dict[str, object]:
        negative, positive = ({"mean": [mean] * 8, "variance": 1} for mean in (shift, shift + 0.5))
        return {"share": 0.5, "positive_rate": 0.4, "negative": negative, "positive": positive}

    groups = [group(0), group(0.2)]
    return {"kind": "generate", "rows": rows, "features": FEATURES, "groups": groups, **more}


def study(rows: int, seeds: int) -> dict[str, dict[str, object]]:
    """Every kind of stage, each named for its row of the table."""
    trained = {"model": "select", "data": "split.train"}
    error = {"from": "evaluate", "where": {"metric": "error_rate", "statistic": "overall"}}
    return {
        "generate": generate(rows),
        "load": {"kind": "load", "path": "people.csv"},
        "prepare": {
            "kind": "prepare",
            "data": "generate",
            "label": {"column": "label", "favourable": 1},
            "groups": {"group": {"protected": 0}},
            "features": {name: {"improvable": name < "x2"} for name in FEATURES},
        },
        "split": {"kind": "split", "data": "prepare", "train": 0.8},
        "train": {
            "kind": "train",
            "data": "split.train",
            "matrix": {"candidate": list(range(seeds))},
            "model": {"type": "logistic"},
            "fairness": {"penalty": "kde", "lambda": 0.5, "budget": 0.5},
            "optimizer": {"rate": 0.01, "epochs": 100, "batch": 1024},
            "seed": "$candidate",
        },
        "evaluate": {
            "kind": "evaluate",
            "model": "train",
            "data": "split.test",
            "peers": "split.train",
            "measures": ["error_rate", "effort_reward", {"equal_improvability": {"at": [0.5]}}],
        },
        "select": {"kind": "select", "from": "train", "over": "candidate", "minimize": error}
        | {"allow": {"selects-on-test": "Only its time is of interest."}},
        "simulate": {"kind": "simulate", "dynamics": "imitation", **trained},
        "segregate": {"kind": "segregate", "data": "simulate", "indices": ["clustering", "gini"]},
        "command": {
            "kind": "command",
            "run": ["cp", "a.parquet", "b.parquet"],
            "inputs": {"a": "prepare"},
            "outputs": {"b": "table"},
        },
        "report": {
            "kind": "report",
            "title": "People",
            "sections": [{"title": "x0", "density": {"from": "generate", "x": "x0"}}],
        },
    }


def run(folder: Path, *arguments: str) -> harness.Measured:
    """Runs the pipeline, or the stages named."""
    return harness.effortlab(folder, "run", "--json", "pipeline.yaml", *arguments)


def stages() -> None:
    """Each stage as a whole process that reads its inputs from the store, at two sizes."""
    cells: dict[str, list[str]] = {}
    for rows in (10_000, 100_000):
        with harness.project(study(rows, 1)) as folder:
            table = harness.effortlab(folder, "show", "generate", "--format", "csv")
            (folder / "people.csv").write_bytes(table.stdout)
            shutil.rmtree(folder / "cache")
            for stage in study(rows, 1):
                took = run(folder, stage)
                assert [task["status"] for task in took.tasks(stage)] == ["ran"]
                cell = f"{harness.duration(took.seconds)}, {took.megabytes:.0f} MB"
                cells.setdefault(stage, []).append(cell)
    for stage, sizes in cells.items():
        harness.row(f"`{stage}`", *sizes)


def weights() -> None:
    """The stages that weights touch, at two sizes: unweighted, sampling weights, and counts."""
    cells: dict[str, list[str]] = {}
    for rows in (10_000, 100_000):
        with harness.project({"generate": generate(rows)}) as folder:
            table = harness.show(folder, "generate")
        random = np.random.default_rng(0)
        table = table.append_column("weight", pa.array(random.lognormal(size=rows)))
        table = table.append_column("count", pa.array(random.integers(1, 200, rows)))
        for setting in ({}, {"weight": "weight"}, {"count": "count"}):
            plan = study(rows, 1)
            plan["load"]["path"] = "people.parquet"
            plan["prepare"] |= {"data": "load", **setting}
            plan["intervals"] = {
                "kind": "evaluate",
                "model": "train",
                "data": "split.test",
                "measures": ["error_rate", "mse"],
                "intervals": {},
            }
            with harness.project(plan) as folder:
                pq.write_table(table, folder / "people.parquet")
                run(folder, "load")
                for stage in ("prepare", "train", "evaluate", "intervals", "simulate", "segregate"):
                    took = run(folder, stage)
                    cell = f"{harness.duration(took.seconds)}, {took.megabytes:.0f} MB"
                    cells.setdefault(f"`{stage}`, {next(iter(setting), 'unweighted')}", []).append(
                        cell
                    )
    for work, sizes in sorted(cells.items()):
        harness.row(work, *sizes)


def lending() -> None:
    """Each rule fitted on a million distinct scores, and D'Amour's 300 runs, as whole processes."""
    features = {"features": dict.fromkeys(FEATURES[1:]), "keep": FEATURES[:1]}
    roles = {"label": {"column": "label", "favourable": 1}, "groups": {"group": None}, **features}
    model = {"type": "scores", "column": FEATURES[0], "accept": {"at_least": 0}}
    rules = [
        "max_profit",
        "single_threshold",
        "demographic_parity",
        "equal_opportunity",
        "equalized_odds",
    ]
    decide = {"kind": "decide", "model": "scores", "data": "people"}
    fits: dict[str, object] = {rule: {**decide, "rule": rule} for rule in rules}
    fits["tolerant_odds"] = {**decide, "rule": "equalized_odds", "tolerance": 0.02}
    plan = {
        "rows": generate(1_000_000),
        "people": {"kind": "prepare", "data": "rows", **roles},
        "scores": {"kind": "train", "data": "people", "model": model},
    }
    with harness.project({**plan, **fits}) as folder:
        run(folder, "scores")
        for stage in fits:
            took = run(folder, stage)
            harness.row(f"`{stage}`", harness.duration(took.seconds), f"{took.megabytes:.0f} MB")
        shutil.copy(
            Path(__file__).parent.parent / "pipelines/damour-2020.yaml", folder / "pipeline.yaml"
        )
        took = run(folder, "runs")
        assert [task["status"] for task in took.tasks("runs")] == ["ran"] * 300
        harness.row(
            "D'Amour's 300 runs", harness.duration(took.seconds), f"{took.megabytes:.0f} MB"
        )


def tasks() -> None:
    """Planning 100,000 tasks, and the memory that finished tasks take."""
    for count, command in [(100_000, "plan"), (2_000, "run"), (20_000, "plan"), (20_000, "run")]:
        matrix = {"seed": {"from": 1, "to": count, "step": 1}}
        with harness.project({"made": generate(500, matrix=matrix, seed="$seed")}) as folder:
            took = harness.effortlab(folder, command, "--quiet")
            stats = json.loads(harness.effortlab(folder, "cache", "stats", "--json").stdout)
            made = f"{stats['objects']['bytes'] / 1e6:.0f} MB of artifacts"
            work = f"`{command}`, {count:,} tasks"
            harness.row(work, harness.duration(took.seconds), f"{took.megabytes:.0f} MB", made)


def cores() -> None:
    """A sweep of fits and audits on one core and on two."""
    digests = set()

    def timed(jobs: int) -> float:
        with harness.project(study(10_000, 100)) as folder:
            took = run(folder, "evaluate", f"--jobs={jobs}")
        digests.add(str([task["outputs"] for task in took.tasks("evaluate")]))
        return took.seconds

    harness.two_cores("a sweep of 200 tasks", timed)
    assert len(digests) == 1


if __name__ == "__main__":
    harness.main(stages, weights, lending, tasks, cores)
