//! A serde deserializer over [`Node`]s, whose errors point at the value at fault.

use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, Visitor};

use super::{Node, ReadError, node::Data};
use effortlab_table::Value;

/// Reads settings from a node.
#[derive(Clone, Copy)]
pub struct Reader<'a>(pub(super) &'a Node);

type Read<T> = Result<T, ReadError>;

impl<'de> IntoDeserializer<'de, ReadError> for Reader<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Reader<'de> {
    fn placed<T>(self, result: Read<T>) -> Read<T> {
        result.map_err(|error| error.within(self.0))
    }

    fn entries(self) -> Entries<'de> {
        Entries {
            rest: self.0.pairs().iter(),
            value: None,
        }
    }

    /// `1e3` is a whole number too, and so are digits too many for a signed one.
    fn number<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.0.value() {
            Some(Value::Float(x)) if x.fract() == 0.0 && x.abs() < 9e15 => {
                self.placed(visitor.visit_i64(*x as i64))
            }
            Some(Value::Text(text)) if text.len() > 18 && !text.starts_with('0') => {
                match text.parse() {
                    Ok(large) => self.placed(visitor.visit_u64(large)),
                    Err(_) => self.deserialize_any(visitor),
                }
            }
            _ => self.deserialize_any(visitor),
        }
    }
}

struct Items<'a>(std::slice::Iter<'a, Node>);

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = ReadError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Read<Option<T::Value>> {
        let read = |item| Reader(item).placed(seed.deserialize(Reader(item)));
        self.0.next().map(read).transpose()
    }
}

struct Entries<'a> {
    rest: std::slice::Iter<'a, (Node, Node)>,
    value: Option<&'a Node>,
}

impl<'de> de::MapAccess<'de> for Entries<'de> {
    type Error = ReadError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Read<Option<K::Value>> {
        let Some((key, value)) = self.rest.next() else {
            return Ok(None);
        };
        self.value = Some(value);
        Reader(key).placed(seed.deserialize(Key(key))).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Read<V::Value> {
        let value = self
            .value
            .take()
            .ok_or_else(|| ReadError::custom("a value has no key"))?;
        Reader(value).placed(seed.deserialize(Reader(value)))
    }
}

/// A key is its text as written, so that a column may be called `1` or `null`.
struct Key<'a>(&'a Node);

impl<'de> Deserializer<'de> for Key<'de> {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_borrowed_str(self.0.key())
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Read<V::Value> {
        visitor.visit_enum(self.0.key().into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

/// A variant's name alone, which will do for one whose settings all have defaults.
struct BareVariant<'a>(&'a str);

impl<'de> serde::de::EnumAccess<'de> for BareVariant<'_> {
    type Error = ReadError;
    type Variant = Self;

    fn variant_seed<S: serde::de::DeserializeSeed<'de>>(self, seed: S) -> Read<(S::Value, Self)> {
        Ok((seed.deserialize(self.0.into_deserializer())?, self))
    }
}

impl BareVariant<'_> {
    fn lacks_value(&self) -> ReadError {
        ReadError::custom(format!("`{0}` needs a value; write `{0}: …`", self.0))
    }
}

impl<'de> serde::de::VariantAccess<'de> for BareVariant<'_> {
    type Error = ReadError;

    fn unit_variant(self) -> Read<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: serde::de::DeserializeSeed<'de>>(self, seed: S) -> Read<S::Value> {
        let empty = MapDeserializer::<_, ReadError>::new(std::iter::empty::<((), ())>());
        seed.deserialize(empty).map_err(|_| self.lacks_value())
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, _: V) -> Read<V::Value> {
        Err(self.lacks_value())
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], _: V) -> Read<V::Value> {
        Err(self.lacks_value())
    }
}

macro_rules! whole_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
            self.number(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'de> {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.placed(match self.0.data() {
            Data::Scalar(_, Value::Null) => visitor.visit_unit(),
            Data::Scalar(_, Value::Bool(flag)) => visitor.visit_bool(*flag),
            Data::Scalar(_, Value::Int(whole)) => visitor.visit_i64(*whole),
            Data::Scalar(_, Value::Float(number)) => visitor.visit_f64(*number),
            Data::Scalar(_, Value::Text(text)) => visitor.visit_borrowed_str(text),
            Data::List(items) => {
                let mut rest = Items(items.iter());
                let read = visitor.visit_seq(&mut rest);
                let wanted = items.len() - rest.0.len();
                read.and_then(|value| match rest.0.len() {
                    0 => Ok(value),
                    _ => Err(ReadError::invalid_length(
                        items.len(),
                        &&*format!("{wanted} items"),
                    )),
                })
            }
            Data::Map(_) => visitor.visit_map(self.entries()),
        })
    }

    /// Where text is wanted, `2018` and `true` are their text.
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.0.text() {
            Some(text) if !self.0.is_null() => self.placed(visitor.visit_borrowed_str(text)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.placed(if self.0.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Read<V::Value> {
        self.placed(visitor.visit_newtype_struct(self))
    }

    /// An empty value is a map with every default. A list is never a struct's fields by position.
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.0.data() {
            Data::Scalar(_, Value::Null) | Data::Map(_) => {
                self.placed(visitor.visit_map(self.entries()))
            }
            Data::List(_) => {
                self.placed(Err(ReadError::invalid_type(de::Unexpected::Seq, &"a map")))
            }
            Data::Scalar(..) => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Read<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        names: &[&str],
        visitor: V,
    ) -> Read<V::Value> {
        self.placed(match self.0.data() {
            Data::Scalar(text, _) => visitor.visit_enum(BareVariant(text.as_str())),
            Data::Map(entries) if entries.len() == 1 => {
                let entry = entries
                    .iter()
                    .map(|(key, value)| (key.key(), Reader(value)));
                visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(entry)))
            }
            _ => Err(ReadError::custom(format!(
                "expected just one of `{}`",
                names.join("`, `")
            ))),
        })
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_unit()
    }

    whole_numbers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
    }

    serde::forward_to_deserialize_any! {
        bool f32 f64 char bytes byte_buf unit unit_struct seq tuple tuple_struct
    }
}
