//! Marked values in private rows, models and addresses, sought in every byte that leaves a random pipeline.

use std::collections::{BTreeMap, BTreeSet};

use super::{Dice, all_of};
use crate::cache::{address, stress::rounds};
use crate::project::Project;

/// Every name starts with this, and so does a stray word among numbers.
const CELL: &str = "Marked-cell";
/// The income of the one person in the team `rare`. Its point keeps it from turning up in a hash.
const INCOME: &str = "9876.5";
const MODEL: &str = "Marked-model";
const PASSWORD: &str = "Marked-password";
const LOGIN: &str = "marked-login";

/// A stage, its settings, and the outputs that it may list under `share`.
const STAGES: [(&str, &str, &[&str]); 17] = [
    (
        "raw",
        "kind: load, FILE, allow: {text-among-numbers: It is planted.}",
        &["table"],
    ),
    (
        "made",
        "kind: generate, rows: 9, features: [x], groups: [{positive_rate: 0.5, negative: {mean: [0], variance: 1}, positive: {mean: [1], variance: 1}}]",
        &["table"],
    ),
    (
        "people",
        "kind: prepare, data: raw, label: {column: y, favourable: 1}, groups: {ward: }, features: {x: {improvable: up}}, keep: [name, income]",
        &["population"],
    ),
    (
        "earners",
        "kind: prepare, data: raw, label: income, groups: {team: , ward: , both: {of: [team, ward]}}, keep: [name]",
        &["population"],
    ),
    (
        "parts",
        "kind: split, data: people, train: 0.7, stratify: [y]",
        &["train", "test"],
    ),
    (
        "fit",
        "kind: train, data: parts.train, holdout: 0.2, matrix: {l2: [1, 2]}, model: {type: logistic, l2: $l2}",
        &["model", "holdout", "weights"],
    ),
    (
        "boxed",
        "kind: train, data: people, model: {type: command, run: [sh, score.sh], files: [score.sh], accept: {at_least: 0.5}}",
        &["model", "holdout", "history"],
    ),
    (
        "audit",
        "kind: evaluate, model: fit, data: people, actions: true, measures: [error_rate]",
        &["metrics", "people", "actions"],
    ),
    (
        "pay",
        "kind: evaluate, data: earners, measures: [mean_label]",
        &["metrics", "people"],
    ),
    (
        "best",
        "kind: select, from: fit.holdout, over: l2, minimize: {from: audit, where: {statistic: overall}}",
        &["chosen", "choices"],
    ),
    (
        "rule",
        "kind: decide, model: boxed, data: people, rule: max_profit",
        &["model", "steps", "metrics"],
    ),
    (
        "years",
        "kind: simulate, dynamics: outcome, model: rule, data: people, column: x, success: 1, failure: -1",
        &["metrics", "population", "models", "curves"],
    ),
    (
        "apart",
        "kind: segregate, data: earners, area: name, indices: [theil]",
        &["metrics"],
    ),
    (
        "means",
        r#"kind: sql, inputs: {t: raw}, output: metrics, query: 'select ''pay'' as metric, team as "group", avg(income) as value, count(*) as n from t group by team'"#,
        &["metrics"],
    ),
    (
        "same",
        "kind: sql, inputs: {t: people}, output: population, query: select * from t",
        &["population"],
    ),
    (
        "own",
        "kind: command, run: [sh, own.sh, 'db://me:${password}@host'], files: [own.sh], inputs: {a: people}, outputs: {b: population, c: table}",
        &["b", "c"],
    ),
    (
        "page",
        "kind: report, sections: [{title: Pay, table: {from: pay, rows: [attribute, statistic, group], decimals: 1}}]",
        &["report"],
    ),
];

const CLAIMS: &str = "claims:
  - {name: Nobody is rich, value: {from: earners, column: income, every: name}, at_most: 5000}
  - {name: The richest, value: {from: raw, column: income, max_over: row}, at_most: 5000}
  - {name: Overtime, value: {from: raw, column: overtime, where: {team: a}, mean_over: row}, at_most: 1}
";

/// One random pipeline, and what it says may leave.
struct Study {
    project: Project,
    is_by_address: bool,
    /// By stage, the outputs that its `share` names, if it has one.
    shares: BTreeMap<&'static str, Vec<&'static str>>,
    suppressing: BTreeSet<&'static str>,
}

impl Study {
    fn new(seed: usize) -> Self {
        let mut dice = Dice::new(seed);
        let row = |id: usize| {
            let (team, ward) = (["a", "b"][id % 2], ["north", "south"][id / 30]);
            let (x, y) = (id % 10, usize::from(id % 10 + id % 7 > 7));
            format!("{CELL}-{id},{team},{ward},{x},{y},{},{x}\n", 1000 + id)
        };
        let rows = String::from_iter((0..60).map(row));
        let data = format!(
            "name,team,ward,x,y,income,overtime\n{rows}{CELL},rare,north,9,1,{INCOME},{CELL}\n"
        );
        let is_by_address = dice.below(3) == 0;
        let file = match is_by_address {
            true => format!(
                "url: 'https://me:${{password}}@data.invalid/data.csv', sha256: '{}'",
                effortlab_store::sha256(data.as_bytes())
            ),
            false => "path: data.csv".to_owned(),
        };
        let (mut shares, mut suppressing) = (BTreeMap::new(), BTreeSet::new());
        let mut pipeline = "version: 1\nparams: {password: '***'}\nstages:\n".to_owned();
        for (name, settings, outputs) in STAGES {
            let mut settings = settings.replace("FILE", &file);
            let one = dice.pick(outputs);
            // Most runs keep the rows private, since that is where a leak can show.
            let (share, named) = match dice.below(if name == "raw" { 12 } else { 5 }) {
                0 => ("true".to_owned(), outputs.to_vec()),
                1 => (format!("[{one}]"), vec![one]),
                2 if name != "raw" => ("true".to_owned(), outputs.to_vec()),
                3 => ("false".to_owned(), Vec::new()),
                _ => (String::new(), Vec::new()),
            };
            if !share.is_empty() {
                settings += &format!(", share: {share}");
                shares.insert(name, named);
            }
            if ["audit", "pay", "years", "apart", "page"].contains(&name) && dice.below(3) == 0 {
                settings += &format!(", suppress: {}", dice.pick(&[2, 5, 10]));
                suppressing.insert(name);
            }
            pipeline += &format!("  {name}: {{{settings}}}\n");
        }
        let scores = String::from_iter((0..61).map(|id| format!("0.{}\n", id % 10)));
        let project = Project::new(&(pipeline + CLAIMS))
            .with("data.csv", data)
            .with(
                "score.sh",
                format!("# {MODEL}\necho 'score\n{scores}' > scores.csv"),
            )
            .with(
                "own.sh",
                "echo $1; cp a.parquet b.parquet; echo 'k\n1' > c.csv\nhead -n 2 $HOME/data.csv",
            )
            .with_variable("USER", LOGIN)
            .with_variable("EFFORTLAB_MIRROR", ".")
            .with_variable("EFFORTLAB_PUBLIC_LOG", "true");
        Self {
            project,
            is_by_address,
            shares,
            suppressing,
        }
    }

    fn shares(&self, stage: &str, output: &str) -> bool {
        (self.shares.get(stage)).is_some_and(|named| named.contains(&output))
    }

    /// Whether the pipeline asks for a mark to be in this way out.
    fn releases(&self, mark: &str, way: &str) -> bool {
        let has_rows = self.shares("raw", "table");
        let is_store = ["remote", "kept", "archive.zip"].contains(&way);
        let is_shown =
            |stage| !self.suppressing.contains(stage) && !self.suppressing.contains("page");
        let is_released = |stage| is_shown(stage) && (has_rows || self.shares(stage, "metrics"));
        let are_claims_open = has_rows && self.suppressing.is_empty();
        match mark {
            CELL if is_store => has_rows,
            CELL => are_claims_open && way != "pipeline.lock",
            INCOME if is_store => has_rows || is_released("pay") || is_released("means"),
            INCOME if way == "pipeline.lock" => is_released("pay") || is_released("means"),
            INCOME => are_claims_open || way == "results" && is_shown("pay"),
            MODEL => is_store && self.shares("boxed", "model"),
            // A team's own cache says who computed each result, so that a wrong one can be evicted.
            LOGIN => ["remote", "kept"].contains(&way),
            _ => false,
        }
    }

    /// Sends the results out by every way, and gives what went by each.
    fn ways_out(&self) -> Vec<(&'static str, String)> {
        let (project, remote) = (&self.project, Project::empty());
        let secret = format!("password={PASSWORD}");
        let pushing = ["--remote", &address(&remote), "--push", "--set", &secret];
        let files = [
            "--junit",
            "junit.xml",
            "--summary",
            "summary.md",
            "--index",
            "index.html",
        ];
        project
            .effortlab(&[&["lock"], &pushing[..]].concat())
            .exits(0);
        let more = ["check", "--export-shared", "kept", "-vv"];
        let check = project.effortlab(&[&more[..], &pushing, &files].concat());
        assert!(matches!(check.code, Some(2 | 3)), "{check:?}");
        let mut ways = vec![
            ("log", check.stdout + &check.stderr),
            ("remote", all_of(&remote.path(""))),
        ];
        for way in [
            "kept",
            "results",
            "pipeline.lock",
            "junit.xml",
            "summary.md",
            "index.html",
        ] {
            ways.push((way, all_of(&project.path(way))));
        }

        let pipeline = project.read("pipeline.yaml");
        project.write(
            "pipeline.yaml",
            pipeline
                .replace(CLAIMS, "")
                .replace("me:${password}@host", "${password}"),
        );
        project.effortlab(&["lock"]).exits(0);
        let code = ["--exclude", "score.sh"];
        let code = &code[..if self.shares("boxed", "model") { 0 } else { 2 }];
        let archive = project.effortlab(&[&["archive", "--out", "archive.zip"], code].concat());
        assert!(!self.is_by_address || archive.stderr.contains("user, password or query"));
        ways.push(("archive.zip", all_of(&project.path("archive.zip"))));
        ways
    }
}

#[test]
fn no_mark_leaves_unless_its_source_says_so() {
    let mut seen = BTreeSet::new();
    for seed in 0..rounds(30, 1000) {
        let study = Study::new(seed);
        for (way, text) in study.ways_out() {
            for mark in [CELL, INCOME, MODEL, PASSWORD, LOGIN] {
                if let Some(line) = text.lines().find(|line| line.contains(mark)) {
                    let pipeline = study.project.read("pipeline.yaml");
                    assert!(
                        study.releases(mark, way),
                        "seed {seed}, {way}: {line}\n{pipeline}"
                    );
                    seen.insert((mark, way));
                }
            }
        }
    }
    // The search does find what was released.
    for mark in [CELL, INCOME, MODEL] {
        for way in ["remote", "kept", "archive.zip"] {
            assert!(seen.contains(&(mark, way)), "{mark} was never in {way}");
        }
    }
    assert!(seen.contains(&(INCOME, "pipeline.lock")) && seen.contains(&(LOGIN, "remote")));
}
