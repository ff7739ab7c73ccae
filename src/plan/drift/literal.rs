//! Compares a live object with git's text, for when the dry run fails.
//!
//! The text can differ without meaning to, as `0.5` does from `500m`. But whoever changes or removes a field also takes
//! it out of our managed fields, so only what we have lost is compared.

use serde_json::Value;

use super::Difference;
use crate::plan::fields::{Step, is_blank};
use crate::plan::{FieldPath, Managers};

pub fn compare(body: &Value, live: &Value) -> Vec<Difference> {
    let managers = Managers::of(live);
    let mut found = Vec::new();
    for (name, stated) in body.as_object().into_iter().flatten().filter(|(name, _)| *name != "status") {
        walk(&managers, FieldPath::of(&[name]), stated, live.get(name), &mut found);
    }
    // These were taken over by a correction that did not get as far as removing them.
    let unwanted = managers.ours().0.iter().filter(|path| path.get(body).is_none() && path.get(live).is_some());
    let leaves = unwanted.filter(|path| !managers.everyones().has_below(path));
    found.extend(leaves.map(|path| Difference::at(path.clone(), body, live)));
    found
}

fn walk(managers: &Managers, path: FieldPath, stated: &Value, live: Option<&Value>, found: &mut Vec<Difference>) {
    if live == Some(stated) {
        return;
    }
    let (steps, is_ours) = (managers.everyones().steps_after(&path), managers.ours().0.contains(&path));
    let is_theirs = || !is_ours && managers.writer(&path).is_some();
    let children: Vec<_> = match (stated, live, steps.first()) {
        (Value::Object(_), Some(_), None) if is_theirs() => Vec::new(),
        (Value::Object(fields), Some(Value::Object(_)), _) if fields.is_empty() => return,
        (Value::Object(fields), Some(Value::Object(_)), _) => {
            fields.iter().map(|(name, value)| (Step::Field(name.clone()), value)).collect()
        }
        (Value::Array(items), Some(_), Some(_)) if items.is_empty() => return,
        (Value::Array(items), Some(_), Some(like)) => items.iter().map(|item| (like.for_item(item), item)).collect(),
        (Value::Null, ..) => return,
        (_, Some(_), _) if is_theirs() => Vec::new(),
        (_, None, _) if !is_ours && !is_blank(stated) => Vec::new(),
        _ => return,
    };
    if children.is_empty() {
        found.push(Difference { path, desired: Some(stated.clone()), live: live.cloned() });
        return;
    }
    for (step, stated) in children {
        let live = live.and_then(|live| step.get(live));
        walk(managers, path.child(step), stated, live, found);
    }
}
