//! The stage reference, as Markdown, from the same schemas that editors get.

use itertools::Itertools;
use serde_json::{Map, Value as Json};

/// The name of the definition that a schema refers to.
pub fn target(schema: &Json) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

fn variants(schema: &Json) -> impl Iterator<Item = &Json> {
    ["oneOf", "anyOf", "allOf"]
        .into_iter()
        .filter_map(|word| schema[word].as_array())
        .flatten()
}

fn code(value: &Json) -> String {
    match value {
        Json::String(text) => format!("`{text}`"),
        other => format!("`{other}`"),
    }
}

/// What a setting takes, in a few words.
fn type_summary(schema: &Json) -> String {
    if let Some(name) = target(schema) {
        return format!("[{name}](#{}-values)", name.to_lowercase());
    } else if let Some(value) = schema.get("const") {
        return code(value);
    } else if let Some(values) = schema["enum"].as_array() {
        let values = values.iter().filter(|value| !value.is_null());
        return values.map(code).join(", ");
    }
    let types = schema["type"]
        .as_array()
        .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let named = types
        .iter()
        .filter_map(Json::as_str)
        .map(|name| match name {
            "array" if schema["items"].is_object() => {
                format!("list of {}", type_summary(&schema["items"]))
            }
            "array" => "list".to_owned(),
            "object" if schema["additionalProperties"].is_object() => {
                format!("map of {}", type_summary(&schema["additionalProperties"]))
            }
            "object" => match schema["properties"].as_object() {
                Some(keys) => format!("`{{{}}}`", keys.keys().join(", ")),
                None => "map".to_owned(),
            },
            "string" => "text".to_owned(),
            "integer" => "whole number".to_owned(),
            "boolean" => "`true`, `false`".to_owned(),
            "null" => String::new(),
            other => other.to_owned(),
        });
    let words: Vec<String> = named
        .chain(variants(schema).map(type_summary))
        .filter(|words| !words.is_empty())
        .dedup()
        .collect();
    if words.is_empty() && schema["type"] != "null" {
        "any value".to_owned()
    } else {
        words.join(" or ")
    }
}

fn description(schema: &Json) -> &str {
    schema["description"].as_str().unwrap_or_default().trim()
}

fn cell(text: &str) -> String {
    text.split_whitespace().join(" ").replace('|', "\\|")
}

/// The key and value that pick one form of a tagged setting, such as `type: ridge`.
fn tag(variant: &Json) -> Option<(&String, &Json)> {
    variant["properties"]
        .as_object()?
        .iter()
        .find_map(|(key, value)| Some((key, value.get("const")?)))
}

/// The description, less a last sentence that only repeats the default. That one is there for editors, which have no column for it.
fn meaning(schema: &Json) -> String {
    let text = cell(description(schema));
    let repeats = |stated: &str| {
        let stated = stated.trim_matches([':', ' ', '`', '.']).replace(',', "");
        match &schema["default"] {
            Json::Number(number) => stated.parse().ok() == number.as_f64(),
            default => code(default) == format!("`{stated}`"),
        }
    };
    match text.rsplit_once(" Default") {
        Some((before, stated)) if repeats(stated) => before.to_owned(),
        _ => text,
    }
}

/// A table of an object's keys, the required ones first.
fn keys(schema: &Json) -> String {
    let required = |key: &str| {
        schema["required"]
            .as_array()
            .is_some_and(|keys| keys.contains(&key.into()))
    };
    let mut keys: Vec<_> = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .collect();
    keys.retain(|(_, value)| value.get("const").is_none());
    keys.sort_by_key(|(key, _)| !required(key));
    let rows = keys.iter().map(|(key, value)| {
        let default = match &value["default"] {
            _ if required(key) => "required".to_owned(),
            Json::Null | Json::Object(_) => String::new(),
            Json::Array(items) if items.is_empty() => String::new(),
            Json::String(text) if text.is_empty() => String::new(),
            default => code(default),
        };
        format!(
            "| `{key}` | {} | {} | {} |\n",
            cell(&type_summary(value)),
            cell(&default),
            meaning(value)
        )
    });
    match keys.is_empty() {
        true => String::new(),
        false => format!(
            "| key | takes | default | meaning |\n|---|---|---|---|\n{}\n",
            rows.collect::<String>()
        ),
    }
}

/// The text below a heading: the description, the keys, then each form.
fn body(schema: &Json) -> String {
    let mut text = match description(schema) {
        "" => keys(schema),
        paragraph => format!("{paragraph}\n\n{}", keys(schema)),
    };
    let (tagged, plain): (Vec<&Json>, Vec<&Json>) =
        variants(schema).partition(|variant| tag(variant).is_some());
    if !plain.is_empty() {
        text += "| form | meaning |\n|---|---|\n";
        for variant in &plain {
            let form = type_summary(variant);
            if !form.is_empty() {
                text += &format!("| {} | {} |\n", cell(&form), cell(description(variant)));
            }
        }
        text += "\n";
        let documented = |variant: &&&Json| {
            variant["properties"]
                .as_object()
                .is_some_and(|keys| keys.len() > 1)
        };
        text.extend(plain.iter().filter(documented).map(|variant| keys(variant)));
    } else if tagged.is_empty() && schema.get("properties").is_none() {
        text += &format!("Takes: {}.\n\n", type_summary(schema));
    }
    for (variant, (key, value)) in tagged
        .iter()
        .filter_map(|variant| Some((variant, tag(variant)?)))
    {
        let more = target(variant)
            .map(|_| format!("Its keys: {}.", type_summary(variant)))
            .unwrap_or_default();
        text += &format!(
            "**`{key}: {}`** {}\n\n",
            value.as_str().unwrap_or_default(),
            cell(&format!("{} {more}", description(variant)))
        );
        text += &keys(variant);
    }
    text
}

pub fn markdown(kinds: &[(&str, Json)], common: &Json, definitions: &Map<String, Json>) -> String {
    let mut links = kinds.iter().map(|(name, _)| format!("[`{name}`](#{name})"));
    let mut text = format!(
        "# Stage reference\n\n<!-- Written by `effortlab schema --markdown`; edit the settings' doc comments instead. -->\n\n\
         Kinds: {}.\n\n## Every stage\n\nBeside `kind`, and `matrix` and `exclude` (see [the language](language.md#axes)):\n\n{}",
        links.join(", "),
        keys(common)
    );
    for (name, schema) in kinds {
        text += &format!("## {name}\n\n{}", body(schema));
    }
    text += "## Settings in detail\n\n";
    for (name, schema) in definitions {
        text += &format!("### {name} values\n\n{}", body(schema));
    }
    text.trim_end().to_owned() + "\n"
}
