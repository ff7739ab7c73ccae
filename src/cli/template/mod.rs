//! `kusync template`, which takes the place of `helm template`.

mod locate;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use clap::{Args as _, FromArgMatches};
use helm::{Capabilities, HostError, Job, Limits, Lookup, Made, Release, Rendered, Request, Selection};
use tokio::runtime::Runtime;

use super::{Aimed, Cli, Command, Context, Error, Flags, Remote, Result, term};
use crate::cluster::{Catalog, ChartView};
use crate::render::BuildHost;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:
  kusync template shop ./charts/shop -n prod -f values-prod.yaml --set replicas=3
  kusync template shop web --repo https://charts.example.com --version 6.x
  kusync template shop oci://registry.example.com/charts/web --dry-run=server",
    args_override_self = true,
    override_usage = "kusync template [OPTIONS] [NAME] CHART"
)]
pub struct Args {
    /// The name of the release. Without one, it is `release-name`
    #[arg(value_name = "NAME")]
    first: String,
    /// A folder, an archive, an archive's URL, oci://…, REPOSITORY/NAME, or a name with --repo
    #[arg(conflicts_with_all = ["name_template", "generate_name"])]
    chart: Option<String>,
    /// Print only what this template gives, such as templates/service.yaml; can be repeated
    #[arg(short, long, value_name = "PATTERN")]
    show_only: Vec<String>,
    /// Write one file for each template below this folder
    #[arg(long, value_name = "DIR", conflicts_with = "show_only")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    switches: Switches,
    /// A template that gives the name of the release
    #[arg(long, value_name = "TEMPLATE")]
    name_template: Option<String>,
    /// The Kubernetes version for `.Capabilities.KubeVersion`
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// An API version for `.Capabilities.APIVersions`; can be repeated
    #[arg(short, long, value_name = "VERSION")]
    api_versions: Vec<String>,
    /// With `server`, `lookup` and `.Capabilities` read the cluster
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "client", default_missing_value = "client")]
    dry_run: DryRun,
    /// Scripts pass these to `helm install` and `helm template` alike, and they change nothing in the output.
    #[arg(long = "create-namespace", hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "")]
    #[arg(aliases = ["atomic", "debug", "disable-openapi-validation", "force", "force-conflicts", "force-replace"])]
    #[arg(aliases = ["hide-notes", "render-subchart-notes", "replace", "rollback-on-failure", "server-side"])]
    #[arg(aliases = ["skip-crds", "take-ownership", "wait", "wait-for-jobs"])]
    _ignored: Vec<String>,
    /// Likewise.
    #[arg(long = "labels", short = 'l', hide = true)]
    #[arg(aliases = ["burst-limit", "color", "colour", "content-cache", "description", "qps", "repository-cache", "timeout"])]
    _ignored_with_value: Vec<String>,
    #[command(flatten)]
    values: values::Args,
    #[command(flatten)]
    location: locate::Args,
}

/// Declares switches that also take `=true` and `=false`, as Helm's do.
macro_rules! switches {
    ($(#[$about:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident,)* }) => {
        $(#[$about])*
        #[derive(clap::Args)]
        #[command(about = None, long_about = None)]
        struct $name {$(
            $(#[$attribute])*
            #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true)]
            #[arg(default_value = "false", default_missing_value = "true")]
            #[arg(hide_default_value = true, hide_possible_values = true)]
            $field: bool,
        )*}
    };
}

switches!(Switches {
    /// Print the files of crds/ too
    include_crds,
    /// Leave out hooks
    no_hooks,
    /// Leave out the hooks that are tests
    skip_tests,
    /// Set `.Release.IsUpgrade` instead of `.Release.IsInstall`
    is_upgrade,
    /// Do not hold the values against values.schema.json
    skip_schema_validation,
    /// With --output-dir, write into a folder with the name of the release
    release_name,
    /// `helm template` takes it, and still calls the release `release-name`.
    #[arg(short, hide = true)]
    generate_name,
    /// Helm's earlier name for --dry-run=server.
    #[arg(hide = true)]
    validate,
});

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum DryRun {
    #[value(alias = "true")]
    Client,
    Server,
}

/// Reads `kusync template …` without setting up the flags of all other commands, which takes as long as a small chart.
/// Anything else, help and mistakes included, is left to the whole parser.
pub(super) fn parse_alone() -> Option<Cli> {
    env::args_os().nth(1).filter(|word| word == "template")?;
    memory::expect_short_life();
    let parser = Aimed::<Args>::augment_args(clap::Command::new("template"));
    let aimed = Aimed::from_arg_matches(&parser.try_get_matches_from(env::args_os().skip(1)).ok()?).ok()?;
    Some(Cli { command: Command::Remote(Remote::Template(aimed)), flags: Flags::default() })
}

pub fn run(args: Args, flags: &Flags) -> Result {
    let mut host = Host { local: BuildHost::local(), cluster: None };
    let name = args.chart.is_some().then_some(&*args.first);
    let chart = args.location.load(args.chart.as_ref().unwrap_or(&args.first), &host.local)?;
    let values = args.values.gather(&host.local)?;
    let capabilities = match args.dry_run == DryRun::Server || args.switches.validate {
        true => host.connect(flags)?,
        false => Capabilities::assumed(args.kube_version.as_deref(), &args.api_versions)?,
    };
    let name = helm::release_name(name, args.name_template.as_deref(), &host)?;
    let given = |name: &String| !name.is_empty();
    let namespace = flags.namespace.clone().filter(given).or_else(|| env::var("HELM_NAMESPACE").ok().filter(given));
    let namespace = namespace.or_else(|| flags.context_namespace()).unwrap_or_else(|| "default".into());
    let release = Release { is_upgrade: args.switches.is_upgrade, ..Release::new(name, namespace) };
    let job = Job {
        chart: &chart,
        values: &values,
        release: &release,
        capabilities: &capabilities,
        skip_schema_validation: args.switches.skip_schema_validation,
        limits: Limits::default(),
    };
    let rendered = helm::render_before_exit(&job, &host)?;
    rendered.warnings.iter().for_each(term::warn);
    print(&rendered, &args, &release)
}

fn print(rendered: &Rendered, args: &Args, release: &Release) -> Result {
    let Switches { include_crds, no_hooks, skip_tests, release_name, .. } = args.switches;
    let selection = Selection { include_crds, skip_hooks: no_hooks, skip_tests };
    let Some(dir) = &args.output_dir else {
        return match &args.show_only[..] {
            [] => term::data(rendered.to_yaml(selection)),
            patterns => term::data(rendered.only(selection, patterns)?),
        };
    };
    let mut files: BTreeMap<PathBuf, String> = BTreeMap::new();
    let mut report = String::new();
    for (path, text) in rendered.files(selection) {
        // Helm leaves the release's name out of the paths of CRDs.
        let named = release_name && rendered.crds.iter().all(|crd| crd.path != path);
        let file = if named { dir.join(&release.name).join(path) } else { dir.join(path) };
        report += &format!("wrote {}\n", term::escape(&file.to_string_lossy()));
        *files.entry(file).or_default() += &text;
    }
    for (file, text) in files {
        file.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&file, text))
            .context(file.display())?;
    }
    term::data(report + "\n")
}

/// The user's machine, and the cluster if the command asks for one.
struct Host {
    local: BuildHost<'static>,
    cluster: Option<(ChartView, Runtime)>,
}

impl Host {
    fn connect(&mut self, flags: &Flags) -> Result<Capabilities> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (capabilities, live) = runtime.block_on(async {
            let api = flags.connect().await?.objects();
            let catalog = Catalog::fetch(&api).await.context("cannot read the cluster")?;
            let live = ChartView::new(api, catalog.into());
            Ok::<_, Error>((live.capabilities().await?, live))
        })?;
        self.cluster = Some((live, runtime));
        Ok(capabilities)
    }
}

impl helm::Host for Host {
    fn lookup(&self, lookup: &Lookup) -> Result<Option<serde_json::Value>, HostError> {
        let Some((live, runtime)) = &self.cluster else { return Ok(None) };
        Ok(runtime.block_on(live.lookup(lookup))?)
    }

    fn schema(&self, url: &str) -> Result<Vec<u8>, HostError> {
        self.local.schema(url)
    }

    fn make_up(&self, request: &Request) -> Result<Made, HostError> {
        self.local.make_up(request)
    }
}
