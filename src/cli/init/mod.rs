//! `effortlab init`.

mod columns;
mod draft;

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::session::DEFAULT_FILE;
use super::{Exit, Failure, print};
use crate::stages::Load;
use crate::table::read;

/// The starter project: the quickstart, its data and the data's credit.
const STARTER: [(&str, &str); 3] = [
    (
        DEFAULT_FILE,
        include_str!("../../../pipelines/quickstart.yaml"),
    ),
    (
        "data/german.data",
        include_str!("../../../pipelines/data/german.data"),
    ),
    (
        "data/README.md",
        include_str!("../../../pipelines/data/README.md"),
    ),
];
const IGNORED: &str = "/cache/\n/results/\n";

/// Start a project, on sample data or on your own
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  effortlab init
  effortlab init --from loans.csv --label repaid --favourable yes --group sex --group age
  effortlab init --from loans.xlsx --load sheet=2024 --label repaid --group sex --score model_score")]
pub struct Init {
    /// The project's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    source: Source,
}

/// The user's data, and the roles that cannot be guessed.
#[derive(clap::Args)]
struct Source {
    /// Draft a pipeline for this data file
    #[arg(long, value_name = "FILE", requires_all = ["label", "group"])]
    from: Option<PathBuf>,
    /// The label column: the outcome to predict
    #[arg(long, value_name = "COLUMN", requires = "from")]
    label: Option<String>,
    /// The label's favourable value (the positive class)
    #[arg(
        long,
        value_name = "VALUE",
        requires = "from",
        allow_hyphen_values = true
    )]
    favourable: Option<String>,
    /// A protected attribute's column, which defines the groups; may be repeated
    #[arg(long, value_name = "COLUMN", requires = "from")]
    group: Vec<String>,
    /// A column with your model's scores, to audit instead of training a model
    #[arg(long, value_name = "COLUMN", requires = "from")]
    score: Option<String>,
    /// A setting of the `load` stage, such as skip=1 or 'missing=["-"]'; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "from", value_parser = setting)]
    load: Vec<(String, serde_json::Value)>,
}

fn setting(written: &str) -> Result<(String, serde_json::Value), &'static str> {
    let (name, value) = written.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((
        name.to_owned(),
        serde_json::from_str(value).unwrap_or_else(|_| value.into()),
    ))
}

impl Init {
    pub fn execute(self) -> Result<Exit, Failure> {
        let pipeline = self.folder.join(DEFAULT_FILE);
        if pipeline.exists() {
            let name = pipeline.display();
            return Err(Failure::usage(format!(
                "{name} exists already; move it away, or name another folder"
            )));
        }
        let mut assumptions = Vec::new();
        match &self.source.from {
            Some(file) => {
                let draft = self.draft(file)?;
                self.write(&[(DEFAULT_FILE, &draft.text)])?;
                assumptions = draft.assumptions;
            }
            None => self.write(&STARTER)?,
        }
        if !self.folder.join(".gitignore").exists() {
            self.write(&[(".gitignore", IGNORED)])?;
        }
        print::message(format_args!(
            "Wrote {}",
            pipeline.strip_prefix(".").unwrap_or(&pipeline).display()
        ));
        for assumption in assumptions {
            print::message(format_args!(
                "  check: {}",
                print::escape_controls(&assumption)
            ));
        }
        let is_here = self.folder == Path::new(".");
        let argument = if is_here {
            String::new()
        } else {
            format!(" {}", pipeline.display())
        };
        print::message(format_args!("Next: effortlab run{argument}"));
        Ok(Exit::Success)
    }

    fn draft(&self, file: &Path) -> Result<draft::Draft, Failure> {
        let fault = |cause: String| Failure::usage(format!("{}: {cause}", file.display()));
        let settings: serde_json::Map<_, _> = self.source.load.iter().cloned().collect();
        let load: Load = serde_json::from_value(settings.clone().into())
            .map_err(|error| Failure::usage(format!("--load: {error}")))?;
        let content = crate::file::read(file).map_err(|error| fault(error.to_string()))?;
        let (table, remarks) = read::read(content.into(), &load.options()).map_err(|error| {
            fault(format!(
                "{error} (here, give a setting as --load NAME=VALUE)"
            ))
        })?;
        for warning in remarks.warnings {
            print::message(format_args!(
                "warning: {}",
                print::escape_controls(&warning)
            ));
        }
        let path = path_from(&self.folder, file).map_err(|error| fault(error.to_string()))?;
        draft::draft(&table, &self.source, &path, &settings).map_err(fault)
    }

    /// Writes all the files, or none if one would replace something else.
    fn write(&self, files: &[(&str, &str)]) -> Result<(), Failure> {
        let paths = || {
            files
                .iter()
                .map(|(name, content)| (self.folder.join(name), content.as_bytes()))
        };
        if let Some((path, _)) =
            paths().find(|(path, content)| fs::read(path).is_ok_and(|old| old != *content))
        {
            return Err(Failure::usage(format!(
                "{} exists already; name another folder",
                path.display()
            )));
        }
        paths().try_for_each(|(path, content)| {
            let written = fs::create_dir_all(path.parent().unwrap_or(&self.folder))
                .and_then(|()| fs::write(&path, content));
            written.map_err(|error| {
                Failure::failed(format!("{} could not be written: {error}", path.display()))
            })
        })
    }
}

/// How a pipeline in `folder` names `file`: relatively where it can, so that the project can move.
fn path_from(folder: &Path, file: &Path) -> std::io::Result<String> {
    let (home, whole) = (std::path::absolute(folder)?, std::path::absolute(file)?);
    let steps = || {
        folder
            .components()
            .filter(|step| *step != Component::CurDir)
    };
    // Out of a link, `..` leads somewhere else.
    let leads_back = steps().all(|step| matches!(step, Component::Normal(_)))
        && !folder.ancestors().any(Path::is_symlink);
    let path = match whole.strip_prefix(home) {
        Ok(below) => below.to_owned(),
        Err(_) if leads_back => {
            PathBuf::from_iter(steps().map(|_| Component::ParentDir)).join(file)
        }
        Err(_) => whole.clone(),
    };
    Ok(path
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/"))
}
