//! Programs that keep running, programs that fit a model, and fingerprints.
#![cfg(unix)]

use std::{fs, path::Path};

use itertools::Itertools;

use crate::boosted::{applicants, overall};
use crate::project::{Project, python, repository};

/// A risk from `$1`, which is Parquet or Arrow. The rows are logged.
const SCORE: &str = r#"score() {
  echo "{version: 1, stages: {people: {kind: load, path: $1}}}" > convert.yaml
  effortlab show convert.yaml people --format csv --cache cache --quiet | tee -a "$LOG/rows" | awk -F, '
    NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; print "score"; next }
    { printf "%.6f\n", $at["debt"] / 50000 + $at["late_payments"] / 10 - $at["savings"] / 40000 + 0.1 }'
}
echo started >> "$LOG/launches"
"#;
const LAUNCHED: &str = "score people.parquet > scores.csv";
const SERVED: &str = r#"echo effortlab ready
while read length; do
  head -c "$length" > batch.arrow
  score batch.arrow > reply.csv
  printf 'a stray print, '
  echo effortlab reply $(wc -c < reply.csv)
  cat reply.csv
done"#;

fn scored_by(script: &str, more: &str) -> Project {
    let programs = Path::new(env!("CARGO_BIN_EXE_effortlab")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let project = applicants(&format!(
        "type: command, run: [sh, score.sh], files: [score.sh], env: [LOG]{more}"
    ));
    let file = project.read("applicants.csv");
    project.write("applicants.csv", file.lines().take(41).join("\n"));
    project.write("log/launches", "");
    project.edit(
        "pipeline.yaml",
        "auc, calibration, demographic_parity, equal_recourse, ",
        "",
    );
    project.edit("pipeline.yaml", "    actions: true\n", "");
    project.edit("pipeline.yaml", ", step: 50", "");
    let log = project.path("log");
    (project.with("score.sh", format!("{SCORE}{script}")))
        .with_variable("PATH", path)
        .with_variable("LOG", log)
}

#[test]
fn one_process_scores_each_row_once_and_gives_what_launches_give() {
    let (launched, served) = (scored_by(LAUNCHED, ""), scored_by(SERVED, ""));
    served.show("fit.history");
    served.write("log/launches", "");
    served.write("log/rows", "");
    assert_eq!(served.show("audit"), launched.show("audit"));
    assert!(overall(&served, "equal_improvability")["value"].as_f64() > Some(0.0));
    assert_eq!(served.read("log/launches"), "started\n");
    assert!(launched.read("log/launches").lines().count() > 3);
    let rows = served.read("log/rows");
    let rows = Vec::from_iter(rows.lines().filter(|row| !row.contains("savings")));
    assert!(rows.len() > 400 && rows.iter().all_unique());
}

#[test]
fn a_server_that_fails_hangs_or_answers_wrongly_fails_the_task() {
    for (body, cause) in [
        ("echo out of memory >&2; exit 7", "out of memory"),
        ("exit 0", "gave no reply"),
        ("sleep 60", "was stopped after 1s"),
        (
            "echo effortlab reply 99; echo score; exit 0",
            "ended within one",
        ),
        ("echo effortlab reply many; sleep 60", "has no length"),
        (
            "printf 'effortlab reply 10\\nscore\\n1\\n2\\n'; cat > /dev/null",
            "2 scores for 40 rows",
        ),
    ] {
        let timeout = if body == "sleep 60" { 1 } else { 30 };
        let script = format!("echo effortlab ready; read length || exit 0; {body}");
        let project = scored_by(&script, &format!(", timeout: {timeout}"));
        project.effortlab(&["run"]).exits(1).says(cause);
    }
}

#[test]
fn another_fingerprint_reruns_all_that_uses_the_program() {
    let project = scored_by(SERVED, ", fingerprint: [sh, versions.sh]");
    let copies = "  copy: {kind: command, matrix: {k: [1, 2]}, run: [sh, -c, 'echo x > t.csv; echo $0 >> t.csv', $k], env: [LOG], fingerprint: [sh, versions.sh], outputs: {t: table}}\n  audit:";
    project.edit("pipeline.yaml", "  audit:", copies);
    let versions = |version: &str| {
        project.write(
            "versions.sh",
            format!("echo ran >> log/fingerprints; echo {version}; echo $$ >&2"),
        );
        project.write("log/fingerprints", "");
        let ran = project.run(&[]).ran();
        assert_eq!(project.read("log/fingerprints"), "ran\n");
        ran.len()
    };
    assert_eq!(
        [versions("1.0"), versions("1.0"), versions("1.1")],
        [6, 0, 4]
    );
    project.write("versions.sh", "echo 1.1 >&2");
    project
        .effortlab(&["run"])
        .exits(1)
        .says("printed nothing to standard output");
    project.write("versions.sh", "echo no pip >&2; exit 1");
    project.effortlab(&["run"]).exits(1).says("no pip");
}

#[test]
#[ignore = "needs Python with effortlab, pandas and scikit-learn"]
fn an_outside_method_is_compared_selected_and_retrained() {
    let project = Project::empty();
    for name in ["pipeline.yaml", "compare.yaml", "train.py", "score.py"] {
        let content = fs::read(repository(&format!("tests/fixtures/own-model/{name}"))).unwrap();
        project.write(&format!("own/{name}"), content);
    }
    project.write(
        "data/german.data",
        fs::read(repository("pipelines/data/german.data")).unwrap(),
    );
    for file in ["own/pipeline.yaml", "own/compare.yaml"] {
        project.edit(file, "python: python3", &format!("python: {}", python()));
    }
    let show = |stage| {
        (project
            .effortlab(&["show", "own/compare.yaml", stage, "--json"])
            .exits(0))
        .rows()
    };
    let choices = show("best.choices");
    let chosen = choices.iter().find(|row| row["chosen"] == true).unwrap();
    assert!(
        choices.len() == 2
            && choices
                .iter()
                .all(|row| row["value"].as_f64() <= chosen["value"].as_f64())
    );
    assert!(choices.iter().all(|row| row["value"].as_f64() > Some(0.7)));
    // The threshold is set anew in each round, so 70% of the 525 people are accepted whatever their moves.
    let last = show("years.population")
        .into_iter()
        .filter(|row| row["round"] == 2 && row["method"] == "boosting");
    let accepted = last.filter(|row| row["simulated_accepted"] == 1.0).count();
    assert!((367..372).contains(&accepted), "{accepted}");
}

#[test]
fn a_fit_program_gets_the_training_rows_its_settings_and_the_seed() {
    let project = scored_by(
        SERVED,
        ", fit: [sh, -c, 'cp settings.json people.roles.json people.parquet model'], settings: {depth: 3}",
    );
    project.edit(
        "pipeline.yaml",
        "    kind: train\n",
        "    kind: train\n    seed: 5\n    holdout: 0.25\n",
    );
    project.edit(
        "pipeline.yaml",
        "  audit:",
        "  later: {kind: simulate, dynamics: improvement, model: fit, data: people, budget: 1}
  seen: {kind: load, path: out/model/people.parquet}\n  audit:",
    );
    project
        .effortlab(&["show", "fit", "--files", "out"])
        .exits(0);
    assert_eq!(
        project.read("out/model/settings.json"),
        r#"{"depth":3,"seed":5}"#
    );
    let seen = project.show("seen");
    assert!(seen.len() == 30 && seen[0]["default"].is_number());
    project
        .effortlab(&["show", "later.models", "--files", "rounds"])
        .exits(0);
    let [before, after] = [0, 1].map(|round| {
        fs::read(project.path(&format!("rounds/round={round}/model/people.parquet"))).unwrap()
    });
    assert_ne!(before, after);
}

#[test]
fn a_server_may_log_much_and_one_that_dies_fails_at_once() {
    let chatty = SERVED.replace("ready\n", "ready\nseq 50000 >&2\n");
    scored_by(&chatty, "").run(&[]);

    // The helper keeps the output open until the test ends it.
    let dying = "echo effortlab ready\nread length || exit 0\nsetsid sh -c 'while test -e \"$LOG/launches\"; do sleep 0.1; done' &\nexit 7";
    scored_by(dying, "")
        .effortlab(&["run"])
        .exits(1)
        .says("exit status: 7");
}
