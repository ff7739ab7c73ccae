//! Numbers under each verb, with their sign and any leading zeros.

use super::Spec;
use crate::text;

/// Every digit of a `float64` is within this many places.
const MAX_PRECISION: usize = 1100;

impl Spec {
    fn sign(&self, negative: bool) -> &'static str {
        match self {
            _ if negative => "-",
            Self { plus: true, .. } => "+",
            Self { space: true, .. } => " ",
            _ => "",
        }
    }
}

fn zeros_before(digits: String, width: usize) -> String {
    if digits.len() >= width { digits } else { "0".repeat(width - digits.len()) + &digits }
}

/// None if the verb is not for integers.
pub(super) fn integer(value: i128, verb: char, spec: Spec) -> Option<String> {
    let magnitude = value.unsigned_abs() as u64;
    let (digits, prefix) = match verb {
        'v' | 'd' => (magnitude.to_string(), ""),
        'b' => (format!("{magnitude:b}"), "0b"),
        'o' | 'O' => (format!("{magnitude:o}"), "0"),
        'x' => (format!("{magnitude:x}"), "0x"),
        'X' => (format!("{magnitude:X}"), "0X"),
        'U' => return Some(code_point(value as u64, spec)),
        _ => return None,
    };
    if value == 0 && spec.precision == Some(0) {
        return Some(String::new());
    }
    let sign = spec.sign(value < 0);
    let filled = if spec.zero { spec.width.saturating_sub(sign.len()) } else { 0 };
    let digits = zeros_before(digits, spec.precision.unwrap_or(filled));
    let prefix = if spec.sharp && !(prefix == "0" && digits.starts_with('0')) { prefix } else { "" };
    Some([sign, if verb == 'O' { "0o" } else { "" }, prefix, &digits].concat())
}

fn code_point(code: u64, spec: Spec) -> String {
    let digits = zeros_before(format!("{code:04X}"), spec.precision.unwrap_or(0));
    match u32::try_from(code).ok().and_then(char::from_u32) {
        Some(c) if spec.sharp && text::is_printable(c) => format!("U+{digits} '{c}'"),
        _ => format!("U+{digits}"),
    }
}

/// None if the verb is not for floats.
pub(super) fn float(value: f64, verb: char, spec: Spec) -> Option<String> {
    if !"vbgGxXeEfF".contains(verb) {
        return None;
    }
    if value.is_nan() {
        return Some(format!("{}NaN", spec.sign(false)));
    }
    let sign = spec.sign(value.is_sign_negative());
    if value.is_infinite() {
        return Some(format!("{}Inf", if sign.is_empty() { "+" } else { sign }));
    }
    let (magnitude, precision) = (value.abs(), spec.precision.map(|precision| precision.min(MAX_PRECISION)));
    let mut digits = match verb.to_ascii_lowercase() {
        'f' => format!("{magnitude:.*}", precision.unwrap_or(6)),
        'e' => with_go_exponent(&format!("{magnitude:.*e}", precision.unwrap_or(6))),
        'b' => binary(magnitude),
        'x' => hexadecimal(magnitude, precision),
        _ => general(magnitude, precision),
    };
    if spec.sharp && verb != 'b' {
        digits = with_point(&digits, if "vgGx".contains(verb) { precision.unwrap_or(6) } else { 0 });
    }
    if verb.is_ascii_uppercase() {
        digits.make_ascii_uppercase();
    }
    Some(sign.to_owned() + &zeros_before(digits, if spec.zero { spec.width.saturating_sub(sign.len()) } else { 0 }))
}

fn split_exponent(scientific: &str) -> (&str, i32) {
    scientific.split_once('e').map_or((scientific, 0), |(digits, exponent)| (digits, exponent.parse().unwrap_or(0)))
}

/// Go's exponent has a sign and at least two digits.
fn with_go_exponent(scientific: &str) -> String {
    let (digits, exponent) = split_exponent(scientific);
    format!("{digits}e{exponent:+03}")
}

/// `%g`
fn general(value: f64, precision: Option<usize>) -> String {
    let Some(precision) = precision.map(|precision| precision.max(1)) else { return yaml::format_float(value) };
    let rounded = format!("{value:.*e}", precision - 1);
    let (digits, exponent) = split_exponent(&rounded);
    let trimmed = |digits: &str| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits.to_owned(),
    };
    if exponent < -4 || exponent >= precision as i32 {
        return format!("{}e{exponent:+03}", trimmed(digits));
    }
    trimmed(&format!("{value:.*}", (precision as i32 - 1 - exponent) as usize))
}

/// The `#` flag: always a point, and zeros up to the number of significant digits.
fn with_point(number: &str, significant: usize) -> String {
    let marker = if number.contains('p') { 'p' } else { 'e' };
    let (digits, exponent) = number.split_at(number.find(marker).unwrap_or(number.len()));
    let shown = if digits == "0" { 1 } else { digits.replace('.', "").trim_start_matches('0').len() };
    let point = if digits.contains('.') { "" } else { "." };
    format!("{digits}{point}{}{exponent}", "0".repeat(significant.saturating_sub(shown)))
}

/// The value as a whole number times a power of two.
fn decompose(value: f64) -> (u64, i32) {
    let fraction = value.to_bits() & ((1 << 52) - 1);
    match (value.to_bits() >> 52) as i32 {
        0 => (fraction, -1074),
        biased => (fraction | 1 << 52, biased - 1075),
    }
}

fn binary(value: f64) -> String {
    let (mantissa, exponent) = decompose(value);
    format!("{mantissa}p{exponent:+}")
}

fn hexadecimal(value: f64, precision: Option<usize>) -> String {
    let (mantissa, exponent) = decompose(value);
    let shift = mantissa.leading_zeros() - 11;
    let mut mantissa = mantissa << shift;
    let mut exponent = if value == 0.0 { 0 } else { exponent + 52 - shift as i32 };
    if let Some(kept @ ..13) = precision {
        let unit = (1u64 << (52 - 4 * kept)) as f64;
        mantissa = ((mantissa as f64 / unit).round_ties_even() * unit) as u64;
        if mantissa >> 53 == 1 {
            mantissa >>= 1;
            exponent += 1;
        }
    }
    let digits = format!("{:013x}", mantissa & ((1 << 52) - 1));
    let digits = digits.trim_end_matches('0');
    let fraction = format!("{digits:0<0$}", precision.unwrap_or(0));
    format!("0x{}{}{fraction}p{exponent:+03}", mantissa >> 52, if fraction.is_empty() { "" } else { "." })
}
