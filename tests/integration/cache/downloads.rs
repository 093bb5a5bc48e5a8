//! `load` by address and digest, from a host on the loopback address.

use std::io::Write;

use sha2::Digest as _;

use super::{contents, flip_a_bit};
use crate::{
    project::Project,
    services::{
        free_port,
        web::{Host, Reply},
    },
};

pub const TABLE: &[u8] = b"x,y\n1,2\n3,4\n";

pub fn project(url: &str, content: &[u8], more: &str) -> Project {
    let digest = hex::encode(sha2::Sha256::digest(content));
    let stage = format!("kind: load, url: '{url}', sha256: '{digest}', {more}");
    Project::new(&format!("version: 1\nstages: {{rows: {{{stage}}}}}"))
        .with_variable("EFFORTLAB_OFFLINE", "0")
}

#[test]
fn a_file_is_downloaded_once_and_again_only_if_its_copy_is_damaged() {
    let host = Host::new(|path, _| match path {
        "rows.csv" => Reply::Redirect("moved.csv"),
        _ => Reply::Body(TABLE.into()),
    });
    let project = project(&format!("{}/rows.csv", host.address()), TABLE, "");
    project.run(&[]).says("downloading rows.csv");
    project.run(&["--force"]);
    assert_eq!(host.requests().len(), 2);
    let sources = project.path("cache/v1/sources");
    flip_a_bit(&sources.join(contents(&sources).keys().next().unwrap()));
    project.run(&["--force"]);
    assert_eq!(host.requests().len(), 4);
    assert_eq!(project.show("rows")[1]["y"], 4);
}

#[test]
fn a_gzipped_file_and_a_member_of_a_zip_give_the_plain_table() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(TABLE).unwrap();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in [("notes.txt", &b"hello"[..]), ("rows.csv", TABLE)] {
        let options = zip::write::SimpleFileOptions::default();
        zip.start_file(name, options).unwrap();
        zip.write_all(content).unwrap();
    }
    let [plain, gzipped, zipped] = [
        (TABLE.to_vec(), ""),
        (gzip.finish().unwrap(), ""),
        (zip.finish().unwrap().into_inner(), "member: rows.csv"),
    ]
    .map(|(content, more)| {
        let served = content.clone();
        let host = Host::new(move |_, _| Reply::Body(served.clone()));
        let project = project(&format!("{}/data", host.address()), &content, more);
        project.run(&[]).digests()
    });
    assert_eq!([&gzipped, &zipped], [&plain; 2]);
}

#[test]
fn a_wrong_digest_or_a_broken_download_is_an_error_that_stores_nothing() {
    let host = Host::new(|path, _| match path {
        "wrong.csv" => Reply::Body(b"x,y\n1,2\n3,5\n".into()),
        _ => Reply::Half(TABLE.into()),
    });
    for (name, cause) in [("wrong.csv", "the pipeline pins"), ("cut.csv", "broke off")] {
        let url = format!("{}/{name}", host.address());
        let project = project(&url, TABLE, "optional: true");
        project.effortlab(&["run"]).exits(1).says(cause);
        let mut stored = contents(&project.path("cache")).into_keys();
        assert!(
            stored.all(|name| name.starts_with("v1/manifests") || name.ends_with(".gitignore"))
        );
    }
}

#[test]
fn with_no_network_the_message_says_which_file_to_put_where() {
    let url = format!("http://127.0.0.1:{}/rows.csv", free_port());
    let project = project(&url, TABLE, "");
    let outcome = project.effortlab(&["run"]).exits(1);
    outcome.says("put rows.csv").says("set EFFORTLAB_MIRROR");
    project.write("mirror/rows.csv", "x\n1\n");
    let outcome = project.effortlab(&["run", "--mirror", "mirror"]).exits(1);
    outcome.says("the pipeline pins");
    project.write("mirror/rows.csv", TABLE);
    assert_eq!(project.run(&["--mirror", "mirror"]).ran(), ["rows"]);
}
