//! Strategic merge, as kustomize's YAML library does it, which is not as the API server does.
//!
//! The walk covers the whole object, not just what the patch mentions, and has effects of its own there: a field
//! with no value is dropped, and items of a merged list that share a key collapse.

mod built_in;
mod list;
mod schema;

pub use schema::{Hints, Schemas};

use self::list::Lists;
use self::schema::Schema;
use super::Result;
use super::edit::{self, Links};
use super::error::fail;
use super::limits::Budget;
use yaml::{Map, Node, Scalar};

const DIRECTIVE: &str = "$patch";

type Entry = (Scalar, Node);

/// The patch's side of a merge.
enum Side {
    Absent,
    Given(Node),
    /// The node came from the patch. It is merged with itself, which carries out its directives and drops its nulls.
    Itself,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Keep,
    Remove,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

pub struct Merger<'a> {
    schemas: &'a Schemas,
    /// Of the object and of the patch.
    hints: [Option<&'a Hints>; 2],
    budget: &'a mut Budget,
    links: Links,
}

impl<'a> Merger<'a> {
    pub fn new(schemas: &'a Schemas, hints: [Option<&'a Hints>; 2], budget: &'a mut Budget) -> Self {
        Self { schemas, hints, budget, links: Links::default() }
    }

    /// Leaves null if the patch deletes the object.
    pub fn apply(mut self, object: &mut Node, patch: Node) -> Result<()> {
        match self.node(object, Side::Given(patch), None)? {
            Outcome::Keep => self.links.settle(object),
            Outcome::Remove => *object = Node::null(),
        }
        Ok(())
    }

    fn node(&mut self, node: &mut Node, side: Side, schema: Option<Schema<'a>>) -> Result<Outcome> {
        let patch = match side {
            Side::Given(patch) => patch,
            Side::Itself if node.is_null() => return Ok(Outcome::Remove),
            Side::Absent if node.is_null() && node.text().is_empty() => return Ok(Outcome::Remove),
            side => return self.collection(node, side, schema),
        };
        match (&mut *node, patch) {
            (_, patch) if patch.is_null() => Ok(Outcome::Remove),
            (Node::Scalar(old), Node::Scalar(new)) => {
                self.links.overwrite(old, new);
                Ok(Outcome::Keep)
            }
            (old, patch) if old.is_null() => {
                *node = patch;
                set_flow(node, false);
                self.added(node, schema)
            }
            (old, patch) if std::mem::discriminant(&*old) != std::mem::discriminant(&patch) => {
                fail!("the patch has {} where the object has {}", patch.describe(), old.describe())
            }
            (old, patch) => {
                let flow = is_flow(if old.is_empty() { &patch } else { old });
                let outcome = self.collection(node, Side::Given(patch), schema);
                set_flow(node, flow);
                outcome
            }
        }
    }

    /// A node that the patch brings and the object lacked. A list's own directive has no effect here.
    fn added(&mut self, node: &mut Node, schema: Option<Schema<'a>>) -> Result<Outcome> {
        match (&mut *node, schema.and_then(Schema::merge_keys)) {
            (Node::List(list), Some(keys)) => {
                // The items move to a new list, which has no brackets.
                list.flow = false;
                self.items(&mut list.items, Side::Itself, &keys, schema)?;
                Ok(Outcome::Keep)
            }
            _ => self.node(node, Side::Itself, schema),
        }
    }

    /// A given side is the same sort of node.
    fn collection(&mut self, node: &mut Node, mut side: Side, schema: Option<Schema<'a>>) -> Result<Outcome> {
        let keys = match node {
            Node::Scalar(scalar) => {
                self.links.update(scalar, edit::quote_if_needed);
                return Ok(Outcome::Keep);
            }
            Node::List(_) => schema.and_then(Schema::merge_keys),
            Node::Map(_) => None,
        };
        if node.as_list().is_some() && keys.is_none() {
            if let Side::Given(patch) = side {
                *node = patch;
            }
            return Ok(Outcome::Keep);
        }
        let patch = if let Side::Given(patch) = &side { Some(patch) } else { None };
        let schema =
            schema.or_else(|| [Some(&*node), patch].into_iter().flatten().find_map(|node| self.schemas.of(node)));
        let directive = match &mut side {
            Side::Absent => Directive::Merge,
            Side::Given(patch) => take_directive(patch)?,
            Side::Itself => take_directive(node)?,
        };
        match (directive, &mut side) {
            (Directive::Delete, _) => return Ok(Outcome::Remove),
            (Directive::Replace, Side::Given(patch)) => (*node, side) = (patch.take(), Side::Itself),
            _ => {}
        }
        match node {
            Node::Map(map) => self.map(map, side, schema)?,
            Node::List(list) => self.items(&mut list.items, side, &keys.unwrap_or_default(), schema)?,
            Node::Scalar(_) => {}
        }
        Ok(Outcome::Keep)
    }

    fn items(&mut self, items: &mut Vec<Node>, side: Side, keys: &[&str], schema: Option<Schema<'a>>) -> Result<()> {
        let itself = matches!(side, Side::Itself);
        let patch = if let Side::Given(Node::List(patch)) = side { patch.items } else { Vec::new() };
        let schema = schema.and_then(|schema| schema.items(self.schemas));
        *items = Lists { merger: self, schema, itself }.merge(std::mem::take(items), patch, keys)?;
        Ok(())
    }

    fn map(&mut self, map: &mut Map, side: Side, schema: Option<Schema<'a>>) -> Result<()> {
        let itself = matches!(side, Side::Itself);
        let patch = if let Side::Given(Node::Map(patch)) = side { patch.entries } else { Vec::new() };
        if map.entries.iter().chain(&patch).any(|(key, _)| key.text.is_empty()) {
            fail!("a map with an empty key cannot be merged");
        }
        let mut removed = Vec::new();
        for (position, patched) in pair_up(map, patch) {
            let Some(position) = position else {
                let Some((key, mut value)) = patched else { continue };
                let schema = self.field(schema, [None, Some(&key)], &value);
                if self.added(&mut value, schema).map_err(|error| error.about(&key.text))? == Outcome::Keep {
                    map.push(Scalar::untyped(key.text).styled(key.style), value);
                }
                continue;
            };
            let (key, old) = &mut map.entries[position];
            let (schema, side) = match patched {
                Some((new_key, new)) => (self.field(schema, [Some(key), Some(&new_key)], &new), Side::Given(new)),
                None => (self.field(schema, [Some(key), None], old), if itself { Side::Itself } else { Side::Absent }),
            };
            if self.node(old, side, schema).map_err(|error| error.about(&key.text))? == Outcome::Remove {
                removed.push(position);
            }
        }
        remove_positions(&mut map.entries, removed);
        Ok(())
    }

    /// `keys` are the field's key in the object and in the patch.
    fn field(&self, parent: Option<Schema<'a>>, keys: [Option<&Scalar>; 2], value: &Node) -> Option<Schema<'a>> {
        if matches!(value, Node::Scalar(_)) {
            return None;
        }
        let hinted = self.hints.iter().zip(keys).find_map(|(hints, key)| (*hints)?.on_line(key?.line, self.schemas));
        hinted.or_else(|| parent?.field(&keys[0].or(keys[1])?.text, self.schemas))
    }
}

/// The position of each of the map's entries with the patch's entry for that key, and the patch's other entries.
///
/// Where there is a patch, keys go in order, which decides what becomes of linked labels. The first of a repeated key
/// counts.
fn pair_up(map: &Map, mut patch: Vec<Entry>) -> impl Iterator<Item = (Option<usize>, Option<Entry>)> + use<> {
    let untouched = 0..if patch.is_empty() { map.entries.len() } else { 0 };
    let mut positions: Vec<usize> = (untouched.end..map.entries.len()).collect();
    positions.sort_by_key(|&position| &map.entries[position].0.text);
    patch.sort_by(|a, b| a.0.text.cmp(&b.0.text));
    patch.dedup_by(|a, b| a.0.text == b.0.text);
    let (mut pairs, mut patch) = (Vec::with_capacity(positions.len() + patch.len()), patch.into_iter().peekable());
    for position in positions {
        let key = &map.entries[position].0.text;
        while let Some(new) = patch.next_if(|(name, _)| name.text < *key) {
            pairs.push((None, Some(new)));
        }
        pairs.push((Some(position), patch.next_if(|(name, _)| name.text == *key)));
    }
    pairs.extend(patch.map(|new| (None, Some(new))));
    untouched.map(|position| (Some(position), None)).chain(pairs)
}

fn remove_positions<T>(entries: &mut Vec<T>, mut positions: Vec<usize>) {
    if positions.is_empty() {
        return;
    }
    positions.sort_unstable();
    let mut all = 0..;
    entries.retain(|_| all.next().is_none_or(|position| positions.binary_search(&position).is_err()));
}

fn is_flow(node: &Node) -> bool {
    node.as_map().is_some_and(|map| map.flow) || node.as_list().is_some_and(|list| list.flow)
}

fn set_flow(node: &mut Node, flow: bool) {
    match node {
        Node::Map(map) => map.flow = flow,
        Node::List(list) => list.flow = flow,
        Node::Scalar(_) => {}
    }
}

/// Reads and removes a map's `$patch`, or a list's item that has no other key.
fn take_directive(patch: &mut Node) -> Result<Directive> {
    let word = match patch {
        Node::Map(map) => map.remove(DIRECTIVE),
        Node::List(list) => {
            let first = list.items.iter().find(|item| item.get(DIRECTIVE).is_some());
            let word = first.filter(|item| item.entries().len() == 1).and_then(|item| item.get(DIRECTIVE)).cloned();
            if let Some(word) = &word {
                list.items.retain(|item| !item.is_empty() && item.text_at(DIRECTIVE) != word.text());
            }
            word
        }
        Node::Scalar(_) => None,
    };
    match word.as_ref().map(Node::text) {
        None | Some("merge") => Ok(Directive::Merge),
        Some("replace") => Ok(Directive::Replace),
        Some("delete") => Ok(Directive::Delete),
        Some(_) => fail!("{DIRECTIVE} must be merge, replace or delete"),
    }
}
