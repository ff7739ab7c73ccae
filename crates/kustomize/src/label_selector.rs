//! Kubernetes label selectors, such as `app=web,tier in (front,back),!canary`.

use super::index::{Clue, Facet, Key};
use super::{Error, Result};
use yaml::Node;

#[derive(Clone, Debug, Default)]
pub struct LabelSelector(Vec<(String, Test)>);

#[derive(Clone, Debug)]
enum Test {
    Exists,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl LabelSelector {
    pub fn parse(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let requirements = text.split(|c| {
            in_set = c == '(' || in_set && c != ')';
            c == ',' && !in_set
        });
        let invalid = || Error::new(format!("{text:?} is not a valid selector, such as `app=web,tier in (a,b)`"));
        requirements.map(requirement).collect::<Option<_>>().map(Self).ok_or_else(invalid)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What a matching object must have.
    pub fn clues(&self, facet: Facet) -> impl Iterator<Item = Clue> {
        self.0.iter().filter_map(move |(key, test)| {
            let keys = match test {
                Test::In(values) => values.iter().map(|value| Key::Pair(key.into(), value.into())).collect(),
                Test::Exists | Test::Above(_) | Test::Below(_) => vec![Key::Whole(key.into())],
                Test::Absent | Test::NotIn(_) => return None,
            };
            Some(Clue { facet, keys })
        })
    }

    /// `labels` is the map of labels or annotations, if the object has one.
    pub fn matches(&self, labels: Option<&Node>) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = labels.and_then(|labels| labels.get(key)).map(Node::text);
            let among = |values: &[String]| values.iter().any(|wanted| Some(wanted.as_str()) == value);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::Exists => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

fn requirement(text: &str) -> Option<(String, Test)> {
    let text = text.trim();
    if let Some(key) = text.strip_prefix('!') {
        return Some((checked_key(key.trim())?, Test::Absent));
    }
    let (key, rest) =
        text.split_at(text.find(|c: char| c.is_whitespace() || "=!<>(".contains(c)).unwrap_or(text.len()));
    let rest = rest.trim();
    let set = |text: &str| {
        text.trim().strip_prefix('(')?.strip_suffix(')')?.split(',').map(checked_value).collect::<Option<Vec<_>>>()
    };
    let test = if rest.is_empty() {
        Test::Exists
    } else if let Some(value) = rest.strip_prefix("!=") {
        Test::NotIn(vec![checked_value(value)?])
    } else if let Some(value) = rest.strip_prefix("==").or(rest.strip_prefix('=')) {
        Test::In(vec![checked_value(value)?])
    } else if let Some(value) = rest.strip_prefix('>') {
        Test::Above(checked_value(value)?.parse().ok()?)
    } else if let Some(value) = rest.strip_prefix('<') {
        Test::Below(checked_value(value)?.parse().ok()?)
    } else if let Some(values) = rest.strip_prefix("notin") {
        Test::NotIn(set(values)?)
    } else {
        Test::In(set(rest.strip_prefix("in")?)?)
    };
    Some((checked_key(key)?, test))
}

fn is_name(text: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(edge)
        && text.ends_with(edge)
        && text.chars().all(|c| edge(c) || "-_.".contains(c))
}

fn checked_key(key: &str) -> Option<String> {
    let (domain, name) = key.split_once('/').unwrap_or(("a", key));
    let domain_fits = domain.split('.').all(is_name) && !domain.contains(|c: char| c == '_' || c.is_ascii_uppercase());
    (domain_fits && is_name(name)).then(|| key.to_owned())
}

fn checked_value(value: &str) -> Option<String> {
    let value = value.trim();
    (value.is_empty() || is_name(value)).then(|| value.to_owned())
}
