//! Counts the memory that values hold. Values cannot leave their thread, so each thread has its own count.

use std::cell::{Cell, RefCell};

use super::Value;

thread_local! {
    static HELD: Cell<usize> = const { Cell::new(0) };
    static EVER_HELD: Cell<u64> = const { Cell::new(0) };
    static DROP_DEPTH: Cell<usize> = const { Cell::new(0) };
    static POSTPONED: RefCell<Vec<Value>> = const { RefCell::new(Vec::new()) };
}

/// Bytes that values hold now.
pub fn held() -> usize {
    HELD.get()
}

/// Bytes that values have ever taken, which measures the work that went into them.
pub fn ever_held() -> u64 {
    EVER_HELD.get()
}

/// Bytes that count as held until this is dropped.
pub struct Held(Cell<usize>);

impl Held {
    pub fn new(bytes: usize) -> Self {
        let held = Self(Cell::new(0));
        held.grow(bytes);
        held
    }

    pub fn bytes(&self) -> usize {
        self.0.get()
    }

    pub fn grow(&self, bytes: usize) {
        self.0.set(self.0.get() + bytes);
        HELD.set(HELD.get() + bytes);
        EVER_HELD.set(EVER_HELD.get() + bytes as u64);
    }

    pub fn shrink(&self, bytes: usize) {
        let bytes = bytes.min(self.0.get());
        self.0.set(self.0.get() - bytes);
        HELD.set(HELD.get() - bytes);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD.set(HELD.get() - self.0.get());
    }
}

/// Drops the members of a list or map. A template can nest them a million deep, so deep ones wait their turn.
pub fn release(members: impl Iterator<Item = Value>) {
    let depth = DROP_DEPTH.get();
    if depth >= 64 {
        return POSTPONED.with_borrow_mut(|postponed| postponed.extend(members));
    }
    DROP_DEPTH.set(depth + 1);
    members.for_each(drop);
    while depth == 0
        && let Ok(Some(value)) = POSTPONED.try_with(|postponed| postponed.borrow_mut().pop())
    {
        drop(value);
    }
    DROP_DEPTH.set(depth);
}
