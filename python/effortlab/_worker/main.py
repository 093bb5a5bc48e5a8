"""A worker's loop: it answers requests until effortlab closes its input."""

import contextlib
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import TracebackType

from effortlab._worker import forking, loading, models, stages
from effortlab._worker.channel import Message, Refusal, Reply, channel

_PACKAGE = str(Path(__file__).parents[1])
_HANDLERS: dict[str, Callable[[Message, list[bytes]], tuple[object, list[bytes]]]] = {
    "preload": forking.preload,
    "can_fork": forking.can_fork,
    "enter": loading.enter,
    "call": stages.call,
    "fit": models.fit,
    "pickle": models.pickle,
    "load": models.load,
    "score": models.score,
}


def main() -> None:
    """Moves the pipes away from the standard streams, where the user's code would disturb them."""
    channel.open(os.dup(0), os.dup(1))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    while received := channel.receive():
        request, parts = received
        if request["do"] == "fork":
            forking.fork(request)
        else:
            with channel.ending_with_the_run():
                reply = _answer(request, parts)
            channel.send(*reply)
    _exit()


def _answer(request: Message, parts: list[bytes]) -> Reply:
    try:
        result, parts = _HANDLERS[request["do"]](request, parts)
        return {"done": result}, parts
    except Refusal as refusal:
        return {"failed": str(refusal)}, []
    except BaseException as error:
        return {"failed": loading.tracer.unwatched(_explain, error)}, []


def _explain(error: BaseException) -> str:
    """Logs the whole traceback, and gives the error with the user's own frames."""
    traceback.print_exception(error)
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if not frame.filename.startswith((_PACKAGE, "<frozen"))]
    own = [frame for frame in outside if not loading.is_library(frame.filename)]
    said = traceback.format_exception_only(error)
    # A syntax error has its place before its message.
    said = said[-1:] + said[:-1] if isinstance(error, SyntaxError) else said
    lines = said + traceback.format_list((own or outside[-1:])[-8:])
    if isinstance(error, FileNotFoundError) and not os.path.isabs(str(error.filename or "")):
        lines.append("A task has a folder of its own. List the file under `files`, ")
        lines.append("or open it as `Path(__file__).parent / NAME`.")
    if loading.task.is_debugged and type(error).__name__ != "BdbQuit":
        _post_mortem(error.__traceback__)
    return "".join(lines).rstrip().replace(os.path.join(loading.task.base, ""), "")


def _post_mortem(first: TracebackType | None) -> None:
    """Opens the debugger on the user's own line, and not inside the library that it called."""
    import pdb

    step, last = first, None
    while step:
        file = step.tb_frame.f_code.co_filename
        last = last if file.startswith(_PACKAGE) or loading.is_library(file) else step
        step = step.tb_next
    if last:
        last.tb_next = None
    pdb.post_mortem(first)


def _exit() -> None:
    """Ends as a process of `multiprocessing` does. A whole shutdown outlasts most tasks."""
    forking.late_imports.tell()
    for module, function in (
        ("threading", "_shutdown"),
        ("multiprocessing.util", "_exit_function"),
    ):
        with contextlib.suppress(Exception):
            getattr(sys.modules[module], function)()
    for child in list(forking.children):
        forking.reap(child)
    os._exit(0)
