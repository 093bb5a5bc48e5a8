//! A report's sections, and the artifact that keeps them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::named::{Numbers, TestSettings};

use super::{Exhibit, escape};
use effortlab_table::{Column, Table, TableError};

/// What a report stage makes: everything on the page that does not depend on the verdicts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub title: String,
    /// The paragraphs under the title.
    pub text: String,
    pub headlines: Vec<Headline>,
    pub numbers: Numbers,
    /// The numbers that the page has yet to take from claims.
    pub tests: BTreeMap<String, TestSettings>,
    pub sections: Vec<Section>,
}

/// A finding for the page's first screen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Headline {
    pub title: String,
    pub text: String,
    /// The names of the claims behind it, or their first words.
    pub claims: Vec<String>,
}

/// A heading, its text, and a table or figure if it has one.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub title: String,
    pub text: String,
    pub exhibit: Option<Exhibit>,
}

impl Report {
    /// Adds a task's `labels` to the numbers' names: `gap.sd` becomes `gap-dataset-german.sd`.
    pub fn qualify_numbers(&mut self, labels: &str) {
        let qualified = |(name, text): (String, String)| {
            let (stem, part) = name.split_at(name.find('.').unwrap_or(name.len()));
            (format!("{stem}-{}{part}", escape::slug(labels)), text)
        };
        self.numbers = std::mem::take(&mut self.numbers)
            .into_iter()
            .map(qualified)
            .collect();
    }

    /// The error if `other`, with which it shares `numbers.tex`, has another value under one of its names.
    pub fn clash(&self, other: &Self) -> Option<String> {
        let differs = |(name, text): &(&String, &String)| {
            other
                .numbers
                .get(*name)
                .is_some_and(|theirs| theirs != *text)
        };
        let (name, _) = self.numbers.iter().find(differs)?;
        Some(format!(
            "two reports have different numbers named `{name}`; rename one"
        ))
    }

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
        let findings = serde_json::json!([self.headlines, self.numbers]);
        Ok(table
            .with_metadata("findings", findings.to_string())
            .with_metadata("tests", serde_json::json!(self.tests).to_string())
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
        let findings = table.metadata().get("findings");
        let findings = findings
            .map(|json| serde_json::from_str(json))
            .transpose()
            .ok()?;
        let (headlines, numbers) = findings.unwrap_or_default();
        Some(Self {
            headlines,
            numbers,
            tests: table
                .metadata()
                .get("tests")
                .map_or(Some(BTreeMap::new()), |json| {
                    serde_json::from_str(json).ok()
                })?,
            title: table.metadata().get("title")?.clone(),
            text: table.metadata().get("text")?.clone(),
            sections: (0..table.rows()).map(section).collect::<Option<_>>()?,
        })
    }
}
