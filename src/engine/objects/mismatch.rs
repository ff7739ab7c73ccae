//! The API server's complaints that a field has the wrong type, in the words of someone who writes YAML.

use std::sync::LazyLock;

use regex::Regex;

use crate::engine::desired::Wanted;
use kustomize::Location;

/// As in `.data.port: expected string, got &value.valueUnstructured{Value:8080}`. Several come on a line each.
static COMPLAINT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:\): |^\s*)\.(.+?): expected (string|numeric|boolean|list|map)\b.*?, got (.*)$").ok()
});

/// A field whose value has the wrong type.
pub struct Mismatch<'a> {
    /// As in `spec.containers[name="app"].image`.
    field: &'a str,
    remedy: &'static str,
}

impl Mismatch<'_> {
    pub fn describe(&self, wanted: &Wanted) -> String {
        let Self { field, remedy } = self;
        match wanted.manifest.line_of(field) {
            Some(line) => format!("{field} {remedy} ({})", Location { line, ..wanted.source.clone() }),
            None => format!("{field} {remedy}"),
        }
    }
}

/// The fields that the message complains of. No value is kept, since it may be secret.
pub fn mismatches(message: &str) -> Vec<Mismatch<'_>> {
    let complaints = COMPLAINT.iter().flat_map(|complaint| complaint.captures_iter(message));
    let mismatch = |(_, [field, expected, got]): (_, [_; 3])| Mismatch { field, remedy: remedy(expected, got) };
    complaints.map(|complaint| mismatch(complaint.extract())).collect()
}

fn remedy(expected: &str, got: &str) -> &'static str {
    let is_collection = got.contains("map[") || got.contains("[]interface");
    let is_string = got == "string" || got.contains("Value:\"") || got.starts_with('"');
    match expected {
        "string" if is_collection => "must be a string; quote it, or write it as a block after |",
        "string" => "must be a string; quote it",
        "numeric" if is_string => "must be a number; write it without quotes",
        "numeric" => "must be a number",
        "boolean" => "must be true or false, without quotes",
        "list" => "must be a list; begin each item with -",
        _ => "must be a map of names to values",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_complaint_becomes_its_field_and_a_remedy() {
        let message = r#"failed to create typed patch object (shop/web; apps/v1, Kind=Deployment): errors:
  .spec.paused: expected boolean, got &{true}
  .spec.replicas: expected numeric (int or float), got string
  .spec.containers[name="a"].command: expected list, got &{ls}
  .spec.containers[name="a"].env[name="P"].value: expected string, got &value.valueUnstructured{Value:8080}"#;
        let found: Vec<_> =
            mismatches(message).iter().map(|found| format!("{} {}", found.field, found.remedy)).collect();
        let expected = [
            "spec.paused must be true or false, without quotes",
            "spec.replicas must be a number; write it without quotes",
            r#"spec.containers[name="a"].command must be a list; begin each item with -"#,
            r#"spec.containers[name="a"].env[name="P"].value must be a string; quote it"#,
        ];
        assert_eq!(found, expected);
    }
}
