//! Changing a field the way kustomize's setters do.

use compact_str::CompactString;

use super::Result;
use super::error::fail;
use yaml::{Map, Node, Scalar, Style, Tag};

/// Changes to linked scalars that their twins have yet to follow.
///
/// Where kustomize adds a label to several fields of an object, it puts one node in all of them. Whatever later sets
/// the label in one of those fields therefore sets it in the others too, selectors included.
#[derive(Default)]
pub struct Links(foldhash::HashMap<u16, Scalar>);

impl Links {
    /// Runs `change` on an object, and then has the twins follow.
    pub fn edit(object: &mut Node, change: impl FnOnce(&mut Node, &mut Self) -> Result<()>) -> Result<()> {
        let mut links = Self::default();
        change(object, &mut links)?;
        links.settle(object);
        Ok(())
    }

    pub fn changed(&mut self, scalar: &Scalar) {
        if scalar.link != 0 {
            self.0.insert(scalar.link, scalar.clone());
        }
    }

    /// Gives a scalar what one of its twins was last set to. To be called before reading one that may have twins.
    pub fn catch_up(&self, scalar: &mut Scalar) {
        if scalar.link != 0
            && let Some(latest) = self.0.get(&scalar.link)
        {
            scalar.clone_from(latest);
        }
    }

    /// Brings every twin up to date.
    pub fn settle(self, object: &mut Node) {
        if !self.0.is_empty() {
            object.for_each_scalar(&mut |scalar| self.catch_up(scalar));
        }
    }

    /// Changes a scalar, and with it its twins.
    pub fn update(&mut self, scalar: &mut Scalar, change: impl FnOnce(&mut Scalar)) {
        self.catch_up(scalar);
        change(scalar);
        self.changed(scalar);
    }

    /// Replaces a scalar. The new one takes over the old one's quoting, so `5` over `"x"` is a string.
    pub fn overwrite(&mut self, old: &mut Scalar, new: Scalar) {
        self.update(old, |old| *old = Scalar { style: old.style, link: old.link, ..new });
    }

    /// Like [`Links::overwrite`], for a field that should hold a scalar.
    pub fn set(&mut self, field: &mut Node, new: Scalar) -> Result<()> {
        self.overwrite(scalar_mut(field)?, new);
        Ok(())
    }

    /// Sets a key, adding it if it is missing.
    pub fn set_key(&mut self, map: &mut Map, key: &str, new: Scalar) {
        match map.get_mut(key) {
            Some(Node::Scalar(old)) => self.overwrite(old, new),
            Some(other) => *other = Scalar { style: Style::Plain, link: 0, ..new }.into(),
            None => map.push(Scalar::untyped(key), quoted_if_needed(new).into()),
        }
    }
}

/// kustomize quotes a string such as `yes` or `8080` whenever it sets one.
pub fn quoted_if_needed(mut scalar: Scalar) -> Scalar {
    quote_if_needed(&mut scalar);
    scalar
}

/// A string as kustomize writes one into a map that it makes.
pub fn new_string(text: impl Into<CompactString>) -> Scalar {
    let scalar = Scalar::string(text);
    if scalar.text.contains('\n') { scalar.styled(Style::Literal) } else { quoted_if_needed(scalar) }
}

pub fn quote_if_needed(scalar: &mut Scalar) {
    if matches!(scalar.tag, Tag::Str | Tag::Untyped) && scalar.style == Style::Plain && scalar.needs_quotes() {
        scalar.style = Style::Double;
    }
}

pub fn scalar_mut(field: &mut Node) -> Result<&mut Scalar> {
    match field {
        Node::Scalar(scalar) => Ok(scalar),
        other => fail!("expected a single value, found {}", other.describe()),
    }
}

/// None for null.
pub fn map_mut(field: &mut Node) -> Result<Option<&mut Map>> {
    match field {
        Node::Map(map) => Ok(Some(map)),
        other if other.is_null() => Ok(None),
        other => fail!("expected a map, found {}", other.describe()),
    }
}

/// None for null.
pub fn items_mut(field: &mut Node) -> Result<Option<&mut Vec<Node>>> {
    match field {
        Node::List(list) => Ok(Some(&mut list.items)),
        other if other.is_null() => Ok(None),
        other => fail!("expected a list, found {}", other.describe()),
    }
}

/// Turns a map into what kustomize writes back after reading it as strings: sorted, each value its source text.
pub fn stringify(map: &mut Map) {
    map.flow = false;
    for (key, value) in &mut map.entries {
        (key.tag, key.style) = (Tag::Untyped, Style::Plain);
        let line = value.line();
        let text = value.as_scalar_mut().map(|scalar| std::mem::take(&mut scalar.text)).unwrap_or_default();
        *value = Scalar { line, ..new_string(text) }.into();
    }
    map.sort_keeping_last();
}
