//! Compares a live object with a dry run, which has the API server's defaults and spellings and what webhooks do.

use serde_json::Value;

use super::Difference;
use crate::plan::fields::Step;
use crate::plan::{FieldPath, FieldSet, Managers};

pub fn compare(body: &Value, live: &Value, applied: &Value) -> Vec<Difference> {
    let managers = Managers::of(live);
    // What we own only now was taken over by a correction that did not get as far as removing it.
    let mut ours = Managers::of(applied).ours().clone();
    ours.0.extend(managers.ours().0.iter().cloned());
    let mut comparison = Comparison { body, managers, ours, found: Vec::new() };
    comparison.walk(&FieldPath::default(), Some(live), Some(applied));
    comparison.found
}

struct Comparison<'a> {
    body: &'a Value,
    managers: Managers<'a>,
    /// Nothing else is compared: what a webhook adds anew on every write belongs to nobody.
    ours: FieldSet,
    found: Vec<Difference>,
}

impl Comparison<'_> {
    fn walk(&mut self, path: &FieldPath, live: Option<&Value>, applied: Option<&Value>) {
        if !(path.0.is_empty() || self.ours.touches(path)) {
            return;
        }
        match (live, applied) {
            (Some(Value::Object(found)), Some(Value::Object(wanted))) => {
                let names = wanted.keys().chain(found.keys().filter(|name| !wanted.contains_key(*name)));
                self.descend(path, names.map(|name| Step::Field(name.clone())), live, applied);
            }
            (Some(Value::Array(found)), Some(Value::Array(wanted))) if self.ours.has_below(path) => {
                let steps = self.ours.steps_after(path);
                self.compare_order(path, &steps, found, wanted);
                self.find_duplicates(path, &steps, found, wanted);
                self.descend(path, steps.into_iter(), live, applied);
            }
            (Some(Value::Array(found)), Some(Value::Array(wanted))) if found.len() == wanted.len() => {
                self.descend(path, (0..wanted.len()).map(Step::Index), live, applied);
            }
            (None, _) | (_, None) if !path.is_item() && self.ours.has_below(path) => {
                self.descend(path, self.ours.steps_after(path).into_iter(), live, applied);
            }
            _ => self.compare_values(path, live, applied),
        }
    }

    fn descend(
        &mut self,
        path: &FieldPath,
        steps: impl Iterator<Item = Step>,
        live: Option<&Value>,
        applied: Option<&Value>,
    ) {
        for step in steps {
            let (live, applied) = (live.and_then(|live| step.get(live)), applied.and_then(|applied| step.get(applied)));
            if live != applied {
                self.walk(&path.child(step), live, applied);
            }
        }
    }

    /// A webhook can answer differently today than when the object was written: it is new, or it stamps the time, or it
    /// resolves a tag. That is not drift if the value is git's to the letter, or if nobody has written it since we did.
    fn compare_values(&mut self, path: &FieldPath, live: Option<&Value>, applied: Option<&Value>) {
        let stated = path.get(self.body);
        let is_rewritten = applied != stated && stated.is_none_or(Value::is_string);
        if live != stated && !(is_rewritten && self.managers.is_ours_alone(path)) {
            self.found.push(Difference {
                path: path.clone(),
                desired: stated.or(applied).cloned(),
                live: live.cloned(),
            });
        }
    }

    /// A step leads to the last item with its key, so those before it would go unseen.
    fn find_duplicates(&mut self, path: &FieldPath, steps: &[Step], live: &[Value], applied: &[Value]) {
        if live.len().max(applied.len()) <= steps.len() {
            return;
        }
        let duplicate = |step: &Step| {
            let [found, wanted] = [live, applied]
                .map(|items| items.iter().filter(|item| step.for_item(item) == *step).collect::<Vec<_>>());
            if found == wanted || found.last() != wanted.last() {
                return None;
            }
            let first = found.iter().zip(&wanted).take_while(|(found, wanted)| found == wanted).count();
            let item = |items: &[&Value]| items.get(first).map(|item| (*item).clone());
            Some(Difference { path: path.child(step.clone()), desired: item(&wanted), live: item(&found) })
        };
        self.found.extend(steps.iter().filter_map(duplicate));
    }

    /// Order has meaning in some keyed lists, such as `env` and `initContainers`.
    fn compare_order(&mut self, path: &FieldPath, steps: &[Step], live: &[Value], applied: &[Value]) {
        let mut shared: Vec<_> =
            steps.iter().filter_map(|step| Some((step.position(applied)?, step.position(live)?, step))).collect();
        shared.sort();
        if shared.is_sorted_by_key(|(_, live, _)| *live) {
            return;
        }
        let list = |items: &[(usize, usize, &Step)]| {
            Some(FieldPath(items.iter().map(|(_, _, step)| (*step).clone()).collect()).to_string().into())
        };
        let desired = list(&shared);
        shared.sort_by_key(|(_, live, _)| *live);
        self.found.push(Difference { path: path.clone(), desired, live: list(&shared) });
    }
}
