//! The dotted paths of replacements and vars, such as `spec.containers.[name=web].env.0.value`.

use regex::Regex;

use super::error::fail;
use super::limits::MAX_PATH_STEPS;
use super::{Error, Result, edit, pattern};
use yaml::{Node, Scalar, Style};

/// Splits at each separator that has no backslash before it. One at the very start is dropped.
pub fn split(path: &str, separator: char) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for part in path.strip_prefix(separator).unwrap_or(path).split(separator) {
        match parts.last_mut().filter(|last| last.ends_with('\\')) {
            Some(last) => {
                last.pop();
                last.push(separator);
                last.push_str(part);
            }
            None => parts.push(part.to_owned()),
        }
    }
    parts
}

/// Splits at dots, except inside brackets. `[a.b]` is the key `a.b`.
pub fn split_dotted(path: &str) -> Vec<String> {
    let mut parts = split(path, '.').into_iter();
    let mut result = Vec::new();
    while let Some(mut part) = parts.next() {
        if part.starts_with('[') && !part.ends_with(']') {
            while let Some(next) = (!part.ends_with(']')).then(|| parts.next()).flatten() {
                part.extend([".", &next]);
            }
            if !part.contains('=') {
                part = part.trim_matches(['[', ']']).to_owned();
            }
        }
        result.push(part);
    }
    result
}

pub enum Step {
    Key(String),
    Index(usize),
    /// `[field=value]`; with no field, the item itself is compared.
    Where {
        field: String,
        value: String,
        regex: Option<Regex>,
    },
    /// `*`
    Every,
}

pub fn steps(parts: Vec<String>) -> Result<Vec<Step>> {
    if parts.len() > MAX_PATH_STEPS {
        fail!("a field path has more than {MAX_PATH_STEPS} steps");
    }
    let step = |part: String| match part.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')) {
        Some(inner) => match inner.split_once('=') {
            Some((field, value)) => Ok(Step::Where { field: field.to_owned(), value: value.to_owned(), regex: None }),
            None => fail!("{part} must have the form [field=value]; write an index or a plain key without brackets"),
        },
        None if part == "*" => Ok(Step::Every),
        None => Ok(part.parse().map_or(Step::Key(part), Step::Index)),
    };
    parts.into_iter().map(step).collect()
}

/// Steps for [`find`], in which the value of a `[field=value]` is a regular expression.
pub fn target_steps(path: &str) -> Result<Vec<Step>> {
    let mut steps = steps(split_dotted(path))?;
    for step in &mut steps {
        if let Step::Where { value, regex, .. } = step
            && !pattern::is_simple(value)
        {
            *regex = Some(pattern::compile(value, value)?);
        }
    }
    Ok(steps)
}

impl Step {
    /// The position of the one entry or item that the step names exactly. `-` names a list's last item.
    fn position(&self, node: &Node) -> Option<usize> {
        match (self, node) {
            (Self::Key(key), Node::Map(map)) => map.position(key.trim()),
            (Self::Key(key), Node::List(list)) if key == "-" => list.items.len().checked_sub(1),
            (Self::Index(index), Node::List(list)) => Some(*index).filter(|index| *index < list.items.len()),
            (Self::Where { field, value, .. }, Node::List(list)) => {
                list.items.iter().position(|item| compared(item, field).is_some_and(|found| found.text() == value))
            }
            _ => None,
        }
    }
}

/// The positions of the entries and items on the way to a node. Adding to a map or a list leaves it valid.
pub type Address = Vec<usize>;

fn child(node: &Node, position: usize) -> Option<&Node> {
    node.items().get(position).or_else(|| Some(&node.entries().get(position)?.1))
}

pub fn at<'a>(root: &'a Node, address: &[usize]) -> Option<&'a Node> {
    address.iter().try_fold(root, |node, &position| child(node, position))
}

pub fn at_mut<'a>(root: &'a mut Node, address: &[usize]) -> Option<&'a mut Node> {
    address.iter().try_fold(root, |node, &position| match node {
        Node::List(list) => list.items.get_mut(position),
        other => Some(&mut other.as_map_mut()?.entries.get_mut(position)?.1),
    })
}

fn compared<'a>(item: &'a Node, field: &str) -> Option<&'a Node> {
    if field.is_empty() { Some(item) } else { item.get(field) }
}

/// Follows a path to one field as far as it leads. Gives the address, the node there and the steps that are left.
pub fn descend<'n, 's>(mut node: &'n Node, mut steps: &'s [Step]) -> (Address, &'n Node, &'s [Step]) {
    let mut address = Vec::with_capacity(steps.len());
    while let Some((step, rest)) = steps.split_first() {
        if !matches!(step, Step::Key(key) if key.trim().is_empty()) {
            let Some((position, next)) = step.position(node).and_then(|at| Some((at, child(node, at)?))) else { break };
            address.push(position);
            node = next;
        }
        steps = rest;
    }
    (address, node, steps)
}

/// The one field at a path.
pub fn lookup<'a>(root: &'a Node, steps: &[Step]) -> Option<(Address, &'a Node)> {
    let (address, node, rest) = descend(root, steps);
    rest.is_empty().then_some((address, node))
}

/// Every field that the path leads to. With `create`, a missing field is made, of that node's sort.
///
/// A field has no address if it is below `null`, or in a string reached past a wildcard. kustomize reports success
/// for what it sets there, and prints none of it.
pub fn find(root: &mut Node, steps: &[Step], create: Option<&Node>) -> Result<Vec<Option<Address>>> {
    let mut search = Search { create, address: Vec::with_capacity(steps.len()), found: Vec::new() };
    search.node(root, steps, false)?;
    Ok(search.found)
}

struct Search<'a> {
    create: Option<&'a Node>,
    address: Address,
    found: Vec<Option<Address>>,
}

impl Search<'_> {
    fn node(&mut self, node: &mut Node, steps: &[Step], lost: bool) -> Result<()> {
        let Some((step, rest)) = steps.split_first() else {
            self.found.push((!lost).then(|| self.address.clone()));
            return Ok(());
        };
        let (create, lost) = (self.create, lost || node.as_scalar().is_some());
        let blank = || match (rest.first(), create) {
            (Some(Step::Index(_) | Step::Where { .. }), _) | (None, Some(Node::List(_))) => Node::empty_list(),
            (None, Some(Node::Scalar(_))) => Scalar::untyped("").into(),
            _ => Node::empty_map(),
        };
        let mut enter = |position, child: &mut Node, rest| {
            self.address.push(position);
            self.node(child, rest, lost)?;
            self.address.pop();
            Ok(())
        };
        if create.is_some() && node.is_null() && node.text().is_empty() {
            match step {
                Step::Key(key) => fail!("the field above {key} is empty; remove it, or make it `{{}}`"),
                Step::Every => {}
                _ => fail!("a list on the way is empty; remove it, or make it `[]`"),
            }
        }
        let (mut lost_map, mut lost_items) = Default::default();
        if let Step::Key(key) = step {
            let mut held = node.as_scalar().and_then(|scalar| yaml::parse_first(scalar.text.as_bytes(), 1).ok()?);
            let map = edit::map_mut(held.as_mut().unwrap_or(node))?.unwrap_or(&mut lost_map);
            if create.is_some() {
                map.get_or_insert(key, blank);
            }
            return map.position(key).map_or(Ok(()), |position| enter(position, &mut map.entries[position].1, rest));
        }
        let items = edit::items_mut(node)?.unwrap_or(&mut lost_items);
        match step {
            Step::Index(index) => {
                if *index == items.len() && create.is_some() {
                    items.push(blank());
                }
                let count = items.len();
                let beyond = || Error::new(format!("index {index} is past the end of a list of {count}"));
                enter(*index, items.get_mut(*index).ok_or_else(beyond)?, rest)
            }
            Step::Where { field, value, regex } => {
                let fits =
                    |item: &Node| compared(item, field).is_some_and(|node| contains(node, value, regex.as_ref()));
                if create.is_some() && !items.iter().any(fits) {
                    let value = Node::from(Scalar::untyped(value.as_str()));
                    items.push(if field.is_empty() {
                        value
                    } else {
                        Node::from_iter([(Scalar::untyped(field.as_str()), value)])
                    });
                }
                let rest = if field.is_empty() { &[] } else { rest };
                let mut fitting = items.iter_mut().enumerate().filter(|(_, item)| fits(item));
                fitting.try_for_each(|(position, item)| enter(position, item, rest))
            }
            _ => items.iter_mut().enumerate().try_for_each(|(position, item)| enter(position, item, rest)),
        }
    }
}

/// The pattern is looked for anywhere in the node's YAML text, quotes included.
fn contains(node: &Node, simple: &str, regex: Option<&Regex>) -> bool {
    let source;
    let text = match node {
        Node::Scalar(scalar) if scalar.style == Style::Plain => scalar.text.as_str(),
        other => {
            source = other.to_source();
            source.trim()
        }
    };
    match regex {
        Some(regex) => regex.is_match(text),
        None if !simple.contains('.') => text.contains(simple),
        None => text.char_indices().any(|(start, _)| pattern::strip_simple(simple, &text[start..]).is_some()),
    }
}
