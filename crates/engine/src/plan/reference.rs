//! References to other stages, and the output that one means.

use super::{OutputRef, Plan, TaskId};
use effortlab_pipeline::kind::{Port, Shape};
use effortlab_pipeline::language::{Fault, Faults, Node, matrix::Filter};
use effortlab_text::suggest;

/// A reference as written, before its `$` values are filled in.
pub(super) struct Link {
    /// The name under which the stage reads it.
    pub name: String,
    pub port: Port,
    pub node: Node,
}

/// The references among a stage's settings.
pub(super) fn links(ports: &[Port], settings: &Node) -> Vec<Link> {
    let mut links = Vec::new();
    for (port, node) in ports
        .iter()
        .filter_map(|port| Some((*port, settings.get(port.key)?)))
    {
        if port.many {
            let link = |(name, node): &(Node, Node)| Link {
                name: format!("{}.{}", port.key, name.key()),
                port,
                node: node.clone(),
            };
            links.extend(node.pairs().iter().map(link));
        } else {
            links.push(Link {
                name: port.key.to_owned(),
                port,
                node: node.clone(),
            });
        }
    }
    links
}

/// `STAGE`, `STAGE.OUTPUT`, or either with some axes pinned or gathered.
pub(super) struct Reference {
    pub target: Node,
    pub pins: Filter,
    /// The axes along which the tasks are stacked into one table.
    pub gather: Vec<Node>,
}

impl Reference {
    pub fn read(node: &Node, port: Port, faults: &mut Faults) -> Option<Self> {
        let before = faults.raised();
        node.allow_keys(&["from", "where", "gather"], faults);
        let target = node.get("from").unwrap_or(node).clone();
        if target.text().is_none() && faults.raised() == before {
            let hint = "write `STAGE`, `STAGE.OUTPUT` or `{from: STAGE, where: {AXIS: LABEL}}`";
            faults.push(
                Fault::at(
                    target.span(),
                    format!("{} is not a reference", target.sort()),
                )
                .hint(hint),
            );
        }
        let pins = match node.get("where") {
            Some(pins) => faults.keep(Filter::new(pins, "`where`"))?,
            None => Filter(Vec::new()),
        };
        let gather = node
            .get("gather")
            .map_or(&[][..], Node::one_or_many)
            .to_vec();
        let written = node.pairs().iter().find(|(key, _)| key.key() == "gather");
        match written.map(|(key, _)| key.span()) {
            Some(span) if !port.many => faults.push(
                Fault::at(span, "only the `inputs` of a stage can gather")
                    .hint("gather in an `sql` stage, and refer to that"),
            ),
            Some(span) if gather.is_empty() => {
                faults.push(Fault::at(span, "`gather` lists no axis"))
            }
            _ => {}
        }
        (faults.raised() == before).then_some(Self {
            target,
            pins,
            gather,
        })
    }

    /// An axis pinned to one label is not inherited; one narrowed to a list of them is.
    pub fn pinned_axes(&self) -> impl Iterator<Item = String> {
        self.pins
            .0
            .iter()
            .filter(|(_, labels)| labels.items().is_none())
            .map(|(axis, _)| axis.key().to_owned())
    }
}

/// A stage's name and, if one is named, the output.
pub(super) fn split(target: &str) -> (&str, Option<&str>) {
    target
        .split_once('.')
        .map_or((target, None), |(stage, output)| (stage, Some(output)))
}

fn describe(shape: Shape) -> &'static str {
    match shape {
        Shape::Population => "a population",
        Shape::Model => "a model",
        Shape::Metrics => "metrics",
        Shape::Files => "files",
        Shape::Object => "an object",
        Shape::Report => "a report",
        _ => "a plain table",
    }
}

impl Plan {
    /// The named output, or else the first of the `preferred` shape, or else the main one.
    /// It is `None` for a task whose own faults leave its outputs unknown.
    pub(super) fn pick(
        &self,
        task: TaskId,
        name: Option<&str>,
        preferred: Shape,
    ) -> Result<Option<OutputRef>, Fault> {
        let outputs = &self.task(task).config.outputs;
        let output = match name {
            _ if outputs.is_empty() => return Ok(None),
            Some(name) => outputs
                .iter()
                .position(|output| output.name == name)
                .ok_or_else(|| {
                    let hint = suggest::hint(name, outputs.iter().map(|output| &*output.name));
                    Fault::new(format!(
                        "`{}` has no output `{name}`",
                        self.entry(task).name
                    ))
                    .hint(hint)
                })?,
            None if preferred == Shape::Table => 0,
            None => outputs
                .iter()
                .position(|output| output.shape == preferred)
                .unwrap_or(0),
        };
        Ok(Some(OutputRef { task, output }))
    }

    /// Refuses to gather what is not rows.
    pub(super) fn check_gatherable(&self, source: OutputRef) -> Result<(), Fault> {
        let output = self.output(source);
        if !matches!(output.shape, Shape::Model | Shape::Object | Shape::Report) {
            return Ok(());
        }
        let (stage, found) = (&self.entry(source.task).name, describe(output.shape));
        let message = format!(
            "`gather` stacks rows, but `{stage}.{}` is {found}",
            output.name
        );
        Err(Fault::new(message)
            .hint("name an output that is a table or metrics, as `STAGE.OUTPUT`"))
    }

    /// The output that a link reads from a task, if it is of the shape that the port takes.
    pub(super) fn connect(
        &self,
        link: &Link,
        task: TaskId,
        name: Option<&str>,
    ) -> Result<Option<OutputRef>, Fault> {
        let wanted = link.port.shape;
        let Some(source) = self.pick(task, name, wanted)? else {
            return Ok(None);
        };
        let output = self.output(source);
        if matches!(wanted, Shape::Table | Shape::Unknown)
            || [wanted, Shape::Unknown].contains(&output.shape)
        {
            return Ok(Some(source));
        }
        let (stage, port) = (&self.entry(task).name, &link.name);
        let (wanted_text, found) = (describe(wanted), describe(output.shape));
        let fault = Fault::new(format!(
            "`{port}` takes {wanted_text}, but `{stage}.{}` is {found}",
            output.name
        ));
        Err(fault.hint(match (wanted, output.shape) {
            (Shape::Population, Shape::Table) => "pass it through `prepare`; a query on a population can instead keep its roles with `output: population`".to_owned(),
            _ => format!("refer to a stage that gives {wanted_text}"),
        }))
    }
}
