//! Writing fields into the root's own kustomization, as Flux and `kustomize edit` do.
//!
//! The result differs from that of one more layer. An image's entry takes the place of the one with its name, a patch
//! runs before the kustomization renames its target, and a component's objects get its prefix and namespace.

use super::decode::Placed;
use super::kustomization::{Kustomization, Labels};
use super::transform::Image;
use super::{Location, Result};
use yaml::Node;

/// Stands for the line of what an amendment has added, which is on no line of the kustomization's file.
pub const AMENDED: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub struct Amendment {
    /// A kustomization with any of `namespace`, `namePrefix`, `nameSuffix`, `images`, `replicas`, `patches`,
    /// `components`, `labels`, `commonLabels`, `commonAnnotations` and `buildMetadata`.
    pub fields: serde_json::Value,
    pub editor: Editor,
    /// What messages call the place where the fields were written.
    pub source: String,
}

/// Whose habits to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Editor {
    /// It asks for origin annotations when a kustomization lists no resources.
    Flux,
    /// `kustomize edit`, which Argo CD runs. It sorts images and replicas by name, and adds no component twice.
    Kustomize,
}

impl Amendment {
    pub(super) fn location(&self) -> Location {
        Location { file: self.source.as_str().into(), line: 0 }
    }

    /// `in_file` says that the kustomization was read from a file, and does not stand for a plain directory.
    pub(super) fn apply(&self, kustomization: &mut Kustomization, in_file: bool) -> Result<()> {
        let new = *Kustomization::from_node(&Node::from_json(&self.fields), &self.location())?;
        if !new.build_metadata.is_empty() {
            kustomization.build_metadata = new.build_metadata;
        } else if self.editor == Editor::Flux && in_file && kustomization.resources.is_empty() {
            kustomization.build_metadata = vec!["originAnnotations".into()];
        }
        for mut component in new.components {
            let listed = kustomization.components.iter().any(|listed| listed.text == component.text);
            if !listed || self.editor == Editor::Flux {
                component.line = AMENDED;
                kustomization.components.push(component);
            }
        }

        let (own, new) = (&mut kustomization.transformers, new.transformers);
        for (field, text) in [
            (&mut own.namespace, new.namespace),
            (&mut own.name_prefix, new.name_prefix),
            (&mut own.name_suffix, new.name_suffix),
        ] {
            if !text.text.is_empty() {
                *field = text;
                field.line = AMENDED;
            }
        }
        own.patches.extend(new.patches.into_iter().map(amended));
        own.common_labels.value.extend(new.common_labels.value);
        own.common_annotations.value.extend(new.common_annotations.value);
        new.labels.into_iter().for_each(|labels| add_labels(&mut own.labels, labels));
        self.set_by_name(&mut own.replicas, new.replicas, |replicas| &replicas.name, |_, _| {});
        self.set_by_name(&mut own.images, new.images, |image| &image.name, Image::fill_stars);
        Ok(())
    }

    /// Puts each new entry in the place of the one with its name, or at the end. `inherit` sees both first.
    fn set_by_name<T>(
        &self,
        entries: &mut Vec<Placed<T>>,
        new: Vec<Placed<T>>,
        name: fn(&T) -> &String,
        inherit: fn(&mut T, Option<&T>),
    ) {
        let sorts = self.editor == Editor::Kustomize && !new.is_empty();
        let mut positions: foldhash::HashMap<String, usize> =
            entries.iter().enumerate().rev().map(|(position, entry)| (name(&entry.value).clone(), position)).collect();
        for mut entry in new.into_iter().map(amended) {
            let position = *positions.entry(name(&entry.value).clone()).or_insert(entries.len());
            inherit(&mut entry.value, entries.get(position).map(|old| &old.value));
            match entries.get_mut(position) {
                Some(old) => *old = entry,
                None => entries.push(entry),
            }
        }
        if sorts {
            entries.sort_by(|a, b| name(&a.value).cmp(name(&b.value)));
            entries.dedup_by(|a, b| name(&a.value) == name(&b.value));
        }
    }
}

fn amended<T>(entry: Placed<T>) -> Placed<T> {
    Placed { line: AMENDED, ..entry }
}

/// The pairs join the first entry that reaches the same fields.
fn add_labels(entries: &mut Vec<Placed<Labels>>, new: Placed<Labels>) {
    let reach = |labels: &Labels| (labels.include_selectors, labels.include_templates);
    match entries.iter_mut().find(|entry| reach(&entry.value) == reach(&new.value)) {
        Some(entry) => entry.value.pairs.extend(new.value.pairs),
        None => entries.push(amended(new)),
    }
}

/// The name, new name, new tag and digest in an argument of `kustomize edit set image`, such as `app=example.com/app:2`.
pub fn parse_image_edit(text: &str) -> [&str; 4] {
    let (old, new) = text.split_once('=').map_or((None, text), |(old, new)| (Some(old), new));
    let (name, tag, digest) = super::split_image(new);
    old.map_or([name, "", tag, digest], |old| [old, name, tag, digest])
}
