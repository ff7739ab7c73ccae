//! What an expanded string becomes: itself, byte for byte, or the YAML that it spells.
//!
//! Flux expands an object's printed YAML and reads that again. That is how `replicas: ${N}` gives a number, and also
//! how ` #` cuts a password short. Here the text is read as YAML only where the field may want more than a string.

use serde_json::Value;

use super::Variables;
use super::fields::Takes;
use kustomize::Quoting;
use yaml::{Node, Style};

/// All that is known about a string before it is expanded.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub template: &'a str,
    pub takes: Takes,
    pub quoting: Quoting,
    pub is_item: bool,
    /// The manifest was written for Flux, where its quotes have no effect.
    pub for_flux: bool,
}

impl Site<'_> {
    /// Whether a value of one line loses the line break at its end, which `echo` and `|` leave there.
    pub fn trims_values(&self) -> bool {
        self.for_flux
            || match self.takes {
                Takes::Text => false,
                Takes::Unknown => self.quoting == Quoting::Plain,
                Takes::Word | Takes::Other => true,
            }
    }

    pub fn value(&self, text: String, variables: &Variables) -> Value {
        // A text such as `*.${DOMAIN}` is printed in quotes, and so is a string to Flux too.
        if !prints_plain(self.template) {
            return text.into();
        }
        self.unquoted(&text, variables).map(Value::from).or_else(|| self.typed(&text)).unwrap_or_else(|| text.into())
    }

    /// Whether the manifest itself asks for a string.
    fn is_quoted(&self) -> bool {
        !self.for_flux && matches!(self.quoting, Quoting::Chosen | Quoting::Block)
    }

    /// The text without the quotes that were put around it to keep it a string in Flux.
    fn unquoted(&self, text: &str, variables: &Variables) -> Option<String> {
        let trimmed = text.trim();
        let quote = trimmed.get(..1).filter(|first| matches!(*first, "\"" | "'"))?;
        let inner = trimmed[1..].strip_suffix(quote).filter(|_| !self.is_quoted() || self.quoting != Quoting::Block)?;
        let read = read(trimmed).and_then(|node| Some(node.as_scalar()?.text.to_string()));
        if variables.has_value(trimmed) {
            // Quotes in the manifest keep those of a value, unless the value would be another without them.
            let is_bare = self.for_flux || self.quoting == Quoting::Plain;
            read.filter(|read| is_bare || !inner.contains('\n') && !prints_plain(read))
        } else if variables.has_value(quote) {
            // `${quote}${V}${quote}`
            Some(read.filter(|_| !inner.contains(['\n', '\r'])).unwrap_or_else(|| inner.to_owned()))
        } else {
            read
        }
    }

    /// What the text is other than a string, if the field may take that.
    fn typed(&self, text: &str) -> Option<Value> {
        let wants_string = self.takes == Takes::Text || self.takes != Takes::Other && self.is_quoted();
        if wants_string {
            return None;
        }
        let node = read(text)?;
        let is_whole = match &node {
            // Not `1 #2`, nor `&a 1`.
            Node::Scalar(scalar) => {
                scalar.text == text.trim() || scalar.style == Style::Tagged && text.starts_with("!!")
            }
            _ => text.trim_start().starts_with(['[', '{']) || self.is_item && self.quoting == Quoting::Plain,
        };
        let value = node.to_old_json().ok().filter(|_| is_whole)?;
        let fits = match (self.takes, &value) {
            (_, Value::String(_)) => text.starts_with("!!"),
            (Takes::Word, value) => value.is_null(),
            // Where quotes say nothing, `1.20` and `007` are more likely text than 1.2 and 7.
            (Takes::Unknown, Value::Number(number)) => {
                self.quoting == Quoting::Plain || number.to_string() == text.trim()
            }
            _ => true,
        };
        fits.then_some(value)
    }
}

fn prints_plain(text: &str) -> bool {
    Node::string(text).to_yaml().is_ok_and(|printed| !printed.starts_with(['"', '\'', '|']))
}

/// The text as one YAML value, without its line breaks, as Flux reads it. A value is never large enough to store if
/// it is too large for this.
fn read(text: &str) -> Option<Node> {
    const MAX_WEIGHT: usize = 4 << 20;
    let mut documents = yaml::parse(text.replace(['\n', '\r'], "").as_bytes()).ok()?;
    let node = documents.pop().unwrap_or_else(|| yaml::Scalar::plain("").into());
    let weight = node.weight();
    (documents.is_empty() && weight <= MAX_WEIGHT && memory::reserve(16 * weight).is_ok()).then_some(node)
}
