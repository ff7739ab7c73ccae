//! The value that a scalar ends up with.
//!
//! kustomize prints an object by writing it with go-yaml v3, reading that back, and passing the result through JSON.
//! This module gives the outcome of those steps without taking them.

use std::borrow::Cow;

use base64::Engine;

use super::quoting::{Traits, doubles_break, is_indented};
use super::typing::{self, Resolved};
use super::{Error, Scalar, Style, Tag, parse};

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i128),
    /// Finite.
    Float(f64),
    Str(Cow<'a, str>),
}

impl Scalar {
    /// The value after a trip through YAML text. `flow` says that the scalar stands inside `{}` or `[]`.
    pub fn value(&self, flow: bool) -> Result<Value<'_>, Error> {
        match self.tag {
            Tag::Str | Tag::Merge | Tag::Other => return self.string_value(flow),
            Tag::Binary => return self.binary_value(),
            _ => {}
        }
        let resolved = typing::resolve(&self.text);
        if self.tag != Tag::Untyped && self.tag != resolved.tag() {
            return match (self.tag, resolved) {
                (Tag::Float, Resolved::Int(int)) => Ok(Value::Float(int as f64)),
                _ => Err(Error::new(self.line, format!("a field of type {:?} holds text of another type", self.tag))),
            };
        }
        // Inside `{}` and `[]` the writer quotes these, which makes them strings unless it writes their tag too.
        let quoted = !matches!(self.style, Style::Plain | Style::Tagged)
            || self.text.starts_with('\t')
            || flow && (self.text.is_empty() || self.text.contains(':'));
        if quoted && (self.style != Style::Tagged || self.tag == Tag::Untyped) {
            return self.string_value(flow);
        }
        self.convert(resolved)
    }

    /// The value as it was read, with no trip through text.
    pub fn direct_value(&self) -> Result<Value<'_>, Error> {
        match self.tag {
            Tag::Null => Ok(Value::Null),
            Tag::Str => Ok(Value::Str(Cow::Borrowed(&self.text))),
            _ => self.value(false),
        }
    }

    /// The value by YAML 1.1, in which kustomizations are read: `yes` is true and a date stays text.
    pub fn old_value(&self) -> Result<Value<'_>, Error> {
        match (self.tag, typing::old_bool(&self.text)) {
            (Tag::Str, Some(value)) if self.style == Style::Plain => Ok(Value::Bool(value)),
            (Tag::Timestamp, _) => Ok(Value::Str(Cow::Borrowed(&self.text))),
            _ => self.direct_value(),
        }
    }

    /// Whether YAML 1.1 would read the text, without quotes, as something other than a string: `5`, but also `a: b`
    /// or a blank. Text of several lines, and text that is no valid YAML, count as strings.
    pub fn needs_quotes(&self) -> bool {
        if Traits::of(&self.text).plain() {
            return typing::is_old_non_string(&self.text);
        }
        // Each patch asks this of every annotation, so a long text is judged by its looks.
        match &self.text {
            text if text.contains('\n') => false,
            text if text.len() > 512 => text.starts_with(['{', '[']) || text.contains(": "),
            text => parse::parse_string(text).is_some_and(|node| {
                node.as_scalar().is_none_or(|read| {
                    read.style == Style::Plain && (read.tag == Tag::Null || typing::is_old_non_string(&read.text))
                })
            }),
        }
    }

    /// Refuses a key that would not come back as a string. Only those of the outermost map are converted.
    pub(super) fn check_key(&self, flow: bool) -> Result<(), Error> {
        if self.tag == Tag::Str || self.text.is_empty() {
            return Ok(());
        }
        match self.value(flow) {
            Ok(Value::Str(text)) if text == self.text.as_str() => Ok(()),
            _ => Err(Error::new(self.line, format!("the key {} is not a string; {KEY_REMEDY}", self.text))),
        }
    }

    fn convert(&self, resolved: Resolved) -> Result<Value<'_>, Error> {
        Ok(match resolved {
            Resolved::Null => Value::Null,
            Resolved::Bool(value) => Value::Bool(value),
            Resolved::Int(value) => Value::Int(value),
            Resolved::Float(value) if value.is_finite() => Value::Float(value),
            Resolved::Float(_) => return Err(Error::new(self.line, "JSON has no .inf or .nan; quote the value")),
            Resolved::Timestamp(text) => Value::Str(Cow::Owned(text)),
            Resolved::Str => Value::Str(Cow::Borrowed(&self.text)),
        })
    }

    fn string_value(&self, flow: bool) -> Result<Value<'_>, Error> {
        let in_block = || {
            let block = matches!(self.style, Style::Literal | Style::Folded)
                || matches!(self.style, Style::Plain | Style::Tagged) && self.text.contains('\n');
            block && !flow && Traits::of(&self.text).block_in_v3()
        };
        if self.text.starts_with('\t') && in_block() {
            return Err(Error::new(
                self.line,
                "kustomize cannot print text of several lines that starts with a tab; remove the tab",
            ));
        }
        let folded = self.style == Style::Folded && in_block();
        Ok(Value::Str(if folded { Cow::Owned(refold(&self.text)) } else { Cow::Borrowed(&self.text) }))
    }

    fn binary_value(&self) -> Result<Value<'_>, Error> {
        let bytes = base64::engine::general_purpose::STANDARD.decode(self.text.replace(['\r', '\n'], ""));
        let bytes = bytes.map_err(|_| Error::new(self.line, "a !!binary value is not valid base64"))?;
        Ok(Value::Str(Cow::Owned(String::from_utf8_lossy(&bytes).into_owned())))
    }
}

const KEY_REMEDY: &str = "quote it (kustomize drops such quotes from labels, annotations and generated data)";

/// What becomes of a `>` scalar that go-yaml v3 writes and reads back.
fn refold(text: &str) -> String {
    let body = text.trim_start_matches('\n');
    let mut result = "\n".repeat(text.len() - body.len());
    let mut rest = body;
    while let Some((line, after)) = rest.split_once('\n') {
        rest = after.trim_start_matches('\n');
        let breaks = 1 + after.len() - rest.len();
        let written = breaks + usize::from(doubles_break(body, line));
        result += line;
        let read = match rest {
            "" if breaks == 1 => 1,
            "" => written,
            next if is_indented(line) || is_indented(next) => written,
            _ => written - 1,
        };
        result += &if read == 0 { " ".to_owned() } else { "\n".repeat(read) };
    }
    result + rest
}

/// Go's shortest `%g`.
pub fn format_float(value: f64) -> String {
    format_with_exponent_outside(value, -4..6, 2)
}

/// A float as Go's JSON encoder writes it.
pub fn format_json_float(value: f64) -> String {
    format_with_exponent_outside(value, -6..21, 1)
}

fn format_with_exponent_outside(value: f64, plain: std::ops::Range<i32>, width: usize) -> String {
    let scientific = format!("{value:e}");
    let parts = scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    match parts {
        Some((digits, exponent)) if !plain.contains(&exponent) => {
            format!("{digits}e{}{:0width$}", if exponent < 0 { '-' } else { '+' }, exponent.abs())
        }
        _ => value.to_string(),
    }
}

/// The last step of printing reads JSON as YAML, where U+0085 is a line break and control characters are refused.
pub(super) fn reread_json(text: Cow<'_, str>, line: u32) -> Result<Cow<'_, str>, Error> {
    if memchr::memchr3(0x7F, 0xC2, 0xEF, text.as_bytes()).is_none() {
        return Ok(text);
    }
    if text.contains(|c| matches!(c, '\u{7F}'..='\u{84}' | '\u{86}'..='\u{9F}' | '\u{FFFE}' | '\u{FFFF}')) {
        return Err(Error::new(line, "a string holds a control character that kustomize cannot print"));
    }
    let mut result = String::new();
    let mut rest = &*text;
    while let Some(start) = rest.find('\u{85}') {
        let (before, run) = rest.split_at(start);
        rest = run.trim_start_matches([' ', '\u{85}']);
        let breaks = run[..run.len() - rest.len()].matches('\u{85}').count();
        result += before.trim_end_matches(' ');
        result += &if breaks == 1 { " ".to_owned() } else { "\n".repeat(breaks - 1) };
    }
    Ok(Cow::Owned(result + rest))
}
