"""Runs a pipeline, and reads its outputs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from effortlab._errors import EffortlabError
from effortlab._program import Program, StrPath, file_argument, flags
from effortlab._report import Reported


class Results(Reported, Mapping[str, pa.Table]):
    """A finished run's outputs, by `STAGE` for the main one, or by `STAGE.OUTPUT`.

    A stage with axes gives one table, with a column for each axis.
    """

    tasks: list[dict[str, Any]]
    """Each task's status, digests and warnings, as `effortlab run --json` has them."""

    def __init__(self, program: Program, arguments: list[str], printed: bytes) -> None:
        run = json.loads(printed)
        super().__init__(program.folder, run["report"])
        self.tasks = run["tasks"]
        self._program, self._arguments = program, arguments

    def __iter__(self) -> Iterator[str]:
        names = (f"{task['stage']}.{name}" for task in self.tasks for name in task["outputs"])
        return iter(dict.fromkeys(names))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return any(name in (own, own.partition(".")[0]) for own in self)

    def __getitem__(self, name: str) -> pa.Table:
        if name not in self:
            raise KeyError(f"the run has no output `{name}`; it has {', '.join(self)}")
        self._require_unchanged(name.partition(".")[0])
        printed = self._program.call(["show", "--format=parquet", *self._arguments, name])
        # A thread of Arrow's that still held Python's bytes would abort the interpreter's exit.
        copy = pa.BufferOutputStream()
        copy.write(printed)
        return pq.ParquetFile(pa.BufferReader(copy.getvalue())).read()

    def __repr__(self) -> str:
        return f"<effortlab.{type(self).__name__}: {', '.join(self)}>"

    def _require_unchanged(self, stage: str) -> None:
        """Tables are read on demand, so an edit since the run must not pass for its result."""

        def keys(tasks: list[dict[str, Any]]) -> list[str | None]:
            return [task.get("key") for task in tasks if task["stage"] == stage]

        planned = json.loads(self._program.call(["plan", "--json", *self._arguments, stage]))
        if keys(planned["tasks"]) != keys(self.tasks):
            raise EffortlabError(
                f"the pipeline, its files or the cache changed after `{stage}` ran; run it again"
            )


def run(
    pipeline: StrPath = "pipeline.yaml",
    *,
    set: Mapping[str, object] | None = None,
    stages: str | Sequence[str] = (),
    profile: str | None = None,
    jobs: int | None = None,
    cache: StrPath | None = None,
    remote: str | None = None,
    push: bool = False,
    offline: bool = False,
    force: bool = False,
    out: StrPath | None = None,
    quiet: bool = False,
    stream: bool = False,
) -> Results:
    """Runs what is not cached, and writes the report, as `effortlab run` does.

    `set` overrides params, and `stages` limits the run to those stages and what they need.
    The other arguments are the flags of the same names.

    Raises `PipelineError` for an invalid pipeline, and `TaskError` if a task fails.
    """
    common = flags(set=set, profile=profile, jobs=jobs, cache=cache, remote=remote, offline=offline)
    arguments = [*common, file_argument(pipeline)]
    own = flags(json=True, push=push, force=force, out=out, quiet=quiet, stream=stream)
    names = [stages] if isinstance(stages, str) else stages
    program = Program()
    return Results(program, arguments, program.call(["run", *own, *arguments, *names], show=True))
