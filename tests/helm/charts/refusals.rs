//! Charts and values that cannot be rendered, and what the user is told.

use serde_json::json;

use super::{Desk, assert_has};

#[test]
fn what_helm_refuses_is_refused_with_its_place() {
    for (file, content, message) in [
        ("templates/a.yaml", "a: 1\nb: {{ required `give a host` .Values.host }}", &["a.yaml:2", "give a host"][..]),
        ("templates/a.yaml", "a: {{ .Values.db.host }}", &["web/templates/a.yaml:1", ".Values.db.host"]),
        ("templates/a.yaml", "a: 1\n---\nb: c: d", &["web/templates/a.yaml", "line 3 of its output"]),
        ("templates/a.yaml", "metadata: {annotations: {a: [1]}}", &["a must be text"]),
        ("templates/NOTES.txt", "{{ fail `stop` }}", &["NOTES.txt:1", "stop"]),
        ("values.yaml", "a: 1\n---\n- b", &["web/values.yaml:3", "must be a map"]),
        (".helmignore", "\n**/a", &[".helmignore:2"]),
        ("charts/db/values.yaml", "", &["charts/db", "Chart.yaml"]),
        ("Chart.yaml", "{name: web, version: latest}", &["Chart.yaml", "`version`"]),
        ("Chart.yaml", "{name: web, version: 1.0.0, type: library}", &["library"]),
        ("Chart.yaml", "{name: web, version: 1.0.0, kubeVersion: <1.20}", &["<1.20", "v1.36.0"]),
        ("requirements.yaml", "dependencies: [{name: db}]", &["depends on db", "helm dependency build"]),
    ] {
        let desk = Desk::new();
        desk.chart("web", json!({})).write(&format!("web/{file}"), content);
        assert_eq!(desk.compare(&["web"]), None, "{content}");
        assert_has(&desk.refusal(&["web"]), message);
    }
}

#[test]
fn a_schema_names_the_value_and_does_not_quote_it() {
    let desk = Desk::new();
    let schema =
        json!({"properties": {"password": {"pattern": "^[0-9]+$"}, "port": {"type": "integer", "enum": [80]}}});
    desk.chart("web", json!({})).chart("web/charts/db", json!({})).write("web/charts/db/values.schema.json", schema);
    desk.write("web/values.yaml", "db: {port: 80}").assert_renders_as_helm(&["web"]);
    let flags = ["web", "--set=db.password=hunter2", "--skip-schema-validation"];
    desk.assert_renders_as_helm(&flags);
    assert_eq!(desk.compare(&flags[..2]), None);
    let message = desk.refusal(&flags[..2]);
    assert!(message.contains(".Values.db.password: must match") && !message.contains("hunter2"), "{message}");
}

#[test]
fn a_chart_that_would_never_end_is_refused() {
    for template in [
        r#"{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}"#,
        r#"{{ $_ := set . "a" "{{ tpl .a . }}" }}{{ tpl .a . }}"#,
        "{{ range until 1000000000 }}{{ end }}",
        r#"{{ $a := "a" }}{{ range until 64 }}{{ $a = print $a $a }}{{ end }}"#,
    ] {
        let desk = Desk::new();
        desk.chart("web", json!({})).write("web/templates/endless.yaml", template);
        assert_has(&desk.refusal(&["web"]), &["web/templates/endless.yaml:1"]);
    }
}

#[test]
fn so_is_a_schema_whose_references_double_or_run_deep() {
    for (links, width) in [(60, 2), (2000, 1)] {
        let link =
            |n: usize| (n.to_string(), json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); width]}));
        let chain: serde_json::Value = (0..links).map(link).chain([(links.to_string(), json!(true))]).collect();
        let desk = Desk::new();
        desk.chart("web", json!({})).write("web/values.schema.json", json!({"$ref": "#/$defs/0", "$defs": chain}));
        assert_has(&desk.refusal(&["web"]), &["web/values.schema.json", "would take more than"]);
    }
}

#[test]
fn aliases_cannot_multiply_a_chart_without_end() {
    let desk = Desk::new();
    let aliases: Vec<_> = (0..20).map(|n| json!({"name": "a", "version": "1.0.0", "alias": format!("a{n}")})).collect();
    for depth in 0..6 {
        desk.chart(
            &format!("a{}", "/charts/a".repeat(depth)),
            json!({"dependencies": (depth < 5).then_some(&aliases)}),
        );
    }
    assert_has(&desk.refusal(&["a"]), &["more than 2000 subcharts"]);
}
