//! What a Secret says about another cluster: where it is, and who we are there.
//!
//! A kubeconfig can run programs and read files, so no library gets to see one. Only what is listed here is copied.

use std::collections::BTreeMap;
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use url::Url;

use super::{Digest, digest};

/// Flux reads these in this order, and Cluster API writes the first.
const KUBECONFIG_KEYS: [&str; 2] = ["value", "value.yaml"];
/// What Argo CD calls the cluster that it runs in.
const IN_CLUSTER: &str = "https://kubernetes.default.svc";

const PROGRAM: &str = "would run a program or a plugin; put a token or a client certificate in its place";
const FILE: &str = "names a file; put the content into the Secret, as `kubectl config view --flatten --minify` does";
const UNCHECKED: &str = "skips the check of the server's certificate; give its authority instead";
const PROXY: &str = "names a proxy; set HTTPS_PROXY on the controller instead";
const PASSWORD: &str = "is basic authentication; put a token or a client certificate in its place";
const IMPERSONATION: &str = "impersonates; give the credentials of that user instead";

/// Fields that are refused rather than ignored, each with the reason.
const REFUSED_IN_CLUSTER: [(&str, &str); 3] =
    [("certificate-authority", FILE), ("insecure-skip-tls-verify", UNCHECKED), ("proxy-url", PROXY)];
const REFUSED_IN_USER: [(&str, &str); 11] = [
    ("exec", PROGRAM),
    ("auth-provider", PROGRAM),
    ("tokenFile", FILE),
    ("client-certificate", FILE),
    ("client-key", FILE),
    ("username", PASSWORD),
    ("password", PASSWORD),
    ("as", IMPERSONATION),
    ("as-uid", IMPERSONATION),
    ("as-groups", IMPERSONATION),
    ("as-user-extra", IMPERSONATION),
];
const REFUSED_IN_ARGO_CONFIG: [(&str, &str); 5] = [
    ("execProviderConfig", PROGRAM),
    ("awsAuthConfig", PROGRAM),
    ("proxyUrl", PROXY),
    ("username", PASSWORD),
    ("password", PASSWORD),
];
const REFUSED_IN_ARGO_TLS: [(&str, &str); 4] =
    [("insecure", UNCHECKED), ("caFile", FILE), ("certFile", FILE), ("keyFile", FILE)];

/// It has no `Debug`, so that it cannot be logged.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Credentials {
    pub(super) server: Url,
    /// In DER. Without any, the system's are trusted.
    authorities: Vec<Vec<u8>>,
    server_name: Option<String>,
    token: Option<String>,
    /// A certificate and its key, in PEM.
    client: Option<(Vec<u8>, Vec<u8>)>,
}

/// One map of the Secret. Errors name its fields, and never quote a value.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a Value);

impl Credentials {
    /// `None` for the Secret by which Argo CD means its own cluster. The error follows the Secret's name in a sentence.
    pub fn from_secret(data: &BTreeMap<String, Vec<u8>>) -> Result<Option<Self>, String> {
        if let Some((key, kubeconfig)) = KUBECONFIG_KEYS.iter().find_map(|key| Some((key, data.get(*key)?))) {
            return Self::from_kubeconfig(&document(key, kubeconfig)?).map(Some);
        }
        let Some(server) = data.get("server") else {
            return Err(
                "it has no key value or value.yaml with a kubeconfig, nor Argo CD's keys server and config".into()
            );
        };
        let config = document("config", data.get("config").map_or(b"{}", Vec::as_slice))?;
        Self::from_argo(String::from_utf8_lossy(server).trim_start_matches('\u{feff}').trim(), Fields(&config))
    }

    fn from_kubeconfig(kubeconfig: &Value) -> Result<Self, String> {
        let entry = |kind: &str, name: &Value| {
            let mut entries = kubeconfig[format!("{kind}s")].as_array().into_iter().flatten();
            entries.find(|entry| entry["name"] == *name).map(|entry| Fields(&entry[kind]))
        };
        let current = match kubeconfig["contexts"].as_array().map(Vec::as_slice) {
            Some([only]) if !is_set(&kubeconfig["current-context"]) => &only["name"],
            _ => &kubeconfig["current-context"],
        };
        let context = entry("context", current).ok_or("its current-context names none of its contexts")?;
        let cluster = entry("cluster", &context.0["cluster"]).ok_or("its context names none of its clusters")?;
        let user = entry("user", &context.0["user"]).unwrap_or(Fields(&Value::Null));
        cluster.refuse(&REFUSED_IN_CLUSTER)?;
        user.refuse(&REFUSED_IN_USER)?;
        let credentials = Self {
            server: server(&cluster.text("server")?.unwrap_or_default())?,
            authorities: cluster.authorities("certificate-authority-data")?,
            server_name: cluster.text("tls-server-name")?,
            token: user.text("token")?,
            client: user.client("client-certificate-data", "client-key-data")?,
        };
        credentials.complete()
    }

    fn from_argo(address: &str, config: Fields) -> Result<Option<Self>, String> {
        let tls = Fields(&config.0["tlsClientConfig"]);
        config.refuse(&REFUSED_IN_ARGO_CONFIG)?;
        tls.refuse(&REFUSED_IN_ARGO_TLS)?;
        let credentials = Self {
            server: server(address)?,
            authorities: tls.authorities("caData")?,
            server_name: tls.text("serverName")?,
            token: config.text("bearerToken")?,
            client: tls.client("certData", "keyData")?,
        };
        if address.trim_end_matches('/') == IN_CLUSTER && credentials.is_anonymous() {
            return Ok(None);
        }
        credentials.complete().map(Some)
    }

    fn is_anonymous(&self) -> bool {
        self.token.is_none() && self.client.is_none()
    }

    fn complete(self) -> Result<Self, String> {
        // A proxy on loopback brings its own credentials.
        if self.is_anonymous() && self.server.scheme() == "https" {
            return Err("it has neither a token nor a client certificate".into());
        }
        if self.token.as_ref().is_some_and(|token| !token.chars().all(|letter| letter.is_ascii_graphic())) {
            return Err("its token has a space, a line break or another character that no token has".into());
        }
        Ok(self)
    }

    /// Stands for the server and its authorities, whoever the user is.
    pub(super) fn endpoint(&self) -> Digest {
        digest(&(self.server.as_str(), &self.authorities))
    }

    pub(super) fn config(&self) -> Result<kube::Config, http::uri::InvalidUri> {
        let mut config = kube::Config::new(self.server.as_str().parse()?);
        config.root_cert = Some(self.authorities.clone()).filter(|authorities| !authorities.is_empty());
        config.tls_server_name = self.server_name.clone();
        config.auth_info.token = self.token.clone().map(Into::into);
        if let Some((certificate, key)) = &self.client {
            config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            // kube puts the certificate right behind the key.
            config.auth_info.client_key_data = Some(BASE64_STANDARD.encode([key.as_slice(), b"\n"].concat()).into());
        }
        Ok(config)
    }
}

impl Fields<'_> {
    fn refuse(self, refused: &[(&str, &str)]) -> Result<(), String> {
        let found = refused.iter().find(|(field, _)| is_set(&self.0[field]));
        found.map_or(Ok(()), |(field, why)| Err(format!("its field {field} is refused, because it {why}")))
    }

    fn text(self, field: &str) -> Result<Option<String>, String> {
        match &self.0[field] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            _ => Err(format!("its field {field} must be a string; quote it")),
        }
    }

    fn bytes(self, field: &str) -> Result<Option<Vec<u8>>, String> {
        let decode = |text: String| BASE64_STANDARD.decode(text.replace(char::is_whitespace, ""));
        self.text(field)?.map(decode).transpose().map_err(|_| format!("its field {field} is not base64"))
    }

    fn authorities(self, field: &str) -> Result<Vec<Vec<u8>>, String> {
        let Some(pem) = self.bytes(field)? else { return Ok(Vec::new()) };
        let certificates = CertificateDer::pem_slice_iter(&pem).map(|found| Some(found.ok()?.to_vec()));
        let certificates = certificates.collect::<Option<Vec<_>>>().filter(|certificates| !certificates.is_empty());
        certificates.ok_or_else(|| format!("its field {field} holds no PEM certificates"))
    }

    #[expect(clippy::type_complexity, reason = "a certificate and its key")]
    fn client(self, certificate: &str, key: &str) -> Result<Option<(Vec<u8>, Vec<u8>)>, String> {
        match (self.bytes(certificate)?, self.bytes(key)?) {
            (Some(_), None) | (None, Some(_)) => Err(format!("it needs both {certificate} and {key}, or neither")),
            (certificate, key) => Ok(certificate.zip(key)),
        }
    }
}

/// Tools write fields that they do not use as null, false or empty.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Bool(true) | Value::Number(_) => true,
    }
}

fn document(key: &str, bytes: &[u8]) -> Result<Value, String> {
    let malformed = |error: yaml::Error| format!("its key {key} is neither YAML nor JSON, in line {}", error.line);
    let documents = yaml::parse(bytes).map_err(malformed)?;
    let documents = documents.iter().map(yaml::Node::to_json).collect::<Result<Vec<_>, _>>().map_err(malformed)?;
    let found = documents.into_iter().find(Value::is_object);
    found.ok_or_else(|| format!("its key {key} holds no map of fields; is it encoded in base64 twice?"))
}

fn server(address: &str) -> Result<Url, String> {
    let is_loopback = |url: &Url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    };
    let url = Url::parse(address).ok().filter(|url| match url.scheme() {
        "https" => true,
        "http" => is_loopback(url),
        _ => false,
    });
    let url = url.ok_or("its server must be a URL that starts with https://")?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        return Err("its server must have no user, password, query or fragment".into());
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PEM: &str = "-----BEGIN CERTIFICATE-----\nAQID\n-----END CERTIFICATE-----\n";

    fn read(data: &[(&str, &str)]) -> Result<Option<Credentials>, String> {
        Credentials::from_secret(&data.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect())
    }

    fn kubeconfig(cluster: Value, user: Value) -> String {
        let mut entries = json!({"cluster": {"server": "https://hidden.test"}, "user": {"token": "hidden"}});
        json_patch::merge(&mut entries, &json!({"cluster": cluster, "user": user}));
        let config = json!({
            "clusters": [{"name": "hidden", "cluster": entries["cluster"]}],
            "users": [{"name": "unused", "user": {"exec": {"command": "a"}}}, {"name": "hidden", "user": entries["user"]}],
            "contexts": [{"name": "hidden", "context": {"cluster": "hidden", "user": "hidden"}}],
        });
        serde_yaml::to_string(&config).unwrap()
    }

    #[test]
    fn each_form_of_the_secret_gives_the_same_credentials() {
        let data = BASE64_STANDARD.encode(PEM);
        let cluster =
            json!({"certificate-authority-data": data, "tls-server-name": "api", "insecure-skip-tls-verify": false});
        let text = kubeconfig(cluster, json!({"client-certificate-data": data, "client-key-data": data}));
        let tls = json!({"insecure": false, "caData": data, "certData": data, "keyData": data, "serverName": "api"});
        let argo = json!({"bearerToken": "hidden", "tlsClientConfig": tls}).to_string();
        let expected = read(&[("value", &text)]).unwrap().unwrap();
        assert_eq!((&expected.authorities, expected.token.as_deref()), (&vec![vec![1, 2, 3]], Some("hidden")));
        let from_windows = format!("\u{feff}---\n{text}").replace('\n', "\r\n");
        for form in [vec![("value.yaml", &*from_windows)], vec![("server", "https://hidden.test\n"), ("config", &argo)]]
        {
            assert!(read(&form).unwrap().unwrap() == expected);
        }
        assert!(read(&[("server", IN_CLUSTER), ("config", r#"{"tlsClientConfig":{}}"#)]).unwrap().is_none());
    }

    #[test]
    fn what_is_not_inline_or_not_checked_is_refused_by_its_field_and_never_quoted() {
        let refused = |data: &[(&str, &str)], words: &str| {
            let message = read(data).err().unwrap();
            assert!(message.contains(words) && !message.contains("hidden"), "{words}: {message}");
        };
        for (field, _) in REFUSED_IN_CLUSTER {
            refused(&[("value", &kubeconfig(json!({field: "hidden"}), json!({})))], field);
        }
        for field in REFUSED_IN_USER.map(|(field, _)| field).into_iter().chain(["client-key-data"]) {
            refused(&[("value", &kubeconfig(json!({}), json!({field: "hidden"})))], field);
        }
        let argo = REFUSED_IN_ARGO_CONFIG.map(|(field, _)| (field, json!({field: {"hidden": 1}})));
        let tls = REFUSED_IN_ARGO_TLS.map(|(field, _)| (field, json!({"tlsClientConfig": {field: true}})));
        for (field, config) in argo.into_iter().chain(tls) {
            refused(&[("server", "https://hidden.test"), ("config", &config.to_string())], field);
        }
        for server in ["http://hidden.test", "https://hidden@a.test", "hidden.test:6443", "unix:///hidden"] {
            refused(&[("value", &kubeconfig(json!({"server": server}), json!({})))], "its server must");
        }
        refused(&[("value", &kubeconfig(json!({}), json!({"token": "hidden\nline"})))], "its token");
        refused(&[("value", &kubeconfig(json!({}), json!({"token": null})))], "neither a token");
        refused(&[("value", "hidden: [")], "neither YAML nor JSON");
        refused(&[("value", "hidden")], "base64 twice");
        refused(&[("hidden", "hidden")], "no key value");
    }
}
