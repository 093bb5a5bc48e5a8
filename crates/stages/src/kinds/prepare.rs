//! The `prepare` stage: a table as a population.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_pipeline::kind::Samples;
use effortlab_pipeline::kind::{
    ColumnUse, Context, Output, Outputs, Port, Shape, Stage, StageError,
};
use effortlab_prepare::Preparation;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Prepare(Preparation);

impl Stage for Prepare {
    const KIND: &'static str = "prepare";
    const VERSION: u32 = 8;
    const SAMPLES: Samples = Samples::Filters;
    const PORTS: &'static [Port] = &[Port::one("data", Shape::Table)];
    const EARLY: bool = true;

    fn outputs(&self) -> Vec<Output> {
        vec![Output::new("population", Shape::Population)]
    }

    fn check(&self) -> Vec<StageError> {
        self.0.check()
    }

    fn columns(&self) -> Vec<ColumnUse> {
        self.0.columns()
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let people = self.0.population(context.input("data")?, context)?;
        Ok(vec![("population".to_owned(), people.into_table())])
    }
}
