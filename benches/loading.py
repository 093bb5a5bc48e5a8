"""Times loading a large CSV file into the store, beside pyarrow turning it into Parquet."""

import shutil
import sys
from pathlib import Path

import harness
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

SIZE = 10**9
BLOCK_ROWS = 200_000
PEER = """
import pyarrow.csv, pyarrow.parquet
pyarrow.parquet.write_table(pyarrow.csv.read_csv("people.csv"), "people.parquet")
"""


def block(random: np.random.Generator) -> pa.Table:
    """Made-up rows: eight measurements, eight whole numbers and four categories."""
    words = pa.array(["clerk", "driver", "engineer", "farmer", "nurse", "teacher, retired"])
    numbers = {f"x{k}": random.normal(50, 20, BLOCK_ROWS).round(4) for k in range(8)}
    counts = {f"n{k}": random.integers(0, 10 ** (1 + k % 5), BLOCK_ROWS) for k in range(8)}
    texts = {f"c{k}": words.take(random.integers(0, len(words), BLOCK_ROWS)) for k in range(4)}
    return pa.table({**numbers, **counts, **texts})


def write(path: Path) -> None:
    """Writes blocks until the file has its size."""
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        while file.tell() < SIZE:
            header = pyarrow.csv.WriteOptions(include_header=file.tell() == 0)
            pyarrow.csv.write_csv(block(random), file, header)


def csv() -> None:
    """Whole processes on all cores, each at its quickest of three, with the file in memory."""
    with harness.project({"table": {"kind": "load", "path": "people.csv"}}) as folder:
        write(folder / "people.csv")
        ours, theirs = [], []
        for _ in range(3):
            shutil.rmtree(folder / "cache", ignore_errors=True)
            ours.append(harness.effortlab(folder, "run"))
            theirs.append(harness.measure([sys.executable, "-c", PEER], folder))
        expected, found = pq.read_table(folder / "people.parquet"), harness.show(folder, "table")
        assert found.cast(expected.schema).equals(expected)
    best, peer = (min(runs, key=lambda run: run.seconds) for runs in (ours, theirs))
    harness.compare("load a 1 GB CSV file", best.seconds, "pyarrow", peer.seconds, 0.7)
    harness.row(
        "the same, peak memory",
        f"{best.megabytes:.0f} MB",
        f"pyarrow {peer.megabytes:.0f} MB",
        "",
        "",
    )


if __name__ == "__main__":
    harness.main(csv)
