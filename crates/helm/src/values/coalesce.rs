//! Fills given values with the defaults of a chart and its subcharts, and hands `global` down.
//!
//! Maps are shared as they are in Helm, and charts can tell: what a subchart's defaults add deep inside `global`
//! shows in its parent too.

use std::cell::Cell;

use template::{Map, Value};

use super::Instance;
use crate::{Error, Result};

const GLOBAL: &str = "global";
/// About what an entry takes in memory. A map takes as much as eight more.
const ENTRY_BYTES: usize = 80;
const MAX_DEPTH: usize = 2 * yaml::MAX_DEPTH;

/// What becomes of `null`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    /// A given null removes the default, and a default that is null is dropped.
    Resolve,
    /// They stay, for a later pass.
    Keep,
}

/// Counts its work, which aliases and imports can multiply.
pub struct Coalescer {
    entries_left: Cell<usize>,
}

impl Coalescer {
    pub fn new(max_bytes: usize) -> Self {
        Self { entries_left: Cell::new(max_bytes / ENTRY_BYTES) }
    }

    /// A copy of `given` with all defaults, as the chart's templates get it.
    pub fn resolve(&self, chart: &Instance, given: &Map) -> Result<Map> {
        let values = self.copy(given, Nulls::Keep, 0)?;
        self.fill_chart(&values, chart, Nulls::Resolve)?;
        Ok(values)
    }

    pub(super) fn fill_chart(&self, values: &Map, chart: &Instance, nulls: Nulls) -> Result<()> {
        self.spend(chart.defaults.len() + 8, 0)?;
        for (key, default) in chart.defaults.borrow().iter() {
            match (values.get(key), default) {
                (None, Value::Nil) | (Some(Value::Nil), _) if nulls == Nulls::Resolve => drop(values.remove(key)),
                (None, _) => drop(values.insert(key.clone(), self.copy_value(default, nulls, 0)?)),
                (Some(Value::Map(given)), Value::Map(default)) => {
                    // A null that is meant for a subchart must last until it meets the subchart's own default.
                    let for_subchart = chart.subcharts.iter().any(|subchart| subchart.name.as_bytes() == &**key);
                    let nulls = if for_subchart { Nulls::Keep } else { nulls };
                    self.fill(&given, &self.copy(default, nulls, 0)?, nulls, 0)?;
                }
                _ => {}
            }
        }
        for subchart in &chart.subcharts {
            let own = section(values, &subchart.name).ok_or_else(|| {
                Error::Values(format!("the value {:?} must be a map, as it is for a subchart", subchart.name))
            })?;
            self.hand_down_globals(values, &own)?;
            self.fill_chart(&own, subchart, nulls)?;
        }
        Ok(())
    }

    /// The parent's win, except that a map never replaces something else, nor the other way round.
    fn hand_down_globals(&self, parent: &Map, child: &Map) -> Result<()> {
        let Value::Map(globals) = parent.get(GLOBAL).unwrap_or_else(|| Map::new().into()) else { return Ok(()) };
        let Some(own) = section(child, GLOBAL) else { return Ok(()) };
        for (key, value) in globals.entries() {
            self.spend(value.as_map().map_or(1, |map| map.len() + 8), 0)?;
            let handed = match (value, own.get(&key)) {
                (Value::Map(map), None) => map.shallow_copy().into(),
                (Value::Map(map), Some(Value::Map(own))) => {
                    let merged = map.shallow_copy();
                    self.fill(&merged, &own, Nulls::Keep, 0)?;
                    merged.into()
                }
                (Value::Map(_), Some(_)) | (_, Some(Value::Map(_))) => continue,
                (value, _) => value,
            };
            own.insert(key, handed);
        }
        Ok(())
    }

    /// Adds to `values` what only `defaults` has, without copying it.
    pub(super) fn fill(&self, values: &Map, defaults: &Map, nulls: Nulls, depth: usize) -> Result<()> {
        self.spend(defaults.len(), depth)?;
        for (key, default) in defaults.entries() {
            match (values.get(&key), default) {
                (None, default) => drop(values.insert(key, default)),
                (Some(Value::Nil), default) if nulls == Nulls::Resolve && !default.is_nil() => drop(values.remove(key)),
                (Some(Value::Map(given)), Value::Map(default)) => self.fill(&given, &default, nulls, depth + 1)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn copy(&self, map: &Map, nulls: Nulls, depth: usize) -> Result<Map> {
        self.spend(map.len() + 8, depth)?;
        let entries = map.borrow();
        let kept = entries.iter().filter(|(_, value)| nulls == Nulls::Keep || !value.is_nil());
        kept.map(|(key, value)| Ok((key.clone(), self.copy_value(value, nulls, depth + 1)?))).collect()
    }

    fn copy_value(&self, value: &Value, nulls: Nulls, depth: usize) -> Result<Value> {
        Ok(match value {
            Value::Map(map) => self.copy(map, nulls, depth)?.into(),
            Value::List(items) if !items.is_empty() => {
                self.spend(items.len(), depth)?;
                let copies = items.iter().map(|item| self.copy_value(item, Nulls::Keep, depth + 1));
                Value::List(copies.collect::<Result<_>>()?)
            }
            other => other.clone(),
        })
    }

    pub(super) fn spend(&self, entries: usize, depth: usize) -> Result<()> {
        let left = self.entries_left.get().checked_sub(entries).filter(|_| depth <= MAX_DEPTH);
        let fault = "the values of the chart and its subcharts are too many, or nest too deep";
        self.entries_left.set(left.ok_or_else(|| Error::Values(fault.into()))?);
        Ok(memory::reserve(entries * ENTRY_BYTES)?)
    }
}

/// The map under `key`, which is added if there is nothing. `None` if something else is there.
fn section(values: &Map, key: &str) -> Option<Map> {
    if !values.contains_key(key) {
        values.insert(key, Map::new());
    }
    values.get(key)?.as_map().cloned()
}
