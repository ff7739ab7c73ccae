//! Field specs: the tables that say which fields of which kinds a transformer touches, and the walk that finds them.

mod config;
mod crds;
mod defaults;

use std::sync::Arc;

use compact_str::CompactString;

pub use config::{Config, Table};
pub use crds::from_crds;

use super::Result;
use super::decode::{Decoded, Fields, Record};
use super::error::fail;
use super::identity::{Gvk, Id};
use super::limits::MAX_PATH_STEPS;
use super::path;
use yaml::{Node, Scalar, Tag};

#[derive(Clone, Debug)]
pub struct FieldSpec {
    pub gvk: Gvk,
    /// Steps joined by `/`. Lists are passed through without one; `name[]` is a list that is never created.
    pub path: CompactString,
    pub create: bool,
    steps: Arc<[CompactString]>,
}

pub type Specs = Arc<[FieldSpec]>;
pub type Found<'a> = &'a mut dyn FnMut(&mut Node) -> Result<()>;

/// What a transformer makes of a missing field, where the spec allows it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Create {
    Nothing,
    Map,
    Scalar,
}

impl FieldSpec {
    pub fn new(gvk: Gvk, path: &str, create: bool) -> Self {
        let steps = path::split(path, '/').iter().map(|step| step.trim().into()).collect();
        Self { gvk, path: path.into(), create, steps }
    }

    /// For every kind, created if missing.
    pub fn everywhere(path: &str) -> Self {
        Self::new(Gvk::default(), path, true)
    }

    /// Calls `found` on each field of the object that the path leads to. The caller checks the kind.
    pub fn visit(&self, object: &mut Node, create: Create, found: Found) -> Result<()> {
        let create = if self.create { create } else { Create::Nothing };
        walk(object, &self.steps, create, found).map_err(|error| error.about(&self.path))
    }
}

/// The specs for an object's kind.
pub fn applying<'a>(specs: &'a [FieldSpec], id: &Id) -> Vec<&'a FieldSpec> {
    specs.iter().filter(|spec| spec.gvk.selects(id)).collect()
}

fn walk(node: &mut Node, steps: &[CompactString], create: Create, found: Found) -> Result<()> {
    let Some((step, rest)) = steps.split_first() else { return found(node) };
    let map = match node {
        Node::Map(map) => map,
        Node::List(list) => return list.items.iter_mut().try_for_each(|item| walk(item, steps, create, found)),
        Node::Scalar(Scalar { tag: Tag::Null, .. }) => return Ok(()),
        Node::Scalar(_) => fail!("expected a map or a list above {step}, found a single value"),
    };
    let list_name = step.strip_suffix("[]");
    let name = list_name.unwrap_or(step);
    if name.is_empty() {
        fail!("the path has an empty step");
    }
    if matches!(name, "*" | "-") || name.starts_with('[') && name.ends_with(']') || name.parse::<i64>().is_ok() {
        fail!("a field spec cannot pick items with {name}; leave that step out, and it goes through every item");
    }
    let creates = create != Create::Nothing && list_name.is_none();
    let child =
        if creates { Some(map.get_or_insert(name, || Scalar::new("", Tag::Null).into())) } else { map.get_mut(name) };
    let Some(child) = child else { return Ok(()) };
    match child {
        Node::Scalar(null @ Scalar { tag: Tag::Null, .. })
            if creates && rest.is_empty() && create == Create::Scalar =>
        {
            null.tag = Tag::Str;
        }
        _ if child.is_null() && creates => *child = Node::empty_map(),
        _ if child.is_null() && list_name.is_some() => *child = Node::empty_list(),
        _ => {}
    }
    walk(child, rest, create, found)
}

impl Record for FieldSpec {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        let spec = Self::new(Gvk::read(fields)?, &fields.get::<String>("path")?, fields.get("create")?);
        if spec.steps.len() > MAX_PATH_STEPS {
            return Err(yaml::Error::new(fields.node.line(), format!("the path has more than {MAX_PATH_STEPS} steps")));
        }
        Ok(spec)
    }
}

/// `specs` and those of `more` that it lacks.
///
/// As in kustomize, a new spec is dropped if there is one with its path for any of the kinds that it selects. So one
/// for a single kind can keep out one for all kinds.
pub fn merge(specs: &[FieldSpec], more: &[FieldSpec]) -> Result<Vec<FieldSpec>> {
    const MAX_SPECS: usize = 5000;
    let mut merged = specs.to_vec();
    for new in more {
        match merged.iter().find(|old| old.path == new.path && new.gvk.selects(&old.gvk.id())) {
            Some(old) if old.create != new.create => {
                fail!("two field specs for {} disagree on `create`; set it to {}", new.path, new.create)
            }
            Some(_) => {}
            None if merged.len() >= MAX_SPECS => fail!("a transformer has more than {MAX_SPECS} field specs"),
            None => merged.push(new.clone()),
        }
    }
    Ok(merged)
}
