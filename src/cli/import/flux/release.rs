//! A Flux HelmRelease as a sync.

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::{chart, shared};
use crate::api::{DriftPolicy, Image, Patch, ValuesSource};
use crate::cli::import::draft::Draft;
use crate::cli::import::fields::Fields;
use crate::cli::import::original::Identity;
use crate::cli::{Error, Result};

/// Helm's limit on the name of a release.
const MAX_NAME: usize = 53;

/// Settings of `install` and `upgrade` that only choose how Helm goes about it.
const WITHOUT_BEARING: [&str; 8] = [
    "cleanupOnFail",
    "disableOpenAPIValidation",
    "disableTakeOwnership",
    "disableWaitForJobs",
    "replace",
    "serverSideApply",
    "strategy",
    "timeout",
];

pub fn convert(draft: &mut Draft, spec: &mut Fields, identity: &Identity, objects: &[Value]) -> Result {
    let home = identity.namespace.as_deref();
    chart::convert(draft, spec, home, objects)?;
    names(draft, spec, identity)?;
    values(draft, spec, home)?;
    post_renderers(draft, spec)?;
    actions(draft, spec)?;
    if spec.take::<String>("driftDetection.mode")?.as_deref() != Some("enabled") {
        draft.spec().drift.policy = DriftPolicy::Report;
    }
    shared::ignore(draft, spec, "driftDetection.ignore")
}

fn names(draft: &mut Draft, spec: &mut Fields, identity: &Identity) -> Result {
    let target: Option<String> = spec.take("targetNamespace")?;
    let name = spec.take("releaseName")?.unwrap_or_else(|| match &target {
        Some(target) => format!("{target}-{}", identity.name),
        None => identity.name.clone(),
    });
    draft.helm().release_name = Some(shortened(name));
    // Adoption finds the records wherever they are.
    spec.discard("storageNamespace");
    draft.spec().default_namespace = target.or(identity.namespace.clone());
    draft.spec().create_namespace = spec.take_or_default("install.createNamespace")?;
    Ok(())
}

/// Flux keeps the first 40 characters of a long name, and adds the start of its hash.
fn shortened(name: String) -> String {
    match name.len() > MAX_NAME {
        true => format!("{name:.40}-{:.12}", hex::encode(Sha256::digest(&name))),
        false => name,
    }
}

fn values(draft: &mut Draft, spec: &mut Fields, home: Option<&str>) -> Result {
    draft.helm().values = spec.take_or_default("values")?;
    for mut entry in spec.take_each("valuesFrom")? {
        let source = ValuesSource {
            kind: entry.take("kind")?.ok_or_else(|| Error::new("an entry of spec.valuesFrom has no kind"))?,
            name: entry.take_or_default("name")?,
            namespace: draft.foreign(home),
            key: entry.take("valuesKey")?,
            target_path: entry.take("targetPath")?,
            literal: entry.take_or_default("literal")?,
            optional: entry.take_or_default("optional")?,
        };
        // Under Flux an entry with a path beats `values`. In a sync nothing does, so `values` must make room.
        if let Some(path) = &source.target_path
            && !make_room(&mut draft.helm().values, path, source.optional)
        {
            let why = format!("{path} is also under spec.values, which wins in a sync; move that part to the entry");
            draft.suspend(&entry.name("targetPath"), why);
        }
        draft.helm().values_from.push(source);
        draft.close(entry);
    }
    Ok(())
}

/// Removes what `values` has at a `--set` path. False if that cannot be done without changing the result: inside a list,
/// or where the value is the fallback of an optional entry.
fn make_room(values: &mut Map<String, Value>, path: &str, is_optional: bool) -> bool {
    let is_end = |&(at, c): &(usize, char)| matches!(c, '.' | '[') && !path[..at].ends_with('\\');
    let (key, rest) = path.split_at(path.char_indices().find(is_end).map_or(path.len(), |(at, _)| at));
    let key = key.replace('\\', "");
    match (values.get_mut(&key), rest.strip_prefix('.')) {
        (None, _) => true,
        (Some(Value::Object(inner)), Some(rest)) => make_room(inner, rest, is_optional),
        _ => !rest.starts_with('[') && !is_optional && values.remove(&key).is_some(),
    }
}

fn post_renderers(draft: &mut Draft, spec: &mut Fields) -> Result {
    for mut renderer in spec.take_each("postRenderers")? {
        let text = |patch: &Value| yaml::to_yaml(patch);
        let mut patches: Vec<Patch> = Vec::new();
        for patch in renderer.take_or_default::<Vec<Value>>("kustomize.patchesStrategicMerge")? {
            patches.push(Patch { patch: text(&patch), ..Patch::default() });
        }
        patches.extend(renderer.take_or_default::<Vec<Patch>>("kustomize.patches")?);
        for mut patch in renderer.take_each("kustomize.patchesJson6902")? {
            let operations = text(&patch.take_or_default("patch")?);
            patches.push(Patch { patch: operations, target: patch.take("target")?, options: None });
            draft.close(patch);
        }
        let images: Vec<Image> = renderer.take_or_default("kustomize.images")?;
        let earlier = &draft.sync.spec.images;
        let sets_image = |patch: &Patch| !earlier.is_empty() && patch.patch.contains("image");
        if patches.iter().any(sets_image) {
            draft.suspend("spec.postRenderers", "patch images after changing them, where a sync changes images last");
        }
        draft.spec().patches.extend(patches);
        draft.spec().images.extend(images);
        draft.close(renderer);
    }
    Ok(())
}

/// `install`, `upgrade` and the other things that Helm can do to a release. A sync has one setting for all of them.
fn actions(draft: &mut Draft, spec: &mut Fields) -> Result {
    let mut both = |field: &str| {
        let mut one = |action: &str| spec.take_or_default::<bool>(&format!("{action}.{field}"));
        Ok::<_, Error>([one("install")?, one("upgrade")?])
    };
    let hooks = both("disableHooks")?;
    draft.helm().skip_hooks = hooks == [true, true];
    draft.helm().skip_schema_validation = both("disableSchemaValidation")?.contains(&true);
    draft.spec().wait = !both("disableWait")?.contains(&true);
    if hooks[0] != hooks[1] {
        draft.suspend("spec.install.disableHooks", "differs from upgrade's; choose with spec.helm.skipHooks");
    }
    let skips = |policy: Option<String>, default: bool| policy.map_or(default, |policy| policy == "Skip");
    let old_skip = spec.take_or_default("install.skipCRDs")?;
    match (skips(spec.take("install.crds")?, old_skip), spec.take::<String>("upgrade.crds")?) {
        (true, upgrade) => draft.helm().skip_crds = skips(upgrade, true),
        (false, Some(policy)) if policy == "CreateReplace" => {}
        (false, _) => draft.note("spec.upgrade.crds", "a sync also upgrades what is in the chart's crds/"),
    }
    for action in ["install", "upgrade"] {
        for field in WITHOUT_BEARING {
            spec.discard(&format!("{action}.{field}"));
        }
        if spec.discard(&format!("{action}.remediation")) {
            draft.note("remediation", "a failed release is tried again, and is not uninstalled or rolled back");
        }
    }
    for field in ["rollback", "uninstall", "maxHistory", "persistentClient", "waitStrategy"] {
        spec.discard(field);
    }
    draft.note_any(
        spec,
        &[
            ("test", "a sync runs no test hooks"),
            ("upgrade.force", "annotate an object with kusync.dev/recreate"),
            ("postRenderStrategy", "patches also act on hooks"),
        ],
    );
    draft.suspend_for_any(spec, &[("upgrade.preserveValues", "write out what `helm get values` shows")]);
    Ok(())
}
