"""Gets one number per row from an estimator or a function."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from effortlab._frames import Frame, is_from, names_of


def input_names(model: Any, columns: Sequence[str]) -> list[str] | None:
    """The columns that an estimator was trained on, as the frame spells them, if it has names."""
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    return None if names is None else as_in_frame(names, columns)


def as_in_frame(names: Sequence[str], columns: Sequence[str]) -> list[str] | None:
    """A model's names of its inputs as those of columns, unless they only number an array's."""
    numbered = ([f"{start}{at}" for at in range(len(names))] for start in ("", "Column_"))
    if list(names) in numbered and not set(names) <= set(columns):
        return None
    # LightGBM writes a space as an underscore, also inside scikit-learn's wrappers.
    spaced = {name.replace(" ", "_"): name for name in columns}
    return [name if name in columns else spaced.get(name, name) for name in names]


def as_input(model: Any, people: Frame) -> Any:
    """The people as the model takes them: a bare array if it was trained on one."""
    is_positional = hasattr(model, "n_features_in_") and not input_names(model, names_of(people))
    return people.to_numpy() if is_positional else people


def score(model: Any, people: Frame) -> pa.Array:
    """A classifier's chance of its second class, or else its margin; any other model's output."""
    classes = getattr(model, "classes_", None)
    if classes is not None and len(classes) != 2:
        raise ValueError(
            f"the model has {len(classes)} classes, and a decision has two; "
            "give a function that makes one score of its output"
        )
    scores = _output(model, as_input(model, people))
    is_indexed = is_from(scores, "pandas") and hasattr(scores, "index")
    if not (is_indexed and is_from(people, "pandas")) or len(scores) != len(people):
        return _as_floats(scores, len(people))
    if (order := _places(scores.index, people.index)) is not None:
        return _as_floats(scores.iloc[order], len(people))
    # Under an index of its own, the scores are in the rows' order only if they follow that order.
    found = _as_floats(scores, len(people))
    backwards = _as_floats(_output(model, people.iloc[::-1]), len(people))
    if not are_close(found.to_pylist(), backwards.to_pylist()[::-1]):
        raise ValueError("the model's scores have neither the frame's index nor its order")
    return found


def are_close(found: list[float], expected: list[float]) -> bool:
    """Whether two lists of scores agree. Boosting libraries add in single precision."""
    slack = 1e-5 * max(map(abs, expected), default=0)
    pairs = zip(found, expected, strict=False)
    return len(found) == len(expected) and all(math.isclose(*two, abs_tol=slack) for two in pairs)


def _output(model: Any, people: Any) -> Any:
    classes = getattr(model, "classes_", None)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(people)
    if classes is not None and hasattr(model, "decision_function"):
        return model.decision_function(people)
    if classes is not None:
        return model.predict(people) == classes[1]
    if is_from(model, "xgboost") and hasattr(model, "num_boosted_rounds"):
        return model.predict(sys.modules["xgboost"].DMatrix(people, enable_categorical=True))
    return getattr(model, "predict", model)(people)


def _places(found: Any, rows: Any) -> Any:
    """Where each row's score is, if the scores have the rows' index or were numbered afresh."""
    if found.equals(rows) or (type(found).__name__ == "RangeIndex" and found.start == 0):
        return slice(None)
    # Grouping puts its keys in front of the index.
    if keys := max(found.nlevels - rows.nlevels, 0):
        found = found.droplevel(list(range(keys)))
    places = found.get_indexer(rows) if found.is_unique else None
    return None if places is None or (places < 0).any() else places


def _as_floats(scores: Any, rows: int) -> pa.Array:
    shape: tuple[int, ...] = getattr(scores, "shape", ())
    if len(shape) == 2:
        scores = scores.to_numpy() if hasattr(scores, "to_numpy") else scores
        if shape[1] != 1 and (shape[1] != 2 or (abs(scores.sum(axis=1) - 1) > 1e-4).any()):
            raise ValueError(
                f"the model gives {shape[1]} numbers for each row, which are not the chances of "
                "two classes; give a function that makes one score of them"
            )
        scores = scores[:, -1]
    try:
        column = pa.array(scores.to_arrow() if is_from(scores, "polars") else scores)
        column = column.cast(pa.float64(), safe=False)
    except (pa.ArrowException, TypeError) as error:
        raise TypeError(f"the model must give a number for each row: {error}") from None
    if len(column) != rows:
        raise ValueError(f"the model gave {len(column)} scores for {rows} rows")
    return column
