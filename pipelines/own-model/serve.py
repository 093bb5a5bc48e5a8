"""Answers effortlab's batches from one process. Copy it beside your own scorer."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def serve(predict: Callable[[pd.DataFrame], npt.ArrayLike]) -> None:
    """Calls `predict` on each batch of people, until effortlab has no more."""
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    replies.write(b"effortlab ready\n")
    replies.flush()
    if Path("people.parquet").exists():  # The first launch, which would otherwise need a second.
        pq.write_table(
            pa.table({"score": predict(pd.read_parquet("people.parquet"))}), "scores.parquet"
        )
    while length := requests.readline():
        people = pa.ipc.open_stream(requests.read(int(length))).read_pandas()
        scores, sink = pa.table({"score": predict(people)}), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, scores.schema) as writer:
            writer.write_table(scores)
        reply = sink.getvalue().to_pybytes()
        replies.write(b"effortlab reply %d\n%s" % (len(reply), reply))
        replies.flush()
