//! The format string of `printf`. As in Go, a mistake shows in the output and is no error.

use super::Spec;
use super::value::Printer;
use crate::{Result, Value, limits, text};

/// Go refuses a larger width, precision or index.
const MAX_NUMBER: usize = 1_000_000;

pub fn printf(format: &[u8], args: &[Value]) -> Result<Vec<u8>> {
    let out = Vec::with_capacity(format.len() + 32);
    let mut reader = Reader { rest: format, args, next: 0, reordered: false, bad_index: false, out };
    while let Some(length) = memchr::memchr(b'%', reader.rest) {
        limits::spend(1)?;
        reader.out.extend_from_slice(&reader.rest[..length]);
        reader.rest = &reader.rest[length + 1..];
        reader.directive()?;
    }
    reader.out.extend_from_slice(reader.rest);
    reader.report_extra()?;
    Ok(reader.out)
}

struct Reader<'a> {
    rest: &'a [u8],
    args: &'a [Value],
    /// The argument to use next.
    next: usize,
    /// Some directive named its argument, as in `%[2]s`.
    reordered: bool,
    /// This directive did so wrongly.
    bad_index: bool,
    out: Vec<u8>,
}

impl Reader<'_> {
    fn directive(&mut self) -> Result<()> {
        self.bad_index = false;
        let mut spec = self.spec();
        let Some((verb, size)) = text::first_char(self.rest) else { return self.note("%!(NOVERB)") };
        self.rest = &self.rest[size..];
        match self.args.get(self.next) {
            _ if verb == '%' => self.note("%"),
            _ if self.bad_index => self.note(&format!("%!{verb}(BADINDEX)")),
            None => self.note(&format!("%!{verb}(MISSING)")),
            Some(value) => {
                if matches!(verb, 'v' | 'w') {
                    spec = Spec { go_syntax: spec.sharp, field_names: spec.plus, sharp: false, plus: false, ..spec };
                }
                self.next += 1;
                Printer::new(&mut self.out, spec).argument(value, verb)
            }
        }
    }

    fn note(&mut self, text: &str) -> Result<()> {
        limits::append(&mut self.out, text.as_bytes())
    }

    fn skip(&mut self, byte: u8) -> bool {
        self.rest.first() == Some(&byte) && self.rest.split_off_first().is_some()
    }

    fn spec(&mut self) -> Spec {
        let mut spec = self.flags();
        let mut indexed = self.index();
        if self.skip(b'*') {
            let width = self.number_argument(|_| true, b"%!(BADWIDTH)").unwrap_or(0);
            spec.minus |= width < 0;
            spec.width = width.unsigned_abs() as usize;
            indexed = false;
        } else if let Some(width) = self.number() {
            spec.width = width;
            self.bad_index |= indexed;
        }
        if self.rest.len() > 1 && self.skip(b'.') {
            self.bad_index |= indexed;
            indexed = self.index();
            if self.skip(b'*') {
                spec.precision =
                    self.number_argument(|number| number >= 0, b"%!(BADPREC)").map(|number| number as usize);
                indexed = false;
            } else {
                spec.precision = Some(self.number().unwrap_or(0));
            }
        }
        if !indexed {
            self.index();
        }
        Spec { zero: spec.zero && !spec.minus, ..spec }
    }

    fn flags(&mut self) -> Spec {
        let mut spec = Spec::default();
        loop {
            match self.rest.first() {
                Some(b'#') => spec.sharp = true,
                Some(b'0') => spec.zero = true,
                Some(b'+') => spec.plus = true,
                Some(b'-') => spec.minus = true,
                Some(b' ') => spec.space = true,
                _ => return spec,
            }
            self.rest = &self.rest[1..];
        }
    }

    /// A number that is far too large takes the rest of the format with it.
    fn number(&mut self) -> Option<usize> {
        let digits = self.rest.split_off(..self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count())?;
        let number = decimal(digits);
        if number.is_none() && !digits.is_empty() {
            self.rest = &[];
        }
        number
    }

    fn number_argument(&mut self, allowed: fn(i64) -> bool, complaint: &[u8]) -> Option<i64> {
        let argument = self.args.get(self.next).inspect(|_| self.next += 1);
        let number = argument.and_then(Value::as_integer).filter(|number| number.unsigned_abs() <= MAX_NUMBER as u128);
        let number = number.map(|number| number as i64).filter(|number| allowed(*number));
        if number.is_none() {
            self.out.extend_from_slice(complaint);
        }
        number
    }

    /// Reads `[n]`, and says whether it was there and well formed.
    fn index(&mut self) -> bool {
        let long_enough = self.rest.len() >= 3;
        if !self.skip(b'[') {
            return false;
        }
        self.reordered = true;
        let close = memchr::memchr(b']', &self.rest[..self.rest.len().min(1024)]).filter(|_| long_enough);
        let index = close.and_then(|close| decimal(&self.rest.split_off(..=close)?[..close]));
        match index {
            Some(index) if (1..=self.args.len()).contains(&index) => self.next = index - 1,
            _ => self.bad_index = true,
        }
        index.is_some()
    }

    fn report_extra(&mut self) -> Result<()> {
        if self.reordered || self.next >= self.args.len() {
            return Ok(());
        }
        for (position, value) in self.args[self.next..].iter().enumerate() {
            self.note(if position == 0 { "%!(EXTRA " } else { ", " })?;
            Printer::new(&mut self.out, Spec::default()).with_type(value)?;
        }
        self.note(")")
    }
}

fn decimal(digits: &[u8]) -> Option<usize> {
    let add = |number: usize, digit: &u8| {
        (digit.is_ascii_digit() && number <= MAX_NUMBER).then(|| number * 10 + usize::from(digit - b'0'))
    };
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
}
