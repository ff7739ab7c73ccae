//! The result of a render, and how `helm template` prints it.

use crate::glob::Glob;
use crate::manifest::{self, Hook, HookEvent, Manifest};
use crate::{Error, Reads, Result};

#[derive(Clone, Debug)]
pub struct Rendered {
    /// In the order in which Helm installs them.
    pub manifests: Vec<Manifest>,
    /// In the same order. Helm runs them by weight, and then by name.
    pub hooks: Vec<Hook>,
    /// Of the chart and its enabled subcharts.
    pub crds: Vec<CrdFile>,
    /// The chart's own `NOTES.txt`.
    pub notes: String,
    pub warnings: Vec<String>,
    pub reads: Reads,
}

/// A file of `crds/`, which is no template. It can hold several documents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CrdFile {
    pub path: String,
    pub text: String,
}

/// What to print besides the manifests. The default is that of `helm template`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    pub include_crds: bool,
    pub skip_hooks: bool,
    pub skip_tests: bool,
}

impl Rendered {
    /// What `helm template` prints.
    pub fn to_yaml(&self, selection: Selection) -> String {
        let sizes =
            self.installed(selection).chain(self.hooks(selection)).map(|(path, text)| path.len() + text.len() + 20);
        let mut output = String::with_capacity(sizes.sum());
        self.installed(selection).for_each(|(path, text)| print(&mut output, path, text));
        output.truncate(output.trim_end().len());
        output.push('\n');
        self.hooks(selection).for_each(|(path, text)| print(&mut output, path, text));
        output
    }

    /// Likewise with `--show-only`, whose patterns match paths from the chart's folder.
    pub fn only(&self, selection: Selection, patterns: &[String]) -> Result<String> {
        let all = self.to_yaml(selection);
        let mut output = String::new();
        for pattern in patterns {
            let glob = Glob::path(pattern);
            let fits = |text: &&str| source_of(text).zip(glob.as_ref()).is_some_and(|(path, glob)| glob.matches(path));
            let before = output.len();
            output.extend(manifest::documents(&all).filter(fits).flat_map(|text| ["---\n", text, "\n"]));
            if output.len() == before {
                return Err(Error::Chart(format!(
                    "no template that matches {pattern:?} gives any output; write a path such as templates/service.yaml"
                )));
            }
        }
        Ok(output)
    }

    /// Each document's path, and what `--output-dir` adds to the file of that path.
    pub fn files(&self, selection: Selection) -> impl Iterator<Item = (&str, String)> {
        self.installed(selection).chain(self.hooks(selection)).map(|(path, text)| {
            let mut printed = String::new();
            print(&mut printed, path, text);
            (path, printed)
        })
    }

    fn installed(&self, selection: Selection) -> impl Iterator<Item = (&str, &str)> {
        let crds = self.crds.iter().filter(move |_| selection.include_crds).map(|crd| (&*crd.path, &*crd.text));
        crds.chain(self.manifests.iter().map(|manifest| (&*manifest.path, &*manifest.text)))
    }

    fn hooks(&self, selection: Selection) -> impl Iterator<Item = (&str, &str)> {
        let skipped =
            move |hook: &Hook| selection.skip_hooks || (selection.skip_tests && hook.events.contains(&HookEvent::Test));
        self.hooks.iter().filter(move |hook| !skipped(hook)).map(|hook| (&*hook.manifest.path, &*hook.manifest.text))
    }
}

fn print(output: &mut String, path: &str, text: &str) {
    output.extend(["---\n# Source: ", path, "\n", text, "\n"]);
}

fn source_of(document: &str) -> Option<&str> {
    document.split_once("# Source: ")?.1.split_once('/')?.1.lines().next()
}
