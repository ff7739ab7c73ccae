//! Keeps a build's draw on the budget in step with what its thread has allocated.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use crate::allocator;
use crate::budget::{Budget, Draw, Lease, Shortage};

/// A draw is this much more than is needed, so that most checks take no lock.
const SLACK: usize = 32 << 10;
/// After a build that held this much, its pages go back to the kernel.
const WORTH_TRIMMING: usize = 16 << 20;
const UNMETERED: (isize, isize) = (isize::MIN, isize::MAX);
const REFUSED: (isize, isize) = (isize::MAX, isize::MIN);

thread_local! {
    /// The lowest and the highest balance of this thread that the draw fits.
    static COVERED: Cell<(isize, isize)> = const { Cell::new(UNMETERED) };
    static METER: RefCell<Option<Meter>> = const { RefCell::new(None) };
}

struct Meter {
    draw: Draw,
    /// The thread's balance when the work began.
    start: isize,
    deadline: Instant,
    peak: usize,
    refusal: Option<Shortage>,
}

/// Draws what this thread's build holds now, and `bytes` that it is about to allocate. The next call takes the place of
/// this one. It costs a comparison, may wait for other builds, and always succeeds outside [`metered`](crate::metered).
#[inline]
pub fn reserve(bytes: usize) -> Result<(), Shortage> {
    let wanted = allocator::balance().saturating_add_unsigned(bytes);
    let (lowest, highest) = COVERED.get();
    if (lowest..=highest).contains(&wanted) { Ok(()) } else { adjust(wanted) }
}

#[cold]
fn adjust(wanted: isize) -> Result<(), Shortage> {
    METER.with_borrow_mut(|meter| meter.as_mut().map_or(Ok(()), |meter| meter.cover(wanted, SLACK)))
}

impl Meter {
    /// After one refusal, all is refused.
    fn cover(&mut self, balance: isize, slack: usize) -> Result<(), Shortage> {
        let size = usize::try_from(balance.saturating_sub(self.start)).unwrap_or(0).saturating_add(slack);
        self.peak = self.peak.max(size);
        self.refusal = self.refusal.or_else(|| self.draw.resize(size, self.deadline).err());
        let covered = (balance.saturating_sub_unsigned(slack), balance.saturating_add_unsigned(slack));
        COVERED.set(if self.refusal.is_some() { REFUSED } else { covered });
        self.refusal.map_or(Ok(()), Err)
    }

    fn finish(mut self) -> Result<Lease, Shortage> {
        if self.peak > WORTH_TRIMMING {
            allocator::trim();
        }
        self.cover(allocator::balance(), 0).map(|()| self.draw.keep())
    }
}

/// Takes the meter off the thread, after a panic too.
struct Installed;

impl Drop for Installed {
    fn drop(&mut self) {
        COVERED.set(UNMETERED);
        METER.take();
    }
}

pub fn run<T>(
    budget: &'static Budget,
    patience: Duration,
    mut work: impl FnMut() -> T,
) -> (T, Result<Lease, Shortage>) {
    if METER.with_borrow(Option::is_some) {
        // Part of a build, which pays for it.
        return (work(), reserve(0).map(|()| Lease::default()));
    }
    let deadline = Instant::now() + patience;
    loop {
        let _installed = Installed;
        let (draw, start) = (budget.start(), allocator::balance());
        METER.set(Some(Meter { draw, start, deadline, peak: 0, refusal: None }));
        COVERED.set((start, start));
        let result = work();
        match METER.take().map_or(Ok(Lease::default()), Meter::finish) {
            Err(Shortage::Busy { wanted }) if budget.wait_for_room(wanted, deadline) => {}
            lease => return (result, lease),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    const MIB: usize = 1 << 20;
    const PATIENT: Duration = Duration::from_secs(600);

    fn allocate(mebibytes: usize) -> Result<Vec<Vec<u8>>, Shortage> {
        (0..mebibytes).map(|_| reserve(MIB).map(|()| Vec::with_capacity(MIB))).collect()
    }

    #[test]
    fn work_without_end_fails_for_good_and_its_neighbours_succeed() {
        static BUDGET: Budget = Budget::new(64 * MIB);
        let outcome = |size| run(&BUDGET, PATIENT, || allocate(size).map(drop)).1.map(drop);
        thread::scope(|scope| {
            let threads = [9999, 40, 9999, 1, 9999, 40].map(|size| (size, scope.spawn(move || outcome(size))));
            for (size, thread) in threads {
                let expected = if size < 48 { Ok(()) } else { Err(Shortage::TooLarge { limit: 48 * MIB }) };
                assert_eq!(thread.join().unwrap(), expected);
            }
        });
    }

    #[test]
    fn a_result_holds_its_memory_until_its_lease_is_dropped_and_small_work_still_fits() {
        static BUDGET: Budget = Budget::new(64 * MIB);
        let (_kept, lease) = run(&BUDGET, PATIENT, || allocate(40));
        assert_eq!(lease.as_ref().unwrap().bytes() / MIB, 40);
        let (_also_kept, _second) = run(&BUDGET, PATIENT, || allocate(15));
        assert!(matches!(run(&BUDGET, PATIENT, || allocate(20)).1, Err(Shortage::Busy { .. })));
        assert!(run(&BUDGET, PATIENT, || allocate(1)).1.is_ok());
        drop(lease);
        assert!(run(&BUDGET, PATIENT, || allocate(20)).1.is_ok());
    }

    #[test]
    fn work_that_waits_holds_only_what_it_still_uses() {
        static BUDGET: Budget = Budget::new(64 * MIB);
        let meeting = Barrier::new(2);
        thread::scope(|scope| {
            scope.spawn(|| {
                run(&BUDGET, PATIENT, || {
                    allocate(40).map(drop).and_then(|()| reserve(0)).unwrap();
                    meeting.wait();
                    meeting.wait();
                })
            });
            meeting.wait();
            let lease = run(&BUDGET, Duration::ZERO, || allocate(40)).1;
            meeting.wait();
            assert!(lease.is_ok());
        });
    }

    #[test]
    fn a_refusal_that_the_work_passes_over_still_fails_it() {
        static BUDGET: Budget = Budget::new(64 * MIB);
        assert!(run(&BUDGET, PATIENT, || reserve(100 * MIB).ok()).1.is_err());
        assert_eq!(reserve(usize::MAX), Ok(()));
    }
}
