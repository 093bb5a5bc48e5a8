"""Pushes and pulls 2,000 small results beside DVC, on one MinIO, directly and through a delay."""

import asyncio
import hashlib
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import harness

RESULTS = 2000
KEYS = {"AWS_ACCESS_KEY_ID": "bench-key", "AWS_SECRET_ACCESS_KEY": "secret-of-the-bench"}
QUIET = {"DVC_NO_ANALYTICS": "1", "DVC_TEST": "1", "AWS_EC2_METADATA_DISABLED": "true"}
FOLDERS = count()


async def relay(port: int, target: int, delay: float) -> None:
    """Passes connections on, and holds back whatever a client sends for `delay` seconds."""

    async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter, wait: float) -> None:
        loop = asyncio.get_running_loop()
        try:
            while data := await source.read(1 << 16):
                loop.call_later(wait, sink.write, data)
        except ConnectionError:
            pass
        loop.call_later(wait, sink.close)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", target)
        await asyncio.gather(copy(reader, requests, delay), copy(answers, writer, 0))

    await (await asyncio.start_server(serve, "127.0.0.1", port, backlog=1024)).serve_forever()


@contextmanager
def server(command: list[str], variables: dict[str, str]) -> Iterator[int]:
    """Runs a command with a free port in place of PORT, and gives the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    command = [word.replace("PORT", str(port)) for word in command]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL) as child:
        try:
            time.sleep(4)
            yield port
        finally:
            child.kill()


@contextmanager
def bucket(delay: float) -> Iterator[dict[str, str]]:
    """The variables that lead to a new MinIO with the bucket `lab`."""
    variables = {
        "MINIO_ROOT_USER": KEYS["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": KEYS["AWS_SECRET_ACCESS_KEY"],
        **dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off"),
    }
    with tempfile.TemporaryDirectory() as data:
        Path(data, "lab").mkdir()
        minio = ["minio", "server", "--quiet", "--address", "127.0.0.1:PORT", data]
        with (
            server(minio, variables) as direct,
            server([sys.executable, __file__, "PORT", str(direct), str(delay)], {}) as delayed,
        ):
            endpoint = f"http://127.0.0.1:{delayed if delay else direct}"
            yield KEYS | QUIET | {"AWS_ENDPOINT_URL": endpoint}


def ours(variables: dict[str, str]) -> list[float]:
    """The seconds of a push to an empty remote, and of a pull into an empty cache."""
    step = {
        "kind": "command",
        "matrix": {"i": {"from": 1, "to": RESULTS, "step": 1}},
        "run": ["/bin/sh", "-c", "(echo n; echo ${i}) > out.csv"],
        "outputs": {"out": "table"},
        "share": True,
    }
    variables = variables | {"EFFORTLAB_REMOTE": f"s3://lab/{next(FOLDERS)}"}
    with harness.project({"step": step}) as folder:
        harness.effortlab(folder, "run")
        push = harness.effortlab(folder, "cache", "push", variables=variables)
        shutil.rmtree(folder / "cache")
        pull = harness.effortlab(folder, "cache", "pull", "--json", variables=variables)
        assert len(json.loads(pull.stdout)["moved"]) == RESULTS
        assert sorted(harness.show(folder, "step")["n"].to_pylist()) == [*range(1, RESULTS + 1)]
    return [push.seconds, pull.seconds]


def as_if_run(numbers: list[int]) -> dict[str, str]:
    """The lock, the cache and the run cache of DVC's stages, which are slow to run."""
    files, stages = {}, {}
    for number in numbers:
        path, text = f"out/{number}.csv", f"n\n{number}\n"
        digest = hashlib.md5(text.encode()).hexdigest()
        files[f".dvc/cache/files/md5/{digest[:2]}/{digest[2:]}"] = text
        out = {"path": path, "hash": "md5", "md5": digest, "size": len(text)}
        stages[f"step@{number}"] = {"cmd": f"(echo n; echo {number}) > {path}", "outs": [out]}
        key = hashlib.sha256(path.encode()).hexdigest()
        files[f".dvc/cache/runs/{key[:2]}/{key}/{key}"] = json.dumps(stages[f"step@{number}"])
    return files | {"dvc.lock": json.dumps({"schema": "2.0", "stages": stages})}


def dvc(variables: dict[str, str], *flags: str, as_stages: bool = True) -> list[float]:
    """The same for as many stages' outputs, or for one folder of as many files."""
    numbers = list(range(1, RESULTS + 1))
    each = {"cmd": "(echo n; echo ${item}) > out/${item}.csv", "outs": ["out/${item}.csv"]}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {
            ".dvc/config": "[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n"
            f"remote = lab\nsite_cache_dir = {folder}/site\n['remote \"lab\"']\n"
            f"url = s3://lab/{next(FOLDERS)}\nendpointurl = {variables['AWS_ENDPOINT_URL']}\n",
            **{f"out/{number}.csv": f"n\n{number}\n" for number in numbers},
        }
        if as_stages:
            files["dvc.yaml"] = json.dumps({"stages": {"step": {"foreach": numbers, "do": each}}})
            files |= as_if_run(numbers)
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        if not as_stages:
            harness.measure(["dvc", "add", "out"], folder, QUIET)
        push = harness.measure(["dvc", "push", *flags], folder, variables)
        for state in (".dvc/cache", "site"):
            shutil.rmtree(folder / state)
        # `fetch` fills the cache, as our `pull` does. `dvc pull` would also check the files out.
        pull = harness.measure(["dvc", "fetch", *flags], folder, variables)
        assert not flags or len(list(folder.glob(".dvc/cache/runs/*/*/*"))) == RESULTS
        assert len(list(folder.glob(".dvc/cache/files/md5/*/*"))) >= RESULTS
    return [push.seconds, pull.seconds]


def compare(delay: float) -> None:
    """Prints medians of three rounds, and one round with the run cache, which takes minutes."""
    with bucket(delay) as variables:
        own = [ours(variables) for _ in range(3)]
        peers = {
            "DVC, one folder": [dvc(variables, as_stages=False) for _ in range(3)],
            "DVC, stages": [dvc(variables) for _ in range(3)],
            "DVC, stages and run cache": [dvc(variables, "--run-cache")],
        }
    for at, work in enumerate(["push", "pull"]):
        for peer, rounds in peers.items():
            mine, theirs = (statistics.median(one[at] for one in each) for each in (own, rounds))
            harness.compare(f"{work}, {delay * 1000:.0f} ms added", mine, peer, theirs, 5)


def direct() -> None:
    """Over the loopback address."""
    compare(0)


def delayed() -> None:
    """With 30 ms added to each request."""
    compare(0.03)


if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1].isdigit():
        asyncio.run(relay(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
    harness.main(direct, delayed)
