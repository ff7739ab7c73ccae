//! Keeps a store near the size of the commits in use, without the network.
//!
//! Each fetch adds a pack. Now and then, the large packs that are mostly in use stay as they are, what is in use in
//! the others is copied into one new pack, and the others go.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use super::disk::MakeRoom;
use super::{Fetched, Store, open_objects, pack};
use crate::net::Deadline;
use crate::source::git::object::{Mode, Tree};
use crate::source::{Error, ObjectId};

/// Each pack costs a file descriptor and slows lookups.
const PACK_COUNT_LIMIT: usize = 40;
const KEPT_PACKS: usize = 8;
/// Commits that stay although nothing holds them.
const RECENT_COMMITS: usize = 4;
const TIME_LIMIT: Duration = Duration::from_secs(10 * 60);

impl Store {
    /// Whether it has many packs, or has grown by a quarter.
    pub fn is_worn(&self) -> bool {
        let contents = self.contents.lock();
        let growth = (contents.settled_bytes / 4).max((self.disk.limits.cache / 256).min(8 << 20));
        contents.catalog.packs.len() >= PACK_COUNT_LIMIT || contents.claim.bytes() > contents.settled_bytes + growth
    }

    /// Snapshots may read meanwhile, but nothing else may add a pack.
    pub fn compact(&self, make_room: MakeRoom) -> Result<(), Error> {
        let outcome = self.repack(make_room);
        let mut contents = self.contents.lock();
        contents.settled_bytes = contents.claim.bytes();
        outcome
    }

    fn repack(&self, make_room: MakeRoom) -> Result<(), Error> {
        let mut needed = self.objects_of(&self.forget_unused_commits())?;
        let mut packs = Vec::from_iter(self.contents.lock().catalog.packs.clone());
        packs.sort_by_key(|(_, bytes)| Reverse(*bytes));
        let mut kept = HashSet::new();
        let mut unused = HashSet::new();
        let mut copies = Vec::new();
        for (name, _) in packs {
            let mut entries = self.entries(&name)?;
            let all_bytes: u64 = entries.iter().map(|(_, bytes)| bytes).sum();
            entries.retain(|(id, _)| needed.remove(id));
            let used_bytes: u64 = entries.iter().map(|(_, bytes)| bytes).sum();
            if entries.is_empty() {
                unused.insert(name);
            } else if kept.len() < KEPT_PACKS && used_bytes >= all_bytes / 4 * 3 {
                kept.insert(name);
            } else {
                copies.extend(entries.into_iter().map(|(id, _)| id));
            }
        }
        // These go first, since the copies need room.
        self.retain_packs(|name| !unused.contains(name))?;
        if !copies.is_empty() {
            let objects = copies.into_iter().map(|id| self.read_typed(id));
            kept.insert(self.receive(Deadline::after(TIME_LIMIT), make_room, |sink| pack::write(objects, sink))?);
        }
        self.retain_packs(|name| kept.contains(name))
    }

    /// Returns the commits that remain. No snapshot can be made of the others from here on.
    fn forget_unused_commits(&self) -> Vec<Fetched> {
        let catalog = &mut self.contents.lock().catalog;
        let recent = catalog.commits.split_off(catalog.commits.len().saturating_sub(RECENT_COMMITS));
        catalog.commits.retain(|fetched| Arc::strong_count(fetched) > 1 || catalog.applied.contains(&fetched.commit));
        catalog.commits.extend(recent);
        catalog.commits.iter().map(|fetched| **fetched).collect()
    }

    fn objects_of(&self, commits: &[Fetched]) -> Result<HashSet<ObjectId>, Error> {
        let mut found: HashSet<_> = commits.iter().flat_map(|fetched| [fetched.id, fetched.commit]).collect();
        let mut trees: Vec<_> = commits.iter().map(|fetched| fetched.tree).collect();
        while let Some(id) = trees.pop() {
            if !found.insert(id) {
                continue;
            }
            // A snapshot can read nothing below a malformed tree.
            for node in Tree::parse(&self.read(id)?).unwrap_or_default().nodes() {
                match node.mode {
                    Mode::Directory => trees.push(node.id),
                    Mode::File | Mode::Symlink => drop(found.insert(node.id)),
                    Mode::Submodule => {}
                }
            }
        }
        Ok(found)
    }

    fn entries(&self, name: &str) -> Result<Vec<(ObjectId, u64)>, Error> {
        let index = fs::read(self.directory.file(name, "idx")).map_err(|cause| self.damage(cause))?;
        let pack = fs::metadata(self.directory.file(name, "pack")).map_err(|cause| self.damage(cause))?;
        pack::entries(&index, pack.len()).ok_or_else(|| self.damage("an index is malformed"))
    }

    fn retain_packs(&self, keep: impl Fn(&String) -> bool) -> Result<(), Error> {
        let mut objects = self.objects.write();
        let mut contents = self.contents.lock();
        contents.catalog.packs.retain(|name, _| keep(name));
        self.save(&mut contents)?;
        self.directory.sweep(&contents.catalog).map_err(|cause| self.damage(cause))?;
        *objects = open_objects(&self.directory).map_err(|cause| self.damage(cause))?;
        Ok(())
    }
}
