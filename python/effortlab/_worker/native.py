"""A fitted model as weights or trees, which effortlab scores and searches by itself.

What is read off an estimator is only a guess, until effortlab has compared the scores.
"""

import importlib
import math
from collections.abc import Mapping
from typing import Any

from effortlab._returned import Linear, Logistic
from effortlab._worker.channel import Message, Refusal

_AFFINE_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
_FORESTS = ("RandomForest", "ExtraTrees")
_NODE = [("input", "<i4"), ("left", "<u4"), ("right", "<u4"), ("value", "<f8")]
"""A split's `value` is the greatest that goes left. A leaf has the `input` -1."""


def declared(model: Linear | Logistic, columns: list[str]) -> Message:
    """The weights that `fit` returned."""
    weights = model.weights
    names = list(weights.keys()) if hasattr(weights, "keys") else []
    if isinstance(weights, Mapping) or any(isinstance(name, str) for name in names):
        if sorted(map(str, names)) != sorted(columns):
            raise Refusal(f"the weights are for {names}, and X has the columns {columns}")
        weights = [weights[name] for name in columns]
    weights, intercept = _numbers(weights), _numbers(model.intercept)
    if len(weights) != len(columns) or len(intercept) != 1:
        raise Refusal(
            f"the model has {len(weights)} weights and {len(intercept)} intercepts, "
            f"for the {len(columns)} columns of X and one intercept"
        )
    if not all(map(math.isfinite, weights + intercept)):
        raise Refusal("a weight is not a finite number; has the fit diverged?")
    is_logistic = isinstance(model, Logistic)
    return {"linear": {"weights": weights, "intercept": intercept[0], "is_logistic": is_logistic}}


def _numbers(given: Any) -> list[float]:
    given = given.tolist() if hasattr(given, "tolist") else given
    is_many = isinstance(given, list | tuple)
    return [number for item in given for number in _numbers(item)] if is_many else [float(given)]


def guessed(model: Any, method: str, columns: list[str]) -> tuple[Message | None, bytes]:
    """An estimator's weights, or its trees and their nodes, if it seems to have either."""
    model = getattr(model, "best_estimator_", model)
    try:
        return _linear(model, method, columns), b""
    except Exception:
        pass
    try:
        return _trees(model, method, len(columns))
    except Exception:
        return None, b""


def _linear(model: Any, method: str, columns: list[str]) -> Message:
    numpy = importlib.import_module("numpy")
    *scalers, last = [step for _, step in getattr(model, "steps", [("", model)])]
    weights, intercept = numpy.ravel(last.coef_), numpy.ravel(last.intercept_)
    for scaler in reversed(scalers):
        if type(scaler).__name__ not in _AFFINE_SCALERS or getattr(scaler, "clip", False):
            raise TypeError("the step is not affine")
        ends = numpy.array([[0.0] * len(columns), [1.0] * len(columns)])
        if hasattr(scaler, "feature_names_in_"):
            ends = importlib.import_module("pandas").DataFrame(ends, columns=columns)
        zero, one = numpy.asarray(scaler.transform(ends))
        weights, intercept = weights * (one - zero), intercept + weights @ zero
    kind = Logistic if method == "predict_proba" else Linear
    return declared(kind(weights, intercept), columns)


def _trees(model: Any, method: str, width: int) -> tuple[Message, bytes]:
    numpy, name = importlib.import_module("numpy"), type(model).__name__
    link: object = "sigmoid" if method == "predict_proba" else "identity"
    if not type(model).__module__.startswith("sklearn."):
        raise TypeError("a subclass may score in its own way")
    if name.startswith("HistGradientBoosting"):
        trees, base = (
            [_histogram(one.nodes) for [one] in model._predictors],
            model._baseline_prediction,
        )
    elif name.startswith("GradientBoosting"):
        base = model._raw_predict_init(numpy.zeros((1, width), "float32"))
        base = base if model.init in (None, "zero") else math.nan
        trees = [_cart(one, model.learning_rate) for [one] in model.estimators_]
    else:
        members = model.estimators_ if name.startswith(_FORESTS) else [model]
        trees, base, link = [_cart(one, 1) for one in members], 0.0, "mean"
    [base] = _numbers(base)
    if not math.isfinite(base):
        raise TypeError("the first stage is a model of its own")
    described = {"sizes": [len(tree) for tree in trees], "base": base, "link": link}
    return {"trees": described}, b"".join(tree.tobytes() for tree in trees)


def _nodes(is_leaf: Any, inputs: Any, children: tuple[Any, Any], limits: Any, leaves: Any) -> Any:
    numpy = importlib.import_module("numpy")
    nodes = numpy.zeros(len(is_leaf), _NODE)
    nodes["input"] = numpy.where(is_leaf, -1, inputs)
    nodes["left"], nodes["right"] = (numpy.where(is_leaf, 0, side) for side in children)
    nodes["value"] = numpy.where(is_leaf, leaves, limits)
    return nodes


def _histogram(own: Any) -> Any:
    if own["is_categorical"].any():
        raise TypeError("a split is on a set of categories")
    children = (own["left"], own["right"])
    return _nodes(own["is_leaf"], own["feature_idx"], children, own["num_threshold"], own["value"])


def _cart(estimator: Any, factor: float) -> Any:
    """scikit-learn rounds an input to 32 bits, so a split lies where that rounding tips over."""
    numpy, tree = importlib.import_module("numpy"), estimator.tree_
    leaves = tree.value[:, 0, -1] * factor
    if hasattr(estimator, "classes_"):
        totals = tree.value[:, 0].sum(axis=1)
        leaves = leaves if numpy.allclose(totals, 1) else leaves / totals
    below = tree.threshold.astype("float32")
    below = numpy.where(
        below > tree.threshold, numpy.nextafter(below, -numpy.float32("inf")), below
    )
    middle = (below.astype(float) + numpy.nextafter(below, numpy.float32("inf"))) / 2
    limits = numpy.where(
        middle.astype("float32") > below, numpy.nextafter(middle, -math.inf), middle
    )
    children = (tree.children_left, tree.children_right)
    return _nodes(tree.children_left < 0, tree.feature, children, limits, leaves)
