"""What an audit needs of a user's model: its columns, its scores, its cut-off and its files."""

import contextlib
import importlib
import pickle
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from effortlab._errors import EffortlabError
from effortlab._frames import Frame, is_from, names_of, without_rows
from effortlab._scores import as_in_frame, as_input, input_names

_SCORER = '''"""Scores people for effortlab, with the model in {prefix}model.pickle."""

import pickle
from pathlib import Path

import effortlab

model, like = pickle.loads(Path("{prefix}model.pickle").read_bytes())
effortlab.serve(model, like=like)
'''


@dataclass(frozen=True)
class Saved:
    """A model as a pipeline has it: the settings under `model`, and the files that they name."""

    settings: dict[str, object]
    files: dict[str, bytes]


def _booster(model: Any) -> Any:
    if is_from(model, "xgboost"):
        return model.get_booster() if hasattr(model, "get_booster") else model
    return getattr(model, "booster_", model) if is_from(model, "lightgbm") else None


def own_features(model: Any, columns: Sequence[str]) -> list[str] | None:
    """The columns that a model, or a method's model, was trained on, if it knows their names."""
    owner = getattr(model, "__self__", model)
    booster = _booster(owner)
    if booster is None:
        return input_names(owner, columns)
    names = booster.feature_name() if is_from(booster, "lightgbm") else booster.feature_names
    return as_in_frame(names, columns) if names else None


def reads_positions(model: Any) -> bool:
    """Whether a model that knows no names takes its inputs by their order."""
    owner = getattr(model, "__self__", model)
    return _booster(owner) is not None or hasattr(owner, "n_features_in_")


def own_rule(
    model: Any,
    favourable: Sequence[object],
    labels: Sequence[object] | None,
    people: Frame,
    scores: pa.Array,
) -> dict[str, float] | None:
    """The cut-off at which a classifier predicts `favourable`, if its classes are the `labels`."""

    def among(value: object, others: Sequence[object]) -> bool:
        # A model of `label == 0` has the class False, which Python takes for 0.
        is_flag = isinstance(value, bool)
        return any(value == other and is_flag == isinstance(other, bool) for other in others)

    classes = model.classes_.tolist() if hasattr(model, "classes_") else []
    if labels is not None and not all(among(own, labels) for own in classes):
        return None
    wanted = [among(own, favourable) for own in classes]
    if wanted not in ([False, True], [True, False]):
        return None
    is_margin = hasattr(model, "decision_function") and not hasattr(model, "predict_proba")
    limit = 0.0 if is_margin else 0.5
    predicted = model.predict(as_input(model, people))
    if [value > limit for value in scores.to_pylist()] != (predicted == classes[1]).tolist():
        raise ValueError(
            f"the model does not predict {classes[1]!r} where its score is above {limit}; "
            "give its cut-off, as in accept={'at_least': 0.7}"
        )
    return {"above" if wanted[1] else "at_most": limit}


def as_trees(model: Any, people: Frame, prefix: str) -> list[Saved]:
    """The ways in which the program might read an XGBoost or LightGBM model from its own file."""
    booster = _booster(model)
    if booster is None:
        return []
    settings: dict[str, object] = {}
    if is_from(booster, "xgboost"):
        kind, file, content = "xgboost", "model.json", bytes(booster.save_raw("json"))
        if booster is model and model.attr("best_iteration"):
            # Unlike the estimators, a bare booster predicts with every tree.
            settings["iterations"] = model.num_boosted_rounds()
    else:
        kind, file, content = "lightgbm", "model.txt", booster.model_to_string().encode()
    file = prefix + file
    settings = {"type": kind, "file": file, **settings}
    if not own_features(model, names_of(people)):
        settings["features"] = names_of(people)
    kinds = people.dtypes.items() if is_from(people, "pandas") else []
    listed = {name: own.categories.tolist() for name, own in kinds if hasattr(own, "categories")}
    plain = (str, int, float)
    is_plain = all(isinstance(value, plain) for own in listed.values() for value in own)
    ways = [settings, settings | {"categories": listed}] if listed and is_plain else [settings]
    return [Saved(way, {file: content}) for way in ways]


def as_program(model: Any, people: Frame, prefix: str) -> Saved:
    """Any model as a pickle, with a script that serves it."""
    try:
        content = _pickled((model, without_rows(people)))
        with tempfile.TemporaryDirectory() as empty:
            load = [sys.executable, "-c", "import pickle, sys; pickle.load(sys.stdin.buffer)"]
            loaded = subprocess.run(load, input=content, cwd=empty, capture_output=True)
        if loaded.returncode != 0:
            raise pickle.PicklingError(loaded.stderr.decode(errors="replace").splitlines()[-1])
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise EffortlabError(
            f"the model cannot be saved for another process: {error}. "
            "A function or class of your own needs `pip install cloudpickle`"
        ) from None
    script = f"{prefix}score.py"
    files = {script: _SCORER.format(prefix=prefix).encode(), f"{prefix}model.pickle": content}
    return Saved({"type": "command", "run": ["python3", script], "files": list(files)}, files)


def _pickled(value: object) -> bytes:
    """With cloudpickle, the code of the user's own modules goes into the pickle too."""
    try:
        cloudpickle = importlib.import_module("cloudpickle")
    except ImportError:
        return pickle.dumps(value)
    with contextlib.ExitStack() as registered:
        for name, module in list(sys.modules.items()):
            facts = getattr(module, "__dict__", {})
            if facts.get("__name__") == name and _is_own_code(Path(facts.get("__file__") or "")):
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps(value))


def _is_own_code(file: Path) -> bool:
    is_installed = "site-packages" in file.parts or "dist-packages" in file.parts
    is_standard = file.is_relative_to(sysconfig.get_path("stdlib"))
    return file.suffix == ".py" and not is_installed and not is_standard
