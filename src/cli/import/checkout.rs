//! The working tree that the files given with `-f` are in.

use std::path::{Component, Path, PathBuf};

pub struct Checkout {
    pub root: PathBuf,
    /// The URL of each remote.
    remotes: Vec<String>,
}

impl Checkout {
    /// The git repository around `start`, or else the nearest directory above it in which one of `paths` exists.
    pub fn around(start: &Path, paths: &[&str]) -> Option<Self> {
        let start = start.canonicalize().ok()?;
        let has_a_path = |dir: &&Path| paths.iter().filter_map(|path| below(dir, path)).any(|found| found != **dir);
        let root =
            start.ancestors().find(|dir| dir.join(".git").exists()).or_else(|| start.ancestors().find(has_a_path))?;
        let config = std::fs::read_to_string(root.join(".git/config")).unwrap_or_default();
        let settings = config.lines().filter_map(|line| line.split_once('='));
        let remotes = settings.filter(|(key, _)| key.trim() == "url").map(|(_, url)| url.trim().into()).collect();
        Some(Self { root: root.into(), remotes })
    }

    /// The URL of its first remote, without the user and the token that a clone over HTTP may have left in it.
    pub fn url(&self) -> Option<String> {
        let remote = self.remotes.first()?;
        let Some((scheme @ ("http" | "https"), rest)) = remote.split_once("://") else { return Some(remote.clone()) };
        let (authority, path) = rest.split_once('/')?;
        Some(format!("{scheme}://{}/{path}", authority.rsplit('@').next()?))
    }

    /// Whether the repository at `url` can be this one. A fork keeps the last part of the URL.
    pub fn may_be(&self, url: &str) -> bool {
        self.remotes.is_empty() || self.remotes.iter().any(|remote| repository_name(remote) == repository_name(url))
    }

    /// The directories that match a pattern, from the top of the working tree.
    pub fn directories(&self, pattern: &str) -> Vec<String> {
        let pattern = format!("{}/{pattern}", glob::Pattern::escape(&self.root.to_string_lossy()));
        let found = glob::glob(&pattern).into_iter().flatten().flatten();
        found.filter(|path| path.is_dir()).map(|path| self.inside(&path)).collect()
    }

    /// `path` from the top of the working tree.
    pub fn inside(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// Where `path` of the repository at `url` is, if that can be this one.
    pub fn directory(&self, url: Option<&str>, path: &str) -> Option<PathBuf> {
        let dir = below(&self.root, path)?;
        let is_ours = match url.filter(|_| !self.remotes.is_empty()) {
            Some(url) => self.may_be(url),
            // Every repository has a top, so finding that proves nothing.
            None => dir != self.root,
        };
        is_ours.then_some(dir)
    }
}

/// The directory `path` in `root`, if it exists.
fn below(root: &Path, path: &str) -> Option<PathBuf> {
    let parts = Path::new(path).components().filter(|part| !matches!(part, Component::RootDir));
    root.join(parts.collect::<PathBuf>()).canonicalize().ok().filter(|dir| dir.is_dir() && dir.starts_with(root))
}

fn repository_name(url: &str) -> String {
    let last = url.trim().trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or("");
    last.trim_end_matches(".git").to_lowercase()
}
