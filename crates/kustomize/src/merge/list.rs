//! Merging a list by the keys of its items.
//!
//! The patch's items come first, in its order, and then the object's. Lists whose items all have their one key take
//! a single pass. For the others, which kustomize treats in surprising ways, each of its searches is repeated.

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::schema::Schema;
use super::{DIRECTIVE, Merger, Outcome, Side};
use crate::Result;
use crate::error::fail;
use yaml::Node;

pub struct Lists<'m, 'a> {
    pub merger: &'m mut Merger<'a>,
    /// Of an item.
    pub schema: Option<Schema<'a>>,
    /// The list came from the patch.
    pub itself: bool,
}

/// The text of each key of an item; empty where the item lacks it.
type Values = Vec<CompactString>;

/// An item's value for a key. With no key, the item is its own.
fn value_of<'n>(item: &'n Node, key: &str) -> Option<&'n str> {
    if key.is_empty() { item.as_scalar().map(|scalar| scalar.text.as_str()) } else { item.get(key).map(Node::text) }
}

fn stated<'n>(item: &'n Node, key: &str) -> &'n str {
    let field = if key.is_empty() { Some(item) } else { item.get(key) };
    field.filter(|field| !field.is_null()).map_or("", Node::text)
}

/// The items with one value of the key.
#[derive(Default)]
struct Slot {
    first: Option<Node>,
    /// The object's last, if it has several.
    repeat: Option<Node>,
    patch: Option<Node>,
}

enum Merged {
    Deleted,
    IntoOld,
    New(Node),
}

impl Lists<'_, '_> {
    pub fn merge(&mut self, old: Vec<Node>, patch: Vec<Node>, keys: &[&str]) -> Result<Vec<Node>> {
        let keys = if keys.is_empty() { &[""] } else { keys };
        let all = || old.iter().chain(&patch);
        if all().all(|item| !stated(item, keys[0]).is_empty() && keys[1..].iter().all(|key| item.get(key).is_none())) {
            return self.regular(old, patch, keys[0]);
        }
        self.merger.budget.spend((old.len() + patch.len()).pow(2) * 16)?;
        self.irregular(old, patch, keys)
    }

    fn regular(&mut self, old: Vec<Node>, patch: Vec<Node>, key: &str) -> Result<Vec<Node>> {
        let mut slots: Vec<Slot> = Vec::with_capacity(old.len() + patch.len());
        let mut places: HashMap<CompactString, usize> = HashMap::default();
        let patched = patch.len();
        for (position, item) in patch.into_iter().chain(old).enumerate() {
            let place = *places.entry(stated(&item, key).into()).or_insert(slots.len());
            if place == slots.len() {
                slots.push(Slot::default());
            }
            match &mut slots[place] {
                slot if position < patched => _ = slot.patch.get_or_insert(item),
                Slot { first: first @ None, .. } => *first = Some(item),
                slot => slot.repeat = Some(item),
            }
        }
        let mut merged = Vec::with_capacity(slots.len());
        for Slot { mut first, repeat, patch } in slots {
            match self.item(first.as_mut(), patch)? {
                Merged::Deleted => {}
                Merged::IntoOld => merged.extend(repeat.or(first)),
                Merged::New(new) => merged.push(repeat.or(first).unwrap_or(new)),
            }
        }
        Ok(merged)
    }

    fn item(&mut self, old: Option<&mut Node>, patch: Option<Node>) -> Result<Merged> {
        let replaces = |patch: &Node| patch.as_scalar().is_some() || patch.text_at(DIRECTIVE) == "replace";
        let survives = |outcome, item: &Node| outcome == Outcome::Keep && !item.is_empty();
        Ok(match (old, patch) {
            (Some(old), patch) if !patch.as_ref().is_some_and(replaces) => {
                let side = patch.map_or(if self.itself { Side::Itself } else { Side::Absent }, Side::Given);
                if survives(self.merger.node(old, side, self.schema)?, old) { Merged::IntoOld } else { Merged::Deleted }
            }
            // kustomize lets the old item overwrite this one again, so `$patch: replace` on an item does nothing.
            (_, Some(mut new)) => {
                if survives(self.merger.added(&mut new, self.schema)?, &new) {
                    Merged::New(new)
                } else {
                    Merged::Deleted
                }
            }
            (_, None) => Merged::Deleted,
        })
    }

    fn irregular(&mut self, old: Vec<Node>, patch: Vec<Node>, keys: &[&str]) -> Result<Vec<Node>> {
        let wanted = distinct_values(patch.iter().chain(&old), keys);
        let used = keys_where(keys.len(), |key| wanted.iter().any(|values| !values[key].is_empty()));
        let used_keys: Vec<&str> = used.iter().map(|&key| keys[key]).collect();
        let mut kept: Vec<usize> = (0..old.len()).collect();
        let patched: Vec<usize> = (old.len()..old.len() + patch.len()).collect();
        let mut pool = Pool { nodes: old.into_iter().chain(patch).collect(), keys: &used_keys };
        let mut merged = Vec::new();
        for values in &wanted {
            let values: Values = used.iter().map(|&key| values[key].clone()).collect();
            let (old, from_patch) = (pool.find(&kept, &values), pool.find(&patched, &values));
            let patch = from_patch.map(|position| pool.nodes[position].clone());
            // A directive is carried out once, even if the item is met again under another set of values.
            if let Some(map) = from_patch.and_then(|position| pool.nodes[position].as_map_mut()) {
                map.remove(DIRECTIVE);
            }
            match self.item(old.map(|position| &mut pool.nodes[position]), patch)? {
                Merged::Deleted => pool.set(&mut kept, &values, None)?,
                Merged::IntoOld => pool.set(&mut merged, &values, old)?,
                Merged::New(new) => {
                    pool.nodes.push(new);
                    pool.set(&mut merged, &values, Some(pool.nodes.len() - 1))?;
                }
            }
        }
        for position in kept {
            pool.carry_over(&mut merged, position)?;
        }
        Ok(merged.into_iter().map(|position| pool.nodes[position].clone()).collect())
    }
}

/// The keys that pass the test, or all if none does.
fn keys_where(count: usize, test: impl Fn(usize) -> bool) -> Vec<usize> {
    let any = (0..count).any(&test);
    (0..count).filter(|&key| !any || test(key)).collect()
}

/// The distinct values of the items. Two that differ only in what one of them leaves out both become the fuller one.
fn distinct_values<'n>(items: impl Iterator<Item = &'n Node>, keys: &[&str]) -> Vec<Values> {
    let mut seen = HashSet::default();
    let values = items.map(|item| keys.iter().map(|key| stated(item, key).into()).collect::<Values>());
    let mut all: Vec<Values> = values.filter(|values| seen.insert(values.clone())).collect();
    for first in 0..if keys.len() > 1 { all.len() } else { 0 } {
        let own = all[first].clone();
        for second in 0..all.len() {
            let pairs = || own.iter().zip(&all[second]);
            if pairs().any(|(a, b)| a == b) && pairs().all(|(a, b)| a == b || a.is_empty() || b.is_empty()) {
                let fuller: Values = pairs().map(|(a, b)| if a.is_empty() { b } else { a }.clone()).collect();
                (all[first], all[second]) = (fuller.clone(), fuller);
            }
        }
    }
    all
}

/// Every item of both lists. The lists themselves are positions in it, as one item can be in two of them.
struct Pool<'k> {
    nodes: Vec<Node>,
    keys: &'k [&'k str],
}

impl Pool<'_> {
    /// The first item with these values. Keys without a value are ignored, unless none has one.
    fn find(&self, list: &[usize], values: &Values) -> Option<usize> {
        let given = keys_where(values.len(), |key| !values[key].is_empty());
        let fits = |item: &Node| given.iter().all(|&key| value_of(item, self.keys[key]) == Some(&values[key]));
        list.iter().copied().find(|&position| fits(&self.nodes[position]))
    }

    /// Puts `new` in place of each item with these values, or at the end; without `new`, removes them. An empty value
    /// matches every item that has the key, and with no values at all the list is emptied.
    fn set(&self, list: &mut Vec<usize>, values: &[CompactString], new: Option<usize>) -> Result<()> {
        let keyed = !self.keys[0].is_empty();
        let mut found = false;
        for position in std::mem::take(list) {
            let item = &self.nodes[position];
            if item.is_null() || item.as_map().is_some() && item.is_empty() || values.is_empty() {
                continue;
            }
            if keyed != item.as_map().is_some() && (!keyed || values[0].is_empty()) {
                fail!("an item is {}, which this list cannot be merged with", item.describe());
            }
            let fits = |(key, value): (&&str, &CompactString)| {
                value_of(item, key).is_some_and(|actual| actual == value || keyed && value.is_empty())
            };
            let matches = self.keys.iter().zip(values).all(fits);
            found |= matches;
            list.extend(if matches { new } else { Some(position) });
        }
        list.extend(new.filter(|&new| !found && !self.nodes[new].is_null()));
        Ok(())
    }

    /// Moves one of the object's items to the merged list.
    fn carry_over(&self, merged: &mut Vec<usize>, position: usize) -> Result<()> {
        let item = &self.nodes[position];
        if !self.keys[0].is_empty() && item.as_map().is_none() && !item.is_null() {
            fail!("an item is {}, where a map with `{}` belongs", item.describe(), self.keys[0]);
        }
        let mut values = Values::new();
        for key in self.keys {
            match value_of(item, key) {
                Some(value) => values.push(value.into()),
                None => merged.push(position),
            }
        }
        if self.keys.len() > 1 {
            self.set(merged, &values, None)?;
        }
        self.set(merged, &values, Some(position))
    }
}
