//! Defaults that a commit makes stale.
//!
//! The API server derives some values from others: `imagePullPolicy` from the tag, `policyTypes` from the rules,
//! `serviceAccount` from `serviceAccountName`. Nobody owns them, so an apply leaves them as the earlier manifest had them.

use serde_json::{Map, Value};

use super::{Managers, Stale};
use crate::plan::fields::{Step, is_blank};
use crate::plan::manifest::is_built_in;
use crate::plan::{FieldPath, FieldSet, Ignored};

/// Nothing outside these fields is derived from what is in them. They are what most commits change.
const SELF_CONTAINED: [&str; 9] =
    ["annotations", "args", "command", "data", "env", "envFrom", "replicas", "resources", "volumes"];
/// What a Service is given, and keeps for life.
const ALLOCATED: [&str; 4] = ["clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"];
/// What a Service keeps even if an apply drops it.
const KEPT_BY_A_SERVICE: [&str; 3] = ["clusterIP", "ipFamilies", "ipFamilyPolicy"];

/// The values of a live object that may be defaults of its earlier manifest.
pub struct Defaults<'a> {
    live: &'a Value,
    /// What we or others asked for.
    chosen: FieldSet,
    paths: Vec<FieldPath>,
    /// What nobody seems to own may be ours, under the name that it has in another API version.
    is_renamed: bool,
}

impl<'a> Defaults<'a> {
    /// `None` if applying `body` can make no default stale.
    pub fn at_risk(managers: &Managers<'a>, body: &Value, ignored: &Ignored) -> Option<Self> {
        let live = managers.live;
        let dropped = managers.ours.0.iter().filter(|path| path.get(body).is_none());
        let mut dropped = dropped.filter(|path| path.get(live).is_some());
        let root = FieldPath::default();
        let is_renamed = is_renamed(managers);
        if !is_renamed
            && !dropped.any(|path| !is_inert(path, live))
            && !changes_a_source(managers, &root, body, Some(live))
        {
            return None;
        }
        // An update owns the defaults too. One that shares a field with us deployed the object before we did.
        let is_shared = |path: &FieldPath| !path.is_in_metadata() && managers.ours.0.contains(path);
        let others = managers.others.iter();
        let choosers =
            others.filter(|entry| entry.raw["operation"] == "Apply" || !entry.fields.0.iter().any(is_shared));
        let chosen = choosers.flat_map(|entry| &entry.fields.0).chain(&managers.ours.0).cloned().collect();
        let mut defaults = Self { live, chosen: FieldSet(chosen), paths: Vec::new(), is_renamed };
        defaults.collect(root, body, live);
        if is_service(live) {
            let is_chosen_by_another =
                |path: &FieldPath| managers.others.iter().any(|entry| entry.fields.0.contains(path));
            let dropped = KEPT_BY_A_SERVICE.iter().map(|field| FieldPath::of(&["spec", field]));
            defaults.paths.extend(dropped.filter(|path| {
                managers.ours.0.contains(path) && path.get(body).is_none_or(is_blank) && !is_chosen_by_another(path)
            }));
        }
        defaults.paths.retain(|path| !is_allocated(path, live) && !managers.stays(path) && !ignored.covers(path, live));
        (!defaults.paths.is_empty()).then_some(defaults)
    }

    fn collect(&mut self, path: FieldPath, stated: &Value, live: &Value) {
        match (stated, live, self.chosen.first_step_after(&path).cloned()) {
            (Value::Object(stated), Value::Object(live), _) => {
                for (name, live) in live.iter().filter(|(name, _)| !path.0.is_empty() || is_content(name)) {
                    let path = path.child(Step::Field(name.clone()));
                    match stated.get(name).filter(|stated| !stated.is_null()) {
                        Some(stated) => self.collect(path, stated, live),
                        None if path.0.len() == 1 && self.chosen.has_below(&path) => {
                            self.collect(path, &Value::Object(Map::new()), live);
                        }
                        None if self.chosen.has_at_or_below(&path) => {}
                        None => self.paths.push(path),
                    }
                }
            }
            (Value::Array(items), _, Some(like)) => {
                for item in items {
                    let step = like.for_item(item);
                    if let Some(live) = step.get(live) {
                        self.collect(path.child(step), item, live);
                    }
                }
            }
            // If the list has keys, it would keep its default items beside git's. No built-in list has such defaults.
            (Value::Array(_), _, None) if stated != live && self.is_custom() => self.paths.push(path),
            _ => {}
        }
    }

    fn is_custom(&self) -> bool {
        self.live["apiVersion"]
            .as_str()
            .and_then(|version| version.split_once('/'))
            .is_some_and(|(group, _)| !is_built_in(group))
    }

    /// The manifest that the live object was made from, as far as can be told.
    pub fn earlier_manifest(&self, body: &Value) -> Value {
        let mut earlier = self.chosen.extract(&FieldPath::default(), self.live).unwrap_or_default();
        earlier.as_object_mut().map(|fields| fields.remove("status"));
        for field in ["apiVersion", "kind", "metadata"] {
            earlier[field] = body[field].clone();
        }
        earlier
    }

    /// Keeps the values that an object made afresh from the new manifest does not have. False if none is left.
    pub fn keep_unlike(&mut self, body: &Value, fresh: &Value) -> bool {
        let shape = Managers::of(fresh);
        // An apply replaces a list without keys as a whole.
        let outlasts_apply =
            |path: &FieldPath| path.get(body).is_none_or(is_blank) || shape.everyones().has_below(path);
        self.paths.retain(|path| path.get(fresh) != path.get(self.live) && outlasts_apply(path));
        !self.paths.is_empty()
    }

    /// Those that an object made afresh from the earlier manifest has. The others were allocated or injected.
    pub fn stale(mut self, earlier: &Value, fresh: Value) -> Stale {
        // Nobody is ever recorded for an empty list with keys.
        let is_empty_list = |path: &FieldPath| path.get(self.live).and_then(Value::as_array).is_some_and(Vec::is_empty);
        self.paths.retain(|path| self.is_renamed || is_empty_list(path) || path.get(earlier) == path.get(self.live));
        // Such a Service must be replaced, and the API server crashes on an update with a family more than it has addresses.
        let turns_headless = fresh["spec"]["clusterIP"] == "None" && self.live["spec"]["clusterIP"] != "None";
        let fresh = (is_service(self.live) && !turns_headless).then_some(fresh);
        Stale { defaults: self.paths, fresh, refused: Vec::new() }
    }
}

/// An autoscaler's CPU target is a metric in `v2`, and an apply that changes the version can leave it there.
fn is_renamed(managers: &Managers) -> bool {
    let target = FieldPath::of(&["spec", "targetCPUUtilizationPercentage"]);
    managers.live["apiVersion"] == "autoscaling/v2" && managers.ours.0.contains(&target)
}

/// An update of a Service keeps what it leaves out, so the new default must be spelt out.
fn is_service(object: &Value) -> bool {
    object["apiVersion"] == "v1" && object["kind"] == "Service"
}

fn is_allocated(path: &FieldPath, live: &Value) -> bool {
    let is_headless = path.names() == ["spec", "clusterIP"] && live["spec"]["clusterIP"] == "None";
    is_service(live) && !is_headless && path.names().iter().any(|name| ALLOCATED.contains(name))
}

/// Whether a top-level field says what the object is to be, as opposed to which it is or how it does.
pub fn is_content(field: &str) -> bool {
    !["apiVersion", "kind", "metadata", "status"].contains(&field)
}

/// Whether no default is derived from the field.
fn is_inert(path: &FieldPath, live: &Value) -> bool {
    let names = path.names();
    names.first().is_some_and(|first| !is_content(first))
        || names.iter().any(|name| SELF_CONTAINED.contains(name))
        // Its selector defaults to the labels of its template.
        || (names.contains(&"labels") && live["kind"] != "ReplicationController")
}

/// Whether the manifest changes a value that a default could be derived from.
fn changes_a_source(managers: &Managers, path: &FieldPath, stated: &Value, live: Option<&Value>) -> bool {
    if live == Some(stated) || is_inert(path, managers.live) {
        return false;
    }
    let below = |step: Step, stated| {
        let live = live.and_then(|live| step.get(live));
        changes_a_source(managers, &path.child(step), stated, live)
    };
    match (stated, live) {
        (Value::Object(fields), Some(Value::Object(_))) => {
            fields.iter().any(|(name, value)| below(Step::Field(name.clone()), value))
        }
        (Value::Array(items), Some(Value::Array(live))) => match managers.everyones().first_step_after(path) {
            Some(like) => items.iter().any(|item| below(like.for_item(item), item)),
            None => {
                items.len() != live.len() || items.iter().enumerate().any(|(at, item)| below(Step::Index(at), item))
            }
        },
        (Value::String(new), Some(Value::String(old))) if path.names().last() == Some(&"image") => {
            is_latest(new) != is_latest(old)
        }
        // We have applied it before, and the API server does not store it.
        (_, None) => !(is_blank(stated) && managers.ours.has_at_or_below(path)),
        _ => true,
    }
}

/// Such an image is pulled every time, by default.
fn is_latest(image: &str) -> bool {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, tag)) => tag == "latest",
        None => digest.is_empty(),
    }
}
