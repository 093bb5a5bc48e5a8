//! Reading through, pushing and pulling, with a shared folder and a web host.

use super::{address, contents, flip_a_bit, holds};
use crate::{
    project::{Outcome, Project, wait_until},
    services::{
        Daemon, free_port,
        web::{Host, Reply},
    },
    study::{self, Results, TASKS},
};

/// A folder that holds the study's results.
pub fn published() -> Project {
    let remote = Project::empty();
    let outcome = study::project().run(&["--remote", &address(&remote), "--push"]);
    outcome.says(&format!("pushed {TASKS} results"));
    remote
}

#[test]
fn a_reader_computes_nothing_downloads_only_what_it_reads_and_writes_nothing() {
    let remote = published();
    let (host, before) = (Host::of(remote.path("")), contents(&remote.path("")));
    for address in [address(&remote), host.address()] {
        let project = study::project().with_variable("EFFORTLAB_REMOTE", address);
        let plan = project.effortlab(&["plan"]).exits(0);
        plan.says(&format!("{TASKS} on the remote"));
        assert_eq!(project.run(&[]).with_status("fetched").len(), TASKS);
        assert_eq!(contents(&project.path("cache/v1/objects")).len(), 1);
        assert_eq!(&Results::of(&project, &[]), Results::clean());
        assert_eq!(project.run(&["--set", "lambda=0.5"]).ran().len(), 5);
    }
    assert_eq!(contents(&remote.path("")), before);
    assert!(host.requests().iter().all(|line| line.starts_with("GET ")));
    study::project()
        .effortlab(&["run", "--remote", &host.address(), "--push"])
        .exits(2)
        .says("read-only");
}

#[test]
fn push_and_pull_move_a_whole_pipeline_once() {
    let remote = Project::empty();
    let [author, reader] =
        [(); 2].map(|()| study::project().with_variable("EFFORTLAB_REMOTE", address(&remote)));
    author.run(&[]);
    let moved = |project: &Project, arguments: &[&str]| {
        let outcome = project.effortlab(&[&["cache"], arguments, &["--json"]].concat());
        outcome.exits(0).json()["moved"].as_array().unwrap().len()
    };
    assert_eq!(moved(&author, &["push", "--dry-run"]), TASKS);
    assert!(contents(&remote.path("")).is_empty());
    assert_eq!(moved(&author, &["push"]), TASKS);
    assert_eq!(moved(&author, &["push"]), 0);
    assert_eq!(moved(&reader, &["pull"]), TASKS);
    assert_eq!(moved(&reader, &["pull"]), 0);
    let alone = reader.run(&["--remote", "none"]);
    assert_eq!(alone.with_status("cached").len(), TASKS);
}

#[test]
fn a_remote_that_is_down_or_silent_costs_a_warning() {
    let (silent, closed) = (Host::new(|_, _| Reply::Silence), free_port());
    let unmounted = address(&Project::empty());
    for address in [
        silent.address(),
        format!("http://127.0.0.1:{closed}"),
        unmounted,
    ] {
        let outcome = study::project().run(&["--remote", &address]);
        let outcome = outcome.says("warning: went on without the remote");
        assert_eq!(outcome.digests(), Results::clean().digests);
    }
    assert_eq!(silent.requests().len(), 1, "it is waited for only once");
}

#[test]
fn a_remote_that_is_slower_than_computing_is_given_up() {
    let slow = Host::new(|_, _| {
        std::thread::sleep(std::time::Duration::from_millis(1500));
        Reply::Status(404)
    });
    let outcome = study::project().run(&["--remote", &slow.address()]);
    outcome.says("it is slower than computing");
    assert!(slow.requests().len() < TASKS);
}

#[test]
fn a_password_in_the_address_reaches_no_message_record_or_report() {
    let host = Host::new(|_, _| Reply::Status(401));
    let address = format!("http://me:hunter2@127.0.0.1:{}/?sig=hunter2", host.port);
    let project = study::project();
    let outcome = project.run(&["-vv", "--remote", &address]);
    let outcome = outcome.says("access was refused");
    assert!(!(outcome.stdout + &outcome.stderr).contains("hunter2"));
    assert!(!holds(&project.path(""), "hunter2"));
}

#[test]
fn a_damaged_file_on_the_remote_is_named_never_used_and_mended() {
    let remote = published();
    let objects = remote.path("v1/objects");
    let sound = contents(&objects);
    sound.keys().for_each(|n| flip_a_bit(&objects.join(n)));
    let project = study::project().with_variable("EFFORTLAB_REMOTE", address(&remote));
    project.run(&[]).says(".parquet is damaged");
    assert_eq!(&Results::of(&project, &[]), Results::clean());
    let verify = |more: &[&str]| project.effortlab(&[&["cache", "verify"], more].concat());
    verify(&[]).exits(1).says("--push removes it");
    verify(&["--push"]).exits(1).says("(removed)");
    project.run(&["--push"]);
    assert!(contents(&objects) == sound);
}

#[test]
fn a_damaged_record_on_the_remote_is_found_by_verify() {
    let remote = published();
    let records = remote.path("v1/records");
    flip_a_bit(&records.join(contents(&records).keys().next().unwrap()));
    let project = study::project().with_variable("EFFORTLAB_REMOTE", address(&remote));
    let outcome = project.effortlab(&["cache", "verify"]).exits(1);
    outcome.says("v1/records/").says("1 damaged");
    assert_eq!(project.run(&["--push"]).ran().len(), 1);
    project.effortlab(&["cache", "verify"]).exits(0);
}

#[test]
#[ignore = "needs rclone and openssl"]
fn https_is_read_only_from_a_host_whose_certificate_is_trusted() {
    let (remote, home, port) = (published(), Project::empty(), free_port());
    let request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -keyout key.pem -out host.pem \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let mut openssl = home.program("openssl");
    Outcome::from(openssl.args(request.split(' ')).output().unwrap()).exits(0);
    let serve = format!("serve http --cert host.pem --key key.pem --addr 127.0.0.1:{port}");
    let mut rclone = home.program("rclone");
    let _host = Daemon::start(rclone.args(serve.split(' ')).arg(remote.path("")));
    wait_until("the host listens", || {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    let flags = ["--remote", &format!("https://127.0.0.1:{port}")];
    let wary = study::project()
        .run(&flags)
        .says("its certificate is self-signed");
    assert_eq!(wary.ran().len(), TASKS);
    let mistyped = study::project().with_variable("SSL_CERT_FILE", "hots.pem");
    mistyped
        .run(&flags)
        .says("SSL_CERT_FILE names hots.pem, which cannot be read");
    // The same server, as an S3 endpoint.
    let bucket = study::project().with_variable("AWS_ENDPOINT_URL", flags[1]);
    let bucket = bucket.with_variable("AWS_CA_BUNDLE", home.path("host.pem"));
    assert!(
        !bucket
            .run(&["--remote", "s3://lab"])
            .stderr
            .contains("certificate")
    );
    let other = bucket.with_variable("AWS_CA_BUNDLE", home.path("key.pem"));
    other
        .run(&["--remote", "s3://lab"])
        .says("holds no certificate");
    let trusting = study::project().with_variable("SSL_CERT_FILE", home.path("host.pem"));
    assert_eq!(trusting.run(&flags).with_status("fetched").len(), TASKS);
}
