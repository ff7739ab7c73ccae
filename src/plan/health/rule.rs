//! How a built-in rule for an operator's kind is written and read. The rules themselves are in `operators`.

use serde_json::Value;

use super::{Health, NOT_REPORTED, NOT_SEEN, conditions, explain, is_stale};

pub(super) struct Rule {
    /// With a leading dot, every group that ends so.
    pub group: &'static str,
    /// Empty for every kind of the group.
    pub kinds: &'static [&'static str],
    /// The rule is for the objects that show all of these. The operator reports on no others.
    pub covers: &'static [Sign],
    /// Any of these.
    pub dormant: &'static [Sign],
    /// Any of these.
    pub failed: &'static [Sign],
    /// All of these.
    pub healthy: &'static [Sign],
}

/// Something that an object shows or does not. Paths are JSON pointers.
pub(super) enum Sign {
    /// The condition of this type is `True`.
    True(&'static str),
    /// The condition of this type is `False`.
    False(&'static str),
    /// The condition of this type has this reason.
    Reason(&'static str, &'static str),
    /// The field has one of these values.
    Field(&'static str, &'static [&'static str]),
    /// The field is there, and is neither false nor empty.
    Set(&'static str),
    /// Two fields have the same value.
    Same(&'static str, &'static str),
    /// The condition of this type is `True` in each entry of a list, such as a route's parents.
    TrueInEach(&'static str, &'static str),
    /// It is `False` in some entry.
    FalseInAny(&'static str, &'static str),
    Not(&'static Sign),
    All(&'static [Sign]),
}

impl Rule {
    pub fn is_for(&self, group: &str, kind: &str, object: &Value) -> bool {
        (group == self.group || (self.group.starts_with('.') && group.ends_with(self.group)))
            && (self.kinds.is_empty() || self.kinds.contains(&kind))
            && self.covers.iter().all(|sign| sign.shows(object))
    }

    pub fn dormancy(&self, object: &Value) -> Option<Health> {
        let sign = self.dormant.iter().find(|sign| sign.shows(object))?;
        Some(Health::Dormant(sign.describe(object)))
    }

    pub fn failure(&self, object: &Value) -> Option<Health> {
        let sign = self.failed.iter().find(|sign| sign.shows(object))?;
        Some(Health::Failed(sign.describe(object)))
    }

    pub fn progress(&self, object: &Value) -> Health {
        let unmet = self.healthy.iter().find(|sign| !sign.shows(object));
        unmet.map_or(Health::Current, |sign| Health::InProgress(sign.describe(object)))
    }
}

impl Sign {
    fn shows(&self, object: &Value) -> bool {
        let current = |kind| find(&object["status"], kind).filter(|found| !is_stale(object, found));
        match *self {
            Self::True(kind) => current(kind).is_some_and(|found| found["status"] == "True"),
            Self::False(kind) => current(kind).is_some_and(|found| found["status"] == "False"),
            Self::Reason(kind, reason) => current(kind).is_some_and(|found| found["reason"] == reason),
            Self::Field(path, values) => values.iter().any(|value| field(object, path) == value),
            Self::Set(path) => match field(object, path) {
                Value::Null | Value::Bool(false) => false,
                Value::String(text) => !text.is_empty(),
                Value::Array(items) => !items.is_empty(),
                _ => true,
            },
            Self::Same(one, other) => field(object, one) == field(object, other),
            Self::TrueInEach(path, kind) => {
                let mut reports = in_each(object, path, kind).peekable();
                reports.peek().is_some() && reports.all(|found| found["status"] == "True")
            }
            Self::FalseInAny(path, kind) => in_each(object, path, kind).any(|found| found["status"] == "False"),
            Self::Not(sign) => !sign.shows(object),
            Self::All(signs) => signs.iter().all(|sign| sign.shows(object)),
        }
    }

    /// What the object says in the place that the sign looks at.
    fn describe(&self, object: &Value) -> Box<str> {
        match *self {
            Self::True(kind) | Self::False(kind) | Self::Reason(kind, _) => match find(&object["status"], kind) {
                Some(found) if is_stale(object, found) => NOT_SEEN.into(),
                Some(found) => explain(found),
                // Some operators write only the opposite condition, such as `NotReady`.
                None => find(&object["status"], &format!("Not{kind}")).map_or(NOT_REPORTED.into(), explain),
            },
            Self::Field(path, _) | Self::Set(path) | Self::Same(path, _) => describe_field(object, path),
            Self::TrueInEach(path, kind) | Self::FalseInAny(path, kind) => {
                in_each(object, path, kind).find(|found| found["status"] != "True").map_or(NOT_REPORTED.into(), explain)
            }
            Self::Not(sign) => sign.describe(object),
            Self::All(signs) => signs.first().map(|sign| sign.describe(object)).unwrap_or_default(),
        }
    }
}

fn describe_field(object: &Value, path: &str) -> Box<str> {
    let name = path.trim_start_matches('/').replace('/', ".").replace("~1", "/");
    let value = match field(object, path) {
        Value::Null => return NOT_REPORTED.into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let message = object["status"]["message"].as_str().filter(|text| !text.is_empty() && path.starts_with("/status/"));
    match message {
        Some(message) => format!("{name} is {value}: {message}").into(),
        None => format!("{name} is {value}").into(),
    }
}

fn field<'a>(object: &'a Value, path: &str) -> &'a Value {
    object.pointer(path).unwrap_or(&Value::Null)
}

fn find<'a>(holder: &'a Value, kind: &str) -> Option<&'a Value> {
    conditions(holder).find(|found| found["type"] == kind)
}

/// Entries about an older spec are passed over: a controller may leave the one of a parent that is no longer named.
fn in_each<'a>(object: &'a Value, path: &str, kind: &'a str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let entries = field(object, path).as_array().into_iter().flatten();
    entries.filter_map(move |entry| find(entry, kind)).filter(|found| !is_stale(object, found))
}
