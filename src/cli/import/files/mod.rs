//! Reads the originals from files. What a file says is only a start: the Kustomization or Application that applies it
//! can give it a namespace, patch it and fill in variables.

mod chart;
mod family;
mod parent;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::family::Family;
pub use self::family::is_complete;
pub use self::parent::Parent;
use super::checkout::Checkout;
use super::original::{Original, Written};
use super::tool::Tool;
use super::{argocd, flux};
use crate::api::Helm;
use crate::cli::{Context, Result, input};

/// All that was read.
pub struct Survey {
    pub originals: Vec<Original>,
    /// The working tree that the files are in. All of it is read, since a parent or a source can be anywhere.
    pub checkout: Option<Checkout>,
    /// The files and directories that were asked for.
    paths: Vec<PathBuf>,
}

impl Survey {
    /// Of objects that are in no file.
    pub fn plain(originals: Vec<Original>) -> Self {
        Self { originals, checkout: None, paths: Vec::new() }
    }

    pub fn read(tool: Tool, paths: &[PathBuf]) -> Result<Self> {
        let (mut written, mut piped, mut given) = (Vec::new(), Vec::new(), Vec::new());
        for path in paths {
            // Standard input and other pipes are in no working tree.
            if path != Path::new("-") && (path.is_dir() || path.is_file()) {
                for file in input::files(path)? {
                    written.extend(read_file(tool, &file, file == *path)?);
                }
                given.push(path.canonicalize().context(path.display())?);
            } else {
                piped.extend(input::objects(path)?);
            }
        }
        let subjects: Vec<_> = written.iter().filter(|written| tool.subject_of(&written.object).is_some()).collect();
        let applied: Vec<_> = subjects.iter().filter_map(|subject| stated_path(&subject.object)).collect();
        let start = subjects.first().map(|first| &first.file).or(given.first());
        let checkout = start.and_then(|start| Checkout::around(start, &applied));
        let mut originals = match &checkout {
            Some(checkout) => whole_tree(tool, checkout, written, &piped),
            None => written.into_iter().map(|written| Original::plain(written.object)).collect(),
        };
        originals.extend(piped.into_iter().map(Original::plain));
        Ok(Self { originals, checkout, paths: given })
    }

    /// Whether it is in the files that were asked for.
    pub fn is_given(&self, original: &Original) -> bool {
        let place = original.written.as_ref().map(|written| &written.file).or(original.entry.as_ref());
        let is_inside = |place: &PathBuf| self.paths.iter().any(|path| place.starts_with(path));
        place.map_or(original.parent.is_none() || self.checkout.is_none(), is_inside)
    }

    /// The objects among which those of the cluster that starts from `entry` find their sources. Its own hide others of
    /// the same name.
    pub fn sources(&self, entry: Option<&Path>) -> Vec<Value> {
        let is_own = |original: &&Original| match (&original.entry, &original.written) {
            (Some(its), _) => Some(its.as_path()) == entry,
            (None, Some(written)) => entry.is_some_and(|entry| written.file.starts_with(entry)),
            (None, None) => true,
        };
        let (own, others): (Vec<_>, Vec<_>) = self.originals.iter().partition(is_own);
        let name = |original: &Original| (original.identity().kind, original.identity().name);
        let hidden: HashSet<_> = own.iter().map(|original| name(original)).collect();
        let others = others.into_iter().filter(|original| !hidden.contains(&name(original)));
        let mut objects: Vec<_> = own.into_iter().chain(others).map(|original| original.object.clone()).collect();
        let url = self.checkout.as_ref().and_then(Checkout::url);
        objects.extend(url.and_then(|url| flux::bootstrap_repository(&url, &objects)));
        objects
    }
}

/// The path that a Kustomization or Application states.
fn stated_path(object: &Value) -> Option<&str> {
    object["spec"]["path"].as_str().or(argocd::stated(object)["path"].as_str())
}

/// What cannot be read outside the `given` files is passed over.
fn whole_tree(tool: Tool, checkout: &Checkout, mut given: Vec<Written>, piped: &[Value]) -> Vec<Original> {
    let files = input::files(&checkout.root).unwrap_or_default();
    let known: HashSet<_> = given.iter().map(|written| written.file.clone()).collect();
    let others = files.iter().flat_map(|file| read_file(tool, file, false).unwrap_or_default());
    given.extend(others.filter(|other| !known.contains(&other.file)));
    let charts = files.iter().filter(|file| tool == Tool::Argocd && file.ends_with("Chart.yaml"));
    let made = charts.filter_map(|file| {
        let directory = file.parent()?;
        Some((directory.to_owned(), chart::applications(checkout, directory, &Helm::default(), None).ok()?))
    });
    Family::new(tool, checkout, given, piped).originals(made.collect())
}

/// The tool's objects in a file. A directory also holds YAML that does not parse, which is a fault only if the file was
/// named or speaks of the tool.
fn read_file(tool: Tool, file: &Path, is_named: bool) -> Result<Vec<Written>> {
    if !is_named && chart::is_template(file) {
        return Ok(Vec::new());
    }
    let bytes = std::fs::read(file).context(file.display())?;
    let objects = match input::parse(&bytes) {
        Err(_) if !is_named && !String::from_utf8_lossy(&bytes).contains(tool.domain()) => Vec::new(),
        parsed => parsed.context(file.display())?,
    };
    let file = file.canonicalize().context(file.display())?;
    let is_wanted = |object: &Value| tool.owns(object) || argocd::is_cluster(object);
    Ok(objects.into_iter().filter(is_wanted).map(|object| Written { object, file: file.clone() }).collect())
}
