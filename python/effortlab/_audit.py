"""Audits a model, or a column of its scores, on a frame."""

import contextlib
import dataclasses
import json
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from effortlab import _frames, _models, _relay, _scores
from effortlab._check import Check
from effortlab._draft import Draft
from effortlab._errors import EffortlabError, PipelineError, TaskError
from effortlab._frames import Frame
from effortlab._program import Program, StrPath, environment, flags
from effortlab._run import Results
from effortlab._serve import answer

_PIPELINE = "pipeline.yaml"
_RULES = ("at_least", "above", "at_most", "below")


class Audit(Results):
    """An audit's results: `audit["audit"]` has the metrics, and `audit["audit.people"]` the rows.

    Its files are temporary, and go when it does. `save` keeps the project.
    """

    def __init__(
        self, program: Program, printed: bytes, draft: Draft, model: Callable[[], Any]
    ) -> None:
        super().__init__(program, [_PIPELINE], printed)
        self._draft, self._model = draft, model
        self.unconfirmed: list[str] = json.loads(printed)["unconfirmed"]
        """The guesses that `check` fails on."""
        weakref.finalize(self, shutil.rmtree, program.folder, ignore_errors=True)

    def check(self, *, strict: bool = False) -> Check:
        """Judges the four-fifths rule. With `strict`, a warning fails the gate too."""
        printed = self._program.call(["check", "--json", *flags(strict=strict)])
        return Check(self._program, printed)

    def save(self, folder: StrPath) -> Path:
        """Writes the data, the model and a pipeline to edit, and gives the pipeline's path.

        `effortlab run` and `effortlab check` work in that folder. No file is replaced.
        """
        self._draft.write(Path(folder), self._model())
        return Path(folder) / _PIPELINE


def audit(
    frame: Frame,
    *,
    groups: str | Sequence[str],
    label: str | None = None,
    favourable: object = None,
    model: Any = None,
    score: str | None = None,
    accept: object = None,
    features: Sequence[str] | Mapping[str, Mapping[str, object] | None] | None = None,
    cut: Mapping[str, Sequence[float]] | None = None,
    weight: str | None = None,
    count: str | None = None,
    confirmed: bool = False,
    quiet: bool = False,
) -> Audit:
    """Measures how a model treats each group, and writes a report.

    Args:
        frame: A pandas or Polars frame, or a pyarrow table, with a row for each person.
        groups: The columns of the protected attributes.
        label: The column of the outcome, if it is known.
        favourable: The outcome that people want, or a list of several.
        model: An XGBoost or LightGBM model, a scikit-learn estimator, or a function from a frame
            to a number for each row. A classifier's score is the chance of its second class.
        score: Instead of a model, the column of its scores or decisions.
        accept: Who is selected: a rule such as `{"at_least": 0.7}` or `{"below": 0.08}`, or the
            decisions that select. By default, those for whom a classifier predicts `favourable`.
        features: The columns that the model reads, in its order, unless it knows them. A mapping
            also gives their settings, as in `{"savings": {"improvable": "up", "unit": 1000}}`.
        cut: The edges of a numeric attribute's bands, as in `{"age": [40, 65]}`.
        weight: A column of sampling weights.
        count: A column with the number of people in each row.
        confirmed: Whether you have checked the guesses that an earlier call printed.
        quiet: Whether to show only warnings and guesses.

    What is left out is guessed where it is plain. Each guess that can decide the verdict is
    printed, and fails `check` until an argument settles it or it is `confirmed`.
    """
    if (model is None) == (score is None):
        raise TypeError("give either `model`, or a column as `score`")
    if isinstance(accept, Mapping) and (len(accept) != 1 or next(iter(accept)) not in _RULES):
        raise ValueError(f"`accept` takes one of {', '.join(_RULES)}, as in {{'at_least': 0.5}}")
    if isinstance(accept, float) and not accept.is_integer():
        raise ValueError(f"say which side is selected, as in accept={{'at_least': {accept}}}")
    if not _listed(groups):
        raise ValueError("`groups` must name at least one column")
    frame = _with_index(frame, [label, score, weight, count, *_listed(groups)])
    wanted = _listed(favourable)
    if wanted and label is None and model is None:
        raise TypeError("`favourable` is a value of `label`; give `accept` for the decisions")
    draft = Draft(
        table=_frames.to_arrow(frame),
        label=label,
        favourable=wanted if label else [],
        groups=_listed(groups),
        cut=cut or {},
        features=features if isinstance(features, Mapping) else dict.fromkeys(_listed(features)),
        score=score,
        accept=accept if isinstance(accept, Mapping) else _listed(accept),
        weight=weight,
        count=count,
        confirmed=confirmed,
    )
    if model is None:
        return _with_guesses(_run(draft, None, None, lambda: None, quiet))

    if not (_frames.is_from(frame, "pandas") or _frames.is_from(frame, "polars")):
        is_function = not hasattr(model, "predict")
        frame = draft.table if is_function else _frames.prefer_pandas(draft.table)
    columns = _inputs(model, draft)
    people = _frames.select(frame, columns)
    scores = _scores.score(model, people)
    labels = draft.table[label].unique().to_pylist() if label in draft.table.column_names else None
    draft.accept = draft.accept or _models.own_rule(model, wanted, labels, people, scores) or []
    if wanted and label is None and not draft.accept:
        raise ValueError(f"`favourable` is {favourable!r}, which is no class of the model")
    if not draft.accept:
        # The program guesses the cut-off from these.
        draft.score = "the model's score"
        draft.table = draft.table.append_column(draft.score, scores)

    # The library is the judge. Where its file cannot be read, or gives other scores, it is called.
    for trees in _models.as_trees(model, people):
        with contextlib.suppress(PipelineError, TaskError):
            results = _run(draft, trees, None, partial(dataclasses.replace, trees), quiet)
            if _has_scores(results, draft, scores):
                return _with_guesses(results)
    reply_to = partial(answer, model, _frames.without_rows(people))
    relay = _models.Saved(dict(_relay.SETTINGS), {})
    results = _run(draft, relay, reply_to, partial(_saved, model, people, scores), quiet)
    if not _has_scores(results, draft, scores):
        raise EffortlabError(
            "the audit's scores differ from those that the model gives on the frame. "
            "A score must depend on its own row alone, and not on the index or on chance"
        )
    return _with_guesses(results)


def _with_guesses(results: Audit) -> Audit:
    for guess in results.unconfirmed:
        print(f"check: {guess}", file=sys.stderr)
    return results


def _listed(given: Any) -> list[Any]:
    given = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(given, list | tuple | set):
        return [item.item() if hasattr(item, "item") else item for item in given]
    return [] if given is None else [given]


def _with_index(frame: Frame, names: list[str | None]) -> Frame:
    """The frame with a column for each of these names that only its pandas index has."""
    levels = frame.index.names if _frames.is_from(frame, "pandas") else []
    lacking = [name for name in names if name and name in levels and name not in frame]
    columns = {name: frame.index.get_level_values(name) for name in lacking}
    return frame.assign(**columns) if columns else frame


def _inputs(model: Any, draft: Draft) -> list[str]:
    """The columns that the model reads. They become the draft's features, if they are known."""
    names = draft.table.column_names
    own = _models.own_features(model, names)
    if own and (strays := [name for name in draft.features if name not in own]):
        raise ValueError(f"`features` has {strays}, which the model does not read; it reads {own}")
    if own:
        draft.features = {name: draft.features.get(name) for name in own}
    elif not draft.features and _models.reads_positions(model):
        raise ValueError("the model was trained without column names; list them as `features`")
    if lacking := [name for name in draft.features if name not in names]:
        raise ValueError(f"the model reads {lacking}, which the frame lacks")
    return list(draft.features) or [name for name in names if name != draft.label]


def _saved(model: Any, people: Frame, scores: pa.Array) -> _models.Saved:
    if not _scores.are_close(_scores.score(model, people).to_pylist(), scores.to_pylist()):
        raise EffortlabError("the model has changed since it was audited; audit it again")
    return _models.as_program(model, people)


def _run(
    draft: Draft,
    model: _models.Saved | None,
    reply_to: Callable[[bytes], bytes] | None,
    for_saving: Callable[[], _models.Saved | None],
    quiet: bool,
) -> Audit:
    """Runs the draft in a folder of its own, apart from any cache or cluster of the user's."""
    folder = Path(tempfile.mkdtemp(prefix="effortlab-audit-"))
    kept = ("EFFORTLAB_JOBS", "EFFORTLAB_LOG")
    variables = {
        name: value
        for name, value in environment().items()
        if name in kept or not name.startswith("EFFORTLAB_")
    }
    program = Program(folder, variables)
    try:
        (folder / "effortlab.yaml").write_text("offline: true\n", encoding="utf-8")
        draft.write(folder, model)
        with _relay.hosting(reply_to, folder) if reply_to else contextlib.nullcontext():
            printed = program.call(["run", "--json", *flags(quiet=quiet)], show=True)
        return Audit(program, printed, dataclasses.replace(draft), for_saving)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _has_scores(results: Audit, draft: Draft, scores: pa.Array) -> bool:
    """Whether the audit is of the scores that the model gives on the user's own frame."""
    expected = scores.to_pylist()
    if column := draft.weight or draft.count:
        weights = draft.table[column].to_pylist()
        expected = [value for value, weight in zip(expected, weights, strict=True) if weight]
    return _scores.are_close(results["audit.people"]["prediction"].to_pylist(), expected)
