//! A chart in memory, with its subcharts.

mod archive;
mod folder;
mod metadata;
mod room;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::folder::Folder;
pub use self::metadata::{Dependency, Import, Maintainer, Metadata};
pub use self::room::MAX_BYTES as MAX_CHART_BYTES;
use self::room::{MAX_DEPTH, Room};
use crate::{Error, Result, version};

/// A chart as it was loaded. It can be shared between threads, and rendered any number of times.
#[derive(Clone, Debug)]
pub struct Chart {
    pub metadata: Metadata,
    /// What `Chart.lock` or `requirements.lock` pins.
    pub locked: Vec<Dependency>,
    /// The charts in `charts/`. A caller that fetches [`Self::missing_dependencies`] adds them here.
    pub subcharts: Vec<Arc<Chart>>,
    pub(crate) values: Option<File>,
    pub(crate) schema: Option<File>,
    pub(crate) templates: Vec<File>,
    /// All others, which templates see as `.Files`.
    pub(crate) files: Vec<File>,
}

#[derive(Clone)]
pub(crate) struct File {
    /// The path from the chart's folder.
    pub name: String,
    pub data: Arc<[u8]>,
}

impl File {
    fn new(name: String, data: impl Into<Arc<[u8]>>) -> Self {
        let data = data.into();
        Self { name, data: data.strip_prefix("\u{FEFF}".as_bytes()).map(Arc::from).unwrap_or(data) }
    }
}

impl std::fmt::Debug for File {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.name.fmt(f)
    }
}

impl Chart {
    /// Loads a `.tgz`.
    pub fn from_archive(bytes: &[u8]) -> Result<Self> {
        let mut room = Room::default();
        Self::assemble(archive::unpack(bytes, &mut room)?, &mut room, 0)
    }

    pub fn from_folder(folder: &dyn Folder) -> Result<Self> {
        if !folder.is_folder("Chart.yaml").is_ok_and(|is_folder| !is_folder) {
            return Err(no_metadata());
        }
        let mut room = Room::default();
        Self::assemble(folder::gather(folder, &mut room)?, &mut room, 0)
    }

    #[cfg(test)]
    pub(crate) fn of(files: &[(&str, &str)]) -> Self {
        let files = files.iter().map(|&(name, text)| File::new(name.into(), text.as_bytes()));
        Self::assemble(files.collect(), &mut Room::default(), 0).unwrap()
    }

    /// The dependencies that `Chart.yaml` lists and `charts/` lacks. A chart with any cannot be rendered.
    pub fn missing_dependencies(&self) -> impl Iterator<Item = &Dependency> {
        let is_here = |name: &str| self.subcharts.iter().any(|chart| chart.metadata.name == name);
        self.metadata.dependencies.iter().flatten().filter(move |dependency| !is_here(&dependency.name))
    }

    /// Adds a dependency that was fetched. Aliases of one chart share it.
    pub fn add_dependency(&mut self, found: Self) {
        if self.subcharts.iter().all(|subchart| subchart.metadata != found.metadata) {
            self.subcharts.push(found.into());
        }
    }

    /// Its name and versions, the name and the bytes of each file, and the same for its subcharts.
    pub fn contents(&self) -> Vec<&[u8]> {
        let about = [&self.metadata.name, &self.metadata.version, &self.metadata.app_version].map(String::as_bytes);
        let files = self.own_files().flat_map(|file| [file.name.as_bytes(), &file.data]);
        about.into_iter().chain(files).chain(self.subcharts.iter().flat_map(|chart| chart.contents())).collect()
    }

    /// The version that the lock file pins, if that is within the dependency's range, and otherwise the range.
    pub fn version_to_pull<'a>(&'a self, dependency: &'a Dependency) -> &'a str {
        let pins = |locked: &&Dependency| {
            locked.name == dependency.name && version::is_within(&locked.version, &dependency.version)
        };
        &self.locked.iter().find(pins).unwrap_or(dependency).version
    }

    /// A file by its path from the chart's folder, such as `values.yaml` or `values-prod.yaml`.
    pub fn file(&self, name: &str) -> Option<&[u8]> {
        self.own_files().find(|file| file.name == name).map(|file| &*file.data)
    }

    /// About how many bytes of memory it holds.
    pub fn size(&self) -> usize {
        let own: usize = self.own_files().map(|file| file.name.len() + file.data.len()).sum();
        own + self.subcharts.iter().map(|chart| chart.size()).sum::<usize>()
    }

    fn own_files(&self) -> impl Iterator<Item = &File> {
        self.values.iter().chain(&self.schema).chain(&self.files).chain(&self.templates)
    }

    fn assemble(files: Vec<File>, room: &mut Room, depth: usize) -> Result<Self> {
        if depth > MAX_DEPTH {
            return Err(room::too_large());
        }
        let about = files.iter().rfind(|file| file.name == "Chart.yaml").ok_or_else(no_metadata)?;
        let mut chart = Self {
            metadata: Metadata::read(&about.data).map_err(|error| in_file(about, &error))?,
            locked: Vec::new(),
            subcharts: Vec::new(),
            values: None,
            schema: None,
            templates: Vec::new(),
            files: Vec::new(),
        };
        let mut nested: BTreeMap<String, Vec<File>> = BTreeMap::new();
        for file in files {
            match file.name.strip_prefix("charts/").filter(|inner| !inner.ends_with(".prov")) {
                Some(inner) => {
                    let (subchart, name) = inner.split_once('/').unwrap_or((inner, ""));
                    nested.entry(subchart.into()).or_default().push(File { name: name.into(), data: file.data });
                }
                None => chart.add(file)?,
            }
        }
        if depth == 0 && !matches!(&*chart.metadata.api_version, "v1" | "v2") {
            return Err(Error::Chart("Chart.yaml: `apiVersion` must be v1 or v2".into()));
        }
        if let Some(fault) = chart.metadata.fault() {
            return Err(Error::Chart(format!("Chart.yaml: {fault}")));
        }
        for (name, files) in nested.into_iter().filter(|(name, _)| !name.starts_with(['_', '.'])) {
            let files = match &files[..] {
                [packed] if name.ends_with(".tgz") => archive::unpack(&packed.data, room),
                _ => Ok(files),
            };
            let subchart = files.and_then(|files| Self::assemble(files, room, depth + 1));
            chart.subcharts.push(subchart.map_err(|error| error.about(format_args!("charts/{name}")))?.into());
        }
        Ok(chart)
    }

    fn add(&mut self, file: File) -> Result<()> {
        match &*file.name {
            "Chart.yaml" => {}
            "values.yaml" => self.values = Some(file),
            "values.schema.json" => self.schema = Some(file),
            "Chart.lock" | "requirements.lock" | "requirements.yaml" => {
                let listed = metadata::read_dependencies(&file.data).map_err(|error| in_file(&file, &error))?;
                if file.name.ends_with(".lock") {
                    self.locked = listed.unwrap_or_default();
                } else if listed.is_some() {
                    self.metadata.dependencies = listed;
                }
                if self.metadata.api_version == "v1" && file.name != "Chart.lock" {
                    self.files.push(file);
                }
            }
            name if name.starts_with("templates/") => self.templates.push(file),
            _ => self.files.push(file),
        }
        Ok(())
    }
}

/// The files of a `.tgz` by their paths from the chart's folder, as `helm pull --untar` would write them.
pub fn unpack(archive: &[u8]) -> Result<Vec<(String, Arc<[u8]>)>> {
    Ok(archive::unpack(archive, &mut Room::default())?.into_iter().map(|file| (file.name, file.data)).collect())
}

fn no_metadata() -> Error {
    Error::Chart("there is no Chart.yaml, so this is not a chart".into())
}

fn in_file(file: &File, error: &yaml::Error) -> Error {
    Error::Chart(format!("{}:{}: {}", file.name, error.line, error.message))
}
