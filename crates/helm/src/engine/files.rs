//! `.Files`.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use template::{Element, Error, List, Map, Result, Str, Type, Value, convert};

use super::objects::only_string;
use crate::glob::Glob;
use crate::{Chart, base_name};

static FILES: Type = Type { name: "engine.files", element: Element::Bytes, methods: Some(call) };

/// A match takes a pattern's length for each file.
const MAX_PATTERN_BYTES: usize = 1024;

/// The files of each chart, which its aliases share.
#[derive(Default)]
pub struct Contents(HashMap<*const Chart, Value>);

impl Contents {
    pub fn of(&mut self, chart: &Chart) -> Value {
        let entries = chart.files.iter().map(|file| (file.name.as_str(), Value::Bytes(file.data.clone().into())));
        self.0.entry(chart).or_insert_with(|| entries.collect::<Map>().with_type(&FILES).into()).clone()
    }
}

fn call(receiver: &Value, method: &str, args: &[Value]) -> Option<Result<Value>> {
    let files = receiver.as_map()?;
    let named = || only_string(method, args).map(|name| content(files.get(name).as_ref()));
    Some(match method {
        "Get" => named().map(Value::String),
        "GetBytes" => named().map(Value::Bytes),
        "Lines" => named().map(|text| lines(&text).into()),
        "Glob" => only_string(method, args).and_then(|pattern| glob(files, pattern)),
        "AsConfig" => as_yaml(files, Value::String),
        "AsSecrets" => as_yaml(files, |data| STANDARD.encode(data).into()),
        _ => return None,
    })
}

fn content(file: Option<&Value>) -> Str {
    if let Some(Value::Bytes(data)) = file { data.clone() } else { Str::default() }
}

fn lines(text: &[u8]) -> List {
    let body = text.strip_suffix(b"\n").unwrap_or(text);
    List::strings(body.split(|&byte| byte == b'\n').filter(|_| !text.is_empty()))
}

/// A pattern that cannot be read matches every file.
fn glob(files: &Map, pattern: &Str) -> Result<Value> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(Error::new(format!("a pattern has more than {MAX_PATTERN_BYTES} bytes")));
    }
    template::spend((4 + files.len()) * (1 + pattern.len() / 8))?;
    let glob = Glob::files(&pattern.to_text());
    let fits = |name: &Str| glob.as_ref().is_none_or(|glob| glob.matches(&name.to_text()));
    Ok(files.entries().into_iter().filter(|(name, _)| fits(name)).collect::<Map>().with_type(&FILES).into())
}

/// The `data` of a ConfigMap or a Secret.
fn as_yaml(files: &Map, encode: fn(Str) -> Value) -> Result<Value> {
    let entry = |(name, data): (&Str, &Value)| (Str::from(base_name(&name.to_text())), encode(content(Some(data))));
    let text = convert::to_yaml(&Value::Map(files.borrow().iter().map(entry).collect())).unwrap_or_default();
    Ok(text.strip_suffix('\n').unwrap_or(&text).into())
}
