"""Calls the function of a `python` stage or dynamics, and converts what it returns."""

import importlib
import math
import numbers
import pickle
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from effortlab._worker import arguments, loading
from effortlab._worker.channel import Message, Refusal, Reply, channel


class Model:
    """A model of the pipeline, which effortlab scores.

    `weights` and `intercept` are those of a linear or logistic model, in the features' own units,
    and otherwise None. `threshold` is the cut-off of a classifier that has one.
    """

    def __init__(self, name: str, facts: Message) -> None:
        self._name, self.threshold, self.intercept = name, facts["threshold"], facts["intercept"]
        self.weights: Any = None if self.intercept is None else dict(facts["weights"])
        if self.weights is not None and arguments.library("") == "pandas":
            self.weights = importlib.import_module("pandas").Series(self.weights, dtype=float)

    def score(self, people: Any) -> Any:
        """The score of each row of a frame, as a NumPy array."""
        return self._ask(people, "score")

    __call__ = score

    def accepts(self, people: Any) -> Any:
        """Each row's chance of being accepted: 1 or 0, unless the model draws lots."""
        return self._ask(people, "accepts")

    def _ask(self, people: Any, what: str) -> Any:
        answer, parts = channel.ask({what: self._name}, [arguments.encode(_to_arrow(people))])
        if "Err" in answer:
            raise ValueError(answer["Err"])
        return arguments.series(arguments.decode(parts[0]), "ndarray")


def call(request: Message, parts: list[bytes]) -> Reply:
    """Runs the function, and gives its outputs in their order."""
    function = loading.resolve(request["call"])
    loading.seed(request["global_seed"])
    inputs = {
        name: _input(name, given, content)
        for (name, given), content in zip(request["inputs"], parts, strict=True)
    }
    values = {name: loading.built(value) for name, value in request["settings"].items()}
    given = {name: arguments.constant(value) for name, value in values.items()}
    optional = {"seed": arguments.constant(request["seed"])}
    if (number := request["round"]) is None:
        given |= inputs
        optional["rng"] = arguments.generator(request["seed"])
    else:
        optional |= inputs | {"round": arguments.constant(number)}
        optional["rng"] = arguments.generator(request["seed"], number)
        optional["features"] = arguments.movable(request["features"])
    before = _generators(function) if number else {}
    result = function(**arguments.bind(function, request["call"], given, optional))
    for name, state in before.items():
        if _generators(function).get(name) != state:
            raise Refusal(
                f"the generator `{name}` starts afresh in each round, and would repeat its draws; "
                "take a parameter `rng`, and draw from that"
            )

    names = [name for name, _ in request["outputs"]]
    is_each = isinstance(result, Mapping) and set(result) == set(names)
    if len(names) > 1 and not is_each:
        found = list(result) if isinstance(result, Mapping) else f"a {type(result).__name__}"
        raise Refusal(f"`{request['call']}` must return a dict of {names}, and gave {found}")
    contents, columns = [], {}
    for name, form in request["outputs"]:
        value = result[name] if is_each else result
        if form in ("files", "figure"):
            _save(value, Path(request["scratch"], name))
        elif form == "metrics" and (rows := _metrics(name, value)) is not None:
            columns[name] = rows
        elif form == "object":
            contents.append(arguments.pickled(value))
        else:
            table = _to_arrow(arguments.in_given_order(value) if number else value, name)
            contents.append(arguments.encode(table))
    return columns, contents


def _input(name: str, given: Any, content: bytes) -> Callable[[str], Any]:
    if given == "table":
        return lambda annotated: arguments.frame(arguments.decode(content), annotated)
    if given == "files":
        return arguments.constant(Path(name).absolute())
    if "object" in given:
        return lambda _: _unpickled(given["object"], content)
    return lambda _: Model(name, given["model"])


def _unpickled(folder: str, content: bytes) -> Any:
    """An object's classes are in the modules beside the code that made it."""
    sys.path.append(folder)
    return arguments.unpickled(content)


def _generators(function: Any) -> dict[str, bytes]:
    """The state of each random generator among a function's global names."""
    kinds = {"numpy.random._generator", "numpy.random.mtrand", "random"}
    names = getattr(function, "__globals__", {}).items()
    return {name: pickle.dumps(item) for name, item in names if type(item).__module__ in kinds}


def _to_arrow(value: Any, output: str | None = None) -> Any:
    from effortlab._frames import is_from, to_arrow

    if is_from(value, "pandas") or is_from(value, "polars"):
        value = value.to_frame() if hasattr(value, "to_frame") else value
        value = value.collect() if type(value).__name__ == "LazyFrame" else value
    elif isinstance(value, list) and all(isinstance(row, Mapping) for row in value):
        value = dict(_columns(value))
    elif not isinstance(value, Mapping) and not hasattr(value, "__arrow_c_stream__"):
        what = f"the output `{output}`" if output else "what the model scores"
        cure = "; to keep any object, declare it under `outputs` as `object`" if output else ""
        raise Refusal(f"{what} must be a frame, and is a {type(value).__name__}{cure}")
    if is_from(value, "pandas"):
        index = value.index
        says_more = any(index.names) or index.dtype.kind != "i"
        is_repeated = all(name in value.columns for name in index.names)
        value = value.reset_index() if says_more and not is_repeated else value
        joined = ["_".join(filter(None, map(str, n))) if type(n) is tuple else n for n in value]
        value = value.set_axis([str(name) for name in joined], axis=1)
    return to_arrow(value)


def _columns(rows: list[Mapping[str, Any]]) -> list[tuple[str, list[Any]]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return [(name, [row.get(name) for row in rows]) for name in names]


def _metrics(output: str, value: Any) -> list[tuple[str, list[Any]]] | None:
    """The columns of metrics that are given as a number, a mapping or rows, and not as a frame."""
    if isinstance(value, numbers.Number) or getattr(value, "ndim", None) == 0:
        value = {output: value}
    elif getattr(value, "ndim", None) == 1 and hasattr(value, "to_dict"):
        value = value.to_dict()
    if isinstance(value, Mapping) and not isinstance(value.get("metric"), list):
        value = [{"metric": name, "value": number} for name, number in value.items()]
    if not isinstance(value, list):
        return None
    return [(name, [_cell(cell) for cell in cells]) for name, cells in _columns(value)]


def _cell(cell: Any) -> Any:
    cell = cell.item() if getattr(cell, "ndim", None) == 0 else cell
    is_plain = isinstance(cell, int | str | None) or isinstance(cell, float) and math.isfinite(cell)
    return cell if is_plain else str(cell)


def _save(value: Any, folder: Path) -> None:
    """Fills an output's folder with a figure, a path, or files by name."""
    figure = value if hasattr(value, "savefig") else getattr(value, "figure", None)
    if figure is not None:
        # Without a date and random ids, the same figure has the same bytes.
        with importlib.import_module("matplotlib").rc_context({"svg.hashsalt": "effortlab"}):
            for ending, dated in (("pdf", "CreationDate"), ("svg", "Date"), ("png", "Software")):
                file = folder / f"{folder.name}.{ending}"
                figure.savefig(file, metadata={dated: None}, dpi=200, bbox_inches="tight")
    elif isinstance(value, Mapping):
        for name, content in value.items():
            if not (file := (folder / name).resolve()).is_relative_to(folder.resolve()):
                raise Refusal(f"the file `{name}` would lie outside the output `{folder.name}`")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
    elif isinstance(value, Path | str):
        path = Path(value).resolve()
        if path.is_dir() and path != folder.resolve():
            shutil.copytree(path, folder, dirs_exist_ok=True)
        elif not path.is_relative_to(folder.resolve()):
            shutil.copy(path, folder)
    elif value is not None:
        raise Refusal(
            f"the output `{folder.name}` must be a matplotlib figure, a path, "
            f"or a dict of files' contents by name, and is a {type(value).__name__}"
        )
