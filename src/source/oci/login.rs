//! Logins from a Docker config: a `kubernetes.io/dockerconfigjson` Secret, or the files of the user's own tools.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use url::Url;

use super::address::canonical_host;
use crate::source::Error;

/// What Docker calls Docker Hub when it stores a login.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";

#[derive(Clone)]
pub enum Login {
    /// The value of an `Authorization` header.
    Header(String),
    /// An OAuth2 refresh token, which only the registry's token service takes.
    Refresh(String),
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DockerConfig {
    auths: BTreeMap<String, Entry>,
    creds_store: Option<String>,
    cred_helpers: BTreeMap<String, String>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct Entry {
    username: String,
    password: String,
    /// `username:password` in base64.
    auth: String,
    identitytoken: String,
    registrytoken: String,
}

impl DockerConfig {
    /// From the Secret's keys, which `get` reads. The error does not quote the JSON, which is all secret.
    pub fn from_secret(get: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, Error> {
        let config = match (get(".dockerconfigjson").or_else(|| get("config.json")), get(".dockercfg")) {
            (Some(text), _) => serde_json::from_str(&text),
            (None, Some(text)) => serde_json::from_str(&text).map(|auths| Self { auths, ..Self::default() }),
            (None, None) => return Ok(None),
        };
        let config = config.ok().filter(|config| config.auths.values().any(|entry| entry.login().is_some()));
        config.map(Some).ok_or_else(|| {
            Error::invalid(
                "the Secret's Docker config is not JSON with a login under auths; \
                 make it with kubectl create secret docker-registry",
            )
        })
    }

    /// The login for `path` on the server of `url`. As for the kubelet, a key may have a `*.` or a path, and the
    /// longest one wins.
    pub fn login(&self, url: &Url, path: &str) -> Option<Login> {
        let fitting =
            self.auths.iter().filter_map(|(key, entry)| Some((fit(key, url.authority(), path)?, entry.login()?)));
        fitting.max_by_key(|(fit, _)| *fit).map(|(_, login)| login)
    }

    /// What `helm registry login` or `docker login` stored for the person at the command line.
    pub fn users_login(url: &Url, path: &str) -> Option<Login> {
        let variable = |name, rest: &str| env::var_os(name).map(|dir| PathBuf::from(dir).join(rest));
        let helm = (env::var_os("HELM_REGISTRY_CONFIG").map(PathBuf::from))
            .or_else(|| variable("HELM_CONFIG_HOME", "registry/config.json"))
            .or_else(|| variable("XDG_CONFIG_HOME", "helm/registry/config.json"))
            .or_else(|| variable("HOME", ".config/helm/registry/config.json"));
        let docker = variable("DOCKER_CONFIG", "config.json").or_else(|| variable("HOME", ".docker/config.json"));
        [helm, docker].into_iter().flatten().find_map(|file| {
            let config: Self = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
            config.login(url, path).or_else(|| config.ask_helper(url.authority()))
        })
    }

    fn ask_helper(&self, host: &str) -> Option<Login> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Answer {
            username: String,
            secret: String,
        }

        let server = if host == canonical_host("docker.io") { DOCKER_HUB_KEY } else { host };
        let helper = self.cred_helpers.get(server).or(self.creds_store.as_ref())?;
        let mut command = Command::new(format!("docker-credential-{helper}"));
        let mut child =
            command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        // A helper that does not read its input has failed, which its output shows.
        let _ = child.stdin.take()?.write_all(server.as_bytes());
        let Answer { username, secret } = serde_json::from_slice(&child.wait_with_output().ok()?.stdout).ok()?;
        match username.as_str() {
            "<token>" => Some(Login::Refresh(secret)),
            _ => Entry { username, password: secret, ..Entry::default() }.login(),
        }
    }
}

impl Entry {
    fn login(&self) -> Option<Login> {
        let Self { username, password, auth, identitytoken, registrytoken } = self;
        if !identitytoken.is_empty() {
            return Some(Login::Refresh(identitytoken.clone()));
        }
        if !registrytoken.is_empty() {
            return Some(Login::Header(format!("Bearer {registrytoken}")));
        }
        // `echo user:password | base64` wraps its lines and keeps the newline.
        let decoded = BASE64_STANDARD.decode(auth.split_whitespace().collect::<String>()).unwrap_or_default();
        let pair = match decoded.trim_ascii_end() {
            [] if password.is_empty() => return None,
            [] => format!("{username}:{password}").into_bytes(),
            pair => pair.to_vec(),
        };
        Some(Login::Header(format!("Basic {}", BASE64_STANDARD.encode(pair))))
    }
}

/// How closely a key such as `https://example.com/v2/` or `*.example.com/team` names a repository, if it does.
fn fit(key: &str, host: &str, path: &str) -> Option<(usize, bool)> {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest).to_ascii_lowercase();
    let (pattern, prefix) = key.split_once('/').unwrap_or((&key, ""));
    let pattern = canonical_host(pattern.trim_end_matches(":443"));
    let prefix = Some(prefix.trim_matches('/')).filter(|prefix| !matches!(*prefix, "v1" | "v2")).unwrap_or("");
    let is_exact = pattern == host;
    let is_sibling =
        pattern.strip_prefix("*.").is_some_and(|domain| host.split_once('.').is_some_and(|(_, rest)| rest == domain));
    let is_below =
        prefix.is_empty() || path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    ((is_exact || is_sibling) && is_below).then_some((prefix.len(), is_exact))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> Result<Option<DockerConfig>, Error> {
        DockerConfig::from_secret(|key| (key == ".dockerconfigjson").then(|| text.to_owned()))
    }

    #[test]
    fn a_login_serves_only_the_repositories_that_its_key_names() {
        let keys = [DOCKER_HUB_KEY, "a.test", "a.test/team", "http://a.test:5000/v2/", "*.b.test"];
        let auths: BTreeMap<_, _> = keys.iter().map(|key| (key, json!({"registrytoken": key}))).collect();
        let config = parse(&json!({"auths": auths}).to_string()).unwrap().unwrap();
        for (host, path, expected) in [
            ("registry-1.docker.io", "library/shop", Some(DOCKER_HUB_KEY)),
            ("a.test", "team/shop", Some("a.test/team")),
            ("a.test", "teams/shop", Some("a.test")),
            ("a.test:5000", "shop", Some("http://a.test:5000/v2/")),
            ("x.b.test", "shop", Some("*.b.test")),
            ("a.test:5001", "shop", None),
            ("x.a.test", "shop", None),
            ("xb.test", "shop", None),
        ] {
            let found = match config.login(&format!("https://{host}").parse().unwrap(), path) {
                Some(Login::Header(header)) => Some(header),
                _ => None,
            };
            assert_eq!(found, expected.map(|key| format!("Bearer {key}")), "{host}/{path}");
        }
    }

    #[test]
    fn a_config_without_a_login_is_refused_and_not_quoted() {
        for text in [r#"{"auths": "hunter2"}"#, "hunter2", r#"{"auths": {"a.test": {}}, "credsStore": "hunter2"}"#] {
            assert!(!parse(text).err().expect(text).to_string().contains("hunter2"));
        }
    }
}
