"""The guide, the README, the notebook and the action work as they are written."""

import os
import re
import shutil
import subprocess
import sys

import nbclient
import nbformat
import pytest
import yaml

import effortlab


def blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_guide_runs_and_has_the_right_types(root, folder):
    shutil.copy(root / "docs/examples/applicants.csv", folder)
    *steps, script = blocks(root / "docs/guides/python.md")
    (folder / "guide.py").write_text("\n".join(steps))
    (folder / "mean.py").write_text(script)
    subprocess.run([sys.executable, "guide.py"], check=True)
    assert (folder / "my-audit/results/pipeline/report.html").is_file()

    (folder / "pipeline.yaml").write_text("""
version: 1
stages:
  rows: {kind: load, path: rows.csv}
  mean: {kind: command, run: [python3, mean.py], files: [mean.py], inputs: {rows: rows},
         settings: {column: x}, outputs: {means: metrics}}
""")
    (folder / "rows.csv").write_text("x\n1\n4\n")
    assert effortlab.run()["mean"]["value"].to_pylist() == [2.5]

    (folder / "wrong.py").write_text("import effortlab\neffortlab.check().passed.upper()\n")
    mypy = [sys.executable, "-m", "mypy", "--ignore-missing-imports", "--follow-imports=silent"]
    found = subprocess.run([*mypy, "guide.py", "mean.py", "wrong.py"], capture_output=True)
    assert re.findall(rb"(\S+): error", found.stdout) == [b"wrong.py:2"], found.stdout


def test_the_readme_s_example(root, people):
    [example] = blocks(root / "README.md")
    names = {"frame": people.assign(repaid=1 - people.default)}
    names["classifier"] = lambda rows: rows.savings / 9000
    exec(example, names)
    assert names["audit"]["audit"].num_rows > 0


def test_the_notebook_shows_progress_and_the_report(root, folder):
    shutil.copy(root / "docs/examples/applicants.csv", folder)
    notebook = nbformat.read(root / "docs/examples/audit.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(folder))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [output.get("data", {}).get("text/html", "") for output in outputs]
    assert any(page.startswith('<progress value="1.000">') for page in pages)
    assert any(page.startswith("<iframe") and "Recourse by sex" in page for page in pages)


@pytest.mark.parametrize(("locks", "flags", "code"), [(1, "", 0), (0, "", 3), (1, "--set n=9", 3)])
def test_the_action_s_gate(root, folder, command_line, locks, flags, code):
    (folder / "a study.yaml").write_text("""
version: 1
params: {n: 1}
stages:
  one: {kind: sql, query: "select 'n' as metric, :n as value", parameters: {n: $n}, output: metrics}
claims:
  - {name: It is small, value: {from: one}, below: 2}
""")
    if locks:
        assert command_line("lock", "a study.yaml").returncode == 0
    steps = yaml.safe_load((root / "action.yml").read_text())["runs"]["steps"]
    [gate] = [step["run"] for step in steps if "PIPELINE" in step.get("env", {})]
    variables = {
        "PIPELINE": "a study.yaml",
        "FLAGS": flags,
        "KEEP": "true",
        "RUNNER_TEMP": str(folder / "runner"),
        "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
    }
    (folder / "runner").mkdir()
    gated = subprocess.run(["bash", "-eo", "pipefail", "-c", gate], env=os.environ | variables)
    assert gated.returncode == code
    assert (folder / "summary.md").read_text() and (folder / "runner/effortlab-kept").is_dir()
