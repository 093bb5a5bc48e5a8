"""The messages between effortlab and a worker: a line of lengths, some JSON, and binary parts."""

import contextlib
import io
import json
import os
import select
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]
Reply = tuple[Message, list[bytes]]


class Refusal(Exception):
    """A mistake in how the pipeline or the user's code uses effortlab. It needs no traceback."""


class Channel:
    """The two pipes to effortlab."""

    def open(self, requests: int, replies: int) -> None:
        """Takes these file descriptors."""
        self._requests, self._replies = os.fdopen(requests, "rb"), os.fdopen(replies, "wb")

    def close(self) -> None:
        """Lets go of the pipes, as a fork must of its parent's."""
        self._requests.close()
        self._replies.close()

    def receive(self) -> Reply | None:
        """The next message, unless effortlab has finished with this worker."""
        lengths = self._requests.readline().split()
        parts = [self._requests.read(int(length)) for length in lengths]
        return (json.loads(parts[0]), parts[1:]) if parts else None

    def send(self, message: Message, parts: list[bytes]) -> None:
        """Sends a message, after all that was printed."""
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        parts = [json.dumps(message, allow_nan=False).encode(), *parts]
        lengths = " ".join(str(len(part)) for part in parts)
        self._replies.writelines([f"effortlab reply {lengths}\n".encode(), *parts])
        self._replies.flush()

    def ask(self, message: Message, parts: list[bytes]) -> Reply:
        """Puts a question to effortlab in the middle of a task."""
        with _one_question:
            self.send(message, parts)
            answer = self.receive()
        if answer is None:
            os._exit(1)
        return answer

    @contextlib.contextmanager
    def ending_with_the_run(self) -> Iterator[None]:
        """Ends this process group if effortlab is killed while no request is being read."""
        if sys.platform == "win32":
            yield
            return
        awake, wake = os.pipe()
        poll = select.poll()
        poll.register(self._requests, select.POLLHUP)
        poll.register(awake, select.POLLIN)

        def watch() -> None:
            if all(source != awake for source, _ in poll.poll()):
                os.killpg(0, signal.SIGKILL)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        own_threads.add(str(watcher.native_id))
        try:
            yield
        finally:
            os.write(wake, b".")
            watcher.join()
            os.close(wake)
            os.close(awake)


class Keyboard(io.TextIOBase):
    """Standard input under `effortlab debug`, whose lines effortlab reads from its own."""

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        return channel.ask({"input": None}, [])[1][0].decode(errors="replace")


channel = Channel()
own_threads: set[str] = set()
"""The ids of the watchers, which end before any fork."""
_one_question = threading.Lock()
