//! The ConfigMap and Secret generators.

use std::collections::BTreeMap;

use base64::Engine;

use super::env;
use crate::decode::{Decoded, Fields, Pairs, Record, Text};
use crate::edit::{new_string, quoted_if_needed};
use crate::error::fail;
use crate::layer::{Build, Layer};
use crate::resource::{BEHAVIOR, NEEDS_HASH, Resource};
use crate::{Error, Location, Result, Role};
use yaml::{Node, Scalar, Style, Tag};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DataKind {
    ConfigMap,
    Secret,
}

pub struct DataGenerator {
    pub name: String,
    pub namespace: String,
    pub secret_type: Option<String>,
    pub options: GeneratorOptions,
    behavior: String,
    envs: Vec<Text>,
    literals: Vec<Text>,
    files: Vec<Text>,
}

pub struct GeneratorOptions {
    labels: Pairs,
    annotations: Pairs,
    disable_hash: bool,
    immutable: bool,
}

impl DataGenerator {
    /// A plugin's configuration ignores the deprecated `env`.
    pub fn read_plugin(fields: &mut Fields) -> Decoded<Self> {
        Ok(Self {
            name: fields.get("name")?,
            namespace: fields.get("namespace")?,
            secret_type: fields.get("type")?,
            options: fields.get("options")?,
            behavior: fields.get("behavior")?,
            envs: fields.get("envs")?,
            literals: fields.get("literals")?,
            files: fields.get("files")?,
        })
    }
}

impl Record for DataGenerator {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        let mut generator = Self::read_plugin(fields)?;
        generator.envs.extend(Some(fields.get::<Text>("env")?).filter(|env| !env.text.is_empty()));
        Ok(generator)
    }
}

impl Record for GeneratorOptions {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        Ok(Self {
            labels: fields.get("labels")?,
            annotations: fields.get("annotations")?,
            disable_hash: fields.get("disableNameSuffixHash")?,
            immutable: fields.get("immutable")?,
        })
    }
}

impl GeneratorOptions {
    pub fn inherit(&mut self, global: &Self) {
        for (own, inherited) in [(&mut self.labels, &global.labels), (&mut self.annotations, &global.annotations)] {
            for (key, value) in inherited {
                own.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
        self.disable_hash |= global.disable_hash;
        self.immutable |= global.immutable;
    }
}

#[derive(Default)]
struct Data(BTreeMap<String, Vec<u8>>);

impl Data {
    fn add(&mut self, key: &str, value: impl Into<Vec<u8>>) -> Result<()> {
        if self.0.insert(key.to_owned(), value.into()).is_some() {
            fail!("the key {key:?} is given twice");
        }
        Ok(())
    }

    fn add_literal(&mut self, literal: &str) -> Result<()> {
        let Some((key, value)) = literal.split_once('=').filter(|(key, _)| !key.is_empty()) else {
            fail!("a literal must have the form key=value");
        };
        let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        self.add(key, unquoted.unwrap_or(value))
    }
}

impl Build<'_> {
    fn add_env(&mut self, data: &mut Data, bytes: &[u8], file: &Location) -> Result<()> {
        // Go's line scanner gives up, silently, at a line of this length.
        const LONGEST: usize = 64 << 10;
        for (number, line) in (1..).zip(bytes.split(|&byte| byte == b'\n')) {
            if line.len() >= LONGEST {
                self.warn(file.on_line(number), || {
                    "this line has 64 KiB or more, so it and all after it are left out; list it under `files`".into()
                });
                break;
            }
            let place = |error: Error| error.at(file.on_line(number));
            let line = std::str::from_utf8(line)
                .map_err(|_| place(Error::new("the line is not UTF-8; save the file as that")))?;
            let line = line.strip_prefix('\u{FEFF}').filter(|_| number == 1).unwrap_or(line);
            if let Some(surprise) = env::surprise(line) {
                self.warn(file.on_line(number), || surprise.into());
            }
            if let Some((key, value)) = env::entry(line) {
                memory::reserve(0)?;
                // A line without `=` may be part of a secret, so the key is not named.
                data.add(key, value).map_err(|_| place(Error::new("this line's key is given twice")))?;
            }
        }
        Ok(())
    }

    fn load_data(&mut self, layer: &Layer, generator: &DataGenerator, at: &Location) -> Result<Data> {
        let mut data = Data::default();
        let place = |entry: &Text, result: Result<()>| result.map_err(|error| error.at(at.on_line(entry.line)));
        for entry in &generator.envs {
            let file = self.load(layer, &entry.text, Some(Role::EnvFile));
            place(entry, file.and_then(|file| self.add_env(&mut data, &file.bytes, &file.location)))?;
        }
        for entry in &generator.literals {
            memory::reserve(0)?;
            place(entry, data.add_literal(&entry.text))?;
        }
        for entry in &generator.files {
            let file = file_source(&entry.text)
                .and_then(|(key, path)| Ok((key, self.load(layer, path, Some(Role::GeneratorFile(key)))?)));
            place(entry, file.and_then(|(key, file)| data.add(key, file.bytes)))?;
        }
        Ok(data)
    }

    pub(super) fn make_data(
        &mut self,
        layer: &Layer,
        kind: DataKind,
        generator: DataGenerator,
        at: Location,
    ) -> Result<Resource> {
        if generator.name.is_empty() {
            fail!("a generator needs a `name`");
        }
        let (mut text, mut binary) = (Vec::new(), Vec::new());
        for (key, value) in self.load_data(layer, &generator, &at)?.0 {
            // It is encoded, broken into lines and copied.
            memory::reserve(4 * value.len())?;
            match (kind, String::from_utf8(value)) {
                (DataKind::ConfigMap, Ok(value)) => text.push(data_entry(&key, &value)),
                (DataKind::ConfigMap, Err(value)) => binary.push(data_entry(&key, &base64(value.as_bytes()))),
                (DataKind::Secret, value) => {
                    text.push(data_entry(
                        &key,
                        &base64(&value.map_or_else(|value| value.into_bytes(), String::into_bytes)),
                    ));
                }
            }
        }
        let DataGenerator { name, namespace, secret_type, options, behavior, .. } = generator;
        let secret = kind == DataKind::Secret;
        let string = |text: &str| Some(Node::from(quoted_if_needed(Scalar::string(text)))).filter(|_| !text.is_empty());
        let pairs = |pairs: Pairs| {
            let entry = |(key, value): (String, String)| {
                (Scalar::untyped(key), Scalar::string(value).styled(Style::Single).into())
            };
            Some(pairs.into_iter().map(entry).collect::<Node>()).filter(|map| !map.is_empty())
        };
        let metadata = [
            ("name", string(&name)),
            ("namespace", string(&namespace)),
            ("labels", pairs(options.labels)),
            ("annotations", pairs(options.annotations)),
        ];
        let node = map([
            ("apiVersion", string("v1")),
            ("kind", string(if secret { "Secret" } else { "ConfigMap" })),
            ("metadata", Some(map(metadata))),
            ("type", string(&secret_type.unwrap_or_default()).or(string("Opaque")).filter(|_| secret)),
            ("data", (secret || !text.is_empty()).then(|| Node::from_iter(text))),
            ("binaryData", (!binary.is_empty()).then(|| Node::from_iter(binary))),
            ("immutable", options.immutable.then(|| Scalar::new("true", Tag::Bool).into())),
        ]);
        self.budget.spend(node.weight())?;
        let mut resource = Resource::new(node, at);
        resource.stringify_annotations();
        let known = matches!(behavior.as_str(), "create" | "merge" | "replace");
        resource.annotate(BEHAVIOR, if known { &behavior } else { "unspecified" });
        if !options.disable_hash {
            resource.annotate(NEEDS_HASH, "enabled");
        }
        Ok(resource)
    }
}

fn map<const N: usize>(fields: [(&str, Option<Node>); N]) -> Node {
    fields.into_iter().filter_map(|(key, value)| Some((Scalar::string(key), value?))).collect()
}

/// The key and the path.
fn file_source(source: &str) -> Result<(&str, &str)> {
    match source.split_once('=') {
        None => Ok((source.rsplit('/').next().unwrap_or(source), source)),
        Some((key, path)) if !key.is_empty() && !path.is_empty() && !path.contains('=') => Ok((key, path)),
        Some(_) => fail!("an entry of `files` must be a path or key=path, with no other `=`"),
    }
}

fn data_entry(key: &str, value: &str) -> (Scalar, Node) {
    (Scalar::untyped(key), new_string(value).into())
}

/// Text of 70 characters or more is broken into lines, and is printed and hashed that way.
fn base64(bytes: &[u8]) -> String {
    const WIDTH: usize = 70;
    let encoded = base64::engine::general_purpose::STANDARD.encode(bytes);
    if encoded.len() < WIDTH {
        return encoded;
    }
    (0..encoded.len())
        .step_by(WIDTH)
        .flat_map(|start| [&encoded[start..encoded.len().min(start + WIDTH)], "\n"])
        .collect()
}

/// Adds the old object's data under the keys that the new one lacks.
pub fn merge(new: &mut Node, old: &Node) {
    let Some(new) = new.as_map_mut() else { return };
    for field in ["data", "binaryData"] {
        let own = new.remove(field);
        let entries = [old.get(field), own.as_ref()].into_iter().flatten().flat_map(Node::entries);
        let merged: BTreeMap<&str, &str> =
            entries.map(|(key, value)| (key.text.as_str(), if value.is_null() { "" } else { value.text() })).collect();
        if !merged.is_empty() {
            new.set(field, merged.into_iter().map(|(key, value)| data_entry(key, value)).collect());
        }
    }
}
