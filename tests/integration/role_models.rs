//! People keep their own groups when they copy a role model.

use crate::metrics::{Rows, project};
use crate::project::Project;

/// Pay is twice the skill, and 10 more for a man. A woman is the most skilled.
const WORKERS: &str = "sex,skill,pay\nF,1,2\nF,2,4\nF,5,10\nM,1,12\nM,3,16\nM,4,18\n";

fn workers(people: &str, model: &str, settings: &str) -> Project {
    let stages = format!(
        "
  people: {{kind: prepare, data: table, label: pay, groups: {{sex: }}, {people}}}
  fit: {{kind: train, data: people, {model}}}
  audit: {{kind: evaluate, model: fit, data: people, measures: [{{bounded_effort: {{at: [9]}}}}], {settings}}}
  copying: {{kind: simulate, dynamics: imitation, model: fit, data: people, {settings}}}"
    );
    project(WORKERS, &stages)
}

const SKILL: &str = "features: {skill: }";
const READS_SEX: &str = "model: {type: linear}, use_groups: true";

#[track_caller]
fn assert_rewards(project: &Project, expected: [f64; 6]) {
    let people = Rows::of(project, "audit.people");
    let rewards = people
        .0
        .iter()
        .map(|row| row["reward"].parse::<f64>().unwrap());
    let is_near = rewards
        .zip(expected)
        .all(|(found, expected)| (found - expected).abs() < 1e-9);
    assert!(
        is_near && people.0.len() == 6,
        "{}",
        people.column("reward")
    );
}

#[test]
fn a_role_model_offers_the_score_that_the_person_would_get() {
    let project = workers(SKILL, READS_SEX, "");
    assert_rewards(&project, [8.0, 6.0, 0.0, 8.0, 4.0, 2.0]);
    let after = Rows::of(&project, "copying.population");
    assert_eq!(after.column("skill"), "1 2 5 1 3 4 5 5 5 5 5 5");
    assert!(
        !project
            .effortlab(&["run"])
            .exits(0)
            .stderr
            .contains("warning")
    );
}

#[test]
fn own_group_limits_the_role_models() {
    let project = workers(SKILL, READS_SEX, "role_models: own-group");
    assert_rewards(&project, [8.0, 6.0, 0.0, 6.0, 2.0, 0.0]);
}

#[cfg(unix)]
#[test]
fn a_program_scores_role_models_in_the_persons_group_whichever_column_it_reads() {
    let script = format!(
        "echo '{{version: 1, stages: {{rows: {{kind: load, path: people.parquet}}}}}}' > p.yaml
        {} show p.yaml rows -q --format csv | awk -F, '
          NR == 1 {{ for (i = 1; i <= NF; i++) at[$i] = i; print \"score\"; next }}
          {{ print 2 * $at[\"skill\"] + 10 * ($at[\"sex\"] == \"M\") }}' > scores.csv",
        env!("CARGO_BIN_EXE_effortlab")
    );
    for people in [SKILL, "features: {skill: }, keep: [sex]"] {
        let model = "model: {type: command, run: [sh, score.sh], files: [score.sh]}";
        let project = workers(people, model, "").with("score.sh", &script);
        assert_rewards(&project, [8.0, 6.0, 0.0, 8.0, 4.0, 2.0]);
    }
}
