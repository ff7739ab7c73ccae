//! Go's `time.Duration`.

use std::fmt;

use crate::syntax::literal::split_sign;
use crate::{Object, Result, Value};

pub const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
/// From the largest. Where a unit has several names, the first is printed.
const UNITS: [(&str, i64); 8] =
    [("h", HOUR), ("m", MINUTE), ("s", SECOND), ("ms", 1_000_000), ("µs", 1000), ("μs", 1000), ("us", 1000), ("ns", 1)];

/// In nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Duration(pub i64);

impl Duration {
    /// Reads text such as `-1h30.5m`.
    pub fn parse(text: &str) -> Option<Self> {
        let (negative, mut rest) = split_sign(text);
        if rest == "0" {
            return Some(Self(0));
        }
        let in_number = |c: char| c.is_ascii_digit() || c == '.';
        let mut total = 0i128;
        loop {
            let (number, after) = rest.split_at(rest.find(|c| !in_number(c))?);
            let (unit, after) = after.split_at(after.find(in_number).unwrap_or(after.len()));
            let (_, size) = UNITS.into_iter().find(|(name, _)| *name == unit)?;
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            number.parse::<f64>().ok()?;
            let whole: i64 = format!("0{whole}").parse().ok()?;
            let fraction = &fraction[..fraction.len().min(18)];
            let part = format!("0{fraction}").parse::<f64>().ok()? * (size as f64 / 10f64.powi(fraction.len() as i32));
            total += i128::from(whole) * i128::from(size) + part as i128;
            let signed = i64::try_from(if negative { -total } else { total }).ok()?;
            if after.is_empty() {
                return Some(Self(signed));
            }
            rest = after;
        }
    }

    pub fn to_nearest_second(self) -> Self {
        let shifted = self.0.checked_add(self.0.signum() * SECOND / 2);
        shifted.map_or(self, |shifted| Self(shifted - shifted % SECOND))
    }

    fn in_units(self, size: i64) -> Value {
        Value::Float((self.0 / size) as f64 + (self.0 % size) as f64 / size as f64)
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let length = i128::from(self.0).abs();
        f.write_str(if self.0 < 0 { "-" } else { "" })?;
        if length >= HOUR.into() {
            write!(f, "{}h", length / i128::from(HOUR))?;
        }
        if length >= MINUTE.into() {
            write!(f, "{}m", length / i128::from(MINUTE) % 60)?;
        }
        let (name, size) = UNITS[2..].iter().find(|(_, size)| length >= (*size).into()).unwrap_or(&UNITS[2]);
        let rest = (length % i128::from(MINUTE)) as i64;
        let fraction = format!(".{:01$}", rest % size, size.ilog10() as usize);
        write!(f, "{}{}{name}", rest / size, fraction.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl Object for Duration {
    fn type_name(&self) -> &'static str {
        "time.Duration"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    fn call(&self, method: &str, args: &[Value]) -> Option<Result<Value>> {
        let value = match method {
            "Hours" => self.in_units(HOUR),
            "Minutes" => self.in_units(MINUTE),
            "Seconds" => self.in_units(SECOND),
            "Milliseconds" => Value::Int64(self.0 / 1_000_000),
            "Microseconds" => Value::Int64(self.0 / 1000),
            "Nanoseconds" => Value::Int64(self.0),
            "String" => self.to_string().into(),
            _ => return None,
        };
        args.is_empty().then_some(Ok(value))
    }

    fn text(&self) -> Option<String> {
        Some(self.to_string())
    }

    fn integer(&self) -> Option<i64> {
        Some(self.0)
    }
}
