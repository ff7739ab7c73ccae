//! No path of a replacement, a field spec, a variable or a JSON patch, and no selector, makes a build panic or hang.

#![no_main]

use kusync_fuzz::build;
use serde_json::json;

const OBJECT: &str = r#"
kind: A
metadata: {name: a, labels: {a.b/c: d}}
s: text
n: 1
e:
l: [{name: a, v: [1, x], m: {k: v}}, {name: b}, c, [d]]
j: '{"k": [1, {"name": "a"}]}'
y: "k:\n- name: a # comment\n"
"#;

libfuzzer_sys::fuzz_target!(|input: (u8, &str)| {
    let (choice, path) = input;
    let (all, flag) = (json!({"kind": "A"}), choice & 1 == 1);
    let replace = |from, to| {
        let target = json!({"select": all, "fieldPaths": [to], "options": {"create": flag}});
        json!([{"source": {"kind": "A", "fieldPath": from}, "targets": [target]}])
    };
    let patch =
        |path| json!([{"op": if flag { "add" } else { "move" }, "from": "/l", "path": path, "value": 1}]).to_string();
    let (field, value) = match choice / 2 % 6 {
        0 => ("replacements", replace(path, "s")),
        1 => ("replacements", replace("s", path)),
        2 => ("labels", json!([{"pairs": {"k": "v"}, "fields": [{"path": path, "create": flag}]}])),
        3 => ("vars", json!([{"name": "V", "objref": {"kind": "A", "name": "a"}, "fieldref": {"fieldPath": path}}])),
        4 => ("patches", json!([{"target": all, "patch": patch(path)}])),
        _ => {
            ("patches", json!([{"target": {if flag { "name" } else { "labelSelector" }: path}, "patch": patch("/s")}]))
        }
    };
    let kustomization = json!({"resources": ["a.yaml"], field: value}).to_string();
    let files = [("a.yaml", OBJECT.into()), ("kustomization.yaml", kustomization)];
    let _ = build(files).and_then(|output| output.to_yaml());
});
