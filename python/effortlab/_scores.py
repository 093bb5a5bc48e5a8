"""Gets one number per row from an estimator or a function."""

from typing import Any

import pyarrow as pa

from effortlab._frames import Frame, is_from


def score(model: Any, people: Frame) -> pa.Array:
    """A classifier's chance of its second class, or else its margin; any other model's output."""
    classes = getattr(model, "classes_", None)
    if classes is not None and len(classes) != 2:
        raise ValueError(
            f"the model has {len(classes)} classes, and a decision has two; "
            "give a function that makes one score of its output"
        )
    if hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_"):
        people = people.to_numpy()
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(people)
    elif classes is not None and hasattr(model, "decision_function"):
        scores = model.decision_function(people)
    elif classes is not None:
        scores = model.predict(people) == classes[1]
    else:
        scores = getattr(model, "predict", model)(people)
    return _as_floats(scores, len(people))


def _as_floats(scores: Any, rows: int) -> pa.Array:
    shape: tuple[int, ...] = getattr(scores, "shape", ())
    if len(shape) == 2 and shape[1] in (1, 2):
        scores = (scores.to_numpy() if hasattr(scores, "to_numpy") else scores)[:, -1]
    try:
        column = pa.array(scores.to_arrow() if is_from(scores, "polars") else scores)
        column = column.cast(pa.float64(), safe=False)
    except (pa.ArrowException, TypeError) as error:
        raise TypeError(f"the model must give a number for each row: {error}") from None
    if len(column) != rows:
        raise ValueError(f"the model gave {len(column)} scores for {rows} rows")
    return column
