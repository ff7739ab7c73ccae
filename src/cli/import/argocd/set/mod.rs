//! An ApplicationSet as a set.

mod dialect;
mod generators;

use serde_json::{Value, json};

use self::dialect::Dialect;
use self::generators::Generators;
use super::{Surroundings, application, destination, source};
use crate::api::{GitRef, RemoteCluster, RolloutStep, SecretRef, SetRollout, Source};
use crate::cli::import::draft::Draft;
use crate::cli::import::fields::Fields;
use crate::cli::import::fleet::{Action, Fleet, Variables, for_each_string};
use crate::cli::import::tool::Tool;
use crate::cli::{Error, Result};

pub fn convert(draft: &mut Draft, original: &Value, around: Surroundings) -> Result {
    let mut spec = Fields::new("spec", original["spec"].clone());
    let options: Vec<String> = spec.take_or_default("goTemplateOptions")?;
    let mut dialect = Dialect::new(spec.take_or_default("goTemplate")?, options == ["missingkey=error"])?;
    let mut generators = Generators { draft, dialect: &mut dialect, source: None, made: Vec::new() };
    generators.convert(spec.take_or_default("generators")?)?;
    let Generators { source, made: generators, .. } = generators;

    let mut template: Value = spec.take("template")?.ok_or_else(|| Error::new("it has no spec.template"))?;
    if !template["spec"].is_object() || !template["metadata"].is_object() {
        return Err(Error::new("its template needs metadata and a spec"));
    }
    let has_clusters = generators.iter().any(|generator| generator.clusters.is_some());
    let cluster = aim(draft, &mut template, &dialect, has_clusters, around.objects);
    let rollout = rollout(draft, &mut spec, &mut template)?;
    let mut variables = Variables::default();
    for_each_string(&mut template, &mut |text| *text = dialect.replace(text, |action| variables.placeholder(action)));
    for unknown in &dialect.unknown {
        draft.suspend("spec.template", format!("{unknown} has no equivalent"));
    }
    settle_known(&mut template, &variables);

    let metadata = json!(draft.sync.metadata);
    let mut stated = Fields::new("spec.template.metadata", template["metadata"].clone());
    draft.sync.metadata.name = stated.take("name")?;
    draft.sync.metadata.labels = draft.own_keys(&mut stated, "labels", Tool::Argocd.domain())?;
    draft.sync.metadata.annotations = draft.own_keys(&mut stated, "annotations", Tool::Argocd.domain())?;
    application(draft, &template, around)?;
    if cluster.is_some() {
        draft.spec().cluster = cluster;
    }
    revision(draft, &variables)?;
    types(draft, &template, &variables);
    let asks_forge = generators.iter().any(|generator| generator.pull_requests.is_some());
    let own = Some(Source { reference: None, ..draft.sync.spec.source.clone() });
    let source = source.or(own.filter(|own| asks_forge && !own.is_absent() && !Variables::are_in(&own.url)));
    let prune = policy(draft, &mut spec)?;
    draft.close(spec);
    draft.fleet = Some(Fleet { metadata, source, generators, rollout, prune, variables });
    Ok(())
}

/// Takes a destination that is the generator's cluster out of the template.
fn aim(
    draft: &mut Draft,
    template: &mut Value,
    dialect: &Dialect,
    has_clusters: bool,
    objects: &[Value],
) -> Option<RemoteCluster> {
    let destination = template["spec"].get_mut("destination")?.as_object_mut().filter(|_| has_clusters)?;
    let is_generated =
        |key: &&str| destination.get(*key).and_then(|text| dialect.variable(text.as_str()?)) == Some(key);
    let key = ["server", "name"].into_iter().find(is_generated)?;
    destination.remove(key);
    if destination::is_any_renamed(objects) {
        let why = "a set knows a cluster by its Secret's name, which is not the name that Argo CD has for each";
        draft.suspend("spec.generators.clusters", why);
    }
    Some(RemoteCluster { secret_ref: SecretRef { name: "{{ .cluster.name }}".into() } })
}

/// Writes out a cluster or a revision that is the same in every element of a list, since what it becomes depends on it.
fn settle_known(template: &mut Value, variables: &Variables) {
    for pointer in ["/spec/destination/server", "/spec/destination/name", "/spec/source/targetRevision"] {
        let Some(field) = template.pointer_mut(pointer) else { continue };
        let values = field.as_str().and_then(|text| variables.whole(text)?.values.as_deref());
        if let Some([first, others @ ..]) = values
            && others.iter().all(|other| other == first)
        {
            *field = first.as_str().into();
        }
    }
}

/// A placeholder has been read as a branch. A sync must be told which kind of reference it is.
fn revision(draft: &mut Draft, variables: &Variables) -> Result {
    let source = &draft.sync.spec.source;
    let Some(name) = source.reference.as_ref().and_then(|reference| reference.branch.clone()) else { return Ok(()) };
    let Some(Action { text, values, .. }) = variables.whole(&name) else { return Ok(()) };
    let mut kinds = Vec::new();
    for value in values.iter().flatten() {
        let reference = json!(source::read_revision(value, &source.url)?.0);
        let kind = reference.as_object().and_then(|fields| fields.iter().find(|(_, stated)| *stated == value));
        kinds.push(kind.map(|(kind, _)| kind.clone()));
    }
    kinds.dedup();
    let kind = match (text.as_str(), &kinds[..]) {
        ("{{ .pullRequest.commit }}", _) => "commit",
        ("{{ .pullRequest.branch }}" | "{{ .pullRequest.targetBranch }}", _) => "branch",
        (_, [Some(kind)]) => kind,
        _ => {
            let why = "may be HEAD, a branch, a tag or a commit; say which in the template's source.ref";
            draft.suspend("spec.source.targetRevision", why);
            return Ok(());
        }
    };
    draft.spec().source.reference = Some(serde_json::from_value::<GitRef>(json!({kind: name}))?);
    Ok(())
}

/// Argo CD fills in `values` and `parameters` as text and then reads it, so a variable can give a number or whole lines.
/// In a set it gives a string.
fn types(draft: &mut Draft, template: &Value, variables: &Variables) {
    let is_string = |value: &String| {
        let read = yaml::parse_config(value.as_bytes()).ok().flatten().and_then(|node| node.to_old_json().ok());
        read.is_some_and(|read| read == *value)
    };
    let may_differ = |text: &str| {
        variables.whole(text).is_some_and(|action| match &action.values {
            Some(values) => !values.iter().all(is_string),
            None => !action.is_text || action.text.contains("number"),
        })
    };
    let sources = template["spec"]["sources"].as_array().into_iter().flatten().chain([&template["spec"]["source"]]);
    for helm in sources.map(|source| &source["helm"]) {
        let typed = helm["parameters"].as_array().into_iter().flatten().filter(|one| one["forceString"] != true);
        let lines = helm["values"].as_str().unwrap_or_default().lines();
        let bare = lines.map(|line| line.rsplit_once(": ").map_or(line, |(_, value)| value).trim_matches([' ', '-']));
        if typed.filter_map(|parameter| parameter["value"].as_str()).chain(bare).any(may_differ) {
            let why = "has a variable that may give a number, a boolean or YAML, where a set gives a string";
            draft.suspend("spec.source.helm", why);
        }
    }
    if has_templated_key(&json!(draft.sync)) {
        draft.suspend("spec.template", "has a variable in a key, and a set fills in only values");
    }
}

fn has_templated_key(value: &Value) -> bool {
    let is_templated = |key: &str| Variables::are_in(key) || key.contains("{{");
    match value {
        Value::Object(fields) => fields.iter().any(|(key, value)| is_templated(key) || has_templated_key(value)),
        Value::Array(items) => items.iter().any(has_templated_key),
        _ => false,
    }
}

fn rollout(draft: &mut Draft, spec: &mut Fields, template: &mut Value) -> Result<Option<SetRollout>> {
    let listed = spec.take_each("strategy.rollingSync.steps")?;
    draft.note_any(spec, &[("strategy.deletionOrder", "deleting a set leaves its syncs")]);
    if spec.take::<String>("strategy.type")?.as_deref() != Some("RollingSync") {
        return Ok(None);
    }
    let mut steps = Vec::new();
    for mut step in listed {
        let limit: Option<Value> = step.take("maxUpdate")?;
        if limit.as_ref().is_some_and(|limit| *limit == 0 || *limit == "0%") {
            draft.suspend(&step.name("maxUpdate"), "0 waits for a sync by hand, which a step cannot");
        }
        let limit = limit.filter(|limit| *limit != 0 && *limit != "0%" && *limit != "100%");
        let selector = json!({"matchExpressions": step.take_or_default::<Vec<Value>>("matchExpressions")?});
        steps.push(serde_json::from_value::<RolloutStep>(json!({"selector": selector, "maxConcurrent": limit}))?);
        draft.close(step);
    }
    draft.note("spec.strategy", "a sync that no step selects goes last, where Argo CD would never sync it");
    // The steps start each sync, so the template need not be automated.
    if template["spec"]["syncPolicy"]["automated"].is_null() {
        json_patch::merge(template, &json!({"spec": {"syncPolicy": {"automated": {"prune": false}}}}));
    }
    Ok(Some(SetRollout { steps }))
}

/// Whether the set removes the syncs that it no longer generates.
fn policy(draft: &mut Draft, spec: &mut Fields) -> Result<bool> {
    spec.discard("syncPolicy.preserveResourcesOnDeletion");
    spec.discard("applyNestedSelectors");
    draft.note_any(
        spec,
        &[
            ("preservedFields", "a set leaves the labels and annotations of others alone"),
            ("ignoreApplicationDifferences", "use `kusync suspend` to pause one sync"),
        ],
    );
    draft.suspend_for_any(spec, &[("templatePatch", "write it into the template")]);
    let policy = spec.take::<String>("syncPolicy.applicationsSync")?.unwrap_or("sync".into());
    if matches!(policy.as_str(), "create-only" | "create-delete") {
        draft.suspend("spec.syncPolicy.applicationsSync", "never updates an Application, and a set updates its syncs");
    }
    Ok(matches!(policy.as_str(), "sync" | "create-delete"))
}

/// The Applications that it makes of a list or of the `directories` that match a pattern, as far as plain variables tell.
/// They serve to find what those Applications apply in turn.
pub fn applications(set: &Value, directories: impl Fn(&str) -> Vec<String>) -> Vec<Value> {
    let items = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut elements = Vec::new();
    for generator in items(&set["spec"]["generators"]) {
        elements.extend(items(&generator["list"]["elements"]));
        let (left_out, wanted): (Vec<_>, Vec<_>) =
            items(&generator["git"]["directories"]).into_iter().partition(|entry| entry["exclude"] == true);
        let matches = |entries: Vec<Value>| -> Vec<String> {
            entries.iter().filter_map(|entry| entry["path"].as_str()).flat_map(&directories).collect()
        };
        let left_out = matches(left_out);
        for path in matches(wanted).into_iter().filter(|path| !left_out.contains(path)) {
            elements.push(json!({"path": path, "path.path": path, "path.basename": path.rsplit('/').next()}));
        }
    }
    let Ok(action) = regex::Regex::new(r"\{\{\s*\.?([\w.]+)\s*\}\}") else { return Vec::new() };
    let filled = |element: &Value| {
        let mut application = set["spec"]["template"].clone();
        let value = |found: &regex::Captures| element[&found[1]].as_str().unwrap_or(&found[0]).to_owned();
        for_each_string(&mut application, &mut |text| *text = action.replace_all(text, value).into_owned());
        application
    };
    elements.iter().map(filled).collect()
}
