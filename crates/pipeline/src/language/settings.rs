//! Typed settings from a node, with every fault rather than the first.
//!
//! Serde stops at one error. So the entry at fault is cut out and the rest is read again, until it reads.

use serde::de::DeserializeOwned;

use super::{Fault, Faults, Node, ReadError, Reader, node::Data, read_error::Clue};

impl Node {
    /// Reads typed settings, or records why not.
    pub fn read<T: DeserializeOwned>(&self, faults: &mut Faults) -> Option<T> {
        self.read_with(|reader| T::deserialize(reader), true, faults)
    }

    /// As [`Node::read`], for a type that only `read` knows. If the node is not `whole`, because entries
    /// with faults were already dropped from it, nothing is reported as missing.
    pub fn read_with<T>(
        &self,
        read: impl Fn(Reader<'_>) -> Result<T, ReadError>,
        whole: bool,
        faults: &mut Faults,
    ) -> Option<T> {
        const ROUNDS: usize = 30;
        let mut node = self.clone();
        let mut excused: Vec<String> = Vec::new();
        for round in 0..ROUNDS {
            let error = match read(Reader(&node)) {
                Ok(settings) => return (round == 0 && whole).then_some(settings),
                Err(error) => error.within(&node),
            };
            let culprit = error.culprit.as_ref()?;
            let as_written = self.find(|written, _| written.is(culprit)).is_some();
            let is_news = match error.clue {
                Clue::Missing(name) => whole && !excused.iter().any(|key| key == name),
                _ => as_written && (whole || culprit.text().is_some()),
            };
            if is_news {
                let fault = Fault::at(culprit.span(), &error.message);
                faults.push(Fault {
                    hint: error.hint.clone(),
                    ..fault
                });
            }
            excused.extend(error.meant.map(String::from));
            node = node.cut(culprit, &mut excused)?;
        }
        None
    }

    /// This node without the entry or item that holds `culprit`, whose key is added to `cut`.
    fn cut(&self, culprit: &Node, cut: &mut Vec<String>) -> Option<Node> {
        match self.data() {
            Data::Scalar(..) => None,
            Data::List(items) => items.iter().enumerate().find_map(|(index, item)| {
                let rest = if item.is(culprit) {
                    None
                } else {
                    Some(item.cut(culprit, cut)?)
                };
                let mut items = items.clone();
                items.splice(index..=index, rest);
                Some(Node::list(self.span().clone(), items))
            }),
            Data::Map(entries) => entries
                .iter()
                .enumerate()
                .find_map(|(index, (key, value))| {
                    let rest = if key.is(culprit) || value.is(culprit) {
                        cut.push(key.key().to_owned());
                        None
                    } else {
                        Some((key.clone(), value.cut(culprit, cut)?))
                    };
                    let mut entries = entries.clone();
                    entries.splice(index..=index, rest);
                    Some(Node::map(self.span().clone(), entries))
                }),
        }
    }
}
