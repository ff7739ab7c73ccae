//! A kustomization file, as types.

use super::decode::{Decode, Decoded, Dialect, Fields, Pairs, Placed, Record, Text};
use super::directory::Directory;
use super::error::{fail, nearest};
use super::fields::FieldSpec;
use super::finish::{Var, WrittenOrder};
use super::generate::{Chart, DataGenerator, GeneratorOptions, HelmGlobals, OldChart};
use super::transform::{Image, Patch, ReplacementEntry, Replicas};
use super::{Error, KUSTOMIZATION_FILES, Location, Result};
use yaml::Node;

pub struct Kustomization {
    pub component: bool,
    pub resources: Vec<Text>,
    pub components: Vec<Text>,
    pub crds: Vec<Text>,
    pub configurations: Vec<Text>,
    pub openapi: Placed<Pairs>,
    pub generators: Generators,
    pub transformers: Transformers,
    pub validators: Vec<Text>,
    pub vars: Vec<Placed<Var>>,
    pub sort_options: Option<WrittenOrder>,
    pub build_metadata: Vec<String>,
}

pub struct Generators {
    pub config_maps: Vec<Placed<DataGenerator>>,
    pub secrets: Vec<Placed<DataGenerator>>,
    pub options: GeneratorOptions,
    pub charts: Vec<Placed<Chart>>,
    pub helm_globals: HelmGlobals,
    pub plugins: Vec<Text>,
}

pub struct Transformers {
    pub patches_strategic_merge: Vec<Text>,
    pub patches: Vec<Placed<Patch>>,
    pub namespace: Text,
    pub name_prefix: Text,
    pub name_suffix: Text,
    pub labels: Vec<Placed<Labels>>,
    pub common_labels: Placed<Pairs>,
    pub common_annotations: Placed<Pairs>,
    pub patches_json_6902: Vec<Placed<Patch>>,
    pub replicas: Vec<Placed<Replicas>>,
    pub images: Vec<Placed<Image>>,
    pub replacements: Vec<Placed<ReplacementEntry>>,
    pub plugins: Vec<Text>,
}

pub struct Labels {
    pub pairs: Pairs,
    pub include_selectors: bool,
    pub include_templates: bool,
    pub fields: Vec<FieldSpec>,
}

impl Kustomization {
    /// The directory's kustomization, with the name of its file.
    pub fn load(dir: &Directory) -> Result<Option<(Box<Self>, &'static str)>> {
        let names: Vec<&str> = KUSTOMIZATION_FILES.into_iter().filter(|name| dir.has_file(name)).collect();
        let name = match names[..] {
            [] => return Ok(None),
            [name] => name,
            _ => fail!("the directory {:?} has both {}; keep one", dir.label(), names.join(" and ")),
        };
        let file = dir.read(name)?;
        let root = yaml::parse_config(&file.bytes).map_err(|error| Error::in_file(&file.location, error))?;
        drop(file.bytes);
        let empty = || Error::new("the kustomization is empty; list `resources`").at(file.location.clone());
        let root = root.filter(says_something).ok_or_else(empty)?;
        Ok(Some((Self::from_node(&root, &file.location)?, name)))
    }

    pub fn from_node(root: &Node, file: &Location) -> Result<Box<Self>> {
        let decoded = Self::decode(root, Dialect::Kustomization, "the kustomization");
        decoded.map(Box::new).map_err(|error| Error::in_file(file, error))
    }

    /// The error for a directory that has no kustomization.
    pub fn missing(dir: &Directory) -> Error {
        let hint = nearest(KUSTOMIZATION_FILES[0], dir.list().unwrap_or_default());
        let hint = hint.map(|name| format!("; rename {name:?} to that")).unwrap_or_default();
        Error::new(format!("the directory {:?} has no kustomization.yaml{hint}", dir.label()))
    }
}

fn says_something(root: &Node) -> bool {
    let counts = |(key, value): &(yaml::Scalar, Node)| match key.text.to_ascii_lowercase().as_str() {
        "apiversion" | "kind" => false,
        "bases" | "imagetags" => !value.is_empty(),
        _ => !value.is_null() && value.as_scalar().is_none_or(|scalar| !scalar.text.is_empty()),
    };
    root.entries().iter().any(counts) || root.as_map().is_none() && !root.is_null()
}

/// Whether it is a Component.
fn read_kind(fields: &mut Fields) -> Decoded<bool> {
    let (kind, api_version): (Text, Text) = (fields.get("kind")?, fields.get("apiVersion")?);
    let (component, expected) = match kind.text.as_str() {
        "" | "Kustomization" => (false, "kustomize.config.k8s.io/v1beta1"),
        "Component" => (true, "kustomize.config.k8s.io/v1alpha1"),
        _ => return Err(yaml::Error::new(kind.line, "kind must be Kustomization or Component")),
    };
    if !api_version.text.is_empty() && api_version.text != expected {
        return Err(yaml::Error::new(api_version.line, format!("apiVersion must be {expected}")));
    }
    Ok(component)
}

/// A field's entries, followed by those under its deprecated name.
fn joined<T: Decode>(fields: &mut Fields, name: &'static str, old_name: &'static str) -> Decoded<Vec<T>> {
    let mut entries: Vec<T> = fields.get(name)?;
    entries.extend(fields.get::<Vec<T>>(old_name)?);
    Ok(entries)
}

impl Record for Kustomization {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        let component = read_kind(fields)?;
        fields.get::<Metadata>("metadata")?;
        Ok(Self {
            component,
            resources: joined(fields, "resources", "bases")?,
            components: fields.get("components")?,
            crds: fields.get("crds")?,
            configurations: fields.get("configurations")?,
            openapi: fields.get("openapi")?,
            generators: Generators::read(fields)?,
            transformers: Transformers::read(fields)?,
            validators: fields.get("validators")?,
            vars: fields.get("vars")?,
            sort_options: fields.get("sortOptions")?,
            build_metadata: fields.get("buildMetadata")?,
        })
    }
}

impl Record for Generators {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        let config_maps: Vec<Placed<DataGenerator>> = fields.get("configMapGenerator")?;
        if let Some(typed) = config_maps.iter().find(|generator| generator.value.secret_type.is_some()) {
            return Err(yaml::Error::new(typed.line, "a ConfigMap has no `type`; move it to secretGenerator"));
        }
        let mut charts: Vec<Placed<Chart>> = fields.get("helmCharts")?;
        let mut old_globals = HelmGlobals::default();
        for Placed { value, line } in fields.get::<Vec<Placed<OldChart>>>("helmChartInflationGenerator")? {
            charts.push(Placed { value: value.chart, line });
            if !value.chart_home.is_empty() {
                old_globals.chart_home = value.chart_home;
            }
        }
        Ok(Self {
            config_maps,
            secrets: fields.get("secretGenerator")?,
            options: fields.get("generatorOptions")?,
            charts,
            helm_globals: fields.get::<Option<_>>("helmGlobals")?.unwrap_or(old_globals),
            plugins: fields.get("generators")?,
        })
    }
}

impl Record for Transformers {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        Ok(Self {
            patches_strategic_merge: fields.get("patchesStrategicMerge")?,
            patches: fields.get("patches")?,
            namespace: fields.get("namespace")?,
            name_prefix: fields.get("namePrefix")?,
            name_suffix: fields.get("nameSuffix")?,
            labels: fields.get("labels")?,
            common_labels: fields.get("commonLabels")?,
            common_annotations: fields.get("commonAnnotations")?,
            patches_json_6902: fields.get("patchesJson6902")?,
            replicas: fields.get("replicas")?,
            images: joined(fields, "images", "imageTags")?,
            replacements: fields.get("replacements")?,
            plugins: fields.get("transformers")?,
        })
    }
}

impl Record for Labels {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        Ok(Self {
            pairs: fields.get("pairs")?,
            include_selectors: fields.get("includeSelectors")?,
            include_templates: fields.get("includeTemplates")?,
            fields: fields.get("fields")?,
        })
    }
}

/// Checked, and otherwise without effect.
struct Metadata;

impl Record for Metadata {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        fields.get::<String>("name")?;
        fields.get::<String>("namespace")?;
        fields.get::<Pairs>("labels")?;
        fields.get::<Pairs>("annotations")?;
        Ok(Self)
    }
}
