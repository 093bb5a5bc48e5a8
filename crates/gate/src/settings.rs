//! A task's settings as a lock holds them, and how they compare with those of a lock.

use std::{collections::BTreeMap, fmt::Display};

use itertools::Itertools;
use serde_json::{Value as Json, json};

use effortlab_engine::plan::Config;
use effortlab_text::address;

/// Settings by name, flattened by one level (`optimizer.rate`).
pub type Flat = BTreeMap<String, Json>;

/// The entry that lists a task's [`nulls`]. Release 0.1.0 did not write it.
pub const NULLS: &str = "nulls";

/// The `settings` of a task with this `config`, without those that are unset. Its inputs are none of them.
pub fn flat(config: &Config, settings: Json) -> Flat {
    let mut flat = Flat::new();
    let is_port = |name: &str| config.kind.ports.iter().any(|port| port.key == name);
    let Json::Object(settings) = settings else {
        return flat;
    };
    for (name, value) in settings {
        let below = |step: &dyn Display| format!("{name}.{step}");
        match value {
            Json::Object(entries) if !entries.is_empty() || is_port(&name) => {
                flat.extend(entries.into_iter().map(|(key, value)| (below(&key), value)));
            }
            Json::Array(items) if items.iter().any(|item| item.is_array() || item.is_object()) => {
                flat.extend((0..).zip(items).map(|(index, item)| (below(&index), item)));
            }
            _ => flat.extend([(name, value)]),
        }
    }
    flat.retain(|_, value| prune(value));
    flat.values_mut().for_each(hide_passwords);
    flat
}

/// Takes the passwords out of the addresses in a setting, such as a program's argument.
pub(crate) fn hide_passwords(value: &mut Json) {
    match value {
        Json::String(text) => *text = address::without_passwords(text).into_owned(),
        Json::Array(items) => items.iter_mut().for_each(hide_passwords),
        Json::Object(entries) => entries.values_mut().for_each(hide_passwords),
        _ => {}
    }
}

/// A task's settings, with those defaults that the `locked` ones state and no others.
///
/// The two are then equal unless the pipeline was edited, whichever defaults a lock spells out.
pub fn as_in_lock(config: &Config, locked: &Flat) -> Flat {
    let keyed = flat(config, config.keyed_settings());
    let full = flat(config, config.full_settings());
    let mut settings = Flat::new();
    for (name, value) in &full {
        let stated = restricted(value, [locked.get(name), keyed.get(name)]);
        settings.extend(stated.map(|value| (name.clone(), value)));
    }
    // A map of nothing but defaults, such as `intervals: {}`, has an entry of its own unless the lock spells it out.
    for (name, value) in keyed {
        let below = format!("{name}.");
        if !locked.keys().any(|other| other.starts_with(&below)) {
            settings.entry(name).or_insert(value);
        }
    }
    settings
}

/// The parts of `value` that one of the `others` has too.
fn restricted(value: &Json, others: [Option<&Json>; 2]) -> Option<Json> {
    others.iter().flatten().next()?;
    Some(match value {
        Json::Object(entries) => (entries.iter())
            .filter_map(|(key, value)| {
                Some((key, restricted(value, others.map(|other| other?.get(key)))?))
            })
            .collect(),
        Json::Array(items) => (items.iter().enumerate())
            .map(|(at, item)| {
                restricted(item, others.map(|other| other?.get(at))).unwrap_or_else(|| item.clone())
            })
            .collect(),
        _ => value.clone(),
    })
}

/// The places where a task's settings hold a `null` that is no default, such as `recode.grade.unknown`.
///
/// [`flat`] cannot tell those from settings that are unset, so a lock lists them as [`NULLS`].
pub fn nulls(config: &Config) -> Vec<String> {
    fn below(place: &str, value: &Json) -> Vec<String> {
        let step = |key: &dyn Display, value| below(&format!("{place}.{key}"), value);
        match value {
            Json::Null => vec![place.trim_start_matches('.').to_owned()],
            Json::Object(all) => all.iter().flat_map(|(key, one)| step(key, one)).collect(),
            Json::Array(all) => (0..)
                .zip(all)
                .flat_map(|(at, one)| step(&at, one))
                .collect(),
            _ => Vec::new(),
        }
    }
    below("", &config.keyed_settings())
}

/// Removes what is unset inside `value`, and says whether it is set itself.
fn prune(value: &mut Json) -> bool {
    match value {
        Json::Null => return false,
        Json::Object(entries) => entries.retain(|_, value| prune(value)),
        Json::Array(items) => items.iter_mut().for_each(|item| _ = prune(item)),
        _ => {}
    }
    true
}

/// A setting's value for a reader: text without quotes, and room to break a long list.
pub fn text(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Array(items) => format!("[{}]", items.iter().map(text).join(", ")),
        Json::Object(entries) => {
            let entry = |(key, value)| format!("{key}: {}", text(value));
            format!("{{{}}}", entries.iter().map(entry).join(", "))
        }
        other => other.to_string(),
    }
}

/// The `locked` settings of release 0.1.0 without the defaults that it spelt out and that have changed since,
/// unless the pipeline writes them `now`. What those changes move is an upgrade's doing, and no edit's.
pub fn without_former_defaults(locked: &Flat, now: &Flat) -> Flat {
    let former = json!({
        "effort": "both", "range": [null, null], "seeds": "averaged",
        "optimizer.rate": 0.01, "optimizer.epochs": 200, "optimizer.batch": 256, "optimizer.weight_decay": 0.0,
    });
    let is_gone = |name: &str, value: &Json, now: Option<&Json>| {
        former.get(name) == Some(value) && now != Some(value)
    };
    let mut settings = locked.clone();
    for (name, value) in settings.iter_mut().filter(|_| !locked.contains_key(NULLS)) {
        let now = now.get(name);
        match value {
            Json::Object(feature) if name.starts_with("features.") => {
                feature.retain(|key, value| {
                    now.is_some_and(|now| now.get(key).is_some()) || !is_gone(key, value, None)
                });
            }
            _ if is_gone(name, value, now) && (now.is_none() || name == "seeds") => {
                *value = now.cloned().unwrap_or_default()
            }
            _ => {}
        }
    }
    settings
}
