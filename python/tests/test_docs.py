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
    assert "for challenger" in (folder / "review/report/report.html").read_text()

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


def use_the_action(root, runner, pipeline, flags="", keep="true", matrix="null"):
    """Runs the action's steps after the install. It gives the gate's code and the outputs."""
    steps = yaml.safe_load((root / "action.yml").read_text())["runs"]["steps"]
    known = {
        "inputs.pipeline": pipeline,
        "inputs.flags": flags,
        "inputs.keep-cache": keep,
        "toJSON(matrix)": matrix,
    }
    runner.mkdir(exist_ok=True)
    codes = {}
    for step in [step for step in steps if step.get("id") in ("use", "gate", "kept")]:
        variables = {
            name: re.sub(r"\${{ (.+?) }}", lambda found: known.get(found[1], "true"), value)
            for name, value in step["env"].items()
        }
        output = runner / "output"
        output.write_text("")
        variables |= {
            "RUNNER_TEMP": str(runner),
            "GITHUB_OUTPUT": str(output),
            "GITHUB_STEP_SUMMARY": str(runner / "summary.md"),
        }
        script = ["bash", "-eo", "pipefail", "-c", step["run"]]
        codes[step["id"]] = subprocess.run(script, env=os.environ | variables).returncode
        for line in output.read_text().splitlines():
            name, value = line.split("=", 1)
            known[f"steps.{step['id']}.outputs.{name}"] = value
    assert codes["use"] == codes["kept"] == 0
    return codes["gate"], {name.split(".")[-1]: value for name, value in known.items()}


STUDY = """
version: 1
params: {n: 1}
stages:
  rows: {kind: load, path: rows.csv}
  one: {kind: sql, query: "select 'n' as metric, :n as value", parameters: {n: $n}, output: metrics}
claims:
  - {name: It is small, value: {from: one}, below: 2}
"""


@pytest.mark.parametrize(("locks", "flags", "code"), [(1, "", 0), (0, "", 3), (1, "--set n=9", 3)])
def test_the_action_s_gate(root, folder, command_line, locks, flags, code):
    (folder / "a study.yaml").write_text(STUDY)
    (folder / "rows.csv").write_text("x\n1\n")
    if locks:
        assert command_line("lock", "a study.yaml").returncode == 0
    assert use_the_action(root, folder / "runner", "a study.yaml", flags)[0] == code
    assert (folder / "runner/summary.md").read_text()


@pytest.mark.parametrize(("keep", "kept"), [("true", 1), ("all", 2)])
def test_each_use_of_the_action_has_its_own_results_and_key(root, folder, command_line, keep, kept):
    (folder / "rows.csv").write_text("x\n1\n")
    for name in ("a.yaml", "b.yaml"):
        (folder / name).write_text(STUDY)
        assert command_line("lock", name).returncode == 0

    def use(name, matrix="null"):
        code, outputs = use_the_action(root, folder / "runner", name, keep=keep, matrix=matrix)
        assert code == 0 and (folder / outputs["results"] / "junit.xml").is_file()
        records = (folder / "runner" / outputs["name"]).glob("v1/records/*/[0-9a-f]*")
        assert len(list(records)) == kept
        return outputs

    uses = [use("a.yaml"), use("b.yaml"), use("a.yaml", '{"python": "3.12"}')]
    assert len({one["results"] for one in uses}) == len({one["key"] for one in uses}) == 3
    assert use("a.yaml")["key"] == uses[0]["key"]
    (folder / "a.yaml").write_text(STUDY.replace("n: 1}", "n: 0}"))
    assert command_line("lock", "a.yaml").returncode == 0
    assert use("a.yaml")["key"] != uses[0]["key"]
