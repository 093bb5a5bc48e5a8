"""Compares the shipped pipelines' digests across thread counts and processors.

Usage: same_bits.py BINARY. It needs `qemu-x86_64`, whose Haswell has AVX2 and no AVX-512.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PIPELINES = Path(__file__).resolve().parent.parent / "pipelines"
EMULATED = ["qemu-x86_64", "-cpu", "Haswell"]
# Emulation is a hundred times slower, so the papers run on their small profile.
CASES = [
    ["quickstart.yaml"],
    ["heidari-2019.yaml", "--profile", "smoke"],
    ["chakar-2024.yaml", "--profile", "smoke"],
    ["chakar-2024-overfitting.yaml", "--profile", "smoke"],
    ["hardt-2016.yaml"],
    ["liu-2018.yaml"],
    ["damour-2020.yaml", "--profile", "smoke"],
    ["long-run.yaml", "--profile", "smoke"],
    ["improvability-and-segregation.yaml", "--profile", "smoke"],
]


def digests(prefix, arguments, jobs):
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--jobs", str(jobs), "--cache", f"{folder}/cache", "--out", f"{folder}/out"]
        command = [*prefix, Path(sys.argv[1]).resolve(), "run", "--json", *flags, *arguments]
        process = subprocess.run(command, cwd=PIPELINES, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    tasks = json.loads(process.stdout)["tasks"]
    assert not [task for task in tasks if task["status"] == "skipped"], "some data is missing"
    return {f"{task['stage']} {task['axes']}": task["outputs"] for task in tasks}


def main():
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        print("this processor has no AVX-512, so only the lock files cover that path")
    for arguments in CASES:
        start = time.monotonic()
        expected = digests([], arguments, 1)
        for prefix, jobs in [([], 2), ([], 8), (EMULATED, 3)]:
            found = digests(prefix, arguments, jobs)
            differing = [task for task in expected if found[task] != expected[task]]
            assert not differing, f"{prefix} {arguments} --jobs {jobs} differs: {differing}"
        seconds = time.monotonic() - start
        print(f"{arguments[0]}: {len(expected)} tasks give the same bits ({seconds:.0f} s)")


if __name__ == "__main__":
    main()
