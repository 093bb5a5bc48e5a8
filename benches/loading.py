"""Times loading each format into the store, beside pyarrow or pandas turning it into Parquet."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import harness
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq

SIZE = 10**9
BLOCK_ROWS = 200_000
# The default levels would take minutes to write.
LEVELS = {"gzip": 4, "brotli": 4}
# Each reads the file, and `beside` adds the writing.
READERS = {
    "csv": "import pyarrow.csv; table = pyarrow.csv.read_csv(file)",
    "parquet": "table = pyarrow.parquet.read_table(file)",
    "arrow": "import pyarrow.feather; table = pyarrow.feather.read_table(file)",
    "xlsx": "import pandas; table = pyarrow.table(pandas.read_excel(file))",
}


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


def beside(work: str, ending: str, save: Callable[[Path], object], target: float) -> None:
    """Whole processes on all cores, each at its quickest of three, with the file in memory."""
    file = f"people.{ending}"
    script = f"import pyarrow.parquet; file = {file!r}; {READERS[ending]}\n"
    script += "pyarrow.parquet.write_table(table, 'peer.parquet')"
    with harness.project({"table": {"kind": "load", "path": file}}) as folder:
        save(folder / file)
        ours, theirs = [], []
        for _ in range(3):
            shutil.rmtree(folder / "cache", ignore_errors=True)
            ours.append(harness.effortlab(folder, "run"))
            theirs.append(harness.measure([sys.executable, "-c", script], folder))
        expected, found = pq.read_table(folder / "peer.parquet"), harness.show(folder, "table")
        assert found.cast(expected.schema).equals(expected)
    best, peer = (min(runs, key=lambda run: run.seconds) for runs in (ours, theirs))
    work += f" ({best.megabytes:.0f} MB; the peer {peer.megabytes:.0f} MB)"
    name = "pandas" if ending == "xlsx" else "pyarrow"
    harness.compare(work, best.seconds, name, peer.seconds, target)


def csv() -> None:
    """A file of 1 GB."""
    beside("a 1 GB CSV file", "csv", write, 0.7)


def columnar() -> None:
    """2,000,000 rows, under each codec."""
    random = np.random.default_rng(0)
    table = pa.concat_tables(block(random) for _ in range(10))
    for codec in ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]:
        save = partial(
            pq.write_table, table, compression=codec, compression_level=LEVELS.get(codec)
        )
        beside(f"Parquet, {codec}", "parquet", save, 0.7)
    for codec in ["uncompressed", "lz4", "zstd"]:
        save = partial(pyarrow.feather.write_feather, table, compression=codec)
        beside(f"Arrow IPC, {codec}", "arrow", save, 0.7)


def xlsx() -> None:
    """20,000 rows, beside pandas with its default reader, openpyxl."""
    frame = block(np.random.default_rng(0)).slice(0, 20_000).to_pandas()
    beside("xlsx", "xlsx", partial(frame.to_excel, index=False), 3)


if __name__ == "__main__":
    harness.main(csv, columnar, xlsx)
