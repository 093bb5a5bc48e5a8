"""Fits a `python` model, and scores people with one that did not become native."""

import importlib
import inspect
import math
from dataclasses import dataclass
from typing import Any

from effortlab._returned import Chances, Linear, Logistic
from effortlab._worker import arguments, loading, native
from effortlab._worker.channel import Message, Refusal, Reply

_TRIAL_ROWS = 200


@dataclass
class Fitted:
    """What `fit` returned, and how to score with it."""

    model: Any = None
    method: str = ""
    """The name of the method that scores; empty for a function."""
    form: str = ""
    """The annotation that says which form of `X` it takes."""

    def function(self) -> Any:
        """What is called for scores."""
        if isinstance(self.model, Chances):
            return self.model.function
        return getattr(self.model, self.method) if self.method else self.model

    def groups_parameter(self) -> str | None:
        """The name under which it takes the groups, if it does."""
        own = arguments.parameters(self.function())
        return next((name for name in ("groups", "sensitive_features") if name in own), None)

    def outputs(self, inputs: Any, groups: Any) -> Any:
        """Its number for each row of two Arrow tables."""
        numpy, function = importlib.import_module("numpy"), self.function()
        own, more = arguments.parameters(function), {}
        if name := self.groups_parameter():
            more[name] = _groups(groups, arguments.annotation(own[name]))
        stated = "" if self.method else arguments.annotation(next(iter(own.values()), None))
        given = function(arguments.frame(inputs, stated or self.form), **more)
        found = numpy.asarray(arguments.in_given_order(given), float)
        if found.ndim == 2 and self.method == "predict_proba" and hasattr(self.model, "classes_"):
            return found[:, numpy.asarray(self.model.classes_) == 1].sum(axis=1)
        if found.ndim == 2 and (found.shape[1] == 1 or _are_two_chances(found)):
            found = found[:, -1]
        if found.shape != (len(inputs),):
            shape = " by ".join(map(str, found.shape)) or "one number"
            raise Refusal(
                f"the model must give a number for each of {len(inputs)} rows, not {shape}"
            )
        return found


_fitted = Fitted()


def _are_two_chances(found: Any) -> bool:
    return bool(found.shape[1] == 2 and (abs(found.sum(axis=1) - 1) < 1e-4).all())


def _groups(table: Any, annotated: str) -> Any:
    """Each person's group, or if a frame is asked for, a column for each attribute."""
    if not table.num_columns:
        raise Refusal("the method needs groups; name a column under `groups` in `prepare`")
    if "DataFrame" in annotated or "Table" in annotated:
        return arguments.frame(table, annotated)
    compute, pyarrow = map(importlib.import_module, ("pyarrow.compute", "pyarrow"))
    comma = pyarrow.scalar(", ", table.column(0).type)
    joined = compute.binary_join_element_wise(*table.columns, comma)
    return arguments.series(pyarrow.table({", ".join(table.column_names): joined}), annotated)


def fit(request: Message, parts: list[bytes]) -> Reply:
    """Calls the function, or builds the class and fits it. Says how the result decides."""
    inputs, outcomes, groups = map(arguments.decode, parts[:3])
    call, target = request["call"], loading.resolve(request["call"])
    loading.seed(request["seed"])
    settings = {name: loading.built(value) for name, value in request["settings"].items()}
    given = {name: arguments.constant(value) for name, value in settings.items()}
    offers: arguments.Offers = {
        "X": lambda annotated: arguments.frame(inputs, annotated),
        "y": lambda annotated: arguments.series(outcomes.select(["y"]), annotated),
        "groups": lambda annotated: _groups(groups, annotated),
        "weights": lambda annotated: arguments.series(outcomes.select(["weights"]), annotated),
        "features": arguments.movable(request["features"]),
        "previous": lambda _: arguments.unpickled(parts[3]) if parts[3] else None,
        "seed": arguments.constant(request["seed"]),
        "rng": arguments.generator(request["seed"]),
    }
    asked = arguments.parameters(target)
    if inspect.isclass(target) or "X" not in asked:
        seeds = dict.fromkeys(("seed", "random_state"), arguments.constant(request["seed"] % 2**32))
        own = seeds if inspect.isclass(target) else offers
        model = target(**arguments.bind(target, call, given, own))
        if not hasattr(model, "fit"):
            raise Refusal(f"`{call}` must take `X`, or make an estimator that has `fit`")
        _fitted.form, asked = _fit_estimator(model, request, offers)
    else:
        _require_weights(request, "weights" in asked, "give it a parameter `weights`")
        model = target(**arguments.bind(target, call, given, offers))
        _fitted.form = arguments.annotation(asked["X"])
    _fitted.model = model
    reply: Message = {"takes_previous": "previous" in asked, "blackbox": None, "above": None}
    if isinstance(model, Linear | Logistic):
        return reply | {"native": native.declared(model, inputs.column_names)}, [b""]

    methods = _methods(request)
    _fitted.method = methods[0] if methods else ""
    reply["native"], nodes = native.guessed(model, _fitted.method, inputs.column_names)
    has_rule = "predict" in methods[1:] and "_pmf_predict" not in methods
    has_rule &= not request["has_accept"]
    if has_rule and nodes and _fitted.method == "predict_proba":
        reply["above"] = 0.5
    elif has_rule:
        rows = list(range(0, len(inputs), max(len(inputs) // _TRIAL_ROWS, 1)))
        reply["above"] = _own_rule(call, methods[:-1], inputs.take(rows), groups.take(rows))
        if _fitted.method != methods[0]:
            reply["native"], nodes = native.guessed(model, _fitted.method, inputs.column_names)
    reply["blackbox"] = {
        "method": _fitted.method,
        "form": _fitted.form,
        "reads_groups": _fitted.groups_parameter() is not None,
        "gives_chances": isinstance(model, Chances) or _fitted.method == "_pmf_predict",
    }
    return reply, [nodes]


def _require_weights(request: Message, takes_them: bool, cure: str) -> None:
    if request["is_weighted"] and not takes_them:
        raise Refusal(f"the rows have weights, which `{request['call']}` would ignore; {cure}")


def _fit_estimator(model: Any, request: Message, offers: arguments.Offers) -> tuple[str, Any]:
    """Seeds and fits an estimator. Gives the form of its `X`, and the parameters of its `fit`."""
    if hasattr(model, "get_params"):
        unset = [name for name, value in model.get_params().items() if value is None]
        seeds = [name for name in unset if name.rpartition("__")[2] == "random_state"]
        model.set_params(**dict.fromkeys(seeds, request["seed"] % 2**32))
    asked, library = arguments.parameters(model.fit), type(model).__module__.partition(".")[0]
    # These two refuse some characters in a column's name.
    is_strict = library in ("xgboost", "lightgbm")
    form = "ndarray" if is_strict else arguments.annotation(next(iter(asked.values()), None))
    form = form if arguments.library(form) != "pandas" and "|" not in form else ""
    # To scikit-learn, `groups` are those of cross-validation.
    names = {name: name for name in offers if name in list(asked)[2:] and library != "sklearn"}
    if "sensitive_features" in asked or library == "fairlearn":
        names["sensitive_features"] = "groups"
    if request["is_weighted"]:
        step, last = model.steps[-1] if hasattr(model, "steps") else ("", model)
        if "sample_weight" in arguments.parameters(last.fit):
            names[f"{step}__sample_weight" if step else "sample_weight"] = "weights"
        cure = "its `fit` has no `sample_weight`"
        _require_weights(request, "weights" in names.values(), cure)
    more = {name: offers[own](arguments.annotation(asked.get(name))) for name, own in names.items()}
    model.fit(offers["X"](form), offers["y"](form), **more)
    return form, asked


def _methods(request: Message) -> list[str]:
    """The methods that could score, the best first. A function has none."""
    model, call = _fitted.model, request["call"]
    known = ("_pmf_predict", "predict_proba", "decision_function") if request["classifies"] else ()
    methods = [name for name in (*known, "predict") if hasattr(model, name)]
    if not methods and not callable(model) and not isinstance(model, Chances):
        raise Refusal(
            f"`{call}` returned a {type(model).__name__}; return `effortlab.Logistic`, "
            "`effortlab.Linear`, a fitted estimator, or a function of X"
        )
    if not request["classifies"] and hasattr(model, "classes_"):
        raise Refusal(f"`{call}` is a classifier; give the label a `favourable` value in `prepare`")
    return methods


def _own_rule(call: str, methods: list[str], inputs: Any, groups: Any) -> float:
    """Sets the method by whose score an estimator predicts, and gives the cut-off."""
    model = _fitted.model
    decisions = Fitted(model, "predict", _fitted.form).outputs(inputs, groups) == 1
    tuned = getattr(model, "best_threshold_", getattr(model, "threshold", None))
    for _fitted.method in methods:
        scores = _fitted.outputs(inputs, groups)
        usual = 0.5 if _fitted.method == "predict_proba" else 0.0
        # A tuned classifier accepts its threshold itself.
        for limit in (
            [math.nextafter(tuned, -math.inf), usual] if isinstance(tuned, float) else [usual]
        ):
            if (((scores > limit) == decisions) | (abs(scores - limit) < 1e-9)).all():
                return float(limit)
    raise Refusal(
        f"`{call}` does not predict by a cut-off on its score that is known here; "
        "give one, as in `accept: {at_least: 0.5}`"
    )


def pickle(*_: object) -> Reply:
    """What `fit` returned. From here on its copy scores, as it will in every other task."""
    content = arguments.pickled(_fitted.model)
    _fitted.model = arguments.unpickled(content)
    return {}, [content]


def load(request: Message, parts: list[bytes]) -> Reply:
    """Takes a model that another task fitted."""
    _fitted.model = arguments.unpickled(parts[0])
    _fitted.method, _fitted.form = request["method"], request["form"]
    return {}, []


def score(_: Message, parts: list[bytes]) -> Reply:
    """The scores of a batch, as 64-bit floats."""
    return {}, [_fitted.outputs(*map(arguments.decode, parts)).astype("<f8").tobytes()]
