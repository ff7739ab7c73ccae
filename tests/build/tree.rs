//! A tree of files on disk, and the two ways to build it.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use kustomize::{Offline, Options, Output};
use kusync::render::Disk;
use tempfile::TempDir;

pub struct Tree(TempDir);

impl Tree {
    pub fn new(files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        for (name, content) in files {
            let path = tree.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        tree
    }

    /// The text is `kustomization.yaml` up to the first line `@ PATH`, which starts the next file.
    pub fn parse(text: &str) -> Self {
        let text = format!("kustomization.yaml\n{text}");
        let files = text.split("\n@ ").map(|part| part.split_once('\n').unwrap_or((part, "")));
        Self::new(files.map(|(name, content)| (name, format!("{content}\n"))))
    }

    pub fn build_with(&self, dir: &str, options: &Options) -> Result<Output, String> {
        let disk = Arc::new(Disk::new(self.0.path()).unwrap());
        let options = Options { display_root: Some("/".into()), ..options.clone() };
        kustomize::build(disk, &Path::new("/").join(dir), &options, &Offline).map_err(|error| error.to_string())
    }

    pub fn build(&self, dir: &str) -> Result<String, String> {
        self.build_with(dir, &Options::default())?.to_yaml().map_err(|error| error.to_string())
    }

    /// None if both print the same bytes, or both refuse. Also says whether it built.
    pub fn difference(&self, dir: &str) -> (Option<String>, bool) {
        let mut kustomize = Command::new(crate::support::tool("kustomize"));
        let run = kustomize.env("GOGC", "400").arg("build").arg(self.0.path().join(dir)).output().unwrap();
        let difference = match (self.build(dir), run.status.success()) {
            (Err(_), false) => None,
            (Err(error), true) => Some(format!("only kusync refuses it: {error}")),
            (Ok(_), false) => Some(format!("only kustomize refuses it: {}", String::from_utf8_lossy(&run.stderr))),
            (Ok(ours), true) => {
                let theirs = String::from_utf8(run.stdout).unwrap();
                (ours != theirs).then(|| similar::TextDiff::from_lines(&theirs, &ours).unified_diff().to_string())
            }
        };
        (difference, run.status.success())
    }
}

pub fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}
