"""A pipeline's runs, as a table."""

import json
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any

import pyarrow as pa

from effortlab._program import Program, StrPath, file_argument, flags, to_json

_TEXTS = ("id", "name", "revision", "profile", "verdicts")


def runs(
    pipeline: StrPath = "pipeline.yaml",
    *,
    since: date | str | None = None,
    until: date | str | None = None,
    where: Mapping[str, object] | None = None,
    failed: bool = False,
    made: StrPath | None = None,
    metric: str | Sequence[str] = (),
    cache: StrPath | None = None,
) -> pa.Table:
    """The runs that `effortlab runs` lists, newest first. The arguments are its flags.

    Each param is a column `params.NAME`, and each `metric` a column of its own.
    """
    days = {"since": since and str(since)[:10], "until": until and str(until)[:10]}
    words = flags(json=True, failed=failed, made=made, cache=cache, **days)
    for name, value in (where or {}).items():
        words.append(f"--where={name}={value if isinstance(value, str) else to_json(value)}")
    metrics = [metric] if isinstance(metric, str) else metric
    words += [f"--metric={one}" for one in metrics]
    rows = json.loads(Program().call(["runs", *words, file_argument(pipeline)]))
    times = [datetime.fromisoformat(row["time"].replace("Z", "+00:00")) for row in rows]
    columns = {name: pa.array([row[name] for row in rows], pa.string()) for name in _TEXTS}
    columns["time"] = pa.array(times, pa.timestamp("us", "UTC"))
    columns["clean"] = pa.array([row["clean"] for row in rows], pa.bool_())
    for name in dict.fromkeys(name for row in rows for name in row["params"]):
        columns[f"params.{name}"] = _column([row["params"].get(name) for row in rows])
    for one in metrics:
        columns[one] = pa.array([row["metrics"][one] for row in rows], pa.float64())
    return pa.table(columns)


def _column(values: list[Any]) -> pa.Array:
    """The values in their own type, or as JSON if they have no one type."""
    try:
        return pa.array(values)
    except pa.ArrowException:
        return pa.array([None if value is None else json.dumps(value) for value in values])
