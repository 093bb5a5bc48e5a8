"""Times tasks of the user's own Python beside Snakemake, DVC and a plain script.

Every tool fits the same models with the same code, two at a time where it can.
"""

import json
import statistics
import sys
from pathlib import Path

import harness
import numpy as np
import pyarrow as pa
import pyarrow.csv
from engine import QUIET

TASK = """
import sys
import pandas as pd
from sklearn.linear_model import LogisticRegression

def accuracy(rows, number):
    inputs = rows.drop(columns=["y", "group"])
    return LogisticRegression(C=number / 1000).fit(inputs, rows["y"]).score(inputs, rows["y"])

if __name__ == "__main__":
    with open(f"out/{sys.argv[1]}.txt", "w") as out:
        print(accuracy(pd.read_csv("rows.csv"), int(sys.argv[1])), file=out)
"""
SCRIPT = """
import json, time
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

rows, errors, seconds = pd.read_csv("rows.csv"), [], 0
inputs = rows.drop(columns=["y", "group"])
for seed in range(1, 61):
    start = time.perf_counter()
    model = RandomForestClassifier(n_estimators=TREES, random_state=seed)
    model.fit(inputs[:1400], rows.y[:1400])
    seconds += time.perf_counter() - start
    wrong = model.predict(inputs[1400:]) != rows.y[1400:]
    errors.append([wrong.mean(), *wrong.groupby(rows.group[1400:]).mean()])
print(json.dumps([seconds / 60, [row[0] for row in errors]]))
"""
OWN = """
from sklearn.ensemble import RandomForestClassifier

def fit(X, y, seed, n_estimators):
    return RandomForestClassifier(n_estimators, random_state=seed).fit(X, y)
"""
TREES = 56
"""As many as take a tenth of a second to fit."""
COLUMNS = [f"x{at}" for at in range(8)]


def write_rows(folder: Path, count: int) -> None:
    """Made-up people, in rows.csv."""
    random = np.random.default_rng(0)
    inputs = random.normal(size=(count, len(COLUMNS))).round(4)
    labels = (inputs[:, :3].sum(axis=1) + random.logistic(size=count) > 0).astype(int)
    more = {"y": labels, "group": random.choice(["a", "b"], count)}
    table = pa.table(dict(zip(COLUMNS, inputs.T, strict=True)) | more)
    pyarrow.csv.write_csv(table, folder / "rows.csv")


def cold(folder: Path, repeats: int) -> float:
    """Our median time from an empty cache."""
    runs = [harness.effortlab(folder, "run", "-j2", f"--cache={n}") for n in range(repeats - 1)]
    runs.append(harness.effortlab(folder, "run", "-j2"))
    return statistics.median(run.seconds for run in runs)


def tasks() -> None:
    """200 small fits, each a task."""
    numbers = range(1, 201)
    fit = {
        "kind": "python",
        "call": "task.py:accuracy",
        "matrix": {"i": list(numbers)},
        "inputs": {"rows": "rows"},
        "settings": {"number": "$i"},
        "outputs": {"accuracy": "metrics"},
    }
    each = {
        "cmd": "python task.py ${item}",
        "deps": ["task.py", "rows.csv"],
        "outs": ["out/${item}.txt"],
    }
    files = {
        "task.py": TASK,
        "Snakefile": f"rule all:\n  input: expand('out/{{i}}.txt', i={numbers})\n"
        "rule fit:\n  input: 'task.py', 'rows.csv'\n  output: 'out/{i}.txt'\n"
        "  shell: 'python task.py {wildcards.i}'\n",
        "dvc.yaml": json.dumps({"stages": {"fit": {"foreach": list(numbers), "do": each}}}),
        ".dvc/config": "[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n",
        "out/.keep": "",
    }
    with harness.project({"rows": {"kind": "load", "path": "rows.csv"}, "fit": fit}) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        write_rows(folder, 500)
        ours, found = cold(folder, 3), harness.show(folder, "fit")["value"].to_pylist()
        idle = min(harness.effortlab(folder, "run").seconds for _ in range(9))
        harness.row("nothing to do, 200 `python` tasks", harness.duration(idle))
        for peer, command in (("Snakemake", ["snakemake", "-c2"]), ("DVC", ["dvc", "repro"])):
            theirs = harness.measure(command, folder, QUIET).seconds
            written = [folder / f"out/{number}.txt" for number in numbers]
            assert [float(file.read_text()) for file in written] == found, peer
            for file in written:
                file.unlink()
            harness.compare("200 small scikit-learn tasks", ours, peer, theirs, 20)


def study() -> None:
    """60 forests, each fitted and measured by group: as a class, and by a function of one's own."""
    for call in ("sklearn.ensemble:RandomForestClassifier", "own.py:fit"):
        forests(call)


def forests(call: str) -> None:
    """The study, with this `call`."""
    model = {
        "type": "python",
        "call": call,
        "settings": {"n_estimators": TREES},
    }
    roles = {
        "label": {"column": "y", "favourable": 1},
        "groups": {"group": None},
        "features": dict.fromkeys(COLUMNS),
    }
    seeds = {"matrix": {"seed": list(range(1, 61))}, "seed": "$seed"}
    stages = {
        "rows": {"kind": "load", "path": "rows.csv"},
        "people": {"kind": "prepare", "data": "rows", **roles},
        "parts": {"kind": "split", "data": "people", "train": 0.7, "shuffle": False},
        "fit": {"kind": "train", "data": "parts.train", "model": model, **seeds},
        "audit": {
            "kind": "evaluate",
            "model": "fit",
            "data": "parts.test",
            "measures": ["error_rate"],
        },
    }
    with harness.project(stages) as folder:
        write_rows(folder, 2000)
        (folder / "own.py").write_text(OWN)
        (folder / "script.py").write_text(SCRIPT.replace("TREES", str(TREES)))
        scripts = [harness.measure([sys.executable, "script.py"], folder) for _ in range(3)]
        each, errors = json.loads(scripts[0].stdout)
        ours, rows = cold(folder, 3), harness.show(folder, "audit").to_pylist()
        found = [row["value"] for row in rows if row["statistic"] == "overall"]
        np.testing.assert_allclose(found, errors)
        work, theirs = (
            f"60 fits of {harness.duration(each)}, by `{call}`",
            statistics.median(run.seconds for run in scripts),
        )
        harness.compare(work, ours, "a plain script", theirs, 4 / 3)


if __name__ == "__main__":
    harness.main(tasks, study)
