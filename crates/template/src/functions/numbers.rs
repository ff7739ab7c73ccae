//! Arithmetic. Any value counts as a number, and one that is none counts as 0.

use super::decimal::Decimal;
use super::{Args, Function, ok, pure, strings};
use crate::Param::{Any, Float, Int};
use crate::syntax::literal;
use crate::{Error, List, Result, Type, Value, format, limits};

pub const TABLE: &[Function] = &[
    pure("int", &[Any], |a| ok(Value::Int(to_int(&a[0])))),
    pure("int64", &[Any], |a| ok(Value::Int64(to_int(&a[0])))),
    pure("float64", &[Any], |a| ok(to_float(&a[0]))),
    pure("atoi", &[crate::Param::String], |a| ok(Value::Int(atoi(&a.utf8(0))))),
    pure("toDecimal", &[Any], |a| {
        ok(Value::Int64(i64::from_str_radix(&format::to_text(&a[0])?.to_text(), 8).unwrap_or(0)))
    }),
    pure("add1", &[Any], |a| ok(Value::Int64(to_int(&a[0]).wrapping_add(1)))),
    pure("add", &[], |a| integers(a, i64::wrapping_add)).rest(Any),
    pure("sub", &[Any, Any], |a| integers(a, i64::wrapping_sub)),
    pure("mul", &[Any], |a| integers(a, i64::wrapping_mul)).rest(Any),
    pure("div", &[Any, Any], |a| divide(a, i64::wrapping_div)),
    pure("mod", &[Any, Any], |a| divide(a, i64::wrapping_rem)),
    pure("max", &[Any], |a| integers(a, i64::max)).rest(Any).also(&["biggest"]),
    pure("min", &[Any], |a| integers(a, i64::min)).rest(Any),
    pure("add1f", &[Any], |a| decimals(&[a[0].clone(), Value::Int(1)], Decimal::add)),
    pure("addf", &[], |a| decimals(&a, Decimal::add)).rest(Any),
    pure("subf", &[Any], |a| decimals(&a, Decimal::subtract)).rest(Any),
    pure("mulf", &[Any], |a| decimals(&a, Decimal::multiply)).rest(Any),
    pure("divf", &[Any], |a| decimals(&a, Decimal::divide)).rest(Any),
    pure("maxf", &[Any], |a| ok(greatest(a.iter().map(to_float)))).rest(Any),
    pure("minf", &[Any], |a| ok(-greatest(a.iter().map(|value| -to_float(value))))).rest(Any),
    pure("ceil", &[Any], |a| ok(to_float(&a[0]).ceil())),
    pure("floor", &[Any], |a| ok(to_float(&a[0]).floor())),
    pure("round", &[Any, Int], round).rest(Float),
    pure("until", &[Int], |a| ok(steps(0, a.int(0), a.int(0).signum())?)),
    pure("untilStep", &[Int, Int, Int], |a| ok(steps(a.int(0), a.int(1), a.int(2))?)),
    pure("seq", &[], sequence).rest(Int),
];

pub fn to_int(value: &Value) -> i64 {
    match value {
        Value::Bool(truth) => i64::from(*truth),
        // What amd64 makes of a float that does not fit.
        Value::Float(real) if real.is_nan() || real.abs() >= i64::MAX as f64 => i64::MIN,
        Value::Float(real) => *real as i64,
        Value::String(text) | Value::Number(text) => {
            let text = text.to_text();
            let whole = text.trim_end_matches('0').strip_suffix('.').filter(|_| text.ends_with('0')).unwrap_or(&text);
            literal::integer(whole).and_then(|whole| i64::try_from(whole).ok()).unwrap_or(0)
        }
        Value::Object(_) if value.kind() != "int" => 0,
        _ => value.as_integer().unwrap_or(0) as i64,
    }
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(real) => *real,
        Value::Uint64(whole) => *whole as f64,
        Value::String(text) | Value::Number(text) => literal::float(&text.to_text()).unwrap_or(0.0),
        _ => to_int(value) as f64,
    }
}

/// In base 10. A number that is too large gives the nearest that fits.
pub fn atoi(text: &str) -> i64 {
    use std::num::IntErrorKind::{NegOverflow, PosOverflow};
    text.parse::<i64>().unwrap_or_else(|error| match error.kind() {
        PosOverflow => i64::MAX,
        NegOverflow => i64::MIN,
        _ => 0,
    })
}

fn integers(args: Args, combine: fn(i64, i64) -> i64) -> Result<Value> {
    ok(Value::Int64(args.iter().map(to_int).reduce(combine).unwrap_or(0)))
}

fn divide(args: Args, combine: fn(i64, i64) -> i64) -> Result<Value> {
    if to_int(&args[1]) == 0 { Err(Error::new("division by zero")) } else { integers(args, combine) }
}

fn decimals(values: &[Value], combine: fn(Decimal, Decimal) -> Result<Decimal>) -> Result<Value> {
    let mut numbers = values.iter().map(|value| Decimal::new(to_float(value)));
    let Some(first) = numbers.next() else { return ok(0.0) };
    ok(numbers.try_fold(first?, |result, next| combine(result.counted()?, next?))?.counted()?.to_float())
}

/// Infinity wins over NaN, and NaN over all else.
fn greatest(numbers: impl Iterator<Item = f64>) -> f64 {
    let rank = |number: &f64| (*number == f64::INFINITY, number.is_nan());
    numbers.max_by(|a, b| rank(a).cmp(&rank(b)).then(a.total_cmp(b))).unwrap_or(0.0)
}

fn round(args: Args) -> Result<Value> {
    let places = args.int(1).clamp(-400, 400) as i32;
    let scale = 10f64.powi(places);
    let scaled = to_float(&args[0]) * scale;
    let up = scaled.fract() >= args.get(2).map_or(0.5, to_float);
    ok(if up { scaled.ceil() } else { scaled.floor() } / scale)
}

/// From `start` to just before `stop`; empty if the step leads away from it.
fn steps(start: i64, stop: i64, step: i64) -> Result<List> {
    let toward = stop.cmp(&start) == step.cmp(&0) && step != 0;
    let count = if toward { stop.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    limits::reserve_items(count as usize)?;
    let numbers = (0..count as i64).map(|turn| Value::Int(start.wrapping_add(turn.wrapping_mul(step))));
    Ok(List::typed(Type::INTS, numbers.collect()))
}

/// As the `seq` command: `end`, `start end` or `start step end`.
fn sequence(args: Args) -> Result<Value> {
    let (start, step, end) = match args.len() {
        1 => (1, None, args.int(0)),
        2 => (args.int(0), None, args.int(1)),
        3 => (args.int(0), Some(args.int(1)), args.int(2)),
        _ => return ok(""),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(start, end.wrapping_add(direction), step.unwrap_or(direction))?;
    limits::spend(2 * numbers.len())?;
    strings::join(numbers.iter().map(format::to_text), b" ")
}
