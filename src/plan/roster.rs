//! The rules for members that stand each for itself, as the syncs of a set do.

use std::collections::BTreeSet;

use super::{Fate, Hold, Id, Ledger, Row};
use crate::api::ObjectRef;

/// With a roster, a member that cannot be applied holds up no other, and removing most members at once is held.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roster {
    /// Members that the build lacks for now. They are neither written nor pruned.
    pub kept: BTreeSet<ObjectRef>,
    /// Members that were meant to end, so that their removal needs no approval.
    pub expired: BTreeSet<ObjectRef>,
}

fn fate(row: &Row) -> Option<&Fate> {
    row.leaving.as_ref().map(|leaving| &leaving.fate)
}

impl Roster {
    /// Follows [`Ledger::want`], while the members that are new at `commit` have no uid yet.
    pub fn enter(&self, ledger: &mut Ledger, commit: &str) {
        for id in &self.kept {
            ledger.edit_known(&Id::new(id.clone()), |row| row.leaving = None);
        }
        for id in &self.expired {
            ledger
                .edit_known(&Id::new(id.clone()), |row| row.leaving.iter_mut().for_each(|it| it.fate = Fate::Approved));
        }
        let counted = || ledger.rows().filter(|(_, row)| fate(row) != Some(&Fate::Approved));
        let leaving: Vec<_> =
            counted().filter(|(_, row)| row.leaving.is_some()).map(|(id, row)| (id.clone(), row.clone())).collect();
        // Members that came since a hold began must not make it look small.
        let earlier = ledger.held().find_map(|(_, hold)| if let Hold::Majority(of) = hold { Some(*of) } else { None });
        let of =
            earlier.unwrap_or_else(|| counted().filter(|(_, it)| it.uid.is_some() || it.leaving.is_some()).count());
        let is_majority = leaving.len() * 2 > of;
        for (id, row) in leaving {
            let fate = match fate(&row) {
                _ if is_majority => Fate::Held(Hold::Majority(of)),
                Some(Fate::Held(Hold::Majority(_))) => Fate::Undecided,
                _ => continue,
            };
            match &row.uid {
                Some(uid) => ledger.set_fate(&id, uid, fate, commit),
                None => ledger.edit(&id, |row| row.leaving.get_or_insert_default().fate = fate),
            }
        }
    }
}
