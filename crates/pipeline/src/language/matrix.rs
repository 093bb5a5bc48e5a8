//! Axes: their forms, the points that they span, and `exclude`.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub use super::binding::{Binding, Declared, Point, describe, find};
use super::{Fault, Faults, Node, Scope, Span, interpolate::is_name, limits, range};
use effortlab_table::{Value, metrics};
use effortlab_text::suggest;

/// The axes that a stage or claim declares, as name and definition.
pub fn axes<'a>(owner: &'a Node, faults: &mut Faults) -> Vec<&'a (Node, Node)> {
    let entries = owner.section("matrix", faults).iter();
    entries
        .filter(|(name, _)| name.key() != "exclude")
        .collect()
}

/// Refuses a name that `$` could not tell from a param, or a gathered table from one of its columns.
pub fn check_name(name: &Node, scope: Scope, reserve_columns: bool) -> Result<(), Fault> {
    let axis = name.key();
    let clash = if !is_name(axis) {
        "an axis's name has only letters, digits, `_` and `-`, and starts with a letter".to_owned()
    } else if scope.params.contains_key(axis) {
        format!("the axis `{axis}` has the name of a param")
    } else if reserve_columns && (axis == "stage" || metrics::COLUMNS.contains(&axis)) {
        format!("the axis `{axis}` has the name of a metrics column")
    } else {
        return Ok(());
    };
    Err(Fault::at(name.span(), clash).hint("rename the axis"))
}

/// The values of one axis at a point of the axes before it.
pub fn bindings(name: &Node, definition: &Node, scope: Scope) -> Result<Point, Faults> {
    let node = scope.resolve(definition)?;
    let mut faults = Faults::default();
    let is_range = node.get("from").is_some()
        && node.get("to").is_some()
        && node
            .pairs()
            .iter()
            .all(|(key, _)| range::KEYS.contains(&key.key()));
    let pairs: Vec<(Node, Node)> = if is_range {
        let Some(range) = node.read::<range::Range>(&mut faults) else {
            return Err(faults);
        };
        let values = range
            .values()
            .map_err(|message| Fault::at(node.span(), message))?;
        let nodes = values
            .into_iter()
            .map(|value| Node::literal(node.span(), value));
        nodes.map(|node| (node.clone(), node)).collect()
    } else if let Some(items) = node.items() {
        items
            .iter()
            .map(|item| (item.clone(), item.clone()))
            .collect()
    } else {
        node.pairs().to_vec()
    };
    if pairs.is_empty() {
        let message = format!("the axis `{}` has no values", name.key());
        let hint = "write a list, a map from labels to values, or `{from: 1, to: 5, step: 1}`";
        return Err(Fault::at(definition.span(), message).hint(hint).into());
    }
    let mut seen: HashMap<String, &Node> = HashMap::new();
    let mut labels = Vec::with_capacity(pairs.len());
    for (written, _) in &pairs {
        let label = match written.value() {
            Some(Value::Null) => "null".into(),
            Some(label) => label.clone(),
            None => {
                let message = format!("{} needs a label to be an axis value", written.sort());
                let hint = "write the axis as a map, such as `{small: [4], large: [200, 200]}`";
                return Err(Fault::at(written.span(), message).hint(hint).into());
            }
        };
        if let Some(first) = seen.insert(label.to_string(), written) {
            let message = format!("the axis `{}` has the label `{label}` twice", name.key());
            let fault = Fault::at(written.span(), message).also(first.span(), "first here");
            faults.push(match first.text() == written.text() {
                true => fault,
                false => fault.hint("these are one number; put them in quotes if they are names"),
            });
        }
        labels.push(label);
    }
    let declared = Arc::new(Declared {
        span: name.span().clone(),
        labels: seen.into_keys().collect(),
        dependent: definition
            .variables()
            .iter()
            .any(|name| find(scope.point, name).is_some()),
    });
    let axis: Arc<str> = name.key().into();
    let bindings = labels
        .into_iter()
        .zip(pairs)
        .map(|(label, (written, value))| {
            let text = label.to_string();
            let (axis, declared) = (Arc::clone(&axis), Arc::clone(&declared));
            Arc::new(Binding {
                axis,
                verbatim: (written.verbatim() != text).then(|| written.verbatim().into()),
                text,
                label,
                value: Some(value),
                declared,
            })
        });
    faults.or(bindings.collect())
}

/// Axes, each with the labels that it may have, as `where` and `exclude` write them.
pub struct Filter(pub Vec<(Node, Node)>);

impl Filter {
    pub fn new(node: &Node, what: &str) -> Result<Self, Fault> {
        Ok(Self(node.entries(what)?.to_vec()))
    }

    pub fn accepts(&self, point: &[Arc<Binding>]) -> bool {
        self.0.iter().all(|(axis, labels)| {
            find(point, axis.key())
                .is_some_and(|b| labels.one_or_many().iter().any(|l| is_label(l, b)))
        })
    }

    /// Reports each axis or label that none of the points has.
    pub fn check<'a>(&self, points: impl Iterator<Item = &'a Point> + Clone, faults: &mut Faults) {
        for (axis, labels) in &self.0 {
            if faults.is_full() || faults.keep(check_axis(axis, points.clone())).is_none() {
                continue;
            }
            let bindings = points.clone().filter_map(|point| find(point, axis.key()));
            for label in labels.one_or_many() {
                if !faults.is_full() && !bindings.clone().any(|binding| is_label(label, binding)) {
                    let known: BTreeSet<&str> = bindings.clone().map(|b| &*b.text).collect();
                    let written = label
                        .text()
                        .map_or_else(|| label.sort(), |text| format!("`{text}`"));
                    let message = format!("{written} is not a label of the axis `{}`", axis.key());
                    faults.push(
                        Fault::at(label.span(), message).hint(suggest::hint(label.key(), known)),
                    );
                }
            }
        }
    }
}

/// Refuses an axis that none of the points has.
pub fn check_axis<'a>(
    axis: &Node,
    points: impl Iterator<Item = &'a Point> + Clone,
) -> Result<(), Fault> {
    let axes = points.flatten().map(|binding| &*binding.axis);
    if axes.clone().any(|name| name == axis.key()) {
        return Ok(());
    }
    let fault = Fault::at(
        axis.span(),
        format!("there is no axis `{}` here", axis.key()),
    );
    Err(fault.hint(suggest::hint(axis.key(), BTreeSet::from_iter(axes))))
}

fn is_label(written: &Node, binding: &Binding) -> bool {
    written.text() == Some(&binding.text)
        || written.value().is_some_and(|v| v.matches(&binding.label))
}

/// The filters under `exclude`, which may stand beside `matrix` or inside it.
pub fn exclusions(owner: &Node, scope: Scope, faults: &mut Faults) -> Vec<Filter> {
    let written = [
        owner.get("exclude"),
        owner.get("matrix").and_then(|m| m.get("exclude")),
    ];
    let mut filters = Vec::new();
    for node in written.into_iter().flatten() {
        let Some(node) = scope.fill(node, faults) else {
            continue;
        };
        for item in node.one_or_many() {
            filters.extend(faults.keep(Filter::new(item, "each entry of `exclude`")));
        }
    }
    filters
}

pub fn too_many(span: &Span) -> Fault {
    Fault::at(
        span,
        format!("this makes more than the limit of {} tasks", limits::TASKS),
    )
    .hint("shorten an axis, or split the sweep across runs with `--set`")
}

/// Every point of a `matrix` that inherits nothing, such as a claim's. With no `matrix` there is one, empty.
pub fn points(owner: &Node, scope: Scope, faults: &mut Faults) -> Vec<Point> {
    let mut points = vec![scope.point.to_vec()];
    for (name, definition) in axes(owner, faults) {
        faults.keep(check_name(name, scope, false));
        let mut longer = Vec::new();
        for point in &points {
            match bindings(name, definition, Scope { point, ..scope }) {
                Ok(values) => {
                    longer.extend(values.into_iter().map(|b| [&point[..], &[b]].concat()))
                }
                Err(found) => faults.extend(found),
            }
            if longer.len() > limits::TASKS {
                faults.push(too_many(name.span()));
                return Vec::new();
            }
        }
        points = longer;
    }
    let filters = exclusions(owner, scope, faults);
    if !points.is_empty() {
        filters
            .iter()
            .for_each(|filter| filter.check(points.iter(), faults));
    }
    points.retain(|point| !filters.iter().any(|filter| filter.accepts(point)));
    points
}
