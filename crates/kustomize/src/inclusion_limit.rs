//! Refuses a base that is included exponentially often, before the work is done.

use std::path::PathBuf;

use foldhash::HashMap;

use super::Result;
use super::directory::Directory;
use super::error::fail;
use super::kustomization::Kustomization;
use super::limits::{MAX_BASE_DEPTH, MAX_INCLUSIONS};

/// A directory that is included this often is a reason to look ahead.
const SUSPICIOUS: usize = 4;

#[derive(Default)]
pub struct InclusionLimit {
    total: usize,
    inclusions: HashMap<(usize, PathBuf), usize>,
    /// How many inclusions building a directory will take.
    forecasts: HashMap<(usize, PathBuf), usize>,
}

impl InclusionLimit {
    /// `chain` is the directories being built.
    pub fn count(&mut self, dir: &Directory, chain: &[Directory]) -> Result<()> {
        self.total += 1;
        let times = self.inclusions.entry(dir.key()).or_default();
        *times += 1;
        let look_ahead = *times == SUSPICIOUS;
        if self.total > MAX_INCLUSIONS || look_ahead && chain.iter().any(|dir| self.forecast(dir, 0) > MAX_INCLUSIONS) {
            fail!(
                "bases and components are included more than {MAX_INCLUSIONS} times in all, {:?} among them",
                dir.label()
            );
        }
        Ok(())
    }

    /// Faults are left for the build itself to report.
    fn forecast(&mut self, dir: &Directory, depth: usize) -> usize {
        if let Some(&known) = self.forecasts.get(&dir.key()) {
            return known;
        }
        self.forecasts.insert(dir.key(), 1);
        let Some((kustomization, _)) = Kustomization::load(dir).ok().flatten().filter(|_| depth < MAX_BASE_DEPTH)
        else {
            return 1;
        };
        let Kustomization { resources, components, generators, transformers, validators, .. } = &*kustomization;
        let entries =
            [resources, components, &generators.plugins, &transformers.plugins, validators].into_iter().flatten();
        let included = entries.filter_map(|entry| dir.enter(dir.find(&entry.text)?).ok());
        let total = included.fold(1, |total: usize, inner| total.saturating_add(self.forecast(&inner, depth + 1)));
        self.forecasts.insert(dir.key(), total);
        total
    }
}
