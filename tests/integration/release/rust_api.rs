//! The Rust items that `docs/guides/custom-stages.md` names and its example does not use. If one changes, this fails to compile.
#![expect(dead_code, reason = "it only has to compile")]

use effortlab::stage::{Context, Shape, Source, Stage, StageError};
use effortlab::table::Table;

fn declared(stage: &impl Stage) -> (Vec<Source>, Shape) {
    let mut sources = stage.sources();
    sources.push(Source::file("path", "rows.csv"));
    (sources, Shape::Metrics)
}

fn running(table: Table) -> Result<bool, StageError> {
    let context = Context::default().with_input("data", table);
    let (name, content): (&str, &bytes::Bytes) = context.file("path")?;
    context.note(name, content.len());
    context.warn("a warning");
    context.progress(1, 2);
    Ok(context.cancelled())
}
