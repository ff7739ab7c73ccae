//! The lines of a manifest's numbers and booleans, to point at the one that should have been a string.

use std::hash::{DefaultHasher, Hash, Hasher};

use kustomize::Object;
use yaml::{Node, Tag};

/// A hash of each field's place, with its line. The files themselves are not kept.
#[derive(Clone, Debug, Default)]
pub struct FieldLines(Box<[(u32, u32)]>);

impl FieldLines {
    /// Empty unless the object comes from one file, as it is written there.
    pub fn of(object: &Object) -> Self {
        let (origin, mut lines) = (object.origin(), Vec::new());
        if matches!(object.node(), Node::Map(map) if map.line == origin.source.line) && origin.patches.is_empty() {
            collect(object.node(), &mut Vec::new(), "", 0, &mut lines);
        }
        Self(lines.into())
    }

    /// The line of a field that is spelt as in `spec.containers[name="app"].env[name="PORT"].value`, if only one fits.
    pub fn find(&self, field: &str) -> Option<u32> {
        let names: String = field.split('[').map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)).collect();
        let item = field.rsplit_once("[name=\"").and_then(|(_, rest)| rest.split('"').next()).unwrap_or("");
        let place = place(&[&names], item);
        let mut found = self.0.iter().filter(|(other, _)| *other == place).map(|(_, line)| *line);
        found.next().filter(|first| found.all(|line| line == *first))
    }
}

/// `item` is the name of the nearest list item that has one, and `line` that of the nearest key.
fn collect<'a>(node: &'a Node, names: &mut Vec<&'a str>, item: &str, line: u32, lines: &mut Vec<(u32, u32)>) {
    match node {
        Node::Scalar(scalar) if line > 0 && matches!(scalar.tag, Tag::Int | Tag::Float | Tag::Bool) => {
            lines.push((place(names, item), line));
        }
        Node::Scalar(_) => {}
        Node::List(list) => {
            for node in &list.items {
                let name = Some(node.text_at("name")).filter(|name| !name.is_empty());
                collect(node, names, name.unwrap_or(item), line, lines);
            }
        }
        Node::Map(map) => {
            for (key, node) in &map.entries {
                names.push(&key.text);
                collect(node, names, item, key.line, lines);
                names.pop();
            }
        }
    }
}

/// A name can have dots, which the API server writes as it does those between names.
fn place(names: &[&str], item: &str) -> u32 {
    let mut hasher = DefaultHasher::new();
    names.iter().flat_map(|name| name.split('.')).chain([item]).for_each(|part| part.hash(&mut hasher));
    hasher.finish() as u32
}
