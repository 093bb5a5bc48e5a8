//! The Python package, which the program carries so that its workers never meet another version of it.

use effortlab_pipeline::program::Package;

macro_rules! package {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../python/effortlab/", $name))),)*]
    };
}

pub const PACKAGE: Package = package![
    "__init__.py",
    "__main__.py",
    "_audit.py",
    "_check.py",
    "_draft.py",
    "_errors.py",
    "_frames.py",
    "_identity.py",
    "_models.py",
    "_program.py",
    "_progress.py",
    "_relay.py",
    "_report.py",
    "_returned.py",
    "_run.py",
    "_runs.py",
    "_scores.py",
    "_serve.py",
    "_site/_effortlab_packages.py",
    "_site/_effortlab_tracer.py",
    "_site/sitecustomize.py",
    "_subject.py",
    "_worker/__init__.py",
    "_worker/arguments.py",
    "_worker/channel.py",
    "_worker/forking.py",
    "_worker/loading.py",
    "_worker/main.py",
    "_worker/models.py",
    "_worker/native.py",
    "_worker/stages.py",
    "stage.py",
];

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn every_module_is_carried() {
        let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("python/effortlab");
        for folder in ["", "_site/", "_worker/"] {
            for entry in std::fs::read_dir(package.join(folder)).unwrap() {
                let name = format!("{folder}{}", entry.unwrap().file_name().display());
                let is_carried = PACKAGE.iter().any(|(own, _)| *own == name);
                assert_eq!(is_carried, name.ends_with(".py"), "{name}");
            }
        }
    }
}
