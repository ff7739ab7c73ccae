//! Does on our side what a server-side apply does on the server's, for the objects that the server's merge gets wrong:
//! works out the whole object, and then which of its fields are ours.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};

use super::{Managers, names_in, our_entry};
use crate::api::keys;
use crate::plan::fields::Step;
use crate::plan::{FieldPath, FieldSet};

/// What goes from the live object although we do not own it.
#[derive(Default)]
pub struct Stale {
    pub defaults: Vec<FieldPath>,
    /// An object with the values that take their places, where the API server would not fill those in.
    pub fresh: Option<Value>,
    /// Fields that validation has refused, such as `spec.strategy.rollingUpdate`. They go if nobody owns them.
    pub refused: Vec<String>,
}

impl Managers<'_> {
    /// The live object with all that `body` states, and without what we alone own and it no longer states.
    pub fn merge(&self, body: &Value, stale: &Stale) -> Value {
        let others = FieldSet(self.others.iter().flat_map(|entry| &entry.fields.0).cloned().collect());
        Merge { managers: self, others, stale }.stated(&FieldPath::default(), body, Some(self.live))
    }

    /// Whether an apply of `body` would get an empty map or list wrong.
    pub fn mishandles_empty(&self, body: &Value) -> bool {
        self.is_emptied_by(body) || self.converts_empty(body)
    }

    /// Whether `body` changes the API version and adds an empty map. An apply converts the object to the earlier version
    /// and back, which can lose the map.
    fn converts_empty(&self, body: &Value) -> bool {
        fn adds_empty(stated: &Value, live: &Value) -> bool {
            stated.as_object().is_some_and(|fields| match fields.is_empty() {
                true => live.is_null(),
                false => fields.iter().any(|(name, value)| adds_empty(value, &live[name])),
            })
        }
        self.our_entry.is_some_and(|entry| entry["apiVersion"] != body["apiVersion"])
            && adds_empty(&body["spec"], &self.live["spec"])
    }

    /// Whether `body` empties or nulls a map or list in which we own something. An apply would remove it, or make it null.
    fn is_emptied_by(&self, body: &Value) -> bool {
        let is_emptied = |path: &FieldPath| !path.is_in_metadata() && path.get(body).is_some_and(is_empty);
        let dropped = self.ours.0.iter().filter(|path| path.get(body).is_none() && path.get(self.live).is_some());
        // What is empty already has no field that could be dropped.
        let is_nulled = |path: &FieldPath| {
            let is_null = |object| path.get(object).map(Value::is_null);
            is_emptied(path) && is_null(body) == Some(true) && is_null(self.live) == Some(false)
        };
        dropped.flat_map(FieldPath::prefixes).any(|above| is_emptied(&above)) || self.ours.0.iter().any(is_nulled)
    }

    /// The `managedFields` that an apply of `body` would have left, for an object that we wrote by an update.
    pub fn after_apply(&self, body: &Value) -> Vec<Value> {
        let mut ours = BTreeSet::new();
        self.collect_stated(FieldPath::default(), body, &mut ours);
        let is_our_update = |raw: &Value| raw["manager"] == keys::FIELD_MANAGER && raw["subresource"].is_null();
        let others = self.others.iter().map(|entry| entry.raw).filter(|raw| !is_our_update(raw));
        others.cloned().chain([our_entry(body, &FieldSet(ours))]).collect()
    }

    fn collect_stated(&self, path: FieldPath, stated: &Value, found: &mut BTreeSet<FieldPath>) {
        let is_untracked = matches!(
            path.names().as_slice(),
            ["apiVersion" | "kind" | "status"] | ["metadata", "name" | "namespace" | "uid" | "resourceVersion"]
        );
        if is_untracked || path.get(self.live).is_none() {
            return;
        }
        // A map of nothing but nulls that the server has pruned is ours as an empty one is.
        let is_pruned = |(name, value): (&String, &Value)| {
            value.is_null() && path.child(Step::Field(name.clone())).get(self.live).is_none()
        };
        match (stated, self.everyones().first_step_after(&path)) {
            (Value::Object(fields), _) if !fields.iter().all(is_pruned) && !self.is_atom(&path) => {
                for (name, value) in fields {
                    self.collect_stated(path.child(Step::Field(name.clone())), value, found);
                }
                if path.is_item() {
                    found.insert(path);
                }
            }
            (Value::Array(items), Some(like)) => {
                items.iter().for_each(|item| self.collect_stated(path.child(like.for_item(item)), item, found));
            }
            _ => _ = found.insert(path),
        }
    }

    fn is_atom(&self, path: &FieldPath) -> bool {
        self.everyones().0.contains(path) && !self.everyones().has_below(path)
    }
}

struct Merge<'a> {
    managers: &'a Managers<'a>,
    others: FieldSet,
    stale: &'a Stale,
}

impl Merge<'_> {
    fn stated(&self, path: &FieldPath, stated: &Value, live: Option<&Value>) -> Value {
        if let Some(fresh) = self.stale.fresh.as_ref().filter(|_| self.stale.defaults.contains(path)) {
            return path.get(fresh).cloned().unwrap_or_default();
        }
        if is_empty(stated)
            && !path.is_in_metadata()
            && self.managers.ours.has_below(path)
            && !self.others.has_below(path)
        {
            return stated.clone();
        }
        match (stated, live, self.managers.everyones().first_step_after(path)) {
            (Value::Object(stated), Some(Value::Object(live)), _) if !self.managers.is_atom(path) => {
                self.fields(path, stated, live).into()
            }
            (Value::Array(stated), Some(Value::Array(live)), Some(like)) => self.items(path, like, stated, live).into(),
            (Value::Null, Some(live), _) if self.others.has_below(path) => {
                self.unstated(path, live).unwrap_or_default()
            }
            _ => stated.clone(),
        }
    }

    /// What remains of a value that git does not state.
    fn unstated(&self, path: &FieldPath, live: &Value) -> Option<Value> {
        let ours = self.managers.ours();
        let is_shared_map = matches!(path.names().as_slice(), [_] | [.., "labels" | "annotations"]);
        let is_refused = || self.stale.refused.iter().any(|field| names_in(field) == path.names());
        if self.stale.defaults.contains(path) {
            return path.get(self.stale.fresh.as_ref()?).cloned();
        }
        if !ours.has_at_or_below(path) && !self.stale.defaults.iter().any(|stale| stale.0.starts_with(&path.0)) {
            return (self.others.has_at_or_below(path) || !is_refused()).then(|| live.clone());
        }
        if !(self.others.has_at_or_below(path) || (is_shared_map && ours.has_below(path))) {
            return None;
        }
        let rest: Value = match (live, self.managers.everyones().first_step_after(path)) {
            (Value::Object(fields), Some(_)) => self.fields(path, &Map::new(), fields).into(),
            (Value::Array(items), Some(like)) => self.items(path, like, &[], items).into(),
            _ => return Some(live.clone()),
        };
        (!is_empty(&rest)).then_some(rest)
    }

    fn fields(&self, path: &FieldPath, stated: &Map<String, Value>, live: &Map<String, Value>) -> Map<String, Value> {
        let child = |name: &String| path.child(Step::Field(name.clone()));
        let kept = live.iter().filter(|(name, _)| !stated.contains_key(*name)).filter_map(|(name, value)| {
            let is_key = path.0.last().is_some_and(|step| step.has_key_field(name));
            Some((name.clone(), if is_key { value.clone() } else { self.unstated(&child(name), value)? }))
        });
        let merged =
            stated.iter().map(|(name, value)| (name.clone(), self.stated(&child(name), value, live.get(name))));
        merged.chain(kept).collect()
    }

    /// Git's items in git's order, repeated keys included, and then those of others.
    fn items(&self, path: &FieldPath, like: &Step, stated: &[Value], live: &[Value]) -> Vec<Value> {
        let mut rest: Vec<_> = live.iter().map(|item| Some((like.for_item(item), item))).collect();
        let mut places: HashMap<Step, Vec<usize>> = HashMap::new();
        for (place, (step, _)) in rest.iter().flatten().enumerate() {
            places.entry(step.clone()).or_default().push(place);
        }
        let mut merged = Vec::new();
        for item in stated {
            let step = like.for_item(item);
            let places = places.get(&step).map_or(&[][..], Vec::as_slice);
            // Nobody owns a part of an item whose key is repeated.
            let counterpart = if let [only] = places { live.get(*only) } else { None };
            merged.push(self.stated(&path.child(step), item, counterpart));
            places.iter().for_each(|place| rest[*place] = None);
        }
        merged.extend(rest.into_iter().flatten().filter_map(|(step, item)| self.unstated(&path.child(step), item)));
        merged
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

/// The API versions, other than the object's own, in which its `managedFields` are recorded.
pub fn other_versions(live: &Value) -> impl Iterator<Item = &str> {
    let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.filter_map(|entry| entry["apiVersion"].as_str()).filter(|version| live["apiVersion"] != *version)
}

/// Records every entry in the object's own version. The API server fails on an entry in a version that a CRD has
/// dropped, and loses one of two entries that differ only in their fields.
pub fn restate_in_own_version(live: &mut Value) {
    let version = live["apiVersion"].clone();
    let Some(entries) = live["metadata"]["managedFields"].as_array_mut() else { return };
    let mut restated: Vec<Value> = Vec::new();
    for mut entry in entries.drain(..) {
        entry["apiVersion"] = version.clone();
        let is_same =
            |other: &&mut Value| ["manager", "operation", "subresource"].iter().all(|at| other[at] == entry[at]);
        match restated.iter_mut().find(is_same) {
            Some(same) => {
                let mut fields = FieldSet::parse(&same["fieldsV1"]);
                fields.0.extend(FieldSet::parse(&entry["fieldsV1"]).0);
                same["fieldsV1"] = fields.to_json();
            }
            None => restated.push(entry),
        }
    }
    *entries = restated;
}
