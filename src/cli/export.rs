//! `effortlab show --files`: writes a model's or a stage's files to a folder.

use std::path::{Path, PathBuf};
use std::{fs, sync::Arc};

use bytes::Bytes;

use super::{Failure, print};
use effortlab_model::Model;
use effortlab_pipeline::program;
use effortlab_table::{Gathered, Table};

/// Each task's files, in a folder of its own if the stage has axes. A file with other content is never replaced.
pub fn write(gathered: &Gathered, folder: &Path) -> Result<(), Failure> {
    let mut all = Vec::new();
    for part in &gathered.parts {
        let labels = part
            .labels
            .iter()
            .map(|(axis, label)| format!("{axis}={label}"));
        let own = String::from_iter(labels.map(|label| label.replace(['/', '\\', ':'], "_") + "/"));
        for (name, content) in files(&part.table)? {
            let path = program::inside(folder, &(own.clone() + &name));
            all.push((path.map_err(Failure::failed)?, content));
        }
    }
    write_new(&all)
}

/// Writes all the files, or none if one would replace other content.
pub fn write_new(all: &[(PathBuf, Bytes)]) -> Result<(), Failure> {
    let differs = |(path, content): &&(PathBuf, Bytes)| {
        path.symlink_metadata().is_ok()
            && !effortlab_text::file::read(path).is_ok_and(|old| old == content[..])
    };
    if let Some((path, _)) = all.iter().find(differs) {
        let message = format!(
            "{} exists, with other content; remove it, or name another folder",
            path.display()
        );
        return Err(Failure::failed(message));
    }
    for (path, content) in all {
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(path, content))
            .map_err(|error| Failure::cannot_write(path, error))?;
        print::message(format_args!("wrote {}", path.display()));
    }
    Ok(())
}

fn files(table: &Table) -> Result<Vec<(String, Bytes)>, Failure> {
    if program::is_files(table) {
        return Ok(program::files_of(table));
    }
    let mut files = Vec::new();
    // A simulation has a model for each round.
    for round in 0..table.rows().max(1) {
        let model = Model::from_table(&table.take(&[round]), &Arc::default()).map_err(|_| {
            Failure::usage("--files needs a model or an output of files; for a table, use --format")
        })?;
        let prefix = if table.rows() > 1 {
            format!("round={round}/")
        } else {
            String::new()
        };
        for (name, content) in model.files() {
            files.push((prefix.clone() + &name, content));
        }
    }
    match files.is_empty() {
        true => Err(Failure::usage(
            "this model has no files; the output `weights` of `train` has a linear model's coefficients",
        )),
        false => Ok(files),
    }
}
