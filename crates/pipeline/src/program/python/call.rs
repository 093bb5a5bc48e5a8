//! The setting `call`, and all else that says which Python a worker runs.

use std::collections::BTreeMap;

use bytes::Bytes;
use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::program::Timeout;

/// A function or a class, as `FILE.py:NAME` or `MODULE:NAME`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Call(String);

impl TryFrom<String> for Call {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_name = |name: &str| {
            name.split('.').all(|part| {
                !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_')
            })
        };
        match text.rsplit_once(':') {
            Some((place, name)) if is_name(name) && (place.ends_with(".py") || is_name(place)) => {
                Ok(Self(text))
            }
            _ => Err(
                "write a file or a module, a colon and a name, as in `study.py:fit` or `sklearn.svm:SVC`",
            ),
        }
    }
}

impl Call {
    /// The file, as it is written, unless a module is named.
    pub fn file(&self) -> Option<&str> {
        Some(self.0.rsplit_once(':')?.0).filter(|place| place.ends_with(".py"))
    }

    /// The call as a worker gets it, which looks for a file in the folder that holds it.
    pub fn in_its_folder(&self) -> &str {
        match self.file() {
            Some(_) => self.0.rsplit(['/', '\\']).next().unwrap_or_default(),
            None => &self.0,
        }
    }
}

/// The code that a worker runs, and what it runs with.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub call: &'a Call,
    /// The name of the folder that holds the call's file. Without one, modules are looked for beside the pipeline.
    pub folder: Option<&'a str>,
    pub settings: &'a BTreeMap<String, Json>,
    pub files: &'a [(String, Bytes)],
    pub env: &'a [String],
    pub timeout: Option<Timeout>,
    /// Whether it gets any table, so that pyarrow and pandas are worth importing ahead.
    pub has_tables: bool,
}

impl Code<'_> {
    pub fn folder(&self) -> &str {
        self.folder.unwrap_or(".")
    }

    /// The call, and those that build objects in the settings.
    pub(super) fn calls(&self) -> Vec<String> {
        let (mut calls, mut pending) = (
            vec![self.call.in_its_folder().to_owned()],
            Vec::from_iter(self.settings.values()),
        );
        while let Some(value) = pending.pop() {
            let entries = value.as_object();
            let is_object =
                entries.is_some_and(|all| all.keys().all(|key| key == "call" || key == "settings"));
            calls.extend(
                value["call"]
                    .as_str()
                    .filter(|_| is_object)
                    .map(String::from),
            );
            pending.extend(entries.into_iter().flat_map(|all| all.values()));
            pending.extend(value.as_array().into_iter().flatten());
        }
        calls
    }
}
