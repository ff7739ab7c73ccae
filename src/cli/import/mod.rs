//! `kusync import`: Flux Kustomizations and Argo CD Applications as syncs.
//!
//! [`cluster`] or [`files`] reads the originals, [`flux`] or [`argocd`] turns each into a [`draft`], and [`report`]
//! gathers the manifests and all that did not carry over. A sync is either right or suspended.

mod argocd;
mod checkout;
mod cluster;
mod draft;
mod fields;
mod files;
mod flux;
mod original;
mod report;
mod tool;

use std::path::PathBuf;

use serde_json::Value;

use self::checkout::Checkout;
use self::draft::Draft;
use self::original::Original;
use self::report::Report;
use self::tool::Tool;
use super::connect::Flags;
use super::output::{self, Format};
use super::{Error, Result};
use crate::plan::without_fence;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kusync import flux -n flux-system > syncs.yaml
  kusync import flux -f clusters/production > syncs.yaml
  kusync import argocd -n argocd --sync-namespace kusync-system shop")]
pub struct Args {
    /// The tool to import from
    tool: Tool,
    /// The Kustomizations or Applications to import [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Read this file or directory instead of the cluster; - is standard input
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// Read every namespace of the cluster
    #[arg(short = 'A', long, conflicts_with = "filename")]
    all_namespaces: bool,
    /// Put the syncs in this namespace [default: that of each original]
    #[arg(long, value_name = "NAMESPACE")]
    sync_namespace: Option<String>,
    /// Output format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

pub async fn run(args: Args, flags: Flags) -> Result {
    let (originals, checkout) = if args.filename.is_empty() {
        let objects = cluster::read(args.tool, &flags.connect().await?, args.all_namespaces).await?;
        // An original is fenced itself once its parent has become a sync.
        (objects.into_iter().map(without_fence).map(Original::plain).collect(), None)
    } else {
        files::read(args.tool, &args.filename)?
    };
    let objects: Vec<_> = originals.iter().map(|original| original.object.clone()).collect();
    let mut report = Report::default();
    for original in select(&args, &originals)? {
        let identity = original.identity();
        let namespace = args.sync_namespace.clone().or(identity.namespace.clone()).or(flags.namespace.clone());
        let draft = convert(args.tool, original, namespace, &objects, checkout.as_ref());
        let disarmed = draft.as_ref().ok().and_then(|draft| match args.tool {
            Tool::Flux => flux::disarmed(original, draft.sync.spec.suspend),
            Tool::Argocd => argocd::disarmed(original),
        });
        report.add(&identity, draft, disarmed);
    }
    if args.names.is_empty() {
        report.name_leftovers(args.tool, &objects);
    }
    let manifests = report.manifests()?;
    match args.output {
        Format::Json => args.output.print(&output::list(&manifests))?,
        Format::Yaml => manifests.iter().try_for_each(|manifest| args.output.print_next(manifest))?,
    }
    report.finish()
}

fn convert(
    tool: Tool,
    original: &Original,
    namespace: Option<String>,
    objects: &[Value],
    checkout: Option<&Checkout>,
) -> Result<Draft> {
    let mut draft = Draft::new(&original.object, namespace, tool.domain())?;
    if let Some(doubt) = &original.doubt {
        draft.suspend("its parent", format!("{doubt}; import from the cluster, or check the sync by hand"));
    }
    if draft.sync.metadata.namespace.is_none() {
        draft.suspend("metadata.namespace", "is not set, and no parent in these files gives one; use -n");
    }
    match tool {
        Tool::Flux => flux::convert(draft, &original.object, objects),
        Tool::Argocd => argocd::convert(draft, &original.object, checkout),
    }
}

fn select<'a>(args: &Args, originals: &'a [Original]) -> Result<Vec<&'a Original>> {
    let (group, kind) = args.tool.subject();
    let mut subjects: Vec<_> = originals.iter().filter(|original| original.identity().is((group, kind))).collect();
    let place = if args.filename.is_empty() { "in this namespace; try -n or -A" } else { "in these files" };
    if let Some(name) = args.names.iter().find(|name| !subjects.iter().any(|s| s.identity().name == **name)) {
        return Err(Error::new(format!("no {kind} named {name} {place}")));
    }
    subjects.retain(|subject| args.names.is_empty() || args.names.contains(&subject.identity().name));
    if subjects.is_empty() {
        return Err(Error::new(format!("no {kind} of {group} {place}")));
    }
    Ok(subjects)
}
