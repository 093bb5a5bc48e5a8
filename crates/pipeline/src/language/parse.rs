//! From text to a tree of [`Node`]s.
//!
//! The structure comes from `saphyr-parser`, which gives positions and lets the limits apply before an
//! alias is expanded. `serde_yaml` has neither, and types the scalars.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Tag};

use super::{Document, Fault, Faults, Node, Span, invisible, limits, yaml};
use effortlab_table::Value;

impl Node {
    /// Parses a document. Faults that leave a usable tree, such as a repeated key, go to `faults`.
    pub fn parse(document: &Arc<Document>, faults: &mut Faults) -> Result<Node, Fault> {
        Builder::new(document, true).build(faults)
    }

    /// Parses a document in which `$` is an ordinary character.
    pub fn parse_literal(document: &Arc<Document>) -> Result<Node, Faults> {
        let mut faults = Faults::default();
        let node = Builder::new(document, false).build(&mut faults)?;
        faults.or(node)
    }
}

/// A list or map that has not ended yet.
struct Open {
    start: usize,
    anchor: usize,
    is_map: bool,
    children: Vec<Node>,
}

struct Builder<'a> {
    document: &'a Arc<Document>,
    interpolates: bool,
    /// The byte offset of each character, as the parser counts characters. Empty for ASCII.
    offsets: Vec<usize>,
    anchors: HashMap<usize, Node>,
    open: Vec<Open>,
}

impl<'a> Builder<'a> {
    fn new(document: &'a Arc<Document>, interpolates: bool) -> Self {
        let text = &document.text;
        let offsets = match text.is_ascii() {
            true => Vec::new(),
            false => text.char_indices().map(|(offset, _)| offset).collect(),
        };
        Self {
            document,
            interpolates,
            offsets,
            anchors: HashMap::new(),
            open: Vec::new(),
        }
    }

    fn offset(&self, marker: Marker) -> usize {
        let end = self.document.text.len();
        match self.offsets.is_empty() {
            true => marker.index().min(end),
            false => self.offsets.get(marker.index()).copied().unwrap_or(end),
        }
    }

    fn build(mut self, faults: &mut Faults) -> Result<Node, Fault> {
        let mut root: Option<Node> = None;
        for step in Parser::new_from_str(&self.document.text) {
            let (event, place) = step.map_err(|error| self.syntax(&error))?;
            let span = Span::new(
                self.document,
                self.offset(place.start)..self.offset(place.end),
            );
            let is_map = matches!(event, Event::MappingStart(..));
            let (node, anchor) = match event {
                Event::Scalar(text, style, anchor, tag) => (
                    self.scalar(span, text.into_owned(), style, tag.as_deref())?,
                    anchor,
                ),
                Event::Alias(anchor) => match self.anchors.get(&anchor) {
                    Some(node) => (node.clone(), 0),
                    None => {
                        return Err(Fault::at(&span, "an alias cannot stand inside its anchor"));
                    }
                },
                Event::SequenceStart(anchor, tag) | Event::MappingStart(anchor, tag) => {
                    check_tag(&span, tag.as_deref())?;
                    if self.open.len() >= limits::NESTING {
                        let limit = limits::NESTING;
                        let message =
                            format!("this is nested deeper than the limit of {limit} levels");
                        return Err(Fault::at(&span, message));
                    }
                    let start = span.bytes.start;
                    self.open.push(Open {
                        start,
                        anchor,
                        is_map,
                        children: Vec::new(),
                    });
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => match self.open.pop() {
                    Some(open) => self.close(open, span.bytes.end, faults)?,
                    None => continue,
                },
                _ => continue,
            };
            if anchor != 0 {
                self.anchors.insert(anchor, node.clone());
            }
            match self.open.last_mut() {
                Some(open) => open.children.push(node),
                None if node.is_null() => {}
                None if root.is_none() => root = Some(node),
                None => {
                    return Err(Fault::at(node.span(), "a second YAML document starts here")
                        .hint("remove the `---` line above, or move this to its own file"));
                }
            }
        }
        Ok(root.unwrap_or_else(|| Node::literal(&Span::new(self.document, 0..0), Value::Null)))
    }

    fn scalar(
        &self,
        span: Span,
        text: String,
        style: ScalarStyle,
        tag: Option<&Tag>,
    ) -> Result<Node, Fault> {
        check_tag(&span, tag)?;
        let typed = style == ScalarStyle::Plain && tag.is_none_or(|tag| tag.suffix != "str");
        let value = if typed {
            yaml::scalar(&text)
        } else {
            Value::Text(text.clone())
        };
        if value.number().is_some_and(f64::is_nan) {
            return Err(Fault::at(&span, "no setting can be `.nan`").hint("give a number"));
        }
        let pending = self.interpolates && text.contains('$');
        Ok(Node::scalar(span, text, value, pending))
    }

    fn close(&self, open: Open, end: usize, faults: &mut Faults) -> Result<(Node, usize), Fault> {
        let span = Span::new(self.document, open.start..end);
        let node = if open.is_map {
            let entries: Vec<(Node, Node)> = open.children.into_iter().tuples().collect();
            if let Some((key, _)) = entries.iter().find(|(key, _)| key.text().is_none()) {
                return Err(key.not_a_key(key.span()));
            }
            Node::merged(span, entries, faults)
        } else {
            Node::list(span, open.children)
        };
        Ok((node.within_limits()?, open.anchor))
    }

    fn syntax(&self, error: &ScanError) -> Fault {
        let at = self.offset(*error.marker());
        let span = Span::new(self.document, at..at);
        if let Some(fault) = invisible_character(&span) {
            return fault;
        }
        let line = self
            .document
            .text
            .lines()
            .nth(span.position().0 - 1)
            .unwrap_or_default();
        let fault = Fault::at(&span, format!("this is not valid YAML: {}", error.info()));
        if line.contains('\t') {
            fault.hint("indent with spaces, not tabs")
        } else if error.info().contains("escape") {
            fault.hint("put a Windows path in single quotes, or write it with `/`")
        } else if line.contains("${") || line.contains("[$") {
            fault.hint("inside `{…}` or `[…]`, put quotes around a `$` value that has brackets")
        } else {
            fault.hint("check the indentation, quotes and brackets here and just above")
        }
    }
}

fn check_tag(span: &Span, tag: Option<&Tag>) -> Result<(), Fault> {
    match tag {
        Some(tag) if !tag.is_yaml_core_schema() => Err(Fault::at(
            span,
            format!("the tag `{tag}` means nothing here"),
        )
        .hint("put quotes around text that starts with `!`")),
        _ => Ok(()),
    }
}

/// The character behind a syntax error at `error`: one in the indentation, or after a `:` or `-`.
/// The parser notices only on the next line with content.
fn invisible_character(error: &Span) -> Option<Fault> {
    let text = &error.document.text;
    let line_end = text.get(error.bytes.start..)?.find('\n');
    let mut end = line_end.map_or(text.len(), |length| error.bytes.start + length) + 1;
    let lines = text[..end - 1].rsplit('\n').map(|line| {
        end -= line.len() + 1;
        (end, line)
    });
    let has_content = |line: &str| !matches!(line.trim_ascii().bytes().next(), None | Some(b'#'));
    let mut nearby = lines.filter(|(_, line)| has_content(line)).take(2);
    nearby.find_map(|(start, line)| {
        let (at, character) = line.char_indices().find(|&(at, character)| {
            invisible::name(character).is_some()
                && (line[..at].ends_with([':', '-']) || line[..at].trim_ascii().is_empty())
        })?;
        let bytes = start + at..start + at + character.len_utf8();
        let span = Span::new(&error.document, bytes);
        Some(Fault::at(
            &span,
            "this is not valid YAML: it needs a plain space here",
        ))
    })
}
