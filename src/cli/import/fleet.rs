//! What a set has beyond its template. The template is converted like any sync, with a placeholder for each template
//! action, so that it parses and passes checks as plain text does.

use serde_json::{Value, json};

use crate::api::{Generator, SetRollout, Source};

const MARK: &str = "zzvariable";

/// A template action, and what is known of its result.
#[derive(Clone, Default)]
pub struct Action {
    /// With its braces.
    pub text: String,
    /// All that it can give, if a list says so.
    pub values: Option<Vec<String>>,
    /// It gives a name or a path.
    pub is_text: bool,
}

/// The actions that placeholders stand for.
#[derive(Default)]
pub struct Variables(Vec<Action>);

impl Variables {
    pub fn placeholder(&mut self, action: Action) -> String {
        self.0.push(action);
        Self::name(self.0.len() - 1)
    }

    fn name(index: usize) -> String {
        format!("{MARK}{index}z")
    }

    pub fn are_in(text: &str) -> bool {
        text.contains(MARK)
    }

    pub fn open(text: &str) -> bool {
        text.starts_with(MARK)
    }

    /// The action that is all of `text`.
    pub fn whole(&self, text: &str) -> Option<&Action> {
        self.0.get(text.strip_prefix(MARK)?.strip_suffix('z')?.parse::<usize>().ok()?)
    }

    /// `text` with its actions back in.
    pub fn restore(&self, text: &str) -> String {
        let restore = |text: String, (index, action): (usize, &Action)| text.replace(&Self::name(index), &action.text);
        if Self::are_in(text) { self.0.iter().enumerate().fold(text.into(), restore) } else { text.into() }
    }
}

pub struct Fleet {
    /// The set's own.
    pub metadata: Value,
    pub source: Option<Source>,
    pub generators: Vec<Generator>,
    pub rollout: Option<SetRollout>,
    pub prune: bool,
    pub variables: Variables,
}

impl Fleet {
    /// The set whose template is `sync`.
    pub fn manifest(&self, mut sync: Value) -> Value {
        // What a template leaves out comes from the set or from the element, so each of Argo CD's defaults is stated.
        let has_pull_requests = self.generators.iter().any(|generator| generator.pull_requests.is_some());
        let stated = &mut sync["spec"];
        if self.source.is_some() && !has_pull_requests && stated["source"] == json!(self.source) {
            stated.as_object_mut().map(|spec| spec.remove("source"));
        } else if self.source.is_some() && stated["source"].is_object() && stated["source"]["ref"].is_null() {
            stated["source"]["ref"] = json!({});
        }
        if self.generators.iter().any(|generator| generator.clusters.is_some()) && stated["cluster"].is_null() {
            stated["cluster"] = json!({});
        }
        sync["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
        let mut template = json!({"metadata": sync["metadata"], "spec": sync["spec"]});
        for_each_string(&mut template, &mut |text| *text = self.variables.restore(text));
        let mut spec = json!({
            "source": self.source,
            "prune": self.prune,
            "generators": self.generators,
            "template": template,
            "rollout": self.rollout,
        });
        if let Some(fields) = spec.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        json!({"apiVersion": sync["apiVersion"], "kind": "KustomizationSyncSet", "metadata": self.metadata, "spec": spec})
    }
}

pub fn for_each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_string(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| for_each_string(field, visit)),
        _ => {}
    }
}
