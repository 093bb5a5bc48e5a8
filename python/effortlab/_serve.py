"""A scorer's side of the protocol by which effortlab sends it batches of people."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from effortlab._frames import Frame, convert, prefer_pandas, select
from effortlab._scores import input_names, score


def serve(predict: Any, *, like: Frame | None = None) -> None:
    """Scores each batch that effortlab sends to a `command` model, until it has no more.

    `predict` is a scikit-learn estimator, or a function that gives a number for each row of a
    frame. A row's score must not depend on the other rows.

    A batch is a pandas frame, or a pyarrow table where pandas is not installed. Given a frame as
    `like`, it is one of that library, with that frame's columns and types if it has any.
    """
    send = announce()
    # The first launch only finds out what kind of program this is. Scoring now saves another.
    if Path("people.parquet").exists():
        pq.write_table(_scores(predict, like, pq.read_table("people.parquet")), "scores.parquet")
    answer_all(lambda request: answer(predict, like, request), send)


def announce() -> Callable[[bytes], None]:
    """Says that this program keeps running, and gives the function that sends a reply.

    From here on, whatever else is printed goes to standard error, also by compiled code.
    """
    sys.stdout.flush()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    replies.write(b"\neffortlab ready\n")
    replies.flush()

    def send(reply: bytes) -> None:
        replies.write(b"effortlab reply %d\n%s" % (len(reply), reply))
        replies.flush()

    return send


def answer_all(reply_to: Callable[[bytes], bytes], send: Callable[[bytes], None]) -> None:
    """Replies to each request on standard input."""
    while length := sys.stdin.buffer.readline():
        send(reply_to(sys.stdin.buffer.read(int(length))))


def answer(predict: Any, like: Frame | None, request: bytes) -> bytes:
    """The scores of one batch. Both are Arrow IPC streams."""
    scores = _scores(predict, like, pa.ipc.open_stream(request).read_all())
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, scores.schema) as writer:
        writer.write_table(scores)
    return bytes(sink.getvalue())


def _scores(predict: Any, like: Frame | None, batch: pa.Table) -> pa.Table:
    people = prefer_pandas(batch) if like is None else convert(batch, like)
    if (like is None or len(like.columns) == 0) and (
        names := input_names(predict, batch.column_names)
    ):
        people = select(people, names)
    return pa.table({"score": score(predict, people)})
