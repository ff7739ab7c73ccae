//! Draws two valid manifests of one object.

use fastrand::Rng;
use serde_json::{Value, json};

use super::kinds::{self, Choice, Kind};
use crate::manifests::Manifest;
use crate::support::Api;

pub struct Pair {
    pub seed: u64,
    pub before: Value,
    pub after: Value,
    /// What the API server makes of `after` as a new object.
    pub fresh: Value,
}

impl Pair {
    /// `empty` is a namespace in which the API server is asked whether a manifest is valid.
    pub fn draw(seed: u64, empty: &Api) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let kind = rng.choice(kinds::all()).unwrap();
        let name = format!("seed-{seed}");
        let mut valid = |like: Option<&[Option<usize>]>| loop {
            let picks = pick(rng, &kind, like);
            let manifest = manifest(rng, &kind, &picks, &name);
            let url = format!("{}?dryRun=All&fieldValidation=Strict", path(empty, &manifest, false));
            match empty.request("POST", &url, "application/json", &as_kubectl_reads(&manifest)) {
                Ok(fresh) => return (picks, manifest, fresh),
                Err(refusal) => assert!(matches!(refusal.code, 400 | 422), "{manifest}: {refusal:?}"),
            }
        };
        let (picks, before, _) = valid(None);
        let (_, after, fresh) = valid(Some(&picks));
        Self { seed, before, after, fresh }
    }

    pub fn report(&self, fault: &str) -> String {
        format!("seed {}: {fault}\n  from {}\n  to   {}", self.seed, self.before, self.after)
    }
}

/// One option of each choice, or none. With `like`, a few choices are made anew and the others stay.
fn pick(rng: &mut Rng, kind: &Kind, like: Option<&[Option<usize>]>) -> Vec<Option<usize>> {
    let changed: Vec<_> = (0..rng.usize(1..=4)).map(|_| rng.usize(..kind.choices.len())).collect();
    let one = |(index, choice): (usize, &Choice)| match like {
        Some(like) if !changed.contains(&index) => like[index],
        Some(_) => (rng.u8(..4) > 0).then(|| rng.usize(..choice.options.len())),
        None => rng.bool().then(|| rng.usize(..choice.options.len())),
    };
    kind.choices.iter().enumerate().map(one).collect()
}

fn manifest(rng: &mut Rng, kind: &Kind, picks: &[Option<usize>], name: &str) -> Value {
    let mut manifest = kind.base.clone();
    for (choice, pick) in kind.choices.iter().zip(picks) {
        if let (Some(place), Some(pick)) = (manifest.pointer_mut(&choice.at), pick) {
            json_patch::merge(place, &choice.options[*pick]);
        }
    }
    for _ in 0..rng.usize(..3) {
        blank_a_field(rng, &mut manifest);
    }
    // A Job that runs is not replaced until it ends.
    let suspended = if manifest["kind"] == "Job" { json!({"spec": {"suspend": true}}) } else { json!({}) };
    manifest.with(suspended).with(json!({"metadata": {"name": name}})).recreatable()
}

/// Drops, nulls or empties some field.
fn blank_a_field(rng: &mut Rng, manifest: &mut Value) {
    let mut fields = Vec::new();
    list_fields(manifest, "", &mut fields);
    fields.retain(|(parent, name)| !parent.is_empty() || !["apiVersion", "kind", "metadata"].contains(&name.as_str()));
    // The build writes a null annotation as text.
    fields.retain(|(parent, _)| parent != "/metadata/annotations");
    let Some((parent, name)) = rng.choice(fields) else { return };
    let parent = manifest.pointer_mut(&parent).unwrap().as_object_mut().unwrap();
    match (rng.u8(..3), &parent[&name]) {
        (0, _) => parent.remove(&name),
        (1, Value::Object(_)) => parent.insert(name, json!({})),
        (1, Value::Array(_)) => parent.insert(name, json!([])),
        (1, Value::String(_)) => parent.insert(name, json!("")),
        _ => parent.insert(name, Value::Null),
    };
}

/// Each field as the pointer to its parent, and its name.
fn list_fields(value: &Value, at: &str, fields: &mut Vec<(String, String)>) {
    for (name, value) in value.as_object().into_iter().flatten() {
        fields.push((at.into(), name.clone()));
        list_fields(value, &format!("{at}/{name}"), fields);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list_fields(item, &format!("{at}/{index}"), fields);
    }
}

/// A null in a built-in kind is an absent field, and so is a reference without a name. Of two variables the last
/// counts, unless it reads the first.
pub fn as_kubectl_reads(manifest: &Value) -> Value {
    fn read(value: &mut Value) {
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
            if let Some(Value::Array(env)) = fields.get_mut("env")
                && let [first, .., last] = env.as_slice()
                && first["name"] == last["name"]
                && !last.to_string().contains("$(")
            {
                env.remove(0);
            }
            fields.values_mut().for_each(read);
            for (_, list) in fields.iter_mut().filter(|(name, _)| ["imagePullSecrets", "secrets"].contains(&&***name)) {
                list.as_array_mut().unwrap().retain(|item| item["name"].as_str().is_some_and(|name| !name.is_empty()));
            }
        }
        value.as_array_mut().into_iter().flatten().for_each(read);
    }
    let mut manifest = manifest.clone();
    let keeps_nulls = manifest["kind"] == "Gadget" || manifest["kind"] == "ConfigMap" || manifest["kind"] == "Secret";
    read(if keeps_nulls { &mut manifest["metadata"] } else { &mut manifest });
    manifest
}

/// The URL of the object, or of its collection, in the manifest's API version.
pub fn path(api: &Api, manifest: &Value, named: bool) -> String {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let version = text(&manifest["apiVersion"]);
    let name = if named { text(&manifest["metadata"]["name"]) } else { String::new() };
    let preferred = api.path(&text(&manifest["kind"]), &name);
    let root = if version.contains('/') { "apis" } else { "api" };
    format!("/{root}/{version}/namespaces/{}", preferred.split_once("/namespaces/").unwrap().1)
}
