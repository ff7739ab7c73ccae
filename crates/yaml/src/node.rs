//! The tree's types.

use compact_str::CompactString;

use super::typing;

#[derive(Clone, Debug)]
pub enum Node {
    Scalar(Scalar),
    List(List),
    Map(Map),
}

#[derive(Clone, Debug)]
pub struct Scalar {
    pub text: CompactString,
    pub tag: Tag,
    pub style: Style,
    pub line: u32,
    /// Scalars of one document with the same link, other than 0, stand for one value.
    pub link: u16,
}

/// A scalar's type, by the rules of go-yaml v3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// Decided from the text and the style when the scalar is printed.
    Untyped,
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    Str,
    Binary,
    Merge,
    /// A string because of a tag that YAML does not know, as in `!own 5`.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Single,
    Double,
    Literal,
    Folded,
    /// With an explicit tag, as in `!!str 5`. A value that takes this style over keeps its type wherever it stands.
    Tagged,
}

#[derive(Clone, Debug, Default)]
pub struct List {
    pub items: Vec<Node>,
    /// Written as `[a, b]`.
    pub flow: bool,
    pub line: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Map {
    /// In the order of the file. A repeated key is kept, and refused on printing.
    pub entries: Vec<(Scalar, Node)>,
    /// Written as `{a: b}`.
    pub flow: bool,
    pub line: u32,
}

impl Scalar {
    pub fn new(text: impl Into<CompactString>, tag: Tag) -> Self {
        Self { text: text.into(), tag, style: Style::Plain, line: 0, link: 0 }
    }

    /// A string, whatever the text looks like.
    pub fn string(text: impl Into<CompactString>) -> Self {
        Self::new(text, Tag::Str)
    }

    /// Typed from its text, as if it had been read without quotes.
    pub fn plain(text: impl Into<CompactString>) -> Self {
        let text = text.into();
        let tag = typing::resolve(&text).tag();
        Self::new(text, tag)
    }

    pub fn untyped(text: impl Into<CompactString>) -> Self {
        Self::new(text, Tag::Untyped)
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }
}

impl Map {
    // Inlined, so that a key known in advance is compared without a call.
    #[inline(always)]
    pub fn position(&self, key: &str) -> Option<usize> {
        if self.entries.len() > 64 {
            return self.position_among_many(key);
        }
        self.entries.iter().position(|(name, _)| name.text == key)
    }

    /// A large map is often sorted, as generated data is. Otherwise its keys tend to differ only at their ends.
    #[cold]
    fn position_among_many(&self, key: &str) -> Option<usize> {
        let sorted = self.entries.binary_search_by(|(name, _)| name.text.as_str().cmp(key));
        let fits = |name: &str| name.as_bytes().last() == key.as_bytes().last() && name == key;
        sorted.ok().or_else(|| self.entries.iter().position(|(name, _)| fits(&name.text)))
    }

    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.position(key).map(|position| &self.entries[position].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.position(key).map(|position| &mut self.entries[position].1)
    }

    /// Replaces the key's value, or adds the key at the end.
    pub fn set(&mut self, key: &str, value: Node) {
        match self.get_mut(key) {
            Some(old) => *old = value,
            None => self.push(Scalar::string(key), value),
        }
    }

    /// Adds an entry without looking for the key.
    pub fn push(&mut self, key: Scalar, value: Node) {
        // Most maps are small and gain an entry or two, so doubling them would waste much of a build's memory.
        if self.entries.len() == self.entries.capacity() {
            self.entries.reserve_exact(1 + self.entries.len() / 4);
        }
        self.entries.push((key, value));
    }

    /// The key's value, which is made first if it is missing. A new key is untyped, as kustomize leaves it.
    pub fn get_or_insert(&mut self, key: &str, make: impl FnOnce() -> Node) -> &mut Node {
        let position = self.position(key).unwrap_or_else(|| {
            self.push(Scalar::untyped(key), make());
            self.entries.len() - 1
        });
        &mut self.entries[position].1
    }

    /// Sorts the keys by their bytes. Of a repeated key, the last stays.
    pub fn sort_keeping_last(&mut self) {
        if !self.entries.is_sorted_by(|a, b| a.0.text < b.0.text) {
            self.entries.reverse();
            self.entries.sort_by(|a, b| a.0.text.cmp(&b.0.text));
            self.entries.dedup_by(|a, b| a.0.text == b.0.text);
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        self.position(key).map(|position| self.entries.remove(position).1)
    }
}

impl Node {
    pub fn string(text: impl Into<CompactString>) -> Self {
        Self::Scalar(Scalar::string(text))
    }

    pub fn null() -> Self {
        Self::Scalar(Scalar::new("null", Tag::Null))
    }

    pub fn empty_map() -> Self {
        Self::Map(Map::default())
    }

    pub fn empty_list() -> Self {
        Self::List(List::default())
    }

    /// Moves the node out, leaving null.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::null())
    }

    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.as_map_mut()?.get_mut(key)
    }

    pub fn as_scalar(&self) -> Option<&Scalar> {
        if let Self::Scalar(scalar) = self { Some(scalar) } else { None }
    }

    pub fn as_scalar_mut(&mut self) -> Option<&mut Scalar> {
        if let Self::Scalar(scalar) = self { Some(scalar) } else { None }
    }

    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// A list's items; none for any other node.
    pub fn items(&self) -> &[Node] {
        self.as_list().map_or(&[], |list| &list.items)
    }

    /// A map's entries; none for any other node.
    pub fn entries(&self) -> &[(Scalar, Node)] {
        self.as_map().map_or(&[], |map| &map.entries)
    }

    /// A scalar's text; empty for any other node.
    pub fn text(&self) -> &str {
        self.as_scalar().map_or("", |scalar| &scalar.text)
    }

    /// The text under a key; empty if it is missing, null or not a scalar.
    #[inline(always)]
    pub fn text_at(&self, key: &str) -> &str {
        self.get(key).filter(|value| !value.is_null()).map_or("", Node::text)
    }

    pub fn line(&self) -> u32 {
        match self {
            Self::Scalar(Scalar { line, .. }) | Self::List(List { line, .. }) | Self::Map(Map { line, .. }) => *line,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Scalar(Scalar { tag: Tag::Null, .. }))
    }

    /// Null, `{}` or `[]`.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Scalar(_) => self.is_null(),
            Self::List(list) => list.items.is_empty(),
            Self::Map(map) => map.entries.is_empty(),
        }
    }

    /// What sort of node this is, for a message.
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Scalar(_) if self.is_null() => "null",
            Self::Scalar(_) => "a single value",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }

    /// Visits every scalar that is not a key.
    pub fn for_each_scalar(&mut self, visit: &mut impl FnMut(&mut Scalar)) {
        match self {
            Self::Scalar(scalar) => visit(scalar),
            Self::List(list) => list.items.iter_mut().for_each(|item| item.for_each_scalar(visit)),
            Self::Map(map) => map.entries.iter_mut().for_each(|(_, value)| value.for_each_scalar(visit)),
        }
    }

    /// About how many bytes of memory the tree takes.
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Scalar(scalar) => scalar.text.len(),
                Self::List(list) => list.items.iter().map(Self::weight).sum(),
                Self::Map(map) => {
                    map.entries.iter().map(|(key, value)| size_of::<Scalar>() + key.text.len() + value.weight()).sum()
                }
            }
    }

    /// How many maps and lists enclose the deepest value.
    pub fn depth(&self) -> usize {
        match self {
            Self::Scalar(_) => 0,
            Self::List(list) => 1 + list.items.iter().map(Self::depth).max().unwrap_or(0),
            Self::Map(map) => 1 + map.entries.iter().map(|(_, value)| value.depth()).max().unwrap_or(0),
        }
    }
}

impl From<Scalar> for Node {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl FromIterator<(Scalar, Node)> for Node {
    fn from_iter<I: IntoIterator<Item = (Scalar, Node)>>(entries: I) -> Self {
        Self::Map(Map { entries: entries.into_iter().collect(), ..Map::default() })
    }
}
