//! Lines that keep what the cluster has, because the value behind them cannot be recovered.
//!
//! A random string that was hashed, or a time that was formatted, cannot be read back from a live object. But a second
//! render with other values shows which lines depend on it. Each such line is pinned to its live text for as long as
//! the chart renders it the same.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::leaves::{Flat, Leaves, ReadLive, digest, name_of, parse};
use crate::api::keys;
use crate::render::redact::Secrets;
use crate::render::{Error, Rendered};

/// By object and path, and then by the digest of the rendered line, the line to put in its place.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pins(BTreeMap<String, BTreeMap<String, String>>);

fn key(object: &Flat, path: &str) -> String {
    format!("{} {path}", name_of(&object.id))
}

fn is_configuration(object: &Flat) -> bool {
    object.is_secret() || object.id.kind == "ConfigMap"
}

/// Such an annotation is there to restart Pods when their configuration changes.
fn is_checksum(object: &Flat, path: &str, text: &str) -> bool {
    let is_digest = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_digest && path.contains("/annotations/") && !is_configuration(object)
}

impl Pins {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Pins the lines in which `objects` and `others`, two renders of the same inputs, differ.
    pub fn add(&mut self, objects: &[Flat], others: &[Flat], read_live: ReadLive) -> Result<(), Error> {
        let others: HashMap<_, _> = others.iter().map(|other| (&other.id, &other.leaves)).collect();
        let (configuration, rest): (Vec<_>, Vec<_>) = objects.iter().partition(|object| is_configuration(object));
        for object in configuration.into_iter().chain(rest) {
            let Some(other) = others.get(&object.id) else { continue };
            for (path, leaf) in &object.leaves {
                let Some(other) = other.get(path).filter(|other| other.text != leaf.text) else { continue };
                let live = read_live(&object.id)?;
                let Some(live) = live.as_ref().and_then(|live| live.get(path)) else { continue };
                if is_checksum(object, path, &leaf.text) && self.changes_configuration(objects, read_live)? {
                    continue;
                }
                for (line, live) in live_lines(&leaf.text, &other.text, &live.text) {
                    self.pin(key(object, path), line, live);
                }
            }
        }
        Ok(())
    }

    /// Pins the checksums, if no configuration changes. A chart that looks up its own Secret made another password for
    /// the checksum than for the Secret when it was installed, so the checksum changes once it finds the Secret.
    pub fn add_checksums(&mut self, objects: &[Flat], read_live: ReadLive) -> Result<(), Error> {
        for object in objects {
            for (path, leaf) in object.leaves.iter().filter(|(path, leaf)| is_checksum(object, path, &leaf.text)) {
                let live = read_live(&object.id)?;
                let Some(live) = live.as_ref().and_then(|live| live.get(path)) else { continue };
                if !self.changes_configuration(objects, read_live)? {
                    self.pin(key(object, path), &leaf.text, &live.text);
                }
            }
        }
        Ok(())
    }

    fn pin(&mut self, key: String, line: &str, live: &str) {
        if line != live {
            self.0.entry(key).or_default().entry(digest([line])).or_insert_with(|| live.into());
        }
    }

    fn changes_configuration(&self, objects: &[Flat], read_live: ReadLive) -> Result<bool, Error> {
        let hook = format!("/metadata/annotations/{}", keys::HELM_HOOK);
        for object in objects.iter().filter(|object| is_configuration(object) && !object.leaves.contains_key(&hook)) {
            let has_all = |live: &Leaves| {
                let mut data = object.leaves.iter().filter(|(path, _)| path.starts_with("/data/"));
                data.all(|(path, leaf)| {
                    live.get(path).is_some_and(|live| live.text == self.pinned(&key(object, path), &leaf.text))
                })
            };
            if !read_live(&object.id)?.is_some_and(|live| has_all(&live)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn pinned(&self, key: &str, text: &str) -> String {
        let pin = |line: &str| self.0.get(key)?.get(&digest([line])).cloned();
        text.split('\n').map(|line| pin(line).unwrap_or_else(|| line.into())).collect::<Vec<_>>().join("\n")
    }

    /// Writes the pinned lines into `rendered`, of which `objects` is the flat form, and drops the pins that no longer
    /// hold.
    pub fn apply(&mut self, objects: &[Flat], rendered: &mut [Rendered], secrets: &mut Secrets) -> Result<(), Error> {
        let mut holding = BTreeMap::new();
        for (object, rendered) in objects.iter().zip(rendered) {
            for (path, leaf) in &object.leaves {
                let key = key(object, path);
                let Some(mut lines) = self.0.get(&key).cloned() else { continue };
                let present: Vec<_> = leaf.text.split('\n').map(|line| digest([line])).collect();
                lines.retain(|line, _| present.contains(line));
                if lines.is_empty() {
                    continue;
                }
                let text = self.pinned(&key, &leaf.text);
                if object.is_secret() && path.starts_with("/data/") {
                    secrets.add(text.as_bytes());
                }
                let mut json = parse(rendered)?;
                leaf.write(&mut json, &text);
                rendered.json = json.to_string().into();
                holding.insert(key, lines);
            }
        }
        self.0 = holding;
        Ok(())
    }
}

/// Each line in which `text` differs from `other`, with the line of `live` that begins and ends as both do.
fn live_lines<'a>(text: &'a str, other: &str, live: &'a str) -> Vec<(&'a str, &'a str)> {
    let [lines, live] = [text, live].map(|text| text.split('\n').collect::<Vec<_>>());
    let others: Vec<_> = other.split('\n').collect();
    if lines.len() != others.len() {
        return Vec::new();
    }
    let counterpart = |(index, (line, other)): (usize, (&&'a str, &&str))| {
        let (start, end) = frame(line, other);
        let fits = |live: &&str| {
            live.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)).is_some_and(|it| !it.is_empty())
        };
        if live.len() == lines.len() && fits(&live[index]) {
            return Some((*line, live[index]));
        }
        let mut fitting = live.iter().copied().filter(fits).filter(|_| !start.trim().is_empty());
        Some((*line, fitting.next().filter(|_| fitting.next().is_none())?))
    };
    lines.iter().zip(&others).enumerate().filter(|(_, (line, other))| line != other).filter_map(counterpart).collect()
}

/// The whole words with which two lines begin, and with which they end.
fn frame<'a>(line: &'a str, other: &str) -> (&'a str, &'a str) {
    let in_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '+' | '/');
    let common = |(ours, theirs): (char, char)| (ours == theirs).then_some(ours.len_utf8());
    let start: usize = line.chars().zip(other.chars()).map_while(common).sum();
    let end: usize = line[start..].chars().rev().zip(other[start..].chars().rev()).map_while(common).sum();
    (line[..start].trim_end_matches(in_word), line[line.len() - end..].trim_start_matches(in_word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lines_that_depend_on_chance_are_taken_from_the_cluster() {
        let pinned =
            live_lines("port: 81\nsalt: \"ab1\"", "port: 81\nsalt: \"ac1\"", "debug: on\nport: 80\nsalt: \"old\"");
        assert_eq!(pinned, [("salt: \"ab1\"", "salt: \"old\"")]);
    }

    #[test]
    fn a_line_that_differs_in_more_than_chance_is_not_pinned() {
        assert!(live_lines("db://ab@new", "db://cd@new", "db://ef@old").is_empty());
    }
}
