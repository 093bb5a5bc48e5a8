//! Settings that must keep their spelling, as a program's arguments do: `3.10` is not `3.1` to a program.

use super::{Fault, Faults, Node, node::Data};
use effortlab_table::Value;

/// A place whose values reach a program or a query.
#[derive(Clone, Copy, Debug)]
pub enum Verbatim {
    /// Every scalar there is taken as written.
    Scalars(&'static str),
    /// Numbers stay numbers there, but one that `${…}` puts into text is taken as written.
    Texts(&'static str),
    /// `${…}` is refused there, as a value could then change what the query means.
    Query(&'static str),
}

impl Node {
    /// The settings with each scalar at that place turned into its text as written. One that reads the same
    /// either way keeps its type, and so its task keeps its key.
    #[must_use]
    pub fn with_verbatim(&self, verbatim: Verbatim, faults: &mut Faults) -> Node {
        match verbatim {
            Verbatim::Query(place) => {
                let pasted = self.at(place).filter(|query| query.is_pasted());
                faults.extend(pasted.map(|query| {
                    Fault::at(query.span(), "`${…}` cannot paste a value into a query")
                        .hint("write `:name` in the query, and add `parameters: {name: $name}`")
                }));
                self.clone()
            }
            Verbatim::Scalars(place) => self.respelt(place, &|_| true),
            Verbatim::Texts(place) => self.respelt(place, &|value| matches!(value, Value::Text(_))),
        }
    }

    fn respelt(&self, place: &str, applies: &impl Fn(&Value) -> bool) -> Node {
        let (step, rest) = place.split_once('.').unwrap_or((place, ""));
        let span = self.span().clone();
        match self.data() {
            _ if !place.is_empty() && self.get(step).is_none() => self.clone(),
            Data::Scalar(_, value) if applies(value) && value.to_string() != self.verbatim() => {
                Node::literal(&span, self.verbatim().into())
            }
            Data::Scalar(..) => self.clone(),
            Data::List(items) => {
                let items = items.iter().map(|item| item.respelt("", applies));
                Node::list(span, items.collect())
            }
            Data::Map(entries) => {
                let entry =
                    |(key, value): &(Node, Node)| match place.is_empty() || key.key() == step {
                        true => (key.clone(), value.respelt(rest, applies)),
                        false => (key.clone(), value.clone()),
                    };
                Node::map(span, entries.iter().map(entry).collect())
            }
        }
    }
}
