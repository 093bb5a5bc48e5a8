"""The `python` kind and dynamics: arguments, outputs, workers and failures."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from projects import PEOPLE, applicants, call, encoded, evaluate, ran, run, train, value, write
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import effortlab

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def test_inputs_arrive_as_annotated_and_every_format_comes_back():
    rows, _ = applicants()
    code = """
    import polars as pl
    import pyarrow as pa
    from matplotlib import pyplot

    class Note:
        text = "kept"

    def first(rows, same: pl.DataFrame, again: pa.Table, top):
        figure, axes = pyplot.subplots()
        axes.hist(rows.income)
        return {
            "means": rows.groupby("sex").income.mean(),
            "richest": same.top_k(top, by="income"),
            "size": again.num_rows,
            "note": Note(),
            "picture": figure,
            "texts": {"a/b.txt": "hello"},
        }

    def second(note, texts, picture, model, richest):
        assert (note.text, (texts / "a/b.txt").read_text()) == ("kept", "hello")
        assert sorted(file.suffix for file in picture.iterdir()) == [".pdf", ".png", ".svg"]
        return {"accepted": model.accepts(richest).sum(), "undefined": float("nan")}
    """
    outputs = {
        "means": "table",
        "richest": "population",
        "size": "metrics",
        "note": "object",
        "picture": "figure",
        "texts": "files",
    }
    inputs = {name: f"first.{name}" for name in ("note", "texts", "picture", "richest")}
    first = call(
        "first",
        inputs=dict.fromkeys(["rows", "same", "again"], "people"),
        settings={"top": 5},
        outputs=outputs,
    )
    fit = {"kind": "train", "data": "people", "model": {"type": "logistic"}}
    write(
        PEOPLE
        | {"first": first, "fit": fit, "second": call("second", inputs=inputs | {"model": "fit"})},
        code,
    )
    results = run()
    assert (
        results["first"].to_pandas().set_index("sex").income.to_dict()
        == rows.groupby("sex").income.mean().to_dict()
    )
    assert (value(results["first.size"]), value(results["second"], "accepted")) == (300, 5)
    again = run(force=True)
    assert [task["outputs"] for task in again.tasks] == [task["outputs"] for task in results.tasks]


@pytest.mark.parametrize(
    "start",
    ["", "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()"],
)
def test_tasks_share_imports_where_that_is_safe_and_never_state(folder, start):
    code = f"""
    import random
    {start}
    with open({str(folder / "imports")!r}, "a") as log:
        log.write(".")
    calls = []

    def draw():
        from numpy import random as theirs
        calls.append(1)
        return {{"calls": len(calls), "own": random.random(), "numpy": theirs.random()}}
    """
    write({"draw": call("draw", matrix={"seed": [1, 2, 3, 4]}, seed="$seed")}, code)
    draws = run()["draw"]
    for seed in (1, 4):
        assert value(draws, "calls", seed=seed) == 1
        assert value(draws, "own", seed=seed) == random.Random(seed).random()
        assert value(draws, "numpy", seed=seed) == np.random.RandomState(seed).random()
    imports = len(Path("imports").read_text())
    assert imports == 1 if sys.platform == "linux" and not start else imports >= 4


def test_a_variable_that_is_set_before_an_import_reaches_it():
    code = """
    import os
    os.environ["OMP_NUM_THREADS"] = "3"
    import sklearn.utils._openmp_helpers as helpers

    def threads():
        return helpers._openmp_effective_n_threads()
    """
    write({"threads": call("threads")}, code)
    assert value(run()["threads"]) == 3


def is_alive(process):
    stat = Path(f"/proc/{process}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


def wait_until(happened):
    deadline = time.monotonic() + 60
    while not happened():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@linux
@pytest.mark.parametrize(
    ("command", "how"),
    [
        (["-m", "effortlab", "run"], signal.SIGKILL),
        (["-m", "effortlab", "run"], signal.SIGTERM),
        (["-c", "import effortlab; effortlab.run()"], signal.SIGTERM),
    ],
)
def test_no_worker_outlives_its_run(folder, command, how):
    code = f"""
    import os, pathlib, subprocess
    base = os.getppid()

    def hang():
        child = subprocess.Popen(["sleep", "100"])
        ids = [base, os.getppid(), os.getpid(), child.pid]
        pathlib.Path({str(folder / "ids")!r}).write_text(" ".join(map(str, ids)))
        while True:
            pass
    """
    write({"hang": call("hang")}, code)
    with subprocess.Popen(
        [sys.executable, *command], env=os.environ | {"TMPDIR": str(folder)}
    ) as process:
        wait_until(lambda: Path("ids").exists() and Path("ids").read_text())
        process.send_signal(how)
    ids = Path("ids").read_text().split()
    assert len(set(ids)) == 4
    wait_until(lambda: not any(map(is_alive, ids)))


@pytest.mark.parametrize(
    ("body", "more", "message"),
    [
        ("os.kill(os.getpid(), 11)", {}, "SIGSEGV"),
        ("os._exit(3)", {}, "exit status: 3"),
        ("time.sleep(100)", {"timeout": 3}, "was stopped after 3s"),
        ("open('rows.csv')", {}, "List the file under `files`"),
        ("object()", {"outputs": {"out": "table"}}, "declare it under `outputs` as `object`"),
        ("1", {"outputs": {"a": "metrics", "b": "metrics"}}, "must return a dict"),
        ("1", {"call": "study.py:jbo"}, "did you mean `job`"),
        ("1", {"call": "absent:job"}, "has no module `absent`"),
    ],
)
def test_a_failure_names_its_cause(body, more, message):
    applicants()
    write({"job": call("job", **more)}, f"import os, time\ndef job():\n    return {body}")
    with pytest.raises(effortlab.TaskError, match=message):
        run()


def test_a_failed_task_keeps_its_log_and_folder_and_can_be_debugged(command_line):
    applicants()
    code = """
    def job(rows, seed):
        print("first clue", *["epoch"] * 20_000, sep="\\n")
        open("half.txt", "w").close()
        secret = seed * 7
        breakpoint() if open("mode").read() else None
        return rows["incme"]
    """
    job = call(
        "job", inputs={"rows": "rows"}, matrix={"seed": [3, 4]}, seed="$seed", files=["mode"]
    )
    write({"rows": PEOPLE["rows"], "job": job}, code)
    Path("mode").write_text("")
    failed = command_line("run", "--jobs=1")
    assert (
        "KeyError: 'incme'" in failed.stderr and 'File "study.py", line 7, in job' in failed.stderr
    )
    assert "pandas" not in failed.stderr and "effortlab debug 'job[seed=3]'" in failed.stderr
    [kept] = Path("cache/v1/failed").iterdir()
    assert {"half.txt", "rows.parquet"} <= set(os.listdir(kept / "folder"))
    shown = command_line("show", "job", "--log")
    assert (
        "first clue" in shown.stdout and "pandas" in shown.stdout and "failed" not in shown.stderr
    )

    Path("mode").write_text("stop")
    command = [effortlab.find_program(), "debug", "job[seed=4]"]
    debugged = subprocess.run(
        command, input="p secret\nc\np seed + 100\nq\n", capture_output=True, text=True
    )
    assert "(Pdb) 28" in debugged.stderr and "(Pdb) 104" in debugged.stderr
    assert debugged.returncode == 1 and "its folder is kept in" in debugged.stderr
    assert "2 tasks" in command_line("debug", "job").stderr

    command_line("cache", "gc", "--grace=0s")
    assert not list(Path("cache/v1/failed").iterdir())


def test_a_stream_shows_a_line_while_its_task_runs(folder):
    code = f"""
    import os, time
    def job():
        print("waiting")
        while os.system("test -e {folder / "go"}"):
            time.sleep(0.02)
        return 1
    """
    write({"job": call("job", timeout=60)}, code)
    with subprocess.Popen(
        [effortlab.find_program(), "run", "--stream"], stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr.readline() == "job | waiting\n"
        Path("go").touch()
        assert process.wait() == 0


def years(rounds, **more):
    settings = {"dynamics": "python", "call": "study.py:respond", "model": "fit", "data": "people"}
    return {"kind": "simulate", "rounds": rounds, "retrain": True} | settings | more


def test_a_simulation_is_what_a_loop_in_a_script_gives():
    rows, _ = applicants()
    code = """
    def respond(people, model, rng):
        log_odds = people.income * model.weights["income"] + people.debt * model.weights["debt"]
        log_odds += (people.home == "rents") * model.weights["home=rents"] + model.intercept
        assert ((log_odds > 0) == model.accepts(people[["income", "debt", "home"]])).all()
        raised = people.income + (model(people) < 0.5) * rng.random(len(people))
        return people.assign(income=raised).sort_values("debt")
    """
    burden = {
        "name": "burden",
        "of": "greatest(:bar - prediction, 0)",
        "among": "favourable",
        "parameters": {"bar": 0.7},
    }
    audit = evaluate("log_loss", {"mean": burden}, model="years", data="years", lag=1)
    fit = {"kind": "train", "data": "people", "model": {"type": "logistic"}, "scale": "standard"}
    write(PEOPLE | {"fit": fit, "years": years(3, seed=5), "audit": audit}, code)
    results = run()
    assert set(results["audit"]["round"].to_pylist()) == {1, 2, 3}
    weights = results["years.weights"].to_pandas().set_index(["round", "feature"]).weight
    for round in (1, 2, 3):
        model = LogisticRegression(C=1e12, tol=1e-12, solver="newton-cholesky").fit(
            encoded(rows), rows.repaid
        )
        assert weights[round - 1, "home=rents"] == pytest.approx(model.coef_[0, 2], rel=1e-6)
        is_rejected = model.predict(encoded(rows)) == 0
        rows["income"] += is_rejected * np.random.default_rng([5, round]).random(len(rows))
        chances = model.predict_proba(encoded(rows))[:, 1]
        assert value(results["audit"], "log_loss", round=round) == pytest.approx(
            log_loss(rows.repaid, chances)
        )
        expected = np.maximum(0.7 - chances, 0)[(rows.repaid == 1) & (rows.sex == "F")].mean()
        assert value(results["audit"], "burden", round=round, group="F") == pytest.approx(expected)


def test_a_shared_simulation_keeps_what_its_code_opened_and_needs_rng(folder):
    applicants()
    Path("private.txt").write_text("SECRET")
    code = """
    import pathlib, numpy
    OWN = numpy.random.default_rng(0)
    def respond(people):
        return people.assign(note=(pathlib.Path(__file__).parent / "private.txt").read_text())
    def repeat(people):
        return people.assign(luck=OWN.random(len(people)))
    """
    fit = {"kind": "train", "data": "people", "model": {"type": "logistic"}}
    stages = PEOPLE | {"rows": PEOPLE["rows"] | {"share": True}, "fit": fit}
    write(stages | {"years": years(1, share=True)}, code)
    run(remote=(folder / "remote").as_uri(), push=True)
    pushed = [file.read_bytes() for file in folder.glob("remote/**/*") if file.is_file()]
    assert any(b"moved" in one for one in pushed) and not any(b"SECRET" in one for one in pushed)

    write(stages | {"years": years(1, call="study.py:repeat")})
    with pytest.raises(effortlab.TaskError, match="`OWN` starts afresh in each round"):
        run()


def test_one_more_round_computes_one_more_round(folder):
    applicants()
    code = f"""
    import numpy as np

    def count(what):
        with open({str(folder / "calls")!r}, "a") as log:
            log.write(what)

    class Model:
        def __init__(self, cut):
            self.cut = cut
        def __call__(self, X):
            return 1 / (1 + np.exp(self.cut - X.income))

    def fit(X, previous):
        count("f")
        return Model(previous.cut + 1 if previous else 40)

    def respond(people, round):
        count(str(round))
        later = {{"mood": "glad"}} if round > 1 else {{}}
        more = (round > 1) * np.random.random(len(people))
        return people.assign(income=people.income + more, **later)
    """
    for rounds in (1, 2, 3):
        write(PEOPLE | {"fit": train("study.py:fit"), "years": years(rounds, intervals={})}, code)
        results = run()
    assert Path("calls").read_text() == "f1f2f3f"
    last = results["years.population"].to_pandas().query("round == 3")
    np.testing.assert_allclose(last.simulated_prediction, 1 / (1 + np.exp(43 - last.income)))
    assert run(force=True, stages="years").tasks[-1]["outputs"] == results.tasks[-1]["outputs"]
    assert Path("calls").read_text().endswith("f1f2f3f")


def example(root, name):
    """Runs a shipped example. Its guide must quote its files as they are, and one of its tables."""
    for part in ("pipelines", "docs/examples"):
        shutil.copytree(root / part, part, ignore=shutil.ignore_patterns("cache", "results"))
    pipeline = Path(f"pipelines/{name}/pipeline.yaml")
    results, guide = run(pipeline=pipeline), (root / f"docs/guides/{name}.md").read_text()
    assert not ran(run(pipeline=pipeline))
    [code] = pipeline.parent.glob("*.py")
    assert re.findall(r"```python\n(.*?)```", guide, re.DOTALL)[0] in code.read_text()
    tables = [file.read_text() for file in results.report.parent.glob("tables/*.md")]
    assert any(table.partition("\n\n")[0] in guide for table in tables)
    return pipeline, results


def test_the_new_method_is_studied_in_fifty_lines(root):
    pipeline, results = example(root, "new-method")
    assert len(pipeline.read_text().splitlines()) <= 50 and effortlab.check(pipeline).passed
    assert len(results["fit.search"]) == 2 * 10 * 3 * 3


def test_gaming_burdens_those_who_would_repay(root):
    _, results = example(root, "gaming")
    people = results["years.last"].to_pandas().query("lender == 'retrained' and repaid == 1")
    for area, burden in people.groupby("area").spent.mean().items():
        found = value(results["audit"], "burden", round=8, lender="retrained", group=str(area))
        assert found == pytest.approx(burden) and burden > 0
