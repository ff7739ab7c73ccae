//! Keeps the stored ledger, and the ApplySet's contents on the parent, equal to what is in memory.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::failure::Failure;
use super::jobs::{Job, Spawner};
use super::parent::Parent;
use super::stored::{Unsaved, Versions, save_part};
use crate::api::Reason;
use crate::backoff::{Backoff, Schedule};
use crate::cluster::Home;
use crate::plan::{Contents, Ledger, Owner};

/// While requests change the ledger one after another, it is saved no more often than this.
const SAVE_INTERVAL: Duration = Duration::from_secs(5);

/// How the kinds and namespaces that the parent lists should change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Listing {
    Keep,
    /// Add the ledger's. Others stay, since objects of them may still exist.
    Widen,
    /// List the ledger's only.
    Narrow,
}

enum State {
    Idle,
    Saving {
        job: Job<(Versions, Result<(), Unsaved>)>,
        parts: Vec<usize>,
    },
    /// Another process wrote the ledger, so everything in memory must be read again.
    Overtaken,
}

pub(super) struct Record {
    home: Arc<Home>,
    pub parent: Arc<Parent>,
    versions: Versions,
    state: State,
    listing: Listing,
    last_begun: Instant,
    /// Why the last save failed. It stands until one succeeds.
    failure: Option<Failure>,
    retry: Schedule,
}

impl Record {
    pub fn new(home: Arc<Home>, parent: Arc<Parent>, versions: Versions) -> Self {
        let (state, listing) = (State::Idle, Listing::Keep);
        Self {
            home,
            parent,
            versions,
            state,
            listing,
            last_begun: Instant::now(),
            failure: None,
            retry: Schedule::default(),
        }
    }

    /// What is stored may no longer be what was last read or written.
    pub fn distrust(&mut self) {
        self.state = State::Overtaken;
    }

    pub fn relist(&mut self, listing: Listing) {
        self.listing = listing;
    }

    /// Takes in a save that has ended. Returns whether one has succeeded.
    pub fn collect(&mut self, ledger: &mut Ledger) -> bool {
        let State::Saving { job, parts } = &mut self.state else { return false };
        let Some((versions, result)) = job.take() else { return false };
        self.versions = versions;
        match result {
            Ok(()) => {
                self.state = State::Idle;
                self.failure = None;
                self.retry.rest();
                return true;
            }
            Err(Unsaved::Overtaken) => self.state = State::Overtaken,
            Err(Unsaved::Failed(failure)) => {
                ledger.mark_unsaved(parts);
                self.fail(failure);
            }
        }
        false
    }

    fn fail(&mut self, failure: Failure) {
        self.state = State::Idle;
        self.listing = Listing::Widen;
        self.failure = Some(failure);
        self.retry.retry(Backoff::LONGEST);
    }

    /// Starts to save what has changed. `more_to_come` tells that requests under way will change the ledger again.
    pub fn advance(&mut self, ledger: &mut Ledger, owner: &Owner, more_to_come: bool, spawner: &Spawner) {
        let is_early = (more_to_come && self.last_begun.elapsed() < SAVE_INTERVAL)
            || (self.retry.at().is_some() && !self.retry.is_due());
        if !matches!(self.state, State::Idle) || is_early {
            return;
        }
        let stamp = self.contents(ledger, owner).and_then(|contents| self.parent.stamp(owner, &contents));
        self.listing = Listing::Keep;
        self.retry.begin();
        let encoded = match ledger.take_unsaved() {
            Ok(encoded) => encoded,
            Err(error) => return self.fail(Failure::transient(Reason::ApplyFailed, error.to_string())),
        };
        if stamp.is_none() && encoded.is_empty() {
            self.failure = None;
            return;
        }
        let parts = encoded.iter().map(|(part, _)| *part).collect();
        let (home, parent, mut versions) = (self.home.clone(), self.parent.clone(), self.versions.clone());
        let job = spawner.spawn(async move {
            let save = async {
                if let Some(stamp) = &stamp {
                    let failed = |error| Unsaved::Failed(Failure::request("record the ApplySet", &error));
                    parent.patch(stamp).await.map_err(failed)?;
                }
                for part in &encoded {
                    save_part(&home, parent.id(), &parent.uid(), part, &mut versions).await?;
                }
                Ok(())
            };
            let result = save.await;
            (versions, result)
        });
        self.last_begun = Instant::now();
        self.state = State::Saving { job, parts };
    }

    /// What the parent should list, if that may have changed.
    fn contents(&self, ledger: &Ledger, owner: &Owner) -> Option<Contents> {
        let mut contents = match self.listing {
            Listing::Keep if ledger.rows().next().is_none() || self.parent.is_stamped(owner) => return None,
            Listing::Keep | Listing::Widen => self.parent.contents(),
            Listing::Narrow => Contents::default(),
        };
        contents.add(ledger.rows().map(|(id, _)| &**id));
        Some(contents)
    }

    pub fn is_saved(&self, ledger: &Ledger) -> bool {
        matches!(self.state, State::Idle) && self.listing != Listing::Widen && !ledger.has_unsaved()
    }

    pub fn is_saving(&self) -> bool {
        matches!(self.state, State::Saving { .. })
    }

    pub fn is_overtaken(&self) -> bool {
        matches!(self.state, State::Overtaken)
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.retry.at()
    }
}
