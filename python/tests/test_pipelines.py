"""`run`, `check`, and the helpers for a pipeline's scripts."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

import effortlab

SCRIPTED = """
version: 1
params: {column: x, text: a}
stages:
  rows: {kind: load, path: rows.csv, footer: 0}
  mean:
    kind: command
    run: [python3, mean.py]
    files: [mean.py]
    inputs: {rows: rows}
    settings: {column: $column, text: $text}
    outputs: {means: metrics, sums: table}
claims:
  - {name: The mean is small, value: {from: mean, where: {statistic: overall}}, below: 3}
"""
MEAN = """
from effortlab import stage
settings, rows = stage.read_settings(), stage.read_table("rows").to_pandas()
values = rows[settings["column"]]
stage.write_metrics("means", [
    {"metric": "mean", "value": values.mean()},
    {"metric": "mean", "attribute": "g", "group": "a", "value": values[0], "n": 1},
])
stage.write_table("sums", rows.groupby("g").sum().assign(text=settings["text"]))
"""


@pytest.fixture
def scripted(folder):
    (folder / "pipeline.yaml").write_text(SCRIPTED)
    (folder / "mean.py").write_text(MEAN)
    (folder / "rows.csv").write_text("g,x,y\na,1,10\nb,2,20\nb,3,30\n")
    return folder


def test_results_are_the_command_line_s(command_line, capsys):
    command_line("init")
    results = effortlab.run("pipeline.yaml", set={"lambda": 0.9})
    shown = command_line("show", "audit", "--json", "--set", "lambda=0.9")
    assert results["audit"].to_pylist() == json.loads(shown.stdout)
    assert "audit.people" in list(results) and "ran fit" in capsys.readouterr().err
    assert "&lt;h1" in results._repr_html_() and results.report.is_file()
    with pytest.raises(KeyError, match=r"audit\.people"):
        results["audti"]


def test_a_script_reads_and_writes_through_the_helpers(scripted, monkeypatch):
    text = 'a: "$x", é\n'
    results = effortlab.run(set={"text": text})
    monkeypatch.chdir("/")
    assert sorted(results["mean"]["value"].to_pylist()) == [1, 2]
    assert results["mean.sums"].to_pydict() == {
        "g": ["a", "b"],
        "x": [1, 5],
        "y": [10, 50],
        "text": [text] * 2,
    }
    (scripted / "rows.csv").write_text("g,x,y\na,7,10\n")
    with pytest.raises(effortlab.EffortlabError, match="changed after"):
        results["mean"]


def test_a_verdict_is_a_result_and_a_failure_an_exception(scripted):
    assert effortlab.check().passed
    assert not effortlab.check(locked=True)
    failed = effortlab.check(set={"column": "y"})
    assert not failed and failed.claims[0]["verdict"] == "fails"
    with pytest.raises(effortlab.GateError):
        failed.raise_if_failed()
    for call in (effortlab.run, effortlab.check):
        with pytest.raises(effortlab.TaskError, match="(?s)mean failed.*KeyError: 'z'"):
            call(set={"column": "z"})
        with pytest.raises(effortlab.PipelineError, match="colum"):
            call(set={"colum": "x"})


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_ctrl_c_ends_the_run_and_its_programs(scripted, send):
    pid = scripted / "pid"
    script = f"import os, time; open({str(pid)!r}, 'w').write(str(os.getpid())); time.sleep(600)"
    (scripted / "mean.py").write_text(script)
    handled = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", f"{handled}; import effortlab; effortlab.run()"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as caller:
        while not (pid.exists() and pid.read_text()):
            assert caller.poll() is None
            time.sleep(0.05)
        send(caller.pid, signal.SIGINT)
        assert b"KeyboardInterrupt" in caller.communicate(timeout=60)[1]
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)
