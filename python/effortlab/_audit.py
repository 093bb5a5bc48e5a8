"""Audits a model, or a column of its scores, on a frame."""

import contextlib
import json
import shutil
import sys
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from effortlab import _frames, _identity, _models
from effortlab._check import Check
from effortlab._draft import Draft
from effortlab._errors import EffortlabError, PipelineError, TaskError
from effortlab._frames import Frame
from effortlab._program import Program, StrPath, environment, flags
from effortlab._run import Results
from effortlab._subject import Subject

_PIPELINE = "pipeline.yaml"
_OF_PREPARE = ("recode", "dates", "filter", "keep", "missing")
_RULES = ("at_least", "above", "at_most", "below")


class Audit(Results):
    """An audit's results: `audit["audit"]` has the metrics, and `audit["audit.people"]` the rows.

    Its files are temporary, and go when it does. `save` keeps the project.
    """

    def __init__(
        self, program: Program, printed: bytes, draft: Draft, subjects: list[Subject]
    ) -> None:
        super().__init__(program, [_PIPELINE], printed)
        self._draft, self._subjects = draft, subjects
        self.unconfirmed: list[str] = json.loads(printed)["unconfirmed"]
        """The guesses that `check` fails on."""
        weakref.finalize(self, shutil.rmtree, program.folder, ignore_errors=True)

    def check(self, *, strict: bool = False) -> Check:
        """Judges whether a group has a significant shortfall.

        With `strict`, a warning fails the gate too.
        """
        printed = self._program.call(
            ["check", "--json", *flags(strict=strict, out=self._program.folder / "report")]
        )
        return Check(self._program, printed)

    def save(self, folder: StrPath) -> Path:
        """Writes the report, the data, the models and a pipeline to edit, and gives its path.

        The report is `report/report.html`. `effortlab run` and `effortlab check` work in that
        folder. No file is replaced.
        """
        if (kept := Path(folder) / "report").exists():
            raise FileExistsError(f"{kept} exists already; name another folder")
        self._draft.write(Path(folder), [subject.saved() for subject in self._subjects])
        shutil.copytree(self._program.folder / "report", kept, ignore=shutil.ignore_patterns(".*"))
        return Path(folder) / _PIPELINE


def audit(
    frame: Frame,
    *,
    groups: str | Sequence[str] | Mapping[str, Mapping[str, object] | None],
    label: str | Mapping[str, Any] | None = None,
    favourable: object = None,
    model: Any = None,
    score: str | Mapping[str, str] | None = None,
    accept: Any = None,
    features: Sequence[str] | Mapping[str, Mapping[str, object] | None] | None = None,
    cut: Mapping[str, Sequence[float]] | None = None,
    weight: str | None = None,
    count: str | None = None,
    confirmed: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Audit:
    """Measures how a model treats each group, and writes a report.

    Args:
        frame: A pandas or Polars frame, or a pyarrow table, with a row for each person.
        groups: The columns of the protected attributes. A mapping also gives their settings, as
            in `{"race": {"reference": "White", "unjudged": ["Unknown"]}}`.
        label: The column of the outcome, if it is known, or its settings.
        favourable: The outcome that people want, or a list of several.
        model: An XGBoost or LightGBM model, a scikit-learn estimator, or a function from a frame
            to a number for each row. A classifier's score is the chance of its second class.
            To compare two, give a mapping from their names, with the baseline first.
        score: Instead of a model, the column of its scores or decisions, or a mapping of two.
        accept: Who is selected: a rule such as `{"at_least": 0.7}` or `{"below": 0.08}`, or the
            decisions that select. By default, those for whom a classifier predicts `favourable`.
            Two models may have a rule each, under their names.
        features: The columns that the model reads, in its order, unless it knows them. A mapping
            also gives their settings, as in `{"savings": {"improvable": "up", "unit": 1000}}`.
        cut: The edges of a numeric attribute's bands, as in `{"age": [40, 65]}`.
        weight: A column of sampling weights.
        count: A column with the number of people in each row.
        confirmed: Whether you have checked the guesses that an earlier call printed.
        quiet: Whether to show only warnings and guesses.
        settings: Any other setting of `prepare` or `evaluate`, such as `filter`, `by` or `adjust`.
            `measures` adds to the usual ones.

    What is left out is guessed where it is plain. Each guess that can decide the verdict is
    printed, and fails `check` until an argument settles it or it is `confirmed`.
    """
    if (model is None) == (score is None):
        raise TypeError("give either `model`, or a column as `score`")
    if "versus" in settings:
        raise TypeError("give both models by name, as in model={'champion': a, 'challenger': b}")
    given = score if model is None else model
    named = dict(given) if isinstance(given, Mapping) else {"the model": given}
    if len(named) not in (1, 2):
        raise ValueError(f"give one model, or two to compare, and not {len(named)}")
    is_each = isinstance(accept, Mapping) and accept.keys() == named.keys()
    rules = [_rule(accept[name] if is_each else accept) for name in named]
    attributes = groups if isinstance(groups, Mapping) else dict.fromkeys(_listed(groups))
    if not attributes:
        raise ValueError("`groups` must name at least one column")
    prepare = {name: settings.pop(name) for name in _OF_PREPARE if name in settings}
    if isinstance(label, Mapping):
        prepare["label"] = {**label, "favourable": favourable} if _listed(favourable) else label
        label, favourable = str(label.get("column")), prepare["label"].get("favourable")
    wanted = _listed(favourable)
    if wanted and label is None and model is None:
        raise TypeError("`favourable` is a value of `label`; give `accept` for the decisions")
    own_columns = _frames.to_arrow(frame)
    table, index = _frames.with_index(own_columns, frame)
    prepare["keep"] = [*index, *_listed(prepare.get("keep"))]
    draft = Draft(
        table=table,
        label=label,
        favourable=wanted if label else [],
        groups=attributes,
        cut=cut or {},
        features=features if isinstance(features, Mapping) else dict.fromkeys(_listed(features)),
        score=None,
        accept=rules[0],
        weight=weight,
        count=count,
        confirmed=confirmed,
        prepare=prepare,
        evaluate=settings,
        descriptions={},
        versus={},
    )
    if model is None:
        draft.score, *others = named.values()
        draft.descriptions = dict.fromkeys(map(str, named), "")
        if others:
            draft.versus = {"type": "scores", "column": others[0]} | _challengers(rules[1])
        return _with_guesses(_run(draft, [], [], quiet))

    # A role's column may be the index, which the model then sees too.
    roles = [name for name in index if name in (label, weight, count, *attributes)]
    frame = _frames.with_levels(frame, roles)
    columns = list(dict.fromkeys([*own_columns.column_names, *roles]))
    subjects = [
        Subject(
            one, frame, table.select(columns), label, draft.features, prefix, draft.is_prepared()
        )
        for one, prefix in zip(named.values(), ("", "challenger-"), strict=False)
    ]
    read = [name for subject in subjects for name in subject.features]
    if strays := [name for name in draft.features if name not in read]:
        raise ValueError(f"`features` has {strays}, which the model does not read; it reads {read}")
    draft.features = {name: draft.features.get(name) for name in read}
    if read and not all(subject.features for subject in subjects):
        prepare["keep"] += columns
    draft.descriptions = {str(name): _identity.describe(one) for name, one in named.items()}
    labels = table[label].unique().to_pylist() if label in table.column_names else None
    rules = [
        rule or _models.own_rule(one.model, wanted, labels, one.people, one.scores) or []
        for rule, one in zip(rules, subjects, strict=True)
    ]
    draft.accept = rules[0]
    if wanted and label is None and not draft.accept:
        raise ValueError(f"`favourable` is {favourable!r}, which is no class of the model")
    if not draft.accept:
        # The program guesses the cut-off from these.
        if len(subjects[0].scores) < len(table):
            raise ValueError("give the model's cut-off, as in accept={'at_least': 0.5}")
        draft.score = "the model's score"
        draft.table = table.append_column(draft.score, subjects[0].scores)
    if len(subjects) > 1:
        if any(rules) and not all(rules):
            raise ValueError("only one model has a cut-off of its own; give both as `accept`")
        draft.versus = _challengers(rules[1])
    return _with_guesses(_first_faithful(draft, subjects, quiet))


def _rule(accept: Any) -> Mapping[str, float] | list[object]:
    if isinstance(accept, Mapping) and (len(accept) != 1 or next(iter(accept)) not in _RULES):
        raise ValueError(f"`accept` takes one of {', '.join(_RULES)}, as in {{'at_least': 0.5}}")
    if isinstance(accept, float) and not accept.is_integer():
        raise ValueError(f"say which side is selected, as in accept={{'at_least': {accept}}}")
    return accept if isinstance(accept, Mapping) else _listed(accept)


def _challengers(rule: Mapping[str, float] | list[object]) -> dict[str, object]:
    """The challenger's own cut-off, unless it takes that of the first model."""
    if rule and not isinstance(rule, Mapping):
        raise ValueError("two models need a rule as `accept`, such as {'at_least': 1}")
    return {"accept": rule} if rule else {}


def _first_faithful(draft: Draft, subjects: list[Subject], quiet: bool) -> Audit:
    """The library is the judge. If its file cannot be read or gives other scores, it is called."""
    while True:
        try:
            results = _run(draft, subjects, [subject.way() for subject in subjects], quiet)
        except (PipelineError, TaskError):
            if not any([subject.give_up_file() for subject in subjects]):  # noqa: C419
                raise
            continue
        people = results["audit.people"]
        prepared = results["people"] if draft.is_prepared() else None
        weights = draft.table[by] if (by := draft.weight or draft.count) else None
        columns = zip(subjects, ("prediction", "versus_prediction"), strict=False)
        wrong = [one for one, name in columns if not one.gave(people[name], prepared, weights)]
        if not wrong:
            return results
        if not all(subject.give_up_file() for subject in wrong):
            raise EffortlabError(
                "the audit's scores differ from those that the model gives on the frame. "
                "A score must depend on its own row alone, and not on the index or on chance"
            )


def _with_guesses(results: Audit) -> Audit:
    for guess in results.unconfirmed:
        print(f"check: {guess}", file=sys.stderr)
    return results


def _listed(given: Any) -> list[Any]:
    given = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(given, list | tuple | set):
        return [item.item() if hasattr(item, "item") else item for item in given]
    return [] if given is None else [given]


def _run(draft: Draft, subjects: list[Subject], ways: list[_models.Saved], quiet: bool) -> Audit:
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
        draft.write(folder, ways)
        with contextlib.ExitStack() as hosts:
            for subject in subjects:
                hosts.enter_context(subject.hosting(folder))
            own = flags(quiet=quiet, out=folder / "report")
            printed = program.call(["run", "--json", *own], show=True)
        return Audit(program, printed, draft, subjects)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
