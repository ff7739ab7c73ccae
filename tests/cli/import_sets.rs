//! `kusync import` of ApplicationSets.

use kusync::api::KustomizationSyncSet;
use serde_json::{Value, json};

use crate::Ran;
use crate::import::{URL, application, import, object, spec};

/// `template` changes the spec of the Application, and `rest` that of the set.
fn set(generators: Value, name: &str, template: Value, rest: Value) -> Ran {
    let template = json!({"metadata": {"name": name}, "spec": application(template)["spec"]});
    let base = json!({"generators": generators, "template": template});
    let ran = import("argocd", &[object("argoproj.io/v1alpha1", "ApplicationSet", base, rest)]);
    if ran.code == 0 {
        serde_json::from_value::<KustomizationSyncSet>(ran.json()["items"][0].take()).unwrap();
    }
    ran
}

#[test]
fn both_template_syntaxes_give_the_same_set() {
    let directories = json!([{"path": "apps/*"}, {"path": "apps/old", "exclude": true}]);
    let git = json!({"git": {"repoURL": URL, "revision": "HEAD", "directories": directories}});
    let generators = json!([{"matrix": {"generators": [git, {"list": {"elements": [{"name": "dev"}]}}]}}]);
    let convert = |name: &str, path: &str, is_go: bool| {
        let template = json!({"source": {"path": path, "kustomize": {}}});
        spec(&set(generators.clone(), name, template, json!({"goTemplate": is_go})).exits(0))
    };
    let old = convert("{{path.basename}}-{{name}}", "{{path}}/{{ name }}", false);
    assert_eq!(old, convert("{{.path.basename}}-{{.name}}", "{{.path.path}}/{{ .name }}", true));
    let generators =
        json!([{"directories": {"include": ["apps/*"], "exclude": ["apps/old"]}}, {"list": [{"nameListed": "dev"}]}]);
    assert_eq!((&old["source"], &old["generators"]), (&json!({"url": URL}), &generators));
    let template = &old["template"];
    let fields = [&template["metadata"]["name"], &template["spec"]["path"], &template["spec"]["suspend"]];
    assert_eq!(json!(fields), json!(["{{ .name }}-{{ .nameListed }}", "{{ .path }}/{{ .nameListed }}", null]));
}

#[test]
fn clusters_are_chosen_by_label_and_rolled_out_in_steps() {
    let generators =
        json!([{"clusters": {"selector": {"matchLabels": {"tier": "prod"}}, "values": {"overlay": "big"}}}]);
    let template = json!({
        "destination": {"server": "{{server}}"},
        "source": {"path": "{{values.overlay}}/{{metadata.labels.example.com/zone}}"},
        "syncPolicy": null,
    });
    let expressions = json!([{"key": "env", "operator": "In", "values": ["dev"]}]);
    let steps = json!([{"matchExpressions": expressions, "maxUpdate": "25%"}]);
    let rest = json!({"strategy": {"type": "RollingSync", "rollingSync": {"steps": steps}}});
    let set = spec(&set(generators, "{{name}}-shop", template, rest).exits(0));
    assert_eq!(
        set["rollout"],
        json!({"steps": [{"selector": {"matchExpressions": expressions}, "maxConcurrent": "25%"}]})
    );
    let sync = &set["template"]["spec"];
    let path = r#"{{ "big" }}/{{ index .cluster.labels "example.com/zone" }}"#;
    let expected = json!([{"secretRef": {"name": "{{ .cluster.name }}"}}, path, null]);
    assert_eq!(json!([sync["cluster"], sync["path"], sync["suspend"]]), expected);
}

#[test]
fn a_pull_requests_sync_follows_its_commit() {
    let forge = json!({"owner": "team", "repo": "shop", "api": "https://git.example.com", "labels": ["preview"]});
    let template = json!({"source": {"targetRevision": "{{.head_sha}}"}});
    let set =
        spec(&set(json!([{"pullRequest": {"gitea": forge}}]), "pr-{{.number}}", template, json!({"goTemplate": true})));
    let generator = json!({
        "labels": ["preview"],
        "provider": "Gitea",
        "url": "https://git.example.com/team/shop.git",
        "api": "https://git.example.com/api/v1",
    });
    assert_eq!(set["generators"], json!([{"pullRequests": generator}]));
    let sync = &set["template"]["spec"];
    assert_eq!(json!([sync["source"]["ref"], sync["suspend"]]), json!([{"commit": "{{ .pullRequest.commit }}"}, null]));
}

#[test]
fn a_set_that_might_generate_other_syncs_is_refused_or_suspended() {
    let list = json!({"list": {"elements": [{"env": "dev", "count": "2"}]}});
    for (generators, cause) in [
        (json!([{"scmProvider": {"github": {}}}]), "scmProvider generator"),
        (json!([{"merge": {"generators": [list]}}]), "merge generator"),
        (json!([list, {"clusters": {}}]), "adds up generators"),
    ] {
        set(generators, "a", json!({}), json!({})).exits(1).complains(&[cause]);
    }
    let typed = json!({"source": {"helm": {"values": "replicas: {{count}}"}}});
    for (generators, template, cause) in
        [(json!([{"clusters": {}}]), json!({}), "Argo CD's own cluster"), (json!([list]), typed, "may give a number")]
    {
        let ran = set(generators, "a", template, json!({})).exits(0).complains(&[cause]);
        assert_eq!(spec(&ran)["template"]["spec"]["suspend"], true);
    }
}
