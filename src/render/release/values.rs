//! A release's values: from files, from ConfigMaps and Secrets, and from the spec.

use std::io;
use std::path::Path;

use helm::{Chart, SetAs, Values};
use kustomize::{Files, Host, Role};
use serde_json::Value;

use crate::api::{Helm, ValuesSource, VariableKind};
use crate::render::error::{Error, ErrorKind};
use crate::render::host::BuildHost;
use crate::render::redact::Secrets;
use crate::source::{Credentials, Signers};

/// The contents of the Secrets and ConfigMaps that `spec.helm` refers to.
#[derive(Clone, Default, PartialEq)]
pub struct ChartInputs {
    pub credentials: Credentials,
    pub signers: Option<Signers>,
    /// One for each entry of `valuesFrom`. `None` is an optional one that does not exist.
    pub values: Vec<Option<Vec<u8>>>,
}

impl std::fmt::Debug for ChartInputs {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("ChartInputs").finish_non_exhaustive()
    }
}

/// `dir` is the sync's path in `files`.
pub fn gather(
    spec: &Helm,
    inputs: &ChartInputs,
    chart: &Chart,
    (files, dir): (&dyn Files, &Path),
    host: &BuildHost,
) -> Result<Values, Error> {
    let mut values = Values::default();
    for name in &spec.values_files {
        let fail = |kind, why: &dyn std::fmt::Display| Error::new(kind, format!("helm.valuesFiles: {name}: {why}"));
        let path = kustomize::clean(&dir.join(name));
        let bytes = match files.resolve(&path).and_then(|entry| kustomize::read_file(files, &entry.path)) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(fail(ErrorKind::Build, &error)),
            Err(_) => match chart.file(name.trim_start_matches("./")) {
                Some(bytes) => bytes.to_vec(),
                None if spec.ignore_missing_values_files => continue,
                None => return Err(fail(ErrorKind::Build, &"there is no such file in spec.path or in the chart")),
            },
        };
        let plain = host.open(Role::GeneratorFile("values.yaml"), &path, bytes);
        values.add_yaml(name, &plain.map_err(|error| fail(ErrorKind::Decryption, &error))?)?;
    }
    for (source, bytes) in spec.values_from.iter().zip(&inputs.values) {
        let Some(bytes) = bytes else { continue };
        let about =
            |error: helm::Error| error.about(format_args!("helm.valuesFrom: {:?} {}", source.kind, source.name));
        if source.kind == VariableKind::Secret {
            let mut alone = Values::default();
            add(&mut alone, source, bytes).map_err(about)?;
            alone.as_json().values().for_each(|value| conceal(value, &mut host.secrets.borrow_mut()));
        }
        add(&mut values, source, bytes).map_err(about)?;
    }
    values.add_json(spec.values.clone());
    Ok(values)
}

fn add(values: &mut Values, source: &ValuesSource, bytes: &[u8]) -> helm::Result<()> {
    let Some(path) = &source.target_path else { return values.add_yaml(source.key(), bytes) };
    let text = str::from_utf8(bytes).map_err(|_| helm::Error::Values(format!("{} is not text", source.key())))?;
    let quoted = ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    // As in Flux it is read like `--set`, but a comma or a backslash in a password does not cut it short.
    let is_list = text.starts_with('{') && text.ends_with('}') && !text.contains('"');
    let is_one_value = !text.starts_with('{') && !text.replace("\\,", "").contains([',', '\\']);
    if !source.literal && quoted.is_none() && (is_list || is_one_value) {
        return values.set(&format!("{path}={text}"), SetAs::Typed);
    }
    let text = quoted.filter(|_| !source.literal).unwrap_or(text);
    let escaped = text.replace('\\', "\\\\").replace(',', "\\,").replace('{', "\\{");
    values.set(&format!("{path}={escaped}"), SetAs::Text)
}

fn conceal(value: &Value, secrets: &mut Secrets) {
    match value {
        Value::String(text) => secrets.add(text.as_bytes()),
        // A whole number from YAML is a float, which prints without its `.0`.
        Value::Number(number) => secrets.add(number.to_string().trim_end_matches(".0").as_bytes()),
        Value::Array(items) => items.iter().for_each(|item| conceal(item, secrets)),
        Value::Object(fields) => fields.values().for_each(|field| conceal(field, secrets)),
        Value::Null | Value::Bool(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at_target(text: &str, literal: bool) -> Value {
        let source = json!({"kind": "Secret", "name": "db", "targetPath": "a.b", "literal": literal});
        let mut values = Values::default();
        add(&mut values, &serde_json::from_value(source).unwrap(), text.as_bytes()).unwrap();
        values.as_json()["a"]["b"].clone()
    }

    #[test]
    fn a_value_for_a_target_path_is_typed_but_never_cut_short() {
        assert_eq!(at_target("3", false), 3);
        assert_eq!(at_target("{x,y}", false), json!(["x", "y"]));
        assert_eq!([at_target("'3'", false), at_target("3", true)], ["3", "3"]);
        for text in ["a,b=c", "back\\slash", "{\"json\": 1}", "{open", "two\nlines"] {
            assert_eq!(at_target(text, false), text);
        }
    }
}
