"""Reports what this process imports, opens and lists, as lines of JSON for effortlab to read.

It may run under any program's interpreter, so it needs only the standard library.
A line is written at once, since the process may be killed at any time.
"""

from __future__ import annotations

import _thread
import json
import os
import stat
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

import _effortlab_packages as packages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

VARIABLE = "EFFORTLAB_TRACE"
_OWN = os.path.dirname(os.path.dirname(__file__)) + os.sep
_NEVER = ("/proc/", "/sys/", _OWN)
"""Nothing here is a dependency."""
_SYSTEM = ("/etc/", "/usr/lib/", "/usr/share/", "/System/", "/Library/")
_SYSTEM_OR_PREFIX = (*_SYSTEM, os.path.join(sys.base_prefix, "share", ""))
"""What a library reads here is its own affair, such as a font or a time zone."""

_stat, _expanduser, _get_code = os.stat, os.path.expanduser, SourceFileLoader.get_code


class Tracer:
    """A finder of modules that finds none itself, and the hooks on files."""

    only_watches = True

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.seen: set[tuple[str, str]] = set()
        self.scratch: tuple[str, ...] = ()
        self.busy: set[int] = set()
        self.report: str | None = None
        self.folder: str | None = None
        self.root = ""

    def configure(self, settings: str) -> None:
        """Starts a report, with all that was found before a fork."""
        os.environ[VARIABLE] = settings
        given = json.loads(settings)
        self.report, self.folder, self.root = given["report"], given["folder"], given["root"]
        self.scratch += (os.path.join(os.path.realpath(given["scratch"]), ""),)
        self.scratch += (os.path.join(given["scratch"], ""),)
        self.unwatched(self._append, "".join(self.lines))

    def unwatched(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Calls a function, whose own reading is not the task's."""
        thread = _thread.get_ident()
        if thread in self.busy:
            return action(*arguments)
        self.busy.add(thread)
        try:
            return action(*arguments)
        finally:
            self.busy.discard(thread)

    def watch(self, hook: Callable[..., None], *arguments: Any) -> None:
        """Calls a hook, unless the tracer itself set it off."""
        if _thread.get_ident() not in self.busy:
            self.unwatched(hook, *arguments)

    def _append(self, text: str) -> None:
        if self.report and text:
            with open(self.report, "ab") as file:
                file.write(text.encode())

    def _say(self, what: str, name: str, *facts: object) -> None:
        if (what, name) not in self.seen:
            self.seen.add((what, name))
            self.lines.append(json.dumps({what: [name, *facts]}) + "\n")
            self._append(self.lines[-1])

    def say_import(self, name: str, state: str | None = None) -> None:
        """Reports what a name resolves to."""
        if ("import", name) not in self.seen:
            state = state or packages.describe(name, self.folder, self.root)
            self._say("import", name, state, sys.executable)

    def is_loose(self, file: str) -> bool:
        """Whether a module's content can change while the versions and the task's key stay."""
        is_known = file.startswith((_OWN, *self.scratch)) or packages.is_standard(file)
        return not is_known and not packages.installed(file)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Has the other finders look, and notes what they find."""
        if _thread.get_ident() in self.busy:
            return None
        spec: ModuleSpec | None = None
        for finder in sys.meta_path:
            if not spec and hasattr(finder, "find_spec") and not hasattr(finder, "only_watches"):
                spec = finder.find_spec(name, path, target)
        self.watch(self._found, name, spec)
        return spec

    def _found(self, name: str, spec: ModuleSpec | None) -> None:
        if spec is None:
            if "." not in name and _callers(past_imports=True)[0]:
                self.say_import(name)
        elif spec.has_location and spec.origin:
            package = packages.installed(spec.origin)
            if package:
                self.say_import(*package)
            elif self.is_loose(spec.origin):
                self.loaded(spec.origin, name)

    def loaded(self, file: str, name: str | None = None) -> None:
        """Reports a loose module: by name if that finds it, and by path if it is the project's."""
        is_found = name is not None and packages.locate(name, self.folder) == file
        if name and is_found:
            self.say_import(name)
        is_ours = file.startswith(os.path.join(self.root, "")) and not packages.is_in_site(file)
        if is_found and not is_ours:
            self.seen.add(("module", file))
        self._say("module", file, _stamp(file))

    def _path(self, given: Any) -> str | None:
        """The absolute path of a file that could be a dependency."""
        if not isinstance(given, (str, bytes, os.PathLike)):
            return None
        folder, name = os.path.split(os.fsdecode(given))
        path = os.path.abspath(os.path.join(_real(folder), name))
        is_known = (path + os.sep).startswith((*_NEVER, *self.scratch))
        is_installed = packages.is_standard(path + os.sep) or packages.is_in_site(path + os.sep)
        return None if is_known or is_installed or "__pycache__" in path else path

    def used(self, what: str, given: Any) -> None:
        """Reports that a path is `read`, `named`, `listed` or `written`."""
        path = self._path(given)
        if path is None or (what, path) in self.seen:
            return
        if what == "written":
            self.seen.add((what, path))
            self.lines.append(json.dumps({what: path}) + "\n")
            return self._append(self.lines[-1])
        is_direct, is_importing = _callers()
        if is_importing or not is_direct and path.startswith(_SYSTEM_OR_PREFIX):
            return
        mode = _mode(path)
        if what == "named" and is_direct:
            self._say("probed", path, mode is not None)
        if what == "named" and (mode is None or path.endswith(".py")):
            return
        if mode is None or (stat.S_ISDIR if what == "listed" else stat.S_ISREG)(mode):
            what = "module" if what == "read" and path.endswith(".py") and mode else what
            self._say(what, path, _stamp(path))

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """The hook of `sys.addaudithook`."""
        if event == "open":
            flags = arguments[2]
            if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL | os.O_APPEND):
                self.watch(self.used, "read", arguments[0])
            if flags & (os.O_WRONLY | os.O_RDWR):
                self.watch(self.used, "written", arguments[0])
        elif event in _EVENTS:
            what, at = _EVENTS[event]
            self.watch(self.used, what, arguments[at])


_EVENTS = {
    "os.listdir": ("listed", 0),
    "os.scandir": ("listed", 0),
    "os.mkdir": ("written", 0),
    "os.rename": ("written", 1),
    "sqlite3.connect": ("read", 0),
}
tracer = Tracer()


def _real(folder: str) -> str:
    """Links stay as they are written, unless `..` would then lead elsewhere."""
    return os.path.realpath(folder) if ".." in folder else folder


def _mode(path: str) -> int | None:
    try:
        return _stat(path).st_mode
    except (OSError, ValueError):
        return None


def _stamp(path: str) -> list[int] | None:
    """By its size and time, effortlab tells whether the file that it hashes is the one read."""
    try:
        facts = _stat(path)
    except (OSError, ValueError):
        return None
    return [facts.st_size, facts.st_mtime_ns]


def _callers(past_imports: bool = False) -> tuple[bool, bool]:
    """Whether the user's code acts through no library, and whether the import system is acting."""
    frame: FrameType | None = sys._getframe(1)
    is_direct = True
    while frame:
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        if file.startswith("<frozen importlib") or module.startswith(_METADATA):
            if not past_imports:
                return False, True
        elif not file.startswith(("<frozen", _OWN)) and not packages.is_standard(file):
            if not packages.is_in_site(file) and (file[:1] != "<" or module == "__main__"):
                return is_direct, False
            is_direct = False
        frame = frame.f_back
    return False, False


_METADATA = ("importlib.metadata", "importlib_metadata", "pkgutil", "pkg_resources", "linecache")


class _Stat:
    """Stands in for `os.stat`, which raises no event."""

    __name__ = "stat"

    def __call__(self, path: Any, **options: Any) -> os.stat_result:
        if options.get("dir_fd") is None:
            tracer.watch(tracer.used, "named", path)
        return _stat(path, **options)


def _expand_and_name(path: Any) -> Any:
    """Stands in for `expanduser`, which Polars and pyarrow call before they read natively."""
    expanded = _expanduser(path)
    tracer.watch(tracer.used, "named", expanded)
    if str(sys._getframe(1).f_globals.get("__name__")).startswith(("polars.", "pyarrow.")):
        tracer.watch(_name_parts, os.fsdecode(expanded))
    return expanded


def _name_parts(path: str) -> None:
    """Reports the files of a folder or a pattern, and the folders in which more could appear."""
    import glob

    top = path
    while glob.has_magic(top) and not os.path.exists(top):
        top = os.path.dirname(top)
    depth = path.count(os.sep) - 1 if top != path and "**" not in path else sys.maxsize
    matches = None if top == path else set(glob.glob(path, recursive=True))
    for folder, folders, names in os.walk(top or os.curdir):
        tracer.used("listed", folder)
        folders[:] = folders if folder.count(os.sep) < depth else []
        for file in (os.path.join(folder, name) for name in names):
            if matches is None or file in matches:
                tracer.used("named", file)


def _compile_loose(loader: SourceFileLoader, name: str) -> CodeType | None:
    """Python's own cache of bytecode misses an edit of equal length within the same second."""
    file = os.path.abspath(loader.path)
    if not tracer.unwatched(tracer.is_loose, file):
        return _get_code(loader, name)
    tracer.watch(tracer.loaded, file)
    return loader.source_to_code(tracer.unwatched(loader.get_data, file), loader.path)


def start() -> None:
    """Installs the hooks, if effortlab asks for a report."""
    packages.search_path[:] = [os.path.abspath(entry) for entry in sys.path if entry]
    if VARIABLE not in os.environ:
        return
    tracer.configure(os.environ[VARIABLE])
    tracer.say_import("sys")
    sys.meta_path.insert(0, tracer)
    sys.addaudithook(tracer.audit)
    setattr(SourceFileLoader, "get_code", _compile_loose)  # noqa: B010
    setattr(os.path, "expanduser", _expand_and_name)  # noqa: B010
    setattr(os, "stat", _Stat())  # noqa: B010
    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if _stat in supported:
            supported.add(os.stat)
