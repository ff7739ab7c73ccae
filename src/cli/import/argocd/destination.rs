//! The cluster and the namespace that an Application deploys to.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::api::{RemoteCluster, SecretRef};
use crate::cli::Result;
use crate::cli::import::draft::Draft;
use crate::cli::import::fields::Fields;
use crate::cli::import::fleet::Variables;
use crate::cli::import::names::slug;
use crate::cli::import::original::Identity;

/// The label of Argo CD's own Secrets.
pub const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";

pub fn is_cluster(object: &Value) -> bool {
    object["kind"] == "Secret" && object["metadata"]["labels"][SECRET_TYPE] == "cluster"
}

fn entry(secret: &Value, key: &str) -> Option<String> {
    let decoded = || String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok();
    secret["stringData"][key].as_str().map(String::from).or_else(decoded)
}

/// Whether some cluster has another name than its Secret.
pub fn is_any_renamed(objects: &[Value]) -> bool {
    let is_renamed = |secret: &Value| entry(secret, "name").is_some_and(|name| secret["metadata"]["name"] != name);
    objects.iter().filter(|object| is_cluster(object)).any(is_renamed)
}

fn is_local(server: &str) -> bool {
    server.starts_with("https://kubernetes.default.svc")
}

pub fn convert(draft: &mut Draft, spec: &mut Fields, objects: &[Value]) -> Result {
    draft.spec().default_namespace = spec.take("destination.namespace")?;
    let (key, wanted) = match (spec.take::<String>("destination.server")?, spec.take::<String>("destination.name")?) {
        (Some(server), _) if !is_local(&server) => ("server", server),
        (_, Some(name)) if name != "in-cluster" => ("name", name),
        _ => return Ok(()),
    };
    let is_wanted = |secret: &&Value| {
        is_cluster(secret)
            && entry(secret, key).is_some_and(|it| it.trim_end_matches('/') == wanted.trim_end_matches('/'))
    };
    let name = match objects.iter().find(is_wanted) {
        Some(secret) if entry(secret, "server").is_some_and(|server| is_local(&server)) => return Ok(()),
        Some(secret) => {
            let Identity { name, namespace, .. } = Identity::of(secret);
            draft.needs_secret("spec.destination", &name, namespace.as_deref());
            if entry(secret, "config")
                .is_some_and(|it| it.contains("execProviderConfig") || it.contains("awsAuthConfig"))
            {
                draft.suspend(
                    "spec.destination",
                    format!("the Secret {name} logs in through a program; give it a token"),
                );
            }
            name
        }
        None => {
            let why = "is another cluster, whose Secret was not found; name it in spec.cluster.secretRef";
            draft.suspend("spec.destination", why);
            let host = wanted.rsplit(['@']).next().unwrap_or_default().trim_start_matches("https://");
            if Variables::are_in(&wanted) { wanted.clone() } else { slug(host) }
        }
    };
    draft.spec().cluster = Some(RemoteCluster { secret_ref: SecretRef { name } });
    Ok(())
}
