//! Pulled charts of a pinned version, kept on disk. Several builds and processes can share the directory.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use kustomize::HelmPull;

/// What a slot holds.
const CHART: &str = "chart";
const DIGEST: &str = "digest";
const KEPT_CHARTS: usize = 128;
/// A chart that was used this recently may still be being read.
const IN_USE: Duration = Duration::from_secs(3600);

/// The place of one chart.
pub struct Slot<'a> {
    cache: &'a Path,
    dir: PathBuf,
}

impl<'a> Slot<'a> {
    pub fn new(cache: &'a Path, chart: &HelmPull) -> Self {
        let key = serde_json::json!([chart.repo, chart.name, chart.version]).to_string();
        Self { cache, dir: cache.join(hex::encode(Sha256::digest(key))) }
    }

    /// The chart, if it is there and whole: one that has lost a template would render, and its objects be pruned.
    pub fn get(&self) -> Option<PathBuf> {
        File::open(&self.dir).and_then(|dir| dir.set_modified(SystemTime::now())).ok()?;
        let chart = self.dir.join(CHART);
        if fs::read(self.dir.join(DIGEST)).is_ok_and(|stored| digest(&chart).is_ok_and(|found| stored == found)) {
            return Some(chart);
        }
        self.discard(&self.dir);
        None
    }

    /// A folder from which [`Self::put`] can move a chart in one step.
    pub fn scratch(&self) -> io::Result<TempDir> {
        fs::create_dir_all(self.cache)?;
        tempfile::tempdir_in(self.cache)
    }

    pub fn put(self, chart: &Path) -> io::Result<PathBuf> {
        self.evict()?;
        let staged = self.scratch()?;
        fs::write(staged.path().join(DIGEST), digest(chart)?)?;
        fs::rename(chart, staged.path().join(CHART))?;
        // This move fails if another build was quicker.
        fs::rename(&staged, &self.dir).map(|()| self.dir.join(CHART)).or_else(|error| self.get().ok_or(error))
    }

    fn evict(&self) -> io::Result<()> {
        let idle = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?.elapsed().ok()?, entry.path()));
        let mut charts: Vec<_> = fs::read_dir(self.cache)?.flatten().filter_map(idle).collect();
        charts.sort();
        charts.iter().skip(KEPT_CHARTS).filter(|(idle, _)| *idle > IN_USE).for_each(|(_, dir)| self.discard(dir));
        Ok(())
    }

    /// Moves it away first, so that no build finds half a chart. Another process may have done so already.
    fn discard(&self, dir: &Path) {
        let _ = self.scratch().and_then(|bin| fs::rename(dir, bin.path().join(CHART)));
    }
}

/// Of the names and contents at and below `path`. Helm unpacks no symlinks.
fn digest(path: &Path) -> io::Result<Vec<u8>> {
    if !path.symlink_metadata()?.is_dir() {
        return Ok(Sha256::digest(fs::read(path)?).to_vec());
    }
    let mut names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    let mut hash = Sha256::new();
    for name in names {
        hash.update(name.as_encoded_bytes());
        hash.update(digest(&path.join(name))?);
    }
    Ok(hash.finalize().to_vec())
}
