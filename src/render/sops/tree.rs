//! The tree that sops makes of a file of any format, and opening its values.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Error;
use super::cipher::{Kind, Opener, Sealed};
use yaml::{Scalar, Tag, Value};

/// Where the values stand that say which object a document is. Every message about it needs them.
const IDENTITY: [&str; 4] = ["apiVersion:", "kind:", "metadata:name:", "metadata:namespace:"];

pub enum Tree {
    Map(Vec<Item>),
    List(Vec<Item>),
    Scalar(Scalar),
}

/// Comments stand among the values, in the order of the file.
pub enum Item {
    /// Without its `#`. One that is `inline` ends the line of the next value.
    Comment { text: String, inline: bool },
    /// In a list the key is empty.
    Entry { key: String, value: Tree },
}

impl Item {
    pub fn comment(text: &str) -> Self {
        Self::Comment { text: text.into(), inline: false }
    }

    pub fn string(key: &str, value: &str) -> Self {
        Self::Entry { key: key.into(), value: Tree::Scalar(Scalar::string(value)) }
    }
}

/// The items that are no comments.
pub fn entries(items: &[Item]) -> impl Iterator<Item = (&str, &Tree)> {
    items.iter().filter_map(|item| match item {
        Item::Entry { key, value } => Some((key.as_str(), value)),
        Item::Comment { .. } => None,
    })
}

impl Tree {
    /// A single value as a format without types spells it.
    pub fn text(&self) -> Option<String> {
        let Self::Scalar(scalar) = self else { return None };
        Some(match scalar.direct_value() {
            Ok(Value::Null) => "<nil>".into(),
            Ok(Value::Float(number)) => number.to_string(),
            Ok(value) => value.to_text().into(),
            Err(_) => scalar.text.to_string(),
        })
    }
}

/// Decrypts in place, and notes the secret values.
pub struct Walk<'a> {
    pub opener: Opener<'a>,
    /// The keys down to here, each with a colon after it.
    pub path: String,
    pub values: &'a mut Vec<Vec<u8>>,
}

impl Walk<'_> {
    /// The reader has bounded the depth.
    pub fn items(&mut self, items: &mut [Item], in_map: bool) -> Result<(), Error> {
        for item in items {
            memory::reserve(0)?;
            if let Some(comment) = self.comment(item, in_map) {
                *item = comment;
            } else if let Item::Entry { key, value } = item {
                let parent = self.path.len();
                self.path.extend(in_map.then_some([key.as_str(), ":"]).into_iter().flatten());
                match value {
                    Tree::Map(items) => self.items(items, true)?,
                    Tree::List(items) => self.items(items, false)?,
                    Tree::Scalar(scalar) => self.scalar(scalar)?,
                }
                self.path.truncate(parent);
            }
        }
        Ok(())
    }

    /// The item opened, if it is an encrypted comment. No MAC covers those, and sops leaves one that does not open.
    fn comment(&mut self, item: &Item, in_map: bool) -> Option<Item> {
        let text = match item {
            Item::Comment { text, .. } => text.as_str(),
            // In a list it is stored as one more item.
            Item::Entry { value: Tree::Scalar(scalar), .. } if !in_map => &scalar.text,
            Item::Entry { .. } => return None,
        };
        let sealed = Sealed::parse(text).filter(|sealed| sealed.kind == Kind::Comment)?;
        let opened = self.opener.open(&sealed, if self.path.is_empty() { ":" } else { &self.path });
        Some(Item::comment(&opened.as_deref().map_or(text.into(), String::from_utf8_lossy)))
    }

    fn scalar(&mut self, scalar: &mut Scalar) -> Result<(), Error> {
        let Some(sealed) = Sealed::parse(&scalar.text) else {
            self.opener.pass(mac_text(scalar).as_bytes());
            return Ok(());
        };
        // The MAC would not cover what such a value holds.
        if sealed.kind == Kind::Comment {
            return Err(Error::Changed);
        }
        memory::reserve(4 * scalar.text.len())?;
        let plain = self.opener.open(&sealed, &self.path)?;
        let opened = match (str::from_utf8(&plain), sealed.kind) {
            (Ok(text), Kind::Bool) => Scalar::plain(text.to_lowercase()),
            (Ok(text), Kind::Float) if Scalar::plain(text).tag == Tag::Int => Scalar::plain(format!("{text}.0")),
            (Ok(text), Kind::Float | Kind::Literal) => Scalar::plain(text),
            (Ok(text), _) => Scalar::string(text),
            (Err(_), _) => Scalar::new(BASE64_STANDARD.encode(&plain), Tag::Binary),
        };
        if sealed.kind != Kind::Bool && !IDENTITY.contains(&self.path.as_str()) {
            self.values.push(plain);
        }
        *scalar = opened;
        Ok(())
    }
}

/// The MAC covers a value as sops prints it after reading it, not as the file spells it.
fn mac_text(scalar: &Scalar) -> Cow<'_, str> {
    match scalar.direct_value() {
        Ok(Value::Null) => "".into(),
        Ok(Value::Bool(true)) => "True".into(),
        Ok(Value::Bool(false)) => "False".into(),
        Ok(Value::Int(number)) => number.to_string().into(),
        Ok(Value::Float(number)) => number.to_string().into(),
        Ok(Value::Str(text)) => text,
        Err(_) => scalar.text.as_str().into(),
    }
}
