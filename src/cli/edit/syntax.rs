//! A YAML text with the place of each node in it.

use std::ops::Range;

use serde_json::{Map, Value};

use crate::cli::{Error, Result};
use yaml::events::{Event, Events};
use yaml::{Style, Tag};

const BOM: &str = "\u{feff}";

/// The first document of a file.
#[derive(Clone)]
pub struct Document {
    /// Without a byte order mark, and ending in a line break, so that every line can be treated alike.
    pub text: String,
    /// What the file holds, with aliases expanded. An empty one holds an empty map.
    pub value: Value,
    pub root: Option<Node>,
    saved: Habits,
}

/// How the file was saved.
#[derive(Clone, Copy)]
struct Habits {
    bom: bool,
    line_break: &'static str,
    final_break: bool,
}

#[derive(Clone)]
pub struct Node {
    /// With its anchor and tag, and without trailing comments. That of an omitted value is empty.
    pub span: Range<usize>,
    pub shape: Shape,
}

#[derive(Clone)]
pub enum Shape {
    Scalar(Style),
    Alias,
    List(Collection),
    Map(Collection),
}

#[derive(Clone)]
pub struct Collection {
    pub flow: bool,
    pub children: Vec<Child>,
}

/// An entry of a map or an item of a list.
#[derive(Clone)]
pub struct Child {
    pub key: Option<String>,
    /// Where its key or dash starts.
    pub start: usize,
    /// Just after its colon or dash.
    pub head_end: usize,
    pub node: Node,
}

impl Node {
    pub fn quote(&self) -> Style {
        match self.shape {
            Shape::Scalar(style) => style,
            _ => Style::Plain,
        }
    }

    pub fn block_items(&self) -> Option<&[Child]> {
        match &self.shape {
            Shape::List(Collection { flow: false, children }) => Some(children),
            _ => None,
        }
    }
}

impl Document {
    pub fn parse(file: &str) -> Result<Self> {
        let body = file.strip_prefix(BOM).unwrap_or(file);
        let saved = Habits {
            bom: body.len() < file.len(),
            line_break: if body.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r')) { "\r\n" } else { "\n" },
            final_break: body.is_empty() || body.ends_with('\n'),
        };
        Self::read(format!("{body}{}", if saved.final_break { "" } else { saved.line_break }), saved)
    }

    fn read(text: String, saved: Habits) -> Result<Self> {
        let mut document = Self { text, value: Map::new().into(), root: None, saved };
        // This also bounds the nesting, over which `Reader` recurses.
        if let Some(node) = yaml::parse_first(document.as_saved().as_bytes(), 1)?.filter(|node| !node.is_null()) {
            document.value = value_of(&node);
        }
        document.root = Reader { text: &document.text, events: Events::new(document.text.as_bytes()) }
            .node()?
            .ok()
            .map(|(node, _)| node);
        Ok(document)
    }

    pub fn as_saved(&self) -> String {
        let unbroken = self.text.strip_suffix(self.saved.line_break).filter(|_| !self.saved.final_break);
        format!("{}{}", if self.saved.bom { BOM } else { "" }, unbroken.unwrap_or(&self.text))
    }

    /// The document with each range replaced, unless the ranges overlap or the result is not YAML.
    pub fn spliced(&self, mut splices: Vec<(Range<usize>, String)>, final_break: bool) -> Option<Self> {
        splices.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut text, mut done) = (String::new(), 0);
        for (range, new) in splices {
            text += self.text.get(done..range.start)?;
            text += &new.replace('\n', self.saved.line_break);
            done = range.end;
        }
        text += self.text.get(done..)?;
        Self::read(text, Habits { final_break: final_break || self.saved.final_break, ..self.saved }).ok()
    }

    pub fn field(&self, key: &str) -> Option<&Child> {
        self.fields().iter().rfind(|child| child.key.as_deref() == Some(key))
    }

    fn fields(&self) -> &[Child] {
        match self.root.as_ref().map(|root| &root.shape) {
            Some(Shape::Map(map)) => &map.children,
            _ => &[],
        }
    }

    /// How far this file indents a list below its key.
    pub fn list_indent(&self) -> usize {
        let indent = |field: &Child| {
            Some(self.column(field.node.block_items()?.first()?.start).saturating_sub(self.column(field.start)))
        };
        self.fields().iter().find_map(indent).unwrap_or(0)
    }

    pub fn slice(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }

    pub fn line_start(&self, at: usize) -> usize {
        self.slice(0..at).rfind('\n').map_or(0, |line_break| line_break + 1)
    }

    /// The start of the next line.
    pub fn line_end(&self, at: usize) -> usize {
        self.slice(at..self.text.len()).find('\n').map_or(self.text.len(), |line_break| at + line_break + 1)
    }

    pub fn column(&self, at: usize) -> usize {
        at - self.line_start(at)
    }

    pub fn opens_line(&self, at: usize) -> bool {
        self.slice(self.line_start(at)..at).trim().is_empty()
    }

    /// The start of the line of `at`, or of the comment lines right above it unless they head the file.
    pub fn comment_start(&self, at: usize) -> usize {
        let start = self.line_start(at);
        let above =
            self.slice(0..start).split_inclusive('\n').rev().take_while(|line| line.trim_start().starts_with('#'));
        Some(start - above.map(str::len).sum::<usize>()).filter(|comment| *comment > 0).unwrap_or(start)
    }

    /// The line after a child, and after the comments that are indented as part of it.
    pub fn block_end(&self, child: &Child) -> usize {
        let column = self.column(child.start);
        self.skip_lines(child, |line| {
            line.trim_start().starts_with('#') && line.len() - line.trim_start().len() > column
        })
    }

    /// The line after the last field of the document, and after all comments that follow it.
    pub fn content_end(&self, last: &Child) -> usize {
        let end = self.skip_lines(last, |line| !line.starts_with("---") && !line.starts_with("..."));
        self.line_end(self.slice(0..end).trim_end().len())
    }

    fn skip_lines(&self, child: &Child, skips: impl Fn(&str) -> bool) -> usize {
        let end = self.line_end(child.node.span.end);
        end + self
            .slice(end..self.text.len())
            .split_inclusive('\n')
            .take_while(|line| skips(line))
            .map(str::len)
            .sum::<usize>()
    }
}

/// As in a kustomization, a date is a string and the last of two equal keys counts.
fn value_of(node: &yaml::Node) -> Value {
    match node {
        yaml::Node::Map(map) => {
            map.entries.iter().map(|(key, value)| (key.text.to_string(), value_of(value))).collect()
        }
        yaml::Node::List(list) => list.items.iter().map(value_of).collect(),
        yaml::Node::Scalar(scalar) => match (scalar.tag, node.to_json()) {
            (Tag::Null | Tag::Bool | Tag::Int | Tag::Float, Ok(typed)) => typed,
            _ => scalar.text.as_str().into(),
        },
    }
}

struct Reader<'a> {
    text: &'a str,
    events: Events<'a>,
}

impl Reader<'_> {
    /// The next node and, if it is a scalar, its text; or else the offset at which the enclosing collection ends.
    fn node(&mut self) -> Result<Result<(Node, String), usize>> {
        let (event, _) =
            self.events.read().map_err(|fault| Error::new(format!("line {}: {}", fault.line + 1, fault.problem)))?;
        let (mut shape, text) = match event {
            Event::Start => return self.node(),
            Event::Close | Event::DocumentEnd | Event::StreamEnd => return Ok(Err(self.events.range().end)),
            Event::Scalar { text, style, .. } => (Shape::Scalar(style), String::from_utf8_lossy(text).into_owned()),
            Event::Alias(_) => (Shape::Alias, String::new()),
            Event::Open { map: true, flow, .. } => {
                (Shape::Map(Collection { flow, children: Vec::new() }), String::new())
            }
            Event::Open { map: false, flow, .. } => {
                (Shape::List(Collection { flow, children: Vec::new() }), String::new())
            }
        };
        let mut span = self.events.range();
        match &mut shape {
            Shape::Map(map) => span.end = self.children(map, span.start, true)?,
            Shape::List(list) => span.end = self.children(list, span.start, false)?,
            // A block scalar takes the blank lines after it.
            _ => span.end = span.start + self.text.get(span.clone()).unwrap_or_default().trim_end().len(),
        }
        Ok(Ok((Node { span, shape }, text)))
    }

    /// Reads to the end of a collection, and gives that offset.
    fn children(&mut self, collection: &mut Collection, mut end: usize, keyed: bool) -> Result<usize> {
        loop {
            let (node, text) = match self.node()? {
                Ok(found) => found,
                Err(bracket) => return Ok(if collection.flow { bracket } else { end }),
            };
            let child = if keyed {
                let Ok((value, _)) = self.node()? else { return Ok(end) };
                Child {
                    key: Some(text),
                    start: node.span.start,
                    head_end: self.indicator(b':', node.span.end) + 1,
                    node: value,
                }
            } else {
                let start = if collection.flow { node.span.start } else { self.indicator(b'-', end) };
                Child { key: None, start, head_end: start + usize::from(!collection.flow), node }
            };
            end = child.node.span.end;
            collection.children.push(child);
        }
    }

    /// The first `mark` from `from` on that is in neither a comment nor an anchor.
    fn indicator(&self, mark: u8, from: usize) -> usize {
        let mut skipping_until: &[u8] = &[];
        let found = self.text.bytes().skip(from).position(|byte| {
            match byte {
                _ if skipping_until.contains(&byte) => skipping_until = &[],
                _ if !skipping_until.is_empty() => {}
                b'#' => skipping_until = b"\n",
                b'&' | b'!' => skipping_until = b" \n",
                _ => return byte == mark,
            }
            false
        });
        from + found.unwrap_or(0)
    }
}
