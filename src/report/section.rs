//! A report's sections, and the artifact that keeps them.

use serde::{Deserialize, Serialize};

use crate::table::{Column, Table, TableError};

/// What a report stage makes: everything on the page that does not depend on the verdicts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub title: String,
    /// The paragraphs under the title.
    pub text: String,
    pub sections: Vec<Section>,
}

/// A heading, its text, and a table or figure if it has one.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub title: String,
    pub text: String,
    pub exhibit: Option<Exhibit>,
}

/// A table or figure in all its formats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exhibit {
    Table {
        html: String,
        markdown: String,
        latex: String,
        csv: String,
    },
    Figure {
        svg: String,
        narrow_svg: String,
        csv: String,
        notes: Vec<String>,
    },
    /// There was nothing to show, for the reasons in `notes`.
    Missing { notes: Vec<String> },
}

impl Report {
    /// The artifact: a row per section.
    pub fn to_table(&self) -> Result<Table, TableError> {
        let sections = || self.sections.iter();
        let exhibit = |section: &Section| serde_json::to_string(section.exhibit.as_ref()?).ok();
        let table = Table::new([
            (
                "title",
                Column::texts(sections().map(|section| Some(&section.title))),
            ),
            (
                "text",
                Column::texts(sections().map(|section| Some(&section.text))),
            ),
            ("exhibit", Column::texts(sections().map(exhibit))),
        ])?;
        Ok(table
            .with_metadata("title", &self.title)
            .with_metadata("text", &self.text))
    }

    /// Reads the artifact back; `None` if `table` is not one.
    pub fn from_table(table: &Table) -> Option<Self> {
        let section = |row: usize| {
            let exhibit = table
                .get("exhibit")?
                .text(row)
                .map(serde_json::from_str)
                .transpose()
                .ok()?;
            Some(Section {
                title: table.get("title")?.text(row)?.to_owned(),
                text: table.get("text")?.text(row)?.to_owned(),
                exhibit,
            })
        };
        Some(Self {
            title: table.metadata().get("title")?.clone(),
            text: table.metadata().get("text")?.clone(),
            sections: (0..table.rows()).map(section).collect::<Option<_>>()?,
        })
    }
}
