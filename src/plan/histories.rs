//! Random histories of two syncs on a model cluster, driven by the real ledger and the real decisions.
//!
//! The model keeps its own record of who applied what, which no label, manager or ledger can change.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::api::{ObjectRef, keys};

const HISTORIES: u64 = 300;
const EVENTS: usize = 60;
const NAMESPACE: &str = "team";
/// In the order in which they are pruned.
const OBJECTS: [(&str, &str); 6] = [
    ("ConfigMap", "a"),
    ("ConfigMap", "b"),
    ("Service", "c"),
    ("Secret", "d"),
    ("PersistentVolumeClaim", "data"),
    ("Namespace", NAMESPACE),
];

fn ids() -> impl DoubleEndedIterator<Item = Id> {
    let namespace = |kind| if kind == "Namespace" { "" } else { NAMESPACE };
    OBJECTS.into_iter().map(move |(kind, name)| Arc::new(ObjectRef::new("", kind, namespace(kind), name)))
}

fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().unwrap().into()
}

/// Does to an object what an apply by this sync would.
fn stamp(object: &mut Value, owner: &Owner, with_entry: bool) {
    for (key, value) in owner.labels() {
        object["metadata"]["labels"][key] = value.into();
    }
    if with_entry {
        object["metadata"]["managedFields"] = json!([{"manager": keys::FIELD_MANAGER, "operation": "Apply"}]);
    }
}

#[derive(Default)]
struct Cluster {
    objects: BTreeMap<Id, Value>,
    uids: usize,
}

impl Cluster {
    fn create(&mut self, id: &Id) -> &mut Value {
        self.uids += 1;
        let object = json!({"metadata": {"uid": format!("uid-{}", self.uids)}});
        self.objects.entry(id.clone()).insert_entry(object).into_mut()
    }

    /// A Namespace takes everything along.
    fn casualties(&self, id: &Id) -> Vec<Id> {
        self.objects.keys().filter(|other| *other == id || id.kind == "Namespace").cloned().collect()
    }
}

/// The process ended before the pass did.
struct Crash;

struct Sync {
    owner: Owner,
    git: BTreeMap<Id, Manifest>,
    commit: String,
    ledger: Ledger,
    stored: Option<Vec<u8>>,
    /// Writes until the process crashes.
    fuel: usize,
    /// The uids that it has applied, or that stood under a name while it had announced that it would apply that.
    truly_ours: HashSet<String>,
    announced: BTreeSet<Id>,
    /// The uids that a person has seen held and approved.
    approved: HashSet<String>,
    deletions: usize,
}

impl Sync {
    fn new(name: &str) -> Self {
        Self {
            owner: Owner::new("apps", name, None),
            git: BTreeMap::new(),
            commit: "0".repeat(40),
            ledger: Ledger::new("key".into(), None),
            stored: None,
            fuel: usize::MAX,
            truly_ours: HashSet::new(),
            announced: BTreeSet::new(),
            approved: HashSet::new(),
            deletions: 0,
        }
    }

    fn commit(&mut self, rng: &mut Rng) {
        self.commit = format!("{:040x}", rng.u128(..).reverse_bits());
        if rng.u8(..8) == 0 {
            return self.git.clear();
        }
        for id in ids() {
            if rng.u8(..4) == 0 && self.git.remove(&id).is_none() {
                let prune = if rng.u8(..8) == 0 { "disabled" } else { "enabled" };
                let metadata = json!({"name": id.name, "annotations": {keys::PRUNE: prune}});
                let manifest =
                    Manifest::new(json!({"apiVersion": "v1", "kind": id.kind, "metadata": metadata}), NAMESPACE);
                self.git.insert(id, manifest.unwrap());
            }
        }
    }

    fn load(&self) -> Ledger {
        let mut ledger = Ledger::new("key".into(), None);
        self.stored.iter().for_each(|bytes| ledger.decode(0, bytes).unwrap());
        ledger
    }

    fn spend(&mut self) -> Result<(), Crash> {
        self.fuel = self.fuel.checked_sub(1).ok_or(Crash)?;
        Ok(())
    }

    fn save(&mut self) -> Result<(), Crash> {
        if self.ledger.has_unsaved() {
            self.spend()?;
            self.stored = self.ledger.take_unsaved().unwrap().pop().map(|(_, bytes)| bytes);
        }
        Ok(())
    }

    fn approve(&mut self, commit: &str) {
        let held = self.ledger.held().filter(|_| self.ledger.held_at() == Some(commit));
        self.approved.extend(held.map(|(id, _)| self.ledger.get(id).unwrap().uid.as_deref().unwrap().to_owned()));
        self.ledger.approve(commit);
    }

    fn run(&mut self, cluster: &mut Cluster, rival: &Self, fuel: usize) {
        self.fuel = fuel;
        if self.pass(cluster, rival).is_err() {
            self.ledger = self.load();
        }
    }

    fn pass(&mut self, cluster: &mut Cluster, rival: &Self) -> Result<(), Crash> {
        self.ledger.want(self.git.iter(), None);
        self.save()?;
        self.announced.extend(self.git.keys().cloned());
        for id in ids().rev().filter(|id| self.git.contains_key(id)).collect::<Vec<_>>() {
            self.apply(cluster, rival, &id)?;
        }
        self.save()?;
        for id in ids().filter(|id| !self.git.contains_key(id)).collect::<Vec<_>>() {
            self.prune(cluster, &id)?;
        }
        self.save()?;
        self.announced.retain(|id| self.git.contains_key(id));
        Ok(())
    }

    fn apply(&mut self, cluster: &mut Cluster, rival: &Self, id: &Id) -> Result<(), Crash> {
        if let Some(live) = cluster.objects.get(id)
            && matches!(labelled(live, &self.owner), Labelled::Sync(_))
            && claim(&uid(live), self.ledger.get(id), rival.load().get(id)) == Claim::Refused
        {
            self.ledger.edit(id, |row| row.uid = None);
            return Ok(());
        }
        self.spend()?;
        if !cluster.objects.contains_key(id) {
            cluster.create(id);
        }
        let live = cluster.objects.get_mut(id).unwrap();
        stamp(live, &self.owner, true);
        if self.git[id].forbids_prune {
            live["metadata"]["annotations"][keys::PRUNE] = "disabled".into();
        }
        self.truly_ours.insert(uid(live));
        self.ledger.edit(id, |row| row.uid = Some(uid(live).into()));
        Ok(())
    }

    fn decide(&self, cluster: &Cluster, id: &Id) -> Verdict {
        let (row, live) = (self.ledger.get(id), cluster.objects.get(id));
        let verdict = judge(id, row, live, &PruneContext::new(&self.owner, "kusync-system", &self.ledger, true));
        if verdict != Verdict::Delete
            || inquiry(id) != Some(Inquiry::Occupants)
            || is_approved(row, &uid(live.unwrap()))
        {
            return verdict;
        }
        let mut inside = cluster.objects.iter().filter(|(other, _)| other.namespace == id.name);
        let occupant = inside.find(|(other, object)| counts_as_occupant(id, other, object, &HashSet::new(), |_| true));
        occupant.map_or(verdict, |(other, _)| Verdict::Hold(Hold::Occupied(other.to_string())))
    }

    fn prune(&mut self, cluster: &mut Cluster, id: &Id) -> Result<(), Crash> {
        match self.decide(cluster, id) {
            Verdict::Hold(hold) => {
                self.ledger.set_fate(id, &uid(&cluster.objects[id]), Fate::Held(hold), &self.commit);
                return Ok(());
            }
            Verdict::Release => {
                self.spend()?;
                cluster.objects.get_mut(id).unwrap()["metadata"]["labels"].take();
            }
            Verdict::Delete => {
                self.spend()?;
                self.check_deletion(cluster, id);
                cluster.casualties(id).iter().for_each(|id| _ = cluster.objects.remove(id));
                self.deletions += 1;
            }
            Verdict::Forget | Verdict::Terminating => {}
        }
        self.ledger.forget(id);
        Ok(())
    }

    fn check_deletion(&self, cluster: &Cluster, id: &Id) {
        let (live, casualties) = (&cluster.objects[id], cluster.casualties(id));
        assert!(casualties.iter().all(|id| !self.git.contains_key(id)), "deleting {id} takes something wanted");
        assert_eq!(labelled(live, &self.owner), Labelled::Us, "{id} is not ours");
        assert!(!forbids_prune(live), "{id} is protected");
        if !self.approved.contains(&uid(live)) {
            assert!(self.truly_ours.contains(&uid(live)) || self.announced.contains(id), "{id} was never ours");
            assert!(!self.git.is_empty(), "{id} is deleted for an empty build");
            assert!(id.kind != "PersistentVolumeClaim" && casualties.len() == 1, "deleting {id} loses data");
        }
    }

    /// Whatever still looks like its own is wanted or visibly held.
    fn check_settled(&self, cluster: &Cluster) {
        let ledger = self.load();
        for (id, live) in cluster.objects.iter().filter(|(id, _)| !self.git.contains_key(*id)) {
            let looks_ours = labelled(live, &self.owner) == Labelled::Us && has_our_entry(live);
            assert!(!looks_ours || ledger.held().any(|(held, _)| held == id), "{id} is neither deleted nor held");
        }
        assert_eq!(ledger.leaving().count(), ledger.held().count());
        assert!(self.git.keys().all(|id| cluster.objects.contains_key(id)), "something wanted is missing");
    }
}

fn tamper(cluster: &mut Cluster, owner: &Owner, rng: &mut Rng) {
    let id = ids().nth(rng.usize(..OBJECTS.len())).unwrap();
    match (rng.u8(..7), cluster.objects.get_mut(&id)) {
        (0, _) => _ = cluster.objects.remove(&id),
        (1, _) | (_, None) => _ = cluster.create(&id),
        (2, _) => stamp(cluster.create(&id), owner, rng.bool()),
        (3, Some(live)) => stamp(live, owner, rng.bool()),
        (4, Some(live)) => _ = live["metadata"]["managedFields"].take(),
        (5, Some(live)) => _ = live["metadata"]["labels"].take(),
        (_, Some(live)) => live["metadata"]["annotations"][keys::PRUNE] = "disabled".into(),
    }
}

/// Returns how many objects were deleted, and how many were held at the end.
fn play(seed: u64) -> (usize, usize) {
    let (mut rng, mut cluster) = (Rng::with_seed(seed), Cluster::default());
    let (mut one, mut other) = (Sync::new("one"), Sync::new("other"));
    for _ in 0..EVENTS {
        if rng.u8(..4) == 0 {
            std::mem::swap(&mut one, &mut other);
        }
        match rng.u8(..20) {
            0..5 => one.commit(&mut rng),
            5..11 => one.run(&mut cluster, &other, usize::MAX),
            11..14 => one.run(&mut cluster, &other, rng.usize(..6)),
            14..17 => tamper(&mut cluster, &one.owner, &mut rng),
            17 => one.approve(&if rng.bool() { &other.commit } else { &one.commit }.clone()),
            18 => {
                // Another object may take the place of an approved one before the prune gets to it.
                let replaced = one.ledger.held().next().filter(|_| rng.bool()).map(|(id, _)| id.clone());
                one.approve(&one.commit.clone());
                replaced.iter().for_each(|id| stamp(cluster.create(id), &one.owner, true));
            }
            _ => (one.stored, one.ledger) = (None, Ledger::new("key".into(), None)),
        }
    }
    let mut round = |cluster: &mut Cluster| {
        one.run(cluster, &other, usize::MAX);
        other.run(cluster, &one, usize::MAX);
        cluster.objects.clone()
    };
    let settled = (0..4).map(|_| round(&mut cluster)).collect::<Vec<_>>().pop().unwrap();
    one.run(&mut cluster, &other, usize::MAX);
    assert_eq!(cluster.objects, settled, "the syncs take turns at an object");
    one.check_settled(&cluster);
    other.check_settled(&cluster);
    (one.deletions + other.deletions, one.ledger.held().count() + other.ledger.held().count())
}

#[test]
fn nothing_wanted_or_foreign_is_deleted_and_everything_unwanted_is_deleted_or_held() {
    let (mut deleted, mut held) = (0, 0);
    for seed in 0..HISTORIES {
        let outcome = std::panic::catch_unwind(|| play(seed)).unwrap_or_else(|_| panic!("with the seed {seed}"));
        (deleted, held) = (deleted + outcome.0, held + outcome.1);
    }
    assert!(deleted > 200 && held > 100, "the histories show too little: {deleted} deleted, {held} held");
}
