"""Gives a function what it asks for, by name and in the form that it annotates."""

import importlib
import importlib.util
import inspect
import io
import math
import os
import pickle
import re
from collections.abc import Callable, Mapping
from typing import Any

from effortlab._worker.channel import Refusal
from effortlab._worker.loading import choices, task

Offers = dict[str, Callable[[str], Any]]
"""What a function may ask for. Each is made only if it does, from the parameter's annotation."""


def parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    """A function's parameters; none if it does not say."""
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def annotation(parameter: inspect.Parameter | None) -> str:
    """A parameter's annotation as text, which it may be already."""
    given = inspect.Parameter.empty if parameter is None else parameter.annotation
    return "" if given is inspect.Parameter.empty else str(given)


def bind(function: Any, call: str, given: Offers, optional: Offers) -> dict[str, Any]:
    """The arguments of a function, which must take all that is `given`."""
    offers, arguments, takes_rest = optional | given, {}, False
    named = []
    for name, parameter in parameters(function).items():
        takes_rest |= parameter.kind is parameter.VAR_KEYWORD
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            continue
        named.append(name)
        if name in offers:
            arguments[name] = offers[name](annotation(parameter))
        elif parameter.default is parameter.empty:
            hint = choices(name, list(offers))
            raise Refusal(f"`{call}` asks for `{name}`, which is no input or setting; {hint}")
    for name in sorted(given.keys() - arguments.keys()):
        if not takes_rest:
            raise Refusal(f"`{call}` has no parameter `{name}`; {choices(name, named)}")
        arguments[name] = given[name]("")
    return arguments


def constant(value: Any) -> Callable[[str], Any]:
    """An offer that has only one form."""
    return lambda _: value


def generator(*seeds: int) -> Callable[[str], Any]:
    """The offer of a NumPy generator."""
    return lambda _: importlib.import_module("numpy.random").default_rng(seeds)


def movable(features: Any) -> Callable[[str], Any]:
    """The offer of what can move. JSON has no infinite bounds, and may hold an error instead."""

    def make(_: str) -> Any:
        if "Err" in features:
            raise Refusal(f"`features` cannot be given: {features['Err']}")
        bounds = {"min": -math.inf, "max": math.inf}
        return {
            name: {key: bounds.get(key) if item is None else item for key, item in own.items()}
            for name, own in features["Ok"]
        }

    return make


def library(annotated: str) -> str:
    """The library whose type an annotation names; pandas by default, where that is installed."""
    for name, words in (
        ("polars", r"\b(polars|pl)\."),
        ("pyarrow", r"\b(pyarrow|pa)\.|^Table$"),
        ("numpy", r"\b(ndarray|NDArray)\b"),
    ):
        if re.search(words, annotated):
            return name
    return "pandas" if importlib.util.find_spec("pandas") else "pyarrow"


def decode(content: bytes) -> Any:
    """The Arrow table in a message."""
    return importlib.import_module("pyarrow.ipc").open_stream(content).read_all()


def encode(table: Any) -> bytes:
    """An Arrow table for a message."""
    sink = io.BytesIO()
    with importlib.import_module("pyarrow.ipc").new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def frame(table: Any, annotated: str) -> Any:
    """An Arrow table in the annotated form."""
    if (name := library(annotated)) == "polars":
        found = importlib.import_module("polars").from_arrow(table)
        return found.lazy() if "LazyFrame" in annotated else found
    if name == "numpy":
        columns = [column.to_numpy() for column in table.columns]
        return importlib.import_module("numpy").column_stack(columns)
    return table.to_pandas(use_threads=False) if name == "pandas" else table


def series(table: Any, annotated: str) -> Any:
    """The only column of an Arrow table, in the annotated form."""
    if (name := library(annotated)) == "pandas":
        return table.to_pandas(use_threads=False).iloc[:, 0].copy()
    if name == "polars":
        return importlib.import_module("polars").from_arrow(table).to_series()
    return table.column(0).to_numpy().copy() if name == "numpy" else table.column(0)


def pickled(value: Any) -> bytes:
    """A pickle without the project's absolute path, so that it is the same in any checkout."""
    prefix = os.path.join(task.base, "")

    def relative(_: Any, item: Any) -> str | None:
        is_inside = type(item) is str and item.startswith(prefix)
        return item[len(prefix) :].replace(os.sep, "/") if is_inside else None

    failure: Exception | None = None
    # Only cloudpickle, which joblib has too, saves a lambda or a closure.
    for module in ("pickle", "cloudpickle", "joblib.externals.cloudpickle"):
        try:
            base, sink = importlib.import_module(module).Pickler, io.BytesIO()
            type("Pickler", (base,), {"persistent_id": relative})(sink, protocol=5).dump(value)
            return sink.getvalue()
        except ImportError:
            continue
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            failure = error
    raise Refusal(
        f"the result cannot be pickled: {failure}. "
        "A lambda or a local function needs `pip install cloudpickle`"
    )


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, path: Any) -> str:
        return os.path.join(task.base, *path.split("/"))


def unpickled(content: bytes) -> Any:
    """The object that `pickled` saved."""
    return _Unpickler(io.BytesIO(content)).load()


def in_given_order(people: Any) -> Any:
    """Sorting or grouping a pandas frame keeps its index, which tells the rows' order."""
    if not hasattr(people, "sort_index"):
        return people
    rows = people.index.get_level_values(-1)
    is_ours = rows.dtype.kind == "i" and rows.is_unique
    return (people.set_axis(rows).sort_index() if is_ours else people).reset_index(drop=True)
