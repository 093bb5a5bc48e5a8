//! The settings `files`, `env`, `run` and `call`, which the kinds that run a program share.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::{Context, Listed, Source, StageError, local_name};
use crate::program::python::Call;
use effortlab_table::{Digest, Value};

/// A file that a program needs, or a folder or a pattern such as `lib/**/*.py`. The content is part of the key, and the program gets a copy.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct DeclaredFile(String);

impl DeclaredFile {
    /// The name of the copy: the path as written if that stays below the pipeline's folder, else its last part.
    pub fn name(&self) -> String {
        local_name(&self.0)
    }

    /// The source behind it, if it is one file and the setting at `place`.
    pub fn source(&self, place: &str) -> Source {
        Source::file(place, &self.0)
    }
}

/// Only the name that the program sees is part of the key, not where the file lives.
impl Serialize for DeclaredFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name().serialize(serializer)
    }
}

/// The sources behind the list of files at `place`, which [`copies`] reads.
pub fn sources(place: &str, files: &[DeclaredFile]) -> Vec<Source> {
    let source = |(index, file): (usize, &DeclaredFile)| Source {
        listed: Some(Listed::Files),
        ..Source::file(format!("{place}.{index}"), &file.0)
    };
    files.iter().enumerate().map(source).collect()
}

/// The source behind the call at `place`, if that names a file.
pub fn source_of_call(place: &str, call: &Call) -> Option<Source> {
    Some(Source {
        is_code: true,
        ..Source::file(place, call.file()?)
    })
}

/// The name and content of each file that the program gets, once, though several patterns may match it.
pub fn copies(
    context: &Context,
    place: &str,
    files: &[DeclaredFile],
) -> Result<Vec<(String, Bytes)>, StageError> {
    let (mut copies, mut seen) = (Vec::new(), HashMap::new());
    for (index, file) in files.iter().enumerate() {
        let place = format!("{place}.{index}");
        let single = context
            .file(&place)
            .ok()
            .map(|(_, content)| (file.name(), content));
        let listed = context
            .files_below(&place)
            .map(|(name, content)| (name.to_owned(), content));
        for (name, content) in single.into_iter().chain(listed) {
            match seen.insert(name.clone(), content.clone()) {
                None => copies.push((name, content.clone())),
                Some(earlier) if earlier == content => {}
                Some(_) => return Err(clash(&name).at(&place)),
            }
        }
    }
    Ok(copies)
}

fn clash(name: &str) -> StageError {
    StageError::new(format!("two files would be copied to `{name}`"))
}

/// The fault in a program with its arguments, which is the setting at `place`.
pub fn check_run(place: &str, run: &[Value]) -> Option<StageError> {
    let program = run.first().map(Value::to_string).unwrap_or_default();
    let is_one_line = run.len() == 1 && program.contains(' ') && !program.contains(['/', '\\']);
    let key = place.rsplit('.').next().unwrap_or(place);
    (program.is_empty() || is_one_line).then(|| {
        StageError::new(format!(
            "`{key}` is a list: the program, then each argument"
        ))
        .at(place)
        .hint(format!(
            "write `{key}: [python3, train.py]`; no shell is involved"
        ))
    })
}

/// The faults in the settings `files` and `env`, whose places start with `prefix`.
pub fn check(prefix: &str, files: &[DeclaredFile], env: &[String]) -> Vec<StageError> {
    let mut faults = Vec::new();
    let names: Vec<String> = files.iter().map(DeclaredFile::name).collect();
    for (index, name) in names.iter().enumerate() {
        let place = format!("{prefix}files.{index}");
        if name.is_empty() {
            let fault = StageError::new(
                "this folder may hold the cache and the results, which change with every run",
            );
            faults.push(
                fault
                    .at(place)
                    .hint("name a folder below it, or a pattern such as `**/*.py`"),
            );
        } else if names[..index].contains(name) && !name.contains('*') {
            faults.push(clash(name).at(place));
        }
    }
    let is_malformed = |name: &String| name.is_empty() || name.contains(['=', '\0']);
    for index in env.iter().positions(is_malformed) {
        let fault = StageError::new("`env` lists the names of variables, without values");
        faults.push(fault.at(format!("{prefix}env.{index}")));
    }
    faults
}

/// The first argument that names a script which is not in the program's folder.
pub fn undeclared_script(run: &[Value], files: &[(String, Bytes)]) -> Option<String> {
    let is_undeclared = |argument: &String| {
        let suffixes = [".py", ".R", ".r", ".sh", ".jl", ".js"];
        suffixes.iter().any(|suffix| argument.ends_with(suffix))
            && !std::path::Path::new(argument).is_absolute()
            && !files.iter().any(|(name, _)| argument.ends_with(name))
    };
    run.iter().map(Value::to_string).find(is_undeclared)
}

/// The hash of each of these variables that is set. A model keeps them, so that another value makes another model.
pub fn variable_hashes(names: &[String]) -> BTreeMap<String, String> {
    let hash = |name: &String| {
        let value = std::env::var_os(name)?;
        Some((
            name.clone(),
            Digest::of(value.as_encoded_bytes()).to_string(),
        ))
    };
    names.iter().filter_map(hash).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_its_folders_only_below_the_pipeline() {
        let names = ["./code/train.py", "../models/m.pkl", "/srv/m.pkl"]
            .map(|path| DeclaredFile(path.into()).name());
        assert_eq!(names, ["code/train.py", "m.pkl", "m.pkl"]);
    }
}
