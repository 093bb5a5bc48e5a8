//! Two S3 servers. MinIO is strict; rclone ignores conditional writes.

use super::{Daemon, free_port};
use crate::project::{Project, wait_until};

pub const KEY: &str = "test-key";
pub const SECRET: &str = "secret-of-the-tests";
pub const REMOTE: &str = "s3://lab/team cache";

pub struct S3 {
    pub port: u16,
    _daemon: Daemon,
    pub home: Project,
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
        let server = Self {
            port,
            _daemon: daemon,
            home,
        };
        wait_until("the S3 server has made a bucket", || {
            server.put_bucket("", "")
        });
        server
    }

    /// Makes the bucket, or with a `query` such as `?policy=`, sets that.
    fn put_bucket(&self, query: &str, body: &str) -> bool {
        let mut curl = self.home.program("curl");
        curl.args(["--fail", "--aws-sigv4", "aws:amz:us-east-1:s3", "-X", "PUT"]);
        curl.args([
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            "-H",
            "Content-Type: application/json",
        ]);
        curl.args(["--user", &format!("{KEY}:{SECRET}"), "--data-raw", body]);
        curl.arg(format!("http://127.0.0.1:{}/lab{query}", self.port));
        curl.output().unwrap().status.success()
    }

    /// Lets anybody get objects, and nobody list them. It gives the project as such a user's.
    pub fn admit_anonymously(&self, project: Project) -> Project {
        self.allow_everybody("s3:GetObject");
        let project = self.admit(project).with_variable("AWS_ACCESS_KEY_ID", "");
        project.with_variable("AWS_SECRET_ACCESS_KEY", "")
    }

    /// Google documents its XML API as S3's but for the credentials, so a bucket that is open to all stands in for one of Google's.
    pub fn admit_as_google(&self, project: Project) -> Project {
        self.allow_everybody("s3:*");
        let endpoint = format!("http://127.0.0.1:{}", self.port);
        let project = project.with_variable("EFFORTLAB_REMOTE", "gs://lab/google");
        project.with_variable("STORAGE_EMULATOR_HOST", endpoint)
    }

    fn allow_everybody(&self, action: &str) {
        let places = r#"["arn:aws:s3:::lab", "arn:aws:s3:::lab/*"]"#;
        let rule = format!(
            r#""Effect": "Allow", "Principal": "*", "Action": "{action}", "Resource": {places}"#
        );
        let policy = format!(r#"{{"Version": "2012-10-17", "Statement": [{{{rule}}}]}}"#);
        assert!(self.put_bucket("?policy=", &policy));
    }

    /// The files in which the server keeps the bucket.
    pub fn files(&self) -> Vec<std::path::PathBuf> {
        crate::project::files_below(&self.home.path("data/lab"))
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
