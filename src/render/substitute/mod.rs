//! `${VAR}` in built objects. Each string is expanded by itself, so no value reaches beyond its field.

mod expand;
mod fields;
mod typing;
mod variables;

use serde_json::{Map, Value};

use self::expand::{Expander, Fault};
use self::fields::{Step, Takes};
use self::typing::Site;
pub use self::variables::Variables;
use super::redact::Secrets;
use kustomize::{Object, Quoting};
use yaml::Node;

/// Labels or annotations that, with the value `disabled`, leave an object as it is.
const OPT_OUTS: [&str; 2] = ["kusync.dev/substitute", "kustomize.toolkit.fluxcd.io/substitute"];
const KEEP: &str = "write $${ for a literal ${, or annotate the object with kusync.dev/substitute: disabled";

/// Whether `object`, whose JSON is `json`, has anything to expand.
pub fn applies(object: &Object, json: &str) -> bool {
    let marks = ["labels", "annotations"].into_iter().filter_map(|marks| object.node().get("metadata")?.get(marks));
    let mut opt_outs = marks.flat_map(|marks| OPT_OUTS.into_iter().filter_map(|key| marks.get(key)));
    has_expression(json) && !opt_outs.any(|value| value.text() == "disabled")
}

fn has_expression(text: &str) -> bool {
    text.contains("${") || text.contains("$$")
}

/// Substitutes in the objects of one render.
pub struct Substitution<'v> {
    variables: &'v Variables,
    expander: Expander<'v>,
    for_flux: bool,
}

impl<'v> Substitution<'v> {
    /// `for_flux` says that the manifests were written for Flux.
    pub fn new(variables: &'v Variables, for_flux: bool) -> Self {
        Self { variables, expander: Expander::new(variables), for_flux }
    }

    /// Expands `json`, which is that of `object`.
    pub fn apply(&mut self, object: &Object, mut json: Value, secrets: &mut Secrets) -> Result<Value, String> {
        self.expander.start_object();
        let built_in = fields::is_built_in(object.api_version());
        Walk { substitution: self, object, built_in, secrets, path: Vec::new() }.node(object.node(), &mut json)?;
        let is_unset = |field: &&str| json.pointer(field).and_then(Value::as_str).is_none_or(str::is_empty);
        match ["/kind", "/metadata/name"].into_iter().find(is_unset) {
            Some(field) => {
                Err(format!("its {} is empty or not a string after substitution", field[1..].replace('/', ".")))
            }
            None => Ok(json),
        }
    }
}

/// Goes through an object's tree, which knows how each string was written, and changes its JSON.
struct Walk<'a, 'v> {
    substitution: &'a mut Substitution<'v>,
    object: &'a Object,
    built_in: bool,
    secrets: &'a mut Secrets,
    path: Vec<Step<'a>>,
}

impl<'a> Walk<'a, '_> {
    fn node(&mut self, node: &'a Node, json: &mut Value) -> Result<(), String> {
        match (node, &mut *json) {
            (Node::Map(map), Value::Object(fields)) => {
                for (key, value) in &map.entries {
                    if let Some(field) = fields.get_mut(key.text.as_str()) {
                        self.child(Step::Key(&key.text), value, field)?;
                    }
                }
                self.keys(fields)?;
            }
            (Node::List(list), Value::Array(items)) => {
                list.items.iter().zip(items).try_for_each(|(node, item)| self.child(Step::Item, node, item))?;
            }
            (Node::Scalar(scalar), Value::String(template)) if has_expression(template) => {
                let takes = fields::takes(&self.path, self.built_in);
                *json = self.expand(template, takes, self.object.quoting(scalar))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn child(&mut self, step: Step<'a>, node: &'a Node, json: &mut Value) -> Result<(), String> {
        self.path.push(step);
        self.node(node, json)?;
        self.path.pop();
        Ok(())
    }

    fn keys(&mut self, fields: &mut Map<String, Value>) -> Result<(), String> {
        let templates: Vec<String> = fields.keys().filter(|key| has_expression(key)).cloned().collect();
        let taken: Vec<_> = templates.iter().filter_map(|template| fields.remove_entry(template)).collect();
        for (template, value) in taken {
            let key = self.expand(&template, Takes::Word, Quoting::Plain)?;
            if key.as_str().is_none_or(|key| fields.insert(key.into(), value).is_some()) {
                return Err(format!("the key {template} is empty, or equals another key, after substitution"));
            }
        }
        Ok(())
    }

    fn expand(&mut self, template: &str, takes: Takes, quoting: Quoting) -> Result<Value, String> {
        let Substitution { variables, expander, for_flux } = &mut *self.substitution;
        let is_item = self.path.last() == Some(&Step::Item);
        let site = Site { template, takes, quoting, is_item, for_flux: *for_flux };
        let text = expander.expand(template, site.trims_values()).map_err(|fault| explain(&fault, self.secrets))?;
        let is_secret = !expander.derived.is_empty();
        expander.derived.drain(..).for_each(|value| self.secrets.add(value.as_bytes()));
        let value = site.value(text.clone(), variables);
        // Without its quotes, a secret is another text.
        if let Some(unquoted) = value.as_str().filter(|unquoted| is_secret && *unquoted != text) {
            self.secrets.add(unquoted.as_bytes());
        }
        Ok(value)
    }
}

fn explain(fault: &Fault, secrets: &Secrets) -> String {
    match *fault {
        Fault::Unset(text) | Fault::Malformed(text) | Fault::BadRange(text) if secrets.overlap(text) => {
            format!("a decrypted value holds a ${{ that cannot be expanded; {KEEP}")
        }
        Fault::Unset(head) => {
            let name = head.trim_start_matches(['$', '{', '#']);
            format!(
                "variable {name} is not set; set it in spec.substitute, give a default as in ${{{name}:=value}}, {KEEP}"
            )
        }
        Fault::Malformed(text) => format!("the expression that starts with `{}` is malformed; {KEEP}", text.trim_end()),
        Fault::BadRange(head) => format!("the range of `{head}:…}}` has a negative length or cuts a character in two"),
        Fault::TooDeep => "its ${…} expressions are nested too deeply".into(),
        Fault::TooLarge => format!(
            "substitution is limited to {} MiB for an object and {} MiB for a sync",
            expand::OBJECT_BUDGET >> 20,
            expand::RENDER_BUDGET >> 20
        ),
    }
}
