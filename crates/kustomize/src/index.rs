//! Narrows a search to the objects that may match, so that a build with a patch for each object stays linear.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use compact_str::CompactString;

use super::resource::Resource;
use yaml::Node;

/// Something by which objects can be looked up: a text, and for some facets a second one.
#[derive(Clone, Copy, Debug)]
pub enum Facet {
    /// With the scope.
    Name,
    /// The name, read backwards.
    NameEnding,
    /// The name from each of its characters on, cut to [`PART`] bytes.
    NamePart,
    Kind,
    Scope,
    /// The key, with the value.
    Label,
    Annotation,
}

const FACETS: [Facet; 7] =
    [Facet::Name, Facet::NameEnding, Facet::NamePart, Facet::Kind, Facet::Scope, Facet::Label, Facet::Annotation];

/// The most that a text holds without an allocation.
const PART: usize = 24;

/// The start of `text`, as [`Facet::NamePart`] knows it.
fn part(text: &str) -> CompactString {
    text[..text.floor_char_boundary(PART)].into()
}

#[derive(Clone, Debug)]
pub enum Key {
    Start(CompactString),
    Whole(CompactString),
    Pair(CompactString, CompactString),
}

/// Every wanted object has one of the keys.
#[derive(Clone, Debug)]
pub struct Clue {
    pub facet: Facet,
    pub keys: Vec<Key>,
}

impl Clue {
    pub fn name(name: &str, scope: Option<&str>) -> Self {
        let key = scope.map_or_else(|| Key::Whole(name.into()), |scope| Key::Pair(name.into(), scope.into()));
        Self { facet: Facet::Name, keys: vec![key] }
    }

    /// For names that hold `text`: one clue for each stretch of it, since any may be the rare one.
    pub fn within_name(text: &str) -> impl Iterator<Item = Self> {
        let last = text.len().saturating_sub(PART);
        let starts = (0..last).step_by(PART).take(16).chain([last]).map(|start| text.ceil_char_boundary(start));
        starts.map(|start| Self { facet: Facet::NamePart, keys: vec![Key::Start(part(&text[start..]))] })
    }
}

/// The two texts, and the object's position.
type Entry = (CompactString, CompactString, usize);

/// Holds all that an object has ever been, so what it gives must be checked. Each facet is built on first use.
#[derive(Default)]
pub struct Index([OnceCell<BTreeSet<Entry>>; FACETS.len()]);

impl Facet {
    fn describe(self, resource: &Resource, position: usize, entries: &mut impl Extend<Entry>) {
        let mut add = |first: CompactString, second: &str| entries.extend([(first, second.into(), position)]);
        let current = resource.id();
        let ids = || resource.history.up_to(current);
        match self {
            Self::Name => {
                ids().for_each(|id| add(id.name.into(), id.scope));
                let first = resource.history.first(current);
                // A patch's target may mix the first id with the current one, and a replacement's goes by the
                // namespace as it is written.
                let mixed =
                    [(first.name, current.scope), (current.name, first.scope), (current.name, current.namespace)];
                let new = |pair: &(&str, &str)| {
                    !pair.1.is_empty() && ![(first.name, first.scope), (current.name, current.scope)].contains(pair)
                };
                mixed.into_iter().filter(new).for_each(|(name, scope)| add(name.into(), scope));
            }
            Self::NameEnding => ids().for_each(|id| add(id.name.chars().rev().collect(), "")),
            Self::NamePart => {
                let parts = ids().flat_map(|id| id.name.char_indices().map(move |(start, _)| part(&id.name[start..])));
                // After a refusal of memory the build fails, whatever is found.
                parts.take_while(|_| memory::reserve(0).is_ok()).for_each(|part| add(part, ""));
            }
            Self::Kind => ids().for_each(|id| add(id.kind.into(), "")),
            Self::Scope => ids().map(|id| id.scope).chain([current.namespace]).for_each(|scope| add(scope.into(), "")),
            Self::Label | Self::Annotation => {
                let map = resource.metadata(if matches!(self, Self::Label) { "labels" } else { "annotations" });
                map.map_or(&[][..], Node::entries).iter().for_each(|(key, value)| add(key.text.clone(), value.text()));
            }
        }
    }
}

impl Index {
    /// Takes note of a new or changed object.
    pub fn note(&mut self, resource: &Resource, position: usize) {
        for facet in FACETS {
            if let Some(entries) = self.0[facet as usize].get_mut() {
                facet.describe(resource, position, entries);
            }
        }
    }

    /// The positions in `all`, in order, that the narrowest clue leaves. This takes no longer for a wide clue beside it.
    pub fn search(&self, all: &[Resource], clues: &[Clue]) -> Vec<usize> {
        if clues.is_empty() {
            return (0..all.len()).collect();
        }
        let mut runs: Vec<_> = clues.iter().map(|clue| (self.positions(all, clue), Vec::new())).collect();
        loop {
            for (positions, found) in &mut runs {
                let Some(position) = positions.next() else {
                    found.sort_unstable();
                    found.dedup();
                    return std::mem::take(found);
                };
                found.push(position);
            }
        }
    }

    fn positions(&self, all: &[Resource], Clue { facet, keys }: &Clue) -> impl Iterator<Item = usize> {
        let entries = self.0[*facet as usize].get_or_init(|| {
            let mut entries = Vec::with_capacity(all.len());
            all.iter().enumerate().for_each(|(position, resource)| facet.describe(resource, position, &mut entries));
            // The tree is built from the list, beside it.
            entries.truncate(if memory::reserve(2 * size_of_val(&entries[..])).is_ok() { usize::MAX } else { 0 });
            entries.into_iter().collect()
        });
        keys.iter().flat_map(|key| {
            let first = match key {
                Key::Start(text) | Key::Whole(text) => (text.clone(), "".into(), 0),
                Key::Pair(text, second) => (text.clone(), second.clone(), 0),
            };
            let fits = move |entry: &&Entry| match key {
                Key::Start(start) => entry.0.starts_with(start.as_str()),
                Key::Whole(text) => entry.0 == text,
                Key::Pair(text, second) => entry.0 == text && entry.1 == second,
            };
            entries.range(first..).take_while(fits).map(|entry| entry.2)
        })
    }
}
