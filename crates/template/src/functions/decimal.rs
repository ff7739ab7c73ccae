//! The exact decimal arithmetic of `addf` and its kin, in which 0.1 plus 0.2 is 0.3.

use num_bigint::{BigInt, Sign};

use crate::{Error, Result, limits};

/// A quotient is rounded to this many places.
const QUOTIENT_PLACES: i64 = 16;
/// The numbers' size in bits, and their power of ten. Far more than any `float64` needs.
const MAX_SIZE: u64 = 20_000;

/// `digits` times ten to the `exponent`.
pub struct Decimal {
    digits: BigInt,
    exponent: i64,
}

impl Decimal {
    /// The shortest decimal that reads back as the float.
    pub fn new(value: f64) -> Result<Self> {
        let read = || {
            let text = format!("{value:e}");
            let (digits, exponent) = text.split_once('e')?;
            let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
            Some(Self {
                digits: digits.replace('.', "").parse().ok()?,
                exponent: exponent.parse::<i64>().ok()? - places,
            })
        };
        read().ok_or_else(|| Error::new("a number is infinite or NaN"))
    }

    /// Counts the work of one operation on it.
    pub fn counted(self) -> Result<Self> {
        let size = self.digits.bits() + self.exponent.unsigned_abs();
        limits::spend(10 + size as usize / 8)?;
        if size > MAX_SIZE { Err(limits::exceeded("a number has too many digits")) } else { Ok(self) }
    }

    pub fn to_float(&self) -> f64 {
        format!("{}e{}", self.digits, self.exponent).parse().unwrap_or(0.0)
    }

    /// The digits for a lower exponent.
    fn scaled(self, exponent: i64) -> BigInt {
        self.digits * BigInt::from(10).pow((self.exponent - exponent) as u32)
    }

    pub fn add(self, other: Self) -> Result<Self> {
        let exponent = self.exponent.min(other.exponent);
        Ok(Self { digits: self.scaled(exponent) + other.scaled(exponent), exponent })
    }

    pub fn subtract(self, other: Self) -> Result<Self> {
        self.add(Self { digits: -other.digits, ..other })
    }

    pub fn multiply(self, other: Self) -> Result<Self> {
        Ok(Self { digits: self.digits * other.digits, exponent: self.exponent + other.exponent })
    }

    /// Rounds a half away from zero.
    pub fn divide(mut self, other: Self) -> Result<Self> {
        if other.digits.sign() == Sign::NoSign {
            return Err(Error::new("division by zero"));
        }
        self.exponent += QUOTIENT_PLACES;
        let exponent = self.exponent.min(other.exponent);
        let (dividend, divisor) = (self.scaled(exponent), other.scaled(exponent));
        let rounded = (dividend.magnitude() * 2u8 + divisor.magnitude()) / (divisor.magnitude() * 2u8);
        Ok(Self { digits: BigInt::from_biguint(dividend.sign() * divisor.sign(), rounded), exponent: -QUOTIENT_PLACES })
    }
}
