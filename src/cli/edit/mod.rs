//! `kusync edit`: `kustomize edit`, changing only the lines that it must.
//!
//! [`change`] and [`fix`] say what the kustomization should hold; [`rewrite`] gets its text there.

mod change;
pub mod emit;
mod fix;
mod paths;
pub mod rewrite;
pub mod syntax;

use std::path::Path;

use clap::Subcommand;

use self::change::parse_image;
use self::change::{Kustomization, Replicas};
use self::syntax::Document;
use super::{Context, Error, Result, term};
use crate::api::{Image, Target};
use kustomize::KUSTOMIZATION_FILES;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kusync edit set image shop=example.com/shop:1.4.2
  kusync edit add resource ingress.yaml")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Set images, replicas, the namespace, or a name prefix or suffix
    #[command(subcommand, after_help = "Examples:\n  kusync edit set image shop:1.4.2")]
    Set(Set),
    /// Add resources, components or a patch
    #[command(subcommand, after_help = "Examples:\n  kusync edit add resource ingress.yaml")]
    Add(Add),
    /// Remove resources, components or a patch
    #[command(subcommand, after_help = "Examples:\n  kusync edit remove resource ingress.yaml")]
    Remove(Remove),
    /// Replace deprecated fields, and add a missing apiVersion and kind
    #[command(after_help = "Examples:\n  kusync edit fix")]
    Fix,
}

#[derive(Subcommand)]
enum Set {
    /// Set the name, tag or digest of images; * keeps the part that is set now
    #[command(after_help = "Examples:
  kusync edit set image shop:1.4.2 postgres=example.com/postgres:17
  kusync edit set image 'shop=*:1.4.3'")]
    Image {
        /// NAME:TAG, NAME@DIGEST or NAME=NEWNAME[:TAG][@DIGEST]
        #[arg(required = true, value_name = "IMAGE", value_parser = parse_image)]
        images: Vec<Image>,
    },
    /// Set the replica counts of workloads
    #[command(after_help = "Examples:\n  kusync edit set replicas web=3 worker=1")]
    Replicas {
        /// A workload's name and its count
        #[arg(required = true, value_name = "NAME=COUNT")]
        counts: Vec<Replicas>,
    },
    /// Set the namespace
    #[command(after_help = "Examples:\n  kusync edit set namespace staging")]
    Namespace { namespace: String },
    /// Set the prefix of all names
    #[command(after_help = "Examples:\n  kusync edit set nameprefix staging-")]
    Nameprefix { prefix: String },
    /// Set the suffix of all names
    #[command(after_help = "Examples:\n  kusync edit set namesuffix -- -staging")]
    Namesuffix { suffix: String },
}

#[derive(Subcommand)]
enum Add {
    /// Add files, directories or remote bases to `resources`
    #[command(after_help = "Examples:\n  kusync edit add resource ../base 'jobs/*.yaml'")]
    Resource {
        #[command(flatten)]
        paths: Paths,
        /// Add each path as given, even if nothing is there
        #[arg(long)]
        no_verify: bool,
    },
    /// Add directories to `components`
    #[command(after_help = "Examples:\n  kusync edit add component ../../components/tls")]
    Component(Paths),
    /// Add an entry to `patches`
    #[command(after_help = "Examples:\n  kusync edit add patch --path limits.yaml --kind Deployment")]
    Patch(Box<Patch>),
}

#[derive(Subcommand)]
enum Remove {
    /// Remove entries from `resources`
    #[command(after_help = "Examples:\n  kusync edit remove resource 'jobs/*.yaml'")]
    Resource(Paths),
    /// Remove entries from `components`
    #[command(after_help = "Examples:\n  kusync edit remove component ../../components/tls")]
    Component(Paths),
    /// Remove the entry of `patches` that has exactly these fields
    #[command(after_help = "Examples:\n  kusync edit remove patch --path limits.yaml --kind Deployment")]
    Patch(Box<Patch>),
}

#[derive(clap::Args)]
struct Paths {
    /// A path, or a pattern with *, ? or [a-z]
    #[arg(required = true, value_name = "PATH")]
    patterns: Vec<String>,
}

#[derive(clap::Args)]
struct Patch {
    /// The file that holds the patch
    #[arg(long, value_name = "FILE", required_unless_present = "patch", conflicts_with = "patch")]
    path: Option<String>,
    /// The patch itself
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    patch: Option<String>,
    /// The API group of its targets
    #[arg(long)]
    group: Option<String>,
    /// The API version of its targets
    #[arg(long)]
    version: Option<String>,
    /// The kind of its targets
    #[arg(long)]
    kind: Option<String>,
    /// The name of its targets
    #[arg(long)]
    name: Option<String>,
    /// The namespace of its targets
    #[arg(long)]
    namespace: Option<String>,
    /// A label selector for its targets
    #[arg(long, value_name = "SELECTOR")]
    label_selector: Option<String>,
    /// An annotation selector for its targets
    #[arg(long, value_name = "SELECTOR")]
    annotation_selector: Option<String>,
}

impl Patch {
    fn entry(self) -> serde_json::Value {
        let Self { path, patch, group, version, kind, name, namespace, label_selector, annotation_selector } = self;
        let target = Target { group, version, kind, name, namespace, label_selector, annotation_selector };
        let target = Some(target).filter(|target| *target != Target::default());
        change::without_blanks(&serde_json::json!({"path": path, "patch": patch, "target": target}))
    }
}

pub fn run(args: Args) -> Result {
    let file = kustomization_file()?;
    let before = std::fs::read_to_string(file).context(file)?;
    let after = edit(&before, args.verb, file).context(file)?;
    if after != before {
        std::fs::write(file, after).context(format!("cannot write {file}"))?;
    }
    Ok(())
}

fn kustomization_file() -> Result<&'static str> {
    match KUSTOMIZATION_FILES.into_iter().filter(|name| Path::new(name).exists()).collect::<Vec<_>>()[..] {
        [file] => Ok(file),
        [] => Err(Error::new("there is no kustomization.yaml here; run this in the directory that has it")),
        ref several => Err(Error::new(format!("this directory has both {}; keep one", several.join(" and ")))),
    }
}

fn edit(text: &str, verb: Verb, file: &str) -> Result<String> {
    let mut kustomization = Kustomization::new(Document::parse(text)?)?;
    let remarks = match verb {
        Verb::Set(set) => apply_set(&mut kustomization, set).map(|()| Vec::new())?,
        Verb::Add(Add::Resource { paths, no_verify }) => {
            let found = if no_verify { paths.patterns } else { paths::expand(&paths.patterns)? };
            kustomization.add_paths("resources", found, file)?
        }
        Verb::Add(Add::Component(paths)) => {
            kustomization.add_paths("components", paths::expand(&paths.patterns)?, file)?
        }
        Verb::Add(Add::Patch(patch)) => kustomization.add_patch(patch.entry())?,
        Verb::Remove(Remove::Resource(paths)) => {
            kustomization.remove_paths(&["resources", "bases"], &paths.patterns)?
        }
        Verb::Remove(Remove::Component(paths)) => kustomization.remove_paths(&["components"], &paths.patterns)?,
        Verb::Remove(Remove::Patch(patch)) => kustomization.remove_patch(&patch.entry())?,
        Verb::Fix => fix::apply(&mut kustomization)?,
    };
    let text = kustomization.into_text()?;
    remarks.iter().for_each(|remark| term::note(remark));
    Ok(text)
}

fn apply_set(kustomization: &mut Kustomization, set: Set) -> Result {
    match set {
        Set::Image { images } => return kustomization.set_images(&images),
        Set::Replicas { counts } => return kustomization.set_replicas(&counts),
        Set::Namespace { namespace } => kustomization.set("namespace", namespace.into()),
        Set::Nameprefix { prefix } => kustomization.set("namePrefix", prefix.into()),
        Set::Namesuffix { suffix } => kustomization.set("nameSuffix", suffix.into()),
    }
    Ok(())
}
