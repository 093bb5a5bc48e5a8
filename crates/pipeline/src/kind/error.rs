//! How a stage says what went wrong, where, and what to do about it.

use effortlab_doubt::{Doubt, DoubtName};
use std::fmt;

/// A fault in a stage's settings or data. Any standard error converts to one with `?`.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct StageError {
    #[doc(hidden)]
    pub message: String,
    #[doc(hidden)]
    pub place: Option<String>,
    #[doc(hidden)]
    pub hint: Option<String>,
    /// The byte at fault in the text at `place`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub offset: Option<usize>,
    /// The name of the doubt, if the error is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub doubt: Option<DoubtName>,
}

impl StageError {
    /// An error with its cause.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            place: None,
            hint: None,
            offset: None,
            doubt: None,
        }
    }

    /// The refusal that a doubt is.
    #[doc(hidden)]
    pub fn of(doubt: Doubt) -> Self {
        Self {
            doubt: Some(doubt.name),
            ..Self::new(doubt.message).hint(doubt.cure)
        }
    }

    /// For [`super::Stage::unread`]: these settings have no effect if `unread` holds, for this reason.
    #[doc(hidden)]
    pub fn unread(unread: bool, places: &[&str], reason: &str) -> Vec<Self> {
        let doubt = |place: &&str| {
            DoubtName::UnreadSetting.doubt(
                format!("`{place}` has no effect: {reason}"),
                "remove it, or set what would read it",
            )
        };
        places
            .iter()
            .filter(|_| unread)
            .map(|place| Self::of(doubt(place)).at(*place))
            .collect()
    }

    /// As [`Self::unread`], for settings that are honoured although they may change nothing. They are never refused.
    #[doc(hidden)]
    pub fn idle(is_idle: bool, places: &[&str], reason: &str) -> Vec<Self> {
        let note =
            |place: &&str| Self::new(format!("`{place}` has no effect: {reason}")).at(*place);
        places.iter().filter(|_| is_idle).map(note).collect()
    }

    /// Names the setting at fault, as in `optimizer.rate` or `measures.2`, so that its line is shown.
    #[must_use]
    pub fn at(mut self, place: impl Into<String>) -> Self {
        self.place = Some(place.into());
        self
    }

    /// Adds the fix.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

impl fmt::Display for StageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.doubt
            .iter()
            .try_for_each(|name| write!(f, "[{name}] "))?;
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl<E: std::error::Error> From<E> for StageError {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}
