//! What a failed build says, and what a suspicious one warns of.

use kustomize::Options;

use crate::tree::{Tree, config_map};

fn error(files: &str) -> String {
    Tree::parse(files).build(".").unwrap_err()
}

#[test]
fn a_fault_in_a_base_gives_its_line_and_the_way_there() {
    let files =
        "namePrefix: a-\nresources:\n- base\n@ base/kustomization.yaml\nresources:\n- app.yaml\n@ base/app.yaml\n";
    let message = error(&format!("{files}{}---\nkind: A\n\tb: 1", config_map("a")));
    assert!(message.starts_with("base/app.yaml:7: invalid YAML"), "{message}");
    assert!(message.ends_with("(from base/kustomization.yaml:2, from kustomization.yaml:3)"), "{message}");
}

#[test]
fn a_misspelt_path_or_field_suggests_the_nearest() {
    let message = error("resources: [bsae/app.yml]\n@ base/app.yaml\n");
    assert_eq!(message, r#"kustomization.yaml:1: "bsae/app.yml" does not exist; did you mean "base/app.yaml"?"#);
    let message = error("images:\n- name: a\n  newTga: b");
    assert_eq!(
        message,
        r#"kustomization.yaml:3: unknown field "newTga" in an entry of images; did you mean "newTag"?"#
    );
}

#[test]
fn a_patch_without_its_object_says_what_is_near() {
    let patched = |patch: String| {
        error(&format!(
            "resources: [a.yaml]\npatches: [{{path: p.yaml}}]\n@ a.yaml\n{}  namespace: shop\n@ p.yaml\n{patch}",
            config_map("settings")
        ))
    };
    assert!(patched(config_map("settings")).contains("give `namespace: shop`"));
    assert!(patched(config_map("setings")).contains(r#"did you mean "settings"?"#));
}

#[test]
fn a_duplicate_names_both_files() {
    let message = error(&format!("resources: [a.yaml, b.yaml]\n@ a.yaml\n{0}@ b.yaml\n{0}", config_map("a")));
    assert!(message.contains("ConfigMap a is defined twice, in a.yaml:1 and in b.yaml:1"), "{message}");
}

#[test]
fn plugins_that_run_code_are_refused_by_name() {
    let message =
        error("generators: [g.yaml]\n@ g.yaml\n{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: a}}");
    assert!(message.contains("ksops is an exec or Go plugin"), "{message}");
}

#[test]
fn no_error_quotes_a_value() {
    let secret = |value: &str| {
        format!("resources: [s.yaml]\n@ s.yaml\nkind: Secret\nmetadata: {{name: a}}\nstringData:\n  k: {value}")
    };
    let values =
        ["*hunter2", "'hunter2", "!!int hunter2", "a: hunter2", "!!binary hunter2", "{{hunter2}}", "\"\\qhunter2\""];
    let generators = [
        "secretGenerator: [{name: a, literals: [hunter2]}]",
        "secretGenerator: [{name: a, envs: [e]}]\n@ e\nhunter2\nhunter2",
    ];
    for files in values.map(secret).into_iter().chain(generators.map(String::from)) {
        assert!(!error(&files).contains("hunter2"), "{files}");
    }
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    assert!(!error("resources: [a.yaml]\n@ a.yaml\nkind: \"\\e[2J\"").contains('\x1b'));
}

#[test]
fn what_matches_nothing_builds_with_a_warning() {
    let files = "resources: [a.yaml]\nimages: [{name: ngnix, newTag: b}]\n\
        patches: [{target: {name: wbe}, patch: '- {op: remove, path: /spec}'}]\n\
        @ a.yaml\n{kind: Pod, metadata: {name: web}, spec: {containers: [{image: nginx}]}}";
    let warnings = Tree::parse(files).build_with(".", &Options::default()).unwrap().warnings;
    let expected = [
        r#"kustomization.yaml:3: the patch's target {name: wbe} selects nothing; did you mean "web"?"#,
        r#"kustomization.yaml:2: no image is named "ngnix"; did you mean "nginx"?"#,
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn a_string_that_holds_no_valid_yaml_says_so_without_quoting_it() {
    let build = |text: &str| {
        let replacement = "replacements: [{sourceValue: new, targets: [{select: {}, fieldPaths: [text.a]}]}]";
        let object = format!("{}text: {}", config_map("a"), serde_json::to_string(text).unwrap());
        Tree::parse(&format!("resources: [a.yaml]\n{replacement}\n@ a.yaml\n{}", object.replace('\u{feff}', "\\uFEFF")))
            .build(".")
    };
    let message = build("a: x\nb: {{ hunter2 }}").unwrap_err();
    assert!(message.contains("no valid YAML or JSON (line 2") && !message.contains("hunter2"), "{message}");
    assert!(build("\u{feff}\u{feff}\na: x # é\n").unwrap().contains("a: new # é"));
}

#[test]
fn a_replacement_that_loses_later_documents_of_a_string_warns() {
    let warnings = |text: &str| {
        let replacement = "replacements: [{sourceValue: new, targets: [{select: {}, fieldPaths: [text.a]}]}]";
        let tree =
            Tree::parse(&format!("resources: [a.yaml]\n{replacement}\n@ a.yaml\n{}text: {text:?}", config_map("a")));
        assert_eq!(tree.difference("."), (None, true));
        tree.build_with(".", &Options::default()).unwrap().warnings.concat()
    };
    assert!(warnings("a: x\n---\nb: y\n").contains("all but the first are lost"));
    assert_eq!(warnings("a: x\n---\n"), "");
}
