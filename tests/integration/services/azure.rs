//! Azurite, Microsoft's emulator of Azure Blob Storage, with rclone as another client of it.

use super::{Daemon, free_port};
use crate::project::{Outcome, Project, wait_until};

/// The account's key, in Base64.
pub const KEY: &str = "c2VjcmV0LW9mLXRoZS10ZXN0cw==";

pub struct Azurite {
    pub endpoint: String,
    _daemon: Daemon,
    home: Project,
}

impl Azurite {
    /// It has the account `team`, with the container `lab`.
    pub fn start() -> Self {
        let (home, port) = (Project::empty(), free_port());
        let mut command = home.program("azurite-blob");
        command.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string()]);
        command.args(["--disableTelemetry", "--skipApiVersionCheck", "--silent"]);
        let server = Self {
            _daemon: Daemon::start(command.env("AZURITE_ACCOUNTS", format!("team:{KEY}"))),
            endpoint: format!("http://127.0.0.1:{port}/team"),
            home,
        };
        wait_until("Azurite listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        server.rclone(&["mkdir", ":azureblob:lab"]);
        server
    }

    pub fn rclone(&self, arguments: &[&str]) -> Outcome {
        let mut command = self.home.program("rclone");
        command.args(["--azureblob-account", "team", "--azureblob-key", KEY]);
        command.args(["--azureblob-endpoint", &self.endpoint]);
        Outcome::from(command.args(arguments).output().unwrap()).exits(0)
    }

    /// The project, with the container as its remote and the key to it.
    pub fn admit(&self, project: Project) -> Project {
        let fields = format!(
            "AccountName=team;AccountKey={KEY};BlobEndpoint={};",
            self.endpoint
        );
        project
            .with_variable("EFFORTLAB_REMOTE", "az://lab/team cache")
            .with_variable("AZURE_STORAGE_CONNECTION_STRING", fields)
    }
}
