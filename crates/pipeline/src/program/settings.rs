//! The settings that every outside program has.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use derive_more::Display;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::kind::{Context, Listed, Source, StageError, local_name};
use effortlab_doubt::DoubtName;
use effortlab_table::Value;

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

/// The faults in the settings `run`, `files` and `env`, whose places start with `prefix`.
pub fn check(
    prefix: &str,
    run: &[Value],
    files: &[DeclaredFile],
    env: &[String],
) -> Vec<StageError> {
    let mut faults = Vec::from_iter(check_run(&format!("{prefix}run"), run));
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

/// A time limit: a number of seconds, or text such as `90s`, `10m` or `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Display)]
#[display("{}", humantime::format_duration(self.0))]
#[serde(try_from = "Value", into = "Value")]
#[schemars(with = "Value", inline)]
pub struct Timeout(pub Duration);

impl TryFrom<Value> for Timeout {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        let duration = match &written {
            Value::Text(text) => humantime::parse_duration(text).ok(),
            Value::Int(_) | Value::Float(_) => written
                .number()
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            Value::Null | Value::Bool(_) => None,
        };
        let positive = duration.filter(|duration| !duration.is_zero());
        positive
            .map(Self)
            .ok_or("a time limit is a number of seconds above 0, or text such as `10m`")
    }
}

impl From<Timeout> for Value {
    fn from(timeout: Timeout) -> Self {
        Self::Float(timeout.0.as_secs_f64())
    }
}

/// The arguments that name a script which is not among the declared files, each with its position.
pub fn undeclared_scripts(run: &[Value], declared: &[String]) -> Vec<(usize, String)> {
    let is_undeclared = |(_, argument): &(usize, String)| {
        let suffixes = [".py", ".R", ".r", ".sh", ".jl", ".js"];
        suffixes.iter().any(|suffix| argument.ends_with(suffix))
            && !declared.iter().any(|name| argument.ends_with(name))
    };
    let arguments = run.iter().map(Value::to_string).enumerate();
    arguments.filter(is_undeclared).collect()
}

/// A doubt for each script that the program reaches by an absolute path, and that is therefore in no key.
pub fn untracked(place: &str, run: &[Value], files: &[DeclaredFile]) -> Vec<StageError> {
    let declared: Vec<String> = files.iter().map(DeclaredFile::name).collect();
    let scripts = undeclared_scripts(run, &declared).into_iter();
    let outside = scripts.filter(|(_, script)| std::path::Path::new(script).is_absolute());
    let doubt = |(position, _)| {
        let message = "this script is in no key, so editing it would leave stale results";
        let cure = "list it in `files`, and name it here without its folder";
        StageError::of(DoubtName::UntrackedScript.doubt(message, cure))
            .at(format!("{place}.{position}"))
    };
    outside.map(doubt).collect()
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
