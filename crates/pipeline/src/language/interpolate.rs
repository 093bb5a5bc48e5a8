//! `$` values: `$name.field[$index]` for a whole value, `${name}` inside text, `$$` for a dollar sign.

use std::{collections::BTreeMap, sync::Arc};

use super::{Binding, Fault, Faults, Node, Span, binding::find, limits, node::Data};
use effortlab_table::Value;
use effortlab_text::suggest;

/// A name and the steps into its value.
#[derive(Debug)]
struct Expression<'a> {
    name: &'a str,
    steps: Vec<Step<'a>>,
}

#[derive(Debug)]
enum Step<'a> {
    Field(&'a str),
    Index(Expression<'a>),
}

#[derive(Debug)]
enum Piece<'a> {
    Text(&'a str),
    /// `${…}`.
    Braced(Expression<'a>),
    /// A bare `$name` amid other text, which is left as it is unless the name is ours.
    Bare(&'a str),
}

/// Whether `$` can refer to this name.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && word(text).1.is_empty()
}

fn word(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '-'));
    text.split_at(end.unwrap_or(text.len()))
}

/// The expression at the start of `text`, and what follows it.
fn expression(text: &str, depth: usize) -> Option<(Expression<'_>, &str)> {
    let (name, mut rest) = word(text);
    if !is_name(name) || depth > limits::NESTING {
        return None;
    }
    let mut steps = Vec::new();
    loop {
        if let Some((field, after)) = rest.strip_prefix('.').map(word).filter(|w| !w.0.is_empty()) {
            steps.push(Step::Field(field));
            rest = after;
        } else if let Some(inner) = rest.strip_prefix("[$") {
            let (index, after) = expression(inner, depth + 1)?;
            steps.push(Step::Index(index));
            rest = after.strip_prefix(']')?;
        } else if let Some(inner) = rest.strip_prefix('[') {
            let (field, after) = inner.split_once(']')?;
            steps.push(Step::Field(field));
            rest = after;
        } else {
            return Some((Expression { name, steps }, rest));
        }
    }
}

fn whole(text: &str) -> Option<Expression<'_>> {
    let (expression, rest) = expression(text.strip_prefix('$')?, 0)?;
    rest.is_empty().then_some(expression)
}

/// Cuts text into pieces; `None` if a `${` is malformed.
fn pieces(mut text: &str) -> Option<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once('$') {
        pieces.push(Piece::Text(before));
        text = if let Some(inner) = after.strip_prefix('{') {
            let (expression, rest) = expression(inner, 0)?;
            pieces.push(Piece::Braced(expression));
            rest.strip_prefix('}')?
        } else if let Some(rest) = after.strip_prefix('$') {
            pieces.push(Piece::Text("$"));
            rest
        } else {
            pieces.push(Piece::Bare(word(after).0));
            after
        };
    }
    pieces.push(Piece::Text(text));
    Some(pieces)
}

impl<'a> Expression<'a> {
    fn paths(&self, paths: &mut Vec<Vec<&'a str>>) {
        let fields = self.steps.iter().map_while(|step| match step {
            Step::Field(field) => Some(*field),
            Step::Index(_) => None,
        });
        paths.push(std::iter::once(self.name).chain(fields).collect());
        for step in &self.steps {
            if let Step::Index(index) = step {
                index.paths(paths);
            }
        }
    }
}

impl Node {
    /// The params and axes that this value refers to.
    pub fn variables(&self) -> Vec<&str> {
        let mut names = Vec::from_iter(self.variable_paths().into_iter().map(|path| path[0]));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Each of those with the fields that are taken from it, up to the first `[$index]`.
    pub(super) fn variable_paths(&self) -> Vec<Vec<&str>> {
        let mut paths = Vec::new();
        self.collect_paths(&mut paths);
        paths
    }

    fn collect_paths<'a>(&'a self, paths: &mut Vec<Vec<&'a str>>) {
        if !self.is_pending() {
            return;
        }
        for item in self.items().unwrap_or_default() {
            item.collect_paths(paths);
        }
        for (key, value) in self.pairs() {
            key.collect_paths(paths);
            value.collect_paths(paths);
        }
        let Some(text) = self.text() else { return };
        let whole = whole(text).map(|expression| vec![Piece::Braced(expression)]);
        for piece in whole.or_else(|| pieces(text)).unwrap_or_default() {
            if let Piece::Braced(expression) = piece {
                expression.paths(paths);
            }
        }
    }
}

/// What `$` sees: a file's params, and the axes at one point of a matrix.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub params: &'a BTreeMap<String, Node>,
    pub point: &'a [Arc<Binding>],
}

impl<'a> Scope<'a> {
    /// The params alone, with no axis.
    pub(super) fn of(params: &'a BTreeMap<String, Node>) -> Self {
        Self { params, point: &[] }
    }

    /// The node with every `$` filled in.
    pub fn resolve(&self, node: &Node) -> Result<Node, Faults> {
        let mut faults = Faults::default();
        let filled = self.fill(node, &mut faults);
        faults.or(filled.unwrap_or_else(|| node.clone()))
    }

    /// As [`Scope::resolve`], but an entry with a fault is dropped, so that the rest can still be checked.
    pub fn fill(&self, node: &Node, faults: &mut Faults) -> Option<Node> {
        if !node.is_pending() {
            return Some(node.clone());
        } else if faults.is_full() {
            return None;
        }
        let span = node.span().clone();
        let filled = match node.data() {
            Data::Scalar(text, _) => return faults.keep(self.scalar(text, &span)),
            Data::List(items) => Node::list(
                span,
                items
                    .iter()
                    .filter_map(|item| self.fill(item, faults))
                    .collect(),
            ),
            Data::Map(written) => {
                let mut entries = Vec::with_capacity(written.len());
                for (key, value) in written {
                    match (self.fill(key, faults), self.fill(value, faults)) {
                        (Some(new), _) if new.text().is_none() => {
                            faults.push(new.not_a_key(key.span()))
                        }
                        (Some(key), Some(value)) => entries.push((key, value)),
                        _ => {}
                    }
                }
                match written
                    .iter()
                    .any(|(key, _)| key.is_pending() || key.key() == "<<")
                {
                    true => Node::merged(span, entries, faults),
                    false => Node::map(span, entries),
                }
            }
        };
        faults.keep(filled.within_limits())
    }

    pub fn knows(&self, name: &str) -> bool {
        find(self.point, name).is_some() || self.params.contains_key(name)
    }

    fn scalar(&self, written: &str, span: &Span) -> Result<Node, Fault> {
        if let Some(expression) = whole(written) {
            return self.evaluate(&expression, span);
        }
        let pieces = pieces(written).ok_or_else(|| {
            Fault::at(span, "this `${` is not followed by a name and `}`")
                .hint("write `${name}` or `${name.field}`, or `$$` for a dollar sign")
        })?;
        let (mut text, mut origin) = (String::new(), span.clone());
        let is_pasted = pieces.iter().any(|piece| matches!(piece, Piece::Braced(_)));
        for piece in pieces {
            match piece {
                Piece::Text(plain) => text.push_str(plain),
                Piece::Bare(name) if self.knows(name) => {
                    return Err(Fault::at(
                        span,
                        format!("`${name}` stands for a whole value, not part of one"),
                    )
                    .hint(format!(
                        "write `${{{name}}}` inside text, or `$$` for a dollar sign"
                    )));
                }
                Piece::Bare(_) => text.push('$'),
                Piece::Braced(expression) => {
                    let node = self.evaluate(&expression, span)?;
                    node.value()
                        .filter(|value| !value.is_null())
                        .ok_or_else(|| {
                            let (name, sort) = (expression.name, node.sort());
                            Fault::at(
                                span,
                                format!("`{name}` gives {sort}, which cannot go into text"),
                            )
                            .hint(format!(
                                "name a field, or an axis's label as `${{{name}.label}}`"
                            ))
                        })?;
                    // A path is relative to wherever its beginning was written.
                    if text.is_empty() && !Arc::ptr_eq(&node.span().document, &span.document) {
                        origin = node.span().clone();
                    }
                    // A number keeps its spelling, so that version 3.10 is not 3.1.
                    text.push_str(node.verbatim());
                }
            }
            if text.len() > limits::TEXT_BYTES {
                break;
            }
        }
        Node::literal(&origin, Value::Text(text))
            .pasted(is_pasted)
            .within_limits()
    }

    fn evaluate(&self, expression: &Expression, span: &Span) -> Result<Node, Fault> {
        let Expression { name, steps } = expression;
        let mut node = match (find(self.point, name), self.params.get(*name)) {
            (Some(axis), _) if matches!(steps[..], [Step::Field("label")]) => {
                return Ok(axis.label_node());
            }
            (Some(axis), _) => axis.value.clone().ok_or_else(|| {
                Fault::at(
                    span,
                    format!("`${name}` is ambiguous: the inputs give that axis different values"),
                )
                .hint(format!(
                    "use `${name}.label`, or give the axes different names"
                ))
            })?,
            (None, Some(param)) => param.clone(),
            (None, None) => {
                let axes = self.point.iter().map(|binding| &*binding.axis);
                let hint = suggest::hint(name, axes.chain(self.params.keys().map(String::as_str)));
                return Err(
                    Fault::at(span, format!("`{name}` is neither a param nor an axis")).hint(hint),
                );
            }
        };
        for step in steps {
            let keys = match step {
                Step::Field(field) => vec![(*field).to_owned()],
                Step::Index(index) => self.keys(index, span)?,
            };
            node = keys
                .iter()
                .find_map(|key| child(&node, key))
                .cloned()
                .ok_or_else(|| {
                    let key = keys.first().map_or("", String::as_str);
                    let hint = match node.is_map() {
                        true => suggest::hint(key, node.pairs().iter().map(|(key, _)| key.key())),
                        false => format!("it is {} here", node.sort()),
                    };
                    Fault::at(span, format!("`${name}` has no `{key}`"))
                        .also(node.span(), "looked here")
                        .hint(hint)
                })?;
        }
        Ok(node)
    }

    /// The keys that an index may mean: as it is written first, then as it reads, and for an axis last its value.
    fn keys(&self, index: &Expression, span: &Span) -> Result<Vec<String>, Fault> {
        if let (Some(axis), []) = (find(self.point, index.name), &index.steps[..]) {
            let value = axis
                .value
                .as_ref()
                .and_then(Node::value)
                .map(Value::to_string);
            let labels = [axis.label_node().verbatim().to_owned(), axis.text.clone()];
            return Ok(labels.into_iter().chain(value).collect());
        }
        let node = self.evaluate(index, span)?;
        let key = node
            .value()
            .map(|value| vec![node.verbatim().to_owned(), value.to_string()]);
        key.ok_or_else(|| Fault::at(span, format!("an index cannot be {}", node.sort())))
    }
}

fn child<'a>(node: &'a Node, step: &str) -> Option<&'a Node> {
    if let Some(items) = node.items() {
        return items.get(step.parse::<usize>().ok()?);
    }
    let reads_as = |key: &Node| matches!(key.value(), Some(number @ Value::Float(_)) if number.to_string() == step);
    let find = |is_it: &dyn Fn(&Node) -> bool| node.pairs().iter().find(|(key, _)| is_it(key));
    find(&|key| key.key() == step)
        .or_else(|| find(&reads_as))
        .map(|(_, value)| value)
}
