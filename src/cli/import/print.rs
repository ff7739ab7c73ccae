//! An import to standard output.

use std::collections::BTreeSet;

use serde_json::Value;

use super::argocd::{self, Surroundings};
use super::batch::{Batch, Item, Placement};
use super::files::{Survey, is_complete};
use super::original::{Identity, Original};
use super::report::Report;
use super::tool::{Subject, Tool};
use super::{flux, stop};
use crate::cli::output::{self, Format};
use crate::cli::{Error, Result, term};

pub struct Request<'a> {
    pub tool: Tool,
    /// Empty for all.
    pub names: &'a [String],
    /// Where the originals were looked for, as the end of a sentence.
    pub place: &'a str,
    pub sync_namespace: Option<&'a str>,
    pub default_namespace: Option<&'a str>,
}

pub fn run(survey: &Survey, request: &Request, format: Format) -> Result {
    let chosen = select(survey, request)?;
    let entries: BTreeSet<_> = chosen.iter().filter_map(|original| original.entry.as_deref()).collect();
    let objects = survey.sources(entries.first().copied().filter(|_| entries.len() == 1));
    let batch = Batch {
        tool: request.tool,
        all: &survey.originals,
        around: Surroundings { objects: &objects, checkout: survey.checkout.as_ref() },
        placement: Placement::Printed { namespace: request.sync_namespace },
        default_namespace: request.default_namespace,
    };
    let mut items = batch.convert(&chosen);
    items.iter_mut().for_each(|item| suspend_for_variables(item, survey));
    batch.link(&mut items);

    // A parent deletes an original that leaves git before a sync of the same commit has adopted anything, so one that
    // would take its objects along stays for now.
    let mut kept: Vec<_> = items.iter().filter_map(disarmed).collect();
    kept.dedup();
    let mut report = Report::default();
    let mut manifests: Vec<_> = items.into_iter().filter_map(|item| report.add(item)).collect();
    if request.names.is_empty() {
        report.name_leftovers(request.tool, survey.originals.iter().filter(|original| survey.is_given(original)));
    }
    manifests.extend(kept.iter().cloned());
    match format {
        Format::Json => format.print(&output::list(&manifests))?,
        Format::Yaml => manifests.iter().try_for_each(|manifest| format.print_next(manifest))?,
    }
    if !kept.is_empty() {
        let kept: Vec<_> = kept.iter().map(|original| Identity::of(original).to_string()).collect();
        term::warn(format!(
            "these originals are printed too, changed so that deleting them leaves their objects; commit them along \
             with the syncs, and remove each once its sync is Ready:\n{}",
            kept.join(", ")
        ));
    }
    report.finish("printed")
}

fn select<'a>(survey: &'a Survey, request: &Request) -> Result<Vec<&'a Original>> {
    let Request { tool, names, place, .. } = *request;
    let is_patch = |original: &Original| original.written.is_some() && !is_complete(&original.object);
    let mut chosen: Vec<_> = survey.originals.iter().filter(|one| tool.subject_of(&one.object).is_some()).collect();
    chosen.retain(|original| survey.is_given(original) && !is_patch(original));
    // Where files serve several clusters, the given parents choose.
    let has_given_ancestor = |one: &Original| one.ancestors(&survey.originals).any(|parent| survey.is_given(parent));
    let preferred: Vec<_> =
        chosen.iter().filter(|one| has_given_ancestor(one)).filter_map(|one| one.written.as_ref()).collect();
    chosen.retain(|one| has_given_ancestor(one) || !one.written.as_ref().is_some_and(|it| preferred.contains(&it)));

    let [(group, first), (_, second)] = tool.subjects().map(Subject::kind);
    if let Some(name) = names.iter().find(|name| !chosen.iter().any(|one| one.identity().name == **name)) {
        return Err(Error::new(format!("no {first} named {name}, and no {second}, {place}")));
    }
    chosen.retain(|original| names.is_empty() || names.contains(&original.identity().name));
    // An Application that a set makes comes with that set.
    let sets: Vec<_> = chosen.iter().map(|one| &one.object["metadata"]["uid"]).filter(|uid| uid.is_string()).collect();
    chosen.retain(|one| !sets.contains(&&one.object["metadata"]["ownerReferences"][0]["uid"]));
    chosen.sort_by_key(|original| original.written.as_ref().map(|written| &written.file));
    match chosen.is_empty() {
        true => Err(Error::new(format!("no {first} of {group}, and no {second}, {place}"))),
        false => Ok(chosen),
    }
}

fn suspend_for_variables(item: &mut Item, survey: &Survey) {
    let parent = item.original.ancestors(&survey.originals).next().filter(|_| item.awaits_variables());
    if let (Some(parent), Ok(draft)) = (parent, &mut item.draft) {
        let why = format!("{} substitutes variables in it; import from the cluster, or use --write", parent.identity());
        draft.suspend("its parent", why);
    }
}

fn disarmed(item: &Item) -> Option<Value> {
    let is_suspended = item.draft.as_ref().ok()?.sync.spec.suspend;
    match item.subject {
        Subject::Kustomization => flux::disarmed(item.original, is_suspended),
        Subject::Application => argocd::disarmed(item.original),
        Subject::HelmRelease | Subject::ApplicationSet => (!is_suspended).then(|| {
            let mut manifest = item.original.manifest();
            stop::stop(item.subject, &mut manifest);
            manifest
        }),
    }
}
