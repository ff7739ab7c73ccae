//! Who gets memory when there is not enough for all.
//!
//! The largest running build waits for room, and any other that finds none gives up what it has and starts over
//! later. So builds never wait for each other in a circle, and one that is too large always gets far enough to be
//! told so.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// Why a build got no more memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Shortage {
    /// It would fail with the process to itself.
    #[error(
        "the build needs more than {} MiB of memory, the most that one may take; look for aliases or bases that \
         multiply, split it, or raise the controller's memory limit",
        .limit >> 20
    )]
    TooLarge { limit: usize },
    /// It could succeed once others hold less.
    #[error(
        "the build needs more than {} MiB of memory, and other builds hold the rest; it will be tried again. If \
         this lasts, raise the controller's memory limit",
        .wanted >> 20
    )]
    Busy { wanted: usize },
}

pub struct Budget {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    total: usize,
    /// By running builds and by leases.
    used: usize,
    /// What each running build holds.
    running: BTreeMap<u64, usize>,
    last_id: u64,
}

impl State {
    /// The most that one build may hold.
    fn largest(&self) -> usize {
        self.total / 4 * 3
    }

    /// How full the budget may get for a build of this size. The last eighth is for small ones.
    fn ceiling(&self, size: usize) -> usize {
        if size <= self.total / 32 { self.total } else { self.total - self.total / 8 }
    }

    /// Whether a build of this size would fit once all that are running have ended.
    fn could_fit(&self, size: usize) -> bool {
        self.used - self.running.values().sum::<usize>() + size <= self.ceiling(size)
    }
}

impl Budget {
    pub const fn new(total: usize) -> Self {
        Self {
            state: Mutex::new(State { total, used: 0, running: BTreeMap::new(), last_id: 0 }),
            changed: Condvar::new(),
        }
    }

    pub fn set_total(&self, total: usize) {
        self.state().total = total;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State>, deadline: Instant) -> MutexGuard<'a, State> {
        let patience = deadline.saturating_duration_since(Instant::now());
        self.changed.wait_timeout(state, patience).unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn start(&'static self) -> Draw {
        let mut state = self.state();
        state.last_id += 1;
        let id = state.last_id;
        state.running.insert(id, 0);
        Draw { id, budget: self }
    }

    /// Waits until a build that was refused `wanted` bytes would get further. False if that is not to be expected.
    pub fn wait_for_room(&self, wanted: usize, deadline: Instant) -> bool {
        let mut state = self.state();
        while state.could_fit(wanted) && Instant::now() < deadline {
            // Twice as much, so that a build starts over only a few times.
            let size = wanted.saturating_mul(2).min(state.largest());
            let only_small_ones = state.running.values().all(|&held| held < wanted / 2);
            if state.used + if only_small_ones { wanted } else { size } <= state.ceiling(wanted) {
                return true;
            }
            state = self.wait(state, deadline);
        }
        false
    }
}

/// What a running build holds. It is given back when this is dropped.
pub struct Draw {
    id: u64,
    budget: &'static Budget,
}

impl Draw {
    pub fn resize(&self, size: usize, deadline: Instant) -> Result<(), Shortage> {
        let mut state = self.budget.state();
        if size > state.largest() {
            return Err(Shortage::TooLarge { limit: state.largest() });
        }
        let held = state.running.get(&self.id).copied().unwrap_or(0);
        while size > held && state.used - held + size > state.ceiling(size) {
            let outranked = state.running.iter().any(|(&id, &other)| (other, id) > (held, self.id));
            if outranked || !state.could_fit(size) || Instant::now() >= deadline {
                return Err(Shortage::Busy { wanted: size });
            }
            // A build that has been waiting is no longer the largest, and must give way.
            self.budget.changed.notify_all();
            state = self.budget.wait(state, deadline);
        }
        state.used = state.used - held + size;
        state.running.insert(self.id, size);
        if size < held {
            self.budget.changed.notify_all();
        }
        Ok(())
    }

    /// Ends the build, and goes on holding its memory.
    pub fn keep(self) -> Lease {
        let bytes = self.budget.state().running.remove(&self.id).unwrap_or(0);
        Lease { bytes, budget: Some(self.budget) }
    }
}

impl Drop for Draw {
    fn drop(&mut self) {
        let mut state = self.budget.state();
        state.used -= state.running.remove(&self.id).unwrap_or(0);
        self.budget.changed.notify_all();
    }
}

/// The part of the budget that a finished build holds, until this is dropped.
#[derive(Default)]
pub struct Lease {
    bytes: usize,
    budget: Option<&'static Budget>,
}

impl Lease {
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(budget) = self.budget {
            budget.state().used -= self.bytes;
            budget.changed.notify_all();
        }
    }
}

impl std::fmt::Debug for Lease {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Lease({} bytes)", self.bytes)
    }
}
