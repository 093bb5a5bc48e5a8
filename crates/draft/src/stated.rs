//! The settings of `prepare` that the user states, and the table as they leave it.

use serde_json::{Value as Json, json};

use super::{Request, Settings};
use effortlab_pipeline::kind::Context;
use effortlab_prepare::Preparation;
use effortlab_table::{Table, population::Population};

fn prepared(table: &Table, mut settings: Settings) -> Result<Population, String> {
    settings.insert("data".into(), "file".into());
    let fault = |cause: &dyn std::fmt::Display| format!("--prepare: {cause}");
    let preparation: Preparation =
        serde_json::from_value(settings.into()).map_err(|error| fault(&error))?;
    if let Some(error) = preparation.check().first() {
        return Err(fault(error));
    }
    preparation
        .population(table, &Context::default())
        .map_err(|error| fault(&error))
}

impl Request {
    /// The table after the stated `recode`, `dates` and `filter`, so that every guess is about the rows that are audited.
    pub(crate) fn narrowed(&self, table: &Table) -> Result<Table, String> {
        let mut settings = self.prepare.clone();
        settings.retain(|name, _| ["recode", "dates", "filter"].contains(&name.as_str()));
        if settings.is_empty() {
            return Ok(table.clone());
        }
        settings.insert("keep".into(), json!(Vec::from_iter(table.names())));
        Ok(prepared(table, settings)?.table().clone())
    }

    /// Whether each row is favourable under a `label` that is stated in full, if that has two classes.
    pub(crate) fn stated_classes(
        table: &Table,
        label: &Json,
    ) -> Result<Option<Vec<Option<bool>>>, String> {
        let mut label = label.clone();
        label
            .as_object_mut()
            .map(|settings| settings.remove("missing"));
        let people = prepared(table, Settings::from_iter([("label".to_owned(), label)]))?;
        let classes = people
            .labels()
            .iter()
            .map(|label| (!label.is_nan()).then_some(*label == 1.0));
        Ok(people
            .roles()
            .is_classification()
            .then(|| classes.collect()))
    }
}

/// The items of a setting that is a list, or its one value.
pub fn items<'a>(settings: &'a Settings, name: &str) -> &'a [Json] {
    match settings.get(name) {
        Some(Json::Array(items)) => items,
        Some(Json::Null) | None => &[],
        Some(one) => std::slice::from_ref(one),
    }
}

/// The columns that a setting lists.
pub fn columns<'a>(settings: &'a Settings, name: &str) -> Vec<&'a str> {
    items(settings, name)
        .iter()
        .filter_map(Json::as_str)
        .collect()
}
