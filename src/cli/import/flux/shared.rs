//! What a Kustomization and a HelmRelease say in the same words.

use serde_json::Value;

use crate::api::{HealthCheck, IgnoreRule, Labels, RemoteCluster, SecretRef, Tool, keys};
use crate::cli::Result;
use crate::cli::import::draft::Draft;
use crate::cli::import::fields::Fields;
use crate::cli::import::original::Identity;

pub fn convert(draft: &mut Draft, spec: &mut Fields, home: Option<&str>) -> Result {
    // How often Flux looks for drift. A sync watches for it.
    spec.discard("interval");
    let new = draft.spec();
    new.suspend |= spec.take_or_default::<bool>("suspend")?;
    new.timeout = spec.take("timeout")?.unwrap_or(new.timeout);
    if let Some(pairs) = spec.take("commonMetadata.labels")? {
        new.labels.push(Labels { pairs, ..Labels::default() });
    }
    new.annotations.append(&mut spec.take_or_default("commonMetadata.annotations")?);
    // That keeps annotations off Pod templates.
    if !new.annotations.is_empty() {
        new.build_as = Some(Tool::Flux);
    }
    for mut dependency in spec.take_each("dependsOn")? {
        // `dependencies` reads these, once all syncs have names.
        dependency.discard("name");
        dependency.discard("namespace");
        draft.note_any(&mut dependency, &[("readyExpr", "the sync waits for the other's Ready condition")]);
        draft.close(dependency);
    }
    health_checks(draft, spec)?;
    account(draft, spec, home)
}

/// The objects of its own kind that it waits for.
pub fn dependencies(object: &Value, own: &Identity) -> Vec<Identity> {
    let named = |dependency: &Value| {
        let namespace = dependency["namespace"].as_str().map(String::from).or(own.namespace.clone());
        Some(Identity { namespace, name: dependency["name"].as_str()?.into(), ..own.clone() })
    };
    object["spec"]["dependsOn"].as_array().into_iter().flatten().filter_map(named).collect()
}

/// As whom, and in which cluster.
fn account(draft: &mut Draft, spec: &mut Fields, home: Option<&str>) -> Result {
    let key = spec.take::<String>("kubeConfig.secretRef.key")?;
    if let Some(key) = key.filter(|key| key != "value" && key != "value.yaml") {
        draft.suspend("spec.kubeConfig", format!("a sync reads the key value or value.yaml, and not {key}"));
    }
    let secret = draft.secret(spec, "kubeConfig.secretRef", home)?;
    draft.spec().cluster = secret.map(|secret_ref| RemoteCluster { secret_ref });
    if let Some(name) = spec.take::<String>("kubeConfig.configMapRef.name")? {
        // The sync names a Secret that is yet to be made, so that resuming it cannot reach the wrong cluster.
        draft.suspend(
            "spec.kubeConfig",
            format!("cloud identities have no equivalent; put a kubeconfig in the Secret {name}"),
        );
        draft.spec().cluster = Some(RemoteCluster { secret_ref: SecretRef { name } });
    }
    let Some(name) = spec.take("serviceAccountName")? else { return Ok(()) };
    draft.spec().service_account_name = name;
    if draft.spec().cluster.is_some() {
        let why = "in another cluster a sync acts as the kubeconfig's user; give it one with this account's rights";
        draft.suspend("spec.serviceAccountName", why);
    } else if draft.foreign(home).is_some() {
        draft.note("spec.serviceAccountName", "the ServiceAccount must be in the sync's namespace");
    }
    Ok(())
}

pub fn ignore(draft: &mut Draft, spec: &mut Fields, field: &str) -> Result {
    for rule in spec.take_or_default::<Vec<IgnoreRule>>(field)? {
        if rule.paths.iter().any(|path| !path.starts_with('/')) {
            draft.suspend(
                &spec.name(field),
                format!("a path must name a field; for a whole object use {}", keys::DRIFT),
            );
        } else if !rule.paths.is_empty() {
            draft.spec().drift.ignore.push(rule);
        }
    }
    Ok(())
}

fn health_checks(draft: &mut Draft, spec: &mut Fields) -> Result {
    for mut check in spec.take_each("healthCheckExprs")? {
        draft.spec().health_checks.push(HealthCheck {
            api_version: check.take_or_default("apiVersion")?,
            kind: check.take_or_default("kind")?,
            current: check.take_or_default("current")?,
            failed: check.take("failed")?,
        });
        draft.note_any(&mut check, &[("inProgress", "whatever is neither current nor failed is in progress")]);
        draft.close(check);
    }
    Ok(())
}
