//! Turns an entry of `helmCharts` into requests to the host, and Helm's output into objects.

mod values;

use self::values::{InlineValues, ValuesMerge};
use crate::decode::{Decoded, Fields, Record};
use crate::directory::Directory;
use crate::error::fail;
use crate::layer::{Build, Layer};
use crate::resource::{FROM_HELM, Resource};
use crate::{EntryKind, Error, HelmPull, HelmTemplate, Location, Result, read, remote};

#[derive(Default)]
pub struct Chart {
    name: String,
    version: String,
    repo: String,
    release_name: String,
    pub namespace: String,
    name_template: String,
    values_file: String,
    additional_values_files: Vec<String>,
    values_inline: InlineValues,
    values_merge: ValuesMerge,
    api_versions: Vec<String>,
    kube_version: String,
    include_crds: bool,
    skip_hooks: bool,
    skip_tests: bool,
    devel: bool,
}

#[derive(Clone, Default)]
pub struct HelmGlobals {
    pub chart_home: String,
}

/// An entry of the deprecated `helmChartInflationGenerator`.
pub struct OldChart {
    pub chart: Chart,
    pub chart_home: String,
}

impl Chart {
    /// The fields that the old form has too, under these names.
    fn read_common(fields: &mut Fields, [name, version, repo, file, inline]: [&'static str; 5]) -> Decoded<Self> {
        Ok(Self {
            name: fields.get(name)?,
            version: fields.get(version)?,
            repo: fields.get(repo)?,
            release_name: fields.get("releaseName")?,
            values_file: fields.get(file)?,
            values_inline: fields.get(inline)?,
            values_merge: fields.get("valuesMerge")?,
            ..Self::default()
        })
    }
}

impl Record for Chart {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        // It only makes Helm talk more.
        fields.get::<bool>("debug")?;
        Ok(Self {
            namespace: fields.get("namespace")?,
            name_template: fields.get("nameTemplate")?,
            additional_values_files: fields.get("additionalValuesFiles")?,
            api_versions: fields.get("apiVersions")?,
            kube_version: fields.get("kubeVersion")?,
            include_crds: fields.get("includeCRDs")?,
            skip_hooks: fields.get("skipHooks")?,
            skip_tests: fields.get("skipTests")?,
            devel: fields.get("devel")?,
            ..Self::read_common(fields, ["name", "version", "repo", "valuesFile", "valuesInline"])?
        })
    }
}

impl Record for HelmGlobals {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        // No Helm program runs, so there is nothing to configure.
        fields.get::<String>("configHome")?;
        Ok(Self { chart_home: fields.get("chartHome")? })
    }
}

impl Record for OldChart {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        // kustomize accepts these and uses none of them.
        for ignored in ["chartRepoName", "helmBin", "helmHome", "releaseNamespace", "extraArgs"] {
            fields.raw(ignored);
        }
        let chart = Chart::read_common(fields, ["chartName", "chartVersion", "chartRepoUrl", "values", "valuesLocal"])?;
        Ok(Self { chart, chart_home: fields.get("chartHome")? })
    }
}

fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

impl Build<'_> {
    pub(super) fn inflate(&mut self, layer: &Layer, mut chart: Chart, globals: &HelmGlobals) -> Result<Vec<Resource>> {
        let Some(options) = &self.options.helm else { fail!("Helm charts are turned off; pass --enable-helm") };
        if chart.name.is_empty() {
            fail!("a Helm chart needs a `name`");
        }
        let mut path = given(&globals.chart_home).unwrap_or_else(|| "charts".to_owned());
        if !chart.version.is_empty() && !chart.repo.is_empty() {
            path += &format!("/{}-{}", chart.name, chart.version);
        }
        path += &format!("/{}", chart.name);
        let dir = self.find_chart(layer, &chart, &path)?;
        let first = given(&chart.values_file).unwrap_or_else(|| "values.yaml".to_owned());
        let mut values = vec![(first, self.values(layer, &mut chart, &dir, &path)?)];
        for file in &chart.additional_values_files {
            values.push((file.clone(), self.load(layer, file, None)?.bytes));
        }
        let run = HelmTemplate {
            files: dir.files().clone(),
            chart: dir.path,
            release_name: given(&chart.release_name),
            name_template: given(&chart.name_template),
            namespace: given(&chart.namespace),
            values,
            api_versions: if chart.api_versions.is_empty() { options.api_versions.clone() } else { chart.api_versions },
            kube_version: given(&chart.kube_version).or_else(|| options.kube_version.clone()),
            include_crds: chart.include_crds,
            skip_tests: chart.skip_tests,
            skip_hooks: chart.skip_hooks,
        };
        let failed = |cause| Error::host(format!("cannot render the chart {:?}", chart.name), cause);
        let output = self.host.helm_template(&run).map_err(failed)?;
        let source = Location { file: format!("helm template {}", chart.name).into(), line: 0 };
        let mut resources = read::resources(&output, &source, &mut self.budget)?;
        resources.iter_mut().for_each(|resource| resource.annotate(FROM_HELM, "true"));
        Ok(resources)
    }

    /// The chart's directory: `path`, if that exists, or else that of a fresh copy.
    fn find_chart(&mut self, layer: &Layer, chart: &Chart, path: &str) -> Result<Directory> {
        if chart.repo.is_empty() || layer.dir.find(path).is_some_and(|entry| entry.kind == EntryKind::Directory) {
            let entry = layer.dir.resolve(path).map_err(|error| error.about("the chart has no `repo`"))?;
            return layer.dir.enter(entry);
        }
        let pull = HelmPull {
            repo: chart.repo.clone(),
            name: chart.name.clone(),
            version: given(&chart.version),
            devel: chart.devel,
        };
        let label = remote::display(&chart.repo);
        let (files, dir) = self.host.helm_pull(&pull).map_err(|cause| Error::host("helmCharts".to_owned(), cause))?;
        let root = Directory::foreign(files, &label);
        root.enter(root.resolve(&dir.to_string_lossy())?)
    }
}
