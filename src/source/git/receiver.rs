//! Brings commits from a server into a store.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::commit::CommitInfo;
use super::protocol::{Remote, Wanted};
use super::selector::Target;
use super::store::Store;
use super::{Error, ErrorKind, Mirrors, ObjectId};
use crate::net::Deadline;

/// The most tags and missing commits that a mirror remembers from earlier polls.
const MEMORY_LIMIT: usize = 1000;

/// What earlier fetches have found out, so that a poll need not download it again.
#[derive(Default)]
pub struct Memory {
    /// The commit times of tags that tied for the highest version.
    times: HashMap<ObjectId, Timestamp>,
    /// Commits that the server does not have in the history of `searched_tips`.
    missing: BTreeSet<ObjectId>,
    searched_tips: Vec<ObjectId>,
}

pub struct Receiver<'a> {
    pub store: &'a Store,
    pub remote: &'a mut Remote,
    pub memory: &'a mut Memory,
    pub mirrors: &'a Mirrors,
    pub deadline: Deadline,
}

impl Receiver<'_> {
    /// Makes sure that the store has the candidate whose commit is the newest, and returns it.
    pub fn receive_newest<'t>(&mut self, candidates: &'t [Target]) -> Result<&'t Target, Error> {
        if candidates.len() > 1 {
            self.learn_times(candidates)?;
        }
        let newest = candidates.iter().max_by_key(|target| (self.memory.times.get(&target.id), &target.name));
        let newest = newest.ok_or_else(|| Error::new(ErrorKind::NotFound, "no ref matches"))?;
        if newest.name.is_some() {
            self.receive_tips([newest.id].into())?;
        } else if self.store.find(newest.id).is_none() {
            self.receive_pinned(newest.id)?;
        }
        Ok(newest)
    }

    fn learn_times(&mut self, tags: &[Target]) -> Result<(), Error> {
        if self.memory.times.len() > tags.len() + MEMORY_LIMIT {
            self.memory.times.clear();
        }
        let unknown: BTreeSet<_> =
            tags.iter().map(|tag| tag.id).filter(|id| !self.memory.times.contains_key(id)).collect();
        self.receive_tips(unknown.clone())?;
        for id in unknown {
            if let Some(fetched) = self.store.find(id) {
                self.memory.times.insert(id, CommitInfo::parse(&self.store.read(fetched.commit)?).time);
            }
        }
        Ok(())
    }

    /// For what the server has just listed.
    fn receive_tips(&mut self, ids: BTreeSet<ObjectId>) -> Result<(), Error> {
        let ids: Vec<_> = ids.into_iter().filter(|id| self.store.find(*id).is_none()).collect();
        if ids.is_empty() {
            return Ok(());
        }
        match self.receive(Wanted::Commits { ids: &ids, haves: &self.store.commits() }) {
            // The ref moved, and its commit went, between the listing and the fetch.
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::network(error.to_string())),
            outcome => outcome.and_then(|()| self.record(&ids)),
        }
    }

    /// Many servers give out a commit that is no ref's tip only as part of the history.
    fn receive_pinned(&mut self, id: ObjectId) -> Result<(), Error> {
        let haves = self.store.commits();
        let alone = Wanted::Commits { ids: &[id], haves: &haves };
        if self.remote.may_serve_any_commit() {
            match self.receive(alone) {
                Err(error) if error.is_refusal() => {}
                outcome => return outcome.and_then(|()| self.record(&[id])),
            }
        }
        let tips = self.remote.tips(self.deadline)?;
        if tips.contains(&id) {
            self.receive(alone)?
        } else {
            self.search(id, tips)?
        }
        self.record(&[id])
    }

    /// Receives the history of `tips`. A commit that an earlier search missed is looked for only in what is new.
    fn search(&mut self, id: ObjectId, tips: Vec<ObjectId>) -> Result<(), Error> {
        let searched = self.memory.searched_tips.clone();
        let missed_before = self.memory.missing.contains(&id);
        if missed_before && tips != searched && !tips.is_empty() {
            self.receive(Wanted::History { tips: &tips, since: &searched })?;
        }
        if !tips.is_empty() && (!missed_before || self.store.contains(id)) {
            self.receive(Wanted::History { tips: &tips, since: &[] })?;
        }
        let store = self.store;
        self.memory.missing.insert(id);
        self.memory.missing.retain(|missing| !store.contains(*missing));
        if self.memory.missing.len() > MEMORY_LIMIT {
            self.memory.missing.clear();
        }
        self.memory.searched_tips = tips;
        Ok(())
    }

    fn receive(&mut self, wanted: Wanted) -> Result<(), Error> {
        let make_room = || self.mirrors.evict(|_| true);
        self.store.receive(self.deadline, &make_room, |sink| self.remote.fetch(wanted, self.deadline, sink)).map(drop)
    }

    fn record(&self, ids: &[ObjectId]) -> Result<(), Error> {
        if let Some(id) = ids.iter().find(|id| !self.store.contains(**id))
            && self.store.is_intact()
        {
            return Err(Error::new(ErrorKind::NotFound, format!("commit {id} does not exist")));
        }
        tracing::debug!(?ids, "fetched");
        self.store.record(ids)
    }
}
