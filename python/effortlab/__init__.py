"""Runs effortlab's pipelines and audits, and reads their results as Arrow tables.

The `effortlab` program, which is installed with this package, computes every number.
"""

import importlib
from typing import TYPE_CHECKING

from effortlab._errors import EffortlabError, GateError, PipelineError, TaskError
from effortlab._returned import Chances, Linear, Logistic

if TYPE_CHECKING:
    from effortlab import stage
    from effortlab._audit import Audit, audit
    from effortlab._check import Check, check
    from effortlab._program import find_program
    from effortlab._run import Results, run
    from effortlab._runs import runs
    from effortlab._serve import serve
else:
    # These import pyarrow, which a task's own code may not need or have.
    _MODULES = {"Audit": "_audit", "Check": "_check", "Results": "_run", "find_program": "_program"}

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'effortlab' has no attribute {name!r}")
        if name == "stage":
            return importlib.import_module("effortlab.stage")
        module = _MODULES.get(name, "_" + name)
        return getattr(importlib.import_module(f"effortlab.{module}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Audit",
    "Chances",
    "Check",
    "EffortlabError",
    "GateError",
    "Linear",
    "Logistic",
    "PipelineError",
    "Results",
    "TaskError",
    "audit",
    "check",
    "find_program",
    "run",
    "runs",
    "serve",
    "stage",
]
