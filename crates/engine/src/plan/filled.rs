//! A stage's settings at one point of its matrix. Reading them needs nothing of the plan, so it can be done on any thread.

use std::sync::Arc;

use super::{Config, reference};
use effortlab_pipeline::kind::{Kind, StageError};
use effortlab_pipeline::language::{Entry, Fault, Faults, Node, Point};

pub(super) struct Filled {
    pub node: Node,
    pub config: Box<Config>,
    /// The settings that the task does not read.
    pub unread: Vec<StageError>,
}

impl Filled {
    /// `written` are the names of the references in `settings`.
    pub fn read(
        entry: &Entry,
        kind: &Arc<Kind>,
        settings: &Node,
        written: &[String],
        point: &Point,
        faults: &mut Faults,
    ) -> Option<Self> {
        let before = faults.raised();
        let node = entry.scope(point).fill(settings, faults)?;
        let complete = faults.raised() == before;
        for link in reference::links(kind.ports, &node) {
            if !written.contains(&link.name) {
                let message = format!("`{}` must be written in the stage itself", link.name);
                faults.push(
                    Fault::at(entry.head.span(), message)
                        .hint("a `$` may give its value, not its key"),
                );
            }
        }
        let (config, unread) = Config::read(kind, entry, &node, complete, faults);
        Some(Self {
            node,
            config: Box::new(config),
            unread,
        })
    }
}
