//! What every cloud does alike: S3 on MinIO and rclone, Azure on Azurite, and Google's XML API on MinIO as its stand-in.

use super::downloads::{self, TABLE};
use super::{contents, lay};
use crate::{
    project::{Project, repository},
    services::{azure::Azurite, s3::S3},
    study::{self, Results, TASKS},
};

type Admit<'a> = &'a (dyn Fn(Project) -> Project + Sync);

fn race_pull_and_evict(admit: Admit) {
    let user = || admit(study::project().with_variable("EFFORTLAB_PRODUCER", "lab"));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_eq!(&Results::of(&user(), &["--push"]), Results::clean()));
        }
    });
    let reader = user();
    reader.effortlab(&["cache", "pull"]).exits(0);
    assert_eq!(reader.run(&[]).with_status("cached").len(), TASKS);
    let evict = ["cache", "verify", "--push", "--evict-producer", "lab"];
    user().effortlab(&evict).exits(0).says(" 0 damaged");
    assert_eq!(reader.run(&[]).ran().len(), TASKS);
}

#[test]
#[ignore = "needs MinIO, rclone and Azurite"]
fn racing_pushes_and_an_eviction_work_on_every_server() {
    let (minio, rclone, azure) = (S3::minio(), S3::rclone(), Azurite::start());
    race_pull_and_evict(&|project| minio.admit(project));
    race_pull_and_evict(&|project| rclone.admit(project));
    race_pull_and_evict(&|project| azure.admit(project));
    race_pull_and_evict(&|project| minio.admit_as_google(project));
}

#[test]
#[ignore = "needs rclone and Azurite"]
fn damage_in_a_container_is_found_and_removed() {
    let azure = Azurite::start();
    let project = azure.admit(study::project());
    project.run(&["--push"]);
    let objects = || {
        azure
            .rclone(&[
                "lsf",
                "-R",
                "--files-only",
                ":azureblob:lab/team cache/v1/objects",
            ])
            .stdout
    };
    let before = objects();
    let first = format!(
        ":azureblob:lab/team cache/v1/objects/{}",
        before.lines().next().unwrap()
    );
    azure.rclone(&[
        "copyto",
        project.path("pipeline.yaml").to_str().unwrap(),
        &first,
    ]);
    project
        .effortlab(&["cache", "verify", "--push"])
        .exits(1)
        .says("(removed)");
    assert_eq!(objects().lines().count(), before.lines().count() - 1);
    project.effortlab(&["cache", "push"]).exits(0);
    assert_eq!(objects(), before);
}

/// rclone serves each file under its path as its key, which is the key that commit 32bc491 wrote.
#[test]
#[ignore = "needs rclone"]
fn a_bucket_that_the_last_release_filled_is_read_whatever_signs_its_folder_has() {
    let (server, folder) = (S3::rclone(), "équipe ~1/a+b [x]");
    let mut old = contents(&repository("tests/fixtures/release/32bc491/project/cache"));
    old.retain(|name, _| name.starts_with("v1/objects") || name.starts_with("v1/records"));
    lay(&server.home, &format!("data/lab/{folder}"), &old);
    let verify = |remote: &str| {
        let project = server.admit(Project::empty());
        let outcome = project.effortlab(&["cache", "verify", "--json", "--remote", remote]);
        outcome.exits(0).json()["checked"].as_u64().unwrap()
    };
    let as_folder = url::Url::from_file_path(server.home.path(&format!("data/lab/{folder}")));
    let checked = verify(&format!("s3://lab/{folder}"));
    assert!(checked >= old.len() as u64 && checked == verify(as_folder.unwrap().as_str()));
}

#[test]
#[ignore = "needs rclone and Azurite"]
fn load_reads_from_buckets_and_keeps_what_it_reads_private() {
    let (s3, azure) = (S3::rclone(), Azurite::start());
    s3.home.write("data/lab/a b/rows.csv", TABLE);
    azure.rclone(&[
        "copy",
        s3.home.path("data/lab").to_str().unwrap(),
        ":azureblob:lab",
    ]);
    let admits: [(_, Admit); 2] = [
        ("s3", &|one| s3.admit(one)),
        ("az", &|one| azure.admit(one)),
    ];
    for (scheme, admit) in admits {
        let load = |path| {
            admit(downloads::project(
                &format!("{scheme}://{path}"),
                TABLE,
                "optional: true",
            ))
        };
        let project = load("lab/a b/rows.csv");
        assert_eq!(project.show("rows")[1]["y"], 4);
        project
            .effortlab(&["cache", "push"])
            .exits(0)
            .says("held back as private: rows");
        load("lab/gone.csv").run(&[]).says("skipping rows");
        let mistyped = load("lba/rows.csv").effortlab(&["run", "--remote", "none"]);
        mistyped.exits(1).says("there is no bucket `lba`");
        let refused = (load("lab/a b/rows.csv").with_variable("AWS_SECRET_ACCESS_KEY", "wrong"))
            .with_variable(
                "AZURE_STORAGE_CONNECTION_STRING",
                format!(
                    "AccountName=team;AccountKey=d3Jvbmc=;BlobEndpoint={}",
                    azure.endpoint
                ),
            );
        refused
            .effortlab(&["run", "--remote", "none"])
            .exits(1)
            .says("403");
    }
}
