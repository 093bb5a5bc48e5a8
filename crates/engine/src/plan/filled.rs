//! A stage's settings at one point of its matrix. Reading them needs nothing of the plan, so it can be done on any thread.

use std::sync::Arc;

use super::Common;
use super::{Config, reference};
use effortlab_pipeline::kind::{Kind, StageError};
use effortlab_pipeline::language::matrix;
use effortlab_pipeline::language::{Entry, Fault, Faults, Node, Point};
use effortlab_table::{Value, select::REPEATS};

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
        let node = with_repeats(entry, kind, node, point);
        let (config, unread) = Config::read(kind, entry, &node, complete, faults);
        Some(Self {
            node,
            config: Box::new(config),
            unread,
        })
    }
}

/// The axes `seed` and `fold` that the stage declares, but gives no setting of that name.
pub(super) fn unwired_repeats(entry: &Entry) -> impl Iterator<Item = &'static str> {
    let is_unwired = |axis: &&str| {
        entry.node.at(&format!("matrix.{axis}")).is_some() && entry.node.get(axis).is_none()
    };
    REPEATS.into_iter().filter(is_unwired)
}

/// The settings with each of those axes as the setting of its name, if the stage has one and reads it.
fn with_repeats(entry: &Entry, kind: &Arc<Kind>, mut node: Node, point: &Point) -> Node {
    for axis in unwired_repeats(entry) {
        let Some(Value::Int(number)) =
            matrix::find(point, axis).and_then(|own| own.value.as_ref()?.value())
        else {
            continue;
        };
        let fed = node.with(axis, &(*number).into());
        let is_about = |error: &StageError| error.place.as_deref() == Some(axis);
        let is_read = kind
            .settings(&fed.without(&Common::KEYS))
            .is_ok_and(|settings| {
                let unread = settings.unread().into_iter();
                !unread.filter(is_about).any(|error| error.doubt.is_some())
                    && (axis == "seed" || settings.check().is_empty())
            });
        if is_read {
            node = fed;
        }
    }
    node
}
