//! Finds the object that a name in a field refers to, among those that have had that name.

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use crate::error::fail;
use crate::identity::{Gvk, Id, NO_NAMESPACE, or_default};
use crate::resource::{History, Resource};
use crate::{Location, Result};

type Affixes = [CompactString];

/// An object's ids, apart from its tree, which is being changed.
pub struct Candidate {
    pub gvk: Gvk,
    pub name: CompactString,
    pub namespace: CompactString,
    pub scope: CompactString,
    pub history: History,
    source: Location,
}

impl Candidate {
    pub fn take_from(resource: &mut Resource) -> Self {
        let history = std::mem::take(&mut resource.history);
        let id = resource.id();
        let gvk = Gvk { group: id.group.into(), version: id.version.into(), kind: id.kind.into() };
        let source = resource.origin.source.clone();
        Self { gvk, name: id.name.into(), namespace: id.namespace.into(), scope: id.scope.into(), history, source }
    }

    pub fn first_kind(&self) -> Id<'_> {
        Id { kind: self.history.ids.first().map_or(&self.gvk.kind, |first| &first.kind), ..self.gvk.id() }
    }

    fn first_scope(&self) -> &str {
        self.history.ids.first().map_or(&self.scope, |first| &first.scope)
    }

    fn has_been(&self, kind: &Gvk) -> bool {
        self.history.ids.iter().any(|past| kind.selects(&past.id(self.gvk.id())))
    }

    fn affixes(&self) -> [&Affixes; 2] {
        [&self.history.prefixes, &self.history.suffixes]
    }
}

/// What a field says, and what of its object decides which others it can see.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Query<'a> {
    pub kind: &'a Gvk,
    pub name: CompactString,
    /// The field is a map, and this is its `namespace`.
    pub namespace: Option<CompactString>,
    pub role: Option<Gvk>,
    pub scope: &'a str,
    /// The namespaces of a RoleBinding's ServiceAccounts.
    pub bound: std::rc::Rc<[CompactString]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope<'a> {
    Any,
    Current(&'a str),
    First(&'a str),
}

/// Many candidates for one query, as when a base is included once for each of many prefixes.
struct Pool<'a> {
    /// Sorted by prefixes, and by suffixes, each read from the outermost.
    sorted: [Vec<usize>; 2],
    answers: HashMap<[&'a Affixes; 2], Vec<usize>>,
}

pub struct Candidates<'a> {
    all: &'a [Candidate],
    by_past_name: HashMap<(&'a str, Scope<'a>), Vec<usize>>,
    /// Each current scope, or any, with the namespaces that objects now in it started in.
    origins: HashSet<(Scope<'a>, &'a str)>,
    pools: HashMap<Query<'a>, Pool<'a>>,
}

/// Whether one list ends the other. An empty one goes with any other only if `lax`.
fn agree(a: &Affixes, b: &Affixes, lax: bool) -> bool {
    (lax || a.is_empty() == b.is_empty()) && a.iter().rev().zip(b.iter().rev()).all(|(a, b)| a == b)
}

impl<'a> Candidates<'a> {
    pub fn new(all: &'a [Candidate]) -> Self {
        let mut found =
            Self { all, by_past_name: HashMap::default(), origins: HashSet::default(), pools: HashMap::default() };
        for (position, candidate) in all.iter().enumerate() {
            let (current, first) = (Scope::Current(&candidate.scope), candidate.first_scope());
            found.origins.extend([(Scope::Any, first), (current, first)]);
            for past in &candidate.history.ids {
                for scope in [Scope::Any, current, Scope::First(first)] {
                    let positions = found.by_past_name.entry((&past.name, scope)).or_default();
                    if positions.last() != Some(&position) {
                        positions.push(position);
                    }
                }
            }
        }
        found
    }

    /// `is_map` says that the answer's namespace will be used too.
    pub fn find(&mut self, query: Query<'a>, referrer: &'a Candidate, is_map: bool) -> Result<Option<&'a Candidate>> {
        let all = self.all;
        let wanted = referrer.affixes();
        let found = match self.pools.get_mut(&query) {
            Some(pool) => pool.narrow(all, wanted),
            None => match self.matching(&query) {
                few if few.len() <= 8 => narrow(all, few, wanted),
                many => self.pools.entry(query.clone()).or_insert(Pool::new(all, many)).narrow(all, wanted),
            },
        };
        let Some(first) = found.first().map(|&position| &all[position]) else { return Ok(None) };
        let differs = |other: &&Candidate| other.name != first.name || is_map && other.namespace != first.namespace;
        if let Some(second) = found.iter().map(|&position| &all[position]).find(differs) {
            let [one, other] =
                [first, second].map(|found| format!("{} in {} ({})", found.name, found.scope, found.source));
            fail!("the {} named here could be {one} or {other}", query.kind.kind);
        }
        Ok(Some(first))
    }

    fn matching(&self, query: &Query) -> Vec<usize> {
        let anywhere = query.scope == NO_NAMESPACE;
        let bound = query.bound.iter().map(|namespace| or_default(namespace));
        let visible = || [query.scope, NO_NAMESPACE].into_iter().chain(bound.clone()).map(Scope::Current);
        // A map's namespace is where the object started, unless nothing in sight started there.
        let stated = query.namespace.as_deref().map(|namespace| {
            let started = |scope| self.origins.contains(&(scope, namespace));
            if anywhere && started(Scope::Any) || visible().any(started) {
                Scope::First(namespace)
            } else {
                Scope::Current(namespace)
            }
        });
        let scopes: Vec<Scope> = if anywhere { vec![stated.unwrap_or(Scope::Any)] } else { visible().collect() };
        let lists = scopes.into_iter().filter_map(|scope| self.by_past_name.get(&(query.name.as_str(), scope)));
        let fits = |&position: &usize| {
            let other = &self.all[position];
            let in_sight = anywhere
                || [query.scope, NO_NAMESPACE].contains(&other.scope.as_str())
                || other.gvk.kind == "ServiceAccount" && query.bound.contains(&other.namespace);
            in_sight
                && stated.is_none_or(|stated| {
                    [Scope::First(other.first_scope()), Scope::Current(&other.scope)].contains(&stated)
                })
                && other.has_been(query.kind)
                && query.role.as_ref().is_none_or(|role| other.has_been(role))
        };
        let mut found: Vec<usize> = lists.flatten().copied().filter(fits).collect();
        found.sort_unstable();
        found.dedup();
        found
    }
}

/// Of several candidates, keeps those that went through the same prefixes and suffixes as the referrer.
fn narrow(all: &[Candidate], mut found: Vec<usize>, wanted: [&Affixes; 2]) -> Vec<usize> {
    for lax in [true, false] {
        if found.len() > 1 {
            found.retain(|&position| {
                all[position].affixes().iter().zip(wanted).all(|(own, wanted)| agree(own, wanted, lax))
            });
        }
    }
    found
}

impl<'a> Pool<'a> {
    fn new(all: &[Candidate], positions: Vec<usize>) -> Self {
        let sorted = [0, 1].map(|side| {
            let mut sorted = positions.clone();
            sorted.sort_by(|&a, &b| all[a].affixes()[side].iter().rev().cmp(all[b].affixes()[side].iter().rev()));
            sorted
        });
        Self { sorted, answers: HashMap::default() }
    }

    /// The runs of candidates whose affixes on one side agree with `wanted`: each shorter ending, and all longer lists.
    fn agreeing(&self, all: &[Candidate], side: usize, wanted: &Affixes) -> Vec<&[usize]> {
        let sorted = &self.sorted[side];
        let run = |length: usize| {
            let compared = if length == wanted.len() { length } else { usize::MAX };
            let order = |&position: &usize| {
                all[position].affixes()[side].iter().rev().take(compared).cmp(wanted.iter().rev().take(length))
            };
            &sorted[sorted.partition_point(|position| order(position).is_lt())
                ..sorted.partition_point(|position| order(position).is_le())]
        };
        (0..=wanted.len()).map(run).collect()
    }

    fn narrow(&mut self, all: &[Candidate], wanted: [&'a Affixes; 2]) -> Vec<usize> {
        if let Some(answer) = self.answers.get(&wanted) {
            return answer.clone();
        }
        let sides = [0, 1].map(|side| self.agreeing(all, side, wanted[side]));
        let fewest = sides.into_iter().min_by_key(|runs| runs.iter().map(|run| run.len()).sum::<usize>());
        let mut found = fewest.unwrap_or_default().concat();
        found.retain(|&position| {
            all[position].affixes().iter().zip(wanted).all(|(own, wanted)| agree(own, wanted, true))
        });
        found.sort_unstable();
        let mut answer = narrow(all, found, wanted);
        answer.dedup_by_key(|&mut position| (&all[position].name, &all[position].namespace));
        self.answers.insert(wanted, answer.clone());
        answer
    }
}
