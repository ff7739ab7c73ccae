//! What the sets of a repository will generate at the commit that is being pruned for.

use std::collections::HashSet;
use std::sync::Arc;

use super::sibling::{Declaration, Sibling, decode, has_applied};
use super::wishes::Wishes;
use crate::api::{ConditionType, KustomizationSync, KustomizationSyncSet};
use crate::cluster::Error;
use crate::engine::Failure;
use crate::plan::set::Generated;
use crate::source::repository_key;

/// A set, with the sync that is about to create or change it, if one is.
pub struct Generating {
    pub set: Arc<KustomizationSyncSet>,
    pub declaration: Option<Declaration>,
}

/// What a set had to say.
pub struct Forecast {
    pub generated: Result<Arc<Generated>, Failure>,
    /// The earlier commits since which the set, or one of its elements, has begun to fail. What it would have made may
    /// be where an object has moved to.
    pub broken_since: HashSet<Option<String>>,
}

/// Whether a commit to the repository at `url` can move objects to a sync that the set has yet to make. What is made
/// for a pull request never receives any.
pub fn concerns(set: &KustomizationSyncSet, url: &str) -> bool {
    let of_template = || set.spec.template.spec.0.get("source")?["url"].as_str();
    let theirs = set.spec.source.as_ref().map(|source| source.url.as_str()).or_else(of_template);
    set.spec.pull_requests().is_none() && theirs.is_some_and(|theirs| repository_key(theirs) == repository_key(url))
}

impl Generating {
    pub fn as_sibling(&self) -> Sibling {
        Sibling { sync: Arc::new(self.set.as_sync()), declaration: self.declaration.clone() }
    }

    /// `commits` are the last ones that had the candidates.
    pub async fn forecast(&self, wishes: &Wishes<'_>, commits: &HashSet<Option<String>>) -> Result<Forecast, Error> {
        let (generated, sync) = (wishes.generated_now(&self.set).await?, self.set.as_sync());
        let mut broken_since = HashSet::new();
        let fails = generated.as_ref().map_or(true, |generated| !generated.unmade.is_empty());
        for commit in commits.iter().filter(|_| fails) {
            let is_unreachable = generated.as_ref().is_err_and(|failure| failure.transient);
            let earlier = match commit.as_deref().filter(|_| !is_unreachable && self.declaration.is_none()) {
                Some(commit) => wishes.generated_at(&self.set, commit).await?,
                None => None,
            };
            let is_new = match (&generated, earlier) {
                (Ok(now), Some(Ok(then))) => {
                    let failed: HashSet<_> = then.unmade.iter().map(|unmade| &unmade.element).collect();
                    now.unmade.iter().any(|unmade| !failed.contains(&unmade.element))
                }
                (_, Some(then)) => then.is_ok(),
                (_, None) if self.declaration.is_some() || sync.is(ConditionType::Synced) => true,
                (now, None) => now.is_err() && has_applied(&sync, commit.as_deref()),
            };
            broken_since.extend(is_new.then(|| commit.clone()));
        }
        Ok(Forecast { generated, broken_since })
    }

    /// The generated syncs for which `is_news` holds.
    pub fn declared(&self, generated: &Generated, is_news: impl Fn(&KustomizationSync) -> bool) -> Vec<Sibling> {
        let own = || Declaration { by: Arc::new(self.set.as_sync()), origin: self.set.id(), set: None };
        let declaration = Declaration { set: Some(self.set.clone()), ..self.declaration.clone().unwrap_or_else(own) };
        let syncs = generated.children.iter().filter_map(|child| decode(&child.manifest)).filter(is_news);
        syncs.map(|sync| Sibling { sync: Arc::new(sync), declaration: Some(declaration.clone()) }).collect()
    }
}
