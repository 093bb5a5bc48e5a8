"""A model under audit: its scores on the user's frame, and the ways to give it to the program."""

import contextlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from effortlab import _frames, _models, _relay, _scores
from effortlab._errors import EffortlabError
from effortlab._frames import Frame
from effortlab._serve import answer


class Subject:
    """One model. `prefix` starts the names of its files.

    Under `is_prepared`, settings will drop or fill rows, so only the complete ones are scored here.
    """

    def __init__(
        self,
        model: Any,
        frame: Frame,
        table: pa.Table,
        label: str | None,
        stated: Iterable[str],
        prefix: str,
        is_prepared: bool,
    ) -> None:
        if not (_frames.is_from(frame, "pandas") or _frames.is_from(frame, "polars")):
            frame = _frames.prefer_pandas(table) if hasattr(model, "predict") else table
        self.model, self._prefix, names = model, prefix, table.column_names
        self.features = _models.own_features(model, names) or list(stated)
        """The columns that it reads, if they are known."""
        if not self.features and _models.reads_positions(model):
            raise ValueError("the model was trained without column names; list them as `features`")
        if lacking := [name for name in self.features if name not in names]:
            raise ValueError(f"the model reads {lacking}, which the frame lacks")
        self.people = _frames.select(frame, self.features or [n for n in names if n != label])
        if is_prepared:
            self.people = _frames.complete_rows(self.people)
        self.scores = _scores.score(model, self.people)
        self._files = _models.as_trees(model, self.people, prefix)

    def way(self) -> _models.Saved:
        """Its own file if that may still serve, and otherwise a relay to this process."""
        relay = _models.Saved(_relay.settings(f"{self._prefix}relay.json"), {})
        return self._files[0] if self._files else relay

    def give_up_file(self) -> bool:
        """Moves on to the next way, and says whether there was one."""
        had_file, self._files = bool(self._files), self._files[1:]
        return had_file

    def hosting(self, folder: Path) -> contextlib.AbstractContextManager[None]:
        """Answers its relay in the project in `folder`, if it has one."""
        if self._files:
            return contextlib.nullcontext()
        reply_to = partial(answer, self.model, _frames.without_rows(self.people))
        return _relay.hosting(reply_to, folder / f"{self._prefix}relay.json")

    def gave(self, found: pa.ChunkedArray, prepared: pa.Table | None, weights: Any) -> bool:
        """Whether these are its scores on the rows that have weight, or on the `prepared` ones."""
        expected = self.scores
        if prepared is not None:
            like = _frames.without_rows(self.people)
            expected = _scores.score(self.model, _frames.convert(prepared, like))
        elif weights is not None:
            expected = expected.filter(weights.combine_chunks().cast(pa.bool_()))
        return _scores.are_close(found.to_pylist(), expected.to_pylist())

    def saved(self) -> _models.Saved:
        """The model as files that another process can use."""
        if self._files:
            return self._files[0]
        now = _scores.score(self.model, self.people)
        if not _scores.are_close(now.to_pylist(), self.scores.to_pylist()):
            raise EffortlabError("the model has changed since it was audited; audit it again")
        return _models.as_program(self.model, self.people, self._prefix)
