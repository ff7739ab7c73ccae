//! Numbers and strings as Go spells them.

use std::borrow::Cow;

use crate::{Str, Value, text};

/// A number in a template: an `int`, unless it is written as a fraction or with an exponent.
pub fn number(text: &str) -> Option<Value> {
    if let Some(whole) = integer(text) {
        return i64::try_from(whole).map(Value::Int).or(u64::try_from(whole).map(Value::Uint64)).ok();
    }
    float(text).filter(|value| value.is_finite() && text.contains(['.', 'e', 'E', 'p', 'P'])).map(Value::Float)
}

/// Whether the number is negative, and the rest of it.
pub fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

/// An integer in the base that its prefix names, where a leading `0` means octal.
pub fn integer(text: &str) -> Option<i128> {
    let (negative, magnitude) = split_sign(text);
    let magnitude = without_underscores(magnitude)?;
    let (radix, digits) = match magnitude.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, magnitude.get(2..)?),
        [b'0', b'o' | b'O', ..] => (8, magnitude.get(2..)?),
        [b'0', b'b' | b'B', ..] => (2, magnitude.get(2..)?),
        [b'0', ..] => (8, &*magnitude),
        _ => (10, &*magnitude),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    Some(if negative { -value } else { value })
}

/// As `strconv.ParseFloat` reads it. A number that is too large is none.
pub fn float(text: &str) -> Option<f64> {
    let (negative, magnitude) = split_sign(text);
    let plain = without_underscores(magnitude).filter(|plain| !plain.starts_with(['+', '-']))?;
    let value = match plain.strip_prefix("0x").or(plain.strip_prefix("0X")) {
        Some(hex) => hex_float(hex)?,
        None => plain.parse().ok()?,
    };
    let named = plain.starts_with(['i', 'I']) || value.is_nan() && magnitude.len() == text.len();
    (value.is_finite() || named).then_some(if negative { -value } else { value })
}

fn hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok().filter(|_| !whole.starts_with('+'))?;
    Some(mantissa as f64 * 2f64.powi(exponent.parse::<i32>().ok()?.saturating_sub(4 * fraction.len() as i32)))
}

/// An underscore may stand between digits, or between the base's prefix and a digit.
fn without_underscores(text: &str) -> Option<Cow<'_, str>> {
    if !text.contains('_') {
        return Some(Cow::Borrowed(text));
    }
    let bytes = text.as_bytes();
    let hex = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let prefixed = hex || matches!(bytes, [b'0', b'o' | b'O' | b'b' | b'B', ..]);
    let digit = |at: usize| bytes.get(at).is_some_and(|byte| byte.is_ascii_digit() || hex && byte.is_ascii_hexdigit());
    let placed = |at: usize| at > 0 && (digit(at - 1) || prefixed && at == 2) && digit(at + 1);
    text.match_indices('_').all(|(at, _)| placed(at)).then(|| text.replace('_', "").into())
}

/// A string with its quotes, `"` or `` ` ``.
pub fn string(literal: &[u8]) -> Option<Str> {
    let [quote, inner @ .., _] = literal else { return None };
    if *quote == b'`' {
        return Some(inner.iter().copied().filter(|byte| *byte != b'\r').collect::<Vec<u8>>().into());
    }
    if inner.is_ascii() && !inner.contains(&b'\\') {
        return Some(inner.into());
    }
    let (mut rest, mut out) = (inner, Vec::with_capacity(inner.len()));
    while !rest.is_empty() {
        match unit(&mut rest, b'"')? {
            Unit::Byte(byte) => out.push(byte),
            Unit::Char(c) => text::push_char(&mut out, c),
        }
    }
    Some(out.into())
}

/// A character with its quotes, as its number.
pub fn character(literal: &[u8]) -> Option<Value> {
    let mut rest = literal.get(1..literal.len() - 1)?;
    let code = match unit(&mut rest, b'\'')? {
        Unit::Byte(byte) => u32::from(byte),
        Unit::Char(c) => u32::from(c),
    };
    rest.is_empty().then_some(Value::Int(code.into()))
}

enum Unit {
    Byte(u8),
    Char(char),
}

/// The letters of Go's short escapes, and what they stand for.
pub const ESCAPES: [(u8, u8); 8] =
    [(b'a', 7), (b'b', 8), (b'f', 12), (b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'v', 11), (b'\\', b'\\')];

/// Takes one character or escape.
fn unit(rest: &mut &[u8], quote: u8) -> Option<Unit> {
    let [b'\\', letter, ..] = **rest else {
        let (c, size) = text::first_char(rest)?;
        *rest = &rest[size..];
        return Some(Unit::Char(c));
    };
    let mut code = |skip: usize, length: usize, radix: u32| {
        let digits = rest.split_off(..skip + length)?.get(skip..)?;
        digits.iter().try_fold(0, |code: u32, digit| Some(code * radix + char::from(*digit).to_digit(radix)?))
    };
    match letter {
        b'x' => u8::try_from(code(2, 2, 16)?).ok().map(Unit::Byte),
        b'0'..=b'7' => u8::try_from(code(1, 3, 8)?).ok().map(Unit::Byte),
        b'u' => char::from_u32(code(2, 4, 16)?).map(Unit::Char),
        b'U' => char::from_u32(code(2, 8, 16)?).map(Unit::Char),
        _ => {
            *rest = &rest[2..];
            ESCAPES.iter().chain(&[(quote, quote)]).find(|escape| escape.0 == letter).map(|escape| Unit::Byte(escape.1))
        }
    }
}
