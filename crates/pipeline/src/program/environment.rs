//! What all the programs of one run share: the project's place, a temporary folder, and the variables that they get.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::{ProgramError, Scratch, lock, python::Idle, python::Pool, states::States};

/// What any program needs to start, to find its libraries, and to keep to the GPUs and cores that it was given. These are not part of a key.
const BASIC_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LANG",
    "LC_ALL",
    "TMPDIR",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    "OMP_NUM_THREADS",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "WINDIR",
    "COMSPEC",
    "PATHEXT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
    "PROCESSOR_ARCHITECTURE",
    "PROCESSOR_ARCHITEW6432",
    "APPDATA",
    "LOCALAPPDATA",
];

/// The files of the Python package, by their paths below `effortlab/`.
pub type Package = &'static [(&'static str, &'static str)];

/// The folder of the package that starts the tracer in every Python.
const SITE: &str = "_site/";

#[derive(Default)]
pub struct Environment {
    /// The project's root, and the pipeline's folder, as real paths.
    pub root: PathBuf,
    pub base: PathBuf,
    package: Package,
    pub(super) states: States,
    // The workers must end before their folder is removed, and fields are dropped in order.
    pub(super) idle: Idle,
    pub(super) pool: Pool,
    /// The folder, and whether it has the whole package yet.
    folder: Mutex<Option<(Arc<Scratch>, bool)>>,
}

impl Environment {
    pub fn new(root: &Path, base: &Path, package: Package) -> Self {
        Self {
            root: real(root),
            base: real(base),
            package,
            ..Self::default()
        }
    }

    /// The temporary folder. It has the tracer, and for a worker the whole package.
    pub(super) fn folder(&self, for_worker: bool) -> Result<Arc<Scratch>, ProgramError> {
        let mut known = lock(&self.folder);
        let folder = match &*known {
            Some((folder, is_whole)) if *is_whole || !for_worker => return Ok(Arc::clone(folder)),
            Some((folder, _)) => Arc::clone(folder),
            None => Arc::new(Scratch::new()?),
        };
        for (name, text) in self.package {
            let is_due = if name.starts_with(SITE) {
                known.is_none()
            } else {
                for_worker
            };
            if is_due {
                folder.write(&format!("effortlab/{name}"), text.as_bytes())?;
            }
        }
        *known = Some((Arc::clone(&folder), for_worker));
        Ok(folder)
    }

    /// The name of a path in a key or a record: relative to the pipeline's folder if it is in the project, and else absolute.
    pub fn name_of(&self, path: &Path) -> String {
        let relative =
            pathdiff::diff_paths(path, &self.base).filter(|_| path.starts_with(&self.root));
        match relative {
            Some(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
            Some(relative) => {
                Vec::from_iter(relative.iter().map(|part| part.to_string_lossy())).join("/")
            }
            None => path.to_string_lossy().into_owned(),
        }
    }

    /// The name of the folder that holds a file.
    pub fn name_of_folder(&self, file: &Path) -> String {
        self.name_of(&real(file.parent().unwrap_or(Path::new(""))))
    }

    /// The path that such a name stands for.
    pub fn path_of(&self, name: &str) -> PathBuf {
        let mut path = self.base.clone();
        for step in Path::new(name).components() {
            match step {
                Component::ParentDir => drop(path.pop()),
                Component::CurDir => {}
                step => path.push(step),
            }
        }
        path
    }

    /// The command that starts a program in `folder`. It gets the basic variables, those `declared`, and the tracer on its `PYTHONPATH`.
    pub(super) fn command(
        &self,
        program: &str,
        folder: &Path,
        declared: &[String],
    ) -> Result<Command, ProgramError> {
        // Systems differ in which folder a relative path starts from, so it is made absolute.
        let mut command = Command::new(match program {
            _ if program.contains(std::path::is_separator) => folder.join(program),
            program => on_this_system(program).into(),
        });
        // Clearing the environment instead would make the standard library fork, which is slower.
        for (name, _) in std::env::vars_os() {
            // Windows ignores the case of a variable's name.
            let is =
                |known: &str| name == known || (cfg!(windows) && name.eq_ignore_ascii_case(known));
            if !declared
                .iter()
                .map(String::as_str)
                .chain(BASIC_VARIABLES.iter().copied())
                .any(is)
            {
                command.env_remove(name);
            }
        }
        let given = std::env::var_os("PYTHONPATH").unwrap_or_default();
        // A declared path may lead to the copies in the program's own folder.
        let is_declared = declared.iter().any(|name| name == "PYTHONPATH");
        let given = std::env::split_paths(&given).filter(|path| !path.as_os_str().is_empty());
        let given = given.map(|path| if is_declared { path } else { real(&path) });
        let site = self.folder(false)?.path().join("effortlab").join("_site");
        let paths: OsString =
            std::env::join_paths([site].into_iter().chain(given)).unwrap_or_default();
        command
            .current_dir(folder)
            .env("PYTHONPATH", paths)
            .env("PYTHONUNBUFFERED", "1");
        Ok(command)
    }
}

/// A virtual environment on Windows has no `python3`, which would start another Python or the Store's stub.
fn on_this_system(program: &str) -> &str {
    if cfg!(windows) && program == "python3" {
        "python"
    } else {
        program
    }
}

/// The file that starts under this name.
pub(super) fn find_on_path(program: &str) -> Option<PathBuf> {
    let name = on_this_system(program);
    let names = [
        name.to_owned(),
        format!("{name}{}", std::env::consts::EXE_SUFFIX),
    ];
    let folders = std::env::var_os("PATH")?;
    let mut paths = std::env::split_paths(&folders)
        .flat_map(|folder| names.clone().map(|name| folder.join(name)));
    paths.find(|path| path.metadata().is_ok_and(|file| is_executable(&file)))
}

fn is_executable(file: &std::fs::Metadata) -> bool {
    #[cfg(unix)]
    return file.is_file()
        && std::os::unix::fs::PermissionsExt::mode(&file.permissions()) & 0o111 != 0;
    #[cfg(not(unix))]
    return file.is_file();
}

/// A folder's path without links. On Windows that would have a prefix which Python's paths lack.
fn real(folder: &Path) -> PathBuf {
    let folder = std::path::absolute(Path::new(".").join(folder)).unwrap_or_default();
    folder
        .canonicalize()
        .ok()
        .filter(|_| !cfg!(windows))
        .unwrap_or(folder)
}
