//! A user of Gitea who pushes and signs with the real tools.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Gitea, GiteaUser, run, tool};

pub struct Publisher {
    pub user: GiteaUser,
    /// `127.0.0.1:PORT/USER`.
    base: String,
    home: TempDir,
}

#[derive(Clone, Copy, Debug)]
pub enum Format {
    /// cosign 3's.
    Bundle,
    /// The older one.
    Simple,
}

/// Arguments that keep cosign 3 away from the public Sigstore services.
const OFFLINE: [&str; 4] = ["--signing-config", "signing.json", "--trusted-root", "root.json"];

impl Publisher {
    pub fn public(name: &str) -> Self {
        Self::new(Gitea::shared().user(name))
    }

    pub fn private(name: &str) -> Self {
        Self::new(Gitea::shared().private_user(name))
    }

    fn new(user: GiteaUser) -> Self {
        let publisher =
            Self { base: format!("{}/{}", Gitea::shared().host, user.name), user, home: TempDir::new().unwrap() };
        publisher.write(".docker/config.json", publisher.docker_config());
        publisher.write("signing.json", json!({"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json"}));
        publisher.write("root.json", json!({"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}));
        publisher
    }

    pub fn docker_config(&self) -> String {
        let auth = BASE64_STANDARD.encode(format!("{}:{}", self.user.name, self.user.password));
        json!({"auths": {&Gitea::shared().host: {"auth": auth}}}).to_string()
    }

    /// The keys of a Secret.
    pub fn login(&self) -> [(&str, &str); 2] {
        [("username", &self.user.name), ("password", &self.user.password)]
    }

    /// The `repo` of its charts.
    pub fn registry(&self) -> String {
        format!("oci://{}", self.base)
    }

    /// The repository that everything is pushed to.
    pub fn url(&self) -> String {
        format!("oci://{}/shop", self.base)
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.home.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl ToString) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content.to_string()).unwrap();
        self
    }

    /// Pushes the folder `files`, and gives the digest.
    pub fn flux_push(&self, tag: &str) -> String {
        let mut flux = self.command("flux");
        flux.args(["push", "artifact", &format!("{}:{tag}", self.url()), "--path=files", "--output=json"]);
        flux.args(["--source=https://example.com/shop.git", &format!("--revision=main@sha1:{}", "c".repeat(40))]);
        serde_json::from_str::<serde_json::Value>(&run(&mut flux)).unwrap()["digest"].as_str().unwrap().into()
    }

    /// Pushes `paths` of the folder `files`.
    pub fn oras_push(&self, tag: &str, paths: &[&str]) {
        let mut oras = self.command("oras");
        run(oras.current_dir(self.path("files")).args(["push", "--plain-http", &self.reference(tag)]).args(paths));
    }

    /// Copies the manifest at one tag to another.
    pub fn oras_tag(&self, from: &str, to: &str) {
        run(self.command("oras").args(["tag", "--plain-http", &self.reference(from), to]));
    }

    /// The bytes of `manifests/REFERENCE` or `blobs/DIGEST`.
    pub fn download(&self, path: &str) -> Vec<u8> {
        let (kind, reference) = path.split_once("s/").unwrap();
        let reference = format!("{}/shop{}{reference}", self.base, if reference.contains(':') { '@' } else { ':' });
        run(self.command("oras").args([kind, "fetch", "--plain-http", "--output=download", &reference]));
        fs::read(self.path("download")).unwrap()
    }

    /// The archive of the chart `shop`.
    pub fn package(&self, version: &str) -> Vec<u8> {
        self.write("shop/Chart.yaml", json!({"apiVersion": "v2", "name": "shop", "version": version}));
        run(self.command("helm").args(["package", "shop"]));
        fs::read(self.path(&format!("shop-{version}.tgz"))).unwrap()
    }

    /// Gives the archive, and the digest that Helm prints.
    pub fn helm_push(&self, version: &str) -> (Vec<u8>, String) {
        let archive = self.package(version);
        let mut helm = self.command("helm");
        let output =
            helm.args(["push", "--plain-http", &format!("shop-{version}.tgz"), &self.registry()]).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (archive, printed.lines().find_map(|line| line.strip_prefix("Digest: ")).expect(&printed).into())
    }

    /// Makes the cosign key `name`, and gives its public half. `options` for `openssl genpkey` choose another type.
    pub fn key(&self, name: &str, options: &[&str]) -> String {
        if options.is_empty() {
            run(self.command("cosign").args(["generate-key-pair", "--output-key-prefix", name]));
        } else {
            run(self.command("openssl").args(["genpkey", "-out", "key.pem"]).args(options));
            run(self.command("cosign").args(["import-key-pair", "--key=key.pem", "--output-key-prefix", name]));
        }
        fs::read_to_string(self.path(&format!("{name}.pub"))).unwrap()
    }

    pub fn sign(&self, tag: &str, key: &str, format: Format) {
        let options: &[&str] = match format {
            Format::Bundle => &OFFLINE,
            Format::Simple => &["--use-signing-config=false", "--new-bundle-format=false", "--tlog-upload=false"],
        };
        run(self.cosign("sign", tag, key).args(options));
    }

    /// Signs a statement about the artifact, which is not the same as signing the artifact.
    pub fn attest(&self, tag: &str, key: &str) {
        self.write("report.json", json!({"vulnerable": true}));
        run(self
            .cosign("attest", tag, key)
            .args(["--predicate=report.json", "--type=https://example.com/scan"])
            .args(OFFLINE));
    }

    fn cosign(&self, verb: &str, tag: &str, key: &str) -> Command {
        let mut cosign = self.command("cosign");
        cosign.args([verb, "--yes", &format!("--key={key}.key"), &self.reference(tag)]);
        cosign
    }

    fn reference(&self, tag: &str) -> String {
        format!("{}/shop:{tag}", self.base)
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(tool(name));
        command.current_dir(self.home.path()).env_clear().env("HOME", self.home.path()).env("COSIGN_PASSWORD", "");
        command
    }
}
