//! What AWS, GitHub, static hosts and proxies do and MinIO does not, from stand-ins that follow their docs.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::remotes::published;
use crate::{
    project::Project,
    services::{
        free_port,
        web::{Host, Reply},
    },
    study::{self, TASKS},
};

/// The answer of a bucket `lab` that holds this folder and forbids listing.
fn bucket(folder: &std::path::Path, path: &str) -> Reply {
    match Reply::file(folder.join(path.trim_start_matches("lab/"))) {
        Reply::Status(_) => Reply::Status(403),
        found => found,
    }
}

fn reader_of(endpoint: &Host) -> Project {
    study::project()
        .with_variable("EFFORTLAB_REMOTE", "s3://lab")
        .with_variable("AWS_ENDPOINT_URL", endpoint.address())
}

#[track_caller]
fn fetches_all_quietly(project: &Project) {
    let outcome = project.run(&[]);
    assert_eq!(
        outcome.with_status("fetched").len(),
        TASKS,
        "{}",
        outcome.stderr
    );
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
}

#[test]
fn a_file_that_arrives_damaged_once_is_read_again() {
    let remote = published();
    let (folder, seen) = (remote.path(""), Mutex::new(HashSet::new()));
    let host = Host::new(move |path, _| match bucket(&folder, path) {
        Reply::Body(bytes) if seen.lock().unwrap().insert(path.to_owned()) => {
            Reply::Body(bytes[..bytes.len() - 1].to_vec())
        }
        reply => reply,
    });
    fetches_all_quietly(&reader_of(&host));
}

#[test]
fn a_refusal_or_a_web_page_is_a_miss_unless_nothing_can_be_read() {
    let remote = published();
    let page = || Reply::Body(b"\n<!doctype html><title>Home</title>".into());
    let [first, second] = [(); 2].map(|()| remote.path(""));
    let aws = Host::new(move |path, _| bucket(&first, path));
    let site = Host::new(move |path, _| match Reply::file(second.join(path)) {
        Reply::Status(_) => page(),
        found => found,
    });
    let of_site = |site: &Host| study::project().with_variable("EFFORTLAB_REMOTE", site.address());
    for project in [reader_of(&aws), of_site(&site)] {
        fetches_all_quietly(&project);
        project.effortlab(&["cache", "pull"]).exits(0);
        let other = project.run(&["--set", "lambda=0.5"]);
        assert!(
            other.ran().len() == 5 && !other.stderr.contains("remote"),
            "{}",
            other.stderr
        );
    }
    let (closed, sign_in) = (
        Host::new(|_, _| Reply::Status(403)),
        Host::new(move |_, _| page()),
    );
    let gateway = Host::new(|_, _| Reply::Status(404));
    for project in [reader_of(&closed), reader_of(&gateway), of_site(&sign_in)] {
        let verify = project.effortlab(&["cache", "verify"]).exits(1);
        verify.says("nothing on it could be read");
        let pull = project.effortlab(&["cache", "pull"]).exits(1);
        pull.says("nothing on it could be read");
        project.run(&[]).says("nothing on it could be read");
    }
}

#[test]
fn requests_are_signed_again_for_the_region_that_the_bucket_names() {
    let remote = published();
    let folder = remote.path("");
    let aws = Host::by_request(move |request, _| match request.contains("/eu-west-2/") {
        true => bucket(&folder, Host::path_of(request)),
        false => Reply::Headers(301, "x-amz-bucket-region: eu-west-2"),
    });
    let project = reader_of(&aws).with_variable("AWS_ACCESS_KEY_ID", "key");
    fetches_all_quietly(&project.with_variable("AWS_SECRET_ACCESS_KEY", "secret"));
    let requests = aws.requests();
    assert_eq!(requests.len(), HashSet::<_>::from_iter(&requests).len() + 1);
}

#[test]
fn a_slowdown_is_waited_out() {
    let (remote, start) = (published(), OnceLock::new());
    let folder = remote.path("");
    let aws = Host::new(move |path, _| {
        let is_slow = || start.get_or_init(Instant::now).elapsed() < Duration::from_secs(5);
        match path.contains("records") && is_slow() {
            true => Reply::Status(503),
            false => bucket(&folder, path),
        }
    });
    fetches_all_quietly(&reader_of(&aws));
}

#[test]
fn a_rate_limit_on_a_download_is_honoured_and_never_taken_for_absent_data() {
    use super::downloads::{TABLE, project};
    let start = OnceLock::new();
    let github = Host::new(move |path, _| match path {
        "soon.csv" if start.get_or_init(Instant::now).elapsed().as_secs() >= 2 => {
            Reply::Body(TABLE.into())
        }
        "soon.csv" => Reply::Headers(429, "Retry-After: 2"),
        "late.csv" => Reply::Headers(429, "Retry-After: 3600"),
        "dated.csv" => Reply::Headers(503, "Retry-After: Fri, 01 Jan 2900 00:00:00 GMT"),
        "limited.csv" => Reply::Headers(403, "Retry-After: 3600"),
        _ => Reply::Status(404),
    });
    let run = |name: &str| {
        let url = format!("{}/{name}", github.address());
        project(&url, TABLE, "optional: true").effortlab(&["run"])
    };
    run("soon.csv").exits(0).says("ran rows");
    assert_eq!(github.requests().len(), 2);
    for name in ["late.csv", "limited.csv"] {
        run(name).exits(1).says("asks for a pause of 3600 s");
    }
    run("dated.csv").exits(1).says("asks for a pause of 2");
    run("gone.csv").exits(0).says("skipping rows");
}

#[test]
fn only_the_word_of_its_host_makes_an_optional_file_absent() {
    use super::downloads::{TABLE, project};
    let host = Host::by_request(|request, number| match Host::path_of(request) {
        "reset.csv" if number == 0 => Reply::HangUp,
        "reset.csv" if number == 1 => Reply::Half(TABLE.into()),
        "reset.csv" => Reply::Body(TABLE.into()),
        // That is `ann@lab.test:p/w`.
        "closed.csv" if request.contains("Basic YW5uQGxhYi50ZXN0OnAvdw==") => {
            Reply::Body(TABLE.into())
        }
        "closed.csv" => Reply::Status(401),
        _ => Reply::HangUp,
    });
    let run = |login: &str, port: u16, name: &str| {
        let url = format!("http://{login}127.0.0.1:{port}/{name}");
        project(&url, TABLE, "optional: true").effortlab(&["run"])
    };
    run("", host.port, "reset.csv").exits(0).says("ran rows");
    run("ann%40lab.test:p%2Fw@", host.port, "closed.csv")
        .exits(0)
        .says("ran rows");
    run("", host.port, "closed.csv")
        .exits(0)
        .says("skipping rows");
    run("ann:expired@", host.port, "closed.csv")
        .exits(1)
        .says("were not accepted");
    for port in [host.port, free_port()] {
        run("", port, "down.csv")
            .exits(1)
            .says("with --offline to go without it");
    }
}

#[test]
fn a_proxy_serves_its_own_scheme_outside_no_proxy_and_is_named_when_it_fails() {
    let remote = published();
    let host = Host::of(remote.path(""));
    let proxy = Host::of(remote.path(""));
    let dead = format!("http://me:hunter2@127.0.0.1:{}", free_port());
    let with = |name: &str, value: &str| {
        let project = study::project().with_variable("EFFORTLAB_REMOTE", host.address());
        project.with_variable(name, value)
    };
    fetches_all_quietly(&with("https_proxy", &dead));
    fetches_all_quietly(
        &with("http_proxy", &dead).with_variable("no_proxy", "a.test, 127.0.0.0/8"),
    );
    fetches_all_quietly(&with("http_proxy", &proxy.address()));
    assert!(proxy.requests()[0].starts_with(&format!("GET {}/", host.address())));
    let failed = with("http_proxy", &dead).run(&[]);
    assert!(
        !failed
            .says("through the proxy http://127.0.0.1:")
            .says("of http_proxy")
            .stderr
            .contains("hunter2")
    );
}
