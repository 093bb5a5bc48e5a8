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
        trees, base = [one.nodes for [one] in model._predictors], model._baseline_prediction
        sizes, nodes = [len(tree) for tree in trees], _histogram(numpy.concatenate(trees))
    elif name.startswith("GradientBoosting") and model.init in (None, "zero"):
        base = model._raw_predict_init(numpy.zeros((1, width), "float32"))
        sizes, nodes = _cart([one.tree_ for [one] in model.estimators_], model.learning_rate)
    else:
        members = model.estimators_ if name.startswith(_FORESTS) else [model]
        (sizes, nodes), base, link = _cart([one.tree_ for one in members], 1), 0.0, "mean"
    [base] = _numbers(base)
    return {"trees": {"sizes": sizes, "base": base, "link": link}}, nodes


def _nodes(is_leaf: Any, inputs: Any, children: tuple[Any, Any], limits: Any, leaves: Any) -> bytes:
    numpy = importlib.import_module("numpy")
    nodes = numpy.zeros(len(is_leaf), _NODE)
    nodes["input"] = numpy.where(is_leaf, -1, inputs)
    nodes["left"], nodes["right"] = (numpy.where(is_leaf, 0, side) for side in children)
    nodes["value"] = numpy.where(is_leaf, leaves, limits)
    return bytes(nodes.tobytes())


def _histogram(own: Any) -> bytes:
    if own["is_categorical"].any():
        raise TypeError("a split is on a set of categories")
    children = (own["left"], own["right"])
    return _nodes(own["is_leaf"], own["feature_idx"], children, own["num_threshold"], own["value"])


def _cart(trees: list[Any], factor: float) -> tuple[list[int], bytes]:
    """Each tree's size, and all their nodes."""
    numpy = importlib.import_module("numpy")
    fields = ("children_left", "children_right", "feature", "threshold", "value")
    left, right, inputs, thresholds, values = (
        numpy.concatenate([getattr(tree, field) for tree in trees]) for field in fields
    )
    leaves, totals = values[:, 0, -1] * factor, values[:, 0].sum(axis=1)
    # Before 1.4, a classifier's leaves held counts.
    if values.shape[2] > 1 and not numpy.allclose(totals, 1):
        leaves = leaves / totals
    # scikit-learn rounds an input to 32 bits, so a split lies where that rounding tips over.
    below, far = thresholds.astype("float32"), numpy.float32("inf")
    below = numpy.where(below > thresholds, numpy.nextafter(below, -far), below)
    middle = (below.astype(float) + numpy.nextafter(below, far)) / 2
    tips = middle.astype("float32") > below
    limits = numpy.where(tips, numpy.nextafter(middle, -math.inf), middle)
    sizes = [int(tree.node_count) for tree in trees]
    return sizes, _nodes(left < 0, inputs, (left, right), limits, leaves)
