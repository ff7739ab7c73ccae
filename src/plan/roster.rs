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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::Manifest;

    fn ids(names: &str) -> BTreeSet<ObjectRef> {
        names.chars().map(|name| ObjectRef::sync("ci", &name.to_string())).collect()
    }

    /// Wants and applies a sync for each letter, and gives the letters that are held.
    fn want(ledger: &mut Ledger, names: &str, roster: &Roster) -> String {
        let object = |name| json!({"apiVersion": "kusync.dev/v1alpha1", "kind": "KustomizationSync", "metadata": {"name": name}});
        let manifests: Vec<_> = names.chars().map(|name| Manifest::new(object(name), "ci").unwrap()).collect();
        ledger.want(manifests.iter().map(|manifest| (&manifest.stated, manifest)), None);
        roster.enter(ledger, "abcdef0");
        manifests.iter().for_each(|manifest| ledger.edit(&manifest.stated, |row| row.uid = Some("uid".into())));
        ledger.held().map(|(id, _)| id.name.clone()).collect()
    }

    fn fleet(names: &str) -> Ledger {
        let mut ledger = Ledger::new("key".into(), None);
        want(&mut ledger, names, &Roster::default());
        ledger
    }

    #[test]
    fn removing_more_than_half_is_held_until_enough_come_back() {
        let (mut ledger, none) = (fleet("abcd"), Roster::default());
        assert_eq!(want(&mut ledger, "ab", &none), "");
        assert_eq!(want(&mut ledger, "a", &none), "bcd");
        assert_eq!(want(&mut ledger, "abc", &none), "");
    }

    #[test]
    fn new_members_do_not_excuse_the_removal_of_the_old() {
        let (mut ledger, none) = (fleet("ab"), Roster::default());
        assert_eq!(want(&mut ledger, "wxyz", &none), "ab");
        assert_eq!(want(&mut ledger, "vwxyz", &none), "ab");
        assert_eq!(ledger.approve("abcdef0"), 2);
        assert_eq!(want(&mut ledger, "vwxyz", &none), "");
    }

    #[test]
    fn what_is_kept_does_not_leave_and_what_has_expired_is_not_held() {
        let mut ledger = fleet("abcd");
        assert_eq!(want(&mut ledger, "", &Roster { kept: ids("a"), expired: ids("bcd") }), "");
        assert_eq!(ledger.leaving().count(), 3);
    }
}
