//! Field specs from the OpenAPI definitions that a kustomization lists under `crds`.

use foldhash::HashMap;

use super::{Config, FieldSpec, Table};
use crate::Result;
use crate::error::fail;
use crate::identity::Gvk;
use crate::limits::MAX_PATH_STEPS;
use yaml::{Node, Scalar};

/// Fields visited in one file. References between definitions can multiply them without end.
const MAX_FIELDS: usize = 200_000;

const MARKERS: [(&str, Table); 3] = [
    ("x-kubernetes-annotation", Table::CommonAnnotations),
    ("x-kubernetes-label-selector", Table::CommonLabels),
    ("x-kubernetes-identity", Table::NamePrefix),
];

#[derive(Default)]
struct Collector<'a> {
    /// The properties of each type, by its full name.
    types: HashMap<&'a str, &'a [(Scalar, Node)]>,
    marked: [Vec<FieldSpec>; MARKERS.len()],
    references: Vec<(Gvk, Vec<FieldSpec>)>,
    visited: usize,
}

/// `definitions` maps type names to `{Schema: {properties: ...}}`.
pub fn from_crds(definitions: &Node) -> Result<Config> {
    let mut collector = Collector::default();
    for (name, definition) in definitions.entries() {
        if definition.as_map().is_none() && !definition.is_null() {
            fail!("`crds` takes OpenAPI definitions by type name; list a CustomResourceDefinition under `resources`");
        }
        let schema = definition.entries().iter().find(|(key, _)| key.text.eq_ignore_ascii_case("schema"));
        let properties = schema.and_then(|(_, schema)| schema.get("properties"));
        collector.types.insert(&name.text, properties.map_or(&[], Node::entries));
    }
    for (name, _) in definitions.entries() {
        let properties = collector.types.get(name.text.as_str()).copied().unwrap_or_default();
        if ["kind", "apiVersion", "metadata"].iter().all(|field| properties.iter().any(|(key, _)| key.text == field)) {
            let kind = name.text.rsplit('.').next().unwrap_or_default();
            collector.visit(&Gvk { kind: kind.into(), ..Gvk::default() }, &name.text, "", 0)?;
        }
    }
    Ok(Config::new(MARKERS.iter().map(|(_, table)| *table).zip(collector.marked), collector.references))
}

impl Collector<'_> {
    fn visit(&mut self, gvk: &Gvk, type_name: &str, above: &str, depth: usize) -> Result<()> {
        for (name, property) in self.types.get(type_name).copied().unwrap_or_default() {
            self.visited += 1;
            if depth >= MAX_PATH_STEPS || self.visited > MAX_FIELDS {
                fail!("the definition of {} refers to itself, or expands to more than {MAX_FIELDS} fields", gvk.kind);
            }
            let path = format!("{above}{}", name.text);
            for ((marker, _), specs) in MARKERS.iter().zip(&mut self.marked) {
                specs.extend(property.get(marker).map(|_| FieldSpec::new(gvk.clone(), &path, false)));
            }
            if let (Some(version), Some(kind)) =
                (property.get("x-kubernetes-object-ref-api-version"), property.get("x-kubernetes-object-ref-kind"))
            {
                let key = property.get("x-kubernetes-object-ref-name-key").map_or("name", Node::text);
                let target = Gvk { version: version.text().into(), kind: kind.text().into(), ..Gvk::default() };
                self.references.push((target, vec![FieldSpec::new(gvk.clone(), &format!("{path}/{key}"), false)]));
            }
            if let Some(reference) = property.get("$ref") {
                self.visit(gvk, reference.text(), &format!("{path}/"), depth + 1)?;
            }
        }
        Ok(())
    }
}
