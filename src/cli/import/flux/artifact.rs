//! Flux's ArtifactGenerator, where all it does is cut a directory out of a repository.

use serde::Deserialize;
use serde_json::Value;

use super::source_ref::SourceRef;
use crate::cli::import::original::Identity;
use crate::cli::{Context, Error, Result};

pub const GENERATOR: (&str, &str) = ("source.extensions.fluxcd.io", "ArtifactGenerator");

#[derive(Deserialize)]
struct Generator {
    sources: Vec<Aliased>,
    artifacts: Vec<Artifact>,
}

#[derive(Deserialize)]
struct Aliased {
    alias: String,
    #[serde(flatten)]
    source: SourceRef,
}

#[derive(Deserialize)]
struct Artifact {
    name: String,
    copy: Vec<CopyRule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CopyRule {
    from: String,
    to: String,
    #[serde(default)]
    exclude: Vec<String>,
    strategy: Option<String>,
}

impl CopyRule {
    /// The alias and the directory in it that the artifact's root stands for, if whole directories keep their place.
    fn root(&self) -> Option<(&str, &str)> {
        if !self.exclude.is_empty() || self.strategy.as_ref().is_some_and(|strategy| strategy != "Overwrite") {
            return None;
        }
        let (alias, from) = self.from.strip_prefix('@')?.strip_suffix("**")?.split_once('/')?;
        let root = from.strip_suffix(self.to.strip_prefix("@artifact/")?)?;
        let is_directory = |path: &str| path.is_empty() || path.ends_with('/');
        (is_directory(from) && is_directory(root) && !from.contains(['*', '?', '[', '{'])).then_some((alias, root))
    }
}

/// The source and the path in it that `path` in an ExternalArtifact comes from.
pub fn resolve(artifact: &SourceRef, path: &str, objects: &[Value]) -> Result<(SourceRef, String)> {
    let name = &artifact.name;
    for object in objects {
        let identity = Identity::of(object);
        if !identity.is(GENERATOR) || !artifact.reaches(&identity) {
            continue;
        }
        let generator = Generator::deserialize(&object["spec"]).context(format!("ArtifactGenerator {identity}"))?;
        let Some(made) = generator.artifacts.iter().find(|made| made.name == *name) else { continue };
        let mut roots = made.copy.iter().map(CopyRule::root);
        let shared = roots.next().flatten().filter(|first| roots.all(|root| root == Some(*first)));
        let found = shared.and_then(|(alias, root)| Some((generator.sources.iter().find(|s| s.alias == alias)?, root)));
        let Some((Aliased { source, .. }, root)) = found else {
            return Err(Error::new(format!(
                "its ExternalArtifact {name} rearranges files, and a sync reads one repository as it is"
            )));
        };
        let source = SourceRef { namespace: source.namespace.clone().or(identity.namespace), ..source.clone() };
        return Ok((source, format!("{root}{}", path.trim_start_matches("./").trim_start_matches('/'))));
    }
    Err(Error::new(format!("no ArtifactGenerator makes its ExternalArtifact {name}; add the file that has it with -f")))
}
