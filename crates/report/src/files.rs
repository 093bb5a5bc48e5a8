//! A stage's own files in a report, such as a figure that its code drew.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Caption, Exhibit, escape};
use effortlab_table::select::{OneOrMany, SelectError};

/// The most that one section may publish, since a page holds its pictures.
const MAX_BYTES: usize = 64 << 20;

/// An output of files, to publish beside the report's figures. The page shows its pictures. `suppress` cannot look inside them.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FilesSettings {
    /// The stage, or `STAGE.OUTPUT`.
    #[serde(skip_serializing)]
    pub from: OneOrMany<String>,
}

/// The exhibit of these files, each with its task's labels and its name.
pub fn exhibit(
    caption: &Caption,
    files: Vec<(String, String, Vec<u8>)>,
) -> Result<Exhibit, SelectError> {
    if files
        .iter()
        .map(|(.., content)| content.len())
        .sum::<usize>()
        > MAX_BYTES
    {
        return Err(SelectError::new(
            "the files have over 64 MiB",
            "write them with `effortlab show --files` instead",
        ));
    }
    let split = |name: &str| {
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, "txt"));
        (stem.to_owned(), escape::slug(extension))
    };
    let has_one_stem = files
        .windows(2)
        .all(|pair| split(&pair[0].1).0 == split(&pair[1].1).0);
    let mut items = BTreeMap::<String, BTreeMap<String, String>>::new();
    for (labels, name, content) in &files {
        let (stem, extension) = split(name);
        let own = escape::slug(&format!(
            "{labels} {}",
            if has_one_stem { "" } else { &stem }
        ));
        if items
            .entry(own)
            .or_default()
            .insert(extension, hex::encode(content))
            .is_some()
        {
            return Err(SelectError::new(
                format!("`{name}` would be published under the name of another file"),
                "give the files names that differ in letters or digits",
            ));
        }
    }
    Ok(Exhibit::Files {
        items,
        caption: caption.clone(),
    })
}
