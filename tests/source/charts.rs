//! Charts from an HTTPS repository and from an OCI registry, beside the real kustomize.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::fixtures::{Authority, HttpHost};
use crate::support::{KUSYNC, config_map, run, tool};

/// Serves version 1.0.0 of the chart `web`, in an index at the root and in a registry under `team`.
fn publish(host: &HttpHost) {
    let dir = TempDir::new().unwrap();
    let about = json!({"apiVersion": "v2", "name": "web", "version": "1.0.0"}).to_string();
    fs::create_dir_all(dir.path().join("web/templates")).unwrap();
    let template = config_map("web", "{{ .Values.greeting }}").to_string();
    for (path, content) in [("Chart.yaml", &*about), ("values.yaml", "greeting: hi"), ("templates/a.yaml", &template)] {
        fs::write(dir.path().join("web").join(path), content).unwrap();
    }
    for args in [&["package", "web"][..], &["repo", "index", "."]] {
        run(Command::new(tool("helm")).args(args).current_dir(&dir).env_clear().env("HOME", dir.path()));
    }
    let [index, package] = ["index.yaml", "web-1.0.0.tgz"].map(|name| fs::read(dir.path().join(name)).unwrap());
    host.put("/index.yaml", "text/yaml", index);
    host.put("/web-1.0.0.tgz", "application/gzip", package.clone());

    let store = |folder: &str, media_type: &str, content: &[u8]| {
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(content)));
        host.put(&format!("/v2/team/web/{folder}/{digest}"), media_type, content);
        json!({"mediaType": media_type, "digest": digest, "size": content.len()})
    };
    let manifest = json!({
        "schemaVersion": 2,
        "config": store("blobs", "application/vnd.cncf.helm.config.v1+json", about.as_bytes()),
        "layers": [store("blobs", "application/vnd.cncf.helm.chart.content.v1.tar+gzip", &package)],
    });
    let (manifest, media_type) = (manifest.to_string(), "application/vnd.oci.image.manifest.v1+json");
    let digest = store("manifests", media_type, manifest.as_bytes())["digest"].as_str().unwrap().to_owned();
    host.put("/v2/team/web/manifests/1.0.0", &format!("{media_type}\r\nDocker-Content-Digest: {digest}"), manifest);
    host.put("/v2/team/web/tags/list", "application/json", json!({"tags": ["1.0.0"]}).to_string());
}

#[test]
fn a_chart_over_https_or_oci_builds_as_in_kustomize() {
    let authority = Authority::new();
    let host = HttpHost::tls(authority.server());
    publish(&host);
    let registry = format!("{}/team", host.url.replace("https", "oci"));
    for (repo, version) in [(&host.url, "1.0.0"), (&registry, "1.0.0"), (&registry, "")] {
        let chart = json!({"name": "web", "repo": repo, "version": version, "valuesInline": {"greeting": "pulled"}});
        let [ours, theirs] = [Path::new(KUSYNC), &tool("kustomize")].map(|program| {
            let home = TempDir::new().unwrap();
            fs::write(home.path().join("kustomization.yaml"), json!({"helmCharts": [chart]}).to_string()).unwrap();
            fs::write(home.path().join("ca.pem"), &authority.pem).unwrap();
            let mut build = Command::new(program);
            build.env_clear().env("HOME", home.path()).env("SSL_CERT_FILE", home.path().join("ca.pem"));
            run(build.current_dir(&home).args(["build", "--enable-helm", "--helm-command"]).arg(tool("helm")))
        });
        assert!(ours == theirs && ours.contains("pulled"), "from {repo}:\n{ours}\n{theirs}");
    }
}

#[test]
fn template_takes_a_chart_from_a_registry_as_helm_does() {
    let (authority, home) = (Authority::new(), TempDir::new().unwrap());
    let host = HttpHost::tls(authority.server());
    publish(&host);
    fs::write(home.path().join("ca.pem"), &authority.pem).unwrap();
    let template = |program: &Path, suffix: &str| {
        let chart = format!("{}/team/web{suffix}", host.url.replace("https", "oci"));
        let mut command = Command::new(program);
        command.env_clear().env("HOME", home.path()).current_dir(&home);
        run(command.args(["template", "shop", &chart, "--ca-file=ca.pem"]))
    };
    for suffix in ["", ":1.0.0"] {
        // Helm may say first what it has pulled.
        let (ours, theirs) = (template(Path::new(KUSYNC), suffix), template(&tool("helm"), suffix));
        assert!(ours.contains("web/templates/a.yaml") && theirs.ends_with(&ours), "{ours}\n{theirs}");
    }
}
