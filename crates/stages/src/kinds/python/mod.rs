//! The `python` stage: a function of the user's own as a cached task.

pub(super) mod function;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::products;
use effortlab_model::Model;
use effortlab_pipeline::kind::programs::{self, DeclaredFile};
use effortlab_pipeline::kind::{
    Context, Input, Ordered, Output, Outputs, Port, Shape, Source, Stage, StageError,
};
use effortlab_pipeline::language::Verbatim;
use effortlab_pipeline::program::python::{Call, Code, Pickle};
use effortlab_pipeline::program::{self, Timeout};
use effortlab_table::{Table, population::Roles};
use function::{Argument, Format, Function};

/// Calls a Python function with its inputs and settings, by name, and stores what it returns.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Python {
    /// The function, as in `study.py:summarise` or `package.module:summarise`.
    call: Call,
    /// Other stages' outputs, by the name of the parameter that gets each.
    #[serde(default)]
    inputs: BTreeMap<String, Input>,
    /// More arguments, by name. `{call: …, settings: …}` builds an object.
    #[serde(default)]
    settings: BTreeMap<String, Json>,
    /// The name and format of each output; the first is the main output. For several, the function returns a dict.
    #[serde(default = "one_table")]
    #[schemars(extend("default" = {"result": "table"}))]
    outputs: Ordered<Format>,
    /// Random seed for the global generators, and for the parameters `seed` and `rng`.
    #[serde(default)]
    seed: u64,
    /// Files to copy into its working folder, also as folders or patterns. Modules need no listing.
    #[serde(default)]
    files: Vec<DeclaredFile>,
    /// The names of the environment variables to pass on. Changing one's value reruns the function.
    #[serde(default)]
    env: Vec<String>,
    /// How long the function may take, in seconds or as in `10m`. By default there is no limit.
    #[serde(skip_serializing)]
    timeout: Option<Timeout>,
}

fn one_table() -> Ordered<Format> {
    Ordered(vec![("result".to_owned(), Format::Table)])
}

impl Stage for Python {
    const KIND: &'static str = "python";
    const VERSION: u32 = 1;
    const PORTS: &'static [Port] = &[Port::many("inputs")];
    const VERBATIM: &'static [Verbatim] = super::command::Command::VERBATIM;

    fn outputs(&self) -> Vec<Output> {
        let output = |(name, format): &(String, Format)| {
            let of = |shape| Output::new(name.clone(), shape);
            match format {
                Format::Table => of(Shape::Table).derived(),
                Format::Population => of(Shape::Population),
                Format::Metrics => of(Shape::Metrics),
                Format::Files | Format::Figure => of(Shape::Files).derived(),
                Format::Object => of(Shape::Object).derived(),
            }
        };
        self.outputs.iter().map(output).collect()
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = programs::check("", &self.files, &self.env);
        faults.extend(products::check_names(
            self.files.iter().map(DeclaredFile::name),
            &self.inputs,
            &self.outputs,
        ));
        for name in self
            .settings
            .keys()
            .filter(|name| self.inputs.contains_key(*name))
        {
            faults.push(
                StageError::new(format!("`{name}` is an input too; rename one"))
                    .at(format!("settings.{name}")),
            );
        }
        faults
    }

    fn sources(&self) -> Vec<Source> {
        let files = programs::sources("files", &self.files);
        programs::source_of_call("call", &self.call)
            .into_iter()
            .chain(files)
            .collect()
    }

    fn environment(&self) -> Vec<String> {
        self.env.clone()
    }

    fn waits(&self) -> bool {
        true
    }

    fn runs_program(&self) -> bool {
        true
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let files = programs::copies(context, "files", &self.files)?;
        let names = files.iter().map(|(name, _)| name.clone());
        products::check_names(names, &self.inputs, &self.outputs)
            .pop()
            .map_or(Ok(()), Err)?;
        let inputs = Vec::from_iter(context.inputs_below("inputs"));
        let argument = |&(name, table): &(&str, &Table)| {
            let place = format!("inputs.{name}");
            let argument = argument(table, context.opaque.contains(&place), context);
            Ok((name.to_owned(), argument.map_err(|error| error.at(place))?))
        };
        let arguments: Vec<_> = inputs
            .iter()
            .map(argument)
            .collect::<Result<_, StageError>>()?;
        let mut roles =
            Vec::from_iter(inputs.iter().filter_map(|(_, table)| Roles::of(table).ok()));
        roles.dedup();
        let function = Function {
            code: Code {
                call: &self.call,
                folder: context.folders.get("call").map(String::as_str),
                settings: &self.settings,
                files: &files,
                env: &self.env,
                timeout: self.timeout,
                has_tables: arguments
                    .iter()
                    .any(|(_, argument)| matches!(argument, Argument::Table(_))),
            },
            seed: self.seed,
            roles: roles.first(),
            round: None,
        };
        let made = function.call(&arguments, &self.outputs, context)?;
        let finish = |((name, format), table): (&(String, Format), Table)| {
            let table = match format {
                Format::Population => products::population(table, &roles),
                _ => Ok(table),
            };
            Ok((
                name.clone(),
                table.map_err(|error| error.at(format!("outputs.{name}")))?,
            ))
        };
        self.outputs.iter().zip(made).map(finish).collect()
    }
}

/// An input as the function gets it. Only an `is_opaque` one can be a model or an object, whatever columns a table has.
fn argument(table: &Table, is_opaque: bool, context: &Context) -> Result<Argument, StageError> {
    context.raise(table.any_doubt())?;
    if let Some(pickle) = Pickle::from_table(table).filter(|_| is_opaque) {
        Ok(Argument::Object(pickle))
    } else if is_opaque && Model::is_model(table) {
        if table.rows() > 1 {
            let message = format!("this is a model for each of {} rounds", table.rows());
            return Err(StageError::new(message)
                .hint("name a `train` stage, or the simulation's `weights`"));
        }
        Ok(Argument::Model(
            Model::from_table(table, &context.supervisor)?.into(),
        ))
    } else if program::is_files(table) {
        Ok(Argument::Files(table.clone()))
    } else {
        Ok(Argument::Table(table.clone()))
    }
}
