//! The `command` stage: any program as a cached task.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::products;
use effortlab_pipeline::kind::programs::{self, DeclaredFile};
use effortlab_pipeline::kind::{
    Context, Input, Ordered, Output, Outputs, Port, Shape, Source, Stage,
};
use effortlab_pipeline::kind::{StageError, metrics};
use effortlab_pipeline::language::Verbatim;
use effortlab_pipeline::program::{self, Invocation, Scratch, Timeout};
use effortlab_table::Value;
use effortlab_table::population::Roles;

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
    const VERSION: u32 = 6;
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
        let mut faults = programs::check("", &self.files, &self.env);
        faults.extend(programs::check_run("run", &self.run));
        faults.extend(
            self.fingerprint()
                .and_then(|(place, run)| programs::check_run(place, run)),
        );
        faults.extend(self.check_names(self.files.iter().map(DeclaredFile::name)));
        faults
    }

    fn sources(&self) -> Vec<Source> {
        programs::sources("files", &self.files)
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
        let files = programs::copies(context, "files", &self.files)?;
        // What a pattern matches is known only now.
        if let Some(fault) = self
            .check_names(files.iter().map(|(name, _)| name.clone()))
            .pop()
        {
            return Err(fault);
        }
        let scratch = context.supervisor.scratch(&files)?;
        let roles = self.write_inputs(&scratch, context)?;
        let invocation = Invocation {
            run: &self.run,
            env: &self.env,
            timeout: self.timeout,
            supervisor: &context.supervisor,
        };
        invocation
            .run(&scratch)
            .map_err(|error| self.stage_error(&error, &files))?;
        let read = |name: &str, format: OutputFormat| match format {
            OutputFormat::Table => Ok(scratch.read_table(name)?),
            OutputFormat::Metrics => {
                metrics::conform(&scratch.read_table_with(name, &metrics::TEXT_COLUMNS)?)
            }
            OutputFormat::Files => Ok(scratch.read_files(name)?),
            OutputFormat::Population => products::population(scratch.read_table(name)?, &roles),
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
    fn check_names(&self, files: impl Iterator<Item = String> + Clone) -> Vec<StageError> {
        let mut faults = products::check_names(files.clone(), &self.inputs, &self.outputs);
        if files
            .into_iter()
            .any(|name| name.eq_ignore_ascii_case(SETTINGS_FILE))
        {
            faults.push(
                StageError::new(format!(
                    "`{SETTINGS_FILE}` is where `settings` go; rename the file"
                ))
                .at("files"),
            );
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
        match programs::undeclared_script(&self.run, files) {
            Some(script) => fault.hint(format!(
                "the program sees only its declared files; is `{script}` missing from `files`?"
            )),
            None => fault,
        }
    }
}
