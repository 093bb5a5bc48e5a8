//! Two S3 servers. MinIO is strict; rclone ignores conditional writes.

use std::time::Duration;

use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};

use super::{Daemon, free_port};
use crate::project::{Project, wait_until};

pub const KEY: &str = "test-key";
pub const SECRET: &str = "secret-of-the-tests";
pub const REMOTE: &str = "s3://lab/team cache";

pub struct S3 {
    pub port: u16,
    _daemon: Daemon,
    _home: Project,
}

impl S3 {
    pub fn minio() -> Self {
        let (home, port) = (Project::empty(), free_port());
        let mut command = home.program("minio");
        command.args(["server", "--quiet", "data", "--address"]);
        command.arg(format!("127.0.0.1:{port}")).envs([
            ("MINIO_ROOT_USER", KEY),
            ("MINIO_ROOT_PASSWORD", SECRET),
            ("MINIO_UPDATE", "off"),
            ("MINIO_BROWSER", "off"),
            ("MINIO_CALLHOME_ENABLE", "off"),
        ]);
        Self::with_bucket(Daemon::start(&mut command), home, port)
    }

    pub fn rclone() -> Self {
        let (home, port) = (Project::empty().with("data/.keep", ""), free_port());
        let mut command = home.program("rclone");
        command.args(["serve", "s3", "data", "--addr"]);
        command.arg(format!("127.0.0.1:{port}"));
        command.args(["--auth-key", &format!("{KEY},{SECRET}")]);
        Self::with_bucket(Daemon::start(&mut command), home, port)
    }

    fn with_bucket(daemon: Daemon, home: Project, port: u16) -> Self {
        let endpoint = format!("http://127.0.0.1:{port}").parse().unwrap();
        let bucket = Bucket::new(endpoint, UrlStyle::Path, "lab", "us-east-1").unwrap();
        let credentials = Credentials::new(KEY, SECRET);
        let create = bucket.create_bucket(&credentials);
        let address = create.sign(Duration::from_secs(600));
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        wait_until("the S3 server has made a bucket", || {
            agent.put(address.as_str()).send_empty().is_ok()
        });
        Self {
            port,
            _daemon: daemon,
            _home: home,
        }
    }

    /// The project, with the bucket as its remote and the keys to it.
    pub fn admit(&self, project: Project) -> Project {
        project
            .with_variable("EFFORTLAB_REMOTE", REMOTE)
            .with_variable("AWS_ACCESS_KEY_ID", KEY)
            .with_variable("AWS_SECRET_ACCESS_KEY", SECRET)
            .with_variable(
                "AWS_ENDPOINT_URL",
                format!("http://127.0.0.1:{}", self.port),
            )
    }
}
