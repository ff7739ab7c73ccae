//! What an apply would most likely make of an object, for a user who may read it but not dry-run a write.

use serde_json::Value;

use crate::plan::{Managers, Stale};

/// `body` merged into `live` by the managed fields, less the differences that the API server would not store.
pub fn applied(body: &Value, live: &Value) -> Value {
    let mut merged = Managers::of(live).merge(body, &Stale::default());
    settle(&mut merged, live);
    merged
}

fn settle(merged: &mut Value, live: &Value) {
    match (merged, live) {
        (Value::Object(fields), Value::Object(live)) => fields.retain(|name, value| match live.get(name) {
            Some(live) if matches!(name.as_str(), "limits" | "requests" | "hard" | "capacity") => {
                respell(value, live);
                true
            }
            Some(live) => {
                settle(value, live);
                true
            }
            None => !is_empty(value),
        }),
        (Value::Array(items), Value::Array(live)) => items.iter_mut().zip(live).for_each(|(it, live)| settle(it, live)),
        _ => {}
    }
}

/// Gives each of a map of quantities the spelling that it has in the cluster, if it is the same there.
fn respell(quantities: &mut Value, live: &Value) {
    for (name, value) in quantities.as_object_mut().into_iter().flatten() {
        if quantity(value).is_some() && quantity(value) == quantity(&live[name]) {
            *value = live[name].clone();
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|it| it.is_empty())
}

/// A quantity in thousandths, since the server stores `0.5` as `500m` and `1024Mi` as `1Gi`.
fn quantity(value: &Value) -> Option<i128> {
    let text = value.as_str().map(str::to_owned).or_else(|| Some(value.as_number()?.to_string()))?;
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = &text[number.len()..];
    let power =
        |letter: &str| ["K", "M", "G", "T", "P", "E"].iter().zip(1..).find(|(it, _)| **it == letter).map(|it| it.1);
    let factor = match (unit, unit.strip_suffix('i')) {
        ("m", _) => 0.001,
        ("", _) => 1.0,
        ("k", _) => 1000.0,
        (_, Some(binary)) => 1024f64.powi(power(binary)?),
        (decimal, None) => 1000f64.powi(power(decimal)?),
    };
    Some((number.parse::<f64>().ok()? * factor * 1000.0).round() as i128)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn another_spelling_of_a_quantity_and_an_empty_value_are_no_change() {
        let live = json!({"limits": {"cpu": "500m", "memory": "1Gi", "pods": "2"}, "data": {"version": "1.2"}});
        let mut merged =
            json!({"limits": {"cpu": 0.5, "memory": "1024Mi", "pods": 3}, "data": {"version": "1.20"}, "env": []});
        settle(&mut merged, &live);
        assert_eq!(merged, json!({"limits": {"cpu": "500m", "memory": "1Gi", "pods": 3}, "data": {"version": "1.20"}}));
    }
}
