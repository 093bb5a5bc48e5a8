//! Settings that the planner derives from written ones.

use serde_json::Value as Json;

use super::{Node, Span};
use effortlab_table::Value;

impl Node {
    /// The map with this value for a key. Faults in the value point to the written one, or else to the map.
    #[must_use]
    pub fn with(&self, key: &str, value: &Json) -> Node {
        let entry = |(own, written): &(Node, Node)| match own.key() == key {
            true => (own.clone(), Node::from_json(written.span(), value)),
            false => (own.clone(), written.clone()),
        };
        let mut entries = Vec::from_iter(self.pairs().iter().map(entry));
        if !value.is_null() && entries.iter().all(|(own, _)| own.key() != key) {
            let span = self.span();
            entries.push((
                Node::literal(span, key.into()),
                Node::from_json(span, value),
            ));
        }
        Node::map(self.span().clone(), entries)
    }

    fn from_json(span: &Span, json: &Json) -> Node {
        match json {
            Json::Array(items) => {
                let items = items.iter().map(|item| Node::from_json(span, item));
                Node::list(span.clone(), items.collect())
            }
            Json::Object(entries) => {
                let key = |key: &str| Node::literal(span, key.into());
                let entries = entries
                    .iter()
                    .map(|(k, v)| (key(k), Node::from_json(span, v)));
                Node::map(span.clone(), entries.collect())
            }
            scalar => Node::literal(
                span,
                serde_json::from_value::<Value>(scalar.clone()).unwrap_or_default(),
            ),
        }
    }
}
