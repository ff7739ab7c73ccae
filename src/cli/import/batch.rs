//! The originals of one cluster as syncs: where each goes, what it is called, and which others it waits for.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::argocd::{self, Surroundings};
use super::draft::Draft;
use super::flux;
use super::names::Names;
use super::original::{Identity, Original};
use super::tool::{Subject, Tool};
use crate::api::Dependency;
use crate::cli::{Error, Result};

/// The limit of `spec.dependsOn`.
const MAX_DEPENDENCIES: usize = 64;

/// A sync that an earlier run has written.
#[derive(Clone)]
pub struct Earlier {
    pub sync: Identity,
    pub is_suspended: bool,
}

/// Where the syncs go.
pub enum Placement<'a> {
    /// In this namespace, or each in that of its original. Other syncs may exist.
    Printed { namespace: Option<&'a str> },
    /// In this namespace, except those with a ServiceAccount of their own. They are all the syncs that there are.
    Written { namespace: &'a str, earlier: &'a HashMap<String, Earlier> },
}

/// One sync or set.
pub struct Item<'a> {
    pub original: &'a Original,
    pub subject: Subject,
    pub identity: Identity,
    /// Tells it from the others of its cluster, in every run.
    pub key: String,
    pub name: String,
    pub namespace: Option<String>,
    pub draft: Result<Draft>,
    pub earlier: Option<Earlier>,
}

impl Item<'_> {
    /// Whether it takes over from its original.
    pub fn runs(&self) -> bool {
        match &self.earlier {
            Some(earlier) => !earlier.is_suspended,
            None => self.draft.as_ref().is_ok_and(|draft| !draft.sync.spec.suspend),
        }
    }

    /// Whether it has `${VAR}` that its original's parent would fill in.
    pub fn awaits_variables(&self) -> bool {
        let text = self.draft.as_ref().map(|draft| json!(draft.sync).to_string()).unwrap_or_default();
        self.original.awaits_variables && (text.contains("${") || text.contains("$$"))
    }
}

pub struct Batch<'a> {
    pub tool: Tool,
    /// What `Original::parent` points into.
    pub all: &'a [Original],
    pub around: Surroundings<'a>,
    pub placement: Placement<'a>,
    /// For an original that has none.
    pub default_namespace: Option<&'a str>,
}

impl Batch<'_> {
    pub fn convert<'o>(&self, chosen: &[&'o Original]) -> Vec<Item<'o>> {
        let mut names = Names::default();
        if let Placement::Written { earlier, .. } = self.placement {
            for Earlier { sync, .. } in earlier.values() {
                names.reserve(sync.namespace.as_deref(), &sync.name);
            }
        }
        // A Kustomization keeps its name, and a HelmRelease of the same name gives way.
        let mut chosen: Vec<_> =
            chosen.iter().filter_map(|one| Some((self.tool.subject_of(&one.object)?, *one))).collect();
        chosen.sort_by_key(|(subject, _)| *subject);
        let mut items: Vec<Item> = Vec::new();
        let mut firsts: HashMap<Identity, &Original> = HashMap::new();
        for (subject, original) in chosen {
            match firsts.get(&original.identity()) {
                None => items.extend(self.items(subject, original, &mut names)),
                Some(first) if first.object["spec"] == original.object["spec"] => {}
                Some(first) => {
                    let twins = items.iter_mut().filter(|item| item.original.identity() == first.identity());
                    for draft in twins.filter_map(|item| item.draft.as_mut().ok()) {
                        draft.suspend("spec", "is stated in several ways; import one cluster's files at a time");
                    }
                }
            }
            firsts.entry(original.identity()).or_insert(original);
        }
        items
    }

    fn items<'o>(&self, subject: Subject, original: &'o Original, names: &mut Names) -> Vec<Item<'o>> {
        let mut object = original.object.clone();
        if let (None, Some(namespace)) = (original.identity().namespace, self.default_namespace) {
            json_patch::merge(&mut object, &json!({"metadata": {"namespace": namespace}}));
        }
        let identity = Identity::of(&object);
        let namespace = match self.placement {
            Placement::Printed { namespace } => namespace.map(String::from).or(identity.namespace.clone()),
            Placement::Written { .. } if has_account(&object) => identity.namespace.clone(),
            Placement::Written { namespace, .. } => Some(namespace.into()),
        };
        let parts = if subject == Subject::Application { argocd::parts(&object) } else { vec![object] };
        let item = |(part, object): (usize, &Value)| {
            let number = if part == 0 { String::new() } else { format!("/{}", part + 1) };
            let key = format!("{}/{}{number}", identity.kind, original.identity());
            let earlier = match self.placement {
                Placement::Written { earlier, .. } => earlier.get(&key).cloned(),
                Placement::Printed { .. } => None,
            };
            let (name, namespace) = match &earlier {
                Some(Earlier { sync, .. }) => (sync.name.clone(), sync.namespace.clone()),
                None => (names.take(namespace.as_deref(), &wanted_names(subject, &identity, part)), namespace.clone()),
            };
            let draft = self.draft(subject, original, object, &name, namespace.clone());
            Item { original, subject, identity: identity.clone(), key, name, namespace, draft, earlier }
        };
        parts.iter().enumerate().map(item).collect()
    }

    fn draft(
        &self,
        subject: Subject,
        original: &Original,
        object: &Value,
        name: &str,
        namespace: Option<String>,
    ) -> Result<Draft> {
        if object["sops"].is_object() {
            return Err(Error::new("it is encrypted with SOPS; move its secret values to a Secret or a values file"));
        }
        let mut draft = Draft::new(object, namespace, self.tool.domain())?;
        draft.sync.metadata.name = Some(name.into());
        if let Some(doubt) = &original.doubt {
            draft.suspend("its parent", format!("{doubt}; import from the cluster, or check the sync by hand"));
        }
        let needs_namespace = self.tool == Tool::Flux || draft.sync.metadata.namespace.is_none();
        if needs_namespace && Identity::of(object).namespace.is_none() {
            draft.suspend("metadata.namespace", "is not set, and no parent in these files gives one; use -n");
        }
        // A cluster can give such an original an account with few rights, where a sync's default may have all.
        let is_moved = draft.foreign(object["metadata"]["namespace"].as_str()).is_some();
        if is_moved && !has_account(object) && original.ancestors(self.all).any(|parent| has_account(&parent.object)) {
            draft.suspend("spec.serviceAccountName", "is not set, although a tenant applies it; choose its account");
        }
        match subject {
            Subject::Application => argocd::application(&mut draft, object, self.around)?,
            Subject::ApplicationSet => argocd::set::convert(&mut draft, object, self.around)?,
            _ => flux::convert(&mut draft, subject, object, self.around.objects)?,
        }
        let spec = &draft.sync.spec;
        let places = json!([spec.source, spec.helm.as_ref().map(|helm| (&helm.repo, &helm.version))]);
        if !original.awaits_variables && places.to_string().contains("${") {
            draft.suspend("its source", "has variables that another Kustomization fills in; write their values out");
        }
        draft.check()?;
        Ok(draft)
    }

    /// Fills in `dependsOn`. It comes last, since a written sync does not wait for one that will not run.
    pub fn link(&self, items: &mut [Item]) {
        for index in 0..items.len() {
            let (waits_for, dropped) = self.dependencies(&items[index], items);
            if let Ok(draft) = &mut items[index].draft {
                depend(draft, waits_for, &dropped);
            }
        }
    }

    /// The syncs that `item` waits for, and the originals that it waited for and that have none.
    fn dependencies(&self, item: &Item, items: &[Item]) -> (Vec<Dependency>, Vec<String>) {
        let own = flux::dependencies(&item.original.object, &item.identity);
        // A release was applied only once its Kustomization had stopped waiting.
        let parent = item.original.ancestors(self.all).next().filter(|_| item.subject == Subject::HelmRelease);
        let inherited = parent.map(|parent| flux::dependencies(&parent.object, &parent.identity())).unwrap_or_default();
        let (mut waits_for, mut dropped) = (Vec::new(), Vec::new());
        for wanted in own.iter().chain(&inherited).flat_map(|wanted| self.with_awaited(wanted, items)) {
            let dependency = match (items.iter().find(|other| other.identity == wanted), &self.placement) {
                (Some(other), _) if other.key == item.key => continue,
                (Some(other), placement) if other.runs() || matches!(placement, Placement::Printed { .. }) => {
                    Dependency { name: other.name.clone(), namespace: other.namespace.clone() }
                }
                (None, Placement::Printed { .. }) if !own.contains(&wanted) => continue,
                (None, Placement::Printed { namespace }) => {
                    Dependency { name: wanted.name, namespace: namespace.map(String::from).or(wanted.namespace) }
                }
                _ => {
                    dropped.push(format!("{} {wanted}", wanted.kind));
                    continue;
                }
            };
            if !waits_for.contains(&dependency) {
                waits_for.push(dependency);
            }
        }
        (waits_for, dropped)
    }

    /// `wanted`, and those of its children without which it is not ready. They are syncs of their own now.
    fn with_awaited(&self, wanted: &Identity, items: &[Item]) -> Vec<Identity> {
        let is_awaited = |child: &&Item| {
            let Some(parent) = child.original.ancestors(self.all).next() else { return false };
            let mut checks = parent.object["spec"]["healthChecks"].as_array().into_iter().flatten();
            let names_it = |check: &Value| check["kind"] == child.identity.kind && check["name"] == child.identity.name;
            parent.identity() == *wanted && (parent.object["spec"]["wait"] == true || checks.any(names_it))
        };
        let children = items.iter().filter(is_awaited).flat_map(|child| self.with_awaited(&child.identity, items));
        [wanted.clone()].into_iter().chain(children).collect()
    }
}

fn depend(draft: &mut Draft, mut waits_for: Vec<Dependency>, dropped: &[String]) {
    for original in dropped {
        draft.note("spec.dependsOn", format!("{original} has no running sync, so it is not waited for"));
    }
    if waits_for.len() > MAX_DEPENDENCIES {
        draft.note("spec.dependsOn", format!("a sync waits for at most {MAX_DEPENDENCIES} others"));
        waits_for.truncate(MAX_DEPENDENCIES);
    }
    for dependency in &mut waits_for {
        dependency.namespace = draft.foreign(dependency.namespace.as_deref());
        if let Some(namespace) = &dependency.namespace {
            draft.note(
                "spec.dependsOn",
                format!("the sync's ServiceAccount must be allowed to read syncs in {namespace}"),
            );
        }
    }
    draft.spec().depends_on = waits_for;
}

fn has_account(object: &Value) -> bool {
    object["spec"]["serviceAccountName"].as_str().is_some_and(|name| !name.is_empty())
}

fn wanted_names(subject: Subject, Identity { name, namespace, .. }: &Identity, part: usize) -> Vec<String> {
    let own = match subject {
        _ if part > 0 => vec![format!("{name}-{}", part + 1)],
        Subject::HelmRelease => vec![name.clone(), format!("{name}-chart")],
        _ => vec![name.clone()],
    };
    let qualified = namespace.iter().flat_map(|namespace| own.iter().map(move |name| format!("{namespace}-{name}")));
    own.iter().cloned().chain(qualified).collect()
}
