"""Judges a pipeline's claims and its lock."""

import json
from collections.abc import Mapping
from typing import Any

from effortlab._errors import GateError
from effortlab._program import Program, StrPath, file_argument, flags
from effortlab._report import Reported


class Check(Reported):
    """The gate's verdict. It is true if the gate passed, so `assert effortlab.check()` works."""

    passed: bool
    """Whether `effortlab check` exits with 0."""
    headline: str
    """The verdict in words, with every reason for a failure."""
    claims: list[dict[str, Any]]
    """Each claim's `name`, `verdict` and `cells`."""
    details: dict[str, Any]
    """All that `effortlab check --json` prints."""

    def __init__(self, program: Program, printed: bytes) -> None:
        self.details = json.loads(printed)
        super().__init__(program.folder, self.details["report"])
        self.passed = self.details["passed"]
        self.headline = self.details["headline"]
        self.claims = self.details["claims"]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<effortlab.Check: {self.headline}>"

    def raise_if_failed(self) -> None:
        """Raises `GateError`, with the headline, unless the gate passed."""
        if not self.passed:
            raise GateError(self.headline)


def check(
    pipeline: StrPath = "pipeline.yaml",
    *,
    set: Mapping[str, object] | None = None,
    locked: bool = False,
    strict: bool = False,
    require_all: bool = False,
    no_lock: bool = False,
    recompute: bool = False,
    profile: str | None = None,
    jobs: int | None = None,
    cache: StrPath | None = None,
    remote: str | None = None,
    push: bool = False,
    offline: bool = False,
    out: StrPath | None = None,
    quiet: bool = False,
) -> Check:
    """Runs a pipeline, then judges its claims and its lock, as `effortlab check` does.

    The arguments are the flags of the same names. A failed gate is a result, whose `passed` is
    false. `PipelineError` or `TaskError` is raised if there is no verdict.
    """
    gate = flags(locked=locked, strict=strict, require_all=require_all, no_lock=no_lock)
    caches = flags(cache=cache, remote=remote, push=push, offline=offline, recompute=recompute)
    others = flags(set=set, profile=profile, jobs=jobs, out=out, quiet=quiet)
    arguments = ["check", "--json", *gate, *caches, *others, file_argument(pipeline)]
    program = Program()
    return Check(program, program.call(arguments, show=True))
