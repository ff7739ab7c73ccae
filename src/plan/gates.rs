//! When a wave may be applied, when a prune may start, and when a wave may be deleted.

use super::{Fate, Stage, Wave};

/// A member that is not known to be healthy. One that nobody has observed yet is among them.
#[derive(Clone, Copy, Debug)]
pub struct Doubtful {
    /// Its wave when it was last applied.
    pub applied_in: Wave,
    /// Its wave in git now.
    pub wanted_in: Wave,
}

/// Whether `wave` may start: every earlier wave is applied and healthy.
///
/// `unwritten` has the stage of each earlier object that could not be written. A Namespace or CRD among them belongs
/// to another sync, so it exists all the same. A member that git has moved to this wave or a later one no longer
/// holds it up, or a commit that reorders a stuck rollout could never be applied.
pub fn may_start_wave(
    wave: Wave,
    mut unwritten: impl Iterator<Item = Stage>,
    mut doubtful: impl Iterator<Item = Doubtful>,
) -> bool {
    unwritten.all(|stage| stage == Stage::Foundation)
        && doubtful.all(|member| member.applied_in >= wave || member.wanted_in >= wave)
}

/// Whether the prune may start before every member is healthy. It may if it can delete nothing that a person has not
/// approved. `fates` has one entry for each candidate, which is `None` for one that the ledger does not know.
pub fn may_prune_while_unhealthy<'a>(mut fates: impl Iterator<Item = Option<&'a Fate>>) -> bool {
    fates.all(|fate| match fate {
        None | Some(Fate::Undecided) => false,
        Some(Fate::Held(hold)) => !hold.can_lapse(),
        Some(Fate::Approved) => true,
    })
}

/// Among the objects that left git and are still there, the first that must go before `wave` is deleted. Its finalizer
/// may need an operator of an earlier wave. Namespaces and CRDs wait only for what is in them.
pub fn deletion_blocker<T>(wave: Wave, stage: Stage, mut lingering: impl Iterator<Item = (Wave, T)>) -> Option<T> {
    let blocker = lingering.find(|(later, _)| stage != Stage::Foundation && *later > wave);
    blocker.map(|(_, object)| object)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Hold;

    fn opens(wave: i32, unwritten: &[Stage], doubtful: &[(i32, i32)]) -> bool {
        let member = |&(applied, wanted): &(i32, i32)| Doubtful { applied_in: Wave(applied), wanted_in: Wave(wanted) };
        may_start_wave(Wave(wave), unwritten.iter().copied(), doubtful.iter().map(member))
    }

    #[test]
    fn a_wave_waits_for_earlier_waves_only() {
        assert!(opens(1, &[], &[]));
        assert!(!opens(1, &[], &[(0, 0)]));
        assert!(opens(1, &[], &[(1, 1), (2, 2)]));
    }

    #[test]
    fn a_member_that_changes_its_wave_holds_up_neither_its_old_nor_its_new_one() {
        assert!(opens(1, &[], &[(0, 1)]));
        assert!(opens(1, &[], &[(1, 0)]));
        assert!(!opens(2, &[], &[(0, 1)]));
    }

    #[test]
    fn only_a_namespace_or_crd_may_stay_unwritten() {
        assert!(opens(1, &[Stage::Foundation], &[]));
        assert!(!opens(1, &[Stage::Foundation, Stage::Support], &[]));
    }

    #[test]
    fn ill_health_stops_every_deletion_that_nobody_approved() {
        let volume = Fate::Held(Hold::Volume);
        assert!(may_prune_while_unhealthy([Some(&Fate::Approved), Some(&volume)].into_iter()));
        for fate in [None, Some(&Fate::Undecided), Some(&Fate::Held(Hold::EmptyRender))] {
            assert!(!may_prune_while_unhealthy([Some(&Fate::Approved), fate].into_iter()));
        }
    }

    #[test]
    fn a_wave_is_deleted_once_the_later_ones_have_gone() {
        let lingering = || [(Wave(0), "same"), (Wave(1), "later")].into_iter();
        assert_eq!(deletion_blocker(Wave(0), Stage::Workloads, lingering()), Some("later"));
        assert_eq!(deletion_blocker(Wave(1), Stage::Support, lingering()), None);
        assert_eq!(deletion_blocker(Wave(i32::MIN), Stage::Foundation, lingering()), None);
    }
}
