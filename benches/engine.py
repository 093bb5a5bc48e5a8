"""Times the runner itself beside ninja, Snakemake and DVC, on tasks that do next to nothing.

Every tool runs the same shell command for each task, two at a time where it can.
"""

import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import harness

# Keeps DVC from reporting its use or looking for updates.
QUIET = {"DVC_NO_ANALYTICS": "1", "DVC_TEST": "1"}


@dataclass
class Tool:
    """A runner, with a folder that holds its description of the tasks."""

    name: str
    folder: Path
    command: list[str]
    state: list[str]
    tasks: int

    def time(self) -> float:
        """Runs it once, as a whole process."""
        start = time.perf_counter()
        subprocess.run(
            self.command,
            cwd=self.folder,
            env=os.environ | QUIET,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            check=True,
        )
        return time.perf_counter() - start

    def cold(self, repeats: int) -> float:
        """The median time from nothing. Its results must be the numbers of the tasks."""
        times = []
        for _ in range(repeats):
            subprocess.run(["rm", "-rf", *self.state], cwd=self.folder, check=True)
            times.append(self.time())
        assert sorted(self.results()) == list(range(1, self.tasks + 1)), self.name
        return statistics.median(times)

    def idle(self, repeats: int) -> float:
        """The median time with nothing to do. No result may be written again."""
        before = self.written()
        seconds = statistics.median(self.time() for _ in range(repeats))
        assert before and self.written() == before, self.name
        return seconds

    def written(self) -> dict[Path, int]:
        """When each result was last written."""
        files = [*self.folder.glob("out/*.csv"), *self.folder.glob("cache/v1/records/*/*")]
        return {path: path.stat().st_mtime_ns for path in files}

    def results(self) -> list[int]:
        """The number that each task wrote."""
        if self.name != "effortlab":
            return [int(path.read_text().split()[1]) for path in self.folder.glob("out/*.csv")]
        shown = harness.effortlab(self.folder, "show", "pipeline.yaml", "step", "--json")
        return [row["n"] for row in json.loads(shown.stdout)]


def script(number: str, file: str) -> str:
    """What a task does."""
    return f"(echo n; echo {number}) > {file}"


@contextmanager
def tools(tasks: int) -> Iterator[list[Tool]]:
    """effortlab, ninja, Snakemake and DVC, each with this many tasks."""
    numbers = range(1, tasks + 1)
    step = {
        "kind": "command",
        "matrix": {"i": {"from": 1, "to": tasks, "step": 1}},
        "run": ["/bin/sh", "-c", script("${i}", "out.csv")],
        "outputs": {"out": "table"},
    }
    each = {"cmd": script("${item}", "out/${item}.csv"), "outs": ["out/${item}.csv"]}
    files = {
        "ninja/build.ninja": f"rule step\n  command = {script('$i', '$out')}\n"
        + "".join(f"build out/{i}.csv: step\n  i = {i}\n" for i in numbers),
        "snakemake/Snakefile": (
            f"rule all:\n  input: expand('out/{{i}}.csv', i={numbers})\n"
            f"rule step:\n  output: 'out/{{i}}.csv'\n"
            f"  shell: '{script('{wildcards.i}', '{output}')}'\n"
        ),
        "dvc/dvc.yaml": json.dumps({"stages": {"step": {"foreach": list(numbers), "do": each}}}),
        "dvc/.dvc/config": "[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n",
        "dvc/out/.keep": "",
    }
    with harness.project({"step": step}) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        yield [
            Tool("effortlab", folder, [str(harness.BINARY), "run", "-j2"], ["cache"], tasks),
            Tool("ninja", folder / "ninja", ["ninja", "-j2"], ["out", ".ninja_log"], tasks),
            Tool(
                "Snakemake",
                folder / "snakemake",
                ["snakemake", "-c2"],
                ["out", ".snakemake"],
                tasks,
            ),
            Tool("DVC", folder / "dvc", ["dvc", "repro"], ["dvc.lock"], tasks),
        ]


def small() -> None:
    """200 tasks, cold and with nothing to do."""
    with tools(200) as (ours, ninja, snakemake, _):
        cold = ours.cold(9)
        harness.compare("200 `command` tasks, cold", cold, "ninja", ninja.cold(9), 1 / 2)
        harness.compare("200 `command` tasks, cold", cold, "Snakemake", snakemake.cold(1), 10)
        idle = ours.idle(51)
        harness.compare("nothing to do, 200 tasks", idle, "ninja", ninja.idle(51), 1 / 3)
        harness.compare("nothing to do, 200 tasks", idle, "Snakemake", snakemake.idle(3), 100)


def large() -> None:
    """10,000 tasks with nothing to do."""
    with tools(10_000) as (ours, ninja, *_):
        ours.cold(1)
        ninja.cold(1)
        work = "nothing to do, 10,000 tasks"
        harness.compare(work, ours.idle(15), "ninja", ninja.idle(15), 1 / 2)


def dvc() -> None:
    """200 tasks beside DVC, which takes minutes."""
    with tools(200) as (ours, *_, peer):
        harness.compare("200 `command` tasks, cold", ours.cold(9), "DVC", peer.cold(1), 1)
        harness.compare("nothing to do, 200 tasks", ours.idle(51), "DVC", peer.idle(1), 1)


if __name__ == "__main__":
    if not shutil.which("ninja"):
        raise SystemExit("this needs ninja, which Debian calls ninja-build")
    harness.main(small, large, dvc)
