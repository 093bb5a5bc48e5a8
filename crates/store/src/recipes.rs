//! The recipes that were fetched from a remote, kept so that a teammate without the data can work offline.

use super::{Area, Signatures, Store, StoreError, record};
use effortlab_table::Digest;

/// A recipe's file, without its checksum.
pub(crate) fn text(recipe: &Digest, key: &Digest) -> String {
    format!("{recipe} {key}")
}

/// The key in that text, unless it belongs to another recipe.
pub(crate) fn key(recipe: &Digest, text: &str) -> Option<Digest> {
    let (named, key) = text.split_once(' ')?;
    (key.parse().ok()).filter(|_| named.parse().ok() == Some(*recipe))
}

impl Store {
    pub fn has_recipes(&self) -> bool {
        self.folder.path(Area::Recipes.folder()).is_dir()
    }

    /// The key that a recipe leads to, unless it is missing, damaged or untrusted.
    pub fn recipe(&self, recipe: &Digest) -> Option<Digest> {
        let bytes = self.folder.read(&Area::Recipes.name(recipe)).ok()??;
        let (checksum, text) = record::verify_checksum(&bytes)?;
        key(recipe, text).filter(|_| self.is_trusted(&checksum))
    }

    /// Keeps a fetched recipe. As with a record, the signatures go first.
    pub(crate) fn put_recipe(
        &self,
        recipe: &Digest,
        key: &Digest,
        signatures: &Signatures,
    ) -> Result<(), StoreError> {
        let text = text(recipe, key);
        self.put_signatures(&Digest::of(text.as_bytes()), signatures)?;
        (self.folder).write(&Area::Recipes.name(recipe), &record::add_checksum(&text))
    }
}
