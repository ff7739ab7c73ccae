//! Bounds what a streaming parser can hold in memory: it gets only so many bytes for each item.

use std::cell::Cell;
use std::io::{self, Read};

use super::Error;

pub struct Allowance {
    /// Such as "a header in the archive".
    item: &'static str,
    limit: u64,
    left: Cell<u64>,
}

impl Allowance {
    pub fn new(item: &'static str, limit: u64) -> Self {
        Self { item, limit, left: Cell::new(limit) }
    }

    /// The parser has finished an item, and may read the next. Gives the bytes that the item took.
    pub fn renew(&self) -> u64 {
        self.limit.saturating_sub(self.left.replace(self.limit))
    }

    /// Adds bytes that pass through the parser without being held.
    pub fn extend(&self, bytes: u64) {
        self.left.set(self.left.get().saturating_add(bytes));
    }

    pub fn meter<R: Read>(&self, inner: R) -> Metered<'_, R> {
        Metered { allowance: self, inner }
    }
}

pub struct Metered<'a, R> {
    allowance: &'a Allowance,
    inner: R,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Allowance { item, limit, left } = self.allowance;
        let count = self.inner.read(buffer)?;
        left.set(left.get().checked_sub(count as u64).ok_or_else(|| Error::too_large(item, *limit))?);
        Ok(count)
    }
}
