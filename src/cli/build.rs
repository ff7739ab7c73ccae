//! `kusync build`, which takes the place of `kustomize build`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use super::{Context, Error, Result, term};
use crate::render::{BuildHost, Disk};
use kustomize::{Files, HelmOptions, Host, LoadRestrictor, Object, Options, Remote};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:
  kusync build overlays/prod
  kusync build --enable-helm -o rendered.yaml
  kusync build 'https://example.com/team/shop.git//overlays/prod?ref=v1.2.0'",
    args_override_self = true
)]
pub struct Args {
    /// A directory with a kustomization file, or the URL of one in a git repository
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Write to this file, or one file for each object if it is a directory
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Whether a kustomization may read files outside its own directory
    #[arg(long, value_name = "RULE", default_value = "LoadRestrictionsRootOnly")]
    load_restrictor: Restriction,
    /// Render `helmCharts`
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    enable_helm: Option<bool>,
    /// An API version for a chart's `.Capabilities.APIVersions`; can be repeated
    #[arg(long, value_name = "VERSION")]
    helm_api_versions: Vec<String>,
    /// The Kubernetes version for a chart's `.Capabilities.KubeVersion`
    #[arg(long, value_name = "VERSION")]
    helm_kube_version: Option<String>,
    /// The order of the objects where the kustomization has no `sortOptions`
    #[arg(long, value_name = "ORDER", default_value = "legacy")]
    reorder: Order,
    /// Add the label app.kubernetes.io/managed-by, as `buildMetadata: [managedByLabel]` does
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    enable_managedby_label: Option<bool>,
    /// Scripts pass these whether or not a kustomization uses a plugin. One that does is refused by name. No Helm
    /// program runs either.
    #[arg(long = "enable-alpha-plugins", aliases = ["enable-exec", "network", "as-current-user", "stack-trace", "helm-debug"], hide = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    _ignored: Option<bool>,
    /// Likewise.
    #[arg(long = "env", short = 'e', aliases = ["mount", "network-name", "helm-command"], hide = true)]
    _ignored_with_value: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Order {
    /// By kind, then by namespace and name
    Legacy,
    /// As the kustomizations list them
    None,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Restriction {
    #[value(name = "LoadRestrictionsRootOnly", alias = "rootOnly")]
    RootOnly,
    #[value(name = "LoadRestrictionsNone", alias = "none")]
    None,
}

pub fn run(args: Args) -> Result {
    let host = BuildHost::local();
    let (files, dir, display_root) = locate(&args.dir, &host)?;
    let options = Options {
        load_restrictor: match args.load_restrictor {
            Restriction::RootOnly => LoadRestrictor::RootOnly,
            Restriction::None => LoadRestrictor::None,
        },
        helm: (args.enable_helm == Some(true))
            .then_some(HelmOptions { api_versions: args.helm_api_versions, kube_version: args.helm_kube_version }),
        keep_order: args.reorder == Order::None,
        managed_by_label: args.enable_managedby_label == Some(true)
            || env::var_os("KUSTOMIZE_ENABLE_MANAGEDBY_LABEL").is_some_and(|value| value == "on"),
        display_root: Some(display_root),
        ..Options::default()
    };
    let output = kustomize::build(files, &dir, &options, &host)?;
    output.warnings.iter().for_each(term::warn);
    let written = match args.output {
        Some(dir) if dir.is_dir() => write_each(&output.objects, &dir),
        Some(file) => fs::write(&file, output.to_yaml()?).context(file.display()),
        None => term::data(output.to_yaml()?),
    };
    // The process is about to end, which frees a large tree faster than a walk over it does.
    std::mem::forget(output);
    written
}

/// The tree to read, the directory to build in it, and the one from which messages give paths.
fn locate(dir: &Path, host: &BuildHost) -> Result<(Arc<dyn Files>, PathBuf, PathBuf)> {
    let root = Path::new("/");
    if let Some((remote, inside)) = dir.to_str().and_then(Remote::parse) {
        return Ok((host.repository(&remote).map_err(Error::new)?, root.join(inside), root.into()));
    }
    let here = env::current_dir().context("the working directory")?;
    Ok((Arc::new(Disk::new(root)?), here.join(dir), here))
}

/// kustomize names a file `group_version_kind_name.yaml`, with the namespace in front if there are several.
fn write_each(objects: &[Object], dir: &Path) -> Result {
    let namespace = |object| Object::effective_namespace(object);
    let several = objects.iter().filter_map(namespace).collect::<BTreeSet<_>>().len() > 1;
    for object in objects {
        let prefix = namespace(object).filter(|_| several);
        let parts = prefix.into_iter().chain(object.api_version().split('/')).chain([object.kind(), object.name()]);
        let name = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_").to_lowercase() + ".yaml";
        if name.contains('/') {
            return Err(Error::new(format!("{name} cannot be a file name; give -o a file instead of a directory")));
        }
        let file = dir.join(name);
        fs::write(&file, object.to_yaml()?).context(file.display())?;
    }
    Ok(())
}
