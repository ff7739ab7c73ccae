//! Follows the Kustomizations or Applications of a working tree from the roots down, as their tool does.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::parent::{Child, Parent};
use crate::cli::import::checkout::Checkout;
use crate::cli::import::original::{Identity, Original, Written};
use crate::cli::import::tool::{Subject, Tool};

/// Objects are known by their place in `written`.
pub struct Family<'a> {
    tool: Tool,
    checkout: &'a Checkout,
    written: Vec<Written>,
    piped: &'a [Value],
    by_file: HashMap<PathBuf, Vec<usize>>,
    /// Those that some parent builds, as it is written.
    children: HashSet<usize>,
    reached: HashSet<usize>,
    /// The directories that each applies, as it is written.
    applied: Vec<(usize, PathBuf)>,
    found: Vec<Original>,
}

/// An original, and its place in `written` if it has one.
type Member = (Option<usize>, Original);

impl<'a> Family<'a> {
    pub fn new(tool: Tool, checkout: &'a Checkout, written: Vec<Written>, piped: &'a [Value]) -> Self {
        let mut by_file: HashMap<_, Vec<_>> = HashMap::new();
        for (index, object) in written.iter().enumerate() {
            by_file.entry(object.file.clone()).or_default().push(index);
        }
        Self {
            tool,
            checkout,
            written,
            piped,
            by_file,
            children: HashSet::new(),
            reached: HashSet::new(),
            applied: Vec::new(),
            found: Vec::new(),
        }
    }

    /// Every object, once for each way in which it is applied. `made` are the Applications of charts, by directory.
    pub fn originals(mut self, made: Vec<(PathBuf, Vec<Value>)>) -> Vec<Original> {
        let subjects: Vec<_> = (0..self.written.len()).filter(|index| self.subject(*index).is_some()).collect();
        let mut own_forms = self.look_at_each(&subjects);
        let tops: Vec<_> = subjects.into_iter().filter(|index| !self.children.contains(index)).collect();
        let roots: Vec<_> = tops.iter().copied().filter(|index| self.is_root(*index)).collect();
        let starts: Vec<_> = roots.iter().map(|root| start(&self.written[*root].file)).collect();
        for (&root, start) in roots.iter().zip(&starts) {
            let outer = starts.iter().filter(|outer| start.starts_with(outer) && **outer != self.checkout.root).min();
            let form = own_forms.remove(&root).unwrap_or_else(|| self.as_written(root));
            self.descend(&[root], Original { entry: Some(outer.unwrap_or(start).clone()), ..form });
        }
        for (chart, objects) in made {
            if !self.applied.iter().any(|(_, directory)| *directory == chart) {
                for object in objects.into_iter().filter(|object| self.tool.owns(object)).collect::<Vec<_>>() {
                    self.descend(&[], Original { entry: Some(chart.clone()), ..Original::plain(object) });
                }
            }
        }
        for index in tops.into_iter().chain(0..self.written.len()) {
            if !self.reached.contains(&index) {
                self.descend(&[index], self.as_written(index));
            }
        }
        self.found
    }

    /// Finds out which objects are children. What `flux bootstrap` leaves applies itself: those are given as built.
    fn look_at_each(&mut self, subjects: &[usize]) -> HashMap<usize, Original> {
        let mut own_forms = HashMap::new();
        for &index in subjects {
            for parent in self.parents(&self.as_written(index)) {
                for (child, form) in self.members(parent.build(self.checkout).unwrap_or_default()) {
                    match child {
                        Some(child) if child != index => drop(self.children.insert(child)),
                        Some(_) => drop(own_forms.insert(index, form)),
                        None => {}
                    }
                }
                self.applied.push((index, parent.directory));
            }
        }
        own_forms
    }

    fn subject(&self, index: usize) -> Option<Subject> {
        self.tool.subject_of(&self.written[index].object)
    }

    fn as_written(&self, index: usize) -> Original {
        let written = self.written[index].clone();
        Original { written: Some(written.clone()), ..Original::plain(written.object) }
    }

    /// Whether one that no parent builds is applied from outside. It is not if a parent passes over it, as when its line
    /// in a kustomization is commented out.
    fn is_root(&self, index: usize) -> bool {
        let Written { object, file } = &self.written[index];
        let is_passed_over = match self.subject(index) {
            Some(Subject::HelmRelease) => !self.applied.is_empty(),
            _ => self.applied.iter().any(|(parent, directory)| *parent != index && file.starts_with(directory)),
        };
        !is_passed_over && is_complete(object)
    }

    /// Records an original and all that it builds. `line` runs from a root down to it.
    fn descend(&mut self, line: &[usize], original: Original) {
        self.reached.extend(line.last());
        let at = self.found.len();
        self.found.push(original.clone());
        for parent in self.parents(&original) {
            let members = match parent.build(self.checkout) {
                Ok(children) => self.members(children),
                Err(error) => {
                    self.guess(&parent.directory, format!("{} does not build here: {error}", original.identity()))
                }
            };
            for (index, child) in members {
                let is_ancestor = |other: &Original| other.identity() == child.identity();
                let is_in_line = is_ancestor(&original) || original.ancestors(&self.found).any(is_ancestor);
                if !is_in_line && !index.is_some_and(|index| line.contains(&index)) {
                    let doubt = child.doubt.clone().or(original.doubt.clone());
                    let child = Original { parent: Some(at), doubt, entry: original.entry.clone(), ..child };
                    self.descend(&[line, index.as_slice()].concat(), child);
                }
            }
        }
    }

    fn parents(&self, original: &Original) -> Vec<Parent> {
        let Some(subject) = self.tool.subject_of(&original.object) else { return Vec::new() };
        let near = original.entry.as_ref().or(original.written.as_ref().map(|written| &written.file));
        let sources = match (subject, near) {
            (Subject::Kustomization, Some(near)) => self.repositories(near),
            _ => Vec::new(),
        };
        Parent::all(subject, &original.object, &sources, self.checkout)
    }

    /// What tells which directory a Kustomization applies. Of those with one name, the nearest to `near` counts.
    fn repositories(&self, near: &Path) -> Vec<Value> {
        let is_wanted = |object: &Value| {
            matches!(object["kind"].as_str(), Some("GitRepository" | "ArtifactGenerator" | "FluxInstance"))
                || object["spec"]["values"]["instance"].is_object()
        };
        let mut wanted: Vec<_> = self.written.iter().filter(|written| is_wanted(&written.object)).collect();
        wanted.sort_by_key(|written| Reverse(written.file.iter().zip(near).take_while(|(a, b)| a == b).count()));
        let mut seen = HashSet::new();
        let objects = self.piped.iter().chain(wanted.into_iter().map(|written| &written.object));
        objects.filter(|object| seen.insert(Identity::of(object))).cloned().collect()
    }

    /// The tool's own among the objects that a parent builds.
    fn members(&self, children: Vec<Child>) -> Vec<Member> {
        let member = |Child { object, file, awaits_variables }: Child| {
            let index = file.and_then(|file| self.origin(&file, &object));
            let written = index.map(|index| self.written[index].clone());
            (index, Original { written, awaits_variables, ..Original::plain(object) })
        };
        children.into_iter().filter(|child| self.tool.owns(&child.object)).map(member).collect()
    }

    /// What a directory that does not build may hold.
    fn guess(&self, directory: &Path, why: String) -> Vec<Member> {
        let is_inside = |index: &usize| {
            let Written { object, file } = &self.written[*index];
            let is_free = !self.children.contains(index) || self.subject(*index).is_none();
            file.starts_with(directory) && is_free && (self.subject(*index).is_none() || is_complete(object))
        };
        let member = |index| (Some(index), Original { doubt: Some(why.clone()), ..self.as_written(index) });
        (0..self.written.len()).filter(is_inside).map(member).collect()
    }

    /// Which object of `file` has become `built`, whose name may have gained a prefix or a suffix.
    fn origin(&self, file: &PathBuf, built: &Value) -> Option<usize> {
        let built = Identity::of(built);
        let candidates =
            self.by_file.get(file)?.iter().map(|&index| (index, Identity::of(&self.written[index].object)));
        let candidates = candidates.filter(|(_, written)| written.is((&built.group, &built.kind)));
        let likeness = |written: &Identity| {
            (built.name.contains(&written.name), written.name.len(), written.namespace == built.namespace)
        };
        candidates.max_by_key(|(_, written)| likeness(written)).map(|(index, _)| index)
    }
}

/// The directory from which the cluster of a root starts. `flux bootstrap` puts its own files one below.
fn start(file: &Path) -> PathBuf {
    file.ancestors().skip(1).find(|directory| !directory.ends_with("flux-system")).unwrap_or(file).into()
}

/// Whether it says where its manifests come from. One that does not is a patch for another.
pub fn is_complete(object: &Value) -> bool {
    let sources = ["sourceRef", "chartRef", "chart/spec/sourceRef", "source/repoURL", "sources", "generators"];
    sources.iter().any(|field| object.pointer(&format!("/spec/{field}")).is_some())
}
