//! The field specs in force for a kustomization: the built-in ones, its bases' and its own.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::{FieldSpec, Specs, defaults};
use crate::Result;
use crate::decode::{Decoded, Fields, Record};
use crate::finish::{KindRank, legacy_rank};
use crate::identity::Gvk;

#[derive(Clone, Copy)]
pub enum Table {
    NamePrefix,
    NameSuffix,
    Namespace,
    CommonLabels,
    Labels,
    TemplateLabels,
    CommonAnnotations,
    VarReference,
    Images,
    Replicas,
}

/// The key of each [`Table`] in a `configurations` file.
const TABLE_NAMES: [&str; 10] = [
    "namePrefix",
    "nameSuffix",
    "namespace",
    "commonLabels",
    "labels",
    "templateLabels",
    "commonAnnotations",
    "varReference",
    "images",
    "replicas",
];

#[derive(Clone, Default)]
pub struct Config {
    tables: [Specs; TABLE_NAMES.len()],
    /// For each kind that can be referred to by name, the fields that do so.
    pub references: Vec<(Gvk, Specs)>,
}

static BUILT_IN: LazyLock<Arc<Config>> = LazyLock::new(|| Arc::new(defaults::config()));

impl Config {
    pub fn new(
        tables: impl IntoIterator<Item = (Table, Vec<FieldSpec>)>,
        references: Vec<(Gvk, Vec<FieldSpec>)>,
    ) -> Self {
        let mut config = Self::default();
        for (table, specs) in tables {
            config.tables[table as usize] = sorted(specs);
        }
        config.references = references.into_iter().map(|(target, specs)| (target, specs.into())).collect();
        config.references.sort_by_cached_key(|(target, _)| legacy_rank(target));
        config
    }

    pub fn built_in() -> Arc<Self> {
        BUILT_IN.clone()
    }

    pub fn specs(&self, table: Table) -> &Specs {
        &self.tables[table as usize]
    }

    /// `base` is none for a kustomization that has gathered nothing yet.
    pub fn merge(base: Option<&Arc<Self>>, more: &Arc<Self>) -> Result<Arc<Self>> {
        if Arc::ptr_eq(base.unwrap_or(&BUILT_IN), more) {
            return Ok(more.clone());
        }
        let mut merged = base.map(|base| Self::clone(base)).unwrap_or_default();
        for (specs, more) in merged.tables.iter_mut().zip(&more.tables) {
            extend(specs, more, sorted)?;
        }
        let mut references: BTreeMap<KindRank, (Gvk, Specs)> = BTreeMap::new();
        for (target, more) in merged.references.iter().chain(&more.references) {
            match references.get_mut(&legacy_rank(target)) {
                Some((_, specs)) => extend(specs, more, Specs::from)?,
                None => _ = references.insert(legacy_rank(target), (target.clone(), more.clone())),
            }
        }
        merged.references = references.into_values().collect();
        Ok(Arc::new(merged))
    }
}

/// Keeps a table shared where merging leaves it as it is, which makes the next merge free.
fn extend(specs: &mut Specs, more: &Specs, arrange: fn(Vec<FieldSpec>) -> Specs) -> Result<()> {
    if !more.is_empty() && !Arc::ptr_eq(specs, more) {
        let merged = super::merge(specs, more)?;
        if specs.is_empty() && merged.len() == more.len() {
            *specs = more.clone();
        } else if merged.len() > specs.len() {
            *specs = arrange(merged);
        }
    }
    Ok(())
}

fn sorted(mut specs: Vec<FieldSpec>) -> Specs {
    specs.sort_by_cached_key(|spec| legacy_rank(&spec.gvk));
    specs.into()
}

struct Reference(Gvk, Vec<FieldSpec>);

impl Record for Reference {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        Ok(Self(Gvk::read(fields)?, fields.get("fieldSpecs")?))
    }
}

impl Record for Config {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        let references: Vec<Reference> = fields.get("nameReference")?;
        let mut config =
            Self::new([], references.into_iter().map(|Reference(target, specs)| (target, specs)).collect());
        for (specs, name) in config.tables.iter_mut().zip(TABLE_NAMES) {
            *specs = sorted(fields.get(name)?);
        }
        Ok(config)
    }
}
