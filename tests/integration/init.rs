//! `effortlab init`, and the pipelines that it writes.

use crate::project::{Project, repository};

/// Made-up applicants, with the oddities of a real export.
pub fn loans() -> String {
    let mut text =
        "Customer ID,sex,age,$ income,\"job: kind\",owner,branch,note,model_score,repaid,grade\n"
            .to_owned();
    for id in 0..120_usize {
        let sex = if id == 7 { "" } else { ["F", "M", "M"][id % 3] };
        let income = if id % 17 == 0 {
            "NA".to_owned()
        } else {
            (id * 37 % 90).to_string()
        };
        let repaid = if id % 29 == 0 {
            ""
        } else {
            ["no", "yes"][usize::from(id * 37 % 90 + id % 7 * 5 > 50)]
        };
        let (job, owner) = (
            ["clerk", "cook", "null#1", "a b"][id % 4],
            ["true", "false"][id % 5 % 2],
        );
        let score = (id * 37 % 90) as f64 / 90.0;
        text += &format!(
            "{},{sex},{},{income},{job},{owner},A,n{},{score},{repaid},{}\n",
            id * 3,
            20 + id % 41,
            id % 110,
            id % 13
        );
    }
    text
}

fn drafted(arguments: &str) -> Project {
    let project = Project::empty().with("loans.csv", loans());
    let arguments: Vec<&str> = ["init", "--from", "loans.csv"]
        .into_iter()
        .chain(arguments.split(' '))
        .collect();
    project.effortlab(&arguments).exits(0);
    project
}

#[test]
fn the_starter_project_runs_and_is_never_overwritten() {
    let project = Project::empty();
    project.effortlab(&["init"]).exits(0).says("effortlab run");
    project.effortlab(&["run"]).exits(0).says(".html");
    project.write("pipeline.yaml", "mine");
    project.effortlab(&["init"]).exits(2).says("exists already");
    assert_eq!(project.read("pipeline.yaml"), "mine");
}

#[test]
fn a_drafted_classification_runs_and_marks_its_guesses() {
    let project = drafted("--label repaid --favourable yes --group sex --group age");
    let pipeline = project.read("pipeline.yaml");
    for expected in [
        "# CHECK: ",
        "sex: {protected: F, missing: {fill: unknown}, unjudged: [unknown]}",
        "age: {cut: [39]",
        "\"$$ income\":\n",
        "\"job: kind\": {categorical: true}",
        "# branch is left out",
        "# note is left out",
        "missing: median",
        "keep: [\"Customer ID\"]",
    ] {
        assert!(
            pipeline.contains(expected),
            "{expected} is not in:\n{pipeline}"
        );
    }
    project.effortlab(&["run"]).exits(0).says(".html");
}

#[test]
fn a_drafted_regression_runs() {
    let project = drafted("--label grade --group sex");
    project.run(&[]);
    assert!(
        project
            .show("audit")
            .iter()
            .any(|row| row["metric"] == "mae")
    );
}

#[test]
fn the_guide_to_auditing_a_model_can_be_followed() {
    let project = Project::empty().with("loans.csv", loans().replace("\n21,,", "\n21,M,"));
    let guide = std::fs::read_to_string(repository("docs/guides/audit-your-model.md")).unwrap();
    let commands: Vec<&str> = guide
        .lines()
        .filter_map(|line| line.strip_prefix("effortlab "))
        .collect();
    assert!(commands.len() > 5);
    for command in commands {
        let arguments: Vec<&str> = command.split(' ').take_while(|word| *word != ">").collect();
        if arguments == ["check"] {
            project
                .effortlab(&arguments)
                .exits(3)
                .says("unconfirmed guess");
            let draft = project.read("pipeline.yaml");
            let is_guess = |line: &&str| {
                line.trim_start().starts_with("- \"")
                    || line.trim_start().starts_with("unconfirmed:")
            };
            project.write(
                "pipeline.yaml",
                Vec::from_iter(draft.lines().filter(|line| !is_guess(line))).join("\n"),
            );
        }
        project.effortlab(&arguments).quietly();
    }
    let overall = |row: &&serde_json::Value| {
        row["metric"] == "demographic_parity" && row["statistic"] == "overall"
    };
    let accepted = (0..120).filter(|id| id * 37 % 90 >= 45).count() as f64 / 120.0;
    assert_eq!(
        project.show("audit").iter().find(overall).unwrap()["value"],
        accepted
    );
}

#[test]
fn a_drafted_rule_follows_the_scale_and_the_direction_of_the_scores() {
    for (arguments, rule) in [
        ("yes --score model_score", "{at_least: 0.5}"),
        ("no --score model_score", "{below: 0.5}"),
        ("yes --score age --accept at_least=40", "{at_least: 40}"),
    ] {
        let project = drafted(&format!(
            "--group sex --label repaid --favourable {arguments}"
        ));
        let pipeline = project.read("pipeline.yaml");
        assert!(pipeline.contains(&format!("{rule}}}")), "{pipeline}");
    }
}

#[test]
fn what_cannot_be_drafted_is_explained_and_writes_nothing() {
    let project = Project::empty().with("loans.csv", loans() + "Total,,,,,,,,,,\n");
    let init = |label: &str, more: &[&str]| {
        project.effortlab(
            &[
                &[
                    "init",
                    "study",
                    "--from",
                    "loans.csv",
                    "--group",
                    "sex",
                    "--label",
                    label,
                ],
                more,
            ]
            .concat(),
        )
    };
    init("repaid", &[])
        .exits(2)
        .says("footer: 1")
        .says("--load");
    let footer = ["--load", "footer=1"];
    init("repayd", &footer)
        .exits(2)
        .says("did you mean `repaid`?");
    init("job: kind", &footer).exits(2).says("--favourable");
    assert!(!project.path("study").exists());
    init(
        "job: kind",
        &[&footer[..], &["--favourable", "cook"]].concat(),
    )
    .exits(0);
    assert!(
        project
            .read("study/pipeline.yaml")
            .contains("path: \"../loans.csv\"")
    );
    project.run(&["study/pipeline.yaml"]);
}
