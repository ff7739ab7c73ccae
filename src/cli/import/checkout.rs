//! The working tree that the files given with `-f` are in.

use std::path::{Component, Path, PathBuf};

pub struct Checkout {
    pub root: PathBuf,
    /// The last part of the URL of each remote, which a fork keeps.
    names: Vec<String>,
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
        let names = settings.filter(|(key, _)| key.trim() == "url").map(|(_, url)| repository_name(url)).collect();
        Some(Self { root: root.into(), names })
    }

    /// Where `path` of the repository at `url` is, if that can be this one.
    pub fn directory(&self, url: Option<&str>, path: &str) -> Option<PathBuf> {
        let dir = below(&self.root, path)?;
        let is_ours = match url.filter(|_| !self.names.is_empty()) {
            Some(url) => self.names.contains(&repository_name(url)),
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
