"""Earlier runs, and a stage's own figure in the report."""

import datetime
import json
import subprocess
from pathlib import Path

import pytest

import effortlab

PIPELINE = """
version: 1
params: {factor: 1}
stages:
  rows: {kind: load, path: rows.csv}
  scaled: {kind: sql, inputs: {rows: rows}, query: "select x * :k as x from rows",
           parameters: {k: $factor}}
  total:
    kind: python
    call: study.py:total
    inputs: {rows: scaled}
    matrix: {seed: [1, 3]}
    seed: $seed
    outputs: {sum: metrics}
  page:
    kind: report
    sections: [{title: Sum, table: {from: total, rows: metric}}]
claims:
  - {name: It is small, value: {from: total}, below: 10}
"""
STUDY = """
def total(rows, seed):
    return rows.x.sum() + seed

def draw(rows):
    from matplotlib.figure import Figure

    figure = Figure()
    figure.subplots().plot(rows.x)
    return figure
"""


@pytest.fixture(autouse=True)
def project(folder):
    for name, text in {"pipeline.yaml": PIPELINE, "study.py": STUDY}.items():
        Path(name).write_text(text)
    Path("rows.csv").write_text("x\n1\n4\n")


def run(factor=None):
    return effortlab.run(quiet=True, set={"factor": factor} if factor else None)


def test_each_different_run_is_listed_with_its_revision_and_number():
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *words], check=True)
    for factor in (None, None, 2):
        run(factor)
    Path("rows.csv").write_text("x\n1\n5\n")
    effortlab.check(quiet=True)
    listed = effortlab.runs(metric="total").to_pydict()
    assert listed["total"] == [8, 12, 7] and listed["params.factor"] == [1, 2, 1]
    assert listed["verdicts"] == ["1 holds", "1 fails", "1 holds"]
    assert listed["clean"] == [False, True, True]
    head = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert set(listed["revision"]) == {head}
    for wanted in ({"where": {"factor": 2.0}}, {"failed": True}):
        assert effortlab.runs(**wanted)["id"].to_pylist() == listed["id"][1:2]
    tomorrow = listed["time"][0] + datetime.timedelta(days=1)
    assert not len(effortlab.runs(since=tomorrow)) and len(effortlab.runs(until=tomorrow)) == 3
    with pytest.raises(effortlab.PipelineError, match="no run has a param `facter`"):
        effortlab.runs(where={"facter": 2})


def test_a_trial_leaves_the_papers_files_and_each_file_finds_its_run():
    run()
    table = Path("results/pipeline/tables/sum.tex")
    before = table.read_text()
    assert run(2).report == Path("results/pipeline-with-factor-2/report.html").absolute()
    assert table.read_text() == before
    Path("pipeline.yaml").write_text(PIPELINE + "# a comment\n")
    run()
    assert table.read_text() == before
    third, _, first = effortlab.runs()["id"].to_pylist()
    Path("edited.tex").write_text(before.replace("[htbp]", "[t]"))
    for made in (table, "edited.tex", table.with_suffix(".csv"), before.split()[-1]):
        assert effortlab.runs(made=made)["id"].to_pylist() == [third, first]


def test_numbers_outlive_their_artifacts_and_a_name_keeps_all(command_line):
    def shown(target, run):
        return command_line("show", target, "--run", run, "--json")

    assert command_line("run", "--set", "factor=2", "--name", "kept").returncode == 0
    page = run(3).report.read_text()
    run()
    _, trial, _ = effortlab.runs()["id"].to_pylist()
    assert "named `kept` already" in command_line("runs", "--run", trial, "--name", "kept").stderr
    assert command_line("cache", "gc", "--grace", "0s").returncode == 0
    moved = command_line("diff", "--run", trial).stdout
    assert "17" in moved and "3 → 1" in moved, moved

    Path("pipeline.yaml").write_text("broken: [")
    assert [row["value"] for row in json.loads(shown("total", trial).stdout)] == [16, 18]
    assert "is not in the cache" in shown("scaled", trial).stderr
    assert json.loads(shown("scaled", "kept").stdout) == [{"x": 2}, {"x": 8}]
    assert command_line("runs", "--run", trial, "--out", "old").returncode == 0
    assert Path("old/report.html").read_text() == page
    assert Path("old/pipeline/pipeline.yaml").read_text() == PIPELINE

    assert command_line("runs", "--run", "kept", "--forget").returncode == 0
    assert "no run `kept`" in shown("total", "kept").stderr
    assert shown("total", trial).returncode == 0


def test_a_stages_own_figure_is_published_and_shown():
    stage = "  drawn: {kind: python, call: study.py:draw, inputs: {rows: rows},"
    stage += " outputs: {picture: figure}}\n  page:"
    section = "sections: [{title: My figure, files: {from: drawn}, caption: Drawn by hand}, "
    Path("pipeline.yaml").write_text(
        PIPELINE.replace("  page:", stage).replace("sections: [", section)
    )
    report = run().report
    assert '<img src="data:image/svg+xml;base64,' in report.read_text()
    assert (report.parent / "figures/my-figure.pdf").read_bytes().startswith(b"%PDF")
    latex = (report.parent / "figures/my-figure.tex").read_text()
    assert "\\includegraphics{my-figure}" in latex and "\\caption{Drawn by hand.}" in latex


def test_a_claims_test_gives_the_text_its_numbers_and_the_table_its_marks():
    from scipy import stats

    values = {"base": [5, 6, 7, 9], "sure": [3, 4.2, 4.9, 7], "unsure": [2, 7, 4.1, 6]}
    rows = [f"{name},{seed},{x}" for name, own in values.items() for seed, x in enumerate(own)]
    Path("rows.csv").write_text("\n".join(["method,seed,value", *rows]))
    Path("pipeline.yaml").write_text("""
version: 1
stages:
  rows: {kind: load, path: rows.csv, share: true}
  page:
    kind: report
    tests: {gain: {claim: Lower, case: {method: unsure}}}
    text: "{{gain}}, {{gain.low}} to {{gain.high}}, p {{gain.p}}"
    sections: [{title: All, table: {from: rows, rows: method, significance: Lower}}]
claims:
  - name: Lower
    value: {from: rows, where: {method: [sure, unsure]}, every: method}
    below: {where: {method: base}}
    test: {}
""")
    page = run().report.with_suffix(".md").read_text().replace("−", "-")
    p = stats.ttest_rel(values["unsure"], values["base"], alternative="less").pvalue
    low, high = stats.ttest_rel(values["unsure"], values["base"]).confidence_interval()
    assert f"-1.975, {low:.3f} to {high:.3f}, p = {p:.3f}" in page.replace("\\", "")
    assert [line.split()[1] for line in page.splitlines() if "*</sup>" in line] == ["sure"]
