//! Makes a sync of each element. Each string of the template is rendered by itself, so no value can add a field.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use template::{Host, Limits, MissingKey, Run, Templates, convert};

use super::elements::{Element, Origin};
use crate::api::{KustomizationSyncSet, KustomizationSyncSpec, Revision, keys};
use crate::plan::{Manifest, shorten};

/// For one element.
const LIMITS: Limits = Limits { steps: 100_000, depth: 20, output: 1 << 20, memory: 8 << 20 };
const ALL_MANIFESTS: usize = 32 << 20;
const MESSAGE_CHARACTERS: usize = 400;
/// What Go prints for nil.
const NO_VALUE: &str = "<no value>";

/// Tells which fields take no string.
static SPEC_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut crd = serde_json::to_value(crate::api::crd()).unwrap_or_default();
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take()
});

/// A sync as its set wants it.
pub struct Child {
    pub element: String,
    pub labels: BTreeMap<String, String>,
    /// Of all that the template gave. The sync carries it, which shows whether it has been written.
    pub digest: String,
    /// The commit that a rollout has pinned it to.
    pub pin: Option<Revision>,
    pub manifest: Arc<Manifest>,
}

/// An element of which no sync could be made.
pub struct Unmade {
    pub element: String,
    /// The name and the labels, if they could be rendered.
    pub identity: Option<Identity>,
    pub message: String,
}

#[derive(Clone, Deserialize)]
pub struct Identity {
    pub name: String,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Generated {
    /// Sorted by name.
    pub children: Vec<Child>,
    pub unmade: Vec<Unmade>,
}

impl Child {
    pub fn name(&self) -> &str {
        &self.manifest.stated.name
    }
}

/// It offers nothing that is random or depends on the time, so the same elements always give the same syncs.
struct Plain;

impl Host for Plain {}

/// `revision` is that of the set's source. The error is a fault of the set, which no element could get past.
pub fn generate(
    set: &KustomizationSyncSet,
    elements: &[Element],
    revision: Option<&Revision>,
) -> Result<Generated, String> {
    let mut maker = Maker {
        set,
        pin: revision.filter(|_| !set.spec.steps().is_empty()),
        templates: Templates::new(&[]),
        metadata: json!(set.spec.template.metadata),
        spec: json!(set.spec.template.spec),
    };
    parse(&mut maker.templates, "template.metadata", &maker.metadata)?;
    parse(&mut maker.templates, "template.spec", &maker.spec)?;
    let (mut generated, mut size) = (Generated::default(), 0);
    for element in elements {
        let mut identity = None;
        match maker.make(element, &mut identity) {
            Ok(child) => {
                size += child.manifest.json().len();
                generated.children.push(child);
            }
            Err(message) => {
                let message = shorten(&message, MESSAGE_CHARACTERS);
                generated.unmade.push(Unmade { element: element.key(), identity, message });
            }
        }
        if size > ALL_MANIFESTS {
            return Err("the syncs take more than 32 MiB together; shorten the template, or split the set".into());
        }
    }
    generated.children.sort_by(|one, other| one.name().cmp(other.name()));
    refuse_namesakes(&mut generated);
    Ok(generated)
}

fn refuse_namesakes(generated: &mut Generated) {
    let mut uses: HashMap<String, usize> = HashMap::new();
    let unmade = generated.unmade.iter().filter_map(|unmade| Some(unmade.identity.as_ref()?.name.as_str()));
    for name in generated.children.iter().map(Child::name).chain(unmade) {
        *uses.entry(name.into()).or_default() += 1;
    }
    for child in generated.children.extract_if(.., |child| uses[child.name()] > 1) {
        let name = child.name().to_owned();
        let message = format!("another element is named {name} too; make template.metadata.name tell them apart");
        let identity = Some(Identity { name, labels: child.labels });
        generated.unmade.push(Unmade { element: child.element, identity, message });
    }
}

/// Each string becomes a template that is named after its field.
fn parse(templates: &mut Templates, field: &str, value: &Value) -> Result<(), String> {
    match value {
        Value::String(text) if text.contains("{{") => {
            templates.parse(field, text.as_bytes()).map_err(|error| error.to_string())
        }
        Value::Array(items) => {
            items.iter().enumerate().try_for_each(|(at, item)| parse(templates, &format!("{field}[{at}]"), item))
        }
        Value::Object(fields) => fields.iter().try_for_each(|(key, it)| parse(templates, &below(field, key), it)),
        _ => Ok(()),
    }
}

fn below(field: &str, key: &str) -> String {
    if key.contains(['.', '[']) { format!("{field}[{key:?}]") } else { format!("{field}.{key}") }
}

struct Maker<'a> {
    set: &'a KustomizationSyncSet,
    pin: Option<&'a Revision>,
    templates: Templates,
    metadata: Value,
    spec: Value,
}

impl Maker<'_> {
    /// `identity` is set as soon as it is known.
    fn make(&self, element: &Element, identity: &mut Option<Identity>) -> Result<Child, String> {
        let values = element.values()?;
        let run = Run::new(&self.templates, &Plain, LIMITS, MissingKey::Error);
        let mut filling = Filling { run, dot: convert::from_json(&values, true), values: &values };
        let text = json!({"type": "string"});
        let texts = json!({"additionalProperties": text});
        let schema = json!({"properties": {"name": text, "labels": texts, "annotations": texts}});
        let mut metadata = filling.fill("template.metadata", &self.metadata, &schema)?;
        let known = Identity::deserialize(&metadata).map_err(|error| error.to_string())?;
        check_name(&known.name)?;
        let labels = identity.insert(known).labels.clone();
        let mut spec = filling.fill("template.spec", &self.spec, &SPEC_SCHEMA)?;
        let pin = self.complete(&mut spec, element)?;
        KustomizationSyncSpec::deserialize(&spec).map_err(|error| format!("template.spec: {error}"))?;
        for part in &element.0 {
            if let Origin::PullRequest { number, .. } = part.origin {
                metadata["labels"][keys::PULL_REQUEST] = number.to_string().into();
            }
        }
        let digest = hex::encode(&Sha256::digest(format!("{metadata}{spec}"))[..8]);
        metadata["annotations"][keys::ELEMENT] = element.key().into();
        metadata["annotations"][keys::ELEMENT_DIGEST] = digest.as_str().into();
        let object = json!({"apiVersion": "kusync.dev/v1alpha1", "kind": "KustomizationSync", "metadata": metadata, "spec": spec});
        let manifest = Arc::new(Manifest::new(object, self.set.metadata.namespace.as_deref().unwrap_or(""))?);
        Ok(Child { element: element.key(), labels, digest, pin, manifest })
    }

    /// Adds what a sync takes from its set and its element. Gives the commit that it is pinned to.
    fn complete(&self, spec: &mut Value, element: &Element) -> Result<Option<Revision>, String> {
        let (set, Some(fields)) = (&self.set.spec, spec.as_object_mut()) else { return Ok(None) };
        // To state that a sync is not suspended would undo a pause.
        fields.retain(|key, value| !value.is_null() && (key != "suspend" || *value != false));
        fields.entry("serviceAccountName").or_insert(json!(set.service_account_name));
        if let Some(interval) = set.interval {
            fields.entry("interval").or_insert(json!(interval));
        }
        let mut pull_commit = None;
        for part in &element.0 {
            match &part.origin {
                Origin::Cluster(name) => _ = fields.entry("cluster").or_insert(json!({"secretRef": {"name": name}})),
                Origin::PullRequest { commit, .. } => pull_commit = commit.as_ref(),
                Origin::Plain => {}
            }
        }
        fields.retain(|key, value| key != "cluster" || *value != json!({}));
        let stated = fields.get("source").cloned().unwrap_or(json!({}));
        let stated = stated.as_object().ok_or("template.spec.source must be a map")?;
        let Some(ours) = set.source.as_ref().filter(|ours| stated.get("url").is_none_or(|url| *url == ours.url)) else {
            return Ok(None);
        };
        let mut source = json!(ours);
        stated.iter().for_each(|(key, value)| source[key] = value.clone());
        let follows_set = stated.get("ref").is_none_or(|stated| *stated == json!(ours.reference));
        let pin = self.pin.filter(|_| follows_set && pull_commit.is_none());
        match (pull_commit.filter(|_| !stated.contains_key("ref")), pin) {
            (Some(commit), _) => source["ref"] = json!({"commit": commit}),
            (None, Some(pin)) if ours.url.starts_with("oci") => source["ref"] = json!({"digest": pin.digest()}),
            (None, Some(pin)) => source["ref"] = json!({"commit": pin.id()}),
            (None, None) => {}
        }
        fields.insert("source".into(), source);
        Ok(pin.cloned())
    }
}

fn check_name(name: &str) -> Result<(), String> {
    let is_label = |part: &str| {
        !part.is_empty()
            && part.trim_matches('-') == part
            && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    if name.len() <= 63 && name.split('.').all(is_label) {
        return Ok(());
    }
    Err(format!(
        "{name:?} is no name for a sync, which has up to 63 lower-case letters, digits, dashes and dots; \
         use lower, replace or trunc in template.metadata.name"
    ))
}

/// The template with the values of one element.
struct Filling<'a> {
    run: Run<'a>,
    dot: template::Value,
    values: &'a Value,
}

impl Filling<'_> {
    fn fill(&mut self, field: &str, value: &Value, schema: &Value) -> Result<Value, String> {
        match value {
            Value::String(text) if text.contains("{{") => self.render(field, text, schema["type"].as_str()),
            Value::Array(items) => {
                let items = items.iter().enumerate();
                items.map(|(at, item)| self.fill(&format!("{field}[{at}]"), item, &schema["items"])).collect()
            }
            Value::Object(fields) => {
                let fill = |(key, value): (&String, &Value)| {
                    let schema = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
                    Ok((key.clone(), self.fill(&below(field, key), value, schema)?))
                };
                fields.iter().map(fill).collect::<Result<_, String>>().map(Value::Object)
            }
            other => Ok(other.clone()),
        }
    }

    fn render(&mut self, field: &str, text: &str, wanted: Option<&str>) -> Result<Value, String> {
        if let Some(value) = self.named_by(text).filter(|it| wanted != Some("string") && !it.is_string()) {
            return Ok(value.clone());
        }
        let output = self.run.render(field, &self.dot).map_err(|error| error.to_string())?;
        let output = String::from_utf8(output).map_err(|_| format!("{field} gives text that is not UTF-8"))?;
        let unfit = |kind| format!("{field} must give {kind}, but gives {output:?}");
        match wanted {
            _ if output.contains(NO_VALUE) => Err(format!("{field} uses a value that is not set; give it a default")),
            Some("boolean") => output.trim().parse().map(Value::Bool).map_err(|_| unfit("true or false")),
            Some("integer") => output.trim().parse::<i64>().map(Value::from).map_err(|_| unfit("a whole number")),
            _ => Ok(output.into()),
        }
    }

    /// The value itself, if the text is nothing but `{{ .some.key }}`.
    fn named_by(&self, text: &str) -> Option<&Value> {
        let path = text.strip_prefix("{{")?.strip_suffix("}}")?.trim().strip_prefix('.')?;
        path.split('.').try_fold(self.values, |value, key| value.get(key)).filter(|value| !value.is_null())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::set::{Part, product};

    /// `more` is merged into the spec of a set whose syncs are named `.name`.
    fn made(more: Value, parts: Vec<Part>) -> Result<Generated, String> {
        let mut spec = json!({
            "source": {"url": "https://example.com/apps.git", "secretRef": {"name": "git"}},
            "generators": [],
            "template": {"metadata": {"name": "{{ .name }}"}},
        });
        json_patch::merge(&mut spec, &more);
        let set = KustomizationSyncSet::new("apps", serde_json::from_value(spec).unwrap());
        generate(&set, &product(&[parts]).unwrap(), Some(&"main@sha1:abc".into()))
    }

    fn part(values: Value) -> Part {
        Part::new(values["name"].to_string(), values, Origin::Plain)
    }

    fn spec_of(more: Value, part: Part) -> Value {
        made(more, vec![part]).unwrap().children[0].manifest.object()["spec"].take()
    }

    #[test]
    fn a_value_stays_one_string_whatever_it_holds() {
        let branch = "x\"\nprune: false\n{{ .name }}";
        let template = json!({"template": {"spec": {"path": "a/{{ .branch }}"}}});
        let spec = spec_of(template, part(json!({"name": "web", "branch": branch})));
        assert_eq!((&spec["path"], &spec["prune"]), (&json!(format!("a/{branch}")), &Value::Null));
    }

    #[test]
    fn a_field_gets_the_type_that_it_needs() {
        let template = json!({
            "prune": "{{ eq .name \"web\" }}",
            "path": "{{ .count }}",
            "replicas": [{"name": "web", "count": "{{ add .count 1 }}"}],
            "helm": {"values": {"on": "{{ .on }}", "text": "{{ .count | toString }}"}},
        });
        let spec =
            spec_of(json!({"template": {"spec": template}}), part(json!({"name": "web", "count": 2, "on": false})));
        assert_eq!(
            [&spec["prune"], &spec["path"], &spec["replicas"][0]["count"]],
            [&json!(true), &json!("2"), &json!(3)]
        );
        assert_eq!(spec["helm"]["values"], json!({"on": false, "text": "2"}));
    }

    #[test]
    fn a_missing_key_a_bad_name_and_a_name_used_twice_fail_only_their_elements() {
        let parts = [("a", "x"), ("Bad", "x"), ("twin", "x"), ("twin", "y")];
        let mut parts = parts.map(|(name, path)| part(json!({"name": name, "path": path}))).to_vec();
        parts.extend([part(json!({"name": "lacking"})), part(json!({"name": "nil", "path": null}))]);
        let generated = made(json!({"template": {"spec": {"path": "{{ .path }}"}}}), parts).unwrap();
        assert_eq!(generated.children.iter().map(Child::name).collect::<Vec<_>>(), ["a"]);
        assert_eq!(generated.unmade.len(), 5);
        assert!(generated.unmade[1].message.contains("template.spec.path"), "{}", generated.unmade[1].message);
        assert!(made(json!({"template": {"spec": {"path": "{{ .path"}}}), Vec::new()).is_err());
    }

    #[test]
    fn only_steps_and_pull_requests_pin_a_sync_and_another_url_gets_no_credentials() {
        let web = || part(json!({"name": "web"}));
        assert_eq!(spec_of(json!({}), web())["source"]["ref"], Value::Null);
        let source = spec_of(json!({"rollout": {"steps": [{}]}}), web())["source"].take();
        assert_eq!((&source["ref"], &source["secretRef"]["name"]), (&json!({"commit": "abc"}), &json!("git")));
        let pull = Part { origin: Origin::PullRequest { number: 7, commit: Some("def".into()) }, ..web() };
        assert_eq!(spec_of(json!({}), pull)["source"]["ref"], json!({"commit": "def"}));
        let other = json!({"url": "https://example.org/other.git"});
        assert_eq!(spec_of(json!({"template": {"spec": {"source": other}}}), web())["source"], other);
    }
}
