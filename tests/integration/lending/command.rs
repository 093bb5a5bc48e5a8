//! `dynamics: command`.
#![cfg(unix)]

use super::scored;
use crate::metrics::Rows;
use crate::project::Project;

fn behaving(script: &str) -> Project {
    let stages = "
  years: {kind: simulate, dynamics: command, model: scores, data: people, run: [sh, step.sh], files: [step.sh], rounds: 2}
  audit: {kind: evaluate, model: years, data: years, measures: [demographic_parity]}";
    scored(
        "group,score,label\na,0.1,0\na,0.3,1\nb,0.2,0\nb,0.9,1\n",
        stages,
    )
    .with("step.sh", script)
}

#[test]
fn a_programs_moves_are_measured_round_by_round() {
    let project = behaving(
        r#"if grep -Eq '"round": ?1' settings.json; then second=0.6 first=0.1; else second=0.6 first=0.7; fi
        printf 'score\n%s\n%s\n0.2\n0.9\n' $first $second > next.csv"#,
    );
    let (audit, years) = (Rows::of(&project, "audit"), Rows::of(&project, "years"));
    for (round, rate) in [0.0, 0.5, 1.0].into_iter().enumerate() {
        audit.assert_near(&format!("round={round} group=a"), rate, 0.0);
    }
    years.assert_near("round=2 statistic=overall", 0.25, 0.0);
}

#[test]
fn a_program_may_not_lose_people_or_change_their_groups() {
    for (script, message) in [
        (
            r"printf 'score\n1\n' > next.csv",
            "wrote 1 rows for 4 people",
        ),
        (
            r"printf 'group\nb\na\nb\na\n' > next.csv",
            "changed `group` in row 1",
        ),
        (
            r"printf 'score\n0.9\n0.1\n0.3\n0.2\n' > next.csv",
            "values of `score` in another order",
        ),
        ("exit 7", "in round 1"),
    ] {
        behaving(script).effortlab(&["run"]).exits(1).says(message);
    }
}
