//! `eq` and its kin. Integers of any type compare with each other, but not with floats.

use std::cmp::Ordering;

use super::{Args, Function, ok, pure};
use crate::Param::Any;
use crate::{Error, Result, Value};

pub const TABLE: &[Function] = &[
    pure("eq", &[Any, Any], equals_any).rest(Any),
    pure("ne", &[Any, Any], |a| ok(!equal(&a[0], &a[1])?)),
    pure("lt", &[Any, Any], |a| ok(order(&a[0], &a[1])?.is_lt())),
    pure("le", &[Any, Any], |a| ok(order(&a[0], &a[1])?.is_le())),
    pure("gt", &[Any, Any], |a| ok(order(&a[0], &a[1])?.is_gt())),
    pure("ge", &[Any, Any], |a| ok(order(&a[0], &a[1])?.is_ge())),
];

fn equals_any(args: Args) -> Result<Value> {
    for other in &args[1..] {
        if equal(&args[0], other)? {
            return ok(true);
        }
    }
    ok(false)
}

fn equal(a: &Value, b: &Value) -> Result<bool> {
    let is_nil = |value: &Value| match value {
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.is_nil(),
        other => other.is_nil(),
    };
    match (a, b) {
        (Value::Bool(a), Value::Bool(b)) => Ok(a == b),
        _ if a.is_nil() || b.is_nil() || (is_nil(a) || is_nil(b)) && a.kind() == b.kind() => Ok(is_nil(a) == is_nil(b)),
        (Value::Object(first), Value::Object(second)) if a.kind() == "ptr" => Ok(std::rc::Rc::ptr_eq(first, second)),
        _ if a.kind() == "struct" && b.kind() == "struct" => a.deep_equal(b),
        _ => order(a, b).map(Ordering::is_eq),
    }
}

/// NaN counts as greater, because Go's `gt` is "not `le`".
fn order(a: &Value, b: &Value) -> Result<Ordering> {
    match (a, b) {
        (Value::String(a) | Value::Number(a), Value::String(b) | Value::Number(b)) => Ok(a.cmp(b)),
        (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(b).unwrap_or(Ordering::Greater)),
        _ => a.as_integer().zip(b.as_integer()).map(|(a, b)| a.cmp(&b)).ok_or_else(|| incomparable(a, b)),
    }
}

fn incomparable(a: &Value, b: &Value) -> Error {
    let remedy = match (a, b) {
        (Value::Float(_), other) | (other, Value::Float(_)) if other.as_integer().is_some() => {
            "; a number from YAML is a float64, so convert it with `int`"
        }
        _ => "",
    };
    Error::new(format!(
        "the values cannot be compared: one is {} and the other is {}{remedy}",
        a.describe(),
        b.describe()
    ))
}
