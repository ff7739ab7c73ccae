//! The last step of a rewrite: the originals whose syncs have taken over leave the repository.

use std::collections::HashSet;
use std::path::Path;

use kustomize::KUSTOMIZATION_FILES;
use serde_json::{Value, json};

use super::add::is_patch_for;
use super::changes::Changes;
use super::documents;
use super::folder::{ADOPTED, Folder};
use super::live::Live;
use crate::cli::edit::rewrite;
use crate::cli::edit::syntax::Document;
use crate::cli::import::checkout::Checkout;
use crate::cli::import::files::{Parent, Survey};
use crate::cli::import::flux::{self, SOURCE_KINDS};
use crate::cli::import::original::{Identity, Original, Written};
use crate::cli::import::report::Report;
use crate::cli::import::tool::{Subject, Tool};
use crate::cli::{Context, Result, input};

pub struct Retirement<'a> {
    pub tool: Tool,
    pub survey: &'a Survey,
    pub checkout: &'a Checkout,
    pub folders: &'a [Folder],
    pub live: &'a Live,
}

impl<'a> Retirement<'a> {
    /// Gives the number of originals that were removed.
    pub fn run(&self, report: &mut Report) -> Result<usize> {
        let all = &self.survey.originals;
        let adopted: Vec<_> = all.iter().map(|original| self.is_adopted(original, report)).collect();
        let goes = self.settle(adopted.clone());
        let mut leaving: Vec<&Written> = Vec::new();
        for written in all.iter().zip(&goes).filter(|(_, goes)| **goes).filter_map(|(one, _)| one.written.as_ref()) {
            if !leaving.contains(&written) {
                leaving.push(written);
            }
        }
        let removed = leaving.len();
        let emptied = if leaving.is_empty() { Vec::new() } else { self.remove(leaving)? };

        let mut changes = Changes::default();
        for (index, original) in all.iter().enumerate().filter(|(index, _)| adopted[*index]) {
            let Some(folder) = self.folder(original) else { continue };
            for sync in folder.syncs_of(&original.identity()) {
                if goes[index] && emptied.contains(&index) {
                    drop_sync(&mut changes, folder, sync)?;
                } else if !goes[index] {
                    let mark = |sync: &mut Value| sync["metadata"]["annotations"][ADOPTED] = "true".into();
                    let text = documents::edit(&changes.read(&sync.file)?, &Identity::of(&sync.object), mark)?;
                    changes.set(&sync.file, Some(text));
                    report.note(
                        &original.identity(),
                        "is adopted, and stays while what it applies or another cluster needs it",
                    );
                }
            }
        }
        changes.apply()?;
        Ok(removed)
    }

    fn folder(&self, original: &Original) -> Option<&'a Folder> {
        self.folders.iter().find(|folder| Some(&folder.entry) == original.entry.as_ref())
    }

    fn is_subject(&self, original: &Original) -> bool {
        original.entry.is_some() && self.tool.subject_of(&original.object).is_some()
    }

    fn is_adopted(&self, original: &Original, report: &mut Report) -> bool {
        let Some(folder) = self.folder(original).filter(|_| self.is_subject(original)) else { return false };
        let obstacle = self.live.obstacle(folder, original);
        if let Some(why) = obstacle {
            report.note(&original.identity(), format!("stays, because {why}"));
        }
        obstacle.is_none()
    }

    /// Which of the adopted can go. A later run must find the rest where it did before, so an original outlives its
    /// children, and a root the whole of its cluster. A file that serves several clusters waits for all of them.
    fn settle(&self, mut goes: Vec<bool>) -> Vec<bool> {
        let all = &self.survey.originals;
        all.iter().zip(&mut goes).for_each(|(original, goes)| *goes &= original.written.is_some());
        loop {
            let staying: Vec<_> = all.iter().zip(&goes).filter(|(one, goes)| !**goes && self.is_subject(one)).collect();
            let is_needed = |index: &usize| {
                let original = &all[*index];
                staying.iter().any(|(other, _)| {
                    let is_its_root = original.parent.is_none() && other.entry == original.entry;
                    other.parent == Some(*index) || other.written == original.written || is_its_root
                })
            };
            let needed: Vec<_> = (0..all.len()).filter(|index| goes[*index]).filter(is_needed).collect();
            if needed.is_empty() {
                return goes;
            }
            needed.into_iter().for_each(|index| goes[index] = false);
        }
    }

    /// Removes the originals with their sources and patches, unless some directory would no longer build. Gives the
    /// parents that now build nothing.
    fn remove(&self, mut leaving: Vec<&'a Written>) -> Result<Vec<usize>> {
        let parents = self.parents();
        // A source can be another's source.
        for _ in SOURCE_KINDS {
            leaving.extend(self.attendants(&leaving));
        }
        let mut changes = Changes::default();
        for Written { object, file } in &leaving {
            let text = documents::remove(&changes.read(file)?, &Identity::of(object));
            changes.set(file, text.context(format!("{}: {}", self.checkout.inside(file), Identity::of(object)))?);
        }
        let is_kustomization = |file: &Path| KUSTOMIZATION_FILES.iter().any(|name| file.ends_with(name));
        for file in input::files(&self.checkout.root)?.iter().filter(|file| is_kustomization(file)) {
            unlist(&mut changes, file, &leaving).context(self.checkout.inside(file))?;
        }
        let undo = changes.apply()?;
        let mut emptied = Vec::new();
        for (index, parent) in parents {
            match parent.build(self.checkout) {
                Ok(children) => emptied.extend(index.filter(|_| children.is_empty() && parent.is_empty(self.checkout))),
                Err(error) => {
                    undo.apply()?;
                    let directory = self.checkout.inside(&parent.directory);
                    return Err(
                        error.while_doing(format!("nothing is removed, since {directory} would no longer build"))
                    );
                }
            }
        }
        Ok(emptied)
    }

    /// The directories that build today, each with the original that applies it and no other.
    fn parents(&self) -> Vec<(Option<usize>, Parent)> {
        let mut parents = Vec::new();
        for entry in self.survey.originals.iter().filter_map(|one| one.entry.as_deref()).collect::<HashSet<_>>() {
            let sources = self.survey.sources(Some(entry));
            let members =
                self.survey.originals.iter().enumerate().filter(|(_, one)| one.entry.as_deref() == Some(entry));
            for (index, original) in members {
                let Some(subject) = self.tool.subject_of(&original.object) else { continue };
                let all = Parent::all(subject, &original.object, &sources, self.checkout);
                let is_single = all.len() == 1 && subject != Subject::ApplicationSet;
                let builds = |parent: &Parent| !parent.is_chart() && parent.build(self.checkout).is_ok();
                parents.extend(all.into_iter().filter(builds).map(|one| (is_single.then_some(index), one)));
            }
        }
        parents
    }

    /// The sources and patches that only the leaving objects need.
    fn attendants(&self, leaving: &[&Written]) -> Vec<&'a Written> {
        let is_leaving = |original: &Original| original.written.as_ref().is_some_and(|it| leaving.contains(&it));
        let (going, staying): (Vec<_>, Vec<_>) =
            self.survey.originals.iter().partition(|original| is_leaving(original));
        let running = || self.live.originals.iter().filter(|object| self.live.is_running(object));
        let mut found: Vec<&Written> = Vec::new();
        for (original, written) in staying.iter().filter_map(|one| Some((one, one.written.as_ref()?))) {
            let is_source = SOURCE_KINDS.iter().any(|kind| original.identity().is(*kind));
            let serves = |user: &Value| match is_source {
                true => flux::may_use(user, &original.object),
                false => original.entry.is_none() && is_patch_for(&written.object, user) && !is_patch_for(user, user),
            };
            let is_within_reach = |user: &&Value| {
                original.identity().namespace.is_none_or(|home| flux::source_namespaces(user).contains(&home))
            };
            let is_needed =
                || staying.iter().map(|one| &one.object).chain(running().filter(is_within_reach)).any(serves);
            if going.iter().any(|one| serves(&one.object)) && !is_needed() && !found.contains(&written) {
                found.push(written);
            }
        }
        found
    }
}

/// Takes the files that are deleted out of a kustomization, and the patches that name an object that leaves.
fn unlist(changes: &mut Changes, file: &Path, leaving: &[&Written]) -> Result {
    let Ok(document) = Document::parse(&changes.read(file)?) else { return Ok(()) };
    let is_gone = |entry: &Value| {
        let path = entry.as_str().or(entry["path"].as_str());
        let inline = entry.as_str().or(entry["patch"].as_str()).filter(|_| entry["target"].is_null());
        let patches = inline.and_then(|text| input::parse(text.as_bytes()).ok()).unwrap_or_default();
        let names_one = |patch: &Value| leaving.iter().any(|written| is_patch_for(patch, &written.object));
        path.is_some_and(|path| changes.deletes(&kustomize::clean(&file.with_file_name(path))))
            || (!patches.is_empty() && patches.iter().all(names_one))
    };
    let mut wanted = document.value.clone();
    for field in ["resources", "patches", "patchesStrategicMerge"] {
        if let Some(Value::Array(entries)) = wanted.get_mut(field) {
            entries.retain(|entry| !is_gone(entry));
        }
    }
    if wanted == document.value {
        return Ok(());
    }
    // The comments in a list outlive its removal, but not its replacement by `[]`. A kustomization needs some field.
    let mut bare = wanted.clone();
    if let (Some(bare), Some(wanted)) = (bare.as_object_mut(), wanted.as_object_mut()) {
        let is_emptied = |field: &String, value: &Value| *value == json!([]) && document.value[field] != *value;
        bare.retain(|field, value| !is_emptied(field, value));
        wanted.retain(|field, value| field == "resources" || !is_emptied(field, value));
    }
    let text = rewrite::to_hold(document, &bare)?;
    changes.set(file, Some(rewrite::to_hold(Document::parse(&text)?, &wanted)?));
    Ok(())
}

/// Removes a sync that has nothing left to apply, and stops the others from waiting for it.
fn drop_sync(changes: &mut Changes, folder: &Folder, sync: &Written) -> Result {
    let gone = Identity::of(&sync.object);
    for other in &folder.syncs {
        let identity = Identity::of(&other.object);
        let names_it = |dependency: &Value| {
            let namespace = dependency["namespace"].as_str().or(identity.namespace.as_deref());
            dependency["name"] == gone.name && namespace == gone.namespace.as_deref()
        };
        let waits = other.object["spec"]["dependsOn"].as_array().is_some_and(|all| all.iter().any(names_it));
        let text = changes.read(&other.file)?;
        if waits && documents::find(&text, &identity).is_ok() {
            let forget = |other: &mut Value| {
                other["spec"]["dependsOn"].as_array_mut().into_iter().for_each(|all| all.retain(|one| !names_it(one)));
            };
            changes.set(&other.file, Some(documents::edit(&text, &identity, forget)?));
        }
    }
    changes.set(&sync.file, documents::remove(&changes.read(&sync.file)?, &gone)?);
    Ok(())
}
