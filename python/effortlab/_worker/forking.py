"""Imports installed packages ahead of the tasks, and copies this process for each."""

import ast
import contextlib
import gc
import importlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from effortlab._worker.channel import Message, Reply, channel, own_threads
from effortlab._worker.loading import packages, tracer

_PREPARES_IMPORTS = re.compile(
    rb"environ\[.*\]\s*=[^=]|environ\.(setdefault|update)|putenv|sys\.path\b"
)
"""Code that does one of these may count on importing a package only afterwards."""


children: set[int] = set()


class LateImports:
    """The modules that a package imports only once it is used. A child tells its parent of them."""

    def __init__(self) -> None:
        self.from_children: tuple[int, int] | None = None
        self.to_parent: int | None = None
        self.inherited: set[str] = set()

    def learn(self) -> None:
        """Imports what the children had to, so that the next need not."""
        self.from_children = self.from_children or os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        with contextlib.suppress(BlockingIOError):
            for name in os.read(self.from_children[0], 1 << 16).decode(errors="replace").split():
                with contextlib.suppress(Exception):
                    importlib.import_module(name)

    def forked(self) -> None:
        """Starts a child's own account."""
        self.to_parent = self.from_children[1] if self.from_children else None
        self.from_children, self.inherited = None, set(sys.modules)

    def tell(self) -> None:
        """Names no new package, and none of the user's modules, so no task gains a dependency."""
        names = []
        for name, module in list(sys.modules.items()) if self.to_parent else []:
            if name not in self.inherited:
                file = str(getattr(module, "__dict__", {}).get("__file__"))
                is_known = name.partition(".")[0] in self.inherited and packages.installed(file)
                names += [name] if is_known or packages.is_standard(file) else []
        with contextlib.suppress(OSError):
            os.write(self.to_parent or -1, " ".join([*names, ""]).encode())


late_imports = LateImports()


def preload(request: Message, _: list[bytes]) -> Reply:
    """Imports what the user's modules import from installed packages, and none of their own code.

    `suits` says whether that code can run in a fork of this process. `unsafe` names an import
    after which this process cannot fork.
    """
    names = tracer.unwatched(_installed_imports, request["calls"], request["folder"])
    for name in [*request["frames"], *(names or [])]:
        if name not in sys.modules and name.partition(".")[0] not in request["skipped"]:
            # The task's own import will report what is wrong.
            with contextlib.suppress(Exception):
                importlib.import_module(name)
            if not _has_one_thread():
                return {"suits": False, "unsafe": name.partition(".")[0]}, []
    if "pandas" in sys.modules and "pyarrow" in sys.modules:
        # The first conversion imports more.
        sys.modules["pyarrow"].table({"text": ["a"]}).to_pandas(use_threads=False)
    local = {name.partition(".")[0] for name in tracer.unwatched(os.listdir, request["folder"])}
    shadowed = local & sys.modules.keys() - sys.stdlib_module_names - {"effortlab", "__main__"}
    return {"suits": names is not None and not shadowed, "unsafe": None}, []


def _installed_imports(calls: list[str], folder: str) -> list[str] | None:
    found: dict[str, None] = {}
    names = [call.rpartition(":")[0] for call in calls]
    pending = [(Path(name).stem if name.endswith(".py") else name) for name in reversed(names)]
    seen: set[str] = set()
    while pending:
        name = pending.pop()
        top = packages.locate(name.partition(".")[0], folder)
        if name in seen or top is None or not (file := packages.locate(name, folder)):
            continue
        seen.add(name)
        if packages.installed(top):
            found[name] = None
        elif file.endswith(".py") and not packages.is_standard(file):
            source = Path(file).read_bytes()
            if _PREPARES_IMPORTS.search(source):
                return None
            package = name if file.endswith("__init__.py") else name.rpartition(".")[0]
            with contextlib.suppress(SyntaxError, ValueError):
                pending += reversed(list(_imports(ast.parse(source), package)))
    return list(found)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """The names that may be imported as modules, also inside functions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            if module := ".".join(filter(None, [above, node.module])):
                yield from [module, *(f"{module}.{alias.name}" for alias in node.names)]


def _has_one_thread() -> bool:
    """A fork has only the calling thread, so a lock that another holds would never be released."""
    names = []
    for thread in set(os.listdir("/proc/self/task")) - own_threads:
        with contextlib.suppress(OSError):
            names.append(Path("/proc/self/task", thread, "comm").read_text())
    # The allocator of pyarrow prepares for a fork itself.
    return sum(not name.startswith("jemalloc") for name in names) == 1


def can_fork(*_: object) -> tuple[bool, list[bytes]]:
    """Whether copies of this process are safe, and share nothing, such as a file's position."""
    shared = []
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            shared += [os.readlink(f"/proc/self/fd/{number}")] if int(number) > 2 else []
    shared = [name for name in shared if not name.startswith(("pipe:", "/dev/"))]
    return _has_one_thread() and not shared, []


def fork(request: Message) -> None:
    """Makes a worker with pipes of its own. Both processes return to the loop."""
    # A child is reaped only once effortlab has done with its id.
    for ended in request["ended"]:
        reap(ended)
    late_imports.learn()
    if not _has_one_thread():
        return channel.send({"failed": "an import has started a thread"}, [])
    try:
        requests = os.open(request["requests"], os.O_RDONLY)
        replies = os.open(request["replies"], os.O_WRONLY)
        # A collection in the child would otherwise copy every page that holds an object.
        gc.freeze()
        child = os.fork()
    except OSError as error:
        return channel.send({"failed": str(error)}, [])
    if child:
        os.setpgid(child, child)
        children.add(child)
        for descriptor in (requests, replies):
            os.close(descriptor)
        return channel.send({"done": child}, [])
    children.clear()
    late_imports.forked()
    channel.close()
    channel.open(requests, replies)


def reap(child: int) -> None:
    """Waits for a child, which frees its id."""
    children.discard(child)
    with contextlib.suppress(OSError):
        os.waitpid(child, 0)
