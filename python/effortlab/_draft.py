"""An audit's data and roles, and the project that `effortlab init` drafts from them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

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
    groups: list[str]
    cut: Mapping[str, Sequence[float]]
    features: Mapping[str, Mapping[str, object] | None]
    score: str | None
    accept: Mapping[str, float] | list[object]
    weight: str | None
    count: str | None
    confirmed: bool

    def write(self, folder: Path, model: Saved | None) -> None:
        """Writes the project. No file is replaced."""
        files = model.files if model else {}
        for name in ["pipeline.yaml", _DATA, *files]:
            if (folder / name).exists():
                raise FileExistsError(f"{folder / name} exists already; name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(self.table, folder / _DATA)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        settings = model.settings if model else {}
        of_model = [f"--model={name}={to_json(value)}" for name, value in settings.items()]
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
        words += [f"--group={name}" for name in self.groups]
        words += [f"--cut={name}={','.join(map(str, edges))}" for name, edges in self.cut.items()]
        words += [f"--feature={name}={to_json(self._settings(name))}" for name in self.features]
        if isinstance(self.accept, Mapping):
            return words + [f"--accept={rule}={limit}" for rule, limit in self.accept.items()]
        return words + [f"--accept={_word(value)}" for value in self.accept]
