//! Reads the files that a kustomization names, other than its bases.

use super::directory::File;
use super::layer::{Build, Layer};
use super::{Error, Location, Result, Role, remote};
use yaml::Node;

impl Build<'_> {
    /// Reads a file that a kustomization names by its path or URL.
    pub fn load(&mut self, layer: &Layer, path: &str, role: Option<Role>) -> Result<File> {
        if !remote::is_http(path) {
            return self.open(layer.dir.read(path)?, role);
        }
        let label = remote::display(path);
        // The answer can be long in coming, so what was drawn ahead goes back.
        memory::reserve(0)?;
        let bytes = self.host.download(path).map_err(|cause| Error::host(format!("cannot download {label}"), cause))?;
        self.open(File { bytes, path: label.as_str().into(), location: Location { file: label.into(), line: 0 } }, role)
    }

    pub fn open(&mut self, mut file: File, role: Option<Role>) -> Result<File> {
        if let Some(role) = role {
            let failed = |cause| Error::host("cannot be read", cause).at(file.location.clone());
            file.bytes = self.host.open(role, &file.path, file.bytes).map_err(failed)?;
        }
        self.budget.spend(file.bytes.len())?;
        Ok(file)
    }

    /// Reads a file of configuration, in JSON or YAML. An empty one is null.
    pub fn load_tree(&mut self, layer: &Layer, path: &str) -> Result<(Node, Location)> {
        let file = self.load(layer, path, None)?;
        Ok((self.parse_tree(&file)?, file.location))
    }

    pub fn parse_tree(&mut self, File { bytes, location, .. }: &File) -> Result<Node> {
        let node = match yaml::parse_config(bytes) {
            Ok(node) => node.unwrap_or_else(Node::null),
            // YAML has no surrogate pairs, and no keys of over 1,024 characters.
            Err(error) => {
                memory::reserve(2 * memory::json_weight(bytes))?;
                Node::from_json(&serde_json::from_slice(bytes).map_err(|_| Error::in_file(location, error))?)
            }
        };
        self.budget.spend(node.weight())?;
        Ok(node)
    }
}
