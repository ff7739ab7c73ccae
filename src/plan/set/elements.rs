//! What generators give, and its combinations.

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::api::Fields;
use crate::plan::shorten;

/// Each element becomes a sync.
pub(super) const MOST_ELEMENTS: usize = 10_000;
const KEY_CHARACTERS: usize = 120;

/// One item of one generator's answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Tells people which it is, and finds its sync when no name can be made of it.
    pub key: String,
    /// What the template sees, or why that cannot be read.
    pub values: Result<Map<String, Value>, String>,
    pub origin: Origin,
}

/// What a part gives its sync where the template is silent.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Plain,
    /// The name of a kubeconfig Secret.
    Cluster(String),
    /// It has a commit if it is of the set's own repository.
    PullRequest {
        number: u64,
        commit: Option<String>,
    },
}

impl Part {
    /// `values` is a map.
    pub fn new(key: String, values: Value, origin: Origin) -> Self {
        let values = if let Value::Object(values) = values { Ok(values) } else { Err("it is not a map".into()) };
        Self { key, values, origin }
    }

    /// An item of a list is known by its content, since its position changes with the items before it.
    pub fn listed(item: &Fields) -> Self {
        let text = Value::Object(item.0.clone()).to_string();
        let key = match shorten(&text, KEY_CHARACTERS) {
            short if short == text => text,
            short => format!("{short} {}", hex::encode(&Sha256::digest(&text)[..4])),
        };
        Self { key, values: Ok(item.0.clone()), origin: Origin::Plain }
    }
}

/// One part of each generator.
#[derive(Clone)]
pub struct Element<'a>(pub(super) Vec<&'a Part>);

impl Element<'_> {
    pub(super) fn key(&self) -> String {
        self.0.iter().map(|part| part.key.as_str()).collect::<Vec<_>>().join(" and ")
    }

    /// Where two generators have a key, the first wins. `.generators` has the values of each.
    pub(super) fn values(&self) -> Result<Value, String> {
        let each = self.0.iter().map(|part| part.values.clone()).collect::<Result<Vec<_>, _>>()?;
        let mut values: Map<_, _> = each.iter().rev().flatten().map(|(key, it)| (key.clone(), it.clone())).collect();
        if each.len() > 1 {
            values.entry("generators").or_insert(each.into());
        }
        Ok(values.into())
    }
}

/// Too many is a failure, since a shorter list would remove syncs.
pub fn product(answers: &[Vec<Part>]) -> Result<Vec<Element<'_>>, String> {
    let total = answers.iter().fold(1, |total: usize, parts| total.saturating_mul(parts.len()));
    if total > MOST_ELEMENTS {
        return Err(format!("the generators give more than {MOST_ELEMENTS} elements; narrow them, or split the set"));
    }
    let element = |mut number: usize| {
        let pick = |parts| {
            let parts: &Vec<Part> = parts;
            let part = &parts[number % parts.len()];
            number /= parts.len();
            part
        };
        Element(answers.iter().map(pick).collect())
    };
    Ok((0..total).map(element).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parts(field: &str, count: usize) -> Vec<Part> {
        (0..count).map(|n| Part::new(format!("{field}{n}"), json!({field: n, "name": field}), Origin::Plain)).collect()
    }

    #[test]
    fn generators_multiply_and_the_first_wins_a_key() {
        let answers = [parts("a", 2), parts("b", 2)];
        let elements = product(&answers).unwrap();
        let keys: Vec<_> = elements.iter().map(Element::key).collect();
        assert_eq!(keys, ["a0 and b0", "a1 and b0", "a0 and b1", "a1 and b1"]);
        let values = elements[1].values().unwrap();
        assert_eq!([&values["name"], &values["generators"][1]["name"]], ["a", "b"]);
    }

    #[test]
    fn too_many_elements_are_a_failure_and_an_empty_answer_gives_none() {
        assert!(product(&[parts("a", 101), parts("b", 100)]).is_err());
        assert!(product(&[parts("a", 101), parts("b", 100), Vec::new()]).unwrap().is_empty());
    }
}
