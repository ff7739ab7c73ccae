//! Reads an `index.yaml`, in YAML or JSON, as a stream, and keeps only the few fields that lead to archives.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use yaml::events::{Event, Events};

use crate::source::Error;
use crate::source::allowance::Allowance;

const VALUE_LIMIT: u64 = 4 << 20;
/// What the kept nodes may weigh. An index of 100,000 versions has about that much.
const WEIGHT_LIMIT: u64 = 64 << 20;
/// The memory of a node, besides its text.
const NODE_WEIGHT: u64 = 48;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone)]
pub enum Node {
    Text(Rc<str>),
    List(Rc<[Node]>),
    /// An earlier pair wins over a later one with the same key.
    Map(Rc<[(Rc<str>, Node)]>),
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn items(&self) -> &[Node] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn pairs(&self) -> &[(Rc<str>, Node)] {
        if let Self::Map(pairs) = self { pairs } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.pairs().iter().find(|(name, _)| **name == *key).map(|(_, value)| value)
    }
}

/// What a node is to the index, which decides how much of it is kept.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Index,
    Charts,
    /// One version of a chart, or the list of them.
    Release,
    Wanted,
    Unwanted,
}

impl Role {
    fn of_value(self, key: &str) -> Self {
        match (self, key) {
            (_, "<<") => self,
            (Self::Index, "entries") => Self::Charts,
            (Self::Charts, _) => Self::Release,
            (Self::Index, "apiVersion") | (Self::Release, "version" | "urls" | "digest") | (Self::Wanted, _) => {
                Self::Wanted
            }
            _ => Self::Unwanted,
        }
    }
}

/// The outline of the index that `open` gives from its start, once or twice.
pub fn read<R: Read>(mut open: impl FnMut() -> io::Result<R>) -> Result<Node, Error> {
    let allowance = Allowance::new("a value in index.yaml", VALUE_LIMIT);
    let mut input = BufReader::new(allowance.meter(open().map_err(unreadable)?));
    if input.fill_buf().map_err(unreadable)?.starts_with(BYTE_ORDER_MARK) {
        input.consume(BYTE_ORDER_MARK.len());
    }
    // JSON has escapes that YAML's parser refuses, while YAML too may start with a brace.
    if input.fill_buf().map_err(unreadable)?.trim_ascii_start().starts_with(b"{") {
        let mut scales = Scales { allowance: &allowance, weight: 0 };
        let mut parser = serde_json::Deserializer::from_reader(input);
        if let Ok(Some(index)) = (Json { scales: &mut scales, role: Role::Index }).deserialize(&mut parser) {
            return Ok(index);
        }
    }
    allowance.renew();
    let mut input = allowance.meter(open().map_err(unreadable)?);
    let scales = Scales { allowance: &allowance, weight: 0 };
    Yaml { events: Events::from_reader(&mut input), scales, anchors: HashMap::new() }.document()
}

/// Keeps the memory of a reading within the limits.
struct Scales<'a> {
    allowance: &'a Allowance,
    weight: u64,
}

impl Scales<'_> {
    fn add(&mut self, weight: u64) -> Result<(), Error> {
        self.weight += weight;
        if self.weight > WEIGHT_LIMIT {
            Err(Error::too_large("the list of versions in index.yaml", WEIGHT_LIMIT))
        } else {
            Ok(())
        }
    }

    /// The node that `make` gives, unless it is unwanted.
    fn keep(&mut self, role: Role, make: impl FnOnce() -> Node) -> Result<Option<Node>, Error> {
        self.allowance.renew();
        if role == Role::Unwanted {
            return Ok(None);
        }
        let node = make();
        self.add(NODE_WEIGHT + node.text().map_or(0, str::len) as u64)?;
        Ok(Some(node))
    }
}

struct Yaml<'a> {
    events: Events<'a>,
    scales: Scales<'a>,
    /// Each with its weight, which every alias adds again. That bounds what aliases of aliases can expand to.
    anchors: HashMap<Vec<u8>, (Node, u64)>,
}

enum Item {
    Node(Option<Node>),
    /// The end of the list or map around it, or of the document.
    End,
}

impl Yaml<'_> {
    fn document(&mut self) -> Result<Node, Error> {
        match self.item(Role::Index, 0)? {
            Item::Node(Some(index)) => Ok(index),
            _ => Err(Error::invalid("index.yaml is empty")),
        }
    }

    fn item(&mut self, role: Role, depth: usize) -> Result<Item, Error> {
        let before = self.scales.weight;
        // An alias may put an anchored node anywhere, so all of it is kept.
        let role_with = |anchor: Option<&[u8]>| if anchor.is_some() { Role::Wanted } else { role };
        let (node, anchor) = loop {
            let (event, line) = match self.events.read() {
                Ok(read) => read,
                Err(fault) => {
                    let syntax = || malformed(fault.line, &fault.problem);
                    return Err(self.events.take_read_error().map_or_else(syntax, unreadable));
                }
            };
            match event {
                Event::Start => {}
                Event::Close | Event::DocumentEnd | Event::StreamEnd => return Ok(Item::End),
                Event::Alias(name) => {
                    let (node, weight) =
                        self.anchors.get(name).ok_or_else(|| malformed(line, "an alias has no anchor"))?;
                    self.scales.add(if role == Role::Unwanted { 0 } else { *weight })?;
                    break (self.scales.keep(role, || node.clone())?, None);
                }
                Event::Scalar { text, anchor, .. } => {
                    let make = || Node::Text(String::from_utf8_lossy(text).into());
                    break (self.scales.keep(role_with(anchor), make)?, anchor.map(Vec::from));
                }
                Event::Open { .. } if depth >= yaml::MAX_DEPTH => return Err(malformed(line, "it nests too deeply")),
                Event::Open { map, anchor, .. } => {
                    let role = role_with(anchor);
                    let anchor = anchor.map(Vec::from);
                    break (
                        if map && role != Role::Unwanted { self.map(role, depth)? } else { self.list(role, depth)? },
                        anchor,
                    );
                }
            }
        };
        if let (Some(node), Some(anchor)) = (&node, anchor) {
            self.scales.add(NODE_WEIGHT + anchor.len() as u64)?;
            self.anchors.insert(anchor, (node.clone(), self.scales.weight - before));
        }
        Ok(Item::Node(node.filter(|_| role != Role::Unwanted)))
    }

    fn list(&mut self, role: Role, depth: usize) -> Result<Option<Node>, Error> {
        let mut items = Vec::new();
        while let Item::Node(item) = self.item(role, depth + 1)? {
            items.extend(item);
        }
        self.scales.keep(role, || Node::List(items.into()))
    }

    fn map(&mut self, role: Role, depth: usize) -> Result<Option<Node>, Error> {
        let mut pairs = Vec::new();
        let mut merged = Vec::new();
        loop {
            let before = self.scales.weight;
            let anchors = self.anchors.len();
            let Item::Node(key) = self.item(Role::Wanted, depth + 1)? else { break };
            let key = if let Some(Node::Text(key)) = key { key } else { Rc::default() };
            let role = role.of_value(&key);
            if role == Role::Unwanted && self.anchors.len() == anchors {
                self.scales.weight = before;
            }
            match self.item(role, depth + 1)? {
                Item::Node(Some(value)) if &*key == "<<" => {
                    merged.extend(value.items().iter().chain([&value]).flat_map(Node::pairs).cloned());
                }
                Item::Node(Some(value)) => pairs.push((key, value)),
                _ => {}
            }
        }
        self.scales.keep(role, || Node::Map(pairs.into_iter().chain(merged).collect()))
    }
}

/// A JSON value that is about to be read. serde_json bounds the depth.
struct Json<'a, 'b> {
    scales: &'a mut Scales<'b>,
    role: Role,
}

impl Json<'_, '_> {
    fn keep<E: de::Error>(self, make: impl FnOnce() -> Node) -> Result<Option<Node>, E> {
        self.scales.keep(self.role, make).map_err(E::custom)
    }

    fn number<E: de::Error>(self, number: impl ToString) -> Result<Option<Node>, E> {
        self.keep(|| Node::Text(number.to_string().into()))
    }
}

impl<'de> DeserializeSeed<'de> for Json<'_, '_> {
    type Value = Option<Node>;

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<Self::Value, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Json<'_, '_> {
    type Value = Option<Node>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        self.number(number)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        self.number(number)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        self.number(number)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        self.keep(|| Node::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(Json { scales: self.scales, role: self.role })? {
            items.extend(item);
        }
        self.keep(|| Node::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut pairs = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            if let Some(value) = map.next_value_seed(Json { scales: self.scales, role: self.role.of_value(&key) })? {
                self.scales.add(NODE_WEIGHT + key.len() as u64).map_err(de::Error::custom)?;
                pairs.push((key.into(), value));
            }
        }
        self.keep(|| Node::Map(pairs.into()))
    }
}

fn malformed(line: usize, problem: &str) -> Error {
    Error::invalid(format!("index.yaml is malformed at line {}: {problem}; check the repository's URL", line + 1))
}

fn unreadable(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|cause| Error::invalid(format!("index.yaml cannot be read: {cause}")))
}
