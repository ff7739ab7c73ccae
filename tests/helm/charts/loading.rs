//! Folders and archives, subcharts, and what templates see of them.

use serde_json::json;

use super::{Desk, assert_has};

#[test]
fn a_folder_and_its_archive_give_the_files_that_helm_gives() {
    let desk = Desk::new();
    desk.chart("web", json!({"appVersion": 1.5, "maintainers": [{"name": "ops"}], "description": "two\nlines"}));
    for file in ["conf/a.ini", "conf/deep/b.ini", "conf/c.bak", "top.txt", "conf/top.txt", "tmp/x", "conf/tmp"] {
        desk.write(&format!("web/{file}"), format!("\u{FEFF}{file}\r\nsecond line\n"));
    }
    desk.write("web/.helmignore", "# comment\r\n*.bak\n/top.txt\ntmp/\n").write("web/templates/.swap", "{{");
    desk.write("web/values.yaml", "\u{FEFF}a: {b: 1}\r\n--- # more\r\na: {c: yes}\r\ntext: |\r\n  last");
    std::os::unix::fs::symlink("conf/deep", desk.path().join("web/link")).unwrap();
    let template = r#"
chart: {{ toJson .Chart }}
about: {{ list .Release .Template (keys . | sortAlpha) | toJson }}
files: {{ toJson .Files }}
lines: {{ list (.Files.Lines "conf/a.ini") (.Files.Lines "none") (.Files.Get "none") | toJson }}
config: {{ (.Files.Glob "conf/*.{ini,txt}").AsConfig | quote }}
secret: {{ (.Files.Glob "**.ini").AsSecrets | quote }}
methods: {{ list (.Values.Table "a") (.Values.PathValue "a.b") .Values.AsMap .Values.YAML | toJson }}
cluster: {{ list .Capabilities.APIVersions .Capabilities.KubeVersion .Capabilities.KubeVersion.GitVersion | toJson }}
"#;
    desk.write("web/templates/files.yaml", template);
    let printed = desk.assert_renders_as_helm(&["shop", "web"]);
    assert!(printed.contains("link/b.ini") && !printed.contains("c.bak"));
    desk.helm(&["package", "web"]);
    desk.assert_renders_as_helm(&["shop", "web-1.0.0.tgz", "--kube-version", "1.31.2-gke.7"]);
}

#[test]
fn a_parent_replaces_definitions_and_sees_its_subcharts() {
    let desk = Desk::new();
    let dependencies = json!([
        {"name": "db", "version": "1.x", "alias": "first", "import-values": ["data"]},
        {"name": "db", "version": "1.x", "alias": "second", "condition": "second.enabled"},
        {"name": "common", "version": "1.0.0"},
    ]);
    desk.chart("web", json!({"dependencies": dependencies})).chart("db", json!({}));
    desk.chart("web/charts/common", json!({"type": "library"})).chart("web/charts/_skipped", json!({}));
    desk.write("db/values.yaml", "exports: {data: {port: 5432}}").write("db/crds/a.yaml", "kind: {{ Raw }}\n");
    desk.write(
        "db/templates/name.yaml",
        r#"name: {{ include "name" . }} {{ .Chart.IsRoot }} {{ .Template.BasePath }}"#,
    );
    desk.write("db/templates/NOTES.txt", "not: yaml: at all");
    desk.helm(&["package", "db", "--destination", "web/charts"]);
    desk.write("web/charts/common/templates/_a.tpl", r#"{{ define "name" }}library{{ end }}"#);
    desk.write("web/templates/_a.tpl", r#"{{ define "name" }}{{ .Chart.Name }}{{ .Values.none }}{{ end }}"#);
    desk.write(
        "web/templates/seen.yaml",
        r#"a: {{ include "name" .Subcharts.first | quote }}
b: {{ toJson .Chart.Dependencies }}
c: {{ tpl "{{ .Values.none }}{{ include \"name\" . }}" . | len }}"#,
    );
    assert_has(&desk.assert_renders_as_helm(&["web", "--include-crds"]), &["name: second false", r#""port":5432"#]);
    assert!(
        !desk.assert_renders_as_helm(&["web", "--include-crds", "--set=second.enabled=false"]).contains("/second/")
    );
}

#[test]
fn documents_are_cut_and_ordered_as_in_helm() {
    let desk = Desk::new();
    let hook = |events| format!("kind: Job\nmetadata:\n  annotations: {{helm.sh/hook: '{events}'}}\n");
    desk.chart("web", json!({}));
    desk.write("web/templates/a.yaml", "\n---\nkind: Zebra  \n\n---\n---\nkind: Service\n--- # why\nkind: Ant\n\n\n");
    desk.write("web/templates/b/c.yaml", "# only a comment\n---\r\nkind: Namespace\r\n---\n");
    desk.write(
        "web/templates/hooks.yaml",
        ["Post-Install, test", "crd-install", "pre-upgrade"].map(hook).join("---\n"),
    );
    for flags in [&[][..], &["--no-hooks"], &["--skip-tests"], &["--skip-tests=false"], &["-s", "templates/[ah]*"]] {
        desk.assert_renders_as_helm(&[&["web"], flags].concat());
    }
}
