"""Converts between Arrow tables and the frames of pandas and Polars, without requiring either."""

import contextlib
import importlib.util
import sys
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

Frame = Any
"""A pandas or Polars DataFrame, or a pyarrow Table."""


def is_from(value: object, library: str) -> bool:
    """Whether the value's class, or one that it extends, belongs to a library."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


def to_arrow(frame: Frame) -> pa.Table:
    """A frame, or a mapping of columns, as a table. A pandas index is left out."""
    if is_from(frame, "pandas"):
        if not all(isinstance(name, str) for name in frame.columns):
            raise TypeError("the columns' names must be text; use `frame.rename(columns=str)`")
        # Parquet cannot hold the bands of `pandas.cut`, but can hold their names.
        bands = {
            name: frame[name].cat.rename_categories(str)
            for name, kind in frame.dtypes.items()
            if _has_bands(kind)
        }
        try:
            return pa.Table.from_pandas(frame.assign(**bands), preserve_index=False)
        except pa.ArrowException as error:
            raise TypeError(f"{error.args[-1]}; give that column one type, or drop it") from None
    if hasattr(frame, "collect"):
        raise TypeError("the frame is lazy; call its `collect()` first")
    return frame.to_arrow() if is_from(frame, "polars") else pa.table(frame)


def with_index(table: pa.Table, frame: Frame) -> tuple[pa.Table, list[str]]:
    """A frame's table with a column for each level of its pandas index, and their names."""
    names: list[str] = []
    levels = frame.index.names if is_from(frame, "pandas") else []
    for at, level in enumerate(levels):
        cells = frame.index.get_level_values(at)
        name = str(level) if level is not None else "index" if len(levels) == 1 else f"level_{at}"
        try:
            column = pa.chunked_array([pa.array(cells)])
        except pa.ArrowException:
            column = None
        if (
            column is None
            or isinstance(column.type, pa.BaseExtensionType)
            or column.type.num_fields
        ):
            column = pa.chunked_array([pa.array(cells.map(str))])
        while name in table.column_names and not table[name].equals(column):
            name += "_"
        table = table if name in table.column_names else table.append_column(name, column)
        names.append(name)
    return table, names


def with_levels(frame: Frame, names: Sequence[str]) -> Frame:
    """A pandas frame with these levels of its index as columns too."""
    lacking = {name: frame.index.get_level_values(name) for name in names if name not in frame}
    return frame.assign(**lacking) if lacking else frame


def prefer_pandas(table: pa.Table) -> Frame:
    """A pandas frame if pandas is installed, or else the table."""
    return table.to_pandas() if importlib.util.find_spec("pandas") else table


def names_of(frame: Frame) -> list[str]:
    """The names of the columns."""
    return list(frame.column_names if isinstance(frame, pa.Table) else frame.columns)


def select(frame: Frame, columns: Sequence[str]) -> Frame:
    """Some columns, in the order given."""
    return frame.select(list(columns)) if isinstance(frame, pa.Table) else frame[list(columns)]


def complete_rows(frame: Frame) -> Frame:
    """The rows that have no missing cell, or all if there is none."""
    if is_from(frame, "pandas"):
        rows = frame.dropna()
    else:
        rows = frame.drop_null() if isinstance(frame, pa.Table) else frame.drop_nulls().drop_nans()
    return rows if len(rows) else frame


def without_rows(frame: Frame) -> Frame:
    """A frame's columns and types. Unlike a slice, it holds none of the cells."""
    if isinstance(frame, pa.Table):
        return frame.schema.empty_table()
    return frame.clear() if is_from(frame, "polars") else frame.iloc[:0].reset_index(drop=True)


def convert(table: pa.Table, like: Frame) -> Frame:
    """The table as a frame of the library of `like`, with its columns and their types.

    A column of integers in which somebody has moved by a fraction stays one of floats.
    """
    schema = to_arrow(like).schema
    if lacking := [name for name in schema.names if name not in table.column_names]:
        raise KeyError(f"the model reads {lacking}; list them under `features` or `keep`")
    if schema.names:
        table = pa.table({field.name: _cast(table[field.name], field.type) for field in schema})
    if is_from(like, "polars"):
        kinds = {name: kind for name, kind in like.schema.items() if not kind.is_numeric()}
        return sys.modules["polars"].from_arrow(table).cast(kinds)
    if is_from(like, "pandas"):
        frame = table.to_pandas()
        for name, kind in like.dtypes.items():
            # NumPy's own types would truncate a fraction, and make a missing cell true.
            if _has_bands(kind):
                bands = {str(band): band for band in kind.categories}
                frame[name] = frame[name].map(bands).astype(kind)
            elif not is_from(kind, "numpy"):
                with contextlib.suppress(TypeError):
                    frame[name] = frame[name].astype(kind)
        return frame
    return table


def _has_bands(kind: Any) -> bool:
    return getattr(getattr(kind, "categories", None), "inferred_type", None) == "interval"


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    try:
        if pa.types.is_boolean(kind):
            # Arrow takes any fraction for true.
            column = column.cast(pa.int8())
        return column.cast(kind.value_type if pa.types.is_dictionary(kind) else kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return column
