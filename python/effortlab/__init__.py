"""Runs effortlab's pipelines and audits, and reads their results as Arrow tables.

The `effortlab` program, which is installed with this package, computes every number.
"""

from effortlab import stage
from effortlab._audit import Audit, audit
from effortlab._check import Check, check
from effortlab._errors import EffortlabError, GateError, PipelineError, TaskError
from effortlab._program import find_program
from effortlab._run import Results, run
from effortlab._serve import serve

__all__ = [
    "Audit",
    "Check",
    "EffortlabError",
    "GateError",
    "PipelineError",
    "Results",
    "TaskError",
    "audit",
    "check",
    "find_program",
    "run",
    "serve",
    "stage",
]
