"""What the benchmarks share: running a process under measurement, and printing results."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("EFFORTLAB_BINARY", ROOT / "target" / "release" / "effortlab"))


class Skipped(Exception):
    """A part lacks its data."""


@dataclass
class Measured:
    """A finished process: its wall and CPU time, its peak memory and what it printed."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    stdout: bytes

    def tasks(self, stage: str) -> list[dict[str, Any]]:
        """One stage's tasks, from `run --json`. Each has its own computing time as `seconds`."""
        return [task for task in json.loads(self.stdout)["tasks"] if task["stage"] == stage]


def measure(
    command: Sequence[str | Path], folder: Path, variables: Mapping[str, str] | None = None
) -> Measured:
    """Runs a command to its end, which must be a success."""
    # A direct child would be charged with this process's own peak memory.
    timer = shutil.which("time") or sys.exit("the benchmarks need GNU time on the PATH")
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        process = subprocess.run(
            [timer, "--format=%U %S %M", f"--output={usage.name}", *command],
            cwd=folder,
            env={**os.environ, **(variables or {})},
            capture_output=True,
            check=False,
        )
        seconds = time.perf_counter() - start
        if process.returncode != 0:
            sys.exit(f"{command} failed:\n{process.stderr.decode(errors='replace')}")
        user, system, kilobytes = map(float, usage.read().split())
    return Measured(seconds, user + system, kilobytes * 1024 / 1e6, process.stdout)


def effortlab(
    folder: Path, *arguments: str, variables: Mapping[str, str] | None = None
) -> Measured:
    """Runs the optimised binary in a project's folder."""
    return measure([BINARY, *arguments], folder, variables)


def quickest(run: Callable[[], Measured], patience: float = 10) -> Measured:
    """The quickest of three runs, or one that takes over `patience` seconds."""
    first = run()
    more = [run() for _ in range(2 if first.seconds < patience else 0)]
    return min([first, *more], key=lambda took: took.seconds)


def cold(folder: Path) -> Measured:
    """The whole pipeline with an empty cache, at its quickest."""

    def run() -> Measured:
        shutil.rmtree(folder / "cache", ignore_errors=True)
        return effortlab(folder, "run", "--json")

    return quickest(run)


def show(folder: Path, output: str) -> pa.Table:
    """One output of a project's pipeline."""
    shown = effortlab(folder, "show", "pipeline.yaml", output, "--format", "parquet")
    return pq.read_table(pa.BufferReader(shown.stdout))


@contextmanager
def project(stages: Mapping[str, object], **more: object) -> Iterator[Path]:
    """A scratch project whose `pipeline.yaml` has these stages."""
    with tempfile.TemporaryDirectory(prefix="effortlab-bench-") as name:
        folder = Path(name)
        (folder / "effortlab.yaml").write_text("offline: true\n")
        (folder / "pipeline.yaml").write_text(json.dumps({"version": 1, "stages": stages, **more}))
        yield folder


def duration(seconds: float) -> str:
    """Three digits, in the unit that suits."""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def row(*cells: object) -> None:
    """Prints one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare(work: str, ours: float, peer: str, theirs: float, target: float) -> None:
    """Prints our time beside a peer's. `target` is the least speed-up that we aim at."""
    ratio = theirs / ours
    verdict = "met" if ratio >= target else "missed"
    speed_up = f"{ratio:.0f}×" if ratio >= 100 else f"{ratio:.3g}×"
    row(work, duration(ours), f"{peer} {duration(theirs)}", speed_up, f"{target:.3g}×: {verdict}")


def two_cores(work: str, timed: Callable[[int], float], rounds: int = 5) -> None:
    """Prints the gain from a second core; `timed` takes the number of jobs.

    A virtual machine's two cores may be one core's two threads. So beside the gain stands the most
    that the machine allowed, which is what two separate one-core runs at once achieve.
    """
    ones, twos, pairs = [], [], []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(rounds):
            ones.append(timed(1))
            twos.append(timed(2))
            pairs.append(max(pool.map(timed, [1, 1])))
    one = min(ones)
    compare(
        f"{work} (the machine allows {2 * one / min(pairs):.2f}×)", min(twos), "one core", one, 1.8
    )


def at_most(work: str, megabytes: float, target: float) -> None:
    """Prints a peak memory beside the most that we aim at."""
    verdict = "met" if megabytes <= target else "missed"
    row(work, f"{megabytes:.0f} MB", "", "", f"{target:.0f} MB: {verdict}")


def main(*parts: Callable[[], None]) -> None:
    """Runs the parts named on the command line, or all."""
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        if name not in by_name:
            sys.exit(f"there is no part `{name}`; choose among {', '.join(by_name)}")
        try:
            by_name[name]()
        except Skipped as reason:
            print(f"`{name}` was skipped: {reason}", file=sys.stderr)
