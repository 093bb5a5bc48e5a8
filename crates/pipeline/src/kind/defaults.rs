//! The defaults of a kind's settings, as its JSON Schema states them.
//!
//! A key leaves out every setting that is at its default, so a new setting moves no key.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value as Json};

use crate::language::Node;

/// The schema of a kind's serialized settings, with no references in it.
#[derive(Debug, Default, serde::Deserialize)]
pub struct Defaults(pub Json);

impl Defaults {
    pub(super) fn of<S: schemars::JsonSchema>() -> Self {
        let settings = SchemaSettings::draft07().for_serialize();
        let settings = settings.with(|settings| settings.inline_subschemas = true);
        Self(S::json_schema(&mut settings.into_generator()).to_value())
    }

    /// Removes each setting that is at its default, unless the pipeline has it `written`.
    pub fn remove(&self, settings: &mut Json, written: Option<&Node>) {
        walk(settings, &self.0, written, &|entries, fields, written| {
            entries.retain(|name, value| {
                let default = fields.get(name).map(|field| &field["default"]);
                value != default.unwrap_or(&Json::Null)
                    || written.is_some_and(|node| node.get(name).is_some())
            });
        });
    }

    /// Gives each absent setting its default.
    pub fn insert(&self, settings: &mut Json) {
        walk(settings, &self.0, None, &|entries, fields, _| {
            for (name, field) in fields {
                if let Some(default) = field.get("default") {
                    entries.entry(name).or_insert_with(|| default.clone());
                }
            }
        });
    }
}

type Object = Map<String, Json>;

/// Calls `visit` for each struct in `value`, outermost first, with its fields' schemas and its node in the pipeline.
fn walk(
    value: &mut Json,
    schema: &Json,
    written: Option<&Node>,
    visit: &impl Fn(&mut Object, &Object, Option<&Node>),
) {
    if !(value.is_object() || value.is_array()) {
        return;
    }
    let Some(schema) = alternative(schema, value) else {
        return;
    };
    let child = |name: &str| written?.get(name);
    let of_entries = &schema["additionalProperties"];
    match value {
        Json::Object(entries) => {
            let fields = schema["properties"].as_object();
            fields.inspect(|fields| visit(entries, fields, written));
            for (name, value) in entries {
                let field = fields.and_then(|fields| fields.get(name));
                walk(value, field.unwrap_or(of_entries), child(name), visit);
            }
        }
        Json::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                // An `Ordered` map is serialized as a list of pairs.
                if let Some([Json::String(name), value]) =
                    item.as_array_mut().map(Vec::as_mut_slice)
                    && of_entries.is_object()
                {
                    walk(value, of_entries, child(name), visit);
                } else {
                    let node = written.and_then(|list| list.one_or_many().get(index));
                    walk(item, &schema["items"], node, visit);
                }
            }
        }
        _ => {}
    }
}

/// The schema itself or, if it has alternatives, the first one that describes `value`.
fn alternative<'a>(schema: &'a Json, value: &Json) -> Option<&'a Json> {
    let describes = |schema: &&Json| match (value, schema["properties"].as_object()) {
        (Json::Object(entries), Some(fields)) => entries.iter().all(|(name, value)| {
            let tag = fields.get(name).map(|field| field.get("const"));
            tag.is_some_and(|tag| tag.is_none_or(|tag| tag == value))
        }),
        (Json::Array(_), _) if schema.get("items").is_some() => true,
        _ => schema["additionalProperties"].is_object(),
    };
    match schema.get("oneOf").or(schema.get("anyOf")) {
        Some(Json::Array(all)) => all
            .iter()
            .filter_map(|one| alternative(one, value))
            .find(describes),
        _ => Some(schema),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use serde_json::json;

    use super::*;
    use crate::kind::Ordered;

    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(tag = "type", rename_all = "lowercase")]
    enum Model {
        Tree(Depth),
        Stump {
            #[serde(default)]
            depth: u32,
        },
    }

    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(default)]
    struct Depth {
        depth: Option<u32>,
    }

    impl Default for Depth {
        fn default() -> Self {
            Self { depth: Some(3) }
        }
    }

    #[derive(Default, Deserialize, Serialize, JsonSchema)]
    #[serde(default)]
    struct Settings {
        models: Vec<Model>,
        named: Ordered<Depth>,
        recode: BTreeMap<String, Option<u32>>,
        stop: Option<Depth>,
    }

    fn keyed(written: Json) -> Json {
        let full = json!(serde_json::from_value::<Settings>(written).unwrap());
        let (mut settings, defaults) = (full.clone(), Defaults::of::<Settings>());
        defaults.remove(&mut settings, None);
        let mut restored = settings.clone();
        defaults.insert(&mut restored);
        assert_eq!(restored, full, "the key must tell all settings apart");
        settings
    }

    #[test]
    fn only_a_setting_at_its_own_default_is_left_out() {
        assert_eq!(keyed(json!({"models": [], "stop": null})), json!({}));
        assert_eq!(keyed(json!({"stop": {"depth": 3}})), json!({"stop": {}}));
        assert_eq!(
            keyed(json!({"named": {"depth": {"depth": 3}}})),
            json!({"named": [["depth", {}]]})
        );
        assert_eq!(
            keyed(json!({"models": [{"type": "tree", "depth": 3}, {"type": "stump", "depth": 0}]})),
            json!({"models": [{"type": "tree"}, {"type": "stump"}]})
        );
        for kept in [
            json!({"models": [{"type": "stump", "depth": 3}, {"type": "tree", "depth": 0}]}),
            json!({"stop": {"depth": null}}),
            json!({"recode": {"unknown": null}}),
        ] {
            assert_eq!(keyed(kept.clone()), kept);
        }
    }
}
