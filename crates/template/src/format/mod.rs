//! Go's `fmt`: how values print.

mod directive;
pub mod number;
pub mod quote;
mod value;

pub use directive::printf;

use self::value::Printer;
use crate::{Result, Str, Value, limits};

/// The flags, width and precision of a directive.
#[derive(Clone, Copy, Default)]
struct Spec {
    plus: bool,
    minus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    /// `%+v`
    field_names: bool,
    /// `%#v`
    go_syntax: bool,
    width: usize,
    precision: Option<usize>,
}

/// Appends the value as `%v` prints it.
pub fn write(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    Printer::new(out, Spec::default()).argument(value, 'v')
}

/// As `%v` prints it.
pub fn to_text(value: &Value) -> Result<Str> {
    if let Value::String(text) = value {
        return Ok(text.clone());
    }
    let mut out = Vec::new();
    write(&mut out, value)?;
    Ok(out.into())
}

/// As an action prints it, which follows a pointer first.
pub fn printed(value: &Value) -> Result<Str> {
    let text = to_text(value)?;
    Ok(match (value, text.strip_prefix(b"&{")) {
        (Value::Object(_), Some(_)) => text[1..].into(),
        _ => text,
    })
}

/// The values, with a space between two neighbours for which `spaced` holds.
pub fn join(values: &[Value], spaced: impl Fn(&Value) -> bool) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for (position, value) in values.iter().enumerate() {
        if position > 0 && spaced(&values[position - 1]) && spaced(value) {
            limits::append(&mut out, b" ")?;
        }
        write(&mut out, value)?;
    }
    Ok(out)
}

/// `fmt.Sprint`, which puts a space between values that are not strings.
pub fn print(values: &[Value]) -> Result<Vec<u8>> {
    join(values, |value| value.kind() != "string")
}
