//! A large table's file holds only what is new, and links to the rest.

use std::{collections::BTreeMap, fs};

use effortlab::table::{Column, Table};
use effortlab_table::parquet;

use super::{address, contents, flip_a_bit};
use crate::project::{Project, files_below};

const ROWS: i64 = 70_000;

const STUDY: &str = "
version: 1
params: {share: false}
stages:
  file: {kind: load, path: people.parquet, share: $share}
  people:
    kind: prepare
    data: file
    filter: [{column: id, at_least: 10}]
    label: {column: repaid, favourable: 1}
    groups: {sex: }
    features: {income: , job: {categorical: true}}
    keep: [id]
  parts: {kind: split, data: people, test: 0.2, matrix: {seed: [1, 2, 3]}, seed: $seed}
  fit: {kind: train, data: parts.train, model: {type: logistic}}
  audit: {kind: evaluate, model: fit, data: parts.test, measures: [error_rate]}
";

fn people() -> Table {
    let noise = |row: i64, salt: i64| libm::sin((row * salt) as f64);
    let named = |names: &'static [&str]| {
        Column::texts((0..ROWS as usize).map(|row| Some(names[row % names.len()])))
    };
    let columns = [
        ("id", Column::ints(0..ROWS)),
        ("income", Column::floats((0..ROWS).map(|row| noise(row, 1)))),
        ("job", named(&["clerk", "cook", "nurse"])),
        ("sex", named(&["F", "M"])),
        (
            "repaid",
            Column::ints((0..ROWS).map(|row| i64::from(noise(row, 1) > noise(row, 7)))),
        ),
        (
            "secret",
            Column::texts((0..ROWS).map(|row| Some(format!("secret {row}")))),
        ),
    ];
    Table::new(columns).unwrap()
}

fn project() -> Project {
    Project::new(STUDY).with("people.parquet", parquet::encode(&people()).unwrap())
}

fn shown(project: &Project, target: &str, more: &[&str]) -> Table {
    let arguments = [&["show", target, "--format", "parquet"], more].concat();
    parquet::decode(project.command(&arguments).output().unwrap().stdout.into()).unwrap()
}

#[test]
fn a_study_stores_its_data_once_and_a_split_shows_the_rows_of_the_file() {
    let project = project();
    project.run(&[]);
    let stored: usize = contents(&project.path("cache/v1/objects"))
        .values()
        .map(Vec::len)
        .sum();
    let file = fs::metadata(project.path("people.parquet")).unwrap().len() as usize;
    assert!(stored < 2 * file, "{stored} bytes for a file of {file}");

    let test = shown(&project, "parts.test", &[]);
    let ids = test.column("id").unwrap().numbers().unwrap();
    let expected = people().take(&Vec::from_iter(ids.iter().map(|id| *id as usize)));
    assert_eq!(test.rows(), 3 * 13_998);
    for name in ["income", "job", "sex", "repaid"] {
        assert!(test.get(name) == expected.get(name), "{name}");
    }
    assert!(shown(&project, "file", &[]) == people());
}

#[test]
fn results_are_the_same_from_memory_from_the_store_and_from_a_file_that_is_read_whole() {
    let after_the_load = |mut digests: BTreeMap<String, _>| {
        digests.retain(|task, _| !task.starts_with("file"));
        digests
    };
    let expected = after_the_load(project().run(&[]).digests());
    let stepwise = project();
    for stage in ["file", "people", "parts", "fit"] {
        stepwise.run(&[stage]);
    }
    assert_eq!(after_the_load(stepwise.run(&[]).digests()), expected);
    let whole = project();
    whole.edit(
        "pipeline.yaml",
        "people.parquet",
        "people.parquet, select: [id, income, job, sex, repaid]",
    );
    assert_eq!(after_the_load(whole.run(&[]).digests()), expected);
}

#[test]
fn a_pushed_table_stands_alone_and_holds_nothing_but_itself() {
    let (project, remote) = (project(), Project::empty());
    let sharing = ["--set", "share=true", "--remote", &address(&remote)];
    project.run(&[&sharing[..], &["--push"]].concat());
    let mut outputs = 0;
    for pushed in effortlab_store::Store::open(&remote.path("")).records() {
        for stored in pushed.record.outputs {
            let name = effortlab_store::Area::Objects.name(&stored.object);
            let table = parquet::decode(fs::read(remote.path(&name)).unwrap().into()).unwrap();
            assert!(stored.parts.is_empty());
            assert!(
                table.digest() == stored.digest || stored.source.is_some() && table == people()
            );
            outputs += 1;
        }
    }
    assert_eq!(outputs, 2 + 3 * (2 + 5 + 2));
    let teammate = self::project();
    let fetched = teammate.run(&sharing).with_status("fetched");
    assert_eq!(
        fetched
            .iter()
            .filter(|task| task.starts_with("parts"))
            .count(),
        3
    );
    assert!(shown(&teammate, "parts.test", &sharing) == shown(&project, "parts.test", &[]));
}

#[test]
fn an_eviction_holds_for_a_linked_result_and_for_its_pushed_copy() {
    for is_by_producer in [true, false] {
        let (producer, teammate, remote) = (project(), project(), Project::empty());
        let sharing = ["--set", "share=true", "--remote", &address(&remote)];
        let tasks = producer.run(&[&sharing[..], &["--push"]].concat()).tasks();
        let (_, people) = tasks.iter().find(|(name, _)| name == "people").unwrap();
        let [evicting, other] = if is_by_producer {
            [&producer, &teammate]
        } else {
            [&teammate, &producer]
        };
        let key = people["key"].as_str().unwrap();
        let records = effortlab_store::Store::open(&if is_by_producer {
            producer.path("cache")
        } else {
            remote.path("")
        });
        let id = records
            .record(&key.parse().unwrap())
            .unwrap()
            .record
            .id
            .to_string();
        let evict = [
            "cache", "verify", "--push", "--evict", &id, "--remote", sharing[3],
        ];
        evicting.effortlab(&evict).exits(0);
        assert_eq!(other.run(&sharing).ran(), ["people"]);
    }
}

#[test]
fn a_cache_with_links_serves_as_a_remote() {
    let (project, teammate) = (project(), project());
    let expected = shown(&project, "parts.test", &[]);
    let remote = format!("{}/cache", address(&project));
    let sharing = ["--set", "share=true", "--remote", &remote];
    teammate.effortlab(&[&["cache", "pull"], &sharing[..]].concat());
    assert!(shown(&teammate, "parts.test", &sharing) == expected);
    teammate.effortlab(&["cache", "verify"]).exits(0);
}

#[test]
fn a_linked_file_outlives_its_own_task_and_is_made_again_if_it_is_damaged() {
    let project = project();
    project.run(&[]);
    let expected = shown(&project, "audit.people", &[]);
    // The same people from another file, so that the later results link to the old one.
    let more = people().with_column("more", Column::ints(0..ROWS)).unwrap();
    project.write("people.parquet", parquet::encode(&more).unwrap());
    assert_eq!(project.run(&[]).ran(), ["file", "people"]);
    project
        .effortlab(&["cache", "gc", "--grace", "0s"])
        .exits(0);
    assert!(project.run(&[]).ran().is_empty());

    let objects = files_below(&project.path("cache/v1/objects"));
    let is_loaded = |path: &&std::path::PathBuf| fs::metadata(path).unwrap().len() > 800_000;
    assert_eq!(
        objects
            .iter()
            .filter(is_loaded)
            .inspect(|path| flip_a_bit(path))
            .count(),
        2
    );
    assert!(shown(&project, "audit.people", &[]) == expected);
}

#[test]
fn a_damaged_column_of_the_users_file_stops_only_what_reads_it() {
    let mut bytes = parquet::encode(&people()).unwrap();
    // The last column has most of the file's end, and its middle is past the rows that `load` looks at.
    let start = bytes.len() - 150_000;
    bytes[start..start + 2000].fill(0xff);
    let project = Project::new(STUDY).with("people.parquet", bytes);
    project.run(&[]);
    project.effortlab(&["cache", "verify"]).exits(0);
    project.edit("pipeline.yaml", "keep: [id]", "keep: [id, secret]");
    let outcome = project.effortlab(&["run"]).exits(1);
    outcome
        .says("column `secret` cannot be read")
        .says("people.parquet: ");
    let query = "  q: {kind: sql, inputs: {t: file}, query: select count(secret) as n from t}\n";
    project.write("pipeline.yaml", STUDY.to_owned() + query);
    project
        .effortlab(&["run"])
        .exits(1)
        .says("column `secret` cannot be read");
}

#[test]
fn a_file_that_is_saved_anew_is_drift_only_if_a_reader_gives_another_result() {
    let project = project();
    project.effortlab(&["lock"]).exits(0);
    project.write(
        "people.parquet",
        parquet::encode_compactly(&people()).unwrap(),
    );
    project.effortlab(&["check"]).exits(0);
    let other = people().with_column("id", Column::ints(1..=ROWS)).unwrap();
    project.write("people.parquet", parquet::encode(&other).unwrap());
    project
        .effortlab(&["check"])
        .exits(3)
        .says("first to diverge: file");

    let alone = Project::new("{version: 1, stages: {file: {kind: load, path: people.parquet}}}");
    let alone = alone.with("people.parquet", parquet::encode(&people()).unwrap());
    alone.effortlab(&["lock"]).exits(0);
    alone.write("people.parquet", parquet::encode(&other).unwrap());
    alone.effortlab(&["check"]).exits(3);
}

#[test]
fn one_more_file_adds_only_its_own_rows_to_the_cache() {
    let project = Project::new("{version: 1, stages: {all: {kind: load, path: months}}}");
    let (people, each) = (people(), 10_000);
    let add = |month: usize| {
        let rows = Vec::from_iter(month * each..(month + 1) * each);
        project.write(
            &format!("months/{month}.parquet"),
            parquet::encode(&people.take(&rows)).unwrap(),
        );
    };
    let stored = || {
        contents(&project.path("cache/v1/objects"))
            .values()
            .map(Vec::len)
            .sum::<usize>()
    };
    (0..6).for_each(add);
    project.run(&[]);
    let before = stored();
    add(6);
    project.run(&[]);
    assert!(stored() - before < before / 5);
    assert!(shown(&project, "all", &[]) == people);
}

#[test]
fn a_plain_file_of_an_earlier_release_can_be_linked_to() {
    let project = Project::empty();
    let store = || effortlab_store::Store::open(&project.path("cache"));
    let old = store()
        .put_object(&parquet::encode(&people()).unwrap())
        .unwrap();
    let old = effortlab_store::StoredOutput {
        digest: people().digest(),
        object: old.object,
        bytes: old.bytes,
        ..Default::default()
    };
    let rows = Vec::from_iter((0..ROWS as usize).rev().step_by(3));
    let taken = store().open_table(&old).unwrap().take(&rows);
    let stored = store()
        .put_table("part", &taken, Default::default())
        .unwrap();
    assert_eq!(Vec::from_iter(old.objects()), stored.parts);
    assert!(store().table(&stored).unwrap() == people().take(&rows));

    // A list of columns that leads to other cells than its digests name.
    let bytes = store().object(&stored.object).unwrap();
    let file = parquet::File::open(bytes).unwrap();
    let metadata = Vec::from_iter(
        file.metadata()
            .map(|(key, value)| (key.clone(), value.clone())),
    );
    let mut forged = Table::new([("row numbers", Column::ints(0..rows.len() as i64))]).unwrap();
    for (key, value) in metadata {
        forged = forged.with_metadata(key, value);
    }
    let object = store()
        .put_object(&parquet::encode(&forged).unwrap())
        .unwrap()
        .object;
    let forged = effortlab_store::StoredOutput { object, ..stored };
    assert!(
        store()
            .table(&forged)
            .is_err_and(|error| error.to_string().ends_with("is damaged"))
    );
}
