//! A chart in the working tree whose templates make Applications.

use std::fs;
use std::path::{Path, PathBuf};

use helm::{Capabilities, Job, Limits, Offline, Release, Selection, Values};
use kustomize::Files;
use serde_json::Value;

use crate::api::Helm;
use crate::cli::import::checkout::Checkout;
use crate::cli::{Context, Result, input};
use crate::render::{Disk, load_chart};

pub fn is_template(file: &Path) -> bool {
    file.ancestors().any(|dir| dir.ends_with("templates") && dir.with_file_name("Chart.yaml").is_file())
}

/// What the chart in `directory` renders, or nothing if no template speaks of Applications.
pub fn applications(checkout: &Checkout, directory: &Path, helm: &Helm, namespace: Option<&str>) -> Result<Vec<Value>> {
    let makes_one = |file: &PathBuf| fs::read_to_string(file).is_ok_and(|text| text.contains("kind: Application"));
    if !input::files(&directory.join("templates"))?.iter().any(makes_one) {
        return Ok(Vec::new());
    }
    let files = Disk::new(&checkout.root)?;
    let inside = Path::new("/").join(checkout.inside(directory));
    let mut values = Values::default();
    for name in &helm.values_files {
        match files.resolve(&kustomize::clean(&inside.join(name))) {
            Err(_) if helm.ignore_missing_values_files => {}
            entry => values.add_yaml(name, &files.read(&entry.context(name)?.path, helm::MAX_CHART_BYTES)?)?,
        }
    }
    values.add_json(helm.values.clone());
    let job = Job {
        chart: &load_chart(&files, &inside)?,
        values: &values,
        release: &Release::new(helm.release_name.clone().unwrap_or("apps".into()), namespace.unwrap_or("argocd")),
        capabilities: &Capabilities::assumed(None, &[])?,
        skip_schema_validation: true,
        limits: Limits::default(),
    };
    let selection = Selection { include_crds: false, skip_hooks: true, skip_tests: true };
    input::parse(helm::render(&job, &Offline)?.to_yaml(selection).as_bytes())
}
