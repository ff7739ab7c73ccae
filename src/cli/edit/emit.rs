//! New values as YAML, in the style of their neighbours.

use serde_json::{Value, json};

use yaml::Style;

/// The keys that people write first, in that order.
const LEADING: [&str; 8] =
    ["apiVersion", "name", "namespace", "newName", "newTag", "path", "patch", "includeSelectors"];

/// Whether the value takes lines of its own below its key.
pub fn is_nested(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty()) || value.as_object().is_some_and(|map| !map.is_empty())
}

/// The lines of a list or a map. A list below a key is indented by `list_indent`.
pub fn block(value: &Value, list_indent: usize) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(|value| item(value, Style::Plain, list_indent)).collect(),
        Value::Object(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|(key, _)| LEADING.iter().position(|leading| leading == key).unwrap_or(LEADING.len()));
            entries.into_iter().flat_map(|(key, value)| entry(key, value, list_indent)).collect()
        }
        _ => scalar(value, Style::Plain),
    }
}

fn entry(key: &str, value: &Value, list_indent: usize) -> Vec<String> {
    let key = flow(&key.into(), Style::Plain);
    if !is_nested(value) {
        return behind(&format!("{key}: "), "", scalar(value, Style::Plain));
    }
    let indent = " ".repeat(if value.is_array() { list_indent } else { 2 });
    [vec![format!("{key}:")], behind(&indent, &indent, block(value, list_indent))].concat()
}

/// The lines of a list item, from its dash on.
pub fn item(value: &Value, style: Style, list_indent: usize) -> Vec<String> {
    match is_nested(value) {
        true => behind("- ", "  ", block(value, list_indent)),
        false => behind("- ", "", scalar(value, style)),
    }
}

fn behind(first: &str, others: &str, lines: Vec<String>) -> Vec<String> {
    let prefix = |index| if index == 0 { first } else { others };
    lines
        .into_iter()
        .enumerate()
        .map(|(index, line)| if line.is_empty() { line } else { format!("{}{line}", prefix(index)) })
        .collect()
}

/// The lines of a scalar. Those after the first are indented relative to its key or dash.
pub fn scalar(value: &Value, style: Style) -> Vec<String> {
    match (value.as_str(), style) {
        (Some(_), Style::Double) => vec![value.to_string()],
        (Some(text), Style::Single) if !text.contains(char::is_control) => {
            vec![format!("'{}'", text.replace('\'', "''"))]
        }
        _ => yaml::to_yaml(&json!([value])).strip_prefix("- ").unwrap_or_default().lines().map(String::from).collect(),
    }
}

/// A value inside brackets or braces.
pub fn flow(value: &Value, style: Style) -> String {
    match scalar(value, style).as_slice() {
        [line] if !line.contains([',', ':', '?', '[', ']', '{', '}']) => line.clone(),
        _ => value.to_string(),
    }
}

/// Lines as text that starts at `column`.
pub fn indented(lines: &[String], column: usize) -> String {
    let line = |line: &String| if line.is_empty() { "\n".into() } else { format!("{:column$}{line}\n", "") };
    lines.iter().map(line).collect()
}
