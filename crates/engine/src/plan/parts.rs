//! Turns a source that is a folder or a pattern into its files, or into a task for each of them.

use std::sync::Arc;

use super::config::{Config, Part, SourceFile};
use super::listing::{Lister, Listing};
use effortlab_pipeline::kind::{Listed, Source, local_name};
use effortlab_pipeline::language::{Entry, Faults, Node};

impl Config {
    /// Lists the sources that are folders or patterns. `filled` is what these settings were read from.
    pub(super) fn list_sources(
        &mut self,
        lister: &mut Lister,
        entry: &Entry,
        filled: &Node,
        faults: &mut Faults,
    ) {
        for mut file in std::mem::take(&mut self.sources) {
            let listing = match (&file.source.listed, &file.source.path, &file.path) {
                (Some(listed), Some(written), Some(path)) => lister.list(written, path, *listed),
                _ => None,
            };
            let Some(Listing { base, files }) = listing.as_deref() else {
                self.sources.push(file);
                continue;
            };
            let files = match files {
                Ok(files) => files,
                // Like any missing file, this fails only a run that needs it.
                Err(error) => {
                    file.unlisted = Some(error.clone());
                    self.sources.push(file);
                    continue;
                }
            };
            let place = &file.source.place;
            let written = |name: &str| base.join(name).to_string_lossy().into_owned();
            if file.source.listed == Some(Listed::Files) {
                let folder = local_name(&base.to_string_lossy());
                let slash = if folder.is_empty() { "" } else { "/" };
                self.sources
                    .extend(files.iter().map(|(name, path)| SourceFile {
                        source: Source::file(
                            format!("{place}.{folder}{slash}{name}"),
                            written(name),
                        ),
                        path: Some(path.clone()),
                        unlisted: None,
                    }));
            } else if let Some(settings) = self.body.read_with(self.kind.read, true, faults) {
                for (name, path) in files {
                    let own = filled.with(place, &written(name).into());
                    let changes = settings.for_file(name).into_iter();
                    let own = changes.fold(own, |own, (key, value)| own.with(key, &value));
                    let (mut config, _) = Config::read(&self.kind, entry, &own, true, faults);
                    config.is_part = true;
                    // A name that is not UTF-8 cannot be written as a setting.
                    config
                        .sources
                        .iter_mut()
                        .for_each(|own| own.path = Some(path.clone()));
                    self.parts.push(Part {
                        port: format!("{place}.{name}"),
                        name: name.clone(),
                        config: Arc::new(config),
                    });
                }
            }
        }
    }
}
