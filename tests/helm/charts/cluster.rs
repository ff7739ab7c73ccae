//! `--dry-run=server`.

use serde_json::json;

use super::{Desk, assert_has};
use crate::support::World;

#[test]
fn lookup_and_capabilities_read_the_cluster_only_when_asked() {
    let (world, desk) = (World::idle(), Desk::new());
    world.secret("db", &[("password", "kept")]);
    let template = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  {{- $here := .Release.Namespace }}
  one: {{ lookup "v1" "Secret" $here "db" | toJson | quote }}
  all: {{ (lookup "v1" "Secret" $here "").items | toJson | quote }}
  none: {{ lookup "v1" "Secret" $here "none" | toJson | quote }}
  unscoped: {{ lookup "v1" "Namespace" "ignored" $here | dig "metadata" "name" "" | quote }}
  kinds: {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" | quote }}
  version: {{ .Capabilities.KubeVersion | toJson | quote }}
"#;
    desk.chart("web", json!({})).write("web/templates/values.yaml", template);
    let kubeconfig = format!("--kubeconfig={}", world.kubeconfig().display());
    let flags = ["web", &kubeconfig, "--dry-run=server"];
    assert_has(&desk.assert_renders_as_helm(&flags), &["a2VwdA==", "kinds: \"true\""]);
    assert_has(&desk.assert_renders_as_helm(&flags[..2]), &["one: \"{}\"", "kinds: \"false\""]);
}
