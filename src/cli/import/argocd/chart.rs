//! An Application's `source.helm`.

use helm::{SetAs, Values};
use serde_json::{Map, Value};

use super::source;
use crate::cli::import::draft::{Draft, relative};
use crate::cli::import::fields::Fields;
use crate::cli::{Context, Result};

/// A chart from a chart repository or a registry.
pub fn remote(draft: &mut Draft, source: &mut Fields) -> Result {
    let url: String = source.take_or_default("repoURL")?;
    let helm = draft.helm();
    // Argo CD writes a registry without a scheme.
    helm.repo = Some(if url.contains("://") { url } else { format!("oci://{url}") });
    helm.chart = source.take("chart")?;
    helm.version = source.take::<String>("targetRevision")?.filter(|version| version != "*" && version != "HEAD");
    source.discard("path");
    let why = "Argo CD keeps credentials elsewhere; a private chart needs spec.helm.secretRef";
    draft.note(&source.name("chart"), why);
    Ok(())
}

/// `name` is the Application's, and `others` are the sources that `$name/` can refer to.
pub fn convert(draft: &mut Draft, source: &mut Fields, name: &str, others: &[Value]) -> Result {
    draft.helm().release_name = Some(source.take("helm.releaseName")?.unwrap_or(name.into()));
    for file in source.take_or_default::<Vec<String>>("helm.valueFiles")? {
        values_file(draft, &source.name("helm.valueFiles"), &file, others)?;
    }
    draft.helm().values = values(draft, source)?;
    let helm = draft.helm();
    helm.ignore_missing_values_files = source.take_or_default("helm.ignoreMissingValueFiles")?;
    helm.skip_crds = source.take_or_default("helm.skipCrds")?;
    helm.skip_schema_validation = source.take_or_default("helm.skipSchemaValidation")?;
    for field in ["helm.skipTests", "helm.version", "helm.passCredentials"] {
        source.discard(field);
    }
    let namespace: Option<String> = source.take("helm.namespace")?;
    if namespace.is_some() && namespace != draft.spec().default_namespace {
        draft.suspend(&source.name("helm.namespace"), "differs from the destination's, and a sync has one for both");
    }
    let remedy = "a chart sees the cluster's own";
    draft.suspend_for_any(
        source,
        &[("helm.fileParameters", "use a values file"), ("helm.kubeVersion", remedy), ("helm.apiVersions", remedy)],
    );
    Ok(())
}

fn values_file(draft: &mut Draft, field: &str, file: &str, others: &[Value]) -> Result {
    let reference = file.strip_prefix('$').and_then(|rest| rest.split_once('/'));
    let other = reference.and_then(|(name, path)| Some((others.iter().find(|other| other["ref"] == name)?, path)));
    let path = match other {
        Some((other, path)) => {
            let before = draft.spec().source.clone();
            let mut fields = Fields::new("spec.sources", other.clone());
            source::repository(draft, &mut fields)?;
            let now = &mut draft.spec().source;
            let url = |url: &str| url.trim_end_matches('/').trim_end_matches(".git").to_owned();
            if !before.is_absent() && (url(&before.url) != url(&now.url) || before.reference != now.reference) {
                *now = before;
                draft.suspend(
                    field,
                    "are in another repository or revision than the chart or other values; a sync reads one",
                );
            }
            relative(&draft.spec().path, path)
        }
        None if file.starts_with('/') && draft.helm().repo.is_none() => relative(&draft.spec().path, file),
        None => file.trim_start_matches('/').into(),
    };
    if path.contains("://") || path.contains(['$', '*', '?', '[']) {
        draft.suspend(field, "URLs, patterns and build variables have no equivalent; name files of the repository");
    }
    draft.helm().values_files.push(path);
    Ok(())
}

/// What the Application itself sets, which wins over every file.
fn values(draft: &mut Draft, source: &mut Fields) -> Result<Map<String, Value>> {
    let mut values = Values::default();
    match (source.take("helm.valuesObject")?, source.take::<String>("helm.values")?) {
        (Some(object), text) => {
            values.add_json(object);
            if text.is_some() {
                draft.note(&source.name("helm.values"), "is left out, as Argo CD leaves it out beside valuesObject");
            }
        }
        (None, Some(text)) => values.add_yaml(&source.name("helm.values"), text.as_bytes())?,
        (None, None) => {}
    }
    let field = source.name("helm.parameters");
    let mut parameters = Vec::new();
    for mut parameter in source.take_each("helm.parameters")? {
        let is_text: bool = parameter.take_or_default("forceString")?;
        parameters.push((is_text, parameter.take_or_default::<String>("name")?, parameter.take_or_default("value")?));
        draft.close(parameter);
    }
    // Helm reads `--set-string` after `--set`.
    parameters.sort_by_key(|(is_text, _, _): &(bool, String, String)| *is_text);
    for (is_text, name, value) in parameters {
        if value.contains('$') {
            draft.suspend(&field, "build variables have no equivalent; write the values out");
        }
        if !is_text && value.parse::<i64>().is_ok_and(|number| number.unsigned_abs() >= 1_000_000) {
            draft.suspend(
                &field,
                format!("{name} is a number that a template prints as 1e+06 once it is in values; quote it"),
            );
        }
        if let Some((list, _)) = name.split_once('[')
            && !draft.helm().values_files.is_empty()
            && Value::from(values.as_json().clone()).pointer(&format!("/{}", list.replace('.', "/"))).is_none()
        {
            draft.suspend(
                &field,
                format!("change an item of {list}, which in a sync replaces a values file's whole list"),
            );
        }
        let form = if is_text { SetAs::Text } else { SetAs::Typed };
        values.set(&format!("{name}={}", escaped(&value)), form).context(&field)?;
    }
    let mut merged = values.as_json().clone();
    merged.values_mut().for_each(restore_integers);
    Ok(merged)
}

/// Helm reads every number of a values file as a float, and will do so again.
fn restore_integers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            let whole = number.to_string().strip_suffix(".0").and_then(|digits| digits.parse::<i64>().ok());
            *number = whole.map_or(number.clone(), Into::into);
        }
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Object(fields) => fields.values_mut().for_each(restore_integers),
        _ => {}
    }
}

/// Argo CD escapes the commas in a value, unless it is a list in braces.
fn escaped(value: &str) -> String {
    match value.starts_with('{') && value.ends_with('}') {
        true => value.into(),
        false => value.replace("\\,", ",").replace(',', "\\,"),
    }
}
