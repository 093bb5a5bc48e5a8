//! `effortlab archive`, and `check` on its file with nothing else at hand.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Read, Write};

use sha2::Digest as _;
use zip::write::SimpleFileOptions;

use crate::project::{Project, files_below};
use crate::services::web::{Host, Reply};

pub type Files = BTreeMap<String, Vec<u8>>;

pub fn unzip(project: &Project) -> Files {
    let mut zip = zip::ZipArchive::new(fs::File::open(project.path("paper.zip")).unwrap()).unwrap();
    let count = zip.len();
    let entry = |index| {
        let (mut entry, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (String::from_utf8(entry.name_raw().into()).unwrap(), bytes)
    };
    (0..count).map(entry).collect()
}

pub fn reader(files: &Files) -> Project {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    let project = Project::empty().with("paper.zip", zip.finish().unwrap().into_inner());
    let temporary = project.path("tmp");
    project
        .with("tmp/.keep", "")
        .with_variable("TMPDIR", temporary)
}

/// The files with a manifest that lists them as they now are.
pub fn sealed(files: &Files) -> Files {
    const MANIFEST: &str = "effortlab-archive.json";
    let mut files = files.clone();
    let mut manifest: serde_json::Value =
        serde_json::from_slice(&files.remove(MANIFEST).unwrap()).unwrap();
    for (name, bytes) in &files {
        manifest["files"][name] = hex::encode(sha2::Sha256::digest(bytes)).into();
    }
    files.insert(MANIFEST.into(), manifest.to_string().into());
    files
}

const STUDY: &str = "version: 1
params: {limit: 0.5}
controls: {nobody: {limit: 2}}
include: [{file: ../parts/data.yaml}]
stages:
  people: {kind: prepare, data: copied, groups: {sex: {protected: F}}, keep: [name, score]}
  fit: {kind: train, data: people, model: {type: scores, column: score, accept: {at_least: $limit}}}
  audit: {kind: evaluate, model: fit, data: people, measures: [demographic_parity], share: [metrics]}
  summary:
    kind: report
    sections: [{title: Rates, table: {from: audit, rows: group, columns: metric, where: {statistic: group}}}]
claims:
  - {name: Half are selected, value: {from: audit, where: {statistic: overall}}, near: 0.5, within: 0, control: nobody}
";
const ROWS: &str = "name,sex,score\nZelmira,F,0.9\nb,F,0.1\nc,M,0.6\nd,M,0.2\n";

fn author(load: &str) -> Project {
    let copy = "kind: command, run: [sh, copy.sh], files: [copy.sh], inputs: {rows: rows}, outputs: {out: table}";
    Project::empty()
        .with("paper/study.yaml", STUDY)
        .with(
            "parts/data.yaml",
            format!("version: 1\nstages:\n  rows: {{kind: load, {load}}}\n  copied: {{{copy}}}\n"),
        )
        .with("parts/copy.sh", "cp rows.parquet out.parquet")
        .with("data/rows.csv", ROWS)
}

fn archived(author: &Project) -> Files {
    author.effortlab(&["lock", "paper/study.yaml"]).exits(0);
    author
        .effortlab(&["archive", "paper/study.yaml", "--out", "paper.zip"])
        .exits(0);
    unzip(author)
}

#[test]
fn public_data_travels_and_recomputing_finds_a_result_that_is_not_the_codes() {
    let host = Host::new(|_, _| Reply::Body(ROWS.into()));
    let pin = hex::encode(sha2::Sha256::digest(ROWS));
    let download = format!("url: '{}/rows.csv', sha256: '{pin}'", host.address());
    for load in ["path: ../data/rows.csv, share: true", &download] {
        let mut files = archived(&author(load).with_variable("EFFORTLAB_OFFLINE", "0"));
        assert!(
            files.contains_key("report/report.html")
                && files.contains_key("project/paper/study.lock")
        );
        let project = reader(&files);
        for flags in [&["--require-all"][..], &["--recompute"]] {
            project
                .effortlab(&[&["check", "paper.zip"], flags].concat())
                .exits(0);
        }
        assert!(project.path("results/paper/report.html").exists());
        assert_eq!(files_below(&project.path("tmp")).len(), 1);
        project
            .effortlab(&["check", "paper.zip", "--set", "limit=0"])
            .exits(2)
            .says("params are fixed");

        let script = "printf 'name,sex,score\\na,F,1\\nb,M,1\\n' > out.csv";
        files.insert("project/parts/copy.sh".into(), script.into());
        let edited = reader(&files).effortlab(&["check", "paper.zip"]).exits(2);
        edited.says("project/parts/copy.sh has other content");
        reader(&sealed(&files))
            .effortlab(&["check", "paper.zip", "--recompute"])
            .exits(3);
    }
    assert_eq!(host.requests().len(), 1);
}

#[test]
fn private_data_stays_out_is_named_by_digest_and_can_be_brought() {
    let pin = hex::encode(sha2::Sha256::digest(ROWS));
    for load in ["path: ../data/rows.csv", "path: '../data/*.csv'"] {
        let author = author(load);
        let files = archived(&author);
        let holds =
            |bytes: &[u8], text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
        let home = author.path("").display().to_string();
        assert!(
            !files
                .values()
                .any(|bytes| holds(bytes, "Zelmira") || holds(bytes, &home))
        );
        assert!(
            holds(&files["report/report.html"], &pin)
                && holds(&files["effortlab-archive.json"], &pin)
        );

        let project = reader(&files)
            .with("right/rows.csv", ROWS)
            .with("wrong/rows.csv", "x\n1\n");
        let check = |flags: &[&str]| project.effortlab(&[&["check", "paper.zip"], flags].concat());
        check(&["--require-all"]).exits(0);
        let shown = |project: &Project, file| {
            project
                .effortlab(&["show", file, "audit", "--json"])
                .exits(0)
                .rows()
        };
        assert_eq!(
            shown(&project, "paper.zip"),
            shown(&author, "paper/study.yaml")
        );
        check(&["--recompute"])
            .exits(1)
            .says("data/rows.csv is private")
            .says(&pin);
        check(&["--recompute", "--mirror", "right"]).exits(0);
        check(&["--recompute", "--mirror", "wrong"])
            .exits(2)
            .says("the results rest on");
    }
}

#[test]
fn no_archive_is_written_that_its_reader_could_not_check() {
    let project = author("path: ../data/rows.csv");
    let archive =
        |more: &[&str]| project.effortlab(&[&["archive", "paper/study.yaml"], more].concat());
    archive(&[]).exits(2).says("effortlab lock");
    project.effortlab(&["lock", "paper/study.yaml"]).exits(0);
    project.write("mine.zip", "mine");
    archive(&["--out", "mine.zip"])
        .exits(2)
        .says("is no archive");
    archive(&["--include", "mine.zip"])
        .exits(2)
        .says("file of this pipeline");
    project.edit("data/rows.csv", "0.1", "0.15");
    archive(&[]).exits(3).says("differ from the lock");
    project.write("data/rows.csv", ROWS);
    project.edit("paper/study.yaml", ", share: [metrics]", "");
    archive(&[]).exits(1).says("share: [metrics]");
    assert!(!project.path("study-archive.zip").exists());
    archive(&["--include", "data"])
        .exits(0)
        .says("included  data/rows.csv");
    project.edit(
        "parts/data.yaml",
        "../data/",
        &project.path("data/").display().to_string(),
    );
    archive(&["--include", "data"])
        .exits(2)
        .says("absolute path");
}

#[test]
fn unpacking_is_bounded_and_stays_in_its_folder() {
    let files = archived(&author("path: ../data/rows.csv"));
    let check_with = |name: &str, bytes: Vec<u8>| {
        let mut files = files.clone();
        files.insert(name.to_owned(), bytes);
        let project = reader(&sealed(&files));
        let outcome = project.effortlab(&["check", "paper.zip"]);
        let written = files_below(&project.path(""));
        assert!(
            !written
                .iter()
                .any(|path| path.to_string_lossy().contains("escaped"))
        );
        outcome
    };
    for name in [
        "../escaped",
        "project/../../escaped",
        "..\\escaped",
        "C:escaped",
    ] {
        check_with(name, Vec::new())
            .exits(2)
            .says("leads out of its folder");
    }
    check_with("project/effortlab.yaml", b"cache: ../../escaped".into()).exits(0);
    check_with("effortlab-archive.json", b"{\"format\": 3}".into())
        .exits(2)
        .says("upgrade effortlab");

    // The last entry of the directory declares 3 GiB, and then 1 byte.
    for (size, cause) in [(3_u32 << 30, "over the limit"), (1, "store/")] {
        let project = reader(&files);
        let mut bytes = fs::read(project.path("paper.zip")).unwrap();
        let entry = memchr::memmem::rfind(&bytes, b"PK\x01\x02").unwrap();
        bytes[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
        project
            .with("paper.zip", bytes)
            .effortlab(&["check", "paper.zip"])
            .exits(2)
            .says(cause);
    }
}

#[test]
fn an_edit_is_noticed_and_the_results_must_bear_out_the_recorded_verdicts() {
    let files = archived(&author("path: ../data/rows.csv"));
    let check = |files: &Files| reader(files).effortlab(&["check", "paper.zip"]);
    assert!(!check(&files).exits(0).stdout.contains("other settings"));
    let record = files.keys().find(|name| name.contains("records")).unwrap();
    for name in [record, "report/report.html"] {
        let mut fewer = files.clone();
        fewer.remove(name);
        check(&fewer).exits(2).says(&format!("{name} is missing"));
    }
    let mut edited = files.clone();
    edited.insert(
        "project/paper/study.yaml".into(),
        STUDY.replace("limit: 0.5", "limit: 0.1").into(),
    );
    check(&edited).exits(2).says("was changed");
    // A claim that is not tested would pass anywhere else.
    let untested = "when: {value: {from: audit, where: {statistic: overall}}, at_least: 2, reason: Never.}, control:";
    edited.insert(
        "project/paper/study.yaml".into(),
        STUDY.replace("control:", untested).into(),
    );
    check(&sealed(&edited))
        .exits(3)
        .says("do not bear out the archive's verdicts on “Half are selected”");
}

#[test]
fn the_author_is_told_what_leaves_and_can_hold_code_back() {
    let project = author("path: ../data/rows.csv");
    let private = "stages:\n  closed: {kind: evaluate, model: fit, data: people, measures: [mean_prediction]}\n";
    project.edit("paper/study.yaml", "stages:\n", private);
    project.write(
        "data/rows.csv",
        ROWS.to_owned() + &"e,F,0.9\nf,F,0.1\ng,M,0.6\nh,M,0.2\n".repeat(5),
    );
    project.effortlab(&["lock", "paper/study.yaml"]).exits(0);
    let archive = |more: &[&str]| {
        project
            .effortlab(&[&["archive", "paper/study.yaml"], more].concat())
            .exits(0)
    };
    archive(&[]).says("included  parts/copy.sh");
    let lock = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains("mean_prediction overall");
    assert!(lock(project.read("paper/study.lock").as_bytes()));
    assert!(!lock(&archived(&project)["project/paper/study.lock"]));
    archive(&["--exclude", "parts"]).says("private   parts/copy.sh");
    project.edit(
        "parts/data.yaml",
        "kind: command",
        "kind: command, share: false",
    );
    archive(&[]).says("private   parts/copy.sh");
}

#[test]
fn a_teammate_without_the_data_archives_what_its_owner_can_recompute() {
    let load = format!(
        "path: ../data/rows.csv, sha256: '{}'",
        hex::encode(sha2::Sha256::digest(ROWS))
    );
    let remote = Project::empty();
    let address = format!("file://{}", remote.path("").display());
    let [owner, teammate] =
        [(); 2].map(|()| author(&load).with_variable("EFFORTLAB_REMOTE", &address));
    owner
        .effortlab(&["run", "paper/study.yaml", "--push"])
        .exits(0);
    fs::remove_file(teammate.path("data/rows.csv")).unwrap();
    let project = reader(&archived(&teammate)).with("mine/rows.csv", ROWS);
    project
        .effortlab(&[
            "check",
            "paper.zip",
            "--recompute",
            "--mirror",
            "mine",
            "--no-lock",
        ])
        .exits(0);
}
