//! The built-in stage kinds: a file or folder each, holding its settings, its version and a thin adapter.

mod command;
mod decide;
mod evaluate;
mod generate;
mod load;
mod prepare;
mod products;
mod python;
mod report;
mod segregate;
mod select;
mod simulate;
mod split;
mod sql;
mod train;

pub use load::Load;

use effortlab_pipeline::kind::Kinds;

/// The kinds that ship with effortlab.
pub fn builtin() -> Kinds {
    Kinds::default()
        .with::<load::Load>()
        .with::<generate::Generate>()
        .with::<sql::Sql>()
        .with::<prepare::Prepare>()
        .with::<split::Split>()
        .with::<train::Train>()
        .with::<decide::Decide>()
        .with::<select::Select>()
        .with::<evaluate::Evaluate>()
        .with::<simulate::Simulate>()
        .with::<segregate::Segregate>()
        .with::<python::Python>()
        .with::<command::Command>()
        .with::<report::Report>()
}
