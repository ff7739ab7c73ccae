//! How each string with a `${` in it was quoted in its file. A patch can lose that, and what substitutes variables
//! after the build needs it to tell text from a number.

use std::collections::BTreeMap;

use compact_str::CompactString;

use yaml::{Node, Scalar, Style};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Plain,
    /// Quoted in JSON or inside `{}` or `[]`, where `${` cannot stand without quotes.
    Forced,
    /// Quoted, or tagged `!!str`, though it need not be.
    Chosen,
    /// Written after `|` or `>`.
    Block,
}

impl Quoting {
    fn of(scalar: &Scalar, flow: bool) -> Self {
        match scalar.style {
            Style::Plain => Self::Plain,
            Style::Single | Style::Double if flow => Self::Forced,
            Style::Single | Style::Double | Style::Tagged => Self::Chosen,
            Style::Literal | Style::Folded => Self::Block,
        }
    }
}

/// A string is known by its line and its text, which stay with it wherever it is moved.
#[derive(Clone, Default)]
pub struct Quotes(BTreeMap<(u32, CompactString), Quoting>);

impl Quotes {
    pub fn of(node: &Node) -> Self {
        let mut quotes = Self::default();
        quotes.note(node, false);
        quotes
    }

    fn note(&mut self, node: &Node, flow: bool) {
        match node {
            Node::Map(map) => map.entries.iter().for_each(|(_, value)| self.note(value, flow || map.flow)),
            Node::List(list) => list.items.iter().for_each(|item| self.note(item, flow || list.flow)),
            // A text of several lines is a string however it was quoted. A refusal of memory ends the build anyway.
            Node::Scalar(scalar) => {
                if scalar.text.contains("${") && !scalar.text.contains('\n') && memory::reserve(0).is_ok() {
                    self.0.insert((scalar.line, scalar.text.clone()), Quoting::of(scalar, flow));
                }
            }
        }
    }

    /// Adds those of a patch.
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().map(|(string, quoting)| (string.clone(), *quoting)));
    }

    /// A string that no file has on a line of its own, such as a generated one, counts as quoted from necessity.
    pub fn get(&self, scalar: &Scalar) -> Quoting {
        let known = self.0.get(&(scalar.line, scalar.text.clone()));
        known.copied().unwrap_or_else(|| Quoting::of(scalar, true))
    }
}
