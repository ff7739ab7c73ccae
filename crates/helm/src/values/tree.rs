//! Which subcharts take part, and under what names: aliases, conditions, tags and `import-values`.

use std::cell::Cell;

use template::{Map, Value};

use super::coalesce::Nulls;
use super::{Coalescer, Values};
use crate::{Chart, Dependency, Error, Result, version};

/// Aliases can make many charts of few.
const MAX_CHARTS: usize = 2000;

/// A chart in one place of the tree.
#[derive(Clone)]
pub struct Instance<'a> {
    pub chart: &'a Chart,
    /// Its alias, or else its own name.
    pub name: String,
    pub links: Vec<Link<'a>>,
    pub subcharts: Vec<Self>,
    /// Shared between aliases, and never changed in place.
    pub(super) defaults: Map,
}

/// An entry of `dependencies`.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub dependency: &'a Dependency,
    /// Whether its alias and condition have been applied.
    pub settled: bool,
}

impl Link<'_> {
    pub fn name(&self) -> &str {
        if self.settled { self.dependency.local_name() } else { &self.dependency.name }
    }
}

impl<'a> Instance<'a> {
    /// The tree that the `given` values switch on.
    pub fn of(chart: &'a Chart, given: &Map, coalescer: &Coalescer) -> Result<Self> {
        let mut root = Self::load(chart, &chart.metadata.name)?;
        root.select(given, "", coalescer, &Cell::new(0))?;
        root.import(coalescer)?;
        Ok(root)
    }

    fn load(chart: &'a Chart, path: &str) -> Result<Self> {
        let mut values = Values::default();
        if let Some(file) = &chart.values {
            values.add_yaml(&format!("{path}/values.yaml"), &file.data)?;
        }
        let load = |subchart: &'a Chart| Self::load(subchart, &format!("{path}/charts/{}", subchart.metadata.name));
        let dependencies = chart.metadata.dependencies.iter().flatten();
        Ok(Self {
            chart,
            name: chart.metadata.name.clone(),
            links: dependencies.map(|dependency| Link { dependency, settled: false }).collect(),
            subcharts: chart.subcharts.iter().map(|subchart| load(subchart)).collect::<Result<_>>()?,
            defaults: values.to_map(),
        })
    }

    /// `values` are those of the top chart, in which `prefix` leads to this one's.
    fn select(&mut self, values: &Map, prefix: &str, coalescer: &Coalescer, copies: &Cell<usize>) -> Result<()> {
        if self.chart.metadata.dependencies.is_none() {
            return Ok(());
        }
        self.apply_aliases(copies)?;
        // Helm lays a subchart's defaults under the top chart's values here, which is how its own `tags` count.
        let values = coalescer.resolve(self, values)?;
        let (on, off): (Vec<_>, _) = self.links.iter().partition(|link| is_enabled(link.dependency, &values, prefix));
        self.subcharts.retain(|subchart| off.iter().all(|link: &Link| link.name() != subchart.name));
        self.links = on;
        for subchart in &mut self.subcharts {
            subchart.select(&values, &format!("{prefix}{}.", subchart.name), coalescer, copies)?;
        }
        Ok(())
    }

    /// Subcharts that no entry of `dependencies` fits stay as they are, and come first.
    fn apply_aliases(&mut self, copies: &Cell<usize>) -> Result<()> {
        let too_many = || Error::Chart(format!("with its aliases, the chart has more than {MAX_CHARTS} subcharts"));
        if self.links.len() > MAX_CHARTS {
            return Err(too_many());
        }
        let fits = |link: &Link, subchart: &Self| {
            subchart.name == link.dependency.name
                && version::is_within(&subchart.chart.metadata.version, &link.dependency.version)
        };
        let (listed, unlisted): (Vec<_>, _) =
            self.subcharts.drain(..).partition(|subchart| self.links.iter().any(|link| fits(link, subchart)));
        self.subcharts = unlisted;
        for link in &mut self.links {
            link.settled = true;
            let Some(subchart) = listed.iter().find(|subchart| fits(link, subchart)) else { continue };
            copies.set(copies.get() + subchart.count());
            if copies.get() > MAX_CHARTS {
                return Err(too_many());
            }
            self.subcharts.push(Self { name: link.name().into(), ..subchart.clone() });
        }
        Ok(())
    }

    fn count(&self) -> usize {
        1 + self.subcharts.iter().map(Self::count).sum::<usize>()
    }

    /// A chart with dependencies takes all their defaults into its own, and then what it imports, which loses to both.
    fn import(&mut self, coalescer: &Coalescer) -> Result<()> {
        self.subcharts.iter_mut().try_for_each(|subchart| subchart.import(coalescer))?;
        if self.links.is_empty() {
            return Ok(());
        }
        let mut defaults = Map::new();
        coalescer.fill_chart(&defaults, self, Nulls::Keep)?;
        let imported = Map::new();
        for link in &self.links {
            for import in &link.dependency.imports {
                let Some(Value::Map(table)) = at(&defaults, &format!("{}.{}", link.name(), import.child)) else {
                    continue;
                };
                let names: Vec<_> = import.parent.rsplit('.').filter(|_| import.parent != ".").collect();
                coalescer.spend(8 * names.len(), names.len())?;
                let nested = names.into_iter().fold(table, |inner, name| Map::from_iter([(name, inner.into())]));
                coalescer.fill(&imported, &nested, Nulls::Keep, 0)?;
            }
        }
        if !imported.is_empty() {
            defaults = coalescer.copy(&defaults, Nulls::Keep, 0)?;
            coalescer.fill(&defaults, &imported, Nulls::Keep, 0)?;
        }
        self.defaults = defaults;
        Ok(())
    }
}

/// The first condition that is a boolean decides. Without one, any tag that is true outweighs those that are false.
fn is_enabled(dependency: &Dependency, values: &Map, prefix: &str) -> bool {
    let flag = |value| if let Some(Value::Bool(flag)) = value { Some(flag) } else { None };
    let conditions = dependency.condition.trim().split(',').filter(|path| !path.is_empty());
    let decided = conditions.filter_map(|path| flag(at(values, &format!("{prefix}{path}")))).next();
    let tags = dependency.tags.iter().filter_map(|tag| flag(values.get("tags")?.as_map()?.get(tag)));
    decided.or_else(|| tags.max()).unwrap_or(true)
}

/// The value at a dotted path.
pub fn at(values: &Map, path: &str) -> Option<Value> {
    path.split('.').try_fold(Value::Map(values.clone()), |value, name| value.as_map()?.get(name))
}
