//! Whether an object that left one sync has only moved to another.

use std::collections::{HashMap, HashSet};

use crate::api::ObjectRef;

/// The objects that a build has.
#[derive(Debug, Default)]
pub struct Wants {
    /// For each group, kind and name, the namespaces that the build states or defaults to.
    namespaces: HashMap<ObjectRef, Vec<String>>,
}

impl Wants {
    pub fn new<'a>(stated: impl Iterator<Item = &'a ObjectRef>) -> Self {
        let mut wants = Self::default();
        for id in stated {
            wants.namespaces.entry(id.without_namespace()).or_default().push(id.namespace.clone());
        }
        wants
    }

    /// A build does not know which kinds are cluster-scoped, so an `id` without a namespace matches any.
    pub fn includes(&self, id: &ObjectRef) -> bool {
        let namespaces = self.namespaces.get(&id.without_namespace());
        namespaces.is_some_and(|namespaces| id.namespace.is_empty() || namespaces.contains(&id.namespace))
    }
}

/// What is known of another sync of the repository, at the commit that is being pruned for.
pub struct Sibling<'a> {
    pub id: &'a ObjectRef,
    /// The sync that has, or had, this one in its build.
    pub parent: Option<&'a ObjectRef>,
    pub answer: Answer<'a>,
}

pub enum Answer<'a> {
    Wants(&'a Wants),
    /// It cannot be built, so it cannot say what it wants. It did build at these commits, at which the pruning sync
    /// last had one of the candidates. `None` stands for a candidate whose commit is not known.
    Broken {
        worked_at: &'a HashSet<Option<String>>,
    },
}

/// The siblings for which `id` should stay, as indexes, best first. It goes to the first that may write it.
///
/// One that wants it comes before one that its departure may have broken.
/// `last_commit` is the last one at which the pruning sync had the object.
pub fn receivers(id: &ObjectRef, last_commit: &Option<String>, siblings: &[Sibling], departed: &[bool]) -> Vec<usize> {
    let claims = |(index, sibling): &(usize, &Sibling)| match sibling.answer {
        Answer::Wants(wants) => wants.includes(id),
        Answer::Broken { worked_at } => !departed[*index] && sibling.id != id && worked_at.contains(last_commit),
    };
    let mut found: Vec<_> = siblings.iter().enumerate().filter(claims).collect();
    found.sort_by_key(|(_, sibling)| matches!(sibling.answer, Answer::Broken { .. }));
    found.into_iter().map(|(index, _)| index).collect()
}

/// For each sibling, whether it has itself left git: its parent builds and nobody wants it, or its parent has left
/// too. Such a sync is broken because its directory went with it, and it will never want anything again.
pub fn departed(pruner: &ObjectRef, pruner_wants: &Wants, siblings: &[Sibling]) -> Vec<bool> {
    let by_id: HashMap<_, _> = siblings.iter().map(|sibling| (sibling.id, sibling)).collect();
    let is_wanted = |id: &ObjectRef| {
        let wants_it = |other: &Sibling| matches!(other.answer, Answer::Wants(wants) if wants.includes(id));
        pruner_wants.includes(id) || siblings.iter().any(wants_it)
    };
    let has_left = |sibling: &Sibling| {
        let mut current = sibling;
        // The bound ends a circle of syncs that are each other's parents.
        for _ in 0..=siblings.len() {
            let Some(parent) = current.parent.filter(|_| !is_wanted(current.id)) else { return false };
            match by_id.get(parent) {
                _ if parent == pruner => return true,
                Some(Sibling { answer: Answer::Wants(_), .. }) => return true,
                Some(broken) => current = broken,
                None => return false,
            }
        }
        false
    };
    siblings.iter().map(|sibling| matches!(sibling.answer, Answer::Broken { .. }) && has_left(sibling)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sync(name: &str) -> ObjectRef {
        ObjectRef::sync("ci", name)
    }

    fn settings(namespace: &str) -> ObjectRef {
        ObjectRef::new("", "ConfigMap", namespace, "settings")
    }

    /// The names of the siblings that `id` stays for, when the sync `pruner` last had it at the commit `a`.
    fn decide(id: &ObjectRef, siblings: &[Sibling]) -> Vec<String> {
        let departed = departed(&sync("pruner"), &Wants::default(), siblings);
        let found = receivers(id, &Some("a".into()), siblings, &departed);
        found.into_iter().map(|index| siblings[index].id.name.clone()).collect()
    }

    #[test]
    fn a_namespace_must_match_unless_the_kind_has_none() {
        let wants = Wants::new([settings("shop"), ObjectRef::new("", "Namespace", "default", "shop")].iter());
        assert!(wants.includes(&settings("shop")) && !wants.includes(&settings("other")));
        assert!(wants.includes(&ObjectRef::new("", "Namespace", "", "shop")));
    }

    #[test]
    fn an_object_stays_for_a_sync_that_wants_it_or_that_the_commit_broke() {
        let ids = ["newly-broken", "long-broken", "keen", "indifferent"].map(sync);
        let (recently, never) = (HashSet::from([Some("a".into())]), HashSet::new());
        let (keen, indifferent) = (Wants::new([settings("shop")].iter()), Wants::default());
        let answers = [
            Answer::Broken { worked_at: &recently },
            Answer::Broken { worked_at: &never },
            Answer::Wants(&keen),
            Answer::Wants(&indifferent),
        ];
        let siblings: Vec<_> =
            ids.iter().zip(answers).map(|(id, answer)| Sibling { id, parent: None, answer }).collect();
        assert_eq!(decide(&settings("shop"), &siblings), ["keen", "newly-broken"]);
        assert_eq!(decide(&settings("other"), &siblings), ["newly-broken"]);
    }

    #[test]
    fn a_sync_that_left_git_with_its_directory_keeps_nothing_and_neither_do_its_children() {
        let [pruner, child, grandchild, uncle, cousin] = ["pruner", "child", "grandchild", "uncle", "cousin"].map(sync);
        let worked_at = &HashSet::from([Some("a".into())]);
        let family = |uncle_wants| {
            [
                Sibling { id: &child, parent: Some(&pruner), answer: Answer::Broken { worked_at } },
                Sibling { id: &grandchild, parent: Some(&child), answer: Answer::Broken { worked_at } },
                Sibling { id: &uncle, parent: None, answer: Answer::Wants(uncle_wants) },
                Sibling { id: &cousin, parent: Some(&uncle), answer: Answer::Broken { worked_at } },
            ]
        };
        let (nothing, the_child) = (Wants::default(), Wants::new([child.clone()].iter()));
        assert!(decide(&child, &family(&nothing)).is_empty());
        assert!(decide(&settings("shop"), &family(&nothing)).is_empty());
        // The child has only moved to another parent, so it may yet build and want the object.
        assert_eq!(decide(&settings("shop"), &family(&the_child)), ["child", "grandchild"]);
    }
}
