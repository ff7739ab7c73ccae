//! Go's slices and maps.

use std::cell::{Ref, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::rc::{Rc, Weak};

use super::memory::{self, Held};
use super::{Str, Value};
use crate::Result;

/// Calls the method of that name on the receiver, if there is one.
type Methods = fn(receiver: &Value, name: &str, args: &[Value]) -> Option<Result<Value>>;

/// The Go type of a list or map.
pub struct Type {
    /// As `%T` prints it.
    pub name: &'static str,
    pub element: Element,
    pub methods: Option<Methods>,
}

/// The type of a list's or map's members. It decides what a missing key gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Any,
    String,
    Bytes,
    Other,
}

impl Element {
    /// What a missing key gives.
    pub(crate) fn zero(self) -> Value {
        match self {
            Self::String => Value::String(Str::default()),
            Self::Bytes => Value::Bytes(Str::default()),
            Self::Any | Self::Other => Value::Nil,
        }
    }
}

impl Type {
    pub const LIST: &Self = &Self::plain("[]interface {}", Element::Any);
    pub const STRINGS: &Self = &Self::plain("[]string", Element::String);
    pub const INTS: &Self = &Self::plain("[]int", Element::Other);
    pub const MAP: &Self = &Self::plain("map[string]interface {}", Element::Any);
    pub const STRING_MAP: &Self = &Self::plain("map[string]string", Element::String);

    /// A type without methods.
    pub const fn plain(name: &'static str, element: Element) -> Self {
        Self { name, element, methods: None }
    }
}

/// An immutable slice. Collecting values gives a `[]interface{}`.
#[derive(Clone)]
pub struct List {
    items: Option<Rc<Items>>,
    go_type: &'static Type,
}

struct Items {
    values: Vec<Value>,
    _held: Held,
}

impl List {
    pub fn typed(go_type: &'static Type, values: Vec<Value>) -> Self {
        let held = Held::new(64 + values.capacity() * size_of::<Value>());
        Self { items: Some(Rc::new(Items { values, _held: held })), go_type }
    }

    /// A `[]string`.
    pub fn strings<T: Into<Str>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::typed(Type::STRINGS, items.into_iter().map(|item| Value::String(item.into())).collect())
    }

    /// Go's nil slice, which is empty, and `null` in JSON.
    pub fn nil(go_type: &'static Type) -> Self {
        Self { items: None, go_type }
    }

    pub fn is_nil(&self) -> bool {
        self.items.is_none()
    }

    pub fn go_type(&self) -> &'static Type {
        self.go_type
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.items.as_ref().map_or(&[], |items| &items.values)
    }
}

impl From<Vec<Value>> for List {
    fn from(values: Vec<Value>) -> Self {
        Self::typed(Type::LIST, values)
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        memory::release(self.values.drain(..));
    }
}

/// A map with string keys, in sorted order. All clones see a change. Collecting gives a `map[string]interface{}`.
#[derive(Clone)]
pub struct Map {
    shared: Rc<Entries>,
    go_type: &'static Type,
}

pub(crate) struct Entries {
    entries: RefCell<BTreeMap<Str, Value>>,
    nil: bool,
    held: Held,
}

/// What a B-tree takes for its first node, and for each entry.
const MAP_BYTES: usize = 600;
const ENTRY_BYTES: usize = 80;

impl Map {
    pub fn new() -> Self {
        BTreeMap::new().into()
    }

    /// Go's nil map, which is empty, and `null` in JSON. Templates cannot add to it.
    pub fn nil(go_type: &'static Type) -> Self {
        Self { shared: Rc::new(Entries { entries: RefCell::default(), nil: true, held: Held::new(64) }), go_type }
    }

    /// The same map, seen as another type.
    pub fn with_type(self, go_type: &'static Type) -> Self {
        Self { go_type, ..self }
    }

    pub fn go_type(&self) -> &'static Type {
        self.go_type
    }

    pub fn is_nil(&self) -> bool {
        self.shared.nil && self.is_empty()
    }

    pub fn len(&self) -> usize {
        self.borrow().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        let (entries, key) = (self.borrow(), key.as_ref());
        // Short strings compare faster than slices do.
        Str::short(key).map_or_else(|| entries.get(key), |key| entries.get(&key)).cloned()
    }

    pub fn contains_key(&self, key: impl AsRef<[u8]>) -> bool {
        self.borrow().contains_key(key.as_ref())
    }

    pub fn insert(&self, key: impl Into<Str>, value: impl Into<Value>) -> Option<Value> {
        let old = self.shared.entries.borrow_mut().insert(key.into(), value.into());
        if old.is_none() {
            self.shared.held.grow(ENTRY_BYTES);
        }
        old
    }

    pub fn remove(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        let old = self.shared.entries.borrow_mut().remove(key.as_ref());
        old.inspect(|_| self.shared.held.shrink(ENTRY_BYTES))
    }

    /// A copy of the entries, so the map may change meanwhile.
    pub fn entries(&self) -> Vec<(Str, Value)> {
        self.borrow().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// The entries in place. The map must not change while they are borrowed.
    pub fn borrow(&self) -> Ref<'_, BTreeMap<Str, Value>> {
        self.shared.entries.borrow()
    }

    /// Another map with the same members.
    pub fn shallow_copy(&self) -> Self {
        Self::from(self.borrow().clone()).with_type(self.go_type)
    }

    /// Whether a change to one is a change to the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.shared, &other.shared)
    }

    /// Exchanges the entries of two maps.
    pub(crate) fn swap(&self, other: &Self) {
        self.shared.entries.swap(&other.shared.entries);
    }

    pub(crate) fn downgrade(&self) -> Weak<Entries> {
        Rc::downgrade(&self.shared)
    }

    pub(crate) fn upgrade(weak: &Weak<Entries>) -> Option<Self> {
        Some(Self { shared: weak.upgrade()?, go_type: Type::MAP })
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::new()
    }
}

impl From<BTreeMap<Str, Value>> for Map {
    fn from(entries: BTreeMap<Str, Value>) -> Self {
        let held = Held::new(MAP_BYTES + entries.len() * ENTRY_BYTES);
        Self { shared: Rc::new(Entries { entries: RefCell::new(entries), nil: false, held }), go_type: Type::MAP }
    }
}

impl<K: Into<Str>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        entries.into_iter().map(|(key, value)| (key.into(), value)).collect::<BTreeMap<_, _>>().into()
    }
}

impl Drop for Entries {
    fn drop(&mut self) {
        memory::release(std::mem::take(self.entries.get_mut()).into_values());
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.borrow().iter()).finish()
    }
}
