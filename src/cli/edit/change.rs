//! What each edit does to the fields of a kustomization.

use std::collections::HashSet;
use std::str::FromStr;

use serde_json::{Map, Value, json};

use super::syntax::Document;
use super::{paths, rewrite};
use crate::api::Image;
use crate::cli::{Error, Result};
use kustomize::split_image;

/// In an image argument: keep this part as it is.
const KEEP: &str = "*";

/// What the user should know, although the edit went through.
pub type Remarks = Vec<String>;

/// A kustomization's text, and the fields that it should come to have.
pub struct Kustomization {
    pub document: Document,
    fields: Map<String, Value>,
}

impl Kustomization {
    pub fn new(document: Document) -> Result<Self> {
        match document.value.clone() {
            Value::Object(fields) => Ok(Self { document, fields }),
            _ => Err(Error::new("a kustomization must be a map of fields")),
        }
    }

    pub fn into_text(self) -> Result<String> {
        rewrite::to_hold(self.document, &self.fields.into())
    }

    /// A field's name as the file spells it; kustomize ignores case.
    pub fn key(&self, field: &str) -> String {
        self.fields.keys().find(|key| key.eq_ignore_ascii_case(field)).map_or(field, String::as_str).into()
    }

    pub fn get(&self, field: &str) -> &Value {
        self.fields.get(&self.key(field)).unwrap_or(&Value::Null)
    }

    /// An empty value removes the field.
    pub fn set(&mut self, field: &str, value: Value) {
        let key = self.key(field);
        if value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty) {
            self.fields.remove(&key);
        } else {
            self.fields.insert(key, value);
        }
    }

    pub fn list(&self, field: &str) -> Result<Vec<Value>> {
        match self.get(field) {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => Ok(items.clone()),
            _ => Err(Error::new(format!("{field} must be a list"))),
        }
    }

    /// Appends the items of one list to another, with their comments, and tells whether there was such a field.
    pub fn fold(&mut self, from: &str, into: &str) -> Result<bool> {
        if !self.fields.contains_key(&self.key(from)) {
            return Ok(false);
        }
        self.document = rewrite::move_items(&self.document, &self.key(from), &self.key(into));
        self.set(into, [self.list(into)?, self.list(from)?].concat().into());
        self.set(from, Value::Null);
        Ok(true)
    }

    pub fn set_images(&mut self, images: &[Image]) -> Result {
        self.fold("imageTags", "images")?;
        let mut entries = self.first_of_each_name("images")?;
        let original = entries.clone();
        for image in images {
            let old = original.iter().find(|entry| entry["name"] == image.name).unwrap_or(&Value::Null);
            let part =
                |new: &Option<String>, key| if new.as_deref() == Some(KEEP) { old[key].clone() } else { json!(new) };
            let entry = json!({
                "name": image.name,
                "newName": part(&image.new_name, "newName"),
                "newTag": part(&image.new_tag, "newTag"),
                "digest": part(&image.digest, "digest"),
            });
            put(&mut entries, without_blanks(&entry));
        }
        // kustomize sorts the list, which shows in a build only where one entry acts on another's images.
        if entries
            .iter()
            .enumerate()
            .any(|(i, a)| entries.iter().skip(i + 1).any(|b| name(a) > name(b) && interact(a, b)))
        {
            entries.sort_by(|a, b| name(a).cmp(name(b)));
        }
        self.set("images", entries.into());
        Ok(())
    }

    pub fn set_replicas(&mut self, counts: &[Replicas]) -> Result {
        let mut entries = self.first_of_each_name("replicas")?;
        counts.iter().for_each(|Replicas(name, count)| put(&mut entries, json!({"name": name, "count": count})));
        self.set("replicas", entries.into());
        Ok(())
    }

    /// kustomize drops the others, which changes the build.
    fn first_of_each_name(&self, field: &str) -> Result<Vec<Value>> {
        let (mut entries, mut seen) = (self.list(field)?, HashSet::new());
        entries.retain(|entry| seen.insert(name(entry).to_owned()));
        Ok(entries)
    }

    pub fn add_paths(&mut self, field: &str, paths: Vec<String>, own_file: &str) -> Result<Remarks> {
        let mut known = Vec::new();
        if field == "resources" {
            // `bases` are read after `resources`, and kustomize adds after both. Only `fifo` lets that order show.
            if self.get("sortOptions")["order"] == "fifo" {
                self.fold("bases", field)?;
            }
            known = self.list("bases")?;
        }
        let mut entries = self.list(field)?;
        let mut known: HashSet<String> =
            known.iter().chain(&entries).filter_map(|e| e.as_str().map(String::from)).collect();
        let mut remarks = Vec::new();
        for path in paths.into_iter().filter(|path| path != own_file) {
            if known.insert(path.clone()) {
                entries.push(path.into());
            } else {
                remarks.push(format!("{path} is already listed"));
            }
        }
        if !entries.is_empty() {
            self.set(field, entries.into());
        }
        Ok(remarks)
    }

    pub fn remove_paths(&mut self, fields: &[&str], patterns: &[String]) -> Result<Remarks> {
        let mut remarks = Vec::new();
        for pattern in patterns {
            let matches = paths::matcher(pattern);
            let mut found = false;
            for field in fields {
                found |= self.remove_where(field, |entry| entry.as_str().is_some_and(&matches))?;
            }
            remarks.extend((!found).then(|| format!("{pattern} is not listed")));
        }
        Ok(remarks)
    }

    pub fn add_patch(&mut self, patch: Value) -> Result<Remarks> {
        if patch.get("path").or(patch.get("patch")).is_none() {
            return Err(Error::new("--path or --patch must not be empty"));
        }
        let mut entries = self.list("patches")?;
        if entries.iter().any(|entry| without_blanks(entry) == patch) {
            return Ok(vec!["this patch is already listed".into()]);
        }
        entries.push(patch);
        self.set("patches", entries.into());
        Ok(Vec::new())
    }

    pub fn remove_patch(&mut self, patch: &Value) -> Result<Remarks> {
        let found = self.remove_where("patches", |entry| without_blanks(entry) == *patch)?;
        Ok((!found).then(|| "no patch has exactly this path or text and this target".into()).into_iter().collect())
    }

    fn remove_where(&mut self, field: &str, goes: impl Fn(&Value) -> bool) -> Result<bool> {
        let (gone, kept): (Vec<_>, Vec<_>) = self.list(field)?.into_iter().partition(goes);
        if !gone.is_empty() {
            self.set(field, kept.into());
        }
        Ok(!gone.is_empty())
    }
}

fn name(entry: &Value) -> &str {
    entry["name"].as_str().unwrap_or_default()
}

/// Replaces the entry of the same name, or appends.
fn put(entries: &mut Vec<Value>, entry: Value) {
    match entries.iter_mut().find(|old| name(old) == name(&entry)) {
        Some(old) => *old = entry,
        None => entries.push(entry),
    }
}

/// Whether two entries of `images` could both change one container. Their names are regular expressions.
fn interact(a: &Value, b: &Value) -> bool {
    let reaches = |from: &Value, to: &Value| {
        let mut names = [&from["name"], &from["newName"]].into_iter().filter_map(Value::as_str);
        name(to).contains(['*', '+', '?', '[', '(', '|']) || names.any(|n| split_image(n).0 == split_image(name(to)).0)
    };
    reaches(a, b) || reaches(b, a)
}

/// An object without its null and empty-string fields, which Go cannot tell from absent ones.
pub fn without_blanks(value: &Value) -> Value {
    let Value::Object(fields) = value else { return value.clone() };
    let set = fields.iter().filter(|(_, value)| !value.is_null() && *value != "");
    set.map(|(key, value)| (key.clone(), without_blanks(value))).collect()
}

/// Reads `NAME:TAG`, `NAME@DIGEST` or `NAME=NEWNAME[:TAG][@DIGEST]`.
pub fn parse_image(argument: &str) -> Result<Image, String> {
    let (old, new) = argument.split_once('=').map_or((None, argument), |(old, new)| (Some(old), new));
    let (name, tag, digest) = split_image(new);
    let part = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    if old.unwrap_or(name).is_empty() || name == argument {
        return Err("expected NAME:TAG, NAME@DIGEST or NAME=NEWNAME[:TAG][@DIGEST]".into());
    }
    Ok(Image {
        name: old.unwrap_or(name).into(),
        new_name: old.and(part(name)),
        new_tag: part(tag),
        digest: part(digest),
    })
}

/// `NAME=COUNT`.
#[derive(Clone)]
pub struct Replicas(String, u32);

impl FromStr for Replicas {
    type Err = &'static str;

    fn from_str(argument: &str) -> Result<Self, Self::Err> {
        let parsed = argument.split_once('=').and_then(|(name, count)| Some(Self(name.into(), count.parse().ok()?)));
        parsed.filter(|Self(name, _)| !name.is_empty()).ok_or("expected NAME=COUNT, with a count of 0 or more")
    }
}
