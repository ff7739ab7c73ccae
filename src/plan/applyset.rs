//! A sync as the parent of an ApplySet (KEP-3659).

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::api::{ObjectRef, keys};

/// A sync or a set, as its members' labels name it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub namespace: String,
    pub name: String,
    pub applyset: String,
    pub shard: Option<String>,
    /// The cluster that the owner is in, if its members are in another.
    pub hub: Option<String>,
    is_set: bool,
}

impl Owner {
    pub fn new(namespace: &str, name: &str, shard: Option<&str>) -> Self {
        Self::of(&ObjectRef::sync(namespace, name), shard)
    }

    pub fn of(id: &ObjectRef, shard: Option<&str>) -> Self {
        let ObjectRef { group, kind, namespace, name } = id;
        let applyset = applyset_id(&format!("{name}.{namespace}.{kind}.{group}"));
        Self {
            namespace: namespace.into(),
            name: name.into(),
            applyset,
            shard: shard.map(Into::into),
            hub: None,
            is_set: id.is_set(),
        }
    }

    /// The owner in this `hub` on which an object's labels agree.
    pub fn named_by<'a>(label: impl Fn(&str) -> Option<&'a str>, hub: Option<&str>) -> Option<Self> {
        let (namespace, name, applyset) =
            (label(keys::SYNC_NAMESPACE)?, label(keys::SYNC_NAME)?, label(keys::PART_OF)?);
        let ids = [ObjectRef::sync(namespace, name), ObjectRef::set(namespace, name)];
        ids.iter().map(|id| Self::of(id, None).of_hub(hub)).find(|owner| owner.applyset == applyset)
    }

    /// With a hub, it has another id than every owner of the same name in any other cluster.
    pub fn of_hub(self, hub: Option<&str>) -> Self {
        let Some(hub) = hub else { return self };
        Self { applyset: applyset_id(&format!("{}.{hub}", self.applyset)), hub: Some(hub.into()), ..self }
    }

    /// Every ownership label, and the value that a member has for it.
    pub fn labels(&self) -> [(&'static str, Option<&str>); 5] {
        [
            (keys::PART_OF, Some(&self.applyset)),
            (keys::SYNC_NAME, Some(&self.name)),
            (keys::SYNC_NAMESPACE, Some(&self.namespace)),
            (keys::SHARD, self.shard.as_deref()),
            (keys::HUB, self.hub.as_deref()),
        ]
    }

    /// The owner's own object.
    pub fn id(&self) -> ObjectRef {
        let id = if self.is_set { ObjectRef::set } else { ObjectRef::sync };
        id(&self.namespace, &self.name)
    }
}

fn applyset_id(parent: &str) -> String {
    format!("applyset-{}-v1", BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(parent)))
}

/// The kinds and namespaces in which a parent says its members may be found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// Kind, then group.
    pub kinds: BTreeSet<(String, String)>,
    pub namespaces: BTreeSet<String>,
}

impl Contents {
    pub fn from_annotations(annotations: &BTreeMap<String, String>) -> Self {
        let list = |key: &str| {
            annotations.get(key).into_iter().flat_map(|list| list.split(',')).filter(|item| !item.is_empty())
        };
        let kinds = list(keys::APPLYSET_KINDS).map(|item| item.split_once('.').unwrap_or((item, "")));
        Self {
            kinds: kinds.map(|(kind, group)| (kind.into(), group.into())).collect(),
            namespaces: list(keys::APPLYSET_NAMESPACES).map(Into::into).collect(),
        }
    }

    pub fn add<'a>(&mut self, members: impl Iterator<Item = &'a ObjectRef>) {
        let (mut kinds, mut namespaces) = (BTreeSet::new(), BTreeSet::new());
        for member in members {
            kinds.insert((&member.kind, &member.group));
            namespaces.insert(&member.namespace);
        }
        self.kinds.extend(kinds.into_iter().map(|(kind, group)| (kind.clone(), group.clone())));
        self.namespaces.extend(namespaces.into_iter().filter(|namespace| !namespace.is_empty()).cloned());
    }

    /// Where objects of a kind are to be expected: where `members` has some, or else wherever any may be.
    pub fn namespaces_of<'a>(
        &self,
        group: &str,
        kind: &str,
        members: impl Iterator<Item = &'a ObjectRef>,
    ) -> BTreeSet<String> {
        let of_kind = members.filter(|id| id.is(group, kind) && !id.namespace.is_empty());
        let namespaces: BTreeSet<_> = of_kind.map(|id| &id.namespace).collect();
        if namespaces.is_empty() { self.namespaces.clone() } else { namespaces.into_iter().cloned().collect() }
    }

    /// The parent's annotations, as kubectl writes them.
    pub fn annotations(&self, parent_namespace: &str) -> [(&'static str, String); 3] {
        let kinds = self
            .kinds
            .iter()
            .map(|(kind, group)| if group.is_empty() { kind.clone() } else { format!("{kind}.{group}") });
        let mut kinds: Vec<_> = kinds.collect();
        kinds.sort();
        let namespaces: Vec<_> =
            self.namespaces.iter().map(String::as_str).filter(|name| *name != parent_namespace).collect();
        [
            (keys::APPLYSET_TOOLING, concat!("kusync/v", env!("CARGO_PKG_VERSION")).into()),
            (keys::APPLYSET_KINDS, kinds.join(",")),
            (keys::APPLYSET_NAMESPACES, namespaces.join(",")),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_the_one_that_kubectl_computes() {
        assert_eq!(Owner::new("shop", "web", None).applyset, "applyset-FXfiZuFEwbRupbuFkNf_u_Y4rva0K9Oc-Lj2Xysb7W8-v1");
    }
}
