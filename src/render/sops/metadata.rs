//! What sops stores beside the values: the data key, wrapped for each recipient, and the MAC.

use std::collections::BTreeMap;

use super::tree::{Item, Tree, entries};

#[derive(Default)]
pub struct Metadata {
    pub groups: Vec<Vec<Wrapped>>,
    pub threshold: Option<usize>,
    pub last_modified: String,
    pub mac: String,
    pub mac_only_encrypted: bool,
}

/// The data key, or one share of it, encrypted to one recipient.
#[derive(Default)]
pub struct Wrapped {
    /// An age recipient, or the fingerprint of a PGP key.
    pub recipient: String,
    pub armored: String,
}

impl Metadata {
    /// Takes the `sops` entry out of a document. In a format without nesting its keys spell the way to each value, as
    /// `age__list_0__map_enc` does.
    pub fn take(document: &mut Vec<Item>) -> Result<Self, memory::Shortage> {
        let position = document.iter().rposition(|item| matches!(item, Item::Entry { key, .. } if key == "sops"));
        let mut flat = Vec::new();
        if let Some(Item::Entry { value: Tree::Map(items), .. }) = position.map(|position| document.remove(position)) {
            entries(&items).try_for_each(|(key, value)| flatten(key.into(), value, &mut flat))?;
        }
        let mut metadata = Self::default();
        let mut groups = BTreeMap::<_, BTreeMap<_, Wrapped>>::new();
        for (key, value) in &flat {
            memory::reserve(0)?;
            match key.as_str() {
                "mac" => metadata.mac.clone_from(value),
                "lastmodified" => metadata.last_modified.clone_from(value),
                "mac_only_encrypted" => metadata.mac_only_encrypted = value == "true",
                "shamir_threshold" => metadata.threshold = value.parse().ok(),
                key => {
                    let grouped = key.strip_prefix("key_groups__list_").and_then(|key| key.split_once("__map_"));
                    let (group, key) = grouped.unwrap_or(("0", key));
                    let group = groups.entry(group).or_default();
                    let known = |(entry, _): &(&str, &str)| entry.starts_with("age__") || entry.starts_with("pgp__");
                    match key.split_once("__map_").filter(known) {
                        // An older sops wrote the line breaks of an INI file's keys as `\n`.
                        Some((entry, "enc")) => group.entry(entry).or_default().armored = value.replace("\\n", "\n"),
                        Some((entry, "recipient" | "fp")) => {
                            group.entry(entry).or_default().recipient.clone_from(value)
                        }
                        _ => {}
                    }
                }
            }
        }
        metadata.groups = groups.into_values().map(|group| group.into_values().collect()).collect();
        Ok(metadata)
    }
}

fn flatten(path: String, tree: &Tree, flat: &mut Vec<(String, String)>) -> Result<(), memory::Shortage> {
    memory::reserve(0)?;
    match tree {
        Tree::Map(items) => {
            entries(items).try_for_each(|(key, value)| flatten(format!("{path}__map_{key}"), value, flat))
        }
        Tree::List(items) => entries(items)
            .enumerate()
            .try_for_each(|(index, (_, value))| flatten(format!("{path}__list_{index}"), value, flat)),
        Tree::Scalar(scalar) => {
            flat.push((path, scalar.text.to_string()));
            Ok(())
        }
    }
}
