//! What one run may spend, and the meter that holds it to that.
//!
//! Values cannot leave their thread, so the meter belongs to the thread, where every function and method reaches it.

use std::cell::Cell;

use crate::value::memory::{self, Held};
use crate::{Error, ErrorKind, Result};

/// The limits hold for all that one [`Run`](crate::Run) executes, together.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A step is an action, a call, a turn of a loop, or as much work on text, lists and maps.
    pub steps: u64,
    /// How deep templates may call each other.
    pub depth: usize,
    /// Bytes of output.
    pub output: usize,
    /// Bytes that the values made by templates may hold at one time.
    pub memory: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 10_000_000, depth: 1000, output: 64 << 20, memory: 128 << 20 }
    }
}

/// Copying or scanning this many bytes is one step.
const BYTES_PER_STEP: usize = 64;
/// How deep the lists and maps of a value may nest for it to be printed, copied or compared.
const MAX_NESTING: usize = 200;

#[derive(Clone, Copy)]
pub struct Meter {
    steps_left: u64,
    /// The most that all values of the thread may hold.
    ceiling: usize,
}

thread_local! {
    static METER: Cell<Meter> = const { Cell::new(Meter { steps_left: u64::MAX, ceiling: usize::MAX }) };
}

impl Meter {
    pub fn new(limits: &Limits) -> Self {
        Self { steps_left: limits.steps, ceiling: memory::held().saturating_add(limits.memory) }
    }

    /// Makes this the thread's meter, and returns the one that was.
    pub fn install(self) -> Self {
        METER.replace(self)
    }
}

/// Counts work against the run that is executing on this thread, as a method of a host's type may need to.
#[inline]
pub fn spend(steps: usize) -> Result<()> {
    let meter = METER.get();
    let left = meter.steps_left.checked_sub(steps as u64);
    METER.set(Meter { steps_left: left.unwrap_or(0), ..meter });
    left.map(drop).ok_or_else(|| exceeded("the templates take too many steps; look for a loop that is far too long"))
}

#[inline]
pub fn spend_on_bytes(bytes: usize) -> Result<()> {
    spend(1 + bytes / BYTES_PER_STEP)
}

/// Checks that there is room for this many more bytes, within the run's limit and in the process's budget.
#[inline]
pub fn reserve(bytes: usize) -> Result<()> {
    if memory::held().saturating_add(bytes) > METER.get().ceiling {
        return Err(exceeded("the templates need too much memory; look for a string or list that keeps growing"));
    }
    ::memory::reserve(bytes).map_err(|shortage| exceeded(shortage.to_string()))
}

/// Checks that there is room for a list of this length.
pub fn reserve_items(count: usize) -> Result<()> {
    reserve(count.saturating_mul(size_of::<crate::Value>()))
}

/// Counts memory that is not in a value, for as long as `held` lives.
pub fn hold(held: &Held, bytes: usize) -> Result<()> {
    reserve(bytes)?;
    held.grow(bytes);
    Ok(())
}

/// Appends to text that will become a value.
#[inline]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    reserve(out.len() + bytes.len())?;
    out.extend_from_slice(bytes);
    Ok(())
}

#[cold]
pub fn exceeded(message: impl Into<String>) -> Error {
    Error::of(ErrorKind::Limit, message)
}

/// How far inside a value a walk is.
#[derive(Clone, Copy, Default)]
pub struct Nesting(pub usize);

impl Nesting {
    /// Counts the visit to a member.
    pub fn inside(self) -> Result<Self> {
        spend(2)?;
        if self.0 >= MAX_NESTING {
            return Err(exceeded(format!("a value contains itself, or nests more than {MAX_NESTING} deep")));
        }
        Ok(Self(self.0 + 1))
    }
}

/// Runs one level of a recursion, on a new stretch of stack if little is left. What is left suffices for any function.
#[inline]
pub fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(768 << 10, 4 << 20, level)
}
