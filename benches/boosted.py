"""Audits of tree ensembles on the credit clients file, beside Veritas and DiCE.

Parts: `beside_veritas`, `large`, `beside_dice`, and `black_box`, which compares a program that
keeps running with a launch for each batch.
"""

import os
import pickle
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dice_ml
import harness
import numpy as np
import numpy.typing as npt
import pandas as pd
import veritas
import xgboost
from sklearn.ensemble import RandomForestClassifier

FILE = "UCI_Credit_Card.csv"
THRESHOLD = 0.7
# What one unit of budget buys.
CHANGES = {f"PAY_AMT{n}": 2000 for n in range(1, 7)} | {f"BILL_AMT{n}": -5000 for n in range(1, 4)}
LOAD = "import pickle, pandas as pd; model = pickle.load(open('forest.pickle', 'rb'))\n"
PREDICT = "model.predict_proba(people[model.feature_names_in_])[:, 1]"
SCORERS = {
    "served": f"{LOAD}import effortlab; effortlab.serve(model)",
    "launched": f"{LOAD}people = pd.read_parquet('people.parquet')\n"
    f"pd.DataFrame({{'score': {PREDICT}}}).to_parquet('scores.parquet')",
}


def clients() -> tuple[pd.DataFrame, pd.DataFrame]:
    """24,000 people to train on and 6,000 to audit, with `repaid` as the last column."""
    path = Path(os.environ.get("EFFORTLAB_MIRROR", ".")) / FILE
    if not path.exists():
        raise harness.Skipped(f"it needs {FILE}; name its folder in EFFORTLAB_MIRROR")
    table = pd.read_csv(path).drop(columns="ID").sample(frac=1, random_state=0)
    table["repaid"] = 1 - table.pop("default.payment.next.month")
    return table[:24_000], table[24_000:].reset_index(drop=True)


def features(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns="repaid")


def boosted(train: pd.DataFrame, trees: int, depth: int) -> xgboost.XGBClassifier:
    model = xgboost.XGBClassifier(n_estimators=trees, max_depth=depth, learning_rate=0.05)
    return model.fit(features(train), train.repaid).set_params(n_jobs=1)


@contextmanager
def audit(people: pd.DataFrame, model: Mapping[str, object], **evaluate: object) -> Iterator[Path]:
    moves = {
        name: {"improvable": "up" if change > 0 else "down", "unit": abs(change)}
        for name, change in CHANGES.items()
    }
    stages = {
        "file": {"kind": "load", "path": "clients.parquet"},
        "people": {
            "kind": "prepare",
            "data": "file",
            "label": {"column": "repaid", "favourable": 1},
            "groups": {"sex": {"column": "SEX"}},
            "features": dict.fromkeys(features(people)) | moves,
        },
        "fit": {
            "kind": "train",
            "data": "people",
            "model": {**model, "accept": {"at_least": THRESHOLD}},
        },
        "audit": {"kind": "evaluate", "model": "fit", "data": "people", **evaluate},
    }
    with harness.project(stages) as folder:
        people.to_parquet(folder / "clients.parquet")
        yield folder


def native(
    people: pd.DataFrame, model: xgboost.XGBClassifier, output: str, **evaluate: object
) -> tuple[float, pd.DataFrame]:
    """The time of the whole `evaluate` task on one thread, and one of its outputs."""
    with audit(people, {"type": "xgboost", "file": "model.json"}, **evaluate) as folder:
        model.save_model(folder / "model.json")
        [task] = harness.effortlab(folder, "run", "--json", "--jobs=1").tasks("audit")
        for warning in task.get("warnings", []):
            print(warning)
        return task["seconds"], harness.show(folder, output).to_pandas()


def with_veritas(model: Any, rejected: pd.DataFrame) -> tuple[float, npt.NDArray[np.float64]]:
    """Its time, and for each person 1 if they can get in, 0 if not, and NaN after a second."""
    trees, needed = veritas.get_addtree(model, silent=True), np.log(THRESHOLD / (1 - THRESHOLD))
    changes = np.array([CHANGES.get(name, 0) for name in rejected.columns])
    rows = rejected.to_numpy(dtype=float)
    lows = (rows + np.minimum(changes, 0)).astype(np.float32)
    highs = np.nextafter((rows + np.maximum(changes, 0)).astype(np.float32), np.float32("inf"))
    boxes = [
        [veritas.Interval(low, high) for low, high in zip(*ends, strict=True)]
        for ends in zip(lows.tolist(), highs.tolist(), strict=True)
    ]
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than = needed
    config.stop_when_num_solutions_exceeds = 1
    answers, start = [], time.perf_counter()
    for box in boxes:
        search = config.get_search(trees, box)
        reason = search.step_for(1.0, 10)
        is_open = reason in (veritas.StopReason.NONE, veritas.StopReason.OUT_OF_TIME)
        answers.append(1.0 if search.num_solutions() else np.nan if is_open else 0.0)
    return time.perf_counter() - start, np.array(answers)


def improvability(trees: int, depth: int, compared: int | None) -> None:
    """Times for each rejected person. Veritas gets the first `compared` of them."""
    train, people = clients()
    model, measures = boosted(train, trees, depth), [{"equal_improvability": {"at": [1]}}]
    seconds, found = native(people, model, "audit.people", measures=measures)
    gets_in = found.equal_improvability_at_1.dropna()
    first = gets_in[:compared]
    theirs, answers = with_veritas(model, features(people).loc[first.index])
    is_known = ~np.isnan(answers)
    assert (first[is_known] == answers[is_known]).all()
    work = (
        f"{trees} trees of depth {depth}: {gets_in.sum():.0f} of {len(gets_in)} can get in; "
        f"Veritas decides {is_known.sum()} of {len(first)}"
    )
    harness.compare(work, seconds / len(gets_in), "Veritas", theirs / len(first), 3)


def beside_veritas() -> None:
    improvability(200, 4, None)


def large() -> None:
    improvability(1000, 8, 30)


def beside_dice() -> None:
    """The least L1 change for every rejected person, and DiCE's for the first 15."""
    train, people = clients()
    model = boosted(train, 200, 4)
    seconds, actions = native(people, model, "audit.actions", actions=True, norm="l1")
    persons = actions.groupby("row").first()
    unproved = persons.note.str.contains("max_nodes").sum()
    harness.row(
        f"actions for {len(persons)} rejected",
        harness.duration(seconds / len(persons)) + " each",
        f"{persons.effort.count()} found, {unproved} not proved",
    )

    class Shifted:
        """DiCE takes 0.5 for the threshold."""

        def predict_proba(self, rows: pd.DataFrame) -> npt.NDArray[np.float64]:
            good = model.predict_proba(rows.astype(float))[:, 1].astype(float)
            good = np.interp(good, [0, THRESHOLD, 1], [0, 0.5, 1])
            return np.column_stack([1 - good, good])

    data = dice_ml.Data(
        dataframe=people, continuous_features=list(features(people)), outcome_name="repaid"
    )
    explainer = dice_ml.Dice(
        data, dice_ml.Model(model=Shifted(), backend="sklearn"), method="random"
    )
    ratios, start, first = [], time.perf_counter(), persons[:15]
    for row, effort in zip(first.index - 1, first.effort, strict=True):
        own = features(people).loc[[row]]
        ranges = {
            name: sorted(
                [own[name].item(), people[name].max() if change > 0 else people[name].min()]
            )
            for name, change in CHANGES.items()
        }
        try:
            found = explainer.generate_counterfactuals(
                own,
                total_CFs=1,
                desired_class=1,
                features_to_vary=list(CHANGES),
                permitted_range=ranges,
                random_seed=0,
            )
        except Exception:  # DiCE raises when it finds none.
            continue
        moved = features(found.cf_examples_list[0].final_cfs_df).astype(float)
        cost = sum(
            abs((moved[name].item() - own[name].item()) / unit) for name, unit in CHANGES.items()
        )
        if model.predict_proba(moved)[0, 1] >= THRESHOLD:
            assert cost >= effort * (1 - 1e-6)
            ratios.append(cost / effort)
    each = harness.duration((time.perf_counter() - start) / len(first))
    harness.row(
        "DiCE, random sampling, the first 15",
        f"{each} each",
        f"{len(ratios)} found of our {first.effort.count()}",
        f"a median of {np.median(ratios):.1f} times the cost",
    )


def black_box() -> None:
    """Whole cold runs, with scikit-learn's default forest."""
    train, people = clients()
    people, measures = people[:6000], [{"equal_improvability": {"at": [1]}}]
    forest = RandomForestClassifier(random_state=0, n_jobs=2).fit(features(train), train.repaid)
    model = {
        "type": "command",
        "run": ["python", "score.py"],
        "files": ["score.py", "effortlab", "forest.pickle"],
    }
    seconds = {}
    for way, script in SCORERS.items():
        with audit(people, model, measures=measures) as folder:
            (folder / "forest.pickle").write_bytes(pickle.dumps(forest.set_params(n_jobs=1)))
            (folder / "score.py").write_text(script)
            shutil.copytree(harness.ROOT / "python" / "effortlab", folder / "effortlab")
            seconds[way] = harness.measure([harness.BINARY, "run"], folder).seconds
            shown = harness.measure([harness.BINARY, "show", "audit.people", "--json"], folder)
            (folder / "found.json").write_bytes(shown.stdout)
            found = pd.read_json(folder / "found.json").equal_improvability_at_1
            harness.row(way, f"{found.sum():.0f} of {found.count()} rejected are found a move")
    harness.compare(
        "a forest, 6,000 people", seconds["served"], "launched", seconds["launched"], 10
    )


if __name__ == "__main__":
    harness.main(beside_veritas, large, beside_dice, black_box)
