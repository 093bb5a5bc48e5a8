"""Finds and calls the `effortlab` program."""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import IO, Any

from effortlab._errors import EffortlabError, PipelineError, TaskError
from effortlab._progress import Progress

StrPath = str | os.PathLike[str]

_USAGE, _GATE, _INTERRUPTED = 2, 3, 130


def find_program() -> Path:
    """The program that was installed with this package, unless `EFFORTLAB_PROGRAM` names one."""
    if chosen := os.environ.get("EFFORTLAB_PROGRAM"):
        return Path(chosen).absolute()
    for distribution in metadata.distributions(name="effortlab"):
        for file in distribution.files or []:
            if file.name in ("effortlab", "effortlab.exe"):
                # `pip install --target` moves the program after it has recorded its place.
                for path in (file.locate(), Path(__file__).parents[1] / "bin" / file.name):
                    if Path(path).is_file():
                        return Path(path).resolve()
    raise EffortlabError(
        "the effortlab program is missing; install the package again, "
        "or set EFFORTLAB_PROGRAM to the program's path"
    )


def environment() -> dict[str, str]:
    """The variables, with this interpreter first on the path: a notebook's often is not on it."""
    path = [str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
    return {**os.environ, "PATH": os.pathsep.join(path)}


def to_json(value: object) -> str:
    """A setting as JSON, which may hold paths and NumPy's numbers and arrays."""

    def plain(item: Any) -> object:
        return item.tolist() if hasattr(item, "tolist") else os.fspath(item)

    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=plain)


def flags(**given: object) -> list[str]:
    """Keyword arguments as the flags of the same names."""
    words = []
    for name, value in given.items():
        flag = "--" + name.replace("_", "-")
        if name == "set" and isinstance(value, Mapping):
            words += [f"{flag}={param}={_to_yaml(item)}" for param, item in value.items()]
        elif value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words.append(f"{flag}={value}")
    return words


def file_argument(path: StrPath) -> str:
    """A path that cannot be taken for a flag."""
    name = os.fspath(path)
    return os.path.join(os.curdir, name) if name.startswith("-") else name


def _to_yaml(value: object) -> str:
    if isinstance(value, float) and math.isinf(value):
        return ".inf" if value > 0 else "-.inf"
    return to_json(value)


@dataclass(frozen=True)
class Program:
    """The program, with the working folder and variables of the moment at which this was made."""

    folder: Path = field(default_factory=Path.cwd)
    variables: Mapping[str, str] = field(default_factory=environment, repr=False)

    def call(self, arguments: Sequence[str], *, show: bool = False) -> bytes:
        """What it prints to standard output. With `show`, its progress and warnings appear."""
        progress = Progress(show)
        # It gets a session of its own, so that Ctrl-C reaches it once, from here.
        # It ends by itself if this process does.
        with (
            tempfile.TemporaryFile() as output,
            subprocess.Popen(
                [find_program(), "--events", *arguments],
                cwd=self.folder,
                env={**self.variables, "EFFORTLAB_CALLER": str(os.getpid())},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                start_new_session=True,
            ) as process,
        ):
            try:
                for line in process.stderr or ():
                    progress.read(line.decode(errors="replace").rstrip("\r\n"))
                process.wait()
            except BaseException:
                _stop(process)
                raise
            return _outcome(process.returncode, output, progress.errors)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """Lets it end its programs and jobs. Another Ctrl-C ends it at once."""
    try:
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
        else:
            process.send_signal(signal.SIGINT)
        process.communicate()
    finally:
        process.kill()


def _outcome(code: int, output: IO[bytes], errors: list[str]) -> bytes:
    if code in (0, _GATE):
        output.seek(0)
        return output.read()
    if code == _INTERRUPTED:
        raise KeyboardInterrupt
    message = "\n\n".join(errors).strip()
    kind = PipelineError if code == _USAGE else TaskError
    raise kind(message or f"effortlab ended with the exit status {code}")
