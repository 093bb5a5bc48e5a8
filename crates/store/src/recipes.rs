//! The recipes that were fetched from a remote, kept so that a teammate without the data can work offline.

use super::{Area, Signatures, Store, StoreError, record};
use effortlab_table::Digest;

/// What a recipe leads to.
#[derive(Clone, Debug, PartialEq)]
pub struct Lead {
    pub key: Digest,
    /// The found dependencies of the tasks before it, as JSON; empty if there are none.
    pub dependencies: String,
}

/// A recipe's file, without its checksum.
pub(crate) fn text(recipe: &Digest, lead: &Lead) -> String {
    format!("{recipe} {} {}", lead.key, lead.dependencies)
        .trim_end()
        .to_owned()
}

/// What that text leads to, unless it belongs to another recipe.
pub(crate) fn lead(recipe: &Digest, text: &str) -> Option<Lead> {
    let mut parts = text.splitn(3, ' ');
    parts
        .next()?
        .parse()
        .ok()
        .filter(|named: &Digest| named == recipe)?;
    Some(Lead {
        key: parts.next()?.parse().ok()?,
        dependencies: parts.next().unwrap_or_default().to_owned(),
    })
}

impl Store {
    pub fn has_recipes(&self) -> bool {
        self.folder.path(Area::Recipes.folder()).is_dir()
    }

    /// What a recipe leads to, unless it is missing, damaged or untrusted.
    pub fn recipe(&self, recipe: &Digest) -> Option<Lead> {
        let bytes = self.folder.read(&Area::Recipes.name(recipe)).ok()??;
        let (checksum, text) = record::verify_checksum(&bytes)?;
        lead(recipe, text).filter(|_| self.is_trusted(&checksum))
    }

    /// Keeps a fetched recipe. As with a record, the signatures go first.
    pub(crate) fn put_recipe(
        &self,
        recipe: &Digest,
        lead: &Lead,
        signatures: &Signatures,
    ) -> Result<(), StoreError> {
        let text = text(recipe, lead);
        self.put_signatures(&Digest::of(text.as_bytes()), signatures)?;
        (self.folder).write(&Area::Recipes.name(recipe), &record::add_checksum(&text))
    }
}
