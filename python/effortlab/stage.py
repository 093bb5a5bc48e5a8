"""For the script of a `command` stage, or a model's `fit`: its inputs, settings and outputs.

Each function works in the current folder, which effortlab prepares for the script.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from effortlab._frames import Frame, to_arrow

__all__ = ["read_roles", "read_settings", "read_table", "write_metrics", "write_table"]


def read_settings() -> dict[str, Any]:
    """The stage's `settings`."""
    return dict(json.loads(_given("settings.json").read_bytes()))


def read_table(name: str) -> pa.Table:
    """The table under this name in the stage's `inputs`."""
    return pq.read_table(_given(f"{name}.parquet"))


def read_roles(name: str) -> dict[str, Any]:
    """The `label`, `attributes`, `features` and any `weighting` of a population in `inputs`."""
    return dict(json.loads(_given(f"{name}.roles.json").read_bytes()))


def write_table(name: str, frame: Frame) -> None:
    """Writes an output declared as `table` or `population`. A named pandas index is kept."""
    if any(getattr(getattr(frame, "index", None), "names", ())):
        frame = frame.reset_index()
    pq.write_table(to_arrow(frame), f"{name}.parquet")


def write_metrics(name: str, metrics: Mapping[str, float] | Iterable[Mapping[str, Any]]) -> None:
    """Writes an output declared as `metrics`.

    Give `{"auc": 0.8}` for overall values, or else rows such as
    `{"metric": "auc", "attribute": "sex", "group": "F", "value": 0.8, "n": 310}`.
    """
    rows: list[Mapping[str, Any]] = (
        [{"metric": metric, "value": value} for metric, value in metrics.items()]
        if isinstance(metrics, Mapping)
        else list(metrics)
    )
    columns = dict.fromkeys(["metric", "value", *(column for row in rows for column in row)])
    write_table(name, {column: [row.get(column) for row in rows] for column in columns})


def _given(file: str) -> Path:
    if not Path(file).exists():
        raise FileNotFoundError(
            f"effortlab gave this script no {file}, but {sorted(map(str, Path().iterdir()))}; "
            "see the stage's `inputs`, and start the script through `effortlab run`"
        )
    return Path(file)
