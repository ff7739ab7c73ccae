//! `${VAR}` in built objects. As in Flux, each object is printed as YAML, expanded as text and read again, so a value
//! can be a number, a boolean or a flow collection as well as a string.

mod expand;
mod glob;
mod variables;

use serde_json::Value;

pub use self::expand::Expander;
use self::expand::Fault;
pub use self::variables::Variables;
use super::redact::Secrets;
use kustomize::Object;

/// Labels or annotations that, with the value `disabled`, leave an object as it is.
const OPT_OUTS: [&str; 2] = ["kusync.dev/substitute", "kustomize.toolkit.fluxcd.io/substitute"];
const KEEP: &str = "write $${ for a literal ${, or annotate the object with kusync.dev/substitute: disabled";

/// Whether `object`, whose JSON is `json`, has anything to expand.
pub fn applies(object: &Object, json: &str) -> bool {
    let marks = ["labels", "annotations"].into_iter().filter_map(|marks| object.node().get("metadata")?.get(marks));
    let mut opt_outs = marks.flat_map(|marks| OPT_OUTS.into_iter().filter_map(|key| marks.get(key)));
    (json.contains("${") || json.contains("$$")) && !opt_outs.any(|value| value.text() == "disabled")
}

/// Expands the YAML of one object. It stays one object, whatever the values hold.
pub fn substitute(yaml: &str, expander: &mut Expander, secrets: &mut Secrets) -> Result<Value, String> {
    let expanded = expander.expand(yaml).map_err(|fault| explain(&fault, secrets))?;
    expander.derived.drain(..).for_each(|value| secrets.add(value.as_bytes()));
    // The parser's own message could quote a value.
    let object = yaml::parse(expanded.as_bytes()).ok().and_then(|documents| match documents.as_slice() {
        [document] => document.to_old_json().ok(),
        _ => None,
    });
    let object = object.ok_or("it is not valid YAML after substitution; put quotes into the value of a variable that holds YAML syntax, such as `: `")?;
    match ["/kind", "/metadata/name"]
        .into_iter()
        .find(|field| object.pointer(field).and_then(Value::as_str).is_none_or(str::is_empty))
    {
        Some(field) => Err(format!("its {} is empty or not a string after substitution", field[1..].replace('/', "."))),
        None => Ok(object),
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
