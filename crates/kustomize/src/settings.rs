//! `openapi`, `configurations` and `crds`, which tell the transformers about kinds that they do not know.

use std::sync::Arc;

use super::decode::{Decode, Dialect, Pairs, Text};
use super::error::fail;
use super::fields::{self, Config};
use super::kustomization::Kustomization;
use super::layer::{Build, Gathered, Layer};
use super::{Error, Result};

impl Build<'_> {
    pub fn choose_schema(&mut self, layer: &Layer, openapi: &Pairs) -> Result<()> {
        let file = openapi.get("path").map(|path| self.load(layer, path, None)).transpose()?;
        match (file, openapi.get("version").filter(|version| !version.is_empty())) {
            (None, None) => return Ok(()),
            _ if self.schemas.chosen => {}
            (Some(_), Some(_)) => fail!("openapi takes a path or a version, not both"),
            (Some(file), None) => {
                let document = self.parse_tree(&file)?;
                self.schemas.set_custom(document);
            }
            (None, Some(version)) if version == "v1.21.2" => {}
            (None, Some(_)) => fail!("the only built-in openapi version is v1.21.2"),
        }
        self.schemas.chosen = true;
        Ok(())
    }

    /// A schema also decides the scope of the objects that were read before it.
    pub fn apply_schema(&mut self, gathered: &mut Gathered) -> Result<()> {
        if !self.schemas.has_custom() || std::mem::replace(&mut gathered.knows_schema, true) {
            return Ok(());
        }
        gathered.resources.change_all(|resource| {
            resource.cluster_scoped = self.schemas.is_cluster_scoped(&resource.id());
            Ok(())
        })
    }

    pub fn configure(&mut self, layer: &Layer, kustomization: &Kustomization, gathered: &mut Gathered) -> Result<()> {
        let mut own = None;
        for Text { text, line } in &kustomization.configurations {
            let (node, file) = self.load_tree(layer, text).map_err(|error| error.at(layer.at(*line)))?;
            let config =
                node.check_repeats().and_then(|()| Config::decode(&node, Dialect::Strict, "the configuration"));
            let config = Arc::new(config.map_err(|error| Error::in_file(&file, error).at(layer.at(*line)))?);
            own = Some(Config::merge(own.as_ref(), &config).map_err(|error| error.at(file))?);
        }
        let built_in = Config::built_in();
        gathered.configure(&own.map_or(Ok(built_in.clone()), |own| Config::merge(Some(&built_in), &own))?)?;
        for Text { text, line } in &kustomization.crds {
            let config = self.load_tree(layer, text).and_then(|(node, _)| fields::from_crds(&node));
            gathered.configure(&Arc::new(config.map_err(|error| error.at(layer.at(*line)))?))?;
        }
        Ok(())
    }
}
