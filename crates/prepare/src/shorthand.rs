//! Settings that may be left empty.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings that take their defaults when the value is empty, as in `duration:`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(
    from = "Option<T>",
    bound(deserialize = "T: Deserialize<'de> + Default")
)]
#[schemars(with = "Option<T>", inline, bound = "T: JsonSchema")]
pub struct OrDefault<T>(pub T);

impl<T: Default> From<Option<T>> for OrDefault<T> {
    fn from(written: Option<T>) -> Self {
        Self(written.unwrap_or_default())
    }
}
