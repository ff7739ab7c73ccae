//! The Secrets and ConfigMaps that a spec refers to. They are read as the sync's ServiceAccount, from its namespace.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use crate::api::{GitRef, KustomizationSync, ObjectRef, Reason, SecretRef, VariableKind, VariableSource};
use crate::cluster::{Api, Resource};
use crate::engine::Failure;
use crate::engine::objects::binding_advice;
use crate::render::{Data, Inputs};
use crate::source::{Credentials, Reference, Request, Rights, Signers};

/// Everything that a fetch and a build need from the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Referenced {
    pub request: Request,
    pub signers: Option<Signers>,
    pub inputs: Inputs,
}

impl Referenced {
    /// The objects that [`Referenced::read`] reads.
    pub fn objects(sync: &KustomizationSync) -> Vec<(Resource, ObjectRef)> {
        let spec = &sync.spec;
        let secrets = [
            spec.source.secret_ref.as_ref(),
            spec.source.verify.as_ref().map(|verify| &verify.secret_ref),
            spec.decryption.as_ref().map(|decryption| &decryption.secret_ref),
        ];
        let secrets = secrets.into_iter().flatten().map(|secret| locate(sync, VariableKind::Secret, &secret.name));
        secrets.chain(variable_sources(sync).map(|source| locate(sync, source.kind, &source.name))).collect()
    }

    pub async fn read(api: &Api, sync: &KustomizationSync) -> Result<Self, Failure> {
        let (spec, source) = (&sync.spec, &sync.spec.source);
        let credentials = required(api, sync, "source.secretRef", source.secret_ref.as_ref()).await?;
        let signers =
            required(api, sync, "source.verify.secretRef", source.verify.as_ref().map(|verify| &verify.secret_ref))
                .await?;
        let keys =
            required(api, sync, "decryption.secretRef", spec.decryption.as_ref().map(|keys| &keys.secret_ref)).await?;
        let mut variables = Vec::new();
        for source in variable_sources(sync) {
            variables.push(read_data(api, sync, source.kind, &source.name).await?);
        }
        let unusable = |error: &dyn std::fmt::Display| Failure::lasting(Reason::SecretUnavailable, error.to_string());
        let credentials =
            credentials.as_ref().map(Credentials::from_secret).transpose().map_err(|error| unusable(&error))?;
        Ok(Self {
            request: Request {
                url: source.url.clone(),
                reference: reference(source.reference.clone().unwrap_or_default()),
                credentials: credentials.unwrap_or_default(),
                submodules: true,
                rights: Rights::for_source(&source.url, sync.home_namespace()),
            },
            signers: signers.as_ref().map(Signers::from_secret).transpose().map_err(|error| unusable(&error))?,
            inputs: Inputs::new(spec, keys.as_ref(), &variables).map_err(|error| unusable(&error))?,
        })
    }
}

fn reference(GitRef { branch, tag, semver, commit, digest }: GitRef) -> Reference {
    (commit.map(Reference::Commit))
        .or(digest.map(Reference::Digest))
        .or(semver.map(Reference::Semver))
        .or(tag.map(Reference::Tag))
        .or(branch.map(Reference::Branch))
        .unwrap_or_default()
}

fn variable_sources(sync: &KustomizationSync) -> impl Iterator<Item = &VariableSource> {
    sync.spec.substitute.iter().flat_map(|substitute| &substitute.from)
}

fn locate(sync: &KustomizationSync, kind: VariableKind, name: &str) -> (Resource, ObjectRef) {
    let resource = if kind == VariableKind::Secret { Resource::of::<Secret>() } else { Resource::of::<ConfigMap>() };
    let id = ObjectRef::new("", &resource.kind, sync.home_namespace(), name);
    (resource, id)
}

async fn required(
    api: &Api,
    sync: &KustomizationSync,
    field: &str,
    secret: Option<&SecretRef>,
) -> Result<Option<Data>, Failure> {
    let Some(SecretRef { name }) = secret else { return Ok(None) };
    let missing = || {
        let message = format!(
            "spec.{field} names the Secret {name}, which does not exist in {}; create it",
            sync.home_namespace()
        );
        Failure::lasting(Reason::SecretUnavailable, message)
    };
    read_data(api, sync, VariableKind::Secret, name).await?.ok_or_else(missing).map(Some)
}

/// The data of a Secret or ConfigMap, or `None` if it does not exist.
pub async fn read_data(
    api: &Api,
    sync: &KustomizationSync,
    kind: VariableKind,
    name: &str,
) -> Result<Option<Data>, Failure> {
    let (resource, id) = locate(sync, kind, name);
    let object = api.get(&resource, &id).await.map_err(|error| match error.lacks_rights() {
        true => Failure::transient(
            Reason::Forbidden,
            format!("cannot read {id}: {error}. {}", binding_advice(&sync.account(), &id, "admin")),
        ),
        false => Failure::transient(Reason::SecretUnavailable, format!("cannot read {id}: {error}")),
    })?;
    let decode = |text: &str| match kind {
        VariableKind::Secret => BASE64_STANDARD.decode(text).ok(),
        VariableKind::ConfigMap => Some(text.into()),
    };
    Ok(object.map(|object| {
        let entries = object["data"].as_object().into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.clone(), decode(value.as_str().unwrap_or(""))?))).collect()
    }))
}
