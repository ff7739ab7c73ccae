//! What a stage may read.

use std::collections::HashSet;
use std::sync::Arc;

use super::desired::{Desired, Wanted};
use super::jobs::Spawner;
use super::members::Members;
use super::objects::Task;
use super::scope::Scope;
use super::target::Target;
use super::watches::Watches;
use crate::plan::{Barrier, Id, Ledger, Wave};

pub(super) struct View<'a> {
    pub scope: &'a Arc<Scope>,
    pub target: &'a Target,
    pub desired: &'a Arc<Desired>,
    pub ledger: &'a Ledger,
    /// The ledger is stored as it is in memory. Nothing is written before it names the object, so a crash leaks nothing.
    pub is_recorded: bool,
    pub members: &'a Members,
    pub watches: &'a Watches,
    /// The objects that some stage has a request under way for. No other stage touches them meanwhile.
    pub occupied: HashSet<Id>,
    /// The members beyond it wait for a hook.
    pub barrier: Option<Barrier>,
    pub spawner: &'a Spawner,
}

impl View<'_> {
    /// Whether a hook must succeed before this wave is written.
    pub fn bars(&self, wave: Wave) -> bool {
        self.barrier.as_ref().is_some_and(|barrier| wave >= barrier.wave)
    }

    pub fn task(&self, wanted: &Arc<Wanted>) -> Task {
        self.scope.task(wanted, self.desired, self.ledger, self.scope.cluster.autoscalers().may_target(&wanted.id))
    }
}
