//! `${VAR}`, beside `flux envsubst`.

use std::fs::File;
use std::process::Command;

use kusync::render::{Error, ErrorKind};
use serde_json::{Value, json};

use crate::fixture::{Fixture, assert_contains, data, objects};
use crate::support::{config_map, run, tool};
use crate::tools::documents;

/// Renders one file with these variables.
fn substitute(file: impl ToString, values: Value) -> Result<Vec<Value>, Error> {
    let fixture = Fixture::new();
    fixture.repo.write("a.yaml", file);
    fixture.render_files(json!({"substitute": {"values": values}})).map(|render| objects(&render))
}

#[test]
fn every_form_expands_as_in_flux() {
    const FORMS: &str = r#"$A $$A $$ $$$ $${A} $$${A} \${A} a\\b a\/b $(A) ${A}${U} ${E}
        ${X:=d} ${X=d} ${X:-d} ${X:+d} ${X:?d} ${A:+d} ${E:=d} ${E=d} ${X:=} ${X:=${A}} ${X:=a${A}b} ${X:=a\}b}
        ${X:=a$$b} ${X:=$${A}} ${X:={"a":1}} ${X:=a:b/c} ${#A} ${#M} ${A^} ${A^^} ${U,} ${U,,} ${M^} ${M^^} ${E^}
        ${A:1} ${A:1:2} ${A:9} ${A:1:99} ${A:-2:1} ${A:x} ${A:(-2)} ${A:${N}} ${A:${N}:1} ${A:${#E}:2} ${M:2:3}
        ${P#*/} ${P##*/} ${P%.*} ${P%%.*} ${P#/a} ${P%.g?} ${P#*} ${P##*} ${P#/[a-c]} ${P#/[^a]} ${P#x} ${P#[} ${M#é日}
        ${A/l/L} ${A//l/L} ${A/#h/H} ${A/%o/O} ${A/#o/O} ${A/l/} ${P//\//_} ${A/l*/X} ${A/l/${U}} ${A//${E}/x}
        ${A/l/a/b} ${A/l/a\/b} ${A/l/$$}"#;
    let values = [("A", "hello"), ("E", ""), ("P", "/a/b/c.tar.gz"), ("U", "HeLLo"), ("M", "é日本x"), ("N", "-2")];
    let lines: String = FORMS.split_whitespace().map(|form| format!("    <{form}>\n")).collect();
    let fixture = Fixture::new();
    fixture
        .repo
        .write("a.yaml", format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  key: |\n{lines}"));

    let mut flux = Command::new(tool("flux"));
    flux.args(["envsubst", "--strict"])
        .env_clear()
        .envs(values)
        .stdin(File::open(fixture.repo.dir.join("a.yaml")).unwrap());
    let values = Value::from_iter(values);
    let render = fixture.render_files(json!({"substitute": {"values": values}})).unwrap();
    assert_eq!(objects(&render), documents(&run(&mut flux)));
}

#[test]
fn a_value_has_the_type_that_yaml_1_1_gives_its_text() {
    let spec = json!({"n": "${N}", "b": "${B}", "date": "${D}", "list": "${L}", "text": "${Q}${N}${Q}", "kept": "007"});
    let object = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": spec});
    let values = json!({"N": "3", "B": "yes", "D": "2020-01-02", "L": "[a, b]", "Q": "\""});
    let expected = json!({"n": 3, "b": true, "date": "2020-01-02", "list": ["a", "b"], "text": "3", "kept": "007"});
    assert_eq!(substitute(object, values).unwrap()[0]["spec"], expected);
}

#[test]
fn it_is_off_unless_the_spec_sets_it() {
    let fixture = Fixture::new();
    fixture.repo.write("a.yaml", config_map("a", "${X:=one} $$"));
    assert_eq!(objects(&fixture.render_files(json!({})).unwrap()), [config_map("a", "${X:=one} $$")]);
    assert_eq!(objects(&fixture.render_files(json!({"substitute": {}})).unwrap()), [config_map("a", "one $")]);
}

#[test]
fn an_object_can_opt_out_by_label_or_annotation() {
    for key in ["kusync.dev/substitute", "kustomize.toolkit.fluxcd.io/substitute"] {
        for marks in ["labels", "annotations"] {
            let mut object = config_map("a", "${A} ${{ b }} $$");
            object["metadata"][marks] = json!({key: "disabled"});
            assert_eq!(substitute(&object, json!({"A": "x"})).unwrap(), [object]);
        }
    }
}

#[test]
fn an_unset_variable_is_an_error_that_names_it_and_the_object() {
    let error = substitute(config_map("settings", "${REGION}"), json!({"A": "x"})).unwrap_err();
    assert_contains(&error, &["a.yaml", "ConfigMap settings", "variable REGION is not set", "${REGION:=value}"]);
    assert_eq!((error.kind(), error.is_transient()), (ErrorKind::Substitution, false));
}

#[test]
fn where_a_string_is_wanted_a_value_arrives_byte_for_byte() {
    const FILE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: a
  labels:
    plain: ${V}
  annotations:
    plain: ${V}
data:
  plain: ${V}
  quoted: "${V}"
  block: |
    <${V}>
---
apiVersion: v1
kind: Pod
metadata: {name: b}
spec:
  containers:
  - args:
    - ${V}
    env:
    - {name: A, value: "${V}"}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: c}
spec:
  version: "${V}"
"#;
    let fixture = Fixture::new();
    fixture.repo.write("a.yaml", FILE);
    // A JSON patch makes kustomize forget how strings were quoted.
    let patches = json!([{"target": {}, "patch": "- op: add\n  path: /added\n  value: '${V}'"}]);
    let pem = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n";
    let awkward =
        ["abc #def", pem, "1.20", "8080", "007", "yes", "null", "", " padded ", "line\n", "a\r\nb", "*a", "!b"];
    let syntax =
        ["a: b", "[a, b]", "{\"a\": 1}", "it's \"so\"", "a\\nb", "$$ ${V}", "x\n---\nkind: Secret", "é\u{2028}\u{85}"];
    for value in awkward.into_iter().chain(syntax) {
        let built = json!(objects(
            &fixture.render_files(json!({"patches": patches, "substitute": {"values": {"V": value}}})).unwrap()
        ));
        let fields = "/0/metadata/labels/plain /0/metadata/annotations/plain /0/data/plain /0/data/quoted \
            /2/spec/containers/0/args/0 /2/spec/containers/0/env/0/value /1/spec/version /1/added";
        for field in fields.split(' ') {
            assert_eq!(built.pointer(field), Some(&json!(value)), "{field}");
        }
        assert_eq!(built[0]["data"]["block"], format!("<{value}>\n"));
    }
}

#[test]
fn a_built_in_kind_gets_the_type_that_its_field_takes_however_that_is_quoted() {
    const FILE: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${N}
spec:
  replicas: ${N}
  minReadySeconds: "${N}"
  template:
    spec:
      priorityClassName: ${UNSET:=}
      containers:
      - image: "web:${LINE}"
        args: "${LIST}"
        ports:
        - name: ${N}
          containerPort: "${N}"
"#;
    let container = json!({"image": "web:1.20", "args": ["a", "b"], "ports": [{"name": "3", "containerPort": 3}]});
    let pod = json!({"priorityClassName": null, "containers": [container]});
    let built = &substitute(FILE, json!({"N": "3", "LINE": "1.20\n", "LIST": "[a, b]"})).unwrap()[0];
    assert_eq!(built["metadata"]["name"], "3");
    assert_eq!(built["spec"], json!({"replicas": 3, "minReadySeconds": 3, "template": {"spec": pod}}));
}

#[test]
fn a_custom_kind_loses_nothing_of_a_value_that_is_no_number_or_list() {
    const FILE: &str = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n  \
        comment: ${COMMENT}\n  lines: ${LINES}\n  quoted: \"${WORD}\"\n  inline: {version: \"${VERSION}\"}\n";
    let values = json!({"COMMENT": "12 #3", "LINES": "a\nb\n", "WORD": "\"word\"", "VERSION": "1.20"});
    let expected = json!({"comment": "12 #3", "lines": "a\nb\n", "quoted": "\"word\"", "inline": {"version": "1.20"}});
    assert_eq!(substitute(FILE, values).unwrap()[0]["spec"], expected);
}

#[test]
fn the_strategy_with_variables_does_nothing_while_there_are_none() {
    let fixture = Fixture::new();
    fixture.repo.write("a.yaml", config_map("a", "${X:=one}"));
    for (values, expected) in [(json!({}), "${X:=one}"), (json!({"Y": ""}), "one")] {
        let render = fixture.render_files(json!({"substitute": {"strategy": "WithVariables", "values": values}}));
        assert_eq!(objects(&render.unwrap()), [config_map("a", expected)]);
    }
}

#[test]
fn a_value_cannot_give_an_object_the_name_of_another() {
    let file = format!("{}\n---\n{}", config_map("victim", "one"), config_map("${NAME}", "two"));
    assert_contains(substitute(&file, json!({"NAME": "victim"})).unwrap_err(), &["same object"]);
    assert_contains(substitute(&file, json!({"NAME": ""})).unwrap_err(), &["metadata.name is empty"]);
}

#[test]
fn values_win_over_later_sources_which_win_over_earlier_ones() {
    let mut fixture = Fixture::new();
    fixture.repo.write("a.yaml", config_map("a", "${A}-${B}-${C}"));
    fixture.from = vec![data(&[("A", "a1"), ("B", "b1"), ("C", "c1")]), None, data(&[("B", "b2"), ("C", "c2")])];
    let spec = |optional| {
        let absent = json!({"kind": "ConfigMap", "name": "absent", "optional": optional});
        let from = json!([{"kind": "ConfigMap", "name": "first"}, absent, {"kind": "Secret", "name": "last"}]);
        json!({"substitute": {"values": {"C": "c3"}, "from": from}})
    };
    assert_eq!(objects(&fixture.render_files(spec(true)).unwrap()), [config_map("a", "a1-b2-c3")]);
    assert_contains(fixture.render_files(spec(false)).unwrap_err(), &["ConfigMap absent", "optional: true"]);
    fixture.from[0] = data(&[("tls.crt", "")]);
    assert_contains(fixture.render_files(spec(true)).unwrap_err(), &["ConfigMap first", "tls.crt"]);
}

#[test]
fn what_is_made_from_a_secret_is_masked_and_stays_out_of_errors() {
    let mut fixture = Fixture::new();
    let spec = json!({"substitute": {"values": {"OPEN": "public-value"}, "from": [{"kind": "Secret", "name": "s"}]}});
    fixture.from = vec![data(&[("A", "marker-value"), ("QUOTED", "'marker: 1'")])];
    fixture.repo.write("a.yaml", config_map("a", "${A} ${A^^} ${OPEN}"));
    let render = fixture.render_files(spec.clone()).unwrap();
    assert_eq!(render.secrets.redact("marker-value MARKER-VALUE public-value"), "*** *** public-value");

    fixture.repo.write("a.yaml", config_map("a", "${QUOTED}"));
    assert_eq!(fixture.render_files(spec.clone()).unwrap().secrets.redact("<marker: 1>"), "<***>");

    fixture.repo.write("a.yaml", config_map("a", "${A:1:-1}"));
    assert!(!format!("{:?}", fixture.render_files(spec).unwrap_err()).contains("marker"));
}
