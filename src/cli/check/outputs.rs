//! The reports and summaries that a check writes, and withdraws when it reaches no verdict.

use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

use super::summary::{Format, Summary};
use crate::cli::flags::ParamFlags;
use crate::cli::{Failure, results};
use effortlab_gate::CheckResult;
use effortlab_page::{self as page, IndexEntry, PAGE_FILE};
use effortlab_page::{Owners, ResultsFolder};
use effortlab_pipeline::language::Pipeline;

#[derive(clap::Args)]
pub struct Written {
    /// Where to write the reports; several pipelines get a folder each in it [default: results/NAME at the project's root]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a Markdown summary for a pull request
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Write an HTML page of the verdicts, with a link to each report
    #[arg(long, value_name = "FILE")]
    pub index: Option<PathBuf>,
}

/// Everything that a check writes. It is known without reading a pipeline, which may be the step that fails.
pub struct Outputs {
    pub targets: Vec<Target>,
    pub summaries: Vec<Summary>,
}

/// One pipeline, and the folder for its report.
pub struct Target {
    file: PathBuf,
    pub name: String,
    pub folder: PathBuf,
}

impl Target {
    fn withdraw(&self, result: &CheckResult) -> Result<(), Failure> {
        Ok(ResultsFolder::new(&self.folder, &self.file).withdraw(&result.headline())?)
    }

    /// The result of a check that ended for this reason, which the report then gives too.
    pub fn unfinished(&self, reason: &str) -> CheckResult {
        let result = CheckResult::unfinished(self.name.clone(), reason.to_owned());
        // The earlier page went at the start, or that failure is the reason.
        drop(self.withdraw(&result));
        result
    }
}

impl Outputs {
    pub fn new(files: &[PathBuf], params: &ParamFlags, written: &Written) -> Self {
        let profile = params.profile();
        let target = |file: &PathBuf| {
            let name = Pipeline::name_of(file, profile.as_deref());
            let folder = match &written.out {
                Some(out) if files.len() == 1 => out.clone(),
                Some(out) => out.join(&name),
                None => results::default_folder(file, &name, &params.set),
            };
            let file = file.clone();
            Target { file, name, folder }
        };
        let asked = [
            (Format::Junit, &written.junit),
            (Format::Markdown, &written.summary),
            (Format::Index, &written.index),
        ];
        let summaries = asked.into_iter().filter_map(|(format, path)| {
            Some(Summary {
                format,
                path: path.clone()?,
                owners: Owners::of(files),
                profile: profile.clone(),
            })
        });
        Self {
            targets: files.iter().map(target).collect(),
            summaries: summaries.collect(),
        }
    }

    /// Replaces all earlier verdicts with a failure for this reason. One file's error does not spare the others.
    pub fn withdraw(&self, reason: &str) -> Result<(), Failure> {
        let unfinished = |one: &Target| CheckResult::unfinished(one.name.clone(), reason.into());
        let all: Vec<_> = self.targets.iter().map(unfinished).collect();
        let mut outcome = self.write(&all, false);
        for (target, result) in self.targets.iter().zip(&all) {
            outcome = outcome.and(target.withdraw(result));
        }
        outcome
    }

    /// Writes the summaries; those that are streams only if these results are the last.
    pub fn write(&self, all: &[CheckResult], is_last: bool) -> Result<(), Failure> {
        let mut outcome = Ok(());
        for summary in self.summaries.iter().filter(|s| is_last || !s.is_stream()) {
            let text = match summary.format {
                Format::Junit => effortlab_page::junit(all),
                Format::Markdown => all.iter().map(page::summary).join("\n"),
                Format::Index => self.index(all, &summary.path),
            };
            outcome = outcome.and(summary.write(&text));
        }
        Ok(outcome?)
    }

    fn index(&self, all: &[CheckResult], file: &Path) -> String {
        let entries = all
            .iter()
            .zip(&self.targets)
            .map(|(result, target)| IndexEntry {
                result,
                link: (result.is_finished()).then(|| link(file, &target.folder.join(PAGE_FILE))),
            });
        page::index(&entries.collect::<Vec<_>>())
    }
}

/// The address of `target` on the page `from`. It is relative, so that both can be published together.
fn link(from: &Path, file: &Path) -> String {
    let steps = |path: &Path| {
        let mut steps: Vec<String> = Vec::new();
        for component in std::path::absolute(path)
            .unwrap_or_else(|_| path.to_owned())
            .components()
        {
            match component {
                Component::ParentDir => drop(steps.pop()),
                step => steps.push(step.as_os_str().to_string_lossy().into_owned()),
            }
        }
        steps
    };
    let (from, target) = (steps(from), steps(file));
    let folder = &from[..from.len().saturating_sub(1)];
    let shared = folder
        .iter()
        .zip(&target)
        .take_while(|(one, other)| one == other)
        .count();
    // No relative path leads to another drive.
    if shared == 0
        && let Ok(Ok(address)) = std::path::absolute(file).map(url::Url::from_file_path)
    {
        return address.into();
    }
    let encoded = |step: &String| {
        url::form_urlencoded::byte_serialize(step.as_bytes())
            .collect::<String>()
            .replace('+', "%20")
    };
    "../".repeat(folder.len() - shared) + &target[shared..].iter().map(encoded).join("/")
}
