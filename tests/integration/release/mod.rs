//! What the releases promised their users: their projects and archives keep passing, and the names in the manual stay.

#[cfg(unix)]
mod archive;
#[cfg(unix)]
mod interface;
mod rust_api;
#[cfg(unix)]
mod upgrade;

/// The folders of `tests/fixtures/release` with the projects that commits 7a23bca and 32bc491 left. Never write them anew.
#[cfg(unix)]
const PROJECTS: [&str; 2] = ["project", "32bc491/project"];

/// A copy of one of those projects, with its lock and its cache.
#[cfg(unix)]
fn released_project(name: &str) -> crate::project::Project {
    use crate::project::{Project, files_below, repository};

    let project = Project::empty();
    let folder = repository("tests/fixtures/release").join(name);
    for path in files_below(&folder) {
        let name = path.strip_prefix(&folder).unwrap().to_str().unwrap();
        project.write(name, std::fs::read(&path).unwrap());
    }
    // Both choose on their test rows, and so need the changelog's step.
    project.edit(
        "pipeline.yaml",
        "    kind: select\n",
        "    kind: select\n    allow: {selects-on-test: The choice is only simulated.}\n",
    );
    project
}
