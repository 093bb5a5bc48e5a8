//! The results folder, as a browser, LaTeX and other readers see it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use crate::gate::{PEOPLE, project};
use crate::project::{Project, files_below, python, repository};

/// Text that each format would take for markup, a command or a formula.
const AWKWARD: &str = r"=1+1 <img src=x onerror=alert(1)> & 50% $x$ #1 _a_ {b} \input{nowhere} [c](d) |e| ~^ δ ≤ é 字";

/// A report with every kind of table and figure, whose title, text, claim and group are all awkward.
fn awkward() -> Project {
    let text = AWKWARD.replace('$', "$$");
    let project = project(&format!(
        "  summary:
    kind: report
    title: &text '{text}'
    text: *text
    labels: {{statistic: *text}}
    sections:
      - {{title: Table, text: *text, table: {{from: audit, rows: [statistic, group]}}}}
      - {{title: *text, table: {{from: audit, rows: metric, columns: [statistic, group]}}}}
      - {{title: Lines, lines: {{from: people, x: x, y: y, color: team, x_label: *text}}}}
      - {{title: Bars, bars: {{from: audit, x: group, where: {{statistic: group}}}}}}
      - {{title: Scatter, scatter: {{from: people, x: x, y: y, facet: team}}}}
      - {{title: Heat, heatmap: {{from: people, x: x, y: team, column: y}}}}
      - {{title: Density, density: {{from: people, x: x, color: team}}}}
      - {{title: Histogram, histogram: {{from: people, x: x, dash: team}}}}
claims:
  - {{name: *text, source: *text, value: {{from: audit, where: {{statistic: group}}, every: group}}, above: 1, differs: *text}}
"
    ));
    project.edit("pipeline.yaml", "[base_rate]", "[base_rate], intervals: {}");
    project.write(
        "people.csv",
        PEOPLE.replace(",a,", &format!(",\"{AWKWARD}\",")),
    );
    project
        .effortlab(&["check", "--junit", "junit.xml"])
        .exits(0);
    project
}

fn contents(project: &Project) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let folder = project.path("results");
    let read = |file: std::path::PathBuf| {
        (
            file.strip_prefix(&folder).unwrap().to_owned(),
            std::fs::read(&file).unwrap(),
        )
    };
    files_below(&folder).into_iter().map(read).collect()
}

#[test]
fn equal_inputs_give_equal_bytes_and_a_cached_run_restores_them() {
    let (first, second) = (awkward(), awkward());
    std::fs::remove_dir_all(second.path("results")).unwrap();
    assert_eq!(second.run(&["--jobs", "1"]).ran(), [""; 0]);
    assert_eq!(contents(&first).len(), 4 + 2 * 3 + 6 * 2);
    assert!(contents(&first) == contents(&second));
}

#[test]
fn a_renamed_section_leaves_no_stale_file_and_the_users_files_stay() {
    let project = awkward();
    project.write("results/pipeline/figures/mine.svg", "mine");
    project.edit("pipeline.yaml", "title: Bars", "title: Columns");
    assert_eq!(project.run(&[]).ran(), ["summary"]);
    let exists = |name: &str| {
        project
            .path(&format!("results/pipeline/figures/{name}.svg"))
            .exists()
    };
    assert_eq!(["bars", "columns", "mine"].map(exists), [false, true, true]);
}

#[test]
fn a_figure_that_would_mix_groups_fails_at_its_place() {
    let project = project(
        "  summary: {kind: report, sections: [{title: Rates, bars: {from: audit, x: statistic}}]}\n",
    );
    project
        .effortlab(&["run"])
        .exits(1)
        .says("`group` (a, b) still varies")
        .says("pipeline.yaml:12:");
    project.edit("pipeline.yaml", "x: statistic", "x: statistc, bins: 3");
    project
        .effortlab(&["validate"])
        .exits(2)
        .says("did you mean `statistic`?")
        .says("does not take `bins`");
}

#[test]
#[ignore = "needs Python"]
fn other_parsers_read_the_users_text_back() {
    let project = awkward();
    let script = repository("tests/fixtures/report/read_back.py");
    let output = project
        .program(python())
        .env("PYTHONUTF8", "1")
        .arg(script)
        .arg(AWKWARD)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
#[ignore = "needs pdflatex and booktabs"]
fn the_latex_tables_compile() {
    let project = awkward();
    let tables = files_below(&project.path("results/pipeline/tables"));
    let tables = tables
        .iter()
        .filter(|file| file.extension().is_some_and(|extension| extension == "tex"));
    let inputs: Vec<String> = tables
        .map(|file| format!("\\input{{{}}}\n", file.display()))
        .collect();
    assert_eq!(inputs.len(), 2);
    let preamble = "\\documentclass{article}\n\\usepackage{booktabs}\n";
    project.write(
        "paper.tex",
        format!(
            "{preamble}\\begin{{document}}\n{}\\end{{document}}\n",
            inputs.concat()
        ),
    );
    let output = project
        .program("pdflatex")
        .args(["-interaction=nonstopmode", "-halt-on-error", "paper.tex"])
        .output()
        .unwrap();
    assert!(
        output.status.success() && project.path("paper.pdf").exists(),
        "{}",
        String::from_utf8_lossy(&output.stdout)
    );
}

/// The action is checked through the release workflow, which uses it.
#[test]
#[ignore = "needs actionlint"]
fn the_workflows_and_the_action_are_valid() {
    let output = Project::empty()
        .program("actionlint")
        .current_dir(repository(""))
        .arg(".github/workflows/release.yml")
        .arg(repository("docs/guides/github-actions.yml"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stdout)
    );
}

/// What Chromium made of a page that a loopback server gave it.
struct Visit {
    document: String,
    console: Vec<String>,
    /// Every request but the one for the page. The page's own policy turns a request to any host into a console error.
    requests: Vec<String>,
}

fn visit(page: String) -> Visit {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/report.html", server.local_addr().unwrap());
    let (sender, received) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            let (page, sender) = (page.clone(), sender.clone());
            // A browser may open a connection and say nothing on it.
            std::thread::spawn(move || {
                let head = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty());
                if let Some(request) = head.collect::<Vec<_>>().first() {
                    drop(sender.send(request.clone()));
                    let length = page.len();
                    drop(write!(
                        stream,
                        "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{page}"
                    ));
                }
            });
        }
    });

    let home = Project::empty();
    let mut chromium = home.program(
        std::env::var("EFFORTLAB_TEST_CHROMIUM").unwrap_or_else(|_| "chromium".to_owned()),
    );
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--enable-logging=stderr",
    ]);
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        // Chromium refuses to start its sandbox as root.
        chromium.arg("--no-sandbox");
    }
    let output = chromium
        .arg(format!(
            "--user-data-dir={}",
            home.path("profile").display()
        ))
        .args(["--dump-dom", &address])
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    Visit {
        document: String::from_utf8_lossy(&output.stdout).into_owned(),
        console: log
            .lines()
            .filter(|line| line.contains(":CONSOLE"))
            .map(String::from)
            .collect(),
        requests: received
            .try_iter()
            .filter(|request| !request.starts_with("GET /report.html "))
            .collect(),
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_loads_reports_with_no_error_and_no_request() {
    let project = Project::empty();
    let quickstart = repository("pipelines/quickstart.yaml");
    project.run(&[
        quickstart.to_str().unwrap(),
        "--cache",
        "cache",
        "--out",
        "out",
    ]);
    let page = project.read("out/report.html");
    for page in [page.clone(), awkward().read("results/pipeline/report.html")] {
        let visit = visit(page);
        assert!(
            visit.document.contains("<svg")
                && visit.document.contains("Provenance")
                && !visit.document.contains("<img")
        );
        assert_eq!((visit.console, visit.requests), (vec![], vec![]));
    }
    // The test can fail: an image is an error under the page's policy, and a request without it.
    let with_image = page.replace("<main>", "<main><img src=\"logo.png\">");
    assert!(!visit(with_image.clone()).console.is_empty());
    assert!(
        !visit(with_image.replace("Content-Security-Policy", "none"))
            .requests
            .is_empty()
    );
}

#[test]
fn the_quickstart_passes_its_gate() {
    let quickstart = repository("pipelines/quickstart.yaml");
    let arguments = [
        "check",
        quickstart.to_str().unwrap(),
        "--require-all",
        "--cache",
        "cache",
        "--out",
        "out",
    ];
    Project::empty()
        .effortlab(&arguments)
        .exits(0)
        .says("The results match the lock");
}
