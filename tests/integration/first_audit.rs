//! What `init` guesses, flags and reports for tables as people have them.

use serde_json::Value as Json;

use crate::project::{Outcome, Project};

/// A table with each row repeated this many times.
fn table(header: &str, rows: &[(&str, usize)]) -> String {
    let rows = rows
        .iter()
        .map(|(row, copies)| format!("{row}\n").repeat(*copies));
    format!("{header}\n{}", String::from_iter(rows))
}

#[track_caller]
fn drafted(csv: &str, arguments: &str) -> Project {
    let project = Project::empty().with("d.csv", csv);
    let arguments = Vec::from_iter(
        ["init", "--from=d.csv"]
            .into_iter()
            .chain(arguments.split(' ')),
    );
    project.effortlab(&arguments).exits(0);
    project
}

#[track_caller]
fn check(project: &Project, code: i32) -> Outcome {
    project.effortlab(&["check"]).exits(code)
}

/// Each group's value of a metric.
fn by_group(project: &Project, metric: &str) -> Json {
    let rows = project.show("audit").into_iter();
    let rows = rows.filter(|row| row["metric"] == metric && row["statistic"] == "group");
    Json::Object(
        rows.map(|row| {
            (
                row["group"].as_str().unwrap().to_owned(),
                row["value"].clone(),
            )
        })
        .collect(),
    )
}

fn report(project: &Project) -> String {
    project.read("results/pipeline/report.md").replace('\\', "")
}

#[test]
fn decisions_alone_are_audited_however_they_are_written_and_four_fifths_is_enough() {
    for (column, yes, no, is_guessed) in [
        ("hired", "1", "0", true),
        ("hired", "true", "false", true),
        ("hired", "Yes", "No", false),
        ("status", "Approved", "Withdrawn", false),
    ] {
        let rows = [
            format!("F,{yes}"),
            format!("F,{no}"),
            format!("M,{yes}"),
            format!("M,{no}"),
        ];
        let csv = table(
            &format!("sex,{column}"),
            &[(&rows[0], 4), (&rows[1], 6), (&rows[2], 5), (&rows[3], 5)],
        );
        let (project, score) = (
            Project::empty().with("d.csv", &csv),
            format!("--score={column}"),
        );
        let init = project.effortlab(&["init", "--from=d.csv", "--group=sex", &score]);
        if is_guessed {
            check(&project, 3).says("the claims rest on 1 unconfirmed guess");
        } else {
            init.exits(2).says("--accept");
        }
        let confirmed = drafted(
            &csv,
            &format!("--group=sex --score={column} --accept={yes}"),
        );
        confirmed.effortlab(&["check", "--strict"]).exits(0);
        assert_eq!(
            by_group(&confirmed, "impact_ratio"),
            serde_json::json!({"F": 0.8, "M": 1.0})
        );
    }
}

#[test]
fn a_guess_stays_in_check_and_the_report_until_its_line_is_deleted() {
    let csv = table(
        "sex,default,pd",
        &[
            ("F,0,0.1", 4),
            ("F,1,0.9", 16),
            ("M,0,0.1", 6),
            ("M,1,0.8", 14),
        ],
    );
    let project = drafted(
        &csv,
        "--label=default --favourable=0 --group=sex --score=pd",
    );
    let guess = "below 0.5";
    check(&project, 3).says(guess).says("found 0.6667");
    let page = report(&project);
    for text in [
        guess,
        "favourable where “default” is 0.",
        "selected where “pd” is below 0.5.",
        "The data cannot tell for F (sex).",
        "| sex | F | 20 | 20.0% | 0.67 (",
        "| F | 0.200 [",
        "| 20 |",
    ] {
        assert!(page.contains(text), "{text} is not in {page}");
    }
    let pipeline = project.read("pipeline.yaml");
    let kept = pipeline
        .lines()
        .filter(|line| !(line.contains("- \"") && line.contains(" taken as ")));
    project.write(
        "pipeline.yaml",
        Vec::from_iter(kept)
            .join("\n")
            .replace("below: 0.5", "at_most: 0.85"),
    );
    assert!(
        project
            .run(&[])
            .with_status("cached")
            .contains(&"people".to_owned())
    );
    let page = report(&project);
    assert!(
        !page.contains("taken as") && page.contains("“pd” is at most 0.85."),
        "{page}"
    );
}

#[test]
fn codes_are_never_cut_and_small_or_unknown_groups_are_named() {
    let rare = Vec::from_iter((20..31).map(|code| format!("{code},0")));
    let mut rows = vec![("3,1", 8), ("3,0", 12), ("5,1", 16), ("5,0", 4), (",0", 1)];
    rows.extend(rare.iter().map(|row| (row.as_str(), 2)));
    let project = drafted(
        &table("ancestry,hired", &rows),
        "--group=ancestry --score=hired --accept=1",
    );
    (check(&project, 3).says("found 0.5,"))
        .says("numbers in `ancestry` is taken as the code of a group")
        .says("no `ancestry` (1) are made a group")
        .says("cannot tell for 3 (ancestry), 20 (ancestry)");
    let banded = drafted(
        &table("ancestry,hired", &rows),
        "--group=Ancestry --score=HIRED --cut=ancestry=4",
    );
    assert_eq!(by_group(&banded, "demographic_parity")["up to 4"], 0.4);
}

#[test]
fn a_code_for_no_answer_is_named_and_is_not_the_protected_group() {
    let rows = [
        ("1,1", 20),
        ("1,0", 9),
        ("2,1", 12),
        ("2,0", 4),
        ("-9,1", 11),
    ];
    let project = drafted(
        &table("sex,hired", &rows),
        "--group=sex --score=hired --accept=1",
    );
    check(&project, 3).says("in `sex`, `-9` is taken to mean no answer");
    assert!(project.read("pipeline.yaml").contains("protected: 2,"));
}

#[test]
fn only_what_describes_a_person_is_a_feature_and_special_codes_are_no_amounts() {
    let mut csv =
        ",customerNo,hh_id,PWGTP,PWGTP1,old_score,position,paid_flag,sex,income,late,repaid\n"
            .to_owned();
    for row in 0..100 {
        let (income, late) = if row % 10 == 0 {
            (-666666666, -9)
        } else {
            (row * 37 % 90, row % 40)
        };
        let (label, sex) = (
            usize::from(row * 7 % 100 > 40),
            ["F", "M"][row as usize % 2],
        );
        let others = format!(
            "{},{},{},{},{},0.{row},{}",
            row * 31 % 997,
            row % 50,
            row / 3,
            1 + row % 7,
            row % 5,
            row * 13 % 100
        );
        csv += &format!("{others},{},{sex},{income},{late},{label}\n", 1 - label);
    }
    let project = drafted(&csv, "--label=repaid --favourable=1 --group=sex");
    let pipeline: serde_yaml::Value = serde_yaml::from_str(&project.read("pipeline.yaml")).unwrap();
    let features = pipeline["stages"]["people"]["features"]
        .as_mapping()
        .unwrap();
    assert_eq!(Vec::from_iter(features.keys()), ["income", "late"]);
    project.effortlab(&["run"]).quietly();
    (project.effortlab(&["check"]).exits(3))
        .says("in `income`, special codes are read as no value: `-666666666`")
        .says("in `late`, special codes are read as no value: `-9`")
        .says("`PWGTP` looks like a weight");
    assert!(
        project
            .show("people")
            .iter()
            .all(|row| row["income"].as_f64() >= Some(0.0))
    );
}

#[test]
fn outcomes_alone_several_good_values_weights_and_intersections() {
    let rows = [
        ("F,old,Pass,1", 5),
        ("F,old,Fail,3", 5),
        ("F,young,Merit,2", 10),
        ("M,old,Pass,1", 10),
        ("M,young,Left,1", 10),
    ];
    let csv = table("sex,age,result,w", &rows);
    let flags = "--group=sex --group=age --label=result --favourable=Pass --favourable=Merit";
    for (more, rate) in [("", 0.75), (" --weight=w", 0.625), (" --count=w", 0.625)] {
        let csv = if more.is_empty() {
            csv.replace(",w\n", ",row_id\n")
        } else {
            csv.clone()
        };
        let project = drafted(&csv, &format!("{flags}{more}"));
        check(&project, 3).says("`Fail`, `Left` in `result` are all taken as unfavourable");
        let rates = by_group(&project, "base_rate");
        assert_eq!(
            (&rates["F"], &rates["F & young"]),
            (&rate.into(), &1.0.into())
        );
        assert!(report(&project).contains("| F & young |"));
    }
}

#[test]
fn a_suppressed_first_row_is_data_and_no_second_header() {
    let rows = String::from_iter((1..20).map(|tract| format!("T{tract},{tract}000,{tract}\n")));
    let project = Project::new("version: 1\nstages:\n  file: {kind: load, path: t.csv}\n");
    project.write(
        "t.csv",
        format!("ID,B1E,B1M\nGeography,Estimate,Margin\nT0,-,**\n{rows}"),
    );
    project
        .effortlab(&["run"])
        .exits(1)
        .says("`skip_after_header: 1`");
    project.write("t.csv", format!("ID,B1E,B1M\nT0,(X),-\n{rows}"));
    assert_eq!(project.show("file").len(), 20);
}

#[test]
fn what_could_pass_the_claim_wrongly_stays_a_guess() {
    let decided = "--group=sex --score=hired --accept=yes";
    let outcomes = "--group=sex --label=hired --favourable=yes";
    let even = [("F,yes", 10), ("F,no", 10), ("M,yes", 10), ("M,no", 10)];
    let with = |row| table("sex,hired", &[&even[..], &[(row, 10)]].concat());
    let counts = "sex,hired,applicants\nF,yes,25\nF,no,25\nM,yes,45\nM,no,5\n";
    let featured =
        String::from_iter((0..100).map(|row| {
            format!("{},yes,{}\n", ["F", "M"][row % 2], row % 7).replace("yes,0", "no,0")
        }));
    for (csv, arguments, guess) in [
        (with("M,Yes"), decided, "are all taken as not selected"),
        (with("F,"), outcomes, "rather than an unfavourable one"),
        (
            with("Decline to self-identify,no"),
            decided,
            "is taken to mean no answer",
        ),
        (
            with("9,no").replace('F', "1").replace('M', "2"),
            decided,
            "`9` is taken to mean no answer",
        ),
        (counts.to_owned(), decided, "--count says so"),
        (
            format!("sex,hired,x\n{featured}"),
            outcomes,
            "a stand-in model",
        ),
    ] {
        let checked = drafted(&csv, arguments).effortlab(&["check", "--strict"]);
        checked.exits(3).says("unconfirmed").says(guess);
    }
}

#[test]
fn unnamed_ids_and_scores_are_no_features_and_bands_are_not_cut() {
    let rows = (0..66_u32).map(|row| {
        let (score, id) = (f64::from(row) / 66.0, row * 7919 % 1009 * 9001);
        format!(
            "{},{score},{},{id},{}\n",
            row % 11 + 1,
            score * 0.9,
            row % 5
        )
    });
    let csv = "income2,pd,other,member,x\n".to_owned() + &String::from_iter(rows);
    let pipeline = drafted(&csv, "--group=income2 --score=pd").read("pipeline.yaml");
    for expected in [
        "# other is left out",
        "# member is left out",
        "\n      x:\n",
    ] {
        assert!(pipeline.contains(expected), "{pipeline}");
    }
    assert!(!pipeline.contains("cut: ["));
}
