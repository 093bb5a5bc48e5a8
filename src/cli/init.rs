//! `effortlab init`.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::{Exit, Failure, print, session::DEFAULT_FILE};
use effortlab_draft::{Draft, Request, Settings};
use effortlab_stages::Load;
use effortlab_table::read;
use effortlab_text::printable;

/// The starter project: the quickstart, its data and the data's credit.
const STARTER: [(&str, &str); 3] = [
    (
        DEFAULT_FILE,
        include_str!("../../pipelines/quickstart.yaml"),
    ),
    (
        "data/german.data",
        include_str!("../../pipelines/data/german.data"),
    ),
    (
        "data/README.md",
        include_str!("../../pipelines/data/README.md"),
    ),
];

const IGNORED: &str = "/cache/\n/results/\n";

/// Start a project, on sample data or on your own
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  effortlab init
  effortlab init --from loans.csv --label repaid --favourable yes --group sex --group age
  effortlab init --from loans.xlsx --load sheet=2024 --label repaid --group sex --score model_score
  effortlab init --from hires.csv --group sex --group age --cut age=40 --score hired --accept yes
  effortlab init --from loans.csv --group sex --model type=xgboost --model file=model.json --accept below=0.2")]
pub struct Init {
    /// The project's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    source: Source,
}

/// The user's data, and the roles that cannot be guessed.
#[derive(Clone, clap::Args)]
struct Source {
    /// Draft a pipeline for this data file
    #[arg(long, value_name = "FILE", requires = "group")]
    from: Option<PathBuf>,
    /// The label column: the outcome to predict; it may be left out with --score or --model
    #[arg(long, value_name = "COLUMN", requires = "from")]
    label: Option<String>,
    /// The label's favourable value (the positive class); may be repeated [default: 1 or true, unconfirmed]
    #[arg(
        long,
        value_name = "VALUE",
        requires = "label",
        allow_hyphen_values = true
    )]
    favourable: Vec<String>,
    /// A protected attribute's column, with any settings as JSON, such as 'race={"reference":"White"}'; may be repeated
    #[arg(long, value_name = "COLUMN[=SETTINGS]", requires = "from", value_parser = feature)]
    group: Vec<(String, Settings)>,
    /// The upper edges of a numeric attribute's bands, such as age=40,65; may be repeated
    #[arg(long, value_name = "COLUMN=EDGES", requires = "from", value_parser = edges)]
    cut: Vec<(String, Vec<f64>)>,
    /// A column with your model's scores or decisions, to audit instead of training a model; with --model, only to guess --accept
    #[arg(long, value_name = "COLUMN", requires = "from")]
    score: Option<String>,
    /// A setting of your model, such as type=xgboost or file=model.json, to audit the model itself; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "from", value_parser = setting)]
    model: Vec<(String, serde_json::Value)>,
    /// A setting of a second model to compare with the first, such as type=scores or column=new_score; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "from", value_parser = setting)]
    versus: Vec<(String, serde_json::Value)>,
    /// A model's name and what it is, for the report, such as 'v3=the scorecard of May'; once for each model
    #[arg(long, value_name = "NAME=TEXT", requires = "from", value_parser = description)]
    describe: Vec<(String, String)>,
    /// A setting of the `prepare` stage, such as missing=drop; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "from", value_parser = setting)]
    prepare: Vec<(String, serde_json::Value)>,
    /// A setting of the `evaluate` stage, such as by=product or 'adjust=["ltv","dti"]'; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "from", value_parser = setting)]
    evaluate: Vec<(String, serde_json::Value)>,
    /// A feature, with any settings as JSON, such as 'savings={"improvable":"up"}'; may be repeated [default: guessed]
    #[arg(long, value_name = "COLUMN[=SETTINGS]", requires = "from", value_parser = feature)]
    feature: Vec<(String, Settings)>,
    /// Who is selected: a rule such as at_least=0.7 or below=0.08, or a decision such as yes, which may be repeated
    #[arg(
        long,
        value_name = "RULE",
        requires = "from",
        allow_hyphen_values = true
    )]
    accept: Vec<String>,
    /// A column of sampling weights
    #[arg(
        long,
        value_name = "COLUMN",
        requires = "from",
        conflicts_with = "count"
    )]
    weight: Option<String>,
    /// A column with the number of people in each row
    #[arg(long, value_name = "COLUMN", requires = "from")]
    count: Option<String>,
    /// List no guess as `unconfirmed`, since you have checked those of an earlier draft
    #[arg(long, requires = "from")]
    confirmed: bool,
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

fn description(written: &str) -> Result<(String, String), &'static str> {
    let (name, text) = written.split_once('=').ok_or("write it as NAME=TEXT")?;
    Ok((name.to_owned(), text.to_owned()))
}

fn feature(written: &str) -> Result<(String, Settings), String> {
    let Some(at) = written.find("={") else {
        return Ok((written.to_owned(), Settings::new()));
    };
    let settings = serde_json::from_str(&written[at + 1..]);
    let settings = settings.map_err(|error| format!("its settings are not JSON: {error}"))?;
    Ok((written[..at].to_owned(), settings))
}

fn edges(written: &str) -> Result<(String, Vec<f64>), &'static str> {
    const FORM: &str = "write it as COLUMN=40,65, with rising numbers";
    let (name, edges) = written.rsplit_once('=').ok_or(FORM)?;
    let edge = |text: &str| {
        text.trim()
            .parse()
            .ok()
            .filter(|edge: &f64| edge.is_finite())
    };
    let edges: Option<Vec<f64>> = edges.split(',').map(edge).collect();
    let edges = edges.filter(|edges| edges.is_sorted_by(|low, high| low < high));
    Ok((name.to_owned(), edges.ok_or(FORM)?))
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
            print::message(format_args!("  check: {}", printable::lines(&assumption)));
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

    fn draft(&self, file: &Path) -> Result<Draft, Failure> {
        let has_model = self.source.score.is_some() || !self.source.model.is_empty();
        if self.source.label.is_none() && !has_model {
            return Err(Failure::usage(
                "there is nothing to audit; name the outcome with --label, the scores or decisions with --score, or both",
            ));
        } else if !self.source.accept.is_empty() && !has_model {
            return Err(Failure::usage("--accept needs --score or --model"));
        }
        let fault = |cause: String| Failure::usage(format!("{}: {cause}", file.display()));
        let mut settings: Settings = self.source.load.iter().cloned().collect();
        let load: Load = serde_json::from_value(settings.clone().into())
            .map_err(|error| Failure::usage(format!("--load: {error}")))?;
        if file.is_dir() {
            return Err(fault(
                "it is a folder, such as a partitioned Parquet table; draft from one file that has every column, as `pandas.read_parquet(FOLDER).to_parquet(\"all.parquet\")` writes, then give the folder as `path` in the draft".into(),
            ));
        }
        let content = effortlab_text::file::read(file).map_err(|error| fault(error.to_string()))?;
        let mut options = load.options();
        let (table, diagnostics) =
            read::read_with_amounts(content.into(), &mut options).map_err(|error| {
                fault(format!(
                    "{error} (here, give a setting as --load NAME=VALUE)"
                ))
            })?;
        if !options.types.is_empty() {
            settings.insert("types".into(), serde_json::json!(options.types));
        }
        if let Some((settings, format)) = diagnostics.unread {
            return Err(fault(format!(
                "--load {} has no effect: the file is {format}",
                settings[0]
            )));
        }
        let path = path_from(&self.folder, file).map_err(|error| fault(error.to_string()))?;
        let source = self.source.clone();
        let request = Request {
            label: source.label,
            favourable: source.favourable,
            group: source.group,
            cut: source.cut,
            score: source.score,
            model: source.model,
            versus: source.versus.into_iter().collect(),
            describe: source.describe,
            prepare: source.prepare.into_iter().collect(),
            evaluate: source.evaluate.into_iter().collect(),
            feature: source.feature,
            accept: source.accept,
            weight: source.weight,
            count: source.count,
            confirmed: source.confirmed,
        };
        effortlab_draft::draft(&table, &request.spelt_as(&table), &path, &settings).map_err(fault)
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
