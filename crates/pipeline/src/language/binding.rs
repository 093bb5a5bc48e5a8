//! An axis bound to one of its values, and the points that such bindings form.

use std::{collections::BTreeSet, sync::Arc};

use itertools::Itertools;

use super::{Node, Span};
use effortlab_table::Value;

/// One axis at one of its values.
#[derive(Clone, Debug)]
pub struct Binding {
    pub axis: Arc<str>,
    pub label: Value,
    /// The label as text, by which axes are joined.
    pub text: String,
    /// The label as it was written, such as `3.10`, if that differs.
    pub(super) verbatim: Option<Box<str>>,
    /// What `$axis` gives; `None` once two inputs have given the label different values.
    pub value: Option<Node>,
    /// The declaration of the axis.
    pub declared: Arc<Declared>,
}

/// Where an axis is declared, and with which labels.
#[derive(Debug)]
pub struct Declared {
    pub span: Span,
    pub labels: BTreeSet<String>,
    /// Whether the labels come from another axis's value.
    pub dependent: bool,
}

impl Binding {
    pub(super) fn label_node(&self) -> Node {
        let verbatim = self.verbatim.as_deref().unwrap_or(&self.text);
        Node::spelt(&self.declared.span, self.label.clone(), verbatim)
    }

    /// A label that the planner gives, on an axis that no stage inherits.
    pub fn unshared(axis: &str, label: &str, span: &Span) -> Self {
        let declared = Declared {
            span: span.clone(),
            labels: BTreeSet::new(),
            dependent: true,
        };
        Self {
            axis: axis.into(),
            label: label.into(),
            text: label.to_owned(),
            verbatim: None,
            value: None,
            declared: Arc::new(declared),
        }
    }

    pub fn is_among(&self, axes: &[String]) -> bool {
        axes.iter().any(|axis| *axis == *self.axis)
    }

    /// The same label, without a value.
    #[must_use]
    pub fn ambiguous(&self) -> Self {
        Self {
            value: None,
            ..self.clone()
        }
    }
}

/// A value for each of some axes, in the order in which they were bound.
pub type Point = Vec<Arc<Binding>>;

/// The binding of an axis at a point.
pub fn find<'a>(point: &'a [Arc<Binding>], axis: &str) -> Option<&'a Arc<Binding>> {
    point.iter().find(|binding| &*binding.axis == axis)
}

/// A point as `method=erm, seed=1`.
pub fn describe(point: &[Arc<Binding>]) -> String {
    let pairs = point
        .iter()
        .format_with(", ", |b, f| f(&format_args!("{}={}", b.axis, b.text)));
    pairs.to_string()
}
