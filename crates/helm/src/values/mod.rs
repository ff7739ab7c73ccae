//! Values: those that a user gives, and how they meet those of a chart and its subcharts.

mod coalesce;
mod schema;
mod schema_cost;
mod set;
mod tree;

use serde_json::{Map, Value as Json};

pub(crate) use self::coalesce::Coalescer;
pub(crate) use self::schema::Validator;
pub use self::set::SetAs;
pub(crate) use self::tree::{Instance, Link, at};
use crate::{Error, Result};

/// What a user gives, over a chart's own values. Whatever is added later wins, and maps are merged key by key.
///
/// As in Helm, a number from YAML or JSON is a float, and only `--set` gives integers.
#[derive(Clone, Default, PartialEq)]
pub struct Values(Map<String, Json>);

impl Values {
    /// Adds each document of a values file. Errors call it `name`.
    pub fn add_yaml(&mut self, name: &str, file: &[u8]) -> Result<()> {
        let invalid = |error: yaml::Error| Error::Values(format!("{name}:{}: {}", error.line, error.message));
        for (lines_above, mut text) in documents(file) {
            if !text.ends_with(b"\n") {
                text.to_mut().push(b'\n');
            }
            let shifted = |error: yaml::Error| invalid(yaml::Error { line: error.line + lines_above, ..error });
            let Some(document) = yaml::parse_config(&text).map_err(shifted)? else { continue };
            memory::reserve(4 * document.weight())?;
            match document.to_old_json().map_err(shifted)? {
                Json::Object(map) => self.add_json(map),
                Json::Null => {}
                _ => {
                    let message = format!("values must be a map, not {}", document.describe());
                    return Err(shifted(yaml::Error::new(document.line(), message)));
                }
            }
        }
        Ok(())
    }

    pub fn add_json(&mut self, map: Map<String, Json>) {
        overlay(&mut self.0, map);
    }

    /// Applies one argument of `--set` or its kin. Helm applies all files first, then `--set-json`, `--set`,
    /// `--set-string`, `--set-file` and `--set-literal`.
    pub fn set(&mut self, assignments: &str, form: SetAs) -> Result<()> {
        set::apply(&mut self.0, assignments, form)
    }

    pub fn as_json(&self) -> &Map<String, Json> {
        &self.0
    }

    pub(crate) fn to_map(&self) -> template::Map {
        self.0.iter().map(|(key, value)| (key.as_str(), template::convert::from_json(value, true))).collect()
    }
}

/// They may hold secrets.
impl std::fmt::Debug for Values {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// The text between lines that start with `---`, each with the number of lines above it.
fn documents(file: &[u8]) -> impl Iterator<Item = (u32, std::borrow::Cow<'_, [u8]>)> {
    let ends = memchr::memmem::find_iter(file, "\n---").map(|at| at + 1).chain([file.len()]);
    ends.scan((0, 0), |(start, lines), end| {
        let text = &file[*start..end];
        let above = *lines;
        *start = end;
        *lines += memchr::memchr_iter(b'\n', text).count() as u32;
        Some((above, text.into()))
    })
}

fn overlay(base: &mut Map<String, Json>, over: Map<String, Json>) {
    for (key, value) in over {
        match (base.entry(key).or_insert(Json::Null), value) {
            (Json::Object(base), Json::Object(over)) => overlay(base, over),
            (place, mut value) => {
                make_floats(&mut value);
                *place = value;
            }
        }
    }
}

fn make_floats(value: &mut Json) {
    match value {
        Json::Number(number) => *value = number.as_f64().into(),
        Json::Array(items) => items.iter_mut().for_each(make_floats),
        Json::Object(map) => map.values_mut().for_each(make_floats),
        _ => {}
    }
}
