//! `--set` and its kin: `a.b[0].c=value,d={one,two}`.

use serde_json::{Map, Value};

use super::{make_floats, overlay};
use crate::{Error, HostError, Result};

const MAX_INDEX: usize = 65_536;
const MAX_NAMES: usize = 31;

/// How the text after `=` is read.
#[derive(Clone, Copy)]
pub enum SetAs<'a> {
    /// `--set`: whole numbers, `true`, `false` and `null` are what they say, and the rest is text.
    Typed,
    /// `--set-string`
    Text,
    /// `--set-json`, which also takes a whole object without a key.
    Json,
    /// `--set-literal`: all the rest is one text, and `\` and `,` mean nothing.
    Literal,
    /// `--set-file`: the text names a file, which this function reads.
    File(&'a dyn Fn(&str) -> Result<String, HostError>),
}

enum Step {
    Name(String),
    Index(usize),
}

pub fn apply(values: &mut Map<String, Value>, text: &str, form: SetAs) -> Result<()> {
    if matches!(form, SetAs::Json) && text.trim_start().starts_with('{') {
        let object = serde_json::from_str(text).map_err(not_json)?;
        overlay(values, object);
        return Ok(());
    }
    let mut reader = Reader { rest: text, form };
    let mut root = Value::Object(std::mem::take(values));
    let outcome = reader.assign_all(&mut root);
    if let Value::Object(changed) = root {
        *values = changed;
    }
    outcome
}

struct Reader<'a> {
    rest: &'a str,
    form: SetAs<'a>,
}

impl Reader<'_> {
    fn assign_all(&mut self, root: &mut Value) -> Result<()> {
        while !self.rest.is_empty() {
            let start = self.rest;
            let path = self.path()?;
            let key = start[..start.len() - self.rest.len()].trim_end_matches('=');
            let value = self.value().map_err(|error| error.about(key))?;
            if !matches!(&path[..], [Step::Name(name), ..] if name.is_empty()) {
                *place(root, path).map_err(|fault| Error::Values(format!("{key}: {fault}")))? = value;
            }
        }
        Ok(())
    }

    /// The text up to one of `stops`, and which it was.
    fn until(&mut self, stops: &[char]) -> (String, Option<char>) {
        let literal = matches!(self.form, SetAs::Literal);
        let mut letters = self.rest.chars();
        let mut text = String::new();
        let stop = loop {
            match letters.next() {
                Some('\\') if !literal => text.extend(letters.next()),
                Some(letter) if !stops.contains(&letter) || (literal && letter == ',') => text.push(letter),
                stop => break stop,
            }
        };
        self.rest = letters.as_str();
        (text, stop)
    }

    fn skip(&mut self, letter: char) -> bool {
        self.rest.strip_prefix(letter).map(|rest| self.rest = rest).is_some()
    }

    /// Reads up to and including the `=`.
    fn path(&mut self) -> Result<Vec<Step>> {
        let fail = |fault: &str| Err(Error::Values(fault.into()));
        let mut path = Vec::new();
        for _ in 0..MAX_NAMES {
            let (name, mut stop) = self.until(&['=', '[', ',', '.']);
            if name.is_empty() && !path.is_empty() {
                return fail("a key has an empty name in it");
            }
            path.push(Step::Name(name));
            while stop == Some('[') && path.len() < yaml::MAX_DEPTH {
                match self.until(&[']']).0.parse() {
                    Ok(index @ 0..=MAX_INDEX) => path.push(Step::Index(index)),
                    _ => return fail(&format!("an index must be a number from 0 to {MAX_INDEX}")),
                }
                stop = ['=', '[', '.'].into_iter().find(|&stop| self.skip(stop));
            }
            match stop {
                Some('=') => return Ok(path),
                Some('.') => {}
                _ => return fail(r"a key has no value; write key=value, and \, for a comma within a value"),
            }
        }
        fail(&format!("a key has more than {MAX_NAMES} names"))
    }

    /// Reads up to and including the `,`.
    fn value(&mut self) -> Result<Value> {
        match self.form {
            SetAs::Literal => return Ok(std::mem::take(&mut self.rest).into()),
            SetAs::Json => return self.json(),
            _ if self.rest.is_empty() => return Ok("".into()),
            _ => {}
        }
        if !self.skip('{') {
            let (text, _) = self.until(&[',']);
            return self.scalar(text);
        }
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(&[',', '}']);
            let stop = stop.ok_or_else(|| Error::Values("a list must end with }".into()))?;
            items.push(self.scalar(text)?);
            if stop == '}' {
                self.skip(',');
                return Ok(items.into());
            }
        }
    }

    fn json(&mut self) -> Result<Value> {
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() || self.skip(',') {
            return Ok(Value::Null);
        }
        // A number or a word ends at the comma, which the JSON reader would take for part of it.
        let enclosed = self.rest.starts_with(['{', '[', '"']);
        let text = self.rest.split(',').next().filter(|_| !enclosed).unwrap_or(self.rest);
        let mut stream = serde_json::Deserializer::from_str(text).into_iter();
        let mut value = stream.next().unwrap_or(Ok(Value::Null)).map_err(not_json)?;
        self.rest = self.rest[stream.byte_offset()..].trim_start();
        self.skip(',');
        make_floats(&mut value);
        Ok(value)
    }

    fn scalar(&self, text: String) -> Result<Value> {
        Ok(match self.form {
            SetAs::File(read) => read(&text).map_err(|cause| Error::Host { doing: text, cause })?.into(),
            SetAs::Typed if text.eq_ignore_ascii_case("true") => true.into(),
            SetAs::Typed if text.eq_ignore_ascii_case("false") => false.into(),
            SetAs::Typed if text.eq_ignore_ascii_case("null") => Value::Null,
            SetAs::Typed if text == "0" || !text.starts_with('0') => {
                text.parse::<i64>().map_or(text.into(), Value::from)
            }
            _ => text.into(),
        })
    }
}

/// Makes the maps and lists on the way. As in Helm, only a list's item gives way to a map; nothing else is replaced.
fn place(mut value: &mut Value, path: Vec<Step>) -> Result<&mut Value, &'static str> {
    let mut steps = path.into_iter().peekable();
    while let Some(step) = steps.next() {
        let fresh = match steps.peek() {
            Some(Step::Name(_)) => Value::Object(Map::new()),
            Some(Step::Index(_)) => Value::Array(Vec::new()),
            None => Value::Null,
        };
        value = match (step, value) {
            (Step::Name(name), Value::Object(map)) => map.entry(name).or_insert(fresh),
            (Step::Index(index), Value::Array(list)) => {
                list.resize(list.len().max(index + 1), Value::Null);
                let item = &mut list[index];
                if item.is_null() || (fresh.is_object() && !item.is_object()) {
                    *item = fresh;
                }
                item
            }
            (Step::Name(_), _) => return Err("an earlier value on this path is not a map"),
            (Step::Index(_), _) => return Err("an earlier value on this path is not a list"),
        };
    }
    Ok(value)
}

fn not_json(error: serde_json::Error) -> Error {
    Error::Values(format!("invalid JSON: {error}"))
}
