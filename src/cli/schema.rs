//! `effortlab schema`: the pipeline language as JSON Schema, made from the types that read it.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value as Json, json};

use super::{Exit, Failure, print, reference};
use effortlab_engine::plan::Common;
use effortlab_gate::{ClaimSettings, LockSettings};
use effortlab_pipeline::kind::Kinds;

/// Print the JSON Schema with which editors complete and check pipelines
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  effortlab schema > effortlab.schema.json
and start each pipeline with the line
  # yaml-language-server: $schema=effortlab.schema.json")]
pub struct Schema {
    /// Print the stage reference instead
    #[arg(long)]
    markdown: bool,
}

impl Schema {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        let mut generator = SchemaSettings::draft07().into_generator();
        let kinds: Vec<_> = kinds
            .iter()
            .map(|kind| (kind.name, (kind.schema)(&mut generator).to_value()))
            .collect();
        let common = Common::json_schema(&mut generator).to_value();
        let claim = ClaimSettings::json_schema(&mut generator).to_value();
        let lock = LockSettings::json_schema(&mut generator).to_value();
        let definitions = generator.take_definitions(false);
        match self.markdown {
            true => print::data(reference::markdown(&kinds, &common, &definitions)),
            false => print::json(&pipeline(kinds, &common, claim, lock, definitions)),
        }
        .map(|()| Exit::Success)
    }
}

/// The schema of a whole pipeline, from those of the settings, which do not allow `$` values yet.
fn pipeline(
    kinds: Vec<(&str, Json)>,
    common: &Json,
    mut claim: Json,
    mut lock: Json,
    mut definitions: Map<String, Json>,
) -> Json {
    let axes = json!({"type": ["object", "string"], "description": "Axes: each a list, a map from label to value, or a range."});
    let exclude = json!({"type": ["array", "object", "string"], "description": "Combinations of labels to leave out."});
    let mut shared = common["properties"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    shared.extend([
        ("kind".into(), json!(true)),
        ("matrix".into(), axes),
        ("exclude".into(), exclude),
    ]);
    let names: Vec<&str> = kinds.iter().map(|(name, _)| *name).collect();
    let mut cases = Vec::new();
    for (name, mut settings) in kinds {
        add_keys(&mut settings, &shared, &definitions);
        allow_dollars(&mut settings);
        let is_kind = json!({"properties": {"kind": {"const": name}}, "required": ["kind"]});
        cases.push(json!({"if": is_kind, "then": {"if": {"required": ["<<"]}, "else": settings}}));
    }
    let matrix = shared
        .into_iter()
        .filter(|(key, _)| key == "matrix" || key == "exclude")
        .collect();
    add_keys(&mut claim, &matrix, &definitions);
    definitions.values_mut().for_each(allow_dollars);
    or_dollar(&mut claim);
    or_dollar(&mut lock);
    let include = json!({"type": ["string", "object"], "additionalProperties": false, "required": ["file"], "properties": {
        "file": {"type": "string"},
        "as": {"type": "string", "description": "A prefix: the file's stages become `AS/STAGE`."},
        "params": {"type": ["object", "string"]},
    }});
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "effortlab pipeline",
        "type": "object",
        "required": ["version"],
        "additionalProperties": false,
        "patternProperties": {"^x-": true},
        "properties": {
            "version": {"const": 1, "description": "The version of the language."},
            "requires": {"type": ["string", "number"], "description": "The least version of effortlab that can run this."},
            "params": {"type": "object", "description": "Defaults that `--set name=value` overrides, used as `$name`."},
            "profiles": {"type": "object", "additionalProperties": {"type": "object"}, "description": "Named sets of params, for `--profile`."},
            "controls": {"type": "object", "additionalProperties": {"type": "object"}, "description": "Named sets of params, under which a claim with that `control` ought to fail."},
            "include": {"anyOf": [include, {"type": "array", "items": include}], "description": "Other files whose stages and claims to bring in."},
            "stages": {"type": "object", "additionalProperties": {
                "type": "object",
                "anyOf": [{"required": ["kind"]}, {"required": ["<<"]}],
                "properties": {"kind": {"anyOf": [{"enum": names}, {"type": "string", "pattern": "\\$"}]}},
                "allOf": cases,
            }},
            "claims": {"type": "array", "items": claim},
            "lock": lock,
        },
        "definitions": definitions,
    })
}

/// Adds keys to an object's schema, or to each of its alternatives.
fn add_keys(schema: &mut Json, keys: &Map<String, Json>, definitions: &Map<String, Json>) {
    // A definition may serve other places too, so it is copied in rather than changed.
    if let Some(Json::Object(definition)) =
        reference::target(schema).and_then(|name| definitions.get(name))
        && let Some(object) = schema.as_object_mut()
    {
        object.remove("$ref");
        for (key, value) in definition {
            match (object.get_mut(key), value) {
                (Some(Json::Object(ours)), Json::Object(theirs)) => ours.extend(theirs.clone()),
                (Some(Json::Array(ours)), Json::Array(theirs)) => ours.extend(theirs.clone()),
                _ => drop(object.insert(key.clone(), value.clone())),
            }
        }
    }
    if let Some(Json::Object(properties)) = schema.get_mut("properties") {
        properties.extend(keys.clone());
    }
    for word in ["oneOf", "anyOf"] {
        if let Some(Json::Array(forms)) = schema.get_mut(word) {
            for form in forms {
                add_keys(form, keys, definitions);
            }
        }
    }
}

/// Lets a `$` value, or a map that merges one in, stand wherever a value does.
fn allow_dollars(schema: &mut Json) {
    let Some(object) = schema.as_object_mut() else {
        return;
    };
    // A `$` value fits every alternative, which `oneOf` would refuse.
    if let Some(forms) = object.remove("oneOf") {
        object.insert("anyOf".into(), forms);
    }
    if object.contains_key("properties") {
        object.insert("patternProperties".into(), json!({"\\$": true}));
    }
    for (word, inner) in object {
        match (word.as_str(), inner) {
            ("anyOf" | "allOf", Json::Array(forms)) => forms.iter_mut().for_each(allow_dollars),
            ("properties", Json::Object(values)) => values.values_mut().for_each(or_dollar),
            ("items" | "prefixItems", Json::Array(values)) => values.iter_mut().for_each(or_dollar),
            ("items" | "additionalProperties", value) => or_dollar(value),
            _ => {}
        }
    }
}

fn or_dollar(schema: &mut Json) {
    if schema.is_object() {
        allow_dollars(schema);
        let description = schema.get("description").cloned();
        *schema = json!({"anyOf": [schema, {"type": "string", "pattern": "\\$"}, {"type": "object", "required": ["<<"]}]});
        description
            .into_iter()
            .for_each(|text| schema["description"] = text);
    }
}
