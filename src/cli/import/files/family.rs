//! Follows the Kustomizations or Applications of a working tree from the roots down, as their tool does.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::Value;

use super::parent::Parent;
use crate::cli::import::checkout::Checkout;
use crate::cli::import::original::{Identity, Original};
use crate::cli::import::tool::Tool;

/// An object as its file has it.
pub struct Written {
    pub object: Value,
    pub file: PathBuf,
}

/// An object as one line of ancestors builds it.
struct Built {
    object: Value,
    doubt: Option<String>,
    /// One of the ancestors is in the files that were asked for.
    has_given_ancestor: bool,
}

/// Objects are known by their place in `written`.
pub struct Family<'a> {
    tool: Tool,
    checkout: &'a Checkout,
    /// The first `given` are from the files that were asked for.
    written: Vec<Written>,
    given: usize,
    by_file: HashMap<PathBuf, Vec<usize>>,
    /// Where sources are looked up.
    sources: Vec<Value>,
    built: HashMap<usize, Vec<Built>>,
    /// The directories that did not build, and why.
    failures: Vec<(PathBuf, String)>,
}

impl<'a> Family<'a> {
    pub fn new(
        tool: Tool,
        checkout: &'a Checkout,
        given: Vec<Written>,
        others: Vec<Written>,
        piped: Vec<Value>,
    ) -> Self {
        let count = given.len();
        let written: Vec<_> = given.into_iter().chain(others).collect();
        let mut by_file: HashMap<_, Vec<_>> = HashMap::new();
        for (index, object) in written.iter().enumerate() {
            by_file.entry(object.file.clone()).or_default().push(index);
        }
        let sources = written.iter().map(|written| written.object.clone()).chain(piped);
        let sources = sources.filter(|object| !Identity::of(object).is(tool.subject())).collect();
        Self { tool, checkout, written, given: count, by_file, sources, built: HashMap::new(), failures: Vec::new() }
    }

    /// The given objects, each as the cluster would hold it.
    pub fn originals(mut self) -> Vec<Original> {
        let subjects: Vec<_> = (0..self.written.len()).filter(|index| self.is_subject(*index)).collect();
        let mut children = HashSet::new();
        let mut own_forms = HashMap::new();
        for &index in &subjects {
            for (child, built) in self.children(&self.written[index].object.clone()) {
                // What `flux bootstrap` leaves applies itself.
                if child == index {
                    own_forms.insert(index, built);
                } else {
                    children.insert(child);
                }
            }
        }
        // A child may build only once its parent has patched it.
        self.failures.clear();
        for root in subjects.into_iter().filter(|index| !children.contains(index)) {
            let object = self.written[root].object.clone();
            let plain = Built { object, doubt: None, has_given_ancestor: false };
            self.descend(&[root], own_forms.remove(&root).unwrap_or(plain));
        }
        (0..self.given).flat_map(|index| self.forms_of(index)).collect()
    }

    fn is_subject(&self, index: usize) -> bool {
        Identity::of(&self.written[index].object).is(self.tool.subject())
    }

    /// Records the last of `line`, which runs from a root down, and all that it builds.
    fn descend(&mut self, line: &[usize], built: Built) {
        let Some(&index) = line.last() else { return };
        let children = if self.is_subject(index) { self.children(&built.object) } else { Vec::new() };
        for (child, mut form) in children.into_iter().filter(|(child, _)| !line.contains(child)) {
            form.has_given_ancestor = built.has_given_ancestor || index < self.given;
            form.doubt = form.doubt.or(built.doubt.clone());
            self.descend(&[line, &[child]].concat(), form);
        }
        self.built.entry(index).or_default().push(built);
    }

    /// The tool's objects that a Kustomization or Application builds.
    fn children(&mut self, object: &Value) -> Vec<(usize, Built)> {
        let Some(parent) = Parent::of(self.tool, object, &self.sources, self.checkout) else { return Vec::new() };
        let name = Identity::of(object);
        let objects = parent.build(self.checkout).unwrap_or_else(|error| {
            self.failures.push((parent.directory.clone(), format!("{name} does not build here: {error}")));
            Vec::new()
        });
        let child = |(file, object): (PathBuf, Value)| {
            let has_variables = parent.substitutes && object.to_string().contains("${");
            let doubt = has_variables.then(|| format!("{name} substitutes variables in it"));
            Some((self.origin(&file, &object)?, Built { object, doubt, has_given_ancestor: false }))
        };
        objects.into_iter().filter_map(child).collect()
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

    /// One for each way in which it is applied. Where files serve several clusters, the given parents choose.
    fn forms_of(&mut self, index: usize) -> Vec<Original> {
        let Written { object: written, file } = &self.written[index];
        let mut forms = self.built.remove(&index).unwrap_or_default();
        if forms.is_empty() {
            forms.push(Built { object: written.clone(), doubt: None, has_given_ancestor: false });
        }
        if forms.iter().any(|form| form.has_given_ancestor) {
            forms.retain(|form| form.has_given_ancestor);
        }
        let failure = self.failures.iter().find(|(directory, _)| file.starts_with(directory));
        let mut originals: Vec<Original> = Vec::new();
        for Built { object, doubt, .. } in forms {
            match originals.iter_mut().find(|other| other.identity() == Identity::of(&object)) {
                Some(other) if other.object["spec"] == object["spec"] => {}
                Some(other) => other.doubt = Some("several parents build it, each in another way".into()),
                None => {
                    let doubt = doubt.or_else(|| failure.filter(|_| object == *written).map(|(_, why)| why.clone()));
                    originals.push(Original { object, written: Some(written.clone()), doubt });
                }
            }
        }
        originals
    }
}
