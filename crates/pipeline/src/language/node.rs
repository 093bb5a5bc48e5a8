//! A YAML value that remembers where it was written. Copies share their content, so an alias costs nothing.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

use super::{Fault, Faults, Span, limits};
use effortlab_table::Value;
use effortlab_text::suggest;

#[derive(Debug)]
pub(super) enum Data {
    /// The text as written, and what YAML 1.2 makes of it.
    Scalar(String, Value),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

/// What a value would measure with its aliases written out.
#[derive(Debug)]
struct Size {
    values: usize,
    text: usize,
    depth: usize,
}

#[derive(Debug)]
struct Inner {
    span: Span,
    data: Data,
    size: Size,
    /// Whether a `$` in here has yet to be filled in.
    pending: bool,
    /// For an axis's label, its spelling where it was written, if that differs.
    verbatim: Option<Box<str>>,
    /// Whether `${…}` has put a value into this text.
    pasted: bool,
}

/// A scalar, list or map.
#[derive(Clone, Debug)]
pub struct Node(Arc<Inner>);

impl Node {
    fn new(span: Span, data: Data, size: Size, pending: bool) -> Self {
        Self(Arc::new(Inner {
            span,
            data,
            size,
            pending,
            verbatim: None,
            pasted: false,
        }))
    }

    pub(super) fn scalar(span: Span, text: String, value: Value, pending: bool) -> Self {
        let size = Size {
            values: 1,
            text: text.len(),
            depth: 0,
        };
        Self::new(span, Data::Scalar(text, value), size, pending)
    }

    /// A scalar that was computed rather than written.
    pub fn literal(span: &Span, value: Value) -> Self {
        Self::scalar(span.clone(), value.to_string(), value, false)
    }

    /// A computed scalar that remembers its spelling, such as `3.10` beside 3.1.
    pub(super) fn spelt(span: &Span, value: Value, verbatim: &str) -> Self {
        let mut node = Self::literal(span, value);
        if node.key() != verbatim
            && let Some(inner) = Arc::get_mut(&mut node.0)
        {
            inner.size.text = inner.size.text.max(verbatim.len());
            inner.verbatim = Some(verbatim.into());
        }
        node
    }

    /// Marks a new scalar as one that `${…}` has put a value into.
    pub(super) fn pasted(mut self, pasted: bool) -> Self {
        if let Some(inner) = Arc::get_mut(&mut self.0) {
            inner.pasted = pasted;
        }
        self
    }

    pub(super) fn is_pasted(&self) -> bool {
        self.0.pasted
    }

    pub(super) fn list(span: Span, items: Vec<Node>) -> Self {
        let (size, pending) = Self::measure(items.iter());
        Self::new(span, Data::List(items), size, pending)
    }

    pub(super) fn map(span: Span, entries: Vec<(Node, Node)>) -> Self {
        let (size, pending) = Self::measure(entries.iter().flat_map(|(key, value)| [key, value]));
        Self::new(span, Data::Map(entries), size, pending)
    }

    fn measure<'a>(children: impl Iterator<Item = &'a Node>) -> (Size, bool) {
        let mut size = Size {
            values: 1,
            text: 0,
            depth: 1,
        };
        let mut pending = false;
        for child in children {
            size.values = size.values.saturating_add(child.0.size.values);
            size.text = size.text.saturating_add(child.0.size.text);
            size.depth = size.depth.max(child.0.size.depth + 1);
            pending |= child.0.pending;
        }
        (size, pending)
    }

    /// A map with its keys checked for repeats and its `<<` applied, unless that still waits for a `$` value.
    pub(super) fn merged(span: Span, entries: Vec<(Node, Node)>, faults: &mut Faults) -> Self {
        let mut written: HashMap<&str, &Node> = HashMap::with_capacity(entries.len());
        for (key, _) in &entries {
            if let Some(first) = written.insert(key.key(), key) {
                faults.push(
                    Fault::at(key.span(), format!("the key `{}` appears twice", key.key()))
                        .also(first.span(), "first here")
                        .hint("remove or rename one of them"),
                );
            }
        }
        if !written.contains_key("<<") {
            return Self::map(span, entries);
        }
        let mut merged = Vec::new();
        for (key, value) in &entries {
            let bases = value.one_or_many();
            if key.key() != "<<" || bases.iter().any(|b| b.is_pending() && b.text().is_some()) {
                merged.push((key.clone(), value.clone()));
                continue;
            }
            for base in bases {
                for (key, value) in faults.keep(base.entries("`<<`")).unwrap_or_default() {
                    if key.key() == "<<" && value.is_pending() || !written.contains_key(key.key()) {
                        written.insert(key.key(), key);
                        merged.push((key.clone(), value.clone()));
                    }
                }
            }
        }
        Self::map(span, merged)
    }

    /// Refuses a value that aliases or `$` values have blown up.
    pub(super) fn within_limits(self) -> Result<Self, Fault> {
        let size = &self.0.size;
        let excess = if size.depth > limits::NESTING {
            format!(
                "is nested deeper than the limit of {} levels",
                limits::NESTING
            )
        } else if size.values > limits::VALUES {
            format!(
                "expands to more than the limit of {} values",
                limits::VALUES
            )
        } else if size.text > limits::TEXT_BYTES {
            format!(
                "expands to more than the limit of {} MiB of text",
                limits::TEXT_BYTES >> 20
            )
        } else {
            return Ok(self);
        };
        Err(Fault::at(self.span(), format!("this {excess}"))
            .hint("look for aliases or params that repeat one another"))
    }

    pub(super) fn data(&self) -> &Data {
        &self.0.data
    }

    pub fn span(&self) -> &Span {
        &self.0.span
    }

    /// The number of values in here, aliases written out.
    pub fn values(&self) -> usize {
        self.0.size.values
    }

    pub fn is_pending(&self) -> bool {
        self.0.pending
    }

    pub(super) fn is(&self, other: &Node) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn is_null(&self) -> bool {
        self.value().is_some_and(Value::is_null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.data(), Data::Map(_))
    }

    /// A scalar's value.
    pub fn value(&self) -> Option<&Value> {
        if let Data::Scalar(_, value) = self.data() {
            Some(value)
        } else {
            None
        }
    }

    /// A scalar's text, as written.
    pub fn text(&self) -> Option<&str> {
        if let Data::Scalar(text, _) = self.data() {
            Some(text)
        } else {
            None
        }
    }

    /// A scalar's text as written, also where it is an axis's label.
    pub(super) fn verbatim(&self) -> &str {
        self.0.verbatim.as_deref().unwrap_or(self.key())
    }

    /// The text of a map's key, which is always a scalar.
    pub fn key(&self) -> &str {
        self.text().unwrap_or_default()
    }

    pub fn items(&self) -> Option<&[Node]> {
        if let Data::List(items) = self.data() {
            Some(items)
        } else {
            None
        }
    }

    /// A list's items, or else the value alone.
    pub fn one_or_many(&self) -> &[Node] {
        self.items().unwrap_or(std::slice::from_ref(self))
    }

    /// A map's entries; an empty value has none. `what` names the value in the fault.
    pub fn entries(&self, what: &str) -> Result<&[(Node, Node)], Fault> {
        match self.data() {
            Data::Map(entries) => Ok(entries),
            Data::Scalar(_, Value::Null) => Ok(&[]),
            _ => Err(Fault::at(
                self.span(),
                format!("{what} must be a map, not {}", self.sort()),
            )
            .hint("write it as `key: value` pairs, with a space after each colon")),
        }
    }

    /// The entries of the map under `key`. If that is no map, it has none and the fault is recorded.
    pub(super) fn section(&self, key: &str, faults: &mut Faults) -> &[(Node, Node)] {
        let entries = self.get(key).map(|map| map.entries(&format!("`{key}`")));
        entries
            .and_then(|found| faults.keep(found))
            .unwrap_or_default()
    }

    /// The fault in using this list or map as the key at `span`.
    pub(super) fn not_a_key(&self, span: &Span) -> Fault {
        Fault::at(span, format!("a key cannot be {}", self.sort()))
    }

    /// A map's entries, and none for anything else.
    pub fn pairs(&self) -> &[(Node, Node)] {
        if let Data::Map(entries) = self.data() {
            entries
        } else {
            &[]
        }
    }

    /// The value of a map's key, unless it is absent or empty.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let found = self.pairs().iter().find(|(k, _)| k.key() == key);
        found
            .map(|(_, value)| value)
            .filter(|value| !value.is_null())
    }

    /// The map without these keys.
    pub fn without(&self, keys: &[&str]) -> Node {
        let kept = self
            .pairs()
            .iter()
            .filter(|(key, _)| !keys.contains(&key.key()));
        Self::map(self.span().clone(), kept.cloned().collect())
    }

    /// Reports each key of a map that is not among `known`.
    pub fn allow_keys(&self, known: &[&str], faults: &mut Faults) {
        for (key, _) in self
            .pairs()
            .iter()
            .filter(|(key, _)| !known.contains(&key.key()))
        {
            let hint = suggest::hint(key.key(), known.iter().copied());
            faults.push(Fault::at(key.span(), format!("unknown key `{}`", key.key())).hint(hint));
        }
    }

    /// The first step along a dotted place: the key or item, its value, and the rest of the place.
    fn step<'a>(&self, place: &'a str) -> Option<(&Node, &Node, &'a str)> {
        if let Some(items) = self.items() {
            let (index, rest) = place.split_once('.').unwrap_or((place, ""));
            return items
                .get(index.parse::<usize>().ok()?)
                .map(|item| (item, item, rest));
        }
        // Keys such as column names may hold dots, so the longest key that fits is taken.
        let rest_after = |key: &Node| match place.strip_prefix(key.key())? {
            "" => Some(""),
            rest => rest.strip_prefix('.'),
        };
        let fitting = self
            .pairs()
            .iter()
            .filter_map(|(key, value)| Some((key, value, rest_after(key)?)));
        fitting.min_by_key(|(.., rest)| rest.len())
    }

    /// The value at a dotted place, unless it is absent or empty.
    pub fn at(&self, place: &str) -> Option<&Node> {
        match self.step(place)? {
            (_, value, "") => Some(value).filter(|value| !value.is_null()),
            (_, value, rest) => value.at(rest),
        }
    }

    /// The value at a dotted place, or the nearest one above it that is written.
    pub fn select(&self, place: &str) -> &Node {
        self.step(place)
            .map_or(self, |(_, value, rest)| value.select(rest))
    }

    /// As [`Node::select`], but for an empty value or a map it is the key, which is where a reader looks.
    pub fn locate(&self, place: &str) -> &Node {
        match self.step(place) {
            Some((key, value, rest))
                if value.is_null() || value.is_map() && value.step(rest).is_none() =>
            {
                key
            }
            Some((_, value, rest)) => value.locate(rest),
            None => self,
        }
    }

    /// The shallowest key or value in here that passes the test, which is told whether it looks at a key.
    pub fn find(&self, test: impl Fn(&Node, bool) -> bool) -> Option<&Node> {
        let mut queue = std::collections::VecDeque::from([(self, false)]);
        while let Some((node, is_key)) = queue.pop_front() {
            if test(node, is_key) {
                return Some(node);
            }
            match node.data() {
                Data::Scalar(..) => {}
                Data::List(items) => queue.extend(items.iter().map(|item| (item, false))),
                Data::Map(entries) => {
                    queue.extend(entries.iter().flat_map(|(k, v)| [(k, true), (v, false)]))
                }
            }
        }
        None
    }

    /// Where the word at a byte of a scalar's text is written. Quotes, folds and indentation come between the two.
    pub fn span_of(&self, offset: usize) -> Option<Span> {
        let Span { document, bytes } = self.span();
        let (before, rest) = self.text()?.split_at_checked(offset)?;
        let mut written = document.text.get(bytes.start..)?.char_indices();
        let visible = before.chars().filter(|c| !c.is_whitespace());
        let mut start = 0;
        for wanted in visible.chain([rest.chars().next()?]) {
            start = bytes.start + written.find(|(_, c)| *c == wanted)?.0;
        }
        let word = rest.find(|c: char| !c.is_alphanumeric() && !"_:.".contains(c));
        let length = word.unwrap_or(rest.len()).max(1);
        (start < bytes.end).then(|| Span::new(document, start..start + length))
    }

    /// Visits every scalar value with the keys and positions that lead to it.
    pub fn walk<'a>(&'a self, path: &mut Vec<String>, visit: &mut impl FnMut(&[String], &'a Node)) {
        let mut enter = |step: String, child: &'a Node| {
            path.push(step);
            child.walk(path, visit);
            path.pop();
        };
        for (index, item) in self.items().unwrap_or_default().iter().enumerate() {
            enter(index.to_string(), item);
        }
        for (key, value) in self.pairs() {
            enter(key.key().to_owned(), value);
        }
        if self.text().is_some() {
            visit(path, self);
        }
    }

    /// Whether any scalar value in here passes the test.
    pub fn any(&self, test: &impl Fn(&Value) -> bool) -> bool {
        match self.data() {
            Data::Scalar(_, value) => test(value),
            Data::List(items) => items.iter().any(|item| item.any(test)),
            Data::Map(entries) => entries.iter().any(|(_, value)| value.any(test)),
        }
    }

    /// What sort of value this is, for messages.
    pub fn sort(&self) -> String {
        match self.data() {
            Data::Scalar(_, Value::Null) => "an empty value".to_owned(),
            Data::Scalar(text, Value::Text(_)) => format!("the text `{text}`"),
            Data::Scalar(text, _) => format!("`{text}`"),
            Data::List(_) => "a list".to_owned(),
            Data::Map(_) => "a map".to_owned(),
        }
    }

    /// YAML on one line that [`Node::parse_literal`] reads back to the same value.
    pub fn to_flow(&self) -> String {
        match self.data() {
            Data::Scalar(text, Value::Text(_)) => serde_json::Value::from(&**text).to_string(),
            Data::Scalar(text, Value::Null) if text.is_empty() => "null".to_owned(),
            Data::Scalar(text, _) => text.clone(),
            Data::List(items) => format!("[{}]", items.iter().map(Node::to_flow).join(", ")),
            Data::Map(entries) => {
                let pair = |(k, v): &(Node, Node)| format!("{}: {}", k.to_flow(), v.to_flow());
                format!("{{{}}}", entries.iter().map(pair).join(", "))
            }
        }
    }
}
