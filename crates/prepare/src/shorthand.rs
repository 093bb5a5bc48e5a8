//! Settings that have a short form. They are deserialised without buffering, so that errors keep their source position.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, UnitDeserializer};
use serde::de::{self, Deserializer, IntoDeserializer};
use serde::{Deserialize, Serialize};

/// Something written either as a scalar `S` or, as a map or list, in full as `F`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Either<S, F> {
    /// The scalar form.
    Short(S),
    /// The map or list form.
    Full(F),
}

impl<'de, S: Deserialize<'de>, F: Deserialize<'de>> Deserialize<'de> for Either<S, F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherVisitor(PhantomData))
    }
}

struct EitherVisitor<S, F>(PhantomData<(S, F)>);

macro_rules! visit_scalars {
    ($($method:ident($kind:ty)),*) => {$(
        fn $method<E: de::Error>(self, scalar: $kind) -> Result<Self::Value, E> {
            S::deserialize(scalar.into_deserializer()).map(Either::Short)
        }
    )*};
}

impl<'de, S: Deserialize<'de>, F: Deserialize<'de>> de::Visitor<'de> for EitherVisitor<S, F> {
    type Value = Either<S, F>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value, a list or a map")
    }

    visit_scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        S::deserialize(UnitDeserializer::new()).map(Either::Short)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        F::deserialize(SeqAccessDeserializer::new(list)).map(Either::Full)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        F::deserialize(MapAccessDeserializer::new(map)).map(Either::Full)
    }
}

impl<S: JsonSchema, F: JsonSchema> JsonSchema for Either<S, F> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}_or_{}", S::schema_name(), F::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"anyOf": [generator.subschema_for::<S>(), generator.subschema_for::<F>()]})
    }
}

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
