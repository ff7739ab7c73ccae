//! A render, from a chart and values to manifests.

mod files;
mod functions;
mod objects;
mod trial;

use std::collections::BTreeMap;

use template::{Limits, Map, MissingKey, Run, Str, Templates, Value};

use self::functions::{Functions, SIGNATURES, without_no_value};
use self::objects::{Cluster, VALUES};
use crate::chart::File;
use crate::values::{Coalescer, Instance, Validator, at};
use crate::{
    Capabilities, Chart, CrdFile, Error, Host, Reads, Release, Rendered, Result, Values, base_name, manifest, version,
};

/// All templates of a render, where each alias of a subchart counts again. Parsed, they take several times as much.
const MAX_TEMPLATE_BYTES: usize = 32 << 20;
const MAX_FILES: usize = 100_000;

/// What to render.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub chart: &'a Chart,
    pub values: &'a Values,
    pub release: &'a Release,
    pub capabilities: &'a Capabilities,
    pub skip_schema_validation: bool,
    pub limits: Limits,
}

pub fn render(job: &Job, host: &dyn Host) -> Result<Rendered> {
    render_and(job, host, Afterwards::Free)
}

/// Likewise for a process that is about to exit: it leaks its working memory, which takes time to free.
pub fn render_before_exit(job: &Job, host: &dyn Host) -> Result<Rendered> {
    render_and(job, host, Afterwards::Leak)
}

/// What becomes of the values, schemas and parsed templates.
enum Afterwards {
    Free,
    Leak,
}

fn render_and(job: &Job, host: &dyn Host, afterwards: Afterwards) -> Result<Rendered> {
    check(job)?;
    let given = job.values.to_map();
    let coalescer = Coalescer::new(job.limits.memory);
    let root = Instance::of(job.chart, &given, &coalescer)?;
    let values = coalescer.resolve(&root, &given)?;
    let mut validator = Validator::new(host);
    if !job.skip_schema_validation {
        validator.validate(&root, &values)?;
    }

    let capabilities = Value::object(Cluster::new(job.capabilities));
    let mut plan = Plan::new(job, capabilities.clone());
    plan.add(&root, &root.name, values)?;
    let functions = Functions::new(host);
    let templates = plan.parse(&functions)?;
    let outputs = functions.trial.guard(|| plan.execute(&templates, &functions, job.limits));
    let mut outputs = outputs.map_err(|error| functions.explain(&error))?;

    let notes = outputs.remove(&format!("{}/templates/NOTES.txt", root.name)).unwrap_or_default();
    outputs.retain(|path, _| !path.ends_with("NOTES.txt"));
    let manifest::Sorted { manifests, hooks, mut warnings } = manifest::sort(outputs)?;
    warnings.extend(job.chart.metadata.deprecated.then(|| format!("the chart {} is deprecated", root.name)));
    let reads = Reads {
        schemas: validator.fetched.keys().cloned().collect(),
        capabilities: !job.chart.metadata.kube_version.is_empty()
            || capabilities.as_object().is_some_and(Cluster::was_read),
        ..functions.into_reads()
    };
    let crds = std::mem::take(&mut plan.crds);
    if let Afterwards::Leak = afterwards {
        std::mem::forget((given, root, validator, plan, templates));
    }
    Ok(Rendered { manifests, hooks, crds, notes: String::from_utf8_lossy(&notes).into(), warnings, reads })
}

/// What `helm template` calls a release, given a name, a `--name-template` or neither.
pub fn release_name(name: Option<&str>, template: Option<&str>, host: &dyn Host) -> Result<String> {
    const NAME: &str = "the name template";
    let template = match (name, template) {
        (Some(_), Some(_)) => return Err(Error::Chart("give a release a name or a name template, not both".into())),
        (None, Some(template)) => template,
        (name, None) => return Ok(name.unwrap_or(Release::DEFAULT_NAME).into()),
    };
    let functions = Functions::new(host);
    let mut templates = Templates::new(&[]);
    templates.parse(NAME, template.as_bytes()).map_err(|error| functions.explain(&error))?;
    let name = Run::new(&templates, &functions, Limits::default(), MissingKey::Zero).render(NAME, &Value::Nil);
    Ok(String::from_utf8_lossy(&name.map_err(|error| functions.explain(&error))?).into())
}

fn check(job: &Job) -> Result<()> {
    job.release.check()?;
    let about = &job.chart.metadata;
    let refuse = |why: String| Err(Error::Chart(format!("the chart {} {why}", about.name)));
    if about.is_library() {
        return refuse("is a library, which only other charts can use".into());
    }
    let missing: Vec<_> = job.chart.missing_dependencies().map(|dependency| &*dependency.name).collect();
    if !missing.is_empty() {
        return refuse(format!("depends on {}, which charts/ lacks; run `helm dependency build`", missing.join(", ")));
    }
    let cluster = &job.capabilities.kube_version;
    if !about.kube_version.is_empty() && !version::is_within(&cluster.compared, &about.kube_version) {
        return refuse(format!("needs Kubernetes {} (its `kubeVersion`), not {}", about.kube_version, cluster.version));
    }
    Ok(())
}

/// The templates of all charts, each with what it sees as `.`.
struct Plan {
    release: Value,
    capabilities: Value,
    /// By the depth of the path, and the path.
    templates: BTreeMap<(usize, String), Planned>,
    crds: Vec<CrdFile>,
    files: files::Contents,
    bytes: usize,
    count: usize,
}

struct Planned {
    text: Str,
    /// One map for all templates of a chart, so what one sets in it shows in the next.
    dot: Map,
    base_path: Value,
}

impl Plan {
    fn new(job: &Job, capabilities: Value) -> Self {
        Self {
            release: objects::release(job.release),
            capabilities,
            templates: BTreeMap::new(),
            crds: Vec::new(),
            files: files::Contents::default(),
            bytes: 0,
            count: 0,
        }
    }

    /// Gives the chart's `.`.
    fn add(&mut self, instance: &Instance, path: &str, values: Map) -> Result<Map> {
        let chart = instance.chart;
        let crds = chart.files.iter().filter(|file| is_crd(&file.name));
        self.count += chart.files.len() + chart.templates.len();
        self.bytes += chart.templates.iter().chain(crds.clone()).map(|file| file.data.len()).sum::<usize>();
        if self.bytes > MAX_TEMPLATE_BYTES || self.count > MAX_FILES {
            let limits = format!("{} MiB of templates and CRDs, or {MAX_FILES} files", MAX_TEMPLATE_BYTES >> 20);
            return Err(Error::Chart(format!("with its subcharts, the chart has more than {limits}")));
        }
        memory::reserve(crds.clone().map(|file| file.data.len()).sum())?;
        let full_path = |file: &File| format!("{path}/{}", file.name);
        let text = |file: &File| Str::from(file.data.clone()).to_text().into_owned();
        self.crds.extend(crds.map(|file| CrdFile { path: full_path(file), text: text(file) }));

        let subcharts = Map::new();
        for subchart in &instance.subcharts {
            let own = at(&values, &subchart.name).and_then(|own| own.as_map().cloned()).unwrap_or_default();
            subcharts.insert(&*subchart.name, self.add(subchart, &format!("{path}/charts/{}", subchart.name), own)?);
        }
        let dot = Map::from_iter([
            ("Capabilities", self.capabilities.clone()),
            ("Chart", objects::chart(instance, !path.contains('/'))),
            ("Files", self.files.of(chart)),
            ("Release", self.release.clone()),
            ("Subcharts", subcharts.into()),
            ("Values", values.with_type(&VALUES).into()),
        ]);
        let base_path = Value::from(format!("{path}/templates"));
        for file in chart.templates.iter().filter(|file| !chart.metadata.is_library() || is_partial(&file.name)) {
            let path = full_path(file);
            let planned = Planned { text: file.data.clone().into(), dot: dot.clone(), base_path: base_path.clone() };
            self.templates.insert((path.matches('/').count(), path), planned);
        }
        Ok(dot)
    }

    /// The deepest come first, so that a parent's definitions replace those of its subcharts.
    fn in_order(&self) -> impl Iterator<Item = (&String, &Planned)> {
        self.templates.iter().rev().map(|((_, path), planned)| (path, planned))
    }

    fn parse(&self, functions: &Functions) -> Result<Templates> {
        let mut templates = Templates::new(SIGNATURES);
        for (path, planned) in self.in_order() {
            memory::reserve(8 * planned.text.len())?;
            templates.parse_shared(path, planned.text.clone()).map_err(|error| functions.explain(&error))?;
        }
        Ok(templates)
    }

    fn execute(
        &self,
        templates: &Templates,
        functions: &Functions,
        limits: Limits,
    ) -> template::Result<BTreeMap<String, Vec<u8>>> {
        let mut run = Run::new(templates, functions, limits, MissingKey::Zero);
        let mut outputs = BTreeMap::new();
        for (path, Planned { dot, base_path, .. }) in self.in_order().filter(|(path, _)| !is_partial(path)) {
            let about = Map::from_iter([("BasePath", base_path.clone()), ("Name", path.as_str().into())]);
            dot.insert("Template", about.with_type(&VALUES));
            let output = run.render(path, &dot.clone().with_type(&VALUES).into())?;
            outputs.insert(path.clone(), without_no_value(&output).unwrap_or(output));
        }
        Ok(outputs)
    }
}

/// Such a file only defines templates for others.
fn is_partial(path: &str) -> bool {
    base_name(path).starts_with('_')
}

fn is_crd(name: &str) -> bool {
    let extension = name.strip_prefix("crds/").and_then(|name| name.rsplit_once('.')).map(|(_, extension)| extension);
    extension.is_some_and(|extension| matches!(&*extension.to_ascii_lowercase(), "yaml" | "yml" | "json"))
}
