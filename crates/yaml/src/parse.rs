//! Text to tree. Anchors and `<<` are expanded here, within limits.

use std::borrow::Cow;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::events::{Event, Events, Fault};
use super::faults::{explain, repair};
use super::{Error, List, MAX_DEPTH, Map, Node, Scalar, Style, Tag, quick, typing};

/// Memory that the copies made for anchors and aliases may take in one document.
const MAX_ALIAS_BYTES: usize = 32 << 20;
/// Keys and values in one call.
const MAX_NODES: usize = 4_000_000;
/// Text that may be read again after repairs.
const MAX_REPAIR_BYTES: usize = 32 << 20;

/// Every document of a stream. An empty document is null.
pub fn parse(bytes: &[u8]) -> Result<Vec<Node>, Error> {
    documents(bytes, Rules::at(1), usize::MAX)
}

/// The first document, if there is one, of text that starts on line `first_line` of its file.
pub fn parse_first(bytes: &[u8], first_line: u32) -> Result<Option<Node>, Error> {
    first(bytes, Rules::at(first_line))
}

/// Likewise for configuration, which kustomize reads with go-yaml v2. There a key that `<<` brings wins over
/// one above it, and loses to one below.
pub fn parse_config(bytes: &[u8]) -> Result<Option<Node>, Error> {
    first(bytes, Rules { merges_in_place: true, ..Rules::at(1) })
}

fn first(bytes: &[u8], rules: Rules) -> Result<Option<Node>, Error> {
    // Text this short cannot have too many nodes.
    if bytes.len() < 2 * MAX_NODES
        && let Some(node) = quick::read(bytes, rules.first_line)
    {
        return Ok(Some(node));
    }
    Ok(documents(bytes, rules, 1)?.pop())
}

/// Text that is exactly one node, needing no repair.
pub(super) fn parse_one(bytes: &[u8], first_line: u32) -> Option<Node> {
    let [node] = Builder::new(Rules::at(first_line)).run(bytes, usize::MAX).ok()?.try_into().ok()?;
    Some(node)
}

/// What a string would be if it were YAML. This is asked of many strings, so aliases get little room.
pub(super) fn parse_string(text: &str) -> Option<Node> {
    let mut documents = Builder::new(Rules { alias_bytes: 4096, ..Rules::at(1) }).run(text.as_bytes(), 1).ok()?;
    Some(documents.pop().unwrap_or_else(Node::null))
}

#[derive(Clone, Copy, Default)]
struct Rules {
    first_line: u32,
    /// The room that is left for anchors and aliases.
    alias_bytes: usize,
    merges_in_place: bool,
}

impl Rules {
    fn at(first_line: u32) -> Self {
        Self { first_line, alias_bytes: MAX_ALIAS_BYTES, merges_in_place: false }
    }
}

fn documents(bytes: &[u8], rules: Rules, wanted: usize) -> Result<Vec<Node>, Error> {
    with_repairs(bytes, rules, wanted).map(|(documents, _)| documents)
}

/// The text as libyaml can read its first document, if that is valid and within the limits.
pub(super) fn repaired(bytes: &[u8]) -> Option<Cow<'_, [u8]>> {
    with_repairs(bytes, Rules::at(1), 1).ok().map(|(_, text)| text)
}

fn with_repairs(bytes: &[u8], rules: Rules, wanted: usize) -> Result<(Vec<Node>, Cow<'_, [u8]>), Error> {
    // libyaml skips the mark without counting it in its offsets, which repairs rely on.
    let mut text = Cow::Borrowed(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes));
    let mut reread = 0;
    loop {
        let fault = match Builder::new(rules).run(&text, wanted) {
            Ok(documents) => return Ok((documents, text)),
            Err(Failure::Limit(error)) => return Err(error),
            Err(Failure::Syntax(fault)) => fault,
        };
        reread += text.len();
        if reread > MAX_REPAIR_BYTES || repair(text.to_mut(), &fault).is_none() {
            return Err(explain(&text, &fault, rules.first_line));
        }
    }
}

enum Failure {
    Syntax(Fault),
    Limit(Error),
}

/// A map or list whose end has not come yet.
struct Open {
    map: bool,
    flow: bool,
    line: u32,
    anchor: Option<Vec<u8>>,
    /// Where its children start in `Builder::nodes`.
    start: usize,
}

#[derive(Default)]
struct Builder {
    rules: Rules,
    open: Vec<Open>,
    /// The children of all open collections, so that each is allocated once, at its final size.
    nodes: Vec<Node>,
    anchors: HashMap<Vec<u8>, Node>,
}

impl Builder {
    fn new(rules: Rules) -> Self {
        Self { rules, nodes: Vec::with_capacity(64), ..Self::default() }
    }

    fn run(mut self, text: &[u8], wanted: usize) -> Result<Vec<Node>, Failure> {
        reserve(2 * text.len(), self.rules.first_line).map_err(Failure::Limit)?;
        let mut events = Events::new(text);
        for _ in 0..MAX_NODES {
            let (event, line) = events.read().map_err(Failure::Syntax)?;
            let line = self.rules.first_line.saturating_add(line as u32);
            // libyaml gathers a scalar in a buffer that doubles, and one scalar can be all of the text.
            reserve(2 * text.len(), line).map_err(Failure::Limit)?;
            match event {
                Event::StreamEnd => return Ok(self.nodes),
                Event::DocumentEnd if self.nodes.len() >= wanted => return Ok(self.nodes),
                event => self.accept(event, line).map_err(Failure::Limit)?,
            }
        }
        let message = format!("the YAML has more than {MAX_NODES} keys and values; split it");
        Err(Failure::Limit(Error::new(self.rules.first_line, message)))
    }

    fn accept(&mut self, event: Event, line: u32) -> Result<(), Error> {
        match event {
            Event::Scalar { text, style, tag, anchor } => {
                let text = CompactString::from_utf8(text).unwrap_or_else(|_| CompactString::from_utf8_lossy(text));
                let mut scalar = scalar(text, style, line);
                if let Some(tag) = tag.filter(|tag| *tag != b"!") {
                    apply_tag(&mut scalar, tag);
                }
                self.push(scalar.into(), anchor)
            }
            Event::Alias(name) => {
                let unknown = "an alias (`*`) has no anchor (`&`) before it; quote a value that starts with `*`";
                let node = self.anchors.get(name).ok_or_else(|| Error::new(line, unknown))?;
                self.check_depth(node.depth(), line)?;
                charge(&mut self.rules.alias_bytes, node, line)?;
                self.nodes.push(node.clone());
                Ok(())
            }
            Event::Open { map, flow, anchor, .. } => {
                self.open.push(Open { map, flow, line, anchor: anchor.map(<[u8]>::to_vec), start: self.nodes.len() });
                self.check_depth(0, line)
            }
            Event::Close => {
                let Some(Open { map, flow, line, anchor, start }) = self.open.pop() else { return Ok(()) };
                reserve(size_of_val(&self.nodes[start..]), line)?;
                let children = self.nodes.drain(start..);
                let node = if map {
                    Node::Map(Map { entries: entries(children, self.rules)?, flow, line })
                } else {
                    Node::List(List { items: children.collect(), flow, line })
                };
                self.push(node, anchor.as_deref())
            }
            Event::Start | Event::DocumentEnd | Event::StreamEnd => Ok(()),
        }
    }

    fn push(&mut self, node: Node, anchor: Option<&[u8]>) -> Result<(), Error> {
        if let Some(name) = anchor {
            charge(&mut self.rules.alias_bytes, &node, node.line())?;
            self.anchors.insert(name.to_vec(), node.clone());
        }
        self.nodes.push(node);
        Ok(())
    }

    fn check_depth(&self, more: usize, line: u32) -> Result<(), Error> {
        if self.open.len() + more > MAX_DEPTH {
            return Err(Error::new(line, format!("maps and lists nest more than {MAX_DEPTH} deep")));
        }
        Ok(())
    }
}

fn charge(room: &mut usize, node: &Node, line: u32) -> Result<(), Error> {
    let full = || Error::new(line, format!("anchors and aliases expand to more than {} MiB", MAX_ALIAS_BYTES >> 20));
    let weight = node.weight();
    *room = room.checked_sub(weight).ok_or_else(full)?;
    reserve(weight, line)
}

fn reserve(bytes: usize, line: u32) -> Result<(), Error> {
    memory::reserve(bytes).map_err(|shortage| Error::new(line, shortage.to_string()))
}

/// A scalar without an explicit tag.
pub(super) fn scalar(text: CompactString, style: Style, line: u32) -> Scalar {
    let tag = match style {
        Style::Plain if text == "<<" => Tag::Merge,
        Style::Plain => typing::resolve(&text).tag(),
        _ => Tag::Str,
    };
    Scalar { text, tag, style, line, link: 0 }
}

fn apply_tag(scalar: &mut Scalar, tag: &[u8]) {
    scalar.tag = match tag.strip_prefix(b"tag:yaml.org,2002:") {
        Some(b"str") => Tag::Str,
        Some(b"null") => Tag::Null,
        Some(b"bool") => Tag::Bool,
        Some(b"int") => Tag::Int,
        Some(b"float") => Tag::Float,
        Some(b"timestamp") => Tag::Timestamp,
        Some(b"binary") => Tag::Binary,
        Some(b"merge") => Tag::Merge,
        _ => Tag::Other,
    };
    // An explicit type wins over quotes.
    let typed = matches!(scalar.tag, Tag::Null | Tag::Bool | Tag::Int | Tag::Float | Tag::Timestamp);
    if typed || scalar.style == Style::Plain {
        scalar.style = Style::Tagged;
    }
}

fn entries(mut children: impl ExactSizeIterator<Item = Node>, rules: Rules) -> Result<Vec<(Scalar, Node)>, Error> {
    let mut entries = Vec::with_capacity(children.len() / 2);
    let (mut merged, mut spliced) = (None, false);
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match key {
            Node::Scalar(key) if key.tag != Tag::Merge => entries.push((key, value)),
            Node::Scalar(_) if rules.merges_in_place => {
                entries.extend(sources(value)?.into_iter().rev().flatten());
                spliced = true;
            }
            Node::Scalar(key) if merged.is_some() => return Err(Error::new(key.line, "`<<` appears twice in one map")),
            Node::Scalar(_) => merged = Some(value),
            other => {
                let message = format!("a key is {}; quote a value that starts with `{{{{`", other.describe());
                return Err(Error::new(other.line(), message));
            }
        }
    }
    if spliced {
        let mut map = Map { entries, ..Map::default() };
        map.sort_keeping_last();
        return Ok(map.entries);
    }
    if let Some(merged) = merged {
        // Keys that are already there win, so an earlier source beats a later one.
        let mut seen: HashSet<CompactString> = entries.iter().map(|(key, _)| key.text.clone()).collect();
        entries.extend(sources(merged)?.into_iter().flatten().filter(|(key, _)| seen.insert(key.text.clone())));
    }
    Ok(entries)
}

/// The entries of each map that a `<<` names.
fn sources(merged: Node) -> Result<Vec<Vec<(Scalar, Node)>>, Error> {
    let entries = |source| match source {
        Node::Map(map) => Ok(map.entries),
        other => Err(Error::new(other.line(), "`<<` takes a map or a list of maps")),
    };
    match merged {
        Node::List(list) => list.items.into_iter().map(entries).collect(),
        source => Ok(vec![entries(source)?]),
    }
}
