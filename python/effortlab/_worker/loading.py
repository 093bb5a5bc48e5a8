"""Finds the user's code by its `call`, builds its settings, and seeds the global generators."""

import importlib
import importlib.util
import inspect
import os
import random
import sys
import warnings
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from effortlab._worker.channel import Keyboard, Message, Refusal, Reply

packages: Any = sys.modules.get("_effortlab_packages")
tracer: Any = getattr(sys.modules.get("_effortlab_tracer"), "tracer", None)

_SEEDERS = {"numpy.random": "seed", "torch": "manual_seed"}


@dataclass
class Task:
    """Where the task's code is."""

    base: str = ""
    """The pipeline's folder."""
    folder: str = ""
    """The folder that is searched first for modules."""
    is_debugged: bool = False


task = Task()


def enter(request: Message, _: list[bytes]) -> Reply:
    """Moves to a task's folder, and imports its code, unless that was done before the fork."""
    os.chdir(request["scratch"])
    tracer.configure(request["trace"])
    task.base, task.folder, task.is_debugged = request["base"], request["folder"], request["debug"]
    if task.is_debugged:
        sys.stdin = Keyboard()
    else:
        with tracer.unwatched(open, request["log"], "ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
    # A change of the filters makes Python show again a warning that an earlier task got.
    with warnings.catch_warnings():
        pass
    if task.folder not in sys.path[:1]:
        sys.path.insert(0, task.folder)
        importlib.invalidate_caches()
    # What a module draws as it is imported must not depend on which task imported it.
    seed(0)
    for call in request["calls"]:
        resolve(call)
    return {}, []


def is_library(file: str) -> bool:
    """Whether a file is not of the user's own writing."""
    return bool(packages.is_standard(file) or packages.is_in_site(file) or not os.path.isabs(file))


def resolve(call: str) -> Any:
    """What `FILE.py:NAME` or `MODULE:NAME` stands for."""
    where, _, name = call.rpartition(":")
    found: Any = _import_file(where) if where.endswith(".py") else _import_module(where)
    for part in name.split("."):
        if not hasattr(found, part):
            own = [key for key, item in vars(found).items() if callable(item) and key[0] != "_"]
            raise Refusal(f"`{where}` has no `{name}`; {choices(part, own)}")
        found = getattr(found, part)
    return found


def choices(wrong: str, known: list[str]) -> str:
    """The name that was likely meant, or else all of them."""
    import difflib

    close = difflib.get_close_matches(wrong, known, 1)
    listed = ", ".join(f"`{name}`" for name in known[:20]) or "nothing"
    return f"did you mean `{close[0]}`?" if close else f"there is {listed}"


def _import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise Refusal(
            f"{sys.executable} has no module `{error.name}`; "
            "install it, or activate the environment that has it"
        ) from None


def _import_file(written: str) -> ModuleType:
    """Imports a file under its own name, by which pickles and other modules refer to it."""
    file = os.path.normpath(os.path.join(task.folder, written))
    name = Path(file).stem
    if getattr(sys.modules.get(name), "__file__", None) != file:
        spec = importlib.util.spec_from_file_location(name, file)
        if not (spec and spec.loader and tracer.unwatched(os.path.isfile, file)):
            raise Refusal(f"there is no file {file}; on a cluster, the nodes must see the project")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def built(value: Any) -> Any:
    """Settings with an object in place of each `{call, settings}`. A file that they name counts."""
    if isinstance(value, list):
        return [built(item) for item in value]
    if isinstance(value, str) and 0 < len(value) < 4096 and "\0" not in value:
        for folder in {task.base, task.folder}:
            tracer.watch(tracer.used, "named", os.path.join(folder, value))
    if not isinstance(value, dict):
        return value
    if not (isinstance(value.get("call"), str) and value.keys() <= {"call", "settings"}):
        return {name: built(item) for name, item in value.items()}
    target = resolve(value["call"])
    if "settings" not in value and not inspect.isclass(target):
        return target
    return target(**{name: built(item) for name, item in (value.get("settings") or {}).items()})


class _Seeder:
    """Seeds a library's generator as soon as the library is imported."""

    only_watches = True

    def __init__(self) -> None:
        self.seed, self.pending = 0, set(_SEEDERS)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.pending:
            return None
        self.pending.discard(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.pending.add(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(module: ModuleType) -> None:
                execute(module)
                getattr(module, _SEEDERS[name])(self.seed)

            setattr(spec.loader, "exec_module", execute_and_seed)  # noqa: B010
        return spec


_seeder = _Seeder()


def seed(number: int) -> None:
    """Seeds the global generators of Python, NumPy and PyTorch."""
    _seeder.seed = number % 2**32
    random.seed(number)
    if _seeder not in sys.meta_path:
        sys.meta_path.insert(0, _seeder)
    for name, function in _SEEDERS.items():
        if name in sys.modules:
            getattr(sys.modules[name], function)(_seeder.seed)
