//! The `command` stage: any program as a cached task.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_pipeline::kind::{
    Context, Input, Ordered, Output, Outputs, Port, Shape, Source, Stage,
};
use effortlab_pipeline::kind::{StageError, metrics};
use effortlab_pipeline::language::Verbatim;
use effortlab_pipeline::program::{self, DeclaredFile, Invocation, Scratch, Timeout};
use effortlab_table::population::{Population, Roles};
use effortlab_table::{Table, Value};

const SETTINGS_FILE: &str = "settings.json";

/// Runs a program in a scratch folder that holds its files, its inputs and `settings.json`, and stores
/// the outputs that it writes there.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// The program and its arguments, which it gets as they are written. No shell is involved.
    run: Vec<Value>,
    /// The code, model and environment files that the program needs, also as folders or patterns. They are copied into its folder, and editing one reruns it.
    #[serde(default)]
    files: Vec<DeclaredFile>,
    /// Other stages' outputs by name. A table arrives as `NAME.parquet`, a population with `NAME.roles.json`
    /// beside it, and files in the folder `NAME`.
    #[serde(default)]
    inputs: BTreeMap<String, Input>,
    /// The name and format of each output; the first is the main output.
    outputs: Ordered<OutputFormat>,
    /// Parameters for the program, written to `settings.json` with their types.
    #[serde(default)]
    settings: BTreeMap<String, serde_json::Value>,
    /// The names of the environment variables to pass on. Changing one's value reruns the program.
    #[serde(default)]
    env: Vec<String>,
    /// A program that prints the state of the environment, such as `[python3, -m, pip, freeze]`. If that changes, this one reruns.
    #[serde(default)]
    fingerprint: Option<Vec<Value>>,
    /// How long the program may take, in seconds or as in `10m`. By default there is no limit.
    #[serde(skip_serializing)]
    timeout: Option<Timeout>,
}

/// The format of one output.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Product")]
enum OutputFormat {
    /// `NAME.parquet`, or `NAME.csv`.
    Table,
    /// A table with the columns of the input populations, whose roles it inherits. New columns are kept.
    Population,
    /// One or more files in the folder `NAME`.
    Files,
    /// A table with the columns `metric` and `value`, and any others that metrics have. Claims, reports and locks read it as they do built-in metrics.
    Metrics,
}

impl Stage for Command {
    const KIND: &'static str = "command";
    const VERSION: u32 = 5;
    const PORTS: &'static [Port] = &[Port::many("inputs")];
    const VERBATIM: &'static [Verbatim] = &[
        Verbatim::Scalars("run"),
        Verbatim::Scalars("files"),
        Verbatim::Scalars("env"),
        Verbatim::Scalars("fingerprint"),
        Verbatim::Json("settings"),
    ];

    fn outputs(&self) -> Vec<Output> {
        let output = |(name, format): &(String, OutputFormat)| {
            let of = |shape| Output::new(name.clone(), shape);
            match format {
                OutputFormat::Table => of(Shape::Table).derived(),
                OutputFormat::Population => of(Shape::Population),
                OutputFormat::Files => of(Shape::Files).derived(),
                OutputFormat::Metrics => of(Shape::Metrics),
            }
        };
        self.outputs.iter().map(output).collect()
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = program::check("", &self.run, &self.files, &self.env);
        faults.extend(
            self.fingerprint()
                .and_then(|(place, run)| program::check_run(place, run)),
        );
        if self.outputs.is_empty() {
            faults.push(
                StageError::new("the command has no output")
                    .at("outputs")
                    .hint("declare one, as in `outputs: {result: table}`"),
            );
        }
        faults.extend(self.check_names(self.files.iter().map(DeclaredFile::name)));
        faults
    }

    fn unread(&self) -> Vec<StageError> {
        program::untracked("run", &self.run, &self.files)
    }

    fn sources(&self) -> Vec<Source> {
        program::sources("files", &self.files)
    }

    fn environment(&self) -> Vec<String> {
        self.env.clone()
    }

    fn fingerprint(&self) -> Option<(&'static str, &[Value])> {
        Some(("fingerprint", self.fingerprint.as_deref()?))
    }

    fn waits(&self) -> bool {
        true
    }

    fn runs_program(&self) -> bool {
        true
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let files = program::copies(context, "files", &self.files)?;
        // What a pattern matches is known only now.
        if let Some(fault) = self
            .check_names(files.iter().map(|(name, _)| name.clone()))
            .pop()
        {
            return Err(fault);
        }
        let scratch = Scratch::with_files(&files)?;
        let roles = self.write_inputs(&scratch, context)?;
        let invocation = Invocation {
            run: &self.run,
            env: &self.env,
            timeout: self.timeout,
            cancelled: &|| context.cancelled(),
        };
        let log = invocation.run(&scratch).map_err(|error| {
            context.log(error.log());
            self.stage_error(&error, &files)
        })?;
        context.log(&log);
        let read = |name: &str, format: OutputFormat| -> Result<Table, StageError> {
            match (format, roles.as_slice()) {
                (OutputFormat::Table, _) => Ok(scratch.read_table(name)?),
                (OutputFormat::Metrics, _) => metrics::conform(&scratch.read_table_with(name, &metrics::TEXT_COLUMNS)?),
                (OutputFormat::Files, _) => Ok(scratch.read_files(name)?),
                (OutputFormat::Population, [roles]) => with_roles(scratch.read_table(name)?, roles.clone()),
                (OutputFormat::Population, _) => Err(StageError::new("a population takes its roles from the input populations, and there are none, or they differ")
                    .hint("declare a `table`, and pass it through `prepare`")),
            }
        };
        let mut outputs = Vec::new();
        for (name, format) in self.outputs.iter() {
            let table = read(name, *format).map_err(|fault| fault.at(format!("outputs.{name}")))?;
            outputs.push((name.clone(), table));
        }
        Ok(outputs)
    }
}

impl Command {
    /// An output must not share a name with an input or a file, which could be mistaken for it.
    fn check_names(&self, files: impl Iterator<Item = String>) -> Vec<StageError> {
        let top = |name: String| name.split('/').next().unwrap_or_default().to_lowercase();
        let (mut taken, mut faults) = (BTreeSet::from_iter(files.map(top)), Vec::new());
        if taken.contains(SETTINGS_FILE) {
            faults.push(
                StageError::new(format!(
                    "`{SETTINGS_FILE}` is where `settings` go; rename the file"
                ))
                .at("files"),
            );
        }
        let inputs = self.inputs.keys().map(|name| ("inputs", name));
        for (section, name) in inputs.chain(self.outputs.iter().map(|(name, _)| ("outputs", name)))
        {
            let is_valid = !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-".contains(c));
            let is_free = ["", ".parquet", ".csv", ".roles.json"]
                .iter()
                .all(|suffix| taken.insert(name.to_lowercase() + suffix));
            if !is_valid || !is_free {
                let reason = if is_valid {
                    "is already the name of a file, an input or an output"
                } else {
                    "must be made of letters, digits, `_` and `-`"
                };
                faults.push(
                    StageError::new(format!("`{name}` {reason}")).at(format!("{section}.{name}")),
                );
            }
        }
        faults
    }

    /// Writes the settings and inputs to the scratch folder, and returns the inputs' distinct roles.
    fn write_inputs(&self, scratch: &Scratch, context: &Context) -> Result<Vec<Roles>, StageError> {
        scratch.write_json(SETTINGS_FILE, &self.settings)?;
        let mut all_roles = Vec::new();
        for name in self.inputs.keys() {
            let place = format!("inputs.{name}");
            let table = context.input(&place)?;
            context
                .raise(table.any_doubt())
                .map_err(|error| error.at(place))?;
            if program::is_files(table) {
                scratch.write_files(name, table)?;
                continue;
            }
            scratch.write_table(&format!("{name}.parquet"), table)?;
            if let Ok(roles) = Roles::of(table) {
                scratch.write_json(&format!("{name}.roles.json"), &roles)?;
                all_roles.push(roles);
            }
        }
        all_roles.dedup();
        let outputs = self.outputs.iter();
        for (name, _) in outputs.filter(|(_, format)| *format == OutputFormat::Files) {
            scratch.make_folder(name)?;
        }
        Ok(all_roles)
    }

    /// Converts the error, adding a hint if a script in `run` is missing from `files`.
    fn stage_error(
        &self,
        error: &program::ProgramError,
        files: &[(String, bytes::Bytes)],
    ) -> StageError {
        let fault = StageError::new(error.to_string()).at("run");
        let declared: Vec<String> = files.iter().map(|(name, _)| name.clone()).collect();
        match program::undeclared_scripts(&self.run, &declared).first() {
            Some((_, script)) => fault.hint(format!(
                "the program sees only its declared files; is `{script}` missing from `files`?"
            )),
            None => fault,
        }
    }
}

fn with_roles(table: Table, mut roles: Roles) -> Result<Table, StageError> {
    let label = roles.label.iter().map(|label| &label.column);
    let features = roles.features.iter().map(|feature| &feature.name);
    let groups = roles.attributes.iter().map(|attribute| &attribute.column);
    let weights = roles.weighting.iter().map(|weighting| &weighting.column);
    let with_role: BTreeSet<&String> =
        itertools::chain!(label, features, groups, weights, &roles.round).collect();
    // pandas writes its row index as a column with this name once rows have been filtered.
    let table = Table::new(
        table
            .columns()
            .filter(|(name, _)| *name != "__index_level_0__")
            .map(|(name, column)| (name, column.clone())),
    )?;
    let kept = table
        .names()
        .map(String::from)
        .filter(|name| !with_role.contains(name))
        .collect();
    roles.kept = kept;
    Ok(Population::new(roles, table)?.into_table())
}
