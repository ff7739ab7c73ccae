//! Files that the real sops encrypted.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kusync::render::{Error, ErrorKind, Render};
use serde_json::{Value, json};

use crate::fixture::{Fixture, assert_contains, data, names, objects};
use crate::support::{Gpg, config_map, run, tool};
use crate::tools::{AgeKey, build, documents};

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: marker-value\n";
const ONLY_DATA: &[&str] = &["--encrypted-regex", "^(data|stringData|spec)$"];
const AWKWARD: &str = r#"# A comment at the top.
apiVersion: example.com/v1
kind: Widget
metadata:
  name: awkward # and one in line
status: &values
  # One in a map.
  numbers: [1, -7, 0x1F, 1.50, 1e21, 0.0000001, 9007199254740993]
  texts: ["yes", "007", "", " padded ", "two\nlines\n", "é日本😀", "a: b", "null", "<&>"]
  others: [true, False, ~, 2001-01-01, "2001-01-01", {}, [], [[a]]]
  when: 2001-01-01T10:00:00.50+02:00
  list:
  # One in a list.
  - a
  - key: value
    key_unencrypted: 1.0
  # One at its end.
spec: *values
---
---
"#;

type Edit = fn(&str) -> String;

/// A repository, and a key that its render has.
struct Vault {
    fixture: Fixture,
    key: AgeKey,
}

impl Vault {
    fn new() -> Self {
        Self::with(AgeKey::generate(&[]))
    }

    fn with(key: AgeKey) -> Self {
        let mut fixture = Fixture::new();
        fixture.decryption = data(&[("age.agekey", &key.identity)]);
        Self { fixture, key }
    }

    fn encrypt(&self, path: &str, content: impl AsRef<[u8]>, args: &[&str]) {
        self.key.encrypt(&self.fixture.repo, path, content, args);
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.fixture.repo.dir.join(path)).unwrap()
    }

    fn edit(&self, path: &str, edit: impl FnOnce(&str) -> String) {
        let before = self.read(path);
        self.fixture.repo.write(path, edit(&before));
        assert_ne!(self.read(path), before);
    }

    fn render(&self) -> Result<Render, Error> {
        self.fixture.render_files(json!({"decryption": {"secretRef": {"name": "age"}}}))
    }

    /// Checks the render against `sops decrypt` of these files followed by `kustomize build`, and gives it.
    #[track_caller]
    fn assert_as_sops_and_kustomize(&self, kustomization: Value, encrypted: &[&str]) -> Vec<Value> {
        let repo = self.fixture.repo.write("kustomization.yaml", kustomization);
        let ours = objects(&self.render().unwrap());
        for file in encrypted {
            run(self.key.sops(repo).args(["--decrypt", "--in-place", file]));
        }
        assert_eq!(ours, documents(&run(&mut build(tool("kustomize"), &repo.dir))));
        ours
    }

    #[track_caller]
    fn assert_refused(&self, parts: &[&str]) {
        let error = self.render().unwrap_err();
        assert_contains(&error, parts);
        assert_eq!((error.kind(), error.is_transient()), (ErrorKind::Decryption, false));
        assert!(!format!("{error:?}").contains("marker"), "{error:?}");
    }
}

#[test]
fn yaml_with_several_documents_and_comments_opens_however_it_was_encrypted() {
    let partly = ["--mac-only-encrypted", "--unencrypted-regex", "^(status|metadata)$"];
    for args in [&[][..], ONLY_DATA, &partly, &["--encrypted-comment-regex", "in a map"]] {
        let vault = Vault::new();
        vault.encrypt("a.yaml", format!("{AWKWARD}{SECRET}"), args);
        let objects =
            vault.assert_as_sops_and_kustomize(json!({"resources": ["a.yaml"], "namePrefix": "p-"}), &["a.yaml"]);
        assert_eq!(objects[0]["stringData"]["password"], "marker-value");
    }
}

#[test]
fn json_dotenv_and_binary_files_give_the_secret_and_the_hash_that_their_plain_form_does() {
    let vault = Vault::new();
    vault.encrypt(
        "a.json",
        r#"{"z": 1, "a": {"f": 1.50, "l": [true, null, "<é>\n", {}, []], "n_unencrypted": 2.0}}"#,
        &[],
    );
    vault.encrypt("data.json", r#"{"data": "text"}"#, &[]);
    vault.encrypt("a.env", "# comment\nA=b\\nc\n\nB=\"q\"\nC=\nD_unencrypted=x=y\\nz\n", &[]);
    vault.encrypt("a.bin", b"\xff\x00\r\nabc", &[]);
    vault.encrypt("tls.key", "-----BEGIN-----\nabc\n", &[]);
    let files = ["a.json", "data.json", "a.env", "a.bin", "tls.key"];
    vault.assert_as_sops_and_kustomize(
        json!({"secretGenerator": [{"name": "s", "envs": ["a.env"], "files": files}]}),
        &files,
    );
}

const COMMENTED: &str = r#"# At the top.

a: 1 # In line.
map: # After a key.
  # Above the first.
  "80": 'plain'
  y: [2.0, "<<", 1000000.5, "1:20", "tab\there", "space \nbreak"]
  z: " indented\nlines\n\n"
  zz: [a]
  # Below the last.
list:
# Above an item.
- a # After an item.
- -0.0
- k: v
  # Above the second key.
  j: |
    two
    lines
- - x
  # Inside.
clear_unencrypted:
  # Open.
  q: 1.0 # Open, in line.
  l:
  # Open, in a list.
  - 'on' # Open, after an item.
  m:
    # Open, and deeper.
    - n: 0x10
# At the end.
---
# In the second document.
b: {}
"#;
const INI: &str = "; top\ng = 1\n# section\n[one]\n; key\n#more\na = b ; in line\nlong_key = \"quoted\"\nempty =\n\
    marks = `x;y`\npadded = \" a \"\nlines = \"\"\"two\nlines\"\"\"\nopen_unencrypted = `a#b`\n[none]\n[two.x]\nk: v\n";

impl Vault {
    /// What a generator makes of `key=path`.
    fn generated(&self, key: &str, path: &str) -> Result<String, Error> {
        let generator = json!({"name": "s", "files": [format!("{key}={path}")]});
        self.fixture.repo.write("kustomization.yaml", json!({"secretGenerator": [generator]}));
        let encoded = objects(&self.render()?)[0]["data"][key].as_str().unwrap().replace('\n', "");
        Ok(String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap())
    }

    fn sops_decrypt(&self, path: &str, format: &str) -> String {
        let output =
            self.key.sops(&self.fixture.repo).args(["decrypt", "--output-type", format, path]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
fn yaml_and_ini_files_in_a_generator_have_the_bytes_of_sops_decrypt() {
    let vault = Vault::new();
    let files = [("yaml", AWKWARD), ("yaml", COMMENTED), ("ini", INI), ("ini", "[a]\nb=c\n")];
    for (format, content) in files {
        for args in [&[][..], &["--encrypted-regex", "^(a|b|list|spec)$"]] {
            let path = format!("a.{format}");
            vault.encrypt(&path, content, args);
            let expected = vault.sops_decrypt(&path, format);
            assert_eq!(vault.generated("no-extension", &path).unwrap(), expected, "{args:?}");
            vault.edit(&path, |text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
            assert_eq!(vault.generated(&path, &path).unwrap(), expected, "{args:?}, from Windows");
        }
    }
}

#[test]
fn a_file_is_converted_to_the_format_that_its_key_names() {
    let vault = Vault::new();
    vault.encrypt("c.enc.yaml", COMMENTED, &[]);
    vault.encrypt("flat.yaml", "A: 1\n# note\nB: true\nC: \"x\\ny\"\nD: 1.50\n", &[]);
    vault.encrypt("a.json", r#"{"s": {"n": 10000000, "f": 1e21, "t": "<x>"}}"#, &[]);
    vault.encrypt("a.env", "A=1\n#note\nB=x\\ny\n", &[]);
    vault.encrypt("a.ini", INI, &[]);
    for (key, path, format) in [
        ("config.json", "c.enc.yaml", "json"),
        (".dockerconfigjson", "flat.yaml", "json"),
        ("a.env", "flat.yaml", "dotenv"),
        ("a.yml", "a.json", "yaml"),
        ("b.json", "a.json", "json"),
        ("a.yaml", "a.env", "yaml"),
        ("a.json", "a.ini", "json"),
    ] {
        assert_eq!(vault.generated(key, path).unwrap(), vault.sops_decrypt(path, format), "{key}={path}");
    }
    assert_contains(vault.generated("a.env", "c.enc.yaml").unwrap_err(), &["c.enc.yaml", "another extension"]);
}

#[test]
fn an_object_for_something_else_to_decrypt_keeps_its_ciphertext() {
    let vault = Vault::new();
    let marked = |key: &str| SECRET.replace("name: db", &format!("name: kept\n  annotations: {{{key}: Disabled}}"));
    let sops_secret =
        "apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: kept}\nspec: {a: b}\n";
    for kept in [marked("kustomize.toolkit.fluxcd.io/decrypt"), marked("kusync.dev/decrypt"), sops_secret.into()] {
        vault.encrypt("a.yaml", &kept, ONLY_DATA);
        let expected = documents(&vault.read("a.yaml"));
        assert_eq!(objects(&vault.render().unwrap()), expected);
        assert_eq!(objects(&vault.fixture.render_files(json!({})).unwrap()), expected);

        vault.encrypt("a.yaml", format!("{SECRET}---\n{kept}"), ONLY_DATA);
        let expected = [documents(SECRET).remove(0), documents(&vault.read("a.yaml")).remove(1)];
        assert_eq!(objects(&vault.render().unwrap()), expected);
    }
    vault.encrypt("a.yaml", SECRET, ONLY_DATA);
    let kustomization = json!({"resources": ["a.yaml"], "commonAnnotations": {"kusync.dev/decrypt": "disabled"}});
    vault.fixture.repo.write("kustomization.yaml", kustomization);
    vault.assert_refused(&["a.yaml", "must say so in this file"]);
}

#[test]
fn a_pgp_key_opens_what_gpg_encrypted() {
    let mut vault = Vault::new();
    for algorithm in ["rsa2048", "cv25519"] {
        let gpg = Gpg::ed25519();
        gpg.run(&["--quick-add-key", &gpg.fingerprint, algorithm, "encr", "never"]);
        let repo = vault.fixture.repo.write("a.yaml", SECRET).write("a.env", "A=b\n");
        repo.write("kustomization.yaml", "{resources: [a.yaml], secretGenerator: [{name: s, envs: [a.env]}]}");
        for path in ["a.yaml", "a.env"] {
            let mut sops = vault.key.sops(repo);
            sops.envs(gpg.command().get_envs().filter_map(|(name, value)| Some((name, value?))));
            run(sops.env("SOPS_GPG_EXEC", tool("gpg")).args([
                "encrypt",
                "--in-place",
                "--pgp",
                &gpg.fingerprint,
                path,
            ]));
        }
        vault.assert_refused(&["lacks the PGP key", &gpg.fingerprint]);
        vault.fixture.decryption = data(&[("sops.asc", &run(gpg.command().args(["--export-secret-keys", "--armor"])))]);
        let objects = objects(&vault.render().unwrap());
        assert_eq!((&objects[0], &objects[1]["data"]["A"]), (&documents(SECRET)[0], &json!("Yg==")));
    }
}

#[test]
fn patches_and_json_manifests_are_opened_too() {
    let vault = Vault::new();
    vault.encrypt("a.json", json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}}).to_string(), &[]);
    vault.encrypt("one.yaml", SECRET, ONLY_DATA);
    vault.encrypt("two.yaml", SECRET.replace("password", "token"), &[]);
    let kustomization =
        json!({"resources": ["a.json"], "patches": [{"path": "one.yaml"}], "patchesStrategicMerge": ["two.yaml"]});
    let objects = vault.assert_as_sops_and_kustomize(kustomization, &["a.json", "one.yaml", "two.yaml"]);
    assert_eq!(objects[0]["stringData"], json!({"password": "marker-value", "token": "marker-value"}));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let mut vault = Vault::new();
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let files = [("a.yaml", SECRET), ("a.env", "A=b\nC_unencrypted=d\n"), ("a.bin", "x\n")];
    files.iter().for_each(|(path, content)| vault.encrypt(path, content, &[]));
    let generator = json!({"name": "s", "envs": ["a.env"], "files": ["a.bin"]});
    vault.fixture.repo.write("kustomization.yaml", json!({"resources": ["a.yaml"], "secretGenerator": [generator]}));
    let clean = objects(&vault.render().unwrap());
    files.iter().for_each(|(path, _)| vault.edit(path, windows));
    vault.fixture.decryption = data(&[("age.agekey", &windows(&vault.key.identity))]);
    assert_eq!(objects(&vault.render().unwrap()), clean);
}

#[test]
fn files_that_were_encrypted_apart_can_be_joined() {
    let vault = Vault::new();
    vault.encrypt("a.yaml", SECRET.replace("db", "other"), ONLY_DATA);
    let first = vault.read("a.yaml");
    vault.encrypt("a.yaml", SECRET, &[]);
    vault.edit("a.yaml", |second| format!("{first}---\n{}\n---\n{second}", config_map("plain", "")));
    assert_eq!(names(&vault.render().unwrap()), ["plain", "db", "other"]);
}

#[test]
fn a_post_quantum_key_works() {
    let vault = Vault::with(AgeKey::generate(&["-pq"]));
    vault.encrypt("a.yaml", SECRET, &[]);
    assert_eq!(objects(&vault.render().unwrap()), documents(SECRET));
}

#[test]
fn key_groups_need_as_many_keys_as_their_threshold() {
    let mut vault = Vault::new();
    let [second, third] = [(); 2].map(|()| AgeKey::generate(&[]));
    let groups = [&vault.key, &second, &third].map(|key| json!({"age": [key.recipient]}));
    let repo = &vault.fixture.repo;
    repo.write(".sops.yaml", json!({"creation_rules": [{"shamir_threshold": 2, "key_groups": groups}]}));
    repo.write("kustomization.yaml", "{resources: [a.yaml], secretGenerator: [{name: s, envs: [a.env]}]}");
    for (path, content) in [("a.yaml", SECRET), ("a.env", "A=b\n")] {
        run(vault.key.sops(repo.write(path, content)).args(["--encrypt", "--in-place", path]));
    }
    vault.assert_refused(&["lacks the age key"]);
    vault.fixture.decryption = data(&[("a.agekey", &vault.key.identity), ("b.agekey", &third.identity)]);
    let objects = objects(&vault.render().unwrap());
    assert_eq!((&objects[0], &objects[1]["data"]["A"]), (&documents(SECRET)[0], &json!("Yg==")));
}

#[test]
fn a_file_that_was_changed_after_encryption_is_refused() {
    let vault = Vault::new();
    let drop_value = |text: &str| text.lines().filter(|line| !line.contains("password")).collect::<Vec<_>>().join("\n");
    let edits: [(Edit, &str); 7] = [
        (|text| text.replacen("GCM,data:", "GCM,data:AAAA", 1), "value of `stringData.password` was changed"),
        (|text| text.replace("password:", "token:"), "value of `stringData.token` was changed or moved"),
        (|text| text.replace("name: db", "name: mine"), "MAC does not match"),
        (|text| text.replace("lastmodified: \"2", "lastmodified: \"3"), "MAC does not match"),
        (|text| text.split("\n---\n").next().unwrap().into(), "MAC does not match"),
        (drop_value, "MAC does not match"),
        (|text| format!("<<<<<<< HEAD\n{text}"), "not valid YAML"),
    ];
    for (edit, cause) in edits {
        vault.encrypt("a.yaml", format!("{SECRET}---\n{}", config_map("second", "x")), ONLY_DATA);
        vault.edit("a.yaml", edit);
        vault.assert_refused(&["a.yaml", cause]);
    }
}

#[test]
fn a_changed_dotenv_or_ini_file_is_refused() {
    let vault = Vault::new();
    vault.fixture.repo.write("kustomization.yaml", "secretGenerator: [{name: s, envs: [a.env]}]");
    vault.encrypt("a.env", "A=marker-value\n", &[]);
    vault.edit("a.env", |text| format!("B=added\n{text}"));
    vault.assert_refused(&["a.env", "MAC does not match"]);

    let edits: [Edit; 2] =
        [|text| format!("b = added\r{}", text.replace('\n', "\r")), |text| text.replace("\nmac ", "\nMAC ")];
    for edit in edits {
        vault.encrypt("a.ini", "a = marker-value\n", &[]);
        vault.edit("a.ini", edit);
        assert_contains(vault.generated("a.ini", "a.ini").unwrap_err(), &["a.ini", "MAC does not match"]);
    }
}

#[test]
fn without_its_key_an_encrypted_file_is_an_error_and_never_ciphertext() {
    let mut vault = Vault::new();
    vault.fixture.decryption = data(&[("other.agekey", &AgeKey::generate(&[]).identity)]);
    for (path, content, kustomization) in [
        ("a.yaml", SECRET, "resources: [a.yaml]"),
        ("a.env", "A=b\n", "secretGenerator: [{name: s, envs: [a.env]}]"),
        ("a.bin", "x", "secretGenerator: [{name: s, files: [a.bin]}]"),
        ("a.json", r#"{"a": 1}"#, "configMapGenerator: [{name: s, files: [a.json]}]"),
    ] {
        vault.encrypt(path, content, &[]);
        vault.fixture.repo.write("kustomization.yaml", kustomization);
        vault.assert_refused(&[path, "lacks the age key", &vault.key.recipient]);
        assert_contains(vault.fixture.render_files(json!({})).unwrap_err(), &[path, "spec.decryption.secretRef"]);
    }
}

#[test]
fn ciphertext_that_cannot_be_opened_where_it_stands_is_refused() {
    let vault = Vault::new();
    vault.encrypt("a.yaml", SECRET, ONLY_DATA);
    vault.edit("a.yaml", |text| text.split("sops:").next().unwrap().into());
    vault.assert_refused(&["Secret db", "stringData.password is still encrypted"]);
}

#[test]
fn a_plain_directory_can_hold_encrypted_files_that_are_no_manifests() {
    let fixture = Fixture::new();
    AgeKey::generate(&[]).encrypt(&fixture.repo, "terraform.yaml", "token: abc\n", &[]);
    fixture.repo.write("a.yaml", config_map("a", "values look like ENC[AES256_GCM,data:...]"));
    assert_eq!(names(&fixture.render_files(json!({})).unwrap()), ["a"]);
}

#[test]
fn a_bad_decryption_secret_is_named_and_not_quoted() {
    let mut vault = Vault::new();
    for (secret, cause) in [
        (None, "does not exist"),
        (data(&[("key.txt", &vault.key.identity)]), "ends in .agekey"),
        (data(&[("a.agekey", "AGE-SECRET-KEY-1marker")]), "bad key a.agekey"),
    ] {
        vault.fixture.decryption = secret;
        vault.assert_refused(&["Secret age", cause]);
    }
}

#[test]
fn decrypted_values_are_masked_but_the_object_can_still_be_named() {
    let vault = Vault::new();
    vault.encrypt("a.yaml", config_map("settings", "marker-value").to_string(), &[]);
    let masked = vault.render().unwrap().secrets.redact("ConfigMap settings: marker-value bWFya2VyLXZhbHVl");
    assert_eq!(masked, "ConfigMap settings: *** ***");

    vault.encrypt("a.yaml", SECRET.replace("marker-value", "pass${marker}word"), ONLY_DATA);
    let error = vault.fixture.render_files(json!({"decryption": {"secretRef": {"name": "age"}}, "substitute": {}}));
    let message = error.unwrap_err().to_string();
    assert!(message.contains("Secret db") && !message.contains("marker"), "{message}");
}
