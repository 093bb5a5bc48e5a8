//! Settings that must keep their spelling, as a program's arguments do: `3.10` is not `3.1` to a program.

use super::{Fault, Faults, Node, node::Data};
use effortlab_doubt::DoubtName;
use effortlab_table::Value;

/// A place whose values reach a program, a query or a file as they are.
#[derive(Clone, Copy, Debug)]
pub enum Verbatim {
    /// Every scalar there is taken as written.
    Scalars(&'static str),
    /// The values there become JSON, which has no infinite number and no NaN.
    Json(&'static str),
    /// `${…}` is refused there, as a value could then change what the query means. A `*` stands for each item of a list.
    Query(&'static str),
}

impl Node {
    /// The settings with each scalar at that place turned into its text as written. One that reads the same
    /// either way keeps its type, and so its task keeps its key.
    #[must_use]
    pub fn with_verbatim(&self, verbatim: Verbatim, faults: &mut Faults) -> Node {
        match verbatim {
            Verbatim::Query(place) => {
                let queries = match place.split_once(".*.") {
                    Some((list, rest)) => {
                        let items = self.at(list).and_then(Node::items).unwrap_or_default();
                        Vec::from_iter(items.iter().filter_map(|item| item.at(rest)))
                    }
                    None => Vec::from_iter(self.at(place)),
                };
                let pasted = queries.into_iter().filter(|query| query.is_pasted());
                faults.extend(pasted.map(|query| {
                    Fault::at(query.span(), "`${…}` cannot paste a value into a query")
                        .hint("write `:name` in the query, and add `parameters: {name: $name}`")
                }));
                self.clone()
            }
            Verbatim::Scalars(place) => self.respelt(place),
            Verbatim::Json(place) => {
                let is_lost = |node: &Node, _| {
                    node.value()
                        .and_then(Value::number)
                        .is_some_and(|x| !x.is_finite())
                };
                faults.extend(self.at(place).and_then(|values| values.find(is_lost)).map(|lost| {
                    let message = format!("`{}` would reach the program as null, since JSON has no such number", lost.key());
                    let cure = "write it in quotes for the program to convert, as \"inf\", or give a large number";
                    Fault::doubt_at(lost.span(), DoubtName::InfiniteSetting.doubt(message, cure))
                }));
                self.clone()
            }
        }
    }

    /// Whether a scalar in here was written otherwise than its value prints.
    fn is_spelt_otherwise(&self) -> bool {
        match self.data() {
            Data::Scalar(_, Value::Text(text)) => text != self.verbatim(),
            Data::Scalar(_, value) => value.to_string() != self.verbatim(),
            Data::List(items) => items.iter().any(Self::is_spelt_otherwise),
            Data::Map(entries) => entries.iter().any(|(_, value)| value.is_spelt_otherwise()),
        }
    }

    fn respelt(&self, place: &str) -> Node {
        let (step, rest) = place.split_once('.').unwrap_or((place, ""));
        let span = self.span().clone();
        match self.data() {
            _ if !place.is_empty() && self.get(step).is_none() => self.clone(),
            _ if !self
                .get(step)
                .filter(|_| !place.is_empty())
                .unwrap_or(self)
                .is_spelt_otherwise() =>
            {
                self.clone()
            }
            Data::Scalar(..) => Node::literal(&span, self.verbatim().into()),
            Data::List(items) => {
                let items = items.iter().map(|item| item.respelt(""));
                Node::list(span, items.collect())
            }
            Data::Map(entries) => {
                let entry =
                    |(key, value): &(Node, Node)| match place.is_empty() || key.key() == step {
                        true => (key.clone(), value.respelt(rest)),
                        false => (key.clone(), value.clone()),
                    };
                Node::map(span, entries.iter().map(entry).collect())
            }
        }
    }
}
