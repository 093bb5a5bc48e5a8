//! A scratch project, and the `effortlab` binary run in it with a cleared environment.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value as Json;

/// A path inside the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path inside the reference material beside the repository, for tests marked `#[ignore = "needs ../shared"]`.
pub fn shared(path: &str) -> PathBuf {
    let found = repository("../shared").join(path);
    assert!(found.exists(), "{} is missing", found.display());
    found
}

/// The Python that has the tests' packages.
pub fn python() -> String {
    std::env::var("EFFORTLAB_TEST_PYTHON").unwrap_or_else(|_| "python3".to_owned())
}

/// Waits for something that another process brings about.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Every file below a folder, sorted.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut files: Vec<_> = paths
        .flat_map(|p| if p.is_dir() { files_below(&p) } else { vec![p] })
        .collect();
    files.sort();
    files
}

pub struct Project {
    folder: tempfile::TempDir,
    variables: BTreeMap<String, String>,
}

impl Project {
    /// An empty folder. Nothing is downloaded unless a test sets `EFFORTLAB_OFFLINE` to 0.
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().to_str().unwrap().to_owned();
        let variables = [
            ("PATH", std::env::var("PATH").unwrap_or_default()),
            ("HOME", home),
            ("EFFORTLAB_OFFLINE", "1".to_owned()),
        ];
        Self {
            folder,
            variables: variables
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
        }
    }

    /// A folder with this text as `pipeline.yaml`.
    pub fn new(pipeline: &str) -> Self {
        Self::empty().with("pipeline.yaml", pipeline)
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    /// Adds `german.data`.
    pub fn with_german(self) -> Self {
        self.with(
            "german.data",
            fs::read(repository("pipelines/data/german.data")).unwrap(),
        )
    }

    pub fn with_variable(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.variables
            .insert(name.to_owned(), value.as_ref().to_str().unwrap().to_owned());
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Replaces text that must be there.
    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} has no `{old}`");
        self.write(name, text.replace(old, new));
    }

    /// Any program, in the project's folder and environment, with its output captured.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env_clear()
            .envs(&self.variables);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// The binary with these arguments, not yet started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_effortlab"));
        command.args(arguments);
        command
    }

    /// Runs the binary to its end.
    #[track_caller]
    pub fn effortlab(&self, arguments: &[&str]) -> Outcome {
        self.command(arguments).output().unwrap().into()
    }

    /// `effortlab run --json` with more arguments, which must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.effortlab(&[&["run", "--json"], arguments].concat())
            .exits(0)
    }

    /// The notes of an output's tasks.
    #[track_caller]
    pub fn notes(&self, target: &str) -> Outcome {
        self.effortlab(&["show", target, "--notes"]).exits(0)
    }

    /// The rows of an output of `pipeline.yaml`.
    #[track_caller]
    pub fn show(&self, target: &str) -> Vec<Json> {
        self.effortlab(&["show", "pipeline.yaml", target, "--json"])
            .exits(0)
            .rows()
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Outcome {
    #[track_caller]
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b).into_owned());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self {
            code: output.status.code(),
            stdout,
            stderr,
        }
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts success without a warning.
    #[track_caller]
    pub fn quietly(self) -> Self {
        assert!(!self.stderr.contains("warning"), "{}", self.stderr);
        self.exits(0)
    }

    /// Asserts that stdout or stderr has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(
            said,
            "`{text}` is not in:\n{}\n{}",
            self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn rows(&self) -> Vec<Json> {
        self.json().as_array().unwrap().clone()
    }

    /// Each task of `--json` output by name, as in `fit[method=erm,seed=1]`, with its axes sorted.
    #[track_caller]
    pub fn tasks(&self) -> Vec<(String, Json)> {
        let named = |task: &Json| {
            let axes = task["axes"].as_object().unwrap().iter();
            let axes: Vec<String> = axes
                .map(|(axis, label)| format!("{axis}={}", label.as_str().unwrap()))
                .collect();
            let name = format!("{}[{}]", task["stage"].as_str().unwrap(), axes.join(","));
            (name.trim_end_matches("[]").to_owned(), task.clone())
        };
        self.json()["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(named)
            .collect()
    }

    /// The names of the tasks with this status, in the order of the plan.
    #[track_caller]
    pub fn with_status(&self, status: &str) -> Vec<String> {
        self.tasks()
            .into_iter()
            .filter(|(_, task)| task["status"] == status)
            .map(|(name, _)| name)
            .collect()
    }

    #[track_caller]
    pub fn ran(&self) -> Vec<String> {
        self.with_status("ran")
    }

    /// Every task's output digests.
    #[track_caller]
    pub fn digests(&self) -> BTreeMap<String, Json> {
        self.tasks()
            .into_iter()
            .map(|(name, task)| (name, task["outputs"].clone()))
            .collect()
    }
}

/// Signals a process that the test started.
#[cfg(unix)]
pub fn signal(child: &std::process::Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}
