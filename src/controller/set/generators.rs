//! Asks a set's generators. An answer is complete or it is a failure.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::core::v1::Secret;
use kube::core::Selector;
use kustomize::Files;
use serde_json::{Value, json};

use crate::api::{ClusterGenerator, KustomizationSyncSet, ObjectRef, Reason, Revision, keys};
use crate::cluster::{Api, Detail, Resource};
use crate::controller::source::{BuildInputs, Builder, Referenced};
use crate::engine::Failure;
use crate::engine::objects::binding_advice;
use crate::plan::set::{self, Generated, Origin, Part};
use crate::source::Snapshot;

const ARGO_SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";

/// What the generators read besides the source.
#[derive(Clone, Default, PartialEq)]
pub struct Outside {
    /// The answer of each `clusters` generator, in their order.
    pub clusters: Vec<Vec<Part>>,
    pub pull_requests: Vec<Part>,
}

/// What is wrong with a spec that its schema accepts.
pub fn check(set: &KustomizationSyncSet) -> Result<(), Failure> {
    let (generators, has_source) = (&set.spec.generators, set.spec.source.is_some());
    let fault = if generators.is_empty() {
        "the spec cannot be decoded; see the controller's log, and check that the CRD is of its release"
    } else if !has_source && generators.iter().any(|it| it.directories.is_some() || it.files.is_some()) {
        "directories and files read spec.source; set it"
    } else if generators.iter().filter(|it| it.pull_requests.is_some()).count() > 1 {
        "a set takes one pullRequests generator; make a set for each"
    } else if !has_source && set.spec.pull_requests().is_some_and(|generator| generator.url.is_none()) {
        "pullRequests needs a repository; set its url, or spec.source"
    } else {
        return Ok(());
    };
    Err(Failure::lasting(Reason::InvalidSpec, fault))
}

/// The label selector for the Secrets of a generator.
pub fn selector(generator: &ClusterGenerator) -> Result<String, Failure> {
    let stated = Selector::try_from(generator.selector.clone().unwrap_or_default());
    let stated =
        stated.map_err(|error| Failure::lasting(Reason::InvalidSpec, format!("clusters.selector: {error}")))?;
    Ok(format!("{stated},!{}", keys::LEDGER).trim_start_matches(',').to_owned())
}

/// `api` is the set's account.
pub async fn clusters(api: &Api, set: &KustomizationSyncSet) -> Result<Vec<Vec<Part>>, Failure> {
    let (namespace, secrets) = (set.id().namespace, Resource::of::<Secret>());
    let mut answers = Vec::new();
    for generator in set.spec.generators.iter().filter_map(|generator| generator.clusters.as_ref()) {
        let is_chosen = generator.selector.as_ref().is_some_and(|selector| *selector != Default::default());
        let mut parts = Vec::new();
        let visit = |secret: Value| {
            parts.extend(is_kubeconfig(&secret, is_chosen).then(|| cluster(&secret["metadata"])));
            None::<()>
        };
        if let Err(error) = api.find(&secrets, &namespace, &selector(generator)?, Detail::Whole, visit).await {
            let message = format!("cannot list the Secrets of the clusters: {error}");
            let advice =
                binding_advice(&set.as_sync().account(), &ObjectRef::new("", "Secret", &namespace, ""), "admin");
            return Err(match error.lacks_rights() {
                true => Failure::transient(Reason::Forbidden, format!("{message}. {advice}")),
                false => Failure::transient(Reason::SecretUnavailable, message),
            });
        }
        answers.push(parts);
    }
    Ok(answers)
}

/// Cluster API gives a cluster's labels to its certificates too. And `value` is a common key, so a Secret that no
/// label has chosen must look the part.
fn is_kubeconfig(secret: &Value, is_chosen: bool) -> bool {
    let looks_so =
        |text: &str| String::from_utf8_lossy(&BASE64_STANDARD.decode(text).unwrap_or_default()).contains("clusters");
    let mut values = ["value", "value.yaml"].into_iter().filter_map(|key| secret["data"][key].as_str());
    secret["metadata"]["labels"][ARGO_SECRET_TYPE] == "cluster" || values.any(|text| is_chosen || looks_so(text))
}

fn cluster(metadata: &Value) -> Part {
    let name = metadata["name"].as_str().unwrap_or("");
    let [labels, mut annotations] =
        ["labels", "annotations"].map(|it| metadata[it].as_object().cloned().unwrap_or_default());
    annotations.remove(keys::LAST_APPLIED);
    let values = json!({"cluster": {"name": name, "labels": labels, "annotations": annotations}});
    Part::new(format!("cluster {name}"), values, Origin::Cluster(name.into()))
}

/// Generates from a revision of the source, once its signature is checked.
pub async fn generate_at(
    set: &Arc<KustomizationSyncSet>,
    source: Option<(Arc<Referenced>, Snapshot)>,
    outside: Outside,
) -> Result<Generated, Failure> {
    let Some((referenced, snapshot)) = source else { return generate(set, None, None, outside).await };
    let inputs = BuildInputs { sync: Arc::new(set.as_sync()), referenced, snapshot: snapshot.clone() };
    Builder::verify(&inputs).await?;
    let generated = generate(set, Some(Box::new(snapshot.clone())), Some(inputs.revision()), outside).await;
    match snapshot.is_damaged() {
        true => Err(Failure::transient(Reason::FetchFailed, "the copy of the source is damaged, and is fetched again")),
        false => generated,
    }
}

pub async fn generate(
    set: &Arc<KustomizationSyncSet>,
    tree: Option<Box<dyn Files>>,
    revision: Option<Revision>,
    outside: Outside,
) -> Result<Generated, Failure> {
    check(set)?;
    let set = set.clone();
    let work = move || {
        let failed = |message| Failure::lasting(Reason::BuildFailed, message);
        let answers = answers(&set, tree.as_deref(), outside).map_err(failed)?;
        let elements = set::product(&answers).map_err(failed)?;
        set::generate(&set, &elements, revision.as_ref()).map_err(|fault| Failure::lasting(Reason::InvalidSpec, fault))
    };
    tokio::task::spawn_blocking(work).await?
}

fn answers(set: &KustomizationSyncSet, tree: Option<&dyn Files>, outside: Outside) -> Result<Vec<Vec<Part>>, String> {
    let (mut clusters, mut pull_requests) = (outside.clusters.into_iter(), Some(outside.pull_requests));
    let mut answers = Vec::new();
    for (at, generator) in set.spec.generators.iter().enumerate() {
        let answer = if let Some(patterns) = &generator.directories {
            tree.map(|tree| set::directories(tree, patterns))
        } else if let Some(patterns) = &generator.files {
            tree.map(|tree| set::files(tree, patterns))
        } else if let Some(items) = &generator.list {
            Some(Ok(items.iter().map(Part::listed).collect()))
        } else if generator.clusters.is_some() {
            clusters.next().map(Ok)
        } else {
            generator.pull_requests.as_ref().and_then(|_| pull_requests.take()).map(Ok)
        };
        let answer = answer.unwrap_or_else(|| Err("this release of kusync does not know it".into()));
        answers.push(answer.map_err(|fault| format!("spec.generators[{at}]: {fault}"))?);
    }
    Ok(answers)
}
