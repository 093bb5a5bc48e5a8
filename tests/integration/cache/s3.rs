//! Buckets, on real S3 servers.

use super::{
    address, holds,
    signatures::{keygen, trust},
    stress::{chance, rounds},
};
use crate::{
    project::{Project, repository, shared},
    services::{
        s3::{KEY, REMOTE, S3, SECRET},
        web::Host,
    },
    study::{self, Results},
};

#[test]
#[ignore = "needs MinIO and ../shared"]
fn a_second_user_reproduces_a_paper_from_an_unlistable_public_bucket_and_from_a_web_host() {
    let paper = || {
        let file = |name| std::fs::read(repository("pipelines").join(name)).unwrap();
        Project::empty()
            .with("pipeline.yaml", file("liu-2018.yaml"))
            .with("fico/cells.yaml", file("fico/cells.yaml"))
            .with("pipeline.lock", file("liu-2018.lock"))
    };
    let (server, site) = (S3::minio(), Project::empty());
    let author = server.admit(paper().with_variable("EFFORTLAB_MIRROR", shared("data")));
    let key = keygen(&author);
    let expected = Results::of(&author, &["--push"]);
    let publish = ["cache", "push", "--remote", &address(&site)];
    author.effortlab(&publish).exits(0);
    let host = Host::of(site.path(""));
    for reader in [
        server.admit_anonymously(paper()),
        paper().with_variable("EFFORTLAB_REMOTE", host.address()),
    ] {
        trust(&reader, &[&key]);
        reader
            .effortlab(&["cache", "pull"])
            .exits(0)
            .says(" 0 not computed yet");
        let outcome = reader.run(&["--remote", "none"]);
        assert_eq!(outcome.ran(), [""; 0]);
        assert!(!outcome.stderr.contains("warning: "), "{}", outcome.stderr);
        assert_eq!(Results::of(&reader, &[]), expected);
        reader.effortlab(&["check"]).exits(0);
    }
}

#[test]
#[ignore = "needs MinIO"]
fn credentials_come_from_a_profile_and_a_refusal_is_clear_and_holds_no_secret() {
    let server = S3::minio();
    let endpoint = format!("endpoint_url = http://127.0.0.1:{}", server.port);
    let keys = format!("[lab]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n");
    let by_profile = study::project()
        .with(".aws/config", format!("[profile lab]\n{endpoint}\n"))
        .with(".aws/credentials", keys)
        .with_variable("AWS_PROFILE", "lab");
    let pushed = by_profile.run(&["-vv", "--remote", REMOTE, "--push"]);
    assert!(!pushed.says("pushed 13").stderr.contains(SECRET));
    assert!(!holds(&by_profile.path("cache"), SECRET));

    let wrong = server.admit(study::project());
    let wrong = wrong.with_variable("AWS_SECRET_ACCESS_KEY", "hunter2");
    for outcome in [
        wrong.run(&["-vv", "--push"]),
        wrong.effortlab(&["cache", "push"]).exits(1),
    ] {
        let outcome = outcome.says("the credentials were not accepted");
        assert!(!outcome.stderr.contains("hunter2") && !outcome.stderr.contains("X-Amz"));
    }
    let elsewhere = ["cache", "push", "--remote", "s3://other"];
    let outcome = server.admit(wrong).effortlab(&elsewhere);
    outcome.exits(1).says("there is no bucket `other`");
}

#[test]
#[ignore = "needs MinIO"]
fn connections_cut_during_uploads_and_downloads_change_no_result() {
    let (server, mut fetched) = (S3::minio(), 0);
    for round in 0..rounds(2, 25) {
        let relay = Host::relay(server.port, move |number| {
            (chance(round, number) * 40_000.0) as u64
        });
        let user = || {
            let project = server.admit(study::project());
            project
                .with_variable("AWS_ENDPOINT_URL", relay.address())
                .with_variable("EFFORTLAB_REMOTE", format!("s3://lab/{round}"))
        };
        assert_eq!(&Results::of(&user(), &["--push"]), Results::clean());
        let reader = user();
        fetched += reader.run(&[]).with_status("fetched").len();
        assert_eq!(&Results::of(&reader, &[]), Results::clean());
        let direct = ["cache", "verify", "--remote", &format!("s3://lab/{round}")];
        server.admit(reader).effortlab(&direct).exits(0);
    }
    assert!(fetched > 0);
    println!("{} pushes and pulls over cut connections", rounds(2, 25));
}

/// `make stress` uploads more than one request may hold.
#[test]
#[ignore = "needs MinIO"]
fn a_large_object_is_uploaded_in_parts() {
    let server = S3::minio();
    let project = || {
        server.admit(Project::new(
            "version: 1\nstages: {one: {kind: sql, query: select 1 as x}}",
        ))
    };
    let (author, reader) = (project(), project());
    author.run(&[]);
    // A push checks an object's hash, and does not decode it.
    let size = rounds(12 << 20, (5 << 30) + 1000);
    let mut bytes = vec![0; size];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    let hash = blake3::hash(&bytes).to_string();
    let name = format!("cache/v1/objects/{}/{hash}.parquet", &hash[..2]);
    author.write(&name, bytes);
    super::trust::forge_in(&author.path("cache"), |record| {
        record["outputs"][0]["object"] = hash.clone().into();
        record["outputs"][0]["bytes"] = size.into();
    });
    if size < 5 << 30 {
        author.write(
            ".aws/config",
            "[default]\ns3 =\n  multipart_threshold = 6MB\n  multipart_chunksize = 5MB\n",
        );
    }
    author.effortlab(&["cache", "push"]).exits(0);
    let parts = server
        .files()
        .into_iter()
        .filter(|file| file.to_string_lossy().contains("/part."));
    assert_eq!(parts.count(), rounds(3, 81));
    reader.effortlab(&["cache", "pull"]).exits(0);
    assert_eq!(
        blake3::hash(&std::fs::read(reader.path(&name)).unwrap()).to_string(),
        hash
    );
    println!("an object of {size} bytes, in parts");
}

#[test]
#[ignore = "needs MinIO"]
fn an_upload_outlasts_an_idle_connection_and_an_error_inside_a_success() {
    let server = S3::minio();
    let project = server.admit(Project::new(
        "version: 1\nstages: {one: {kind: sql, query: select 1 as x}}",
    ));
    project.write(
        ".aws/config",
        "[default]\ns3 =\n  multipart_threshold = 1\n",
    );
    let faults = std::sync::Mutex::new(vec![
        ("?uploadId=", 200, "InternalError"),
        ("?partNumber=", 400, "RequestTimeout"),
    ]);
    let relay = Host::before(server.port, move |request| {
        let mut faults = faults.lock().unwrap();
        let (_, status, code) = faults.pop_if(|(part, ..)| request.contains(*part))?;
        Some((status, format!("<Error><Code>{code}</Code></Error>")))
    });
    let project = project.with_variable("AWS_ENDPOINT_URL", relay.address());
    project.run(&["--push"]).says("pushed 1 results");
    assert_eq!(relay.requests().len(), 2);
    project
        .effortlab(&["cache", "verify"])
        .exits(0)
        .says("4 files checked, 0 damaged");
}

#[test]
#[ignore = "needs MinIO"]
fn a_passing_web_page_is_no_damage_and_no_absent_data() {
    use super::downloads::{TABLE, project};
    let server = S3::minio();
    let author = server.admit(study::project());
    author.run(&["--push"]);
    let relay = Host::before(server.port, |request| {
        let status = if request.contains(".csv") { 404 } else { 200 };
        let is_out = request.contains("/v1/objects/") || status == 404;
        is_out.then(|| (status, "<html>Back soon</html>".into()))
    });
    let behind = |project| {
        server
            .admit(project)
            .with_variable("AWS_ENDPOINT_URL", relay.address())
    };
    behind(study::project()).effortlab(&["cache", "verify", "--push"]);
    assert!(!relay.requests().is_empty());
    author
        .effortlab(&["cache", "push"])
        .says("pushed 0 results");
    let load = behind(project("s3://lab/rows.csv", TABLE, "optional: true"));
    load.effortlab(&["run"]).exits(1).says("404");
}
