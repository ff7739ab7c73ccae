//! The same features through the API server and the real controller.

mod artifacts;
mod leaks;
mod private;
mod pushes;
mod signed;
mod stalls;
mod tenants;

use serde_json::{Value, json};

use crate::support::{Api, TestSync, World, eventually, eventually_eq, http};

/// A spec for the repository at `url`, with credentials from the Secret `secret`.
fn private_source(url: &str, secret: &str) -> Value {
    json!({"source": {"url": url, "secretRef": {"name": secret}}})
}

/// Waits until the sync is not ready for this reason, with these words in the message, and gives the message.
#[track_caller]
fn wait_for_failure(sync: &TestSync, reason: &str, words: &str) -> String {
    eventually(&format!("{} to fail with {reason}: {words}", sync.name), || {
        let ready = sync.condition("Ready");
        let message = ready["message"].as_str()?;
        (ready["status"] == "False" && ready["reason"] == reason && message.contains(words)).then(|| message.into())
    })
}

fn value(api: &Api, config_map: &str) -> Value {
    api.field("ConfigMap", config_map, "/data/key")
}

#[track_caller]
fn assert_drift_is_corrected(api: &Api, config_map: &str, expected: &str) {
    api.patch("ConfigMap", config_map, json!({"data": {"key": "edited"}}));
    eventually_eq("the edited value", expected, || value(api, config_map));
}

fn post_hook(world: &World, sync: &str, header: (&str, &str), body: &str) -> (u16, String) {
    let url = format!("http://{}/hook/{}/{sync}", world.controller.address("webhook"), world.name);
    http("POST", &url, &[header], body.as_bytes())
}
