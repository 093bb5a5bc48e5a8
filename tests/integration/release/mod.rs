//! What release 0.1.0 promised its users: their projects keep passing, and the names that they use stay.

#[cfg(unix)]
mod interface;
mod rust_api;
#[cfg(unix)]
mod upgrade;

/// A copy of the project that the release left, with its lock and its cache.
#[cfg(unix)]
fn released_project() -> crate::project::Project {
    use crate::project::{Project, files_below, repository};

    let (project, folder) = (
        Project::empty(),
        repository("tests/fixtures/release/project"),
    );
    for path in files_below(&folder) {
        let name = path.strip_prefix(&folder).unwrap().to_str().unwrap();
        project.write(name, std::fs::read(&path).unwrap());
    }
    project
}
