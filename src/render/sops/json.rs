//! A decrypted JSON file, in the bytes that `sops decrypt` prints: a generated Secret's name is a hash of them.

use super::super::redact::escape_markup;
use yaml::Node;

pub fn print(document: &Node) -> String {
    let mut json = String::new();
    write(document, 0, &mut json);
    escape_markup(&json) + "\n"
}

fn write(node: &Node, depth: usize, json: &mut String) {
    let (open, close, members): (_, _, Vec<_>) = match node {
        Node::Map(map) => ('{', '}', map.entries.iter().map(|(key, value)| (Some(key), value)).collect()),
        Node::List(list) => ('[', ']', list.items.iter().map(|item| (None, item)).collect()),
        Node::Scalar(_) => return json.push_str(&node.to_json().unwrap_or_else(|_| node.text().into()).to_string()),
    };
    json.push(open);
    for (index, (key, value)) in members.iter().enumerate() {
        json.extend([if index == 0 { "\n" } else { ",\n" }, &"\t".repeat(depth + 1)]);
        if let Some(key) = key {
            json.extend([&serde_json::Value::from(key.text.as_str()).to_string(), ": "]);
        }
        write(value, depth + 1, json);
    }
    if !members.is_empty() {
        json.extend(["\n", &"\t".repeat(depth)]);
    }
    json.push(close);
}
