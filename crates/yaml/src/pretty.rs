//! Tree to YAML as go-yaml v3 prints Go's values with an indent of 2: lists are indented, and no line is folded.

use std::cmp::Ordering;

use super::print::{Line, MAX_SIMPLE_KEY};
use super::quoting::{self, Traits};
use super::{Map, Node, Scalar, Style, Tag, order};

impl Node {
    /// A scalar that is not a string is written as its text. A map that is marked `flow` keeps its order.
    pub fn to_pretty_yaml(&self) -> String {
        let mut out = String::new();
        node(&mut out, self, if matches!(self, Self::Scalar(_)) { 2 } else { 0 });
        out
    }
}

/// Starts where the output stands and ends with a line break.
fn node(out: &mut String, node_here: &Node, indent: usize) {
    match node_here {
        Node::Map(map) if map.entries.is_empty() => out.push_str("{}\n"),
        Node::List(list) if list.items.is_empty() => out.push_str("[]\n"),
        Node::Map(map) => entries(out, map, indent),
        Node::List(list) => {
            for (position, item) in list.items.iter().enumerate() {
                quoting::pad(out, if position == 0 { 0 } else { indent });
                out.push_str("- ");
                node(out, item, indent + 2);
            }
        }
        Node::Scalar(value) => {
            if scalar(out, value, indent) != Style::Literal {
                out.push('\n');
            }
        }
    }
}

fn entries(out: &mut String, map: &Map, indent: usize) {
    let sorted = order::sorted(map, key_order).ok().filter(|_| !map.flow);
    for (position, (key, value)) in sorted.unwrap_or_else(|| map.entries.iter().collect()).into_iter().enumerate() {
        quoting::pad(out, if position == 0 { 0 } else { indent });
        if Traits::of(&key.text).multiline || key.text.len() > MAX_SIMPLE_KEY {
            out.push_str("? ");
            node(out, &key.clone().into(), indent + 2);
            quoting::pad(out, indent);
            out.push_str(": ");
        } else if matches!(value, Node::Scalar(_)) || value.is_empty() {
            scalar(out, key, indent);
            out.push_str(": ");
        } else {
            scalar(out, key, indent);
            out.push_str(":\n");
            quoting::pad(out, indent + 2);
        }
        node(out, value, indent + 2);
    }
}

fn scalar(out: &mut String, scalar: &Scalar, indent: usize) -> Style {
    let traits = Traits::of(&scalar.text);
    let style = match scalar.tag {
        Tag::Str | Tag::Binary if scalar.text.contains('\n') && traits.block_in_v3() => Style::Literal,
        Tag::Str => traits.style(&scalar.text),
        _ => Style::Plain,
    };
    if scalar.tag == Tag::Binary {
        out.push_str("!!binary ");
    }
    let mut line = Line { out, indent, column: 0, width: usize::MAX };
    match style {
        Style::Plain => out.push_str(&scalar.text),
        Style::Literal => line.literal(&scalar.text),
        _ => line.quoted(&scalar.text, style),
    }
    style
}

/// The natural order, except that after a digit a letter comes before any other character.
fn key_order(a: &str, b: &str) -> Ordering {
    let mut after_digit = false;
    for (first, second) in a.chars().zip(b.chars()) {
        if first != second {
            if after_digit && first.is_alphabetic() != second.is_alphabetic() {
                return second.is_alphabetic().cmp(&first.is_alphabetic());
            }
            break;
        }
        after_digit = first.is_ascii_digit();
    }
    order::natural(a, b)
}
