//! The pipelines on equal improvability, against figures that were computed independently, in NumPy.

use std::fmt::Write as _;
use std::fs;
use std::io::{Cursor, Write as _};

use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use crate::metrics::Rows;
use crate::project::{Project, files_below, repository, shared};

const STUDY: &str = "chakar-2024.yaml";

/// The study with the one data file that ships.
fn study() -> Project {
    let (project, pipelines) = (Project::empty(), repository("pipelines"));
    let mut files = files_below(&pipelines.join("chakar-2024"));
    files.extend([STUDY, "data/german.data"].map(|name| pipelines.join(name)));
    for file in files {
        let name = file.strip_prefix(&pipelines).unwrap().to_str().unwrap();
        project.write(name, fs::read(&file).unwrap());
    }
    project
}

fn numbers<'a>(rows: &'a Rows, column: &'a str) -> impl Iterator<Item = f64> + 'a {
    rows.0.iter().map(move |row| row[column].parse().unwrap())
}

#[test]
fn numpys_generator_gives_the_papers_rows() {
    let rows = Rows::of_file(&study(), STUDY, "synthetic/rows");
    assert_eq!(rows.0.len(), 20_000);
    for (column, first) in [("x1", 0.537705), ("x2", 1.402158), ("z", 0.0), ("y", 1.0)] {
        let found = numbers(&rows, column).next().unwrap();
        assert!((found - first).abs() < 1e-6, "{column}: {found}");
    }
    let sums = ["z", "y"].map(|column| numbers(&rows, column).sum::<f64>());
    assert_eq!(sums, [7880.0, 7557.0]);
}

#[test]
fn the_dynamics_match_their_independent_check() {
    let project = study();
    project.edit(STUDY, "rounds: 10", "rounds: 3");
    let found = Rows::of_file(&project, STUDY, "dynamics");
    let policies = ["erm", "dp", "be", "er", "ilfcr_published", "ei", "ilfcr"];
    let expected = [
        (
            "i",
            0.547,
            [0.298, 0.203, 0.227, 0.210, 0.299, 0.202, 0.203],
        ),
        (
            "ii",
            0.547,
            [0.270, 0.129, 0.163, 0.137, 0.530, 0.099, 0.058],
        ),
        (
            "iii",
            0.683,
            [0.386, 0.245, 0.287, 0.106, 0.300, 0.103, 0.104],
        ),
        (
            "iv",
            0.323,
            [0.050, 0.068, 0.060, 0.081, 0.392, 0.046, 0.047],
        ),
    ];
    for (scenario, start, ends) in expected {
        for (policy, end) in policies.iter().zip(ends) {
            let case = format!("metric=total_variation scenario={scenario} policy={policy}");
            found.assert_near(&format!("{case} round=0"), start, 5e-4);
            found.assert_near(&format!("{case} round=3"), end, 0.01);
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_german_example_matches_its_independent_check() {
    let project = Project::new(&fs::read_to_string(shared("examples/german.yaml")).unwrap());
    let project = project.with_german();
    project.effortlab(&["check"]).exits(0);
    let audit = Rows::of(&project, "audit");
    for (method, expected) in [
        ("erm", 0.220),
        ("covariance", 0.262),
        ("kde", 0.242),
        ("loss", 0.240),
    ] {
        let of_seed = |seed| {
            audit.value(&format!(
                "method={method} seed={seed} metric=error_rate statistic=overall"
            ))
        };
        let found = (1..=5).map(of_seed).sum::<f64>() / 5.0;
        assert!((found - expected).abs() <= 0.02, "{method}: {found}");
    }
}

/// Made-up people, packed and padded as the Census Bureau does. The first 300 belong to the task, and the first 41 earn over 50,000.
fn census_zip() -> Vec<u8> {
    let mut records = String::from(
        "RT,SERIALNO,PUMA,ST,PWGTP,AGEP,COW,MAR,RELP,SCHL,SEX,WKHP,OCCP,PINCP,POBP,RAC1P,PWGTP1\n",
    );
    let mut add = |serial: usize, weight: u32, age: usize, hours: &str, income: &str| {
        let (school, sex, kind) = (1 + serial % 24, 1 + serial % 2, serial % 3);
        let (class, job) = match hours {
            "" => ("", ""),
            _ => ("1", ["0010", "1021", "9825"][kind]),
        };
        writeln!(
            records,
            "P,2018HU{serial:07},03701,06,{weight:05},{age:02},{class},{},{kind:02},{school:02},{sex},{hours},{job},{income},006,1,-0003",
            1 + kind
        )
        .unwrap();
    };
    for serial in 0..300 {
        let income = if serial < 41 { "0050001" } else { "0050000" };
        add(
            serial,
            1,
            17 + serial % 40,
            ["08", "40"][serial % 2],
            income,
        );
    }
    add(300, 1, 16, "40", "0060000");
    add(301, 1, 40, "40", "0000100");
    add(302, 1, 40, "40", "-001200");
    add(303, 1, 70, "", "0060000");
    add(304, 0, 40, "40", "0060000");
    add(305, 1, 4, "", "");

    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in [("psam_p06.csv", &records[..]), ("README.pdf", "%PDF-1.5")] {
        let options = zip::write::SimpleFileOptions::default();
        zip.start_file(name, options).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each cell of a claim that is about `dataset`.
fn cells<'a>(findings: &'a Json, dataset: &str) -> Vec<&'a Json> {
    let claims = findings["claims"].as_array().unwrap().iter();
    let cells: Vec<_> = claims
        .flat_map(|claim| claim["cells"].as_array().unwrap())
        .filter(|cell| cell["axes"]["dataset"] == dataset)
        .collect();
    assert!(!cells.is_empty(), "no claim is about {dataset}");
    cells
}

/// Runs every stage with a token amount of training, which makes the published figures fail.
fn check_briefly(project: &Project, flags: &[&str]) -> (Json, String) {
    let check = ["check", STUDY, "--json", "--out=out", "--profile=smoke"];
    let outcome = project.effortlab(&[&check, flags].concat()).exits(3);
    (outcome.json(), project.read("out/report.html"))
}

#[track_caller]
fn assert_error_rates_are_measured(findings: &Json, dataset: &str) {
    for cell in cells(findings, dataset) {
        let is_measured = cell["findings"][0]["found_value"].is_f64();
        assert!(
            is_measured || cell["axes"]["metric"] != "error_rate",
            "{cell}"
        );
    }
}

#[test]
fn the_census_profile_reads_the_bureaus_person_records() {
    let zip = census_zip();
    let digest = hex::encode(Sha256::digest(&zip));
    let project = study().with("mirror/csv_pca.zip", zip);
    let mirror = project.path("mirror");
    let project = project.with_variable("EFFORTLAB_MIRROR", mirror);
    let real = "6194ade52892ddb0e41903f7d3b49399842f08eeebd42e6b19ee8e417affbf79";
    project.edit("chakar-2024/acs.yaml", real, &digest);
    let show = [
        "show",
        STUDY,
        "acs/people",
        "--format=csv",
        "--profile=census",
    ];
    let mut people = Rows::parse(&project.effortlab(&show).exits(0).stdout);
    people.0.retain(|row| row["sensitive"] == "one");
    assert_eq!(people.0.len(), 300);
    assert_eq!(numbers(&people, "PINCP").sum::<f64>(), 41.0);
    assert_eq!(numbers(&people, "SCHL").take(3).sum::<f64>(), 6.0);

    let (findings, report) = check_briefly(&project, &["--set=acs=census"]);
    assert!(report.contains("ACSIncome here is the Census Bureau"));
    assert_error_rates_are_measured(&findings, "acs");
}

#[test]
fn a_missing_file_stops_only_what_needs_it_and_the_report_names_it() {
    let (findings, report) = check_briefly(&study(), &[]);
    for (dataset, file) in [
        ("acs", "acs-income-ca-2018-sample.csv"),
        ("clients", "UCI_Credit_Card.csv"),
    ] {
        assert!(report.contains(&format!(
            "{file} is not available, so what needs it was skipped"
        )));
        for cell in cells(&findings, dataset) {
            assert_eq!(cell["verdict"], "not_tested");
            assert!(cell["reason"].as_str().unwrap().contains(file));
        }
    }
    assert_error_rates_are_measured(&findings, "synthetic");
    assert_error_rates_are_measured(&findings, "german");
}
