//! Go's `reflect.DeepEqual`.

use super::Value;
use crate::Result;
use crate::limits::{self, Nesting};

impl Value {
    /// Values of different types are never equal.
    pub fn deep_equal(&self, other: &Self) -> Result<bool> {
        equal(self, other, Nesting::default())
    }
}

fn equal(a: &Value, b: &Value, nesting: Nesting) -> Result<bool> {
    let nesting = nesting.inside()?;
    Ok(match (a, b) {
        _ if a.type_name() != b.type_name() => false,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Float(a), Value::Float(b)) => a == b,
        (
            Value::String(a) | Value::Number(a) | Value::Bytes(a),
            Value::String(b) | Value::Number(b) | Value::Bytes(b),
        ) => {
            limits::spend(a.len().min(b.len()) / 256)?;
            a == b
        }
        (Value::List(a), Value::List(b)) => {
            a.is_nil() == b.is_nil() && a.len() == b.len() && all_equal(a.iter().zip(b.iter()), nesting)?
        }
        (Value::Map(a), Value::Map(b)) if a.is_same(b) => true,
        (Value::Map(a), Value::Map(b)) if a.is_nil() != b.is_nil() || a.len() != b.len() => false,
        (Value::Map(a), Value::Map(b)) => {
            let (a, b) = (a.borrow(), b.borrow());
            limits::spend_on_bytes(a.keys().map(|key| 32 + key.len()).sum())?;
            a.keys().eq(b.keys()) && all_equal(a.values().zip(b.values()), nesting)?
        }
        (Value::Object(a), Value::Object(b)) => {
            let (first, second) = (a.fields(), b.fields());
            a.text() == b.text() && all_equal(first.iter().zip(&second).map(|(a, b)| (&a.1, &b.1)), nesting)?
        }
        _ => a.as_integer() == b.as_integer(),
    })
}

fn all_equal<'a>(pairs: impl Iterator<Item = (&'a Value, &'a Value)>, nesting: Nesting) -> Result<bool> {
    for (a, b) in pairs {
        if !equal(a, b, nesting)? {
            return Ok(false);
        }
    }
    Ok(true)
}
