//! The setting `timeout`.

use std::time::Duration;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_table::Value;

/// A time limit: a number of seconds, or text such as `90s`, `10m` or `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Display)]
#[display("{}", humantime::format_duration(self.0))]
#[serde(try_from = "Value", into = "Value")]
#[schemars(with = "Value", inline)]
pub struct Timeout(pub Duration);

impl TryFrom<Value> for Timeout {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        let duration = match &written {
            Value::Text(text) => humantime::parse_duration(text).ok(),
            Value::Int(_) | Value::Float(_) => written
                .number()
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            Value::Null | Value::Bool(_) => None,
        };
        let positive = duration.filter(|duration| !duration.is_zero());
        positive
            .map(Self)
            .ok_or("a time limit is a number of seconds above 0, or text such as `10m`")
    }
}

impl From<Timeout> for Value {
    fn from(timeout: Timeout) -> Self {
        Self::Float(timeout.0.as_secs_f64())
    }
}
