//! What a report writes for a LaTeX manuscript.

use std::fs;

use crate::project::{Outcome, Project, repository};
use crate::uncertainty::{project, result};

/// The width is that of a column of LaTeX's article class.
const REPORT: &str = r#"    math: true
    labels: {gap: 'Gap \(\Delta_{\mathrm{EI}}\)', erm: '\(\lambda = 0\) (ERM)'}
    numbers:
      erm_error: {from: runs, where: {method: erm, metric: error}, percent: true}
      gain: {from: runs, where: {method: loss, metric: gap}, baseline: {method: erm}}
    sections:
      - title: Main
        caption: 'Errors and gaps, from \(e = {{erm_error}}\)'
        latex: {label: "tab:main", tabular: true}
        table: {from: runs, rows: method, columns: metric, uncertainty: se, bold: {best: lowest, among: method}}
      - title: Wide
        latex: {label: "tab:wide", wide: true}
        table: {from: runs, rows: metric, columns: method, uncertainty: ci, published: Theirs}
      - title: Trade-off
        latex: {label: "fig:trade-off"}
        export: {formats: [pdf, png], width: 229.5pt}
        scatter:
          from: runs
          x: {where: {metric: error}}
          y: {where: {metric: gap}}
          every: method
          point_labels: method
          x_label: '\(\hat{y} \neq y\), share of \(10^3\) people'
          y_label: 'Gap \(\Delta_{\mathrm{EI}}\)'
      - title: Seeds
        export: {formats: png, width: 8cm, dpi: 254}
        lines: {from: runs, x: seed, color: method, dash: metric}
claims:
  - {name: Theirs, value: {from: runs, where: {method: kde, metric: gap}}, near: 0.226, within: 0.01, differs: Unknown.}
"#;

fn bytes(project: &Project, name: &str) -> Vec<u8> {
    fs::read(project.path(&format!("results/pipeline/figures/{name}"))).unwrap()
}

#[test]
fn the_best_value_is_bold_and_so_is_any_that_reads_the_same() {
    let project = project(
        "    sections:
      - title: t
        table:
          {from: runs, rows: metric, columns: method, decimals: 2,
           bold: [{best: lowest, among: method, where: {metric: error}}, {best: highest, among: method, where: {metric: auc}}]}
",
    );
    let rows = "error,a,0.204\nerror,b,0.199\nerror,c,0.21\nauc,a,0.7\nauc,b,\nauc,c,0.9\n";
    project.write("runs.csv", format!("metric,method,value\n{rows}"));
    project.run(&[]);
    let table = result(&project, "tables/t.md");
    let expected = "| error | **0.20** | **0.20** | 0.21 |\n| auc | 0.70 | undefined | **0.90** |";
    assert!(
        table.contains(expected) && table.contains("the highest by method, for auc."),
        "{table}"
    );
    assert!(result(&project, "tables/t.tex").contains(r"$\mathbf{0.20}$ & $0.21$"));
}

#[test]
fn only_the_authors_text_is_mathematics_and_only_on_request() {
    let project = project(REPORT);
    project.edit("runs.csv", "kde,", "\u{fdd0}\\relax\u{fdd0} \\(x\\),");
    project.edit("pipeline.yaml", "method: kde", "method: loss");
    project.run(&[]);
    let latex = result(&project, "tables/main.tex");
    assert!(
        latex.contains(r"Gap \(\Delta_{\mathrm{EI}}\)") && latex.contains(r"\(e = 22.1\%\)"),
        "{latex}"
    );
    assert!(
        !latex.contains(r"\relax") && !latex.contains(r"\(x"),
        "{latex}"
    );
    assert!(result(&project, "report.html").contains("Gap Δ<sub>EI</sub>"));
    let svg = result(&project, "figures/trade-off.svg");
    assert!(
        svg.contains("italic\">ŷ<") && svg.contains("75%\">EI<") && !svg.contains('\u{fdd0}'),
        "{svg}"
    );

    project.edit("pipeline.yaml", r"\lambda", r"\lamda");
    project
        .effortlab(&["validate"])
        .exits(2)
        .says("cannot be shown");
    project.edit("pipeline.yaml", "math: true", "math: false");
    project.run(&[]);
    assert!(!result(&project, "tables/main.tex").contains(r"\("));
}

#[test]
fn pictures_have_the_stated_width_and_the_same_bytes_in_every_run() {
    let [first, second] = [project(REPORT), project(REPORT)];
    first.run(&[]);
    second.run(&["--jobs", "1"]);
    for name in ["trade-off.pdf", "trade-off.png", "seeds.png"] {
        assert!(bytes(&first, name) == bytes(&second, name), "{name}");
    }
    // 8 cm at 100 pixels to the centimetre, and 229.5 of TeX's points in PDF's.
    assert_eq!(bytes(&first, "seeds.png")[16..20], 800_u32.to_be_bytes());
    let pdf = String::from_utf8_lossy(&bytes(&first, "trade-off.pdf")).into_owned();
    assert!(
        pdf.contains("/MediaBox [0 0 228.642")
            && pdf.contains("/FontFile2")
            && !pdf.contains("Date")
    );
    assert!(!first.path("results/pipeline/figures/seeds.pdf").exists());

    first.edit("runs.csv", "kde,", "核,");
    first.edit("pipeline.yaml", "method: kde", "method: loss");
    first.run(&[]).says("cannot show `核`");
}

#[test]
fn a_setting_that_cannot_apply_is_refused() {
    for (old, new, error) in [
        ("8cm", "8px", "not a length"),
        ("8cm", "8mm", "times the size of the text"),
        ("formats: png", "formats: pdf", "`dpi` belongs to"),
        ("tab:wide", "tab}wide", "cannot be a LaTeX label"),
        ("among: method", "among: methd", "did you mean `method`?"),
        (
            "point_labels: method",
            "point_labels: seed",
            "does not tell the points apart",
        ),
        (
            "\"fig:trade-off\"",
            "f, tabular: true",
            "`latex.tabular` needs a table",
        ),
        (
            "title: Seeds",
            "title: Seeds {{gain}}",
            "cannot use a named number",
        ),
    ] {
        let project = project(&REPORT.replace(old, new));
        project.effortlab(&["validate"]).exits(2).says(error);
    }
}

#[test]
#[ignore = "needs pdflatex and poppler"]
fn a_two_column_paper_compiles() {
    let paper = fs::read(repository("tests/fixtures/report/paper.tex")).unwrap();
    let project = project(REPORT).with("paper.tex", paper);
    project.run(&[]);
    let run = |program: &str, arguments: &[&str]| {
        Outcome::from(project.program(program).args(arguments).output().unwrap())
    };
    let compile = || {
        run(
            "pdflatex",
            &["-interaction=nonstopmode", "-halt-on-error", "paper.tex"],
        )
    };
    compile().exits(0);
    let log = compile().exits(0).stdout;
    assert!(
        !log.contains("Overfull") && !log.contains("undefined"),
        "{log}"
    );
    let text = run("pdftotext", &["paper.pdf", "-"]).exits(0);
    text.says("ERM gets 22.1% wrong")
        .says("−0.097")
        .says("share of");
    let fonts = run("pdffonts", &["paper.pdf"]).exits(0).stdout;
    let ours = fonts
        .lines()
        .find(|line| line.contains("DejaVuSansCondensed"));
    assert!(ours.unwrap().contains("yes yes yes"), "{fonts}");

    project.edit("paper.tex", "{gain.se}", "{gain.es}");
    compile().exits(1).says("numbers.tex has no number gain.es");
}

#[test]
#[ignore = "needs qemu-x86_64"]
#[cfg(target_arch = "x86_64")]
fn an_old_processor_draws_the_same_pictures() {
    let [native, emulated] = [project(REPORT), project(REPORT)];
    native.run(&[]);
    let mut qemu = emulated.program("qemu-x86_64");
    qemu.args(["-cpu", "Nehalem", env!("CARGO_BIN_EXE_effortlab"), "run"]);
    Outcome::from(qemu.output().unwrap()).exits(0);
    for name in ["trade-off.pdf", "trade-off.png", "seeds.png"] {
        assert!(bytes(&native, name) == bytes(&emulated, name), "{name}");
    }
}
