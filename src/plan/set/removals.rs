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
