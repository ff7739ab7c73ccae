//! `kusync import`: Flux's and Argo CD's objects as syncs and sets.
//!
//! [`cluster`] or [`files`] reads the originals, and [`batch`] has [`flux`] or [`argocd`] turn each into a [`draft`].
//! Those are printed, or [`write`] puts them in the working tree. [`report`] tells all that did not carry over. A sync
//! is either right or suspended.

mod argocd;
mod batch;
mod checkout;
mod cluster;
mod draft;
mod fields;
mod files;
mod fleet;
mod flux;
mod names;
mod original;
mod print;
mod report;
mod stop;
mod tool;
mod write;

use std::path::PathBuf;

use self::files::Survey;
use self::tool::Tool;
use super::connect::Flags;
use super::output::Format;
use super::{HOME, Result};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kusync import flux --write
  kusync import flux -n flux-system > syncs.yaml
  kusync import flux -f clusters/production > syncs.yaml
  kusync import argocd -n argocd --sync-namespace kusync-system shop")]
pub struct Args {
    /// The tool to import from
    tool: Tool,
    /// The objects to import, by name [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Read this file or directory instead of the cluster; - is standard input
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// Read every namespace of the cluster
    #[arg(short = 'A', long, conflicts_with = "filename")]
    all_namespaces: bool,
    /// Rewrite the repository in the current directory, or around -f, in place. Run it again once the syncs are Ready
    #[arg(long, conflicts_with_all = ["names", "all_namespaces", "output"])]
    write: bool,
    /// Put the syncs in this namespace [default: that of each original; with --write, kusync-system]
    #[arg(long, value_name = "NAMESPACE")]
    sync_namespace: Option<String>,
    /// Output format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

pub async fn run(args: Args, flags: Flags) -> Result {
    if args.write {
        let paths = if args.filename.is_empty() { vec![".".into()] } else { args.filename };
        let survey = Survey::read(args.tool, &paths)?;
        return write::run(args.tool, &survey, args.sync_namespace.as_deref().unwrap_or(HOME), &flags).await;
    }
    let survey = match args.filename.is_empty() {
        true => Survey::plain(cluster::read(args.tool, &flags.connect().await?, args.all_namespaces).await?),
        false => Survey::read(args.tool, &args.filename)?,
    };
    let request = print::Request {
        tool: args.tool,
        names: &args.names,
        place: if args.filename.is_empty() { "in this namespace; try -n or -A" } else { "in these files" },
        sync_namespace: args.sync_namespace.as_deref(),
        default_namespace: flags.namespace.as_deref(),
    };
    print::run(&survey, &request, args.output)
}
