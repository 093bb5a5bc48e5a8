//! A program's working folder, which is removed when it is dropped.

use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use tempfile::TempDir;

use super::ProgramError;
use effortlab_table::read::{self, ReadAs, ReadOptions};
use effortlab_table::{Column, ColumnType, Table, parquet};
use effortlab_text::file;

/// A fresh folder that only this user can read.
#[derive(Debug)]
pub struct Scratch(TempDir);

/// Whether a table holds files, a row each.
pub fn is_files(table: &Table) -> bool {
    let shape = table.columns().map(|(name, column)| (name, column.kind()));
    shape.eq([("name", ColumnType::Text), ("content", ColumnType::Bytes)])
}

/// The names and content in a table of files.
pub fn files_of(table: &Table) -> Vec<(String, Bytes)> {
    let file = |row| {
        let content = table.get("content")?.blob(row).unwrap_or_default();
        Some((
            table.get("name")?.value(row).to_string(),
            Bytes::copy_from_slice(content),
        ))
    };
    (0..table.rows()).filter_map(file).collect()
}

/// A file's path in a folder. Names can come from a shared cache, so none may lead out of it.
pub fn inside(folder: &Path, name: &str) -> Result<PathBuf, ProgramError> {
    let mut parts = Path::new(name).components();
    match !name.is_empty() && parts.all(|part| matches!(part, Component::Normal(_))) {
        true => Ok(folder.join(name)),
        false => Err(ProgramError::Outside(name.to_owned())),
    }
}

impl Scratch {
    /// Makes the folder, in the system's place for temporary files.
    pub fn new() -> Result<Self, ProgramError> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        builder
            .prefix("effortlab-")
            .tempdir()
            .map(Self)
            .map_err(io_fault("."))
    }

    /// Makes a folder with these files.
    pub fn with_files(files: &[(String, Bytes)]) -> Result<Self, ProgramError> {
        let scratch = Self::new()?;
        (files.iter()).try_for_each(|(name, content)| scratch.write(name, content))?;
        Ok(scratch)
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, which may be run as a script.
    pub fn write(&self, name: &str, content: &[u8]) -> Result<(), ProgramError> {
        let path = self.inside(name)?;
        if let Some(folder) = path.parent().filter(|folder| *folder != self.path()) {
            fs::create_dir_all(folder).map_err(io_fault(name))?;
        }
        let mut options = fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o700);
        let file = options.write(true).create(true).truncate(true).open(path);
        file.and_then(|mut file| file.write_all(content))
            .map_err(io_fault(name))
    }

    pub fn write_json(
        &self,
        name: &str,
        value: &impl serde::Serialize,
    ) -> Result<(), ProgramError> {
        let json = serde_json::to_vec(value).map_err(io::Error::from);
        self.write(name, &json.map_err(io_fault(name))?)
    }

    /// Writes a table as Parquet.
    pub fn write_table(&self, name: &str, table: &Table) -> Result<(), ProgramError> {
        self.write(name, &parquet::encode(table)?)
    }

    /// Writes a table of files into a folder.
    pub fn write_files(&self, folder: &str, files: &Table) -> Result<(), ProgramError> {
        let write =
            |(name, content): (String, Bytes)| self.write(&format!("{folder}/{name}"), &content);
        files_of(files).into_iter().try_for_each(write)
    }

    /// Makes an empty folder for the program to fill.
    pub fn make_folder(&self, name: &str) -> Result<(), ProgramError> {
        fs::create_dir(self.inside(name)?).map_err(io_fault(name))
    }

    /// Reads the table that the program wrote to `STEM.parquet`, or else to `STEM.csv`.
    pub fn read_table(&self, stem: &str) -> Result<Table, ProgramError> {
        self.read_table_with(stem, &[])
    }

    /// As [`Scratch::read_table`], but those of the `texts` columns that a CSV file has are never read as numbers.
    pub fn read_table_with(&self, stem: &str, texts: &[&str]) -> Result<Table, ProgramError> {
        for name in [format!("{stem}.parquet"), format!("{stem}.csv")] {
            let content = match file::read(&self.inside(&name)?) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
                content => Bytes::from(content.map_err(io_fault(&name))?),
            };
            // A program's CSV is plain, so nothing about it is guessed.
            let mut plain = ReadOptions {
                delimiter: Some(read::Delimiter::Comma),
                decimal: Some(read::Decimal::Point),
                header: Some(true),
                skip: Some(0),
                skip_after_header: Some(0),
                footer: Some(0),
                ..ReadOptions::default()
            };
            let table = read::read(content.clone(), &plain).and_then(|(table, _)| {
                let named = table.names().filter(|column| texts.contains(column));
                plain.types = named.map(|column| (column.into(), ReadAs::Text)).collect();
                match plain.types.is_empty() || !name.ends_with(".csv") {
                    true => Ok(table),
                    false => read::read(content, &plain).map(|(table, _)| table),
                }
            });
            return table.map_err(|cause| ProgramError::BadOutput {
                name,
                cause: cause.into(),
            });
        }
        Err(ProgramError::NoOutput(format!("{stem}.parquet")))
    }

    /// Reads every file below a folder, as a table of files sorted by name. There must be at least one.
    pub fn read_files(&self, folder: &str) -> Result<Table, ProgramError> {
        let mut files = Vec::new();
        gather(&self.inside(folder)?, "", &mut files).map_err(io_fault(folder))?;
        if files.is_empty() {
            return Err(ProgramError::NoOutput(format!("{folder}/…")));
        }
        files.sort();
        let names = Column::texts(files.iter().map(|(name, _)| Some(name)));
        let contents = Column::blobs(files.iter().map(|(_, content)| Some(content)));
        Ok(Table::new([("name", names), ("content", contents)])?)
    }

    fn inside(&self, name: &str) -> Result<PathBuf, ProgramError> {
        inside(self.path(), name)
    }
}

fn gather(folder: &Path, prefix: &str, files: &mut Vec<(String, Vec<u8>)>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        match entry.file_type()? {
            kind if kind.is_dir() => gather(&entry.path(), &format!("{name}/"), files)?,
            kind if kind.is_file() => files.push((name, fs::read(entry.path())?)),
            _ => {
                return Err(io::Error::other(format!(
                    "`{name}` is a link or a device, not a file"
                )));
            }
        }
    }
    Ok(())
}

fn io_fault(name: &str) -> impl Fn(io::Error) -> ProgramError {
    move |cause| ProgramError::Io {
        name: name.to_owned(),
        cause,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_survive_the_round_trip_and_stay_inside() {
        let files = |name: &str| {
            Table::new([
                ("name", Column::texts([Some(name)])),
                ("content", Column::blobs([Some([0, 255])])),
            ])
            .unwrap()
        };
        let scratch = Scratch::new().unwrap();
        scratch
            .write_files("model", &files("deep/weights.bin"))
            .unwrap();
        assert_eq!(
            scratch.read_files("model").unwrap(),
            files("deep/weights.bin")
        );
        assert!(matches!(
            scratch.write_files("model", &files("../sibling")),
            Err(ProgramError::Outside(_))
        ));
    }
}
