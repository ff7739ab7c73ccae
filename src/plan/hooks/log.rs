//! What a ledger stores of hooks, so that each runs once for a release however often the controller restarts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::ObjectRef;

/// Stands for the empty build of a sync that is being deleted.
const DELETION: u64 = 0;

/// It is empty, and takes no room in the ledger, unless the build has hooks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HookLog {
    /// How many runs have begun. It tells the objects of one run from those of the one before.
    pub runs: u32,
    /// The keyed hash of the last build whose hooks have all run, or that needed none.
    pub released: Option<u64>,
    /// The release that has not ended well yet.
    pub run: Option<Run>,
    /// What each hook last created.
    pub objects: BTreeMap<String, HookObject>,
    /// The source may be gone by the time that the sync is deleted.
    pub for_deletion: Vec<StoredHook>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub build: u64,
    /// Absent until the live objects have been looked at.
    pub occasion: Option<Occasion>,
    /// By the key of each step that has started.
    pub states: BTreeMap<String, HookState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Occasion {
    Install,
    Upgrade,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookState {
    Started,
    Succeeded,
    /// With the cause.
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookObject {
    /// The hook as the build names it.
    pub hook: ObjectRef,
    /// The same, unless its name is generated.
    pub id: ObjectRef,
    pub uid: String,
    /// The run that it belongs to.
    pub run: u32,
    /// It is never deleted, since that could lose data.
    pub is_kept: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredHook {
    pub namespace: String,
    pub json: String,
    pub file: String,
}

/// How a build compares with what the ledger's rows say was applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Past {
    /// Nothing was applied, or the ledger was lost.
    Unknown,
    Same,
    Different,
}

impl HookLog {
    /// Begins a run for this build, unless it has had one or changes nothing.
    pub fn follow(&mut self, build: u64, members: Past, has_new_hook: bool) {
        if self.run.as_ref().is_some_and(|run| run.build == build) {
            return;
        }
        let is_released = self.released == Some(build);
        let occasion = match (self.run.take(), members) {
            (None, _) | (_, Past::Same) if is_released => return,
            // An install is not over until it has succeeded.
            (Some(unfinished), _) => unfinished.occasion,
            (None, _) if self.released.is_some() => Some(Occasion::Upgrade),
            (None, Past::Unknown) => None,
            (None, Past::Same) if !has_new_hook => return self.released = Some(build),
            (None, Past::Same | Past::Different) => Some(Occasion::Upgrade),
        };
        self.begin(build, occasion);
    }

    /// Begins the run of a sync that is being deleted, unless it has begun or there is nothing to do.
    pub fn follow_deletion(&mut self) {
        let has_begun = self.run.as_ref().map(|run| run.build).or(self.released) == Some(DELETION);
        match self.for_deletion.is_empty() && self.objects.is_empty() {
            true => self.run = None,
            false if has_begun => {}
            false => self.begin(DELETION, Some(Occasion::Delete)),
        }
    }

    fn begin(&mut self, build: u64, occasion: Option<Occasion>) {
        self.runs = self.runs.wrapping_add(1);
        self.run = Some(Run { build, occasion, states: BTreeMap::new() });
    }

    pub fn finish(&mut self) {
        self.released = self.run.take().map(|run| run.build).or(self.released);
    }

    pub fn occasion(&self) -> Option<Occasion> {
        self.run.as_ref()?.occasion
    }

    pub fn state(&self, key: &str) -> Option<&HookState> {
        self.run.as_ref()?.states.get(key)
    }

    /// `None` makes the step start again.
    pub fn set_state(&mut self, key: &str, state: Option<HookState>) {
        let Some(run) = &mut self.run else { return };
        match state {
            Some(state) => run.states.insert(key.into(), state),
            None => run.states.remove(key),
        };
    }

    /// Whether a hook has created this object.
    pub fn has_created(&self, id: &ObjectRef) -> bool {
        self.objects.values().any(|object| object.id == *id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(mut log: HookLog, build: u64, members: Past) -> Option<Option<Occasion>> {
        log.follow(build, members, false);
        log.run.map(|run| run.occasion)
    }

    #[test]
    fn hooks_run_for_a_build_that_changes_something_and_for_no_other() {
        let released = HookLog { released: Some(1), ..HookLog::default() };
        assert_eq!(after(released.clone(), 1, Past::Different), None);
        assert_eq!(after(released.clone(), 2, Past::Same), Some(Some(Occasion::Upgrade)));
        assert_eq!(after(HookLog::default(), 1, Past::Same), None);
        assert_eq!(after(HookLog::default(), 1, Past::Unknown), Some(None));

        let mut failed = released;
        failed.follow(2, Past::Different, false);
        assert_eq!(after(failed.clone(), 1, Past::Same), None, "a revert of what never went out");
        assert_eq!(after(failed, 1, Past::Different), Some(Some(Occasion::Upgrade)));
    }

    #[test]
    fn an_install_that_failed_is_still_an_install_and_a_deletion_runs_once() {
        let mut log = HookLog::default();
        log.begin(1, Some(Occasion::Install));
        assert_eq!(after(log.clone(), 2, Past::Different), Some(Some(Occasion::Install)));

        log.for_deletion.push(StoredHook { namespace: "shop".into(), json: "{}".into(), file: "a.yaml".into() });
        log.follow_deletion();
        assert_eq!(log.occasion(), Some(Occasion::Delete));
        log.finish();
        log.follow_deletion();
        assert_eq!(log.run, None);
    }
}
