//! Paths into an object, and sets of them, as `managedFields` spells them.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Bound;

use json_patch::jsonptr::PointerBuf;
use serde_json::{Map, Value};

/// One step of a path. Keys and values are kept as the JSON text that the API server wrote.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Field(String),
    /// The list item with these key fields.
    Key(String),
    /// The item of a set that has this value.
    Value(String),
    Index(usize),
}

impl Step {
    fn parse(text: &str) -> Option<Self> {
        match text.split_once(':')? {
            ("f", name) => Some(Self::Field(name.into())),
            ("k", key) => Some(Self::Key(key.into())),
            ("v", value) => Some(Self::Value(value.into())),
            ("i", index) => index.parse().ok().map(Self::Index),
            _ => None,
        }
    }

    fn spell(&self) -> String {
        match self {
            Self::Field(name) => format!("f:{name}"),
            Self::Key(key) => format!("k:{key}"),
            Self::Value(value) => format!("v:{value}"),
            Self::Index(index) => format!("i:{index}"),
        }
    }

    pub fn field(&self) -> Option<&str> {
        if let Self::Field(name) = self { Some(name) } else { None }
    }

    pub fn get<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Field(name) => parent.get(name),
            _ => parent.get(self.position(parent.as_array()?)?),
        }
    }

    /// Where in a list the item is. Of duplicates, which `env` allows, the last one counts.
    pub fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Field(_) => None,
            Self::Index(index) => (*index < items.len()).then_some(*index),
            Self::Value(text) => {
                let value: Value = serde_json::from_str(text).ok()?;
                items.iter().position(|item| *item == value)
            }
            Self::Key(_) => {
                let key = self.key();
                let exact = |item: &Value| key.iter().all(|(field, value)| item[field] == *value);
                // A manifest may leave out a key field that has a default.
                let defaulted = |item: &Value| {
                    let may_default =
                        |field: &str, value: &Value| known_default(field).is_none_or(|known| *value == known);
                    key.iter().all(|(field, value)| {
                        item[field] == *value || (item[field].is_null() && may_default(field, value))
                    }) && key.keys().any(|field| !item[field].is_null())
                };
                items.iter().rposition(exact).or_else(|| items.iter().position(defaulted))
            }
        }
    }

    /// The step to another item of the list that this step leads into.
    pub fn for_item(&self, item: &Value) -> Self {
        let Self::Key(_) = self else { return Self::Value(item.to_string()) };
        let key = self.key().into_iter().map(|(field, value)| {
            let value = item.get(&field).cloned().or(known_default(&field).map(Into::into)).unwrap_or(value);
            (field, value)
        });
        Self::Key(key.collect::<Value>().to_string())
    }

    pub fn has_key_field(&self, field: &str) -> bool {
        self.key().contains_key(field)
    }

    fn key(&self) -> Map<String, Value> {
        if let Self::Key(text) = self { serde_json::from_str(text).unwrap_or_default() } else { Map::new() }
    }
}

/// The API server does not store most values of this sort.
pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Array(items) => items.is_empty(),
        _ => value.is_null() || *value == "" || *value == false || *value == 0,
    }
}

/// The one key field of the built-in kinds that manifests commonly leave out.
fn known_default(field: &str) -> Option<&'static str> {
    (field == "protocol").then_some("TCP")
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldPath(pub(super) Vec<Step>);

impl FieldPath {
    pub(super) fn of(fields: &[&str]) -> Self {
        Self(fields.iter().map(|name| Step::Field((*name).into())).collect())
    }

    pub(super) fn child(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// The field names along the path, without its list items.
    pub(super) fn names(&self) -> Vec<&str> {
        self.0.iter().filter_map(Step::field).collect()
    }

    pub fn is_in_metadata(&self) -> bool {
        self.0.first().and_then(Step::field) == Some("metadata")
    }

    /// Whether it leads to an item of a list with keys.
    pub(super) fn is_item(&self) -> bool {
        matches!(self.0.last(), Some(Step::Key(_)))
    }

    /// From the first step to the whole path.
    pub(super) fn prefixes(&self) -> impl Iterator<Item = Self> {
        (1..=self.0.len()).map(|length| Self(self.0.iter().take(length).cloned().collect()))
    }

    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(object, |parent, step| step.get(parent))
    }

    /// The names and list positions that lead to the field, with items counted as git lists them.
    pub(super) fn tokens_in_git(&self, stated: &Value, live: &Value) -> Option<Vec<String>> {
        let mut parents = [Some(stated), Some(live)];
        let tokens = self.0.iter().map(|step| {
            let [stated, live] = parents.map(|parent| parent.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
            parents = parents.map(|parent| step.get(parent?));
            Some(match step {
                Step::Field(name) => name.clone(),
                Step::Index(index) => index.to_string(),
                _ => step.position(stated).or_else(|| free_position(step, stated, live))?.to_string(),
            })
        });
        tokens.collect()
    }

    /// The JSON pointer by which an ignore rule names the field.
    pub fn pointer_in_git(&self, stated: &Value, live: &Value) -> Option<PointerBuf> {
        self.tokens_in_git(stated, live).map(PointerBuf::from_tokens)
    }

    /// Removes the field, and returns the JSON pointer at which it was.
    pub fn remove(&self, object: &mut Value) -> Option<String> {
        let pointer = self.pointer_in_git(object, object)?;
        pointer.delete(object).map(|_| pointer.to_string())
    }
}

/// Items that only the live list has take the places of git's missing items, and then those after git's last.
fn free_position(step: &Step, stated: &[Value], live: &[Value]) -> Option<usize> {
    let lacks = |list: &[Value], item: &Value| step.for_item(item).position(list).is_none();
    let rank = live.iter().take(step.position(live)?).filter(|item| lacks(stated, item)).count();
    (0..).filter(|index| stated.get(*index).is_none_or(|item| lacks(live, item))).nth(rank)
}

/// As people read it: `spec.containers[name=api].image`.
impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bare = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Field(name) => write!(f, "{}{name}", if position == 0 { "" } else { "." })?,
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Value(text) => write!(f, "[{}]", bare(&serde_json::from_str(text).unwrap_or_default()))?,
                Step::Key(_) => {
                    let key = step.key();
                    let pairs: Vec<_> = key.iter().map(|(field, value)| format!("{field}={}", bare(value))).collect();
                    write!(f, "[{}]", pairs.join(","))?;
                }
            }
        }
        Ok(())
    }
}

/// The fields that a manager owns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSet(pub(super) BTreeSet<FieldPath>);

impl FieldSet {
    /// Reads a `fieldsV1`.
    pub fn parse(fields: &Value) -> Self {
        fn collect(node: &Value, path: &mut Vec<Step>, set: &mut BTreeSet<FieldPath>) {
            let Some(children) = node.as_object() else { return };
            if !path.is_empty() && (children.is_empty() || children.contains_key(".")) {
                set.insert(FieldPath(path.clone()));
            }
            for (step, child) in children.iter().filter_map(|(step, child)| Some((Step::parse(step)?, child))) {
                path.push(step);
                collect(child, path, set);
                path.pop();
            }
        }
        let mut set = BTreeSet::new();
        collect(fields, &mut Vec::new(), &mut set);
        Self(set)
    }

    /// Writes a `fieldsV1`.
    pub fn to_json(&self) -> Value {
        let mut root = Value::Object(Map::new());
        for path in &self.0 {
            let node = path.0.iter().fold(&mut root, |node, step| &mut node[step.spell()]);
            *node = if self.has_below(path) { serde_json::json!({".": {}}) } else { Map::new().into() };
        }
        root
    }

    pub(super) fn below<'a>(&'a self, path: &'a FieldPath) -> impl Iterator<Item = &'a FieldPath> {
        self.0.range((Bound::Excluded(path), Bound::Unbounded)).take_while(|found| found.0.starts_with(&path.0))
    }

    pub(super) fn has_below(&self, path: &FieldPath) -> bool {
        self.below(path).next().is_some()
    }

    pub(super) fn has_at_or_below(&self, path: &FieldPath) -> bool {
        self.0.contains(path) || self.has_below(path)
    }

    /// One step that leads on from the path, which shows how the items of a list are told apart.
    pub(super) fn first_step_after<'a>(&'a self, path: &FieldPath) -> Option<&'a Step> {
        let next = self.0.range((Bound::Excluded(path), Bound::Unbounded)).next()?;
        next.0.strip_prefix(path.0.as_slice())?.first()
    }

    /// The value around the path that is owned as a whole, such as a list without keys.
    pub(super) fn atom_above(&self, path: &FieldPath) -> Option<FieldPath> {
        path.prefixes().find(|above| above != path && self.0.contains(above) && !self.has_below(above))
    }

    /// Whether any of the value at the path is owned.
    pub(super) fn touches(&self, path: &FieldPath) -> bool {
        self.has_at_or_below(path) || self.atom_above(path).is_some()
    }

    /// The steps that lead on from the path.
    pub(super) fn steps_after(&self, path: &FieldPath) -> Vec<Step> {
        let mut steps: Vec<_> = self.below(path).filter_map(|found| found.0.get(path.0.len())).collect();
        steps.dedup();
        steps.into_iter().cloned().collect()
    }

    /// The owned part of the value at the path.
    pub(super) fn extract(&self, path: &FieldPath, value: &Value) -> Option<Value> {
        let steps = self.steps_after(path);
        if steps.is_empty() {
            return self.0.contains(path).then(|| value.clone());
        }
        let owned = |step: &Step| self.extract(&path.child(step.clone()), step.get(value)?);
        let Some(items) = value.as_array() else {
            return Some(steps.iter().filter_map(|step| Some((step.field()?, owned(step)?))).collect());
        };
        let mut kept: Vec<_> = steps.iter().filter_map(|step| Some((step.position(items)?, owned(step)?))).collect();
        kept.sort_by_key(|(position, _)| *position);
        Some(kept.into_iter().map(|(_, item)| item).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_set_is_written_back_as_it_was_read() {
        let fields = json!({"f:spec": {"f:ports": {
            r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}}, "f:selector": {}}});
        let set = FieldSet::parse(&fields);
        assert_eq!(set.to_json(), fields);
        let paths: Vec<_> = set.0.iter().map(ToString::to_string).collect();
        assert_eq!(
            paths,
            ["spec.ports[port=80,protocol=TCP]", "spec.ports[port=80,protocol=TCP].port", "spec.selector"]
        );
    }

    #[test]
    fn a_key_finds_an_item_that_leaves_a_defaulted_key_field_out() {
        let step = Step::Key(r#"{"port":53,"protocol":"TCP"}"#.into());
        assert_eq!(step.position(&[json!({"port": 53, "protocol": "UDP"}), json!({"port": 53})]), Some(1));
        assert_eq!(step.position(&[json!({"port": 80}), json!({})]), None);
        assert_eq!(Step::Key(r#"{"port":53,"protocol":"UDP"}"#.into()).position(&[json!({"port": 53})]), None);
    }

    #[test]
    fn pointers_count_items_as_git_does_and_give_others_the_free_places() {
        let list = |names: &[&str]| json!({"env": names.iter().map(|name| json!({"name": name})).collect::<Value>()});
        let (stated, live) = (list(&["a", "gone", "b"]), list(&["x", "b", "y", "a"]));
        let pointers = ["a", "x", "b", "y"].map(|name| {
            let path = FieldPath::of(&["env"]).child(Step::Key(json!({"name": name}).to_string()));
            path.pointer_in_git(&stated, &live).unwrap().to_string()
        });
        assert_eq!(pointers, ["/env/0", "/env/1", "/env/2", "/env/3"]);
    }
}
