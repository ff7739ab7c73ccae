//! `--write`: moves a repository over in place, in steps that are each safe to push while the old tool runs.
//!
//! A run adds the syncs that are missing ([`add`]), and stops the originals whose syncs run. An original stays in git
//! until a later run sees in the cluster ([`live`]) that it is stopped and its sync has taken over ([`retire`]).

mod add;
mod changes;
mod documents;
mod folder;
mod live;
mod retire;
mod text;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use kustomize::KUSTOMIZATION_FILES;

use self::add::Adder;
use self::changes::Changes;
use self::folder::{Folder, TOP};
use self::live::Live;
use self::retire::Retirement;
use super::argocd::Surroundings;
use super::batch::{Batch, Placement};
use super::checkout::Checkout;
use super::files::{Parent, Survey, is_complete};
use super::original::{Identity, Original};
use super::report::Report;
use super::tool::Tool;
use super::{flux, stop};
use crate::cli::connect::{Flags, shell_word};
use crate::cli::{Error, Result, input, term};
use crate::plan::count;

struct Rewrite<'a> {
    tool: Tool,
    survey: &'a Survey,
    checkout: &'a Checkout,
    changes: Changes,
    report: Report,
    /// The originals whose syncs run, each with its cluster's entry.
    replaced: HashSet<(Option<PathBuf>, Identity)>,
    /// The files of the root syncs that are new.
    roots: Vec<PathBuf>,
}

/// `namespace` is the controller's.
pub async fn run(tool: Tool, survey: &Survey, namespace: &str, flags: &Flags) -> Result {
    let checkout =
        survey.checkout.as_ref().ok_or_else(|| Error::new("--write needs a git repository; run it in one"))?;
    let entries = |only_given: bool| -> BTreeSet<&Path> {
        let originals = survey.originals.iter().filter(|original| !only_given || survey.is_given(original));
        originals.filter_map(|original| original.entry.as_deref()).collect()
    };
    let chosen = entries(true);
    if chosen.is_empty() && !checkout.root.join(TOP).is_dir() {
        return Err(Error::new(format!("no {} in these files", tool.subjects()[0].kind().1)));
    }
    let folders = entries(false).into_iter().map(|entry| Folder::read(checkout, entry)).collect::<Result<Vec<_>>>()?;
    let mut rewrite = Rewrite {
        tool,
        survey,
        checkout,
        changes: Changes::default(),
        report: Report::default(),
        replaced: HashSet::new(),
        roots: Vec::new(),
    };
    for folder in &folders {
        rewrite.add(folder, chosen.contains(folder.entry.as_path()), namespace, flags.namespace.as_deref())?;
    }
    rewrite.stop_originals();
    rewrite.name_the_rest();

    let Rewrite { changes, mut report, roots, .. } = rewrite;
    let changed = changes.apply()?.len();
    let mut removed = 0;
    // The cluster can show nothing of what has only just been written.
    if changed == 0 && folders.iter().any(|folder| !folder.syncs.is_empty()) {
        match Live::read(tool, flags).await {
            Ok(live) => {
                removed = Retirement { tool, survey, checkout, folders: &folders, live: &live }.run(&mut report)?
            }
            Err(error) => term::warn(format!("the originals stay, because the cluster cannot be read: {error}")),
        }
    }
    let outcome = report.finish("written");
    summarize(checkout, changed, removed, &roots)?;
    outcome
}

fn summarize(checkout: &Checkout, changed: usize, removed: usize, roots: &[PathBuf]) -> Result {
    match (changed, removed) {
        (0, 0) => return term::say("No sync to add, and no original to remove."),
        (0, _) => return term::say(format!("Removed {}. Commit and push that.", count(removed, "original"))),
        _ => term::say(format!("Wrote {}. Commit and push that.", count(changed, "file")))?,
    }
    for root in roots {
        term::say(format!("Then, in its cluster: kubectl apply -f {}", shell_word(&checkout.inside(root))))?;
    }
    term::say("Once the syncs are Ready, run this command again to remove the originals.")
}

impl Rewrite<'_> {
    /// Adds the missing syncs of a cluster that `is_chosen`. Of any other, only those that it has count.
    fn add(&mut self, folder: &Folder, is_chosen: bool, namespace: &str, default_namespace: Option<&str>) -> Result {
        let all = &self.survey.originals;
        let (objects, earlier) = (self.survey.sources(Some(&folder.entry)), folder.earlier());
        let batch = Batch {
            tool: self.tool,
            all,
            around: Surroundings { objects: &objects, checkout: Some(self.checkout) },
            placement: Placement::Written { namespace, earlier: &earlier },
            default_namespace,
        };
        let members: Vec<_> = all.iter().filter(|original| original.entry.as_ref() == Some(&folder.entry)).collect();
        let mut items = batch.convert(&members);
        add::check_variables(&mut items, all, namespace);
        batch.link(&mut items);
        let (running, others): (Vec<_>, Vec<_>) =
            items.iter().partition(|item| item.runs() && (is_chosen || item.earlier.is_some()));
        let whole = running.iter().filter(|item| !others.iter().any(|other| other.identity == item.identity));
        self.replaced.extend(whole.map(|item| (Some(folder.entry.clone()), item.original.identity())));
        if !is_chosen {
            return Ok(());
        }
        let is_top = |directory: &PathBuf| {
            *directory == self.checkout.root && !KUSTOMIZATION_FILES.iter().any(|file| directory.join(file).exists())
        };
        let parents = items.iter().flat_map(|it| Parent::all(it.subject, &it.original.object, &objects, self.checkout));
        let applied: Vec<PathBuf> = parents.map(|parent| parent.directory).collect();
        if applied.iter().any(is_top) {
            self.hide_syncs();
        }
        self.name_bystanders(&members, &applied);
        let Self { checkout, changes, report, .. } = self;
        let adder = Adder { folder, checkout, all, namespace, changes, report, added: HashSet::new() };
        self.roots.extend(adder.add(items)?);
        Ok(())
    }

    /// Names the other objects beside the roots. What applies those is outside the repository, and becomes no sync.
    fn name_bystanders(&mut self, members: &[&Original], applied: &[PathBuf]) {
        let roots = members.iter().filter(|one| one.parent.is_none()).filter_map(|one| one.written.as_ref());
        let directories: BTreeSet<&Path> = roots.filter_map(|root| root.file.parent()).collect();
        for directory in directories {
            let files = input::files(directory).unwrap_or_default();
            let is_loose = |file: &&PathBuf| {
                file.parent() == Some(directory) && !applied.iter().any(|other| file.starts_with(other))
            };
            for object in files.iter().filter(is_loose).flat_map(|file| input::objects(file).unwrap_or_default()) {
                let identity = Identity::of(&object);
                if !self.tool.owns(&object) && !identity.name.is_empty() {
                    self.report.note(
                        &identity,
                        "is applied by no sync; if the old tool applied it, move it to where one does",
                    );
                }
            }
        }
    }

    /// Keeps the syncs from a parent that applies every file of the repository.
    fn hide_syncs(&mut self) {
        let (file, rule) = (self.checkout.root.join(".sourceignore"), format!("/{TOP}/"));
        let text = self.changes.read(&file).unwrap_or_default();
        if !text.lines().any(|line| line == rule) {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            self.changes.set(&file, Some(format!("{text}{gap}{rule}\n")));
        }
    }

    fn subjects(&self) -> impl Iterator<Item = &Original> {
        self.survey.originals.iter().filter(|original| self.tool.subject_of(&original.object).is_some())
    }

    /// Stops each original whose syncs run, unless it is still needed.
    fn stop_originals(&mut self) {
        let (tool, survey) = (self.tool, self.survey);
        let applied =
            survey.originals.iter().filter(|one| one.entry.is_some() && tool.subject_of(&one.object).is_some());
        let (mut stopping, mut running): (Vec<_>, Vec<_>) =
            applied.partition(|original| self.replaced.contains(&(original.entry.clone(), original.identity())));
        while let Some((at, why)) = stopping.iter().enumerate().find_map(|(at, one)| Some((at, need(one, &running)?))) {
            let original = stopping.remove(at);
            self.report.note(&original.identity(), format!("is not suspended, because {why}"));
            running.push(original);
        }
        for original in stopping {
            let (Some(written), Some(subject)) = (&original.written, tool.subject_of(&original.object)) else {
                continue;
            };
            let stopped = self.changes.read(&written.file).and_then(|text| {
                documents::edit(&text, &Identity::of(&written.object), |object| stop::stop(subject, object))
            });
            match stopped {
                Ok(text) => self.changes.set(&written.file, Some(text)),
                Err(error) => self.report.note(&original.identity(), format!("is not suspended: {error}")),
            }
        }
    }

    fn name_the_rest(&mut self) {
        let survey = self.survey;
        let is_unused = |one: &&Original| one.entry.is_none() && survey.is_given(one) && is_complete(&one.object);
        for identity in self.subjects().filter(is_unused).map(Original::identity).collect::<Vec<_>>() {
            self.report.note(&identity, "is left as it is, because nothing in this repository applies it");
        }
        self.report.name_leftovers(self.tool, survey.originals.iter().filter(|original| survey.is_given(original)));
    }
}

/// Why an original must go on running although its sync does.
fn need(original: &Original, running: &[&Original]) -> Option<&'static str> {
    let identity = original.identity();
    let waits = |other: &&Original| {
        let is_at_work = other.entry == original.entry && other.object["spec"]["suspend"] != true;
        is_at_work && flux::dependencies(&other.object, &other.identity()).contains(&identity)
    };
    if original.written.is_none() {
        Some("a template makes it; remove its finalizer there, and once its sync is Ready remove it")
    } else if running.iter().any(|other| other.written == original.written) {
        Some("its file also serves an object or a cluster that has no running sync")
    } else {
        running.iter().any(waits).then_some("one that has no running sync waits for it")
    }
}
