//! The `allow` setting of a stage or a claim.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::DoubtName;

/// The doubts that a stage or a claim allows, each with the reason.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<DoubtName, Reason>")]
#[schemars(inline, with = "BTreeMap<String, String>")]
pub struct Allow(BTreeMap<DoubtName, Reason>);

/// Words that say why, and not merely yes or no.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Reason(String);

/// Why a finding did not stop the work.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    /// It is about something that does nothing, and so changes no result. Only `check --strict` fails on it.
    Idle,
    /// The pipeline allows it, for this reason.
    Allowed(String),
    /// It is in an earlier release's archive, which nobody can edit.
    Objection,
}

impl Reason {
    /// Whether `text` would be taken for a flag by its writer, or says nothing.
    pub fn is_empty(text: &str) -> bool {
        let flags = [
            "", "no", "n", "off", "none", "false", "null", "0", "yes", "y", "on", "true", "1",
        ];
        flags.contains(&text.trim().to_lowercase().as_str())
    }
}

impl TryFrom<String> for Reason {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match Self::is_empty(&text) || text == "REASON" {
            true => Err("`allow` needs the reason in words, which the report shows"),
            false => Ok(Self(text)),
        }
    }
}

impl TryFrom<BTreeMap<DoubtName, Reason>> for Allow {
    type Error = String;

    fn try_from(reasons: BTreeMap<DoubtName, Reason>) -> Result<Self, String> {
        match reasons.keys().find(|name| !name.can_be_allowed()) {
            Some(name) => Err(format!(
                "`{name}` cannot be allowed; its message gives the cure"
            )),
            None => Ok(Self(reasons)),
        }
    }
}

impl Allow {
    /// The names, sorted.
    pub fn names(&self) -> impl Iterator<Item = DoubtName> + '_ {
        self.0.keys().copied()
    }

    /// Each name with its reason.
    pub fn reasons(&self) -> impl Iterator<Item = (DoubtName, &str)> {
        self.0
            .iter()
            .map(|(name, reason)| (*name, reason.0.as_str()))
    }

    /// The reason for the doubt that a stored result names.
    pub fn reason(&self, name: &str) -> Option<&str> {
        self.reasons()
            .find(|(own, _)| own.to_string() == name)
            .map(|(_, reason)| reason)
    }

    /// Why a doubt of this name lets the work go on; `None` if it stops it.
    pub fn standing(&self, name: DoubtName, is_old_archive: bool) -> Option<Standing> {
        let allowed = self
            .0
            .get(&name)
            .map(|reason| Standing::Allowed(reason.0.clone()));
        allowed.or(is_old_archive.then_some(Standing::Objection))
    }
}
