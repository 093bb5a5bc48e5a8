"""An audit's data and roles, and the project that `effortlab init` drafts from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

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
        Program(folder).call(["init", f"--from={_DATA}", *self._flags(), *of_model])

    def _flags(self) -> list[str]:
        words = flags(label=self.label, score=self.score, weight=self.weight, count=self.count)
        words += [f"--favourable={_word(value)}" for value in self.favourable]
        words += [f"--group={name}" for name in self.groups]
        words += [f"--cut={name}={','.join(map(str, edges))}" for name, edges in self.cut.items()]
        words += [f"--feature={name}={to_json(own or {})}" for name, own in self.features.items()]
        if isinstance(self.accept, Mapping):
            return words + [f"--accept={rule}={limit}" for rule, limit in self.accept.items()]
        return words + [f"--accept={_word(value)}" for value in self.accept]
