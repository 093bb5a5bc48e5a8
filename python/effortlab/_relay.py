"""Lets the program score with a model that lives in this process, such as a notebook's lambda.

The program starts `relay` as a `command` model, which passes each batch on to `hosting`, over a
local socket or pipe that only the holder of a random key can use.
"""

import contextlib
import json
import secrets
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from pathlib import Path

from effortlab._errors import TaskError
from effortlab._serve import announce, answer_all


def settings(file: str) -> dict[str, object]:
    """The `command` model whose host's address is in this file."""
    run = [sys.executable, "-c", "from effortlab._relay import relay; relay()", file]
    return {"type": "command", "run": run, "files": [file], "env": ["PYTHONPATH"]}


def relay() -> None:
    """The `command` model."""
    host = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    with Client(host["address"], authkey=host["key"].encode()) as connection:

        def forward(request: bytes) -> bytes:
            connection.send_bytes(request)
            return connection.recv_bytes()

        answer_all(forward, announce())


@contextlib.contextmanager
def hosting(reply_to: Callable[[bytes], bytes], file: Path) -> Iterator[None]:
    """Answers the relays that read `file`. The model's own exception is passed on."""
    key, done = secrets.token_hex(), threading.Event()
    listener = Listener(authkey=key.encode())
    failures: list[BaseException] = []

    def converse(receive: Callable[[], bytes], send: Callable[[bytes], None]) -> None:
        while True:
            request = receive()
            try:
                reply = reply_to(request)
            except BaseException as error:
                failures.append(error)
                return
            send(reply)

    def listen() -> None:
        with listener:
            while not done.is_set():
                with (
                    contextlib.suppress(EOFError, OSError, AuthenticationError),
                    listener.accept() as connection,
                ):
                    converse(connection.recv_bytes, connection.send_bytes)

    address = listener.address
    file.write_text(json.dumps({"address": address, "key": key}), encoding="utf-8")
    threading.Thread(target=listen, daemon=True).start()
    try:
        yield
    except TaskError:
        if failures:
            raise failures[0] from None
        raise
    finally:
        done.set()
        # A connection wakes the thread, unless it has ended already.
        with contextlib.suppress(OSError):
            Client(address).close()
