//! Where a live object differs from what git states, and how that is shown.

mod dry_run;
mod literal;

use serde_json::Value;

use super::{FieldPath, Managers, shorten};
use crate::api::DriftedField;

const VALUE_CHARACTERS: usize = 120;
/// How much of what two long values have in common is shown before they part.
const CONTEXT_CHARACTERS: usize = 30;
const PATH_CHARACTERS: usize = 250;
const MASK: &str = "(hidden)";

/// A field that differs.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub path: FieldPath,
    pub desired: Option<Value>,
    pub live: Option<Value>,
}

/// Which text must not be shown.
pub struct Masking<'a> {
    /// No value may be shown at all.
    pub all_values: bool,
    /// Changes a text that holds a secret.
    pub redact: &'a dyn Fn(&str) -> String,
}

/// The fields that applying `body` would change. `applied` is the result of a dry run, if one could be had.
pub fn differences(body: &Value, live: &Value, applied: Option<&Value>) -> Vec<Difference> {
    match applied {
        Some(applied) => dry_run::compare(body, live, applied),
        None => literal::compare(body, live),
    }
}

impl Difference {
    pub fn at(path: FieldPath, desired: &Value, live: &Value) -> Self {
        Self { desired: path.get(desired).cloned(), live: path.get(live).cloned(), path }
    }

    pub fn describe(&self, managers: &Managers, masking: &Masking) -> DriftedField {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let (desired, live) = (self.desired.as_ref().map(text), self.live.as_ref().map(text));
        // A very short secret is recognised only between quotes.
        let spellings = |text: &String| [text.clone(), Value::from(text.as_str()).to_string()];
        // What replaced a secret value is likely to be one too.
        let hidden = masking.all_values
            || desired.iter().chain(&live).flat_map(spellings).any(|text| (masking.redact)(&text) != text);
        let shared = desired.as_ref().zip(live.as_ref()).map_or(0, |(one, other)| uninformative_start(one, other));
        let show = |text: String| match (hidden, shared) {
            (true, _) => MASK.into(),
            (_, 0) => shorten(&text, VALUE_CHARACTERS),
            _ => shorten(&['…'].into_iter().chain(text.chars().skip(shared)).collect::<String>(), VALUE_CHARACTERS),
        };
        DriftedField {
            path: shorten(&(masking.redact)(&self.path.to_string()), PATH_CHARACTERS),
            desired: desired.map(show),
            live: live.map(show),
            manager: managers.writer(&self.path).map(Into::into),
        }
    }
}

/// How many characters to skip so that two values which are too long to show still look different.
fn uninformative_start(one: &str, other: &str) -> usize {
    if one.chars().count().max(other.chars().count()) <= VALUE_CHARACTERS {
        return 0;
    }
    one.chars().zip(other.chars()).take_while(|(one, other)| one == other).count().saturating_sub(CONTEXT_CHARACTERS)
}
