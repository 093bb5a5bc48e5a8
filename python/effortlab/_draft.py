"""An audit's data and roles, and the project that `effortlab init` drafts from them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from effortlab._errors import PipelineError
from effortlab._models import Saved
from effortlab._program import Program, flags, to_json

_DATA = "data.parquet"


def _word(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass
class Draft:
    """The arguments of `effortlab init --from`."""

    table: pa.Table
    label: str | None
    favourable: list[object]
    groups: Mapping[str, Mapping[str, object] | None]
    cut: Mapping[str, Sequence[float]]
    features: Mapping[str, Mapping[str, object] | None]
    score: str | None
    accept: Mapping[str, float] | list[object]
    weight: str | None
    count: str | None
    confirmed: bool
    prepare: dict[str, Any]
    evaluate: dict[str, Any]
    descriptions: dict[str, str]
    """What each model is, by its name."""
    versus: dict[str, object]
    """The challenger's settings, beside those of its files."""

    def is_prepared(self) -> bool:
        """Whether a setting may drop rows, or change their cells."""
        stated = [own for own in self.groups.values() if own and own.get("missing") == "drop"]
        stated += [own for own in self.features.values() if own and "missing" in own]
        return bool(stated or self.prepare.keys() - {"keep"})

    def write(self, folder: Path, models: Sequence[Saved]) -> None:
        """Writes the project. No file is replaced."""
        files = {name: content for model in models for name, content in model.files.items()}
        for name in ["pipeline.yaml", _DATA, *files]:
            if (folder / name).exists():
                raise FileExistsError(f"{folder / name} exists already; name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(self.table, folder / _DATA)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        stated = dict(zip(("model", "versus"), (model.settings for model in models), strict=False))
        stated["versus"] = stated.get("versus", {}) | self.versus
        stated |= {"prepare": self.prepare, "evaluate": self.evaluate}
        of_model = [
            f"--{flag}={name}={to_json(value)}"
            for flag, settings in stated.items()
            for name, value in settings.items()
        ]
        try:
            Program(folder).call(["init", f"--from={_DATA}", *self._flags(), *of_model])
        except PipelineError as error:
            message = re.sub(r"--([a-z]+)", r"`\1`", str(error).removeprefix(f"{_DATA}: "))
            raise PipelineError(message) from None

    def _settings(self, name: str) -> Mapping[str, object]:
        """A feature's settings. Ordered or numeric categories move from one to the next."""
        stated = self.features[name] or {}
        kind = self.table[name].type if name in self.table.column_names else pa.null()
        if (
            stated.get("improvable")
            and pa.types.is_dictionary(kind)
            and "categorical" not in stated
        ):
            levels = self.table[name].combine_chunks().dictionary.to_pylist()
            if kind.ordered or not any(isinstance(level, str) for level in levels):
                return {"levels": levels, **stated}
        return stated

    def _flags(self) -> list[str]:
        words = flags(label=self.label, score=self.score, weight=self.weight, count=self.count)
        words += flags(confirmed=self.confirmed)
        words += [f"--favourable={_word(value)}" for value in self.favourable]
        words += [f"--group={name}={to_json(own or {})}" for name, own in self.groups.items()]
        words += [f"--describe={name}={text}" for name, text in self.descriptions.items()]
        words += [f"--cut={name}={','.join(map(str, edges))}" for name, edges in self.cut.items()]
        words += [f"--feature={name}={to_json(self._settings(name))}" for name in self.features]
        if isinstance(self.accept, Mapping):
            return words + [f"--accept={rule}={limit}" for rule, limit in self.accept.items()]
        return words + [f"--accept={_word(value)}" for value in self.accept]
