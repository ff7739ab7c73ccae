//! Rewrites what is applied so that it changes no ignored field.
//!
//! It repeats the live value where we own the field, since dropping it would remove it, and leaves the field out where
//! we do not. A map or list item that the live object lacks is being created, and gets all that git states.

use serde_json::{Map, Value};

use crate::plan::fields::Step;
use crate::plan::{FieldPath, Managers};

/// What remains of each pointer that leads to or through the current value.
type Rules<'a> = [&'a [String]];

pub fn preserve_ignored(body: &Value, live: &Value, managers: &Managers, rules: &Rules) -> Value {
    Sparing(managers).value(&FieldPath::default(), Some(body), Some(live), rules).unwrap_or_default()
}

fn after<'a>(rules: &Rules<'a>, token: &str) -> Vec<&'a [String]> {
    let split = rules.iter().filter_map(|rule| rule.split_first());
    split.filter(|(first, _)| *first == "*" || *first == token).map(|(_, rest)| rest).collect()
}

fn end_here(rules: &Rules) -> bool {
    rules.iter().any(|rule| rule.is_empty())
}

struct Sparing<'a>(&'a Managers<'a>);

impl Sparing<'_> {
    /// What to apply at the path; `None` leaves it out.
    fn value(&self, path: &FieldPath, stated: Option<&Value>, live: Option<&Value>, rules: &Rules) -> Option<Value> {
        if end_here(rules) {
            return self.kept(path, live?);
        }
        let (preserved, is_empty): (Value, _) = match (stated, live) {
            _ if rules.is_empty() => return stated.cloned(),
            (Some(Value::Object(_)), _) | (None | Some(Value::Null), Some(Value::Object(_))) => {
                let fields = self.fields(path, stated, live, rules);
                let is_empty = fields.is_empty();
                (fields.into(), is_empty)
            }
            (Some(Value::Array(items)), _) => {
                let items = self.items(path, items, live, rules);
                let is_empty = items.is_empty();
                (items.into(), is_empty)
            }
            _ => return stated.cloned(),
        };
        match (stated, live) {
            (Some(stated), _) if *stated == preserved => Some(preserved),
            (None, _) | (_, None) if is_empty => None,
            (_, None) => stated.cloned(),
            _ => Some(preserved),
        }
    }

    fn kept(&self, path: &FieldPath, live: &Value) -> Option<Value> {
        let (ours, everyones) = (self.0.ours(), self.0.everyones());
        // A value inside an atom goes with the atom, whoever owns that.
        if path.0.iter().any(|step| matches!(step, Step::Index(_))) || everyones.atom_above(path).is_some() {
            return Some(live.clone());
        }
        ours.extract(path, live).filter(|_| ours.has_below(path) || !everyones.has_below(path))
    }

    fn fields(
        &self,
        path: &FieldPath,
        stated: Option<&Value>,
        live: Option<&Value>,
        rules: &Rules,
    ) -> Map<String, Value> {
        let [in_git, in_cluster] = [stated, live].map(|value| value.and_then(Value::as_object));
        let only_live =
            in_cluster.into_iter().flat_map(Map::keys).filter(|name| in_git.is_none_or(|git| !git.contains_key(*name)));
        let preserved = in_git.into_iter().flat_map(Map::keys).chain(only_live).filter_map(|name| {
            let [stated, live] = [in_git, in_cluster].map(|fields| fields?.get(name));
            Some((name.clone(), self.value(&path.child(Step::Field(name.clone())), stated, live, &after(rules, name))?))
        });
        preserved.collect()
    }

    /// Pointers count items as git lists them; the live list can hold more, in another order.
    fn items(&self, path: &FieldPath, stated: &[Value], live: Option<&Value>, rules: &Rules) -> Vec<Value> {
        let like = self.0.everyones().steps_after(path).into_iter().next();
        let live_length = live.and_then(Value::as_array).filter(|_| like.is_none()).map_or(0, Vec::len);
        let preserved = (0..stated.len().max(live_length)).filter_map(|index| {
            let (rules, stated) = (after(rules, &index.to_string()), stated.get(index));
            let step = like.as_ref().zip(stated).map_or(Step::Index(index), |(like, item)| like.for_item(item));
            let ignores_key = rules.iter().any(|rule| matches!(rule, [field] if step.has_key_field(field)));
            let Some(live) = live.and_then(|live| step.get(live)) else {
                return stated.filter(|_| !end_here(&rules) && !ignores_key).cloned();
            };
            let mut item = self.value(&path.child(step.clone()), stated, Some(live), &rules)?;
            if let (Some(item), Some(Value::Object(stated))) = (item.as_object_mut(), stated) {
                let key = stated.iter().filter(|(field, _)| step.has_key_field(field));
                item.extend(key.map(|(field, value)| (field.clone(), value.clone())));
            }
            Some(item)
        });
        preserved.collect()
    }
}
