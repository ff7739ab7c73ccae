//! The JSON that sops writes. It has no comments, and is read as YAML.

use super::tree::{Item, Tree, entries};
use yaml::{JsonStyle, Node, Scalar, Style, Tag};

/// `None` if a number has no JSON form.
pub fn write(document: &[Item]) -> Option<String> {
    let mut json = String::new();
    collection(document, true, 0, &mut json)?;
    Some(json + "\n")
}

fn collection(items: &[Item], is_map: bool, depth: usize, json: &mut String) -> Option<()> {
    let text = |scalar: Scalar| Node::from(scalar).to_json_text(JsonStyle::Go).ok();
    json.push(if is_map { '{' } else { '[' });
    for (index, (key, value)) in entries(items).enumerate() {
        memory::reserve(0).ok()?;
        json.extend([if index == 0 { "\n" } else { ",\n" }, &"\t".repeat(depth + 1)]);
        if is_map {
            json.extend([&text(Scalar::string(key))?, ": "]);
        }
        match value {
            Tree::Map(items) => collection(items, true, depth + 1, json)?,
            Tree::List(items) => collection(items, false, depth + 1, json)?,
            Tree::Scalar(scalar) => json.push_str(&text(json_scalar(scalar))?),
        }
    }
    if entries(items).next().is_some() {
        json.extend(["\n", &"\t".repeat(depth)]);
    }
    json.push(if is_map { '}' } else { ']' });
    Some(())
}

/// In double quotes, a string is spared what YAML's blocks do to some texts.
fn json_scalar(scalar: &Scalar) -> Scalar {
    if scalar.tag == Tag::Str { scalar.clone().styled(Style::Double) } else { scalar.clone() }
}
