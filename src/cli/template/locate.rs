//! Finds the chart that the command names: on disk, at a URL, in a repository or in a registry.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use helm::{Chart, Dependency};
use serde::Deserialize;

use crate::cli::{Context, Error, Result};
use crate::render::{BuildHost, Disk, load_chart, wanted_version};
use crate::source::{Credentials, is_oci};

#[derive(clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Where the chart is")]
#[group(id = "chart_flags")]
pub struct Args {
    /// The URL of the chart's repository
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// A version or a range [default: the highest]
    #[arg(long)]
    version: Option<String>,
    /// Without --version, take pre-releases too
    #[arg(long)]
    devel: bool,
    /// Pull the dependencies that charts/ lacks
    #[arg(long)]
    dependency_update: bool,
    /// Reach a registry over HTTP
    #[arg(long)]
    plain_http: bool,
    #[command(flatten)]
    login: Login,
    /// The repositories of `helm repo add` [default: Helm's]
    #[arg(long, value_name = "FILE", env = "HELM_REPOSITORY_CONFIG", hide_env = true)]
    repository_config: Option<PathBuf>,
    /// The logins of `helm registry login` [default: Helm's, or else Docker's]
    #[arg(long, value_name = "FILE", env = "HELM_REGISTRY_CONFIG", hide_env = true)]
    registry_config: Option<PathBuf>,
}

/// From the flags, or from Helm's list of repositories.
#[derive(clap::Args, Clone, Default, PartialEq, Deserialize)]
#[command(about = None, long_about = None)]
#[serde(rename_all = "camelCase")]
struct Login {
    /// The user at the repository or registry
    #[arg(long)]
    username: Option<String>,
    /// That user's password
    #[arg(long)]
    password: Option<String>,
    /// The authority that signed the server's certificate
    #[arg(long, value_name = "FILE")]
    ca_file: Option<String>,
    /// A client certificate
    #[arg(long, value_name = "FILE")]
    cert_file: Option<String>,
    /// Its key
    #[arg(long, value_name = "FILE")]
    key_file: Option<String>,
}

#[derive(Deserialize)]
struct Repository {
    name: String,
    url: String,
    #[serde(flatten)]
    login: Login,
}

impl Args {
    pub fn load(&self, chart: &str, host: &BuildHost) -> Result<Chart> {
        let mut loaded = self.find(chart, host)?;
        let missing: Vec<_> = loaded.missing_dependencies().filter(|_| self.dependency_update).cloned().collect();
        for dependency in missing {
            let found = self.dependency(&loaded, &dependency, Path::new(chart), host);
            loaded.add_dependency(found.context(format!("the dependency {}", dependency.name))?);
        }
        Ok(loaded)
    }

    fn find(&self, chart: &str, host: &BuildHost) -> Result<Chart> {
        let version = wanted_version(self.version.as_deref().filter(|version| !version.is_empty()), self.devel);
        if let Some(repo) = &self.repo {
            return self.pull(repo, chart, version, &self.login, host);
        }
        if Path::new(chart).exists() || chart.starts_with(['/', '.']) {
            return from_disk(Path::new(chart));
        }
        match chart.rsplit_once('/') {
            Some((registry, last)) if is_oci(chart) => {
                let (name, suffix) = last.split_once([':', '@']).unwrap_or((last, version));
                if self.version.is_some() && suffix != version && !suffix.contains("sha256:") {
                    return Err(Error::new("the chart's tag and --version differ; give one of them"));
                }
                self.pull(registry, name, suffix, &self.login, host)
            }
            Some(_) if chart.contains("://") => Ok(Chart::from_archive(&host.get(chart, &self.login.secret()?)?)?),
            Some((alias, name)) if let Some(known) = self.repository(|known| known.name == alias)? => {
                let login = if self.login == Login::default() { &known.login } else { &self.login };
                self.pull(&known.url, name, version, login, host)
            }
            _ => Err(Error::new(format!(
                "{chart} is no file or folder, nor in a repository of `helm repo add`; give its repository with --repo"
            ))),
        }
    }

    /// The login of the flags is for the chart's own repository, so a dependency gets only what Helm has stored.
    fn dependency(&self, parent: &Chart, dependency: &Dependency, dir: &Path, host: &BuildHost) -> Result<Chart> {
        let Dependency { name, repository, .. } = dependency;
        if let Some(path) = repository.strip_prefix("file://").filter(|_| dir.is_dir()) {
            return from_disk(&dir.join(path));
        }
        let alias = repository.strip_prefix('@').or_else(|| repository.strip_prefix("alias:"));
        let same_url = |url: &str| url.trim_end_matches('/') == repository.trim_end_matches('/');
        let known = self.repository(|known| alias == Some(&known.name) || same_url(&known.url))?;
        let (url, login) =
            known.map_or_else(|| (repository.clone(), Login::default()), |known| (known.url, known.login));
        self.pull(&url, name, parent.version_to_pull(dependency), &login, host)
    }

    fn pull(&self, repository: &str, name: &str, version: &str, login: &Login, host: &BuildHost) -> Result<Chart> {
        let credentials = match is_oci(repository) && *login == Login::default() {
            true => self.registry_logins().unwrap_or_default(),
            false => login.secret()?,
        };
        let repository = match repository.strip_prefix("oci://") {
            Some(rest) if self.plain_http => format!("oci+http://{rest}"),
            _ => repository.to_owned(),
        };
        Chart::from_archive(&host.pull_chart(&repository, name, version, credentials)?).context(name)
    }

    fn repository(&self, wanted: impl Fn(&Repository) -> bool) -> Result<Option<Repository>> {
        #[derive(Deserialize)]
        struct Known {
            repositories: Option<Vec<Repository>>,
        }
        let file = self.repository_config.clone().or_else(|| Some(helm_config()?.join("repositories.yaml")));
        let Some(file) = file.filter(|file| file.exists()) else { return Ok(None) };
        let known: Option<Known> = serde_yaml::from_slice(&fs::read(&file)?).context(file.display())?;
        Ok(known.and_then(|known| known.repositories).into_iter().flatten().find(wanted))
    }

    /// The first of the files that holds a login. One that only names a credential helper holds none.
    fn registry_logins(&self) -> Option<Credentials> {
        let helm = self.registry_config.clone().or_else(|| Some(helm_config()?.join("registry/config.json")));
        let docker = env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".docker")));
        let mut files = helm.into_iter().chain(docker.map(|dir| dir.join("config.json")));
        files.find_map(|file| {
            Credentials::from_secret(&[(".dockerconfigjson".into(), fs::read(file).ok()?)].into()).ok()
        })
    }
}

impl Login {
    fn secret(&self) -> Result<Credentials> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let mut data = BTreeMap::new();
        for (key, text) in [("username", &self.username), ("password", &self.password)] {
            data.extend(given(text).map(|text| (key.to_owned(), text.into_bytes())));
        }
        for (key, file) in [("ca.crt", &self.ca_file), ("tls.crt", &self.cert_file), ("tls.key", &self.key_file)] {
            if let Some(file) = given(file) {
                data.insert(key.to_owned(), fs::read(&file).context(file)?);
            }
        }
        Ok(if data.is_empty() { Credentials::default() } else { Credentials::from_secret(&data)? })
    }
}

fn from_disk(path: &Path) -> Result<Chart> {
    let chart = match path.is_dir() {
        true => load_chart(&Disk::new(Path::new("/"))?, &path.canonicalize()?),
        false => Chart::from_archive(&fs::read(path).context(path.display())?),
    };
    chart.context(path.display())
}

fn helm_config() -> Option<PathBuf> {
    let from = |name| env::var_os(name).filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let usual = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };
    let all = || from("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(usual)));
    from("HELM_CONFIG_HOME").or_else(|| Some(all()?.join("helm")))
}
