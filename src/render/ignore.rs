//! What a directory without a kustomization leaves out: hidden files, and what `.sourceignore` files list.
//!
//! The patterns are read as Flux reads them. That is nearly git's way, but each file is judged by itself, so a `!`
//! can bring one back from a directory that is ignored.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::glob::Glob;
use super::{Error, ErrorKind};
use crate::api::{KustomizationSyncSpec, Tool};
use kustomize::{EntryKind, Files, KUSTOMIZATION_FILES};

const FILE: &str = ".sourceignore";
/// Every pattern is tried on every file.
const MAX_BYTES: u64 = 64 << 10;
/// Flux applies hidden files, except for these.
const FLUX_IGNORES: &str = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\n\
    cloudbuild.yaml\ncodeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml";

pub struct Ignore {
    files: Arc<dyn Files>,
    tool: Option<Tool>,
    defaults: Vec<Rule>,
    of_spec: Vec<Rule>,
    by_directory: RefCell<HashMap<PathBuf, Rc<[Rule]>>>,
    has_ignored: Cell<bool>,
}

impl Ignore {
    pub fn new(files: Arc<dyn Files>, spec: &KustomizationSyncSpec) -> Self {
        Self {
            files,
            tool: spec.build_as,
            defaults: rules(if spec.build_as == Some(Tool::Flux) { FLUX_IGNORES } else { "" }),
            of_spec: rules(spec.source_ignore.as_deref().unwrap_or_default()),
            by_directory: RefCell::default(),
            has_ignored: Cell::new(false),
        }
    }

    /// Whether a pattern of the user's has left out a file.
    pub fn has_ignored(&self) -> bool {
        self.has_ignored.get()
    }

    pub fn ignores(&self, path: &Path, kind: EntryKind) -> Result<bool, Error> {
        let names: Vec<_> = path.iter().skip(1).map(|name| name.to_string_lossy()).collect();
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        let name = names.last().copied().unwrap_or_default();
        let is_yaml = name.ends_with(".yaml") || name.ends_with(".yml") || KUSTOMIZATION_FILES.contains(&name);
        let never_read = match (self.tool, kind) {
            (Some(Tool::Flux), EntryKind::Directory) => name == ".git",
            (Some(Tool::Flux), EntryKind::File) => !is_yaml,
            _ => name.starts_with('.'),
        };
        if never_read || kind == EntryKind::Directory {
            return Ok(never_read);
        }
        let Some(ignored) = self.listed(path, &names)? else {
            return Ok(verdict(&self.defaults, &names).unwrap_or(false));
        };
        self.has_ignored.set(self.has_ignored.get() || ignored);
        Ok(ignored)
    }

    /// What the user's patterns say. The spec's come first, and then those of the nearest directory.
    fn listed(&self, path: &Path, names: &[&str]) -> Result<Option<bool>, Error> {
        let mut found = verdict(&self.of_spec, names);
        // Argo CD knows no such file.
        let directories = path.ancestors().skip(1).filter(|_| self.tool != Some(Tool::ArgoCd));
        for (dir, depth) in directories.zip((0..names.len()).rev()) {
            if found.is_none() {
                found = verdict(&self.rules_in(dir)?, &names[depth..]);
            }
        }
        Ok(found)
    }

    fn rules_in(&self, dir: &Path) -> Result<Rc<[Rule]>, Error> {
        if let Some(known) = self.by_directory.borrow().get(dir) {
            return Ok(known.clone());
        }
        let path = dir.join(FILE);
        let fail = |why: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Build, format!("{:?} {why}", path.strip_prefix("/").unwrap_or(&path)))
        };
        let bytes = match self.files.resolve(&path).and_then(|entry| self.files.read(&entry.path, MAX_BYTES)) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                return Err(fail(&format_args!("is larger than {} KiB; use wider patterns", MAX_BYTES >> 10)));
            }
            Err(error) => return Err(fail(&format_args!("cannot be read: {error}"))),
        };
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        let found: Rc<[Rule]> = rules(text.ok_or_else(|| fail(&"is not UTF-8; save it as that"))?).into();
        memory::reserve(0).map_err(|shortage| fail(&shortage))?;
        self.by_directory.borrow_mut().insert(dir.to_owned(), found.clone());
        Ok(found)
    }
}

fn rules(text: &str) -> Vec<Rule> {
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    lines.filter(|line| !line.starts_with('#') && !line.trim().is_empty()).filter_map(Rule::parse).collect()
}

/// Whether the last rule that matches the file ignores it.
fn verdict(rules: &[Rule], names: &[&str]) -> Option<bool> {
    rules.iter().rfind(|rule| rule.matches(names)).map(|rule| rule.ignores)
}

struct Rule {
    /// False after a `!`.
    ignores: bool,
    /// It ends in a slash.
    directories_only: bool,
    steps: Vec<Step>,
}

/// One name of a pattern.
struct Step {
    glob: Glob,
    /// Directories may come before it.
    at_any_depth: bool,
}

impl Rule {
    /// `None` for a pattern that can match nothing.
    fn parse(line: &str) -> Option<Self> {
        let pattern = line.strip_prefix('!').unwrap_or(line);
        let pattern = if pattern.ends_with("\\ ") { pattern } else { pattern.trim_end_matches(' ') };
        let directories_only = pattern.ends_with('/');
        let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
        let anchored = pattern.contains('/');
        let mut steps = Vec::new();
        let mut at_any_depth = !anchored;
        for name in pattern.split('/') {
            if anchored && name.contains("**") && name != "**" {
                return None;
            }
            let is_gap = anchored && name == "**";
            if !is_gap && !name.is_empty() {
                steps.push(Step { glob: Glob::new(name)?, at_any_depth });
            }
            at_any_depth = is_gap;
        }
        (!steps.is_empty()).then(|| Self { ignores: !line.starts_with('!'), directories_only, steps })
    }

    /// Whether the pattern names the file at `names`, or a directory above it. A step takes the first name that it
    /// fits, and no other is tried.
    fn matches(&self, names: &[&str]) -> bool {
        let mut rest = names.iter();
        let found = self.steps.iter().all(|Step { glob, at_any_depth }| {
            rest.by_ref().take(if *at_any_depth { usize::MAX } else { 1 }).any(|name| glob.matches(name))
        });
        found && (!self.directories_only || rest.next().is_some())
    }
}
