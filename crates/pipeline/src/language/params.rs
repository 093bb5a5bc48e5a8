//! A file's params: its defaults under a profile, `--set` or what an `include` passes.

use std::collections::BTreeMap;

use super::{Document, Fault, Faults, Node, Scope, Span, interpolate::is_name, limits};
use effortlab_doubt::DoubtName;
use effortlab_table::Value;
use effortlab_text::suggest;

/// What the name of every document that `--set` makes starts with.
const SET: &str = "--set";

/// Params as written, before they are filled in from one another.
#[derive(Clone)]
pub struct Params(BTreeMap<String, Node>);

impl Params {
    pub fn declared(file: &Node, faults: &mut Faults) -> Self {
        let mut params = BTreeMap::new();
        for (name, value) in file.section("params", faults) {
            if !is_name(name.key()) {
                let rule = "a param's name has only letters, digits, `_` and `-`, and starts with a letter";
                faults.push(Fault::at(name.span(), rule));
            }
            params.insert(name.key().to_owned(), value.clone());
        }
        Self(params)
    }

    fn slot(&mut self, name: &str, span: &Span) -> Result<&mut Node, Fault> {
        let fault = Fault::at(span, format!("there is no param `{name}`"));
        if !self.0.contains_key(name) {
            return Err(fault.hint(suggest::hint(name, self.0.keys().map(String::as_str))));
        }
        self.0.get_mut(name).ok_or(fault)
    }

    /// Replaces declared params by those of a profile or an `include`.
    pub fn replace(&mut self, values: &Node, what: &str, faults: &mut Faults) {
        for (name, value) in faults.keep(values.entries(what)).unwrap_or_default() {
            if !faults.is_full()
                && let Some(slot) = faults.keep(self.slot(name.key(), name.span()))
            {
                *slot = value.clone();
            }
        }
    }

    /// Applies each `--set`. One that would undo an earlier one is refused.
    pub fn set_all(&mut self, assignments: &[String], faults: &mut Faults) {
        for (index, later) in assignments.iter().enumerate() {
            faults.keep(self.set(later));
            if let Some(earlier) = assignments[..index]
                .iter()
                .find(|earlier| *earlier != later && undoes(later, earlier))
            {
                let message = format!("`--set {later}` would undo `--set {earlier}`");
                faults.push(Fault::of(DoubtName::RepeatedSet.doubt(
                    message,
                    "give one of them; to try both, make the param an axis",
                )));
            }
        }
    }

    /// The value of a param as it stands, before other params are filled in.
    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        self.0.get(name)
    }

    /// Applies `name=value` or `name.field=value`. The value is YAML, or else text; its paths are relative to the working folder.
    fn set(&mut self, assignment: &str) -> Result<(), Fault> {
        let whole = Document::new(SET, "", assignment);
        let span = Span::new(&whole, 0..assignment.len());
        let (target, text) = assignment
            .split_once('=')
            .ok_or_else(|| Fault::at(&span, "`--set` takes `name=value`"))?;
        let parsed = Node::parse_literal(&Document::new(format!("{SET} {target}"), "", text));
        // A shell has already taken the quotes off `a: b` and `x #1`, so only brackets or quotes make structure.
        let structured = text.trim_start().starts_with(['[', '{', '"', '\'']);
        let value = match parsed {
            Ok(node) if structured || node.text() == Some(text) => node,
            Err(faults) if structured => {
                return Err(faults
                    .into_iter()
                    .next()
                    .unwrap_or_else(|| Fault::at(&span, "this is not valid YAML")));
            }
            _ => Node::literal(&span, Value::Text(text.to_owned())),
        };
        self.assign(target, value, &span)
    }

    /// Gives `name` or `name.field`, written at `span`, this value.
    pub fn assign(&mut self, target: &str, value: Node, span: &Span) -> Result<(), Fault> {
        let mut steps = target.split('.');
        let slot = self.slot(steps.next().unwrap_or_default(), span)?;
        *slot = with_field(slot, steps, value, span)?;
        Ok(())
    }

    /// Fills in the params that refer to other params.
    pub fn resolve(self, faults: &mut Faults) -> BTreeMap<String, Node> {
        let mut done = BTreeMap::new();
        for name in self.0.keys() {
            self.visit(name, &mut Vec::new(), &mut done, faults);
        }
        done
    }

    fn visit<'a>(
        &'a self,
        name: &'a str,
        trail: &mut Vec<&'a str>,
        done: &mut BTreeMap<String, Node>,
        faults: &mut Faults,
    ) {
        let Some(node) = self.0.get(name).filter(|_| !done.contains_key(name)) else {
            return;
        };
        let failed = Node::literal(node.span(), Value::Null);
        let cycle = trail.iter().position(|earlier| *earlier == name);
        if cycle.is_some() || trail.len() >= limits::CHAIN {
            let message = match cycle {
                Some(start) => format!(
                    "params refer to one another: {} → {name}",
                    trail[start..].join(" → ")
                ),
                None => format!(
                    "params refer to one another more than the limit of {} times",
                    limits::CHAIN
                ),
            };
            faults.push(Fault::at(node.span(), message));
            done.insert(name.to_owned(), failed);
            return;
        }
        trail.push(name);
        for other in node.variables() {
            self.visit(other, trail, done, faults);
        }
        trail.pop();
        // After one fault, such as a value past the limits, filling in the rest would only repeat it.
        let filled = match faults.raised() {
            0..10 => Scope::of(done).fill(node, faults),
            _ => None,
        };
        done.insert(name.to_owned(), filled.unwrap_or(failed));
    }
}

/// The param that an assignment of `--set` changes, and the fields of it.
pub(super) fn target(assignment: &str) -> Vec<&str> {
    let target = assignment
        .split_once('=')
        .map_or(assignment, |(target, _)| target);
    target.split('.').collect()
}

/// Whether the `later` assignment replaces all that the `earlier` one sets.
pub fn undoes(later: &str, earlier: &str) -> bool {
    target(earlier).starts_with(&target(later))
}

impl Node {
    /// The `--set NAME` that gave this value, if it was not written in a file.
    pub fn set_by(&self) -> Option<&str> {
        Some(self.span().document.name.as_str()).filter(|name| name.starts_with(SET))
    }
}

fn with_field<'a>(
    node: &Node,
    mut steps: impl Iterator<Item = &'a str>,
    value: Node,
    span: &Span,
) -> Result<Node, Fault> {
    let Some(step) = steps.next() else {
        return Ok(value);
    };
    let mut entries = node.pairs().to_vec();
    let hint = suggest::hint(step, node.pairs().iter().map(|(key, _)| key.key()));
    let (_, slot) = (entries.iter_mut().find(|(key, _)| key.key() == step))
        .ok_or_else(|| Fault::at(span, format!("that param has no field `{step}`")).hint(hint))?;
    *slot = with_field(slot, steps, value, span)?;
    Ok(Node::map(node.span().clone(), entries))
}

/// What the command line changes.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub profile: Option<String>,
    /// `name=value`, in order.
    pub set: Vec<String>,
    /// Whether the pipeline is in the archive of another release. Nobody can edit it, so nothing in it is refused.
    pub is_old_archive: bool,
}
