"""Says what an import resolves to, in words that are the same on a teammate's machine.

The tracer records these words, and `answer` finds them again before a result is reused.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

ABSENT = "absent"
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

search_path: list[str] = []
"""`sys.path` before any script changed it."""

_versions: dict[tuple[str, str], str | None] = {}


def is_in_site(file: str) -> bool:
    """Whether a file lies where packages are installed."""
    return any(os.sep + site + os.sep in file for site in ("site-packages", "dist-packages"))


def is_standard(file: str) -> bool:
    """Whether a file belongs to the interpreter."""
    extensions = os.path.join(sys.base_prefix, "DLLs", "")
    return file.startswith((STANDARD_LIBRARY, extensions)) and not is_in_site(file)


def installed(file: str) -> tuple[str, str] | None:
    """The top-level package that holds a file and its version, if an installer put it there."""
    sites = [entry for entry in search_path if file.startswith(entry + os.sep)]
    if not sites or is_standard(file):
        return None
    site = max(sites, key=len)
    package = file[len(site) + 1 :].split(os.sep)[0].split(".")[0]
    if (site, package) not in _versions:
        _versions[site, package] = _version(site, package)
    version = _versions[site, package]
    return None if version is None else (package, version)


def _version(site: str, package: str) -> str | None:
    """The versions of the distributions that own a package. `importlib.metadata` takes too long."""
    names = sorted(os.listdir(site)) if os.path.isdir(site) else []
    infos = [name for name in names if name.endswith((".dist-info", ".egg-info"))]
    infos = [name for name in infos if "-" in name.rpartition(".")[0]]
    owners = [info for info in infos if info.split("-")[0].lower() == package.lower()]
    owners = owners or [info for info in infos if _owns(os.path.join(site, info), package)]
    versions = []
    for info in owners:
        folder = os.path.join(site, info)
        versions.append(info.rpartition(".")[0].split("-")[1])
        # What was installed from a folder or from git may change under one version.
        if _read(folder, "direct_url.json") and not _read(folder, "INSTALLER").startswith(b"conda"):
            rows = _read(folder, "RECORD").splitlines()
            own = [row for row in rows if row.startswith(_prefixes(package)) and b".pyc" not in row]
            versions[-1] += "+" + _hash(b"\n".join(sorted(own)))[:12]
    return ", ".join(versions) or None


def _prefixes(package: str) -> tuple[bytes, bytes]:
    return os.fsencode(package + "/"), os.fsencode(package + ".")


def _owns(info: str, package: str) -> bool:
    record = b"\n" + _read(info, "RECORD")
    if len(record) == 1:
        return os.fsencode(package) in _read(info, "top_level.txt").split()
    return any(b"\n" + prefix in record for prefix in _prefixes(package))


def _read(*path: str) -> bytes:
    try:
        with open(os.path.join(*path), "rb") as file:
            return file.read()
    except OSError:
        return b""


def _hash(content: bytes) -> str:
    import hashlib

    return hashlib.sha256(content).hexdigest()


def file_of(spec: ModuleSpec | None) -> str | None:
    """A module's file, or a namespace package's first folder."""
    if spec is None:
        return None
    return spec.origin if spec.has_location else next(iter(_folders(spec)), None)


def _folders(spec: ModuleSpec) -> list[str]:
    return list(spec.submodule_search_locations or [])


def locate(name: str, folder: str | None) -> str | None:
    """The file that `import name` would load from a script in `folder`. Nothing is imported."""
    top, *rest = name.split(".")
    spec = None
    for finder in sys.meta_path:
        if spec is None and hasattr(finder, "find_spec") and not hasattr(finder, "only_watches"):
            path = [folder, *search_path] if folder else search_path
            spec = finder.find_spec(top, path if finder is PathFinder else None)
    for part in rest:
        spec = spec and PathFinder.find_spec(part, _folders(spec))
    return file_of(spec)


def describe(name: str, folder: str | None, root: str) -> str:
    """A package's version, a module's place in the project, or another module's hash."""
    if name == "sys":
        return ".".join(map(str, sys.version_info[:3])) + " (" + sys.implementation.name + ")"
    if name == "sys.executable":
        return sys.executable
    file = locate(name, folder)
    if file is None:
        return ABSENT
    package = installed(file)
    if package:
        return package[1]
    if file.startswith(os.path.join(root, "")) and not is_in_site(file):
        return os.path.relpath(file, root).replace(os.sep, "/")
    return _hash(_read(file))


def answer() -> None:
    """Prints the description of each name in the command's arguments."""
    import json

    root, folder, *names = sys.argv[1:]
    print("\n" + json.dumps([describe(name, folder or None, root) for name in names]))
