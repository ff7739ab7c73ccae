//! Which request goes next.
//!
//! A request waits for a place in its lane. Each caller gets a share of the lane that shrinks as the lane fills, so
//! callers whose requests are slow can never take it all.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

const WIDTH: usize = 32;
/// A caller may take another place while it has fewer than this many for each that is free. Alone it gets 24.
const PLACES_PER_FREE_PLACE: usize = 3;
/// A caller that has no place gets one even in a full lane, up to this many in all.
const WIDTH_WITH_NEWCOMERS: usize = 2 * WIDTH;
const BOOKKEEPING_WIDTH: usize = 8;
/// While another lane is in use.
const BOOKKEEPING_WIDTH_WHEN_YIELDING: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Correcting drift, which must never wait behind a rollout.
    Urgent,
    Bulk,
    /// Status and events. It narrows while the others are in use, but never closes.
    Bookkeeping,
}

/// Whose share a request counts against.
pub(super) type Caller = Arc<str>;

#[derive(Default)]
pub(super) struct Lanes(Mutex<State>);

#[derive(Default)]
struct State {
    urgent: Queue,
    bulk: Queue,
    bookkeeping: Queue,
    /// Requests are numbered as they come.
    next_ticket: u64,
}

#[derive(Default)]
struct Queue {
    taken: usize,
    callers: HashMap<Caller, Share>,
}

#[derive(Default)]
struct Share {
    taken: usize,
    waiting: BTreeMap<u64, oneshot::Sender<()>>,
}

/// A place in a lane, or in the queue for one. Dropping it gives up either.
pub(super) struct Place<'a> {
    lanes: &'a Lanes,
    lane: Lane,
    caller: &'a Caller,
    ticket: u64,
}

impl Lanes {
    pub async fn enter<'a>(&'a self, lane: Lane, caller: &'a Caller) -> Place<'a> {
        let (admit, admitted) = oneshot::channel();
        let place = {
            let mut state = self.0.lock();
            state.next_ticket += 1;
            let ticket = state.next_ticket;
            state.queue(lane).callers.entry(caller.clone()).or_default().waiting.insert(ticket, admit);
            state.admit();
            Place { lanes: self, lane, caller, ticket }
        };
        // The sender stays in the queue until it is used.
        let _ = admitted.await;
        place
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut state = self.lanes.0.lock();
        state.queue(self.lane).leave(self.caller, self.ticket);
        state.admit();
    }
}

impl State {
    fn queue(&mut self, lane: Lane) -> &mut Queue {
        match lane {
            Lane::Urgent => &mut self.urgent,
            Lane::Bulk => &mut self.bulk,
            Lane::Bookkeeping => &mut self.bookkeeping,
        }
    }

    fn admit(&mut self) {
        self.urgent.admit(is_within_share);
        self.bulk.admit(is_within_share);
        let others_are_idle = self.urgent.taken + self.bulk.taken == 0;
        let width = if others_are_idle { BOOKKEEPING_WIDTH } else { BOOKKEEPING_WIDTH_WHEN_YIELDING };
        self.bookkeeping.admit(|_, taken| taken < width);
    }
}

fn is_within_share(own: usize, taken: usize) -> bool {
    if own == 0 { taken < WIDTH_WITH_NEWCOMERS } else { own < PLACES_PER_FREE_PLACE * WIDTH.saturating_sub(taken) }
}

impl Queue {
    /// Admits the caller with the fewest places, or else the one that has waited longest, for as long as `has_room`
    /// agrees. That is told the caller's places and all that are taken.
    fn admit(&mut self, has_room: impl Fn(usize, usize) -> bool) {
        while let Some(next) = self
            .callers
            .values_mut()
            .filter(|share| !share.waiting.is_empty())
            .min_by_key(|share| (share.taken, share.waiting.keys().next().copied()))
            && has_room(next.taken, self.taken)
            && let Some((_, admit)) = next.waiting.pop_first()
        {
            next.taken += 1;
            self.taken += 1;
            // If the request was dropped meanwhile, its `Place` is about to give the place back.
            let _ = admit.send(());
        }
    }

    fn leave(&mut self, caller: &Caller, ticket: u64) {
        let Some(share) = self.callers.get_mut(caller) else { return };
        if share.waiting.remove(&ticket).is_none() {
            share.taken -= 1;
            self.taken -= 1;
        }
        if share.taken == 0 && share.waiting.is_empty() {
            self.callers.remove(caller);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    /// As many places as the caller gets without waiting.
    fn grab<'a>(lanes: &'a Lanes, lane: Lane, caller: &'a Caller) -> Vec<Place<'a>> {
        std::iter::from_fn(|| lanes.enter(lane, caller).now_or_never()).collect()
    }

    #[test]
    fn slow_callers_never_shut_out_another_and_a_freed_place_goes_to_who_has_fewest() {
        let lanes = Lanes::default();
        let callers: Vec<Caller> = (0..6).map(|number| number.to_string().into()).collect();
        let mut places: Vec<_> = callers.iter().map(|caller| grab(&lanes, Lane::Bulk, caller)).collect();
        assert_eq!(places.iter().map(Vec::len).collect::<Vec<_>>(), [24, 6, 2, 1, 1, 1]);
        assert_eq!(grab(&lanes, Lane::Urgent, &callers[0]).len(), 24);

        let mut greedy = Box::pin(lanes.enter(Lane::Bulk, &callers[0]));
        let mut modest = Box::pin(lanes.enter(Lane::Bulk, &callers[5]));
        assert!((&mut greedy).now_or_never().is_none() && (&mut modest).now_or_never().is_none());
        places[0].truncate(20);
        assert!(greedy.now_or_never().is_none() && modest.now_or_never().is_some());

        drop(places);
        assert!(lanes.0.lock().bulk.callers.is_empty());
    }

    #[test]
    fn bookkeeping_yields_but_goes_on() {
        let lanes = Lanes::default();
        let caller = Caller::from("");
        let change = grab(&lanes, Lane::Bulk, &caller);
        let during = grab(&lanes, Lane::Bookkeeping, &caller);
        assert_eq!(during.len(), BOOKKEEPING_WIDTH_WHEN_YIELDING);
        drop(change);
        assert_eq!(during.len() + grab(&lanes, Lane::Bookkeeping, &caller).len(), BOOKKEEPING_WIDTH);
    }
}
