"""What a task was found to use decides whether its result is reused, here and for a teammate."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from projects import PEOPLE, applicants, call, evaluate, ran, run, train, value, write

import effortlab

HELPED = "import helper\ndef job():\n    return helper.RATIO"
SCRIPT = "import helper\nopen('out.csv', 'w').write(f'metric,value\\nratio,{helper.RATIO}')"
COMMAND = {
    "kind": "command",
    "run": ["python3", "script.py"],
    "files": ["script.py"],
    "outputs": {"out": "metrics"},
}


@pytest.fixture
def install(folder, monkeypatch):
    """Installs `helper` in an environment that has nothing else, which the program then finds."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    monkeypatch.setenv("PATH", f"{folder / 'env/bin'}{os.pathsep}{os.environ['PATH']}")
    [site] = (folder / "env").glob("lib/*/site-packages")

    def install(version, ratio):
        for old in site.iterdir():
            shutil.rmtree(old)
        for name in ("helper", f"the_helper-{version}.dist-info"):
            (site / name).mkdir()
        (site / name / "RECORD").write_text("helper/__init__.py,,\n")
        (site / "helper/__init__.py").write_text(f"RATIO = {ratio}")

    return install


@pytest.mark.parametrize("job", [call("job"), COMMAND])
def test_an_upgraded_package_reruns_and_the_old_result_is_kept(install, command_line, job):
    write({"job": job}, HELPED, script=SCRIPT)
    install("1.0", 0.9)
    assert "0.9" in command_line("show", "job").stdout
    install("2.0", 0.25)
    assert "job: 1 task will run: import helper: 1.0 → 2.0" in command_line("plan").stdout
    assert "0.25" in command_line("show", "job").stdout
    install("1.0", 0.9)
    assert "1 cached" in command_line("run").stderr

    if job["kind"] == "python":
        write({"job": job}, helper="RATIO = 0.5")
        assert "import helper: 1.0 → helper.py" in command_line("plan").stdout
        assert "0.5" in command_line("show", "job").stdout


def test_an_edited_module_reruns_only_what_imported_it(command_line):
    write(
        {"job": call("job"), "other": call("job", call="other.py:job")},
        HELPED,
        helper="RATIO = 0.9",
        other="def job(): return 1",
    )
    assert command_line("lock").returncode == 0
    # Python's own bytecode would not notice an edit of this length, within the second.
    subprocess.run([sys.executable, "-c", "import helper"], check=True)
    written = Path("helper.py").stat()
    Path("helper.py").write_text("RATIO = 0.2")
    os.utime("helper.py", ns=(written.st_atime_ns, written.st_mtime_ns + 1))
    assert "module helper.py" in command_line("plan").stdout
    results = run()
    assert (ran(results), value(results["job"])) == (["job"], 0.2)
    assert "job.reads.helper.py" in command_line("check").stdout


@pytest.mark.parametrize(
    ("read", "settings"),
    [
        ("len(open(HERE / 'data/a.csv').readlines()) - 1", {}),
        ("len(pandas.read_csv(HERE / 'data/a.csv'))", {}),
        ("len(pandas.read_parquet(HERE / 'data/a.parquet'))", {}),
        ("len(polars.read_csv(HERE / 'data/a.csv'))", {}),
        ("polars.scan_parquet(HERE / 'data/a.parquet').collect().height", {}),
        ("len(pyarrow.parquet.read_table(HERE / 'data/a.parquet'))", {}),
        ("len(pandas.read_parquet(HERE / 'data/parts'))", {}),
        ("len(polars.read_parquet(HERE / 'data/parts/*.parquet'))", {}),
        ("len(duckdb.read_csv(str(HERE / file)))", {"file": "data/a.csv"}),
        ("len(list((HERE / 'data').glob('*.txt')))", {}),
        ("1 + (HERE / 'data/2.txt').exists()", {}),
    ],
)
def test_a_file_that_was_read_reruns_when_it_changes(read, settings):
    import pandas as pd

    libraries = ("pandas", "polars", "pyarrow.parquet", "duckdb")
    library = next((name for name in libraries if name in read), "os")
    write(
        {"job": call("job", settings=settings)},
        f"import pathlib, {library}\nHERE = pathlib.Path(__file__).parent\n"
        f"def job(file=None):\n    return {read}",
    )
    Path("data/parts").mkdir(parents=True)
    for count in (1, 2):
        rows = pd.DataFrame({"x": range(count)})
        rows.to_csv("data/a.csv", index=False)
        rows.to_parquet("data/a.parquet")
        rows[:1].to_parquet(f"data/parts/{count}.parquet")
        Path(f"data/{count}.txt").touch()
        assert value(run()["job"]) == count
        assert not ran(run())


def test_a_file_that_a_task_keeps_for_itself_counts_and_so_does_its_loss():
    code = """
    import pathlib
    memo = pathlib.Path(__file__).parent / "memo.txt"
    def job():
        if not memo.exists():
            memo.write_text("1")
        return float(memo.read_text())
    """
    write({"job": call("job")}, code)
    assert value(run()["job"]) == 1 and not ran(run())
    Path("memo.txt").write_text("22")
    assert value(run()["job"]) == 22
    Path("memo.txt").unlink()
    assert value(run()["job"]) == 1


def test_an_edit_during_a_task_leaves_no_result_under_the_new_code(folder):
    code = f"""
    import helper, os
    def job():
        os.system("echo RATIO = 2 > {folder}/helper.py")
        return helper.RATIO
    """
    write({"job": call("job")}, code, helper="RATIO = 1\n")
    assert ran(run()) == ["job"]
    assert value(run()["job"]) == 2


def team(folder, monkeypatch):
    """An author's black box, which opens a private file, on a remote; and a copy of the project."""
    applicants()
    code = """
    import pathlib
    import helper

    def fit(X):
        bar = float((pathlib.Path(__file__).parent / "secret.txt").read_text())
        print("the bar is", bar)
        return lambda X: (X.income > bar) * helper.RATIO
    """
    rows = PEOPLE["rows"] | {"share": True}
    stages = {
        "rows": rows,
        "fit": train("study.py:fit", share=True),
        "audit": evaluate("demographic_parity", share=True),
    }
    write(PEOPLE | stages, code, helper="RATIO = 0.9")
    Path("secret.txt").write_text("33.25")
    monkeypatch.setenv("EFFORTLAB_REMOTE", (folder / "remote").as_uri())
    run(push=True)
    shutil.copytree(".", "copy", ignore=shutil.ignore_patterns("copy", "cache", "remote"))
    monkeypatch.chdir("copy")
    monkeypatch.setenv("EFFORTLAB_PRODUCER", "teammate")


def test_a_teammate_gets_hits_until_a_dependency_differs(folder, monkeypatch):
    team(folder, monkeypatch)
    records = b"".join(file.read_bytes() for file in folder.glob("remote/v1/records/*/*"))
    assert b"secret.txt" in records and b"33.25" not in records and bytes(folder) not in records
    Path("secret.txt").rename("hidden")
    assert not ran(run())
    Path("secret.txt").write_text("20")
    assert ran(run()) == ["fit", "audit"]


def test_a_pickle_from_a_remote_is_loaded_only_once_it_is_confirmed(
    folder, monkeypatch, command_line
):
    team(folder, monkeypatch)
    pipeline = Path("pipeline.yaml")
    pipeline.write_text(pipeline.read_text().replace("demographic_parity", "error_rate"))
    Path("secret.txt").rename("hidden")
    with pytest.raises(effortlab.TaskError, match="pickle that no trusted key has signed"):
        run()
    # The same bytes come out in another folder, which confirms them.
    Path("hidden").rename("secret.txt")
    assert ran(run()) == ["audit"]


def test_a_signed_pickle_is_loaded(folder, monkeypatch, command_line):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    monkeypatch.setenv("HOME", str(folder / "home"))
    public = command_line("cache", "keygen").stdout.strip()
    Path("effortlab.yaml").write_text(f"trusted_keys: [{public}]")
    team(folder, monkeypatch)
    pipeline = Path("pipeline.yaml")
    pipeline.write_text(pipeline.read_text().replace("demographic_parity", "error_rate"))
    Path("secret.txt").unlink()
    assert ran(run()) == ["audit"]


def test_an_archive_has_the_modules_and_only_names_the_files(folder, monkeypatch, command_line):
    team(folder, monkeypatch)
    monkeypatch.delenv("EFFORTLAB_REMOTE")
    for arguments in (["lock"], ["archive", "--out", "paper.zip"], ["check", "paper.zip"]):
        assert (done := command_line(*arguments)).returncode == 0, done.stderr
    with zipfile.ZipFile("paper.zip") as archive:
        assert {"project/study.py", "project/helper.py"} <= set(archive.namelist())
        assert not any(b"33.25" in archive.read(name) for name in archive.namelist())
    Path("private").mkdir()
    Path("secret.txt").rename("private/secret.txt")
    done = command_line("check", "paper.zip", "--recompute", "--mirror", "private")
    assert done.returncode == 0, done.stderr


def test_a_result_that_follows_private_data_is_held_to_the_code_before_it(
    folder, monkeypatch, command_line
):
    import hashlib

    applicants()
    pin = hashlib.sha256(Path("rows.csv").read_bytes()).hexdigest()
    cleaned = call("job", inputs={"rows": "rows"}, outputs={"out": "table"})
    query = "select 'n' as metric, count(*) as value from cleaned"
    size = {
        "kind": "sql",
        "inputs": {"cleaned": "cleaned"},
        "query": query,
        "output": "metrics",
        "share": True,
    }
    stages = {"rows": PEOPLE["rows"] | {"sha256": pin}, "cleaned": cleaned, "size": size}
    write(
        stages,
        "import helper\ndef job(rows):\n    return rows.head(helper.ROWS)",
        helper="ROWS = 50",
    )
    monkeypatch.setenv("EFFORTLAB_REMOTE", (folder / "remote").as_uri())
    run(push=True)
    shutil.rmtree("cache")
    Path("rows.csv").unlink()
    assert "50" in command_line("show", "size").stdout
    Path("helper.py").write_text("ROWS = 60")
    assert command_line("show", "size").returncode == 1
