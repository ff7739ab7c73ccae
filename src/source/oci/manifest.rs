//! Manifests and indexes, as far as they are read.

use std::collections::HashMap;

use serde::Deserialize;

use crate::source::error::quote;
use crate::source::{Digest, Error};

/// Some registries answer 404 for a manifest whose type is not asked for.
pub const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
/// The second is what Helm wrote before 3.7.
pub const CHART_LAYER: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const PROVENANCE_LAYER: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";
const EMPTY_LAYER: &str = "application/vnd.oci.empty.v1+json";

/// An image manifest has `layers`, and an index has `manifests`. Go writes an empty list as null.
#[derive(Deserialize)]
pub struct Manifest {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
    annotations: Option<HashMap<String, String>>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    pub artifact_type: Option<String>,
    annotations: Option<HashMap<String, String>>,
}

/// What a layer adds to the tree.
#[derive(Debug, PartialEq, Eq)]
pub enum Content<'a> {
    /// A tar archive, compressed or not.
    Archive,
    /// An archive with everything in one folder, which becomes the root.
    Chart,
    File(&'a str),
}

impl Manifest {
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        // serde's message would quote the answer of what may be no registry at all.
        serde_json::from_slice(json)
            .map_err(|_| Error::invalid("the answer is not an OCI manifest with SHA-256 digests; check the URL"))
    }

    pub fn layers(&self) -> &[Descriptor] {
        self.layers.as_deref().unwrap_or_default()
    }

    pub fn manifests(&self) -> &[Descriptor] {
        self.manifests.as_deref().unwrap_or_default()
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(name).map(String::as_str)
    }

    /// The layers that hold files. A layer that cannot be read is an error: without it, its objects would be pruned.
    pub fn contents(&self) -> Result<Vec<(&Descriptor, Content<'_>)>, Error> {
        if !self.manifests().is_empty() {
            return Err(Error::invalid("it is an index of several manifests; name one of them in ref.digest"));
        }
        let is_filled = |layer: &&Descriptor| ![PROVENANCE_LAYER, EMPTY_LAYER].contains(&layer.media_type.as_str());
        let layers: Vec<_> = self.layers().iter().filter(is_filled).collect();
        if layers.is_empty() {
            return Err(Error::invalid("the artifact holds no files; push it with flux push artifact or oras push"));
        }
        layers.iter().map(|&layer| Ok((layer, layer.content(layers.len() == 1)?))).collect()
    }
}

impl Descriptor {
    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(name).map(String::as_str)
    }

    /// oras gives a single file the type of a tar archive, whatever it is, so there the title decides.
    fn content(&self, is_alone: bool) -> Result<Content<'_>, Error> {
        let ends = |text: &str, endings: &[&str]| endings.iter().any(|ending| text.ends_with(ending));
        let is_packed = self.annotation("io.deis.oras.content.unpack") == Some("true")
            || ends(&self.media_type, &["tar+gzip", "tar.gzip"]);
        match self.annotation("org.opencontainers.image.title") {
            _ if self.media_type == CHART_LAYER[0] => Ok(Content::Chart),
            _ if is_packed => Ok(Content::Archive),
            Some(title) if is_alone && ends(title, &[".tgz", ".tar.gz", ".tar"]) => Ok(Content::Archive),
            Some(title) => Ok(Content::File(title)),
            None if self.media_type.ends_with("tar") => Ok(Content::Archive),
            None => Err(Error::invalid(format!(
                "a layer of type {:?} is neither a tar archive, plain or with gzip, nor a file with a title",
                quote(&self.media_type)
            ))),
        }
    }
}
