//! Running Helm for `helmCharts`, with nothing of our own environment and nothing of a repository's among its flags.

mod cache;
mod copy;
mod gate;
mod process;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs, io};

use tempfile::TempDir;

use self::gate::Gate;
use self::process::Failure;
use super::disk::private_dir;
use super::{Error, ErrorKind};
use crate::net::Access;
use kustomize::{HelmPull, HelmTemplate};

/// All that Helm gets of our environment: which servers to trust, and, unless it is behind a gate, how to reach them.
const TRUST_SETTINGS: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];
const PROXY_SETTINGS: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];

/// The Helm program, and where pulled charts are kept.
#[derive(Debug)]
pub struct Helm {
    command: PathBuf,
    cache_dir: Option<PathBuf>,
}

impl Helm {
    /// `command` is a path, or a name to look for on `PATH`. Without `cache_dir`, each build pulls again.
    pub fn new(command: impl Into<PathBuf>, cache_dir: Option<PathBuf>) -> Self {
        Self { command: command.into(), cache_dir }
    }

    /// The child has neither our `PATH` nor our working directory.
    fn program(&self) -> Result<PathBuf, Error> {
        let found = if self.command.components().count() > 1 {
            Some(self.command.clone())
        } else {
            let dirs = env::var_os("PATH").unwrap_or_default();
            env::split_paths(&dirs).map(|dir| dir.join(&self.command)).find(|program| program.is_file())
        };
        let missing = || format!("helmCharts needs Helm, and `{}` was not found; install it", self.command.display());
        let found = found.filter(|program| program.is_file()).and_then(|program| std::path::absolute(program).ok());
        found.ok_or_else(|| Error::new(ErrorKind::Build, missing()))
    }
}

/// A pulled chart, unpacked.
pub struct Chart {
    dir: PathBuf,
    /// Holds `dir`, unless the cache does.
    _scratch: Option<TempDir>,
}

impl Chart {
    /// The directory that holds `Chart.yaml`.
    pub fn path(&self) -> &Path {
        &self.dir
    }
}

/// Whether the version names one release and not a range.
pub fn is_pinned(chart: &HelmPull) -> bool {
    chart.version.as_ref().is_some_and(|version| semver::Version::parse(version.trim_start_matches('v')).is_ok())
}

/// Helm, for one build.
pub struct Runner<'a> {
    pub helm: &'a Helm,
    /// Where it may connect to; `None` for anywhere.
    pub access: Option<&'a Access>,
    pub deadline: Instant,
}

impl Runner<'_> {
    pub fn pull(&self, chart: &HelmPull) -> Result<Chart, Error> {
        self.check(chart)?;
        let slot = self.helm.cache_dir.as_deref().filter(|_| is_pinned(chart)).map(|dir| cache::Slot::new(dir, chart));
        if let Some(dir) = slot.as_ref().and_then(cache::Slot::get) {
            return Ok(Chart { dir, _scratch: None });
        }
        let scratch = slot.as_ref().map_or_else(private_dir, cache::Slot::scratch).map_err(no_folder)?;
        let mut command = self.command("pull", &scratch)?;
        command.args(["--untar", "--untardir=pulled"]);
        command.args(option("version", &chart.version)).args(chart.devel.then_some("--devel"));
        if chart.repo.starts_with("oci://") {
            command.arg("--").arg(format!("{}/{}", chart.repo.trim_end_matches('/'), chart.name));
        } else {
            command.arg(format!("--repo={}", chart.repo)).arg("--").arg(&chart.name);
        }
        // Helm's exit status does not tell a missing chart from a server that is down, and either can change.
        self.run(command, |failure| Error::transient(ErrorKind::Fetch, format!("helm pull {failure}")))?;

        let unpacked = fs::read_dir(scratch.path().join("pulled")).map_err(no_folder)?.flatten();
        let dir = unpacked.map(|entry| entry.path()).find(|dir| dir.join("Chart.yaml").is_file());
        let dir = dir.ok_or_else(|| Error::new(ErrorKind::Fetch, "the pulled chart has no Chart.yaml"))?;
        Ok(match slot {
            Some(slot) => Chart { dir: slot.put(&dir).map_err(no_folder)?, _scratch: None },
            None => Chart { dir, _scratch: Some(scratch) },
        })
    }

    fn check(&self, chart: &HelmPull) -> Result<(), Error> {
        let refuse = |why: &str| Err(Error::new(ErrorKind::Build, why));
        if chart.name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return refuse("the name of a chart to pull must not be a path");
        }
        let url = match chart.repo.split_once("://") {
            Some(("http" | "https", _)) => chart.repo.clone(),
            Some(("oci", rest)) => format!("https://{rest}"),
            _ => return refuse("a chart's repo must start with https://, http:// or oci://"),
        };
        let url = url::Url::parse(&url).map_err(|_| Error::new(ErrorKind::Build, "the chart's repo is not a URL"))?;
        if self.access.is_some() && url.password().is_some() {
            return refuse("a chart's repo must not hold a password");
        }
        Ok(self.access.map_or(Ok(()), |access| access.check_url(&url)).map_err(crate::source::Error::from)?)
    }

    pub fn template(&self, run: &HelmTemplate) -> Result<Vec<u8>, Error> {
        let scratch = private_dir().map_err(no_folder)?;
        copy::chart(&*run.files, &run.chart, &scratch.path().join("chart"))?;
        let mut command = self.command("template", &scratch)?;
        for (index, values) in run.values.iter().enumerate() {
            let file = format!("values-{index}.yaml");
            fs::write(scratch.path().join(&file), values).map_err(no_folder)?;
            command.arg(format!("--values={file}"));
        }
        command.args(option("namespace", &run.namespace)).args(option("name-template", &run.name_template));
        command.args(option("kube-version", &run.kube_version));
        command.args(run.api_versions.iter().map(|version| format!("--api-versions={version}")));
        let switches = [
            ("--generate-name", run.release_name.is_none()),
            ("--include-crds", run.include_crds),
            ("--skip-tests", run.skip_tests),
            ("--no-hooks", run.skip_hooks),
            ("--debug", run.debug),
            ("--devel", run.devel),
        ];
        command.args(switches.into_iter().filter_map(|(switch, on)| on.then_some(switch)));
        command.arg("--").args(&run.release_name).arg("./chart");
        self.run(command, |failure| Error {
            transient: matches!(failure, Failure::Io(_) | Failure::TimedOut),
            ..Error::new(ErrorKind::Build, format!("helm template {failure}"))
        })
    }

    fn run(&self, mut command: Command, explain: impl Fn(Failure) -> Error) -> Result<Vec<u8>, Error> {
        let ours = |name: &'static str| Some((name, env::var_os(name)?));
        let gate = self.access.map(Gate::open).transpose().map_err(|error| explain(error.into()))?;
        command.envs(TRUST_SETTINGS.into_iter().filter_map(ours));
        match &gate {
            Some(gate) => command.env("HTTP_PROXY", gate.url()).env("HTTPS_PROXY", gate.url()),
            None => command.envs(PROXY_SETTINGS.into_iter().filter_map(ours)),
        };
        let outcome = process::run(&mut command, self.deadline);
        outcome.map_err(|failure| gate.and_then(|gate| gate.refusal()).map_or_else(|| explain(failure), Error::from))
    }

    /// Helm finds its configuration, plugins and caches below `HOME`, so it has none.
    fn command(&self, verb: &str, scratch: &TempDir) -> Result<Command, Error> {
        let mut command = Command::new(self.helm.program()?);
        let home = std::path::absolute(scratch.path()).map_err(no_folder)?;
        command.arg(verb).current_dir(&home).env_clear().env("HOME", &home).env("TMPDIR", &home);
        Ok(command)
    }
}

/// Joined by `=`, so that the value cannot be taken for a flag.
fn option(name: &str, value: &Option<String>) -> Option<String> {
    value.as_ref().map(|value| format!("--{name}={value}"))
}

fn no_folder(error: io::Error) -> Error {
    Error::transient(ErrorKind::Build, format!("cannot use Helm's working folder: {error}"))
}
