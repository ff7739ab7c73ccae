//! Turns a spec and a snapshot into desired objects.

mod disk;
mod error;
mod helm;
mod host;
mod inputs;
mod objects;
mod read_set;
mod redact;
mod sops;
mod substitute;

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

pub use self::disk::Disk;
pub use self::error::{Error, ErrorKind};
pub use self::helm::Helm;
pub use self::host::{BuildHost, local_sources};
pub use self::inputs::{Data, Inputs};
use self::read_set::Recorder;
pub use self::read_set::{Followed, ReadSet};
pub use self::redact::Redactor;
use crate::api::KustomizationSyncSpec;
use crate::net::Access;
use crate::source::{Credentials, Snapshot, Sources};
use kustomize::{Files, HelmOptions, LoadRestrictor, Options, Origin};

/// What to render, and with what means.
pub struct Job<'a> {
    pub spec: &'a KustomizationSyncSpec,
    pub tree: Tree<'a>,
    pub inputs: &'a Inputs,
    /// For remote bases and files.
    pub sources: &'a Sources,
    /// The sync's rights on the network.
    pub access: &'a Access,
    /// They go only to the host of `spec.source.url`.
    pub credentials: &'a Credentials,
    /// Without it, `helmCharts` is refused.
    pub helm: Option<&'a Helm>,
}

/// Where the files come from.
#[derive(Clone, Copy)]
pub enum Tree<'a> {
    Commit(&'a Snapshot),
    /// A directory of a working tree, which stands for `spec.path`.
    Directory(&'a Path),
}

/// The desired state of one sync.
#[derive(Debug)]
pub struct Render {
    pub objects: Vec<Rendered>,
    pub warnings: Vec<String>,
    /// Masks what was decrypted, what was substituted from Secrets, and the values of the Secrets among `objects`.
    pub secrets: Redactor,
    pub read_set: ReadSet,
    /// What all this takes of the process's memory budget. Whoever keeps the objects keeps it too.
    pub memory: memory::Lease,
}

/// One desired object.
#[derive(Clone)]
pub struct Rendered {
    /// Compact, with sorted keys.
    pub json: Box<str>,
    pub origin: Origin,
}

impl fmt::Debug for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Rendered").field("origin", &self.origin).finish_non_exhaustive()
    }
}

/// Builds `spec.path` under the spec's overlay, decrypting files as they are read, and then substitutes variables.
///
/// All of it draws on the process's memory budget.
pub fn render(job: &Job) -> Result<Render, Error> {
    match memory::metered(job.spec.timeout.into(), || attempt(job)) {
        (outcome, Ok(memory)) => outcome.map(|render| Render { memory, ..render }),
        (outcome, Err(shortage)) => Err(Error::short_of_memory(shortage, outcome)),
    }
}

fn attempt(job: &Job) -> Result<Render, Error> {
    let (recorder, (files, dir)) = match job.tree {
        Tree::Commit(snapshot) => {
            let recorder = Arc::new(Recorder::new(snapshot.clone()));
            (Some(recorder.clone()), (recorder as Arc<dyn Files>, Path::new("/").join(&job.spec.path)))
        }
        Tree::Directory(dir) => {
            let fail = |error| Error::new(ErrorKind::Build, format!("{}: {error}", dir.display()));
            (None, working_tree(dir).map_err(fail)?)
        }
    };
    let host = BuildHost::of(job);
    let outcome = kustomize::build(files, &dir, &options(job), &host).map_err(Error::from).and_then(|output| {
        let objects = objects::finish(output.objects, job.inputs.variables.as_ref(), &mut host.secrets.borrow_mut())?;
        Ok((objects, output.warnings))
    });

    let secrets = Redactor::from(host.secrets.take());
    let (mut remotes, snapshots): (Vec<_>, Vec<_>) = host.remotes.take().into_iter().unzip();
    remotes.retain(|remote| !remote.request.reference.is_pinned());
    let read_set = ReadSet::new(recorder.as_deref(), remotes, host.volatile.get());
    match outcome {
        Ok((objects, warnings)) => {
            let warnings = warnings.iter().map(|warning| secrets.redact(warning)).collect();
            Ok(Render { objects, warnings, secrets, read_set, memory: memory::Lease::default() })
        }
        Err(error) => {
            let damaged = matches!(job.tree, Tree::Commit(snapshot) if snapshot.is_damaged())
                || snapshots.iter().flatten().any(Snapshot::is_damaged);
            let (message, transient) = (secrets.redact(&error.message), error.transient || damaged);
            Err(Error { kind: error.kind, message, transient, read_set })
        }
    }
}

/// The repository around `dir`, so that paths reach as far as they would in a commit, and `dir` within it.
fn working_tree(dir: &Path) -> io::Result<(Arc<dyn Files>, PathBuf)> {
    let dir = dir.canonicalize()?;
    let top = Path::new("/");
    let root = dir.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(top);
    Ok((Arc::new(Disk::new(root)?), top.join(dir.strip_prefix(root).unwrap_or(&dir))))
}

fn options(job: &Job) -> Options {
    let spec = job.spec;
    let fields = [
        ("namespace", json!(spec.target_namespace)),
        ("images", json!(spec.images)),
        ("patches", json!(spec.patches)),
        ("components", json!(spec.components)),
        ("labels", json!(spec.labels)),
    ];
    let given = fields.into_iter().filter(|(_, value)| !value.is_null() && value != &json!([]));
    let overlay: serde_json::Map<_, _> = given.map(|(field, value)| (field.to_owned(), value)).collect();
    Options {
        helm: job.helm.map(|_| HelmOptions::default()),
        overlay: (!overlay.is_empty()).then(|| overlay.into()),
        // As in Flux. The repository is the boundary.
        load_restrictor: LoadRestrictor::None,
        plain_directory: true,
        display_root: Some("/".into()),
        ..Options::default()
    }
}
