//! Which of the syncs that are no longer generated must stay all the same.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::template::{Child, Generated};
use crate::api::{KustomizationSync, ObjectRef, keys};
use crate::plan::Roster;

/// Remembers one answer of the generators until the next.
#[derive(Default)]
pub struct Removals {
    /// The syncs that the last answer did not account for.
    gone: BTreeSet<ObjectRef>,
    /// For each failed element that has no sync, those that left as it came. It may be one of them, renamed.
    suspects: HashMap<String, Arc<BTreeSet<ObjectRef>>>,
}

impl Removals {
    /// `live` are the set's syncs, and `closed` the pull requests that are known to have ended.
    pub fn decide(&mut self, generated: &Generated, live: &[Arc<KustomizationSync>], closed: &BTreeSet<u64>) -> Roster {
        let made: HashSet<_> = generated.children.iter().map(Child::name).collect();
        let unmade = || generated.unmade.iter().map(|it| (&*it.element, it.identity.as_ref().map(|it| &*it.name)));
        let failed_elements: HashSet<_> = unmade().map(|(element, _)| element).collect();
        let failed_names: HashSet<_> = unmade().filter_map(|(_, name)| name).collect();
        let (mut roster, mut gone, mut matched) = (Roster::default(), BTreeSet::new(), HashSet::new());
        for sync in live {
            let (name, element) = (sync.metadata.name.as_deref().unwrap_or(""), sync.annotation(keys::ELEMENT));
            let pull_request = sync.label(keys::PULL_REQUEST).and_then(|number| number.parse().ok());
            if made.contains(name) {
                continue;
            } else if failed_names.contains(name) || element.is_some_and(|it| failed_elements.contains(it)) {
                matched.extend([Some(name), element].into_iter().flatten());
                roster.kept.insert(sync.id());
            } else if pull_request.is_some_and(|number| closed.contains(&number)) {
                roster.expired.insert(sync.id());
            } else {
                gone.insert(sync.id());
            }
        }
        let just_gone = Arc::new(&gone - &self.gone);
        let mut suspects = HashMap::new();
        for (element, name) in unmade() {
            if !matched.contains(element) && !name.is_some_and(|name| matched.contains(name)) {
                suspects.insert(element.to_owned(), self.suspects.get(element).unwrap_or(&just_gone).clone());
            }
        }
        // A renamed element that is edited or renamed again, and still fails, inherits the suspects of the earlier one.
        let is_heir = |element: &String| !self.suspects.contains_key(element);
        if suspects.keys().any(is_heir) {
            let ended = self.suspects.iter().filter(|(element, _)| !suspects.contains_key(*element));
            let all = Arc::new(ended.flat_map(|(_, ids)| ids.iter()).chain(&*just_gone).cloned().collect());
            suspects.iter_mut().filter(|(element, _)| is_heir(element)).for_each(|(_, ids)| *ids = Arc::clone(&all));
        }
        let is_suspect = |id: &&ObjectRef| suspects.values().any(|ids| ids.contains(*id));
        roster.kept.extend(gone.iter().filter(is_suspect).cloned());
        *self = Self { gone, suspects };
        roster
    }
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;

    use super::*;
    use crate::api::{KustomizationSyncSpec, Source};
    use crate::plan::set::Unmade;

    /// The names that are kept, when these elements fail, none succeeds, and these syncs are left.
    fn kept(removals: &mut Removals, failing: &[&str], live: &[&str]) -> Vec<String> {
        let unmade = |element: &&str| Unmade { element: format!("apps/{element}"), identity: None, message: "".into() };
        let sync = |name: &&str| {
            let mut sync = KustomizationSync::new(name, KustomizationSyncSpec::new(Source::default()));
            sync.annotations_mut().insert(keys::ELEMENT.into(), format!("apps/{name}"));
            Arc::new(sync)
        };
        let generated = Generated { children: Vec::new(), unmade: failing.iter().map(unmade).collect() };
        let roster = removals.decide(&generated, &live.iter().map(sync).collect::<Vec<_>>(), &BTreeSet::new());
        roster.kept.into_iter().map(|id| id.name).collect()
    }

    #[test]
    fn a_failed_element_keeps_its_own_sync_and_no_other() {
        assert_eq!(kept(&mut Removals::default(), &["web"], &["db", "web"]), ["web"]);
    }

    #[test]
    fn a_new_element_that_fails_keeps_what_left_as_it_came_but_not_what_leaves_later() {
        let mut removals = Removals::default();
        assert_eq!(kept(&mut removals, &["Web"], &["web"]), ["web"]);
        assert_eq!(kept(&mut removals, &["Web"], &["db", "web"]), ["web"]);
        assert_eq!(kept(&mut removals, &["WEB"], &["db", "web"]), ["web"]);
        assert_eq!(kept(&mut removals, &[], &["web"]), [""; 0]);
    }
}
