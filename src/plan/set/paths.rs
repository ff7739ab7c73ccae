//! The generators that read the source: `directories` and `files`.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::Path;

use glob::{MatchOptions, Pattern};
use kustomize::{Entry, EntryKind, Files};
use serde_json::{Value, json};

use super::elements::{MOST_ELEMENTS, Origin, Part};
use crate::api::PathPatterns;

const MOST_VISITS: usize = 500_000;
const LARGEST_FILE: u64 = 256 << 10;
const ALL_FILES: usize = 8 << 20;
/// As in a shell, a wildcard matches neither a slash nor a leading dot.
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

pub fn directories(tree: &dyn Files, patterns: &PathPatterns) -> Result<Vec<Part>, String> {
    let part = |path: String| Part::new(path.clone(), json!({"name": split(&path).1, "path": path}), Origin::Plain);
    Ok(find(tree, patterns, EntryKind::Directory)?.into_iter().map(part).collect())
}

/// A file that cannot be understood is an element that fails. One that cannot be read fails the generator.
pub fn files(tree: &dyn Files, patterns: &PathPatterns) -> Result<Vec<Part>, String> {
    let (mut parts, mut size) = (Vec::new(), 0);
    for path in find(tree, patterns, EntryKind::File)? {
        let read = tree.resolve(&Path::new("/").join(&path)).and_then(|entry| tree.read(&entry.path, LARGEST_FILE));
        let items = match read {
            Ok(bytes) => {
                size += bytes.len();
                items(&bytes)
            }
            Err(error) if error.kind() == ErrorKind::FileTooLarge => Err("the file is larger than 256 KiB".into()),
            Err(error) => return Err(format!("cannot read {path}: {error}")),
        };
        match items {
            Ok(items) => parts.extend(items.into_iter().map(|item| part_of_file(&path, item))),
            Err(fault) => parts.push(Part { key: path, values: Err(fault), origin: Origin::Plain }),
        }
        if size > ALL_FILES || parts.len() > MOST_ELEMENTS {
            return Err(format!("the files hold more than 8 MiB or {MOST_ELEMENTS} elements; narrow include"));
        }
    }
    Ok(parts)
}

/// Each document of a file, and each item of a document that is a list. A file with no document is one empty map.
fn items(bytes: &[u8]) -> Result<Vec<Value>, String> {
    let documents = yaml::parse(bytes).and_then(|nodes| nodes.iter().map(yaml::Node::to_json).collect());
    let mut documents: Vec<Value> = documents.map_err(|error| error.to_string())?;
    documents.retain(|document| !document.is_null());
    if documents.is_empty() {
        return Ok(vec![json!({})]);
    }
    Ok(documents.into_iter().flat_map(|it| if let Value::Array(items) = it { items } else { vec![it] }).collect())
}

fn part_of_file(path: &str, item: Value) -> Part {
    let (directory, file) = split(path);
    let mut part = Part::new(path.into(), item, Origin::Plain);
    if let Ok(values) = &mut part.values {
        for (key, value) in [("path", directory), ("name", split(directory).1), ("file", file)] {
            values.entry(key).or_insert(value.into());
        }
    }
    part
}

/// The directory and the name.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or((".", path))
}

fn segments(pattern: &str) -> Vec<&str> {
    pattern.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect()
}

fn compile(pattern: &str) -> Result<Pattern, String> {
    Pattern::new(pattern).map_err(|error| format!("the pattern {pattern} is malformed: {}", error.msg))
}

fn find(tree: &dyn Files, patterns: &PathPatterns, kind: EntryKind) -> Result<BTreeSet<String>, String> {
    let excluded = patterns.exclude.iter().map(|it| compile(&segments(it).join("/"))).collect::<Result<_, _>>()?;
    let mut walk = Walk { tree, excluded, visits: 0 };
    let mut found = BTreeSet::new();
    for pattern in &patterns.include {
        let mut reached = BTreeSet::from([String::new()]);
        let mut segments = segments(pattern);
        // At its end, `**` stands for everything below.
        segments.extend((segments.last() == Some(&"**")).then_some("*"));
        for segment in segments {
            reached = walk.follow(reached, segment)?;
        }
        for path in reached {
            if walk.entry(&path)?.is_some_and(|entry| entry.kind == kind) {
                found.insert(if path.is_empty() { ".".into() } else { path });
            }
        }
    }
    Ok(found)
}

/// Its paths are relative, and the top is the empty one.
struct Walk<'a> {
    tree: &'a dyn Files,
    excluded: Vec<Pattern>,
    visits: usize,
}

impl Walk<'_> {
    /// The paths to which one more segment of a pattern leads.
    fn follow(&mut self, from: BTreeSet<String>, segment: &str) -> Result<BTreeSet<String>, String> {
        if segment == ".." {
            return Err("a pattern may not hold ..; write it from the top of the source".into());
        }
        let is_deep = segment == "**";
        let pattern = compile(if is_deep { "*" } else { segment })?;
        let mut reached = if is_deep { from.clone() } else { BTreeSet::new() };
        let mut open: Vec<_> = from.into_iter().collect();
        while let Some(directory) = open.pop() {
            for path in self.list(&directory, &pattern)? {
                // Links are not followed to any depth, since they can form a circle.
                let is_real = |entry: Entry| entry.path == Path::new("/").join(&path);
                if !is_deep {
                    reached.insert(path);
                } else if self.entry(&path)?.is_some_and(is_real) && reached.insert(path.clone()) {
                    open.push(path);
                }
            }
        }
        Ok(reached)
    }

    fn list(&mut self, directory: &str, pattern: &Pattern) -> Result<Vec<String>, String> {
        let Some(entry) = self.entry(directory)?.filter(|entry| entry.kind == EntryKind::Directory) else {
            return Ok(Vec::new());
        };
        let names = self.tree.list(&entry.path).map_err(|error| unreadable(directory, &error))?;
        self.visits += names.len();
        if self.visits > MOST_VISITS {
            return Err(format!("the patterns visit more than {MOST_VISITS} paths; narrow include"));
        }
        let matching = names.into_iter().filter(|name| pattern.matches_with(name, MATCHING));
        let paths = matching.map(|name| if directory.is_empty() { name } else { format!("{directory}/{name}") });
        Ok(paths.filter(|path| !self.excluded.iter().any(|it| it.matches_with(path, MATCHING))).collect())
    }

    /// `None` for a link that leads nowhere, or out of the source.
    fn entry(&self, path: &str) -> Result<Option<Entry>, String> {
        match self.tree.resolve(&Path::new("/").join(path)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(None),
            other => other.map(Some).map_err(|error| unreadable(path, &error)),
        }
    }
}

fn unreadable(path: &str, error: &io::Error) -> String {
    format!("cannot read {path}/: {error}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Files with their content. The directory `locked` cannot be listed.
    struct Tree(&'static [(&'static str, &'static str)]);

    impl Files for Tree {
        fn resolve(&self, path: &Path) -> io::Result<Entry> {
            let (file, _) = self.0.iter().find(|(it, _)| Path::new(it).starts_with(path)).ok_or(ErrorKind::NotFound)?;
            let kind = if Path::new(file) == path { EntryKind::File } else { EntryKind::Directory };
            Ok(Entry { path: path.into(), kind })
        }

        fn read(&self, path: &Path, _: u64) -> io::Result<Vec<u8>> {
            Ok(self.0.iter().find(|(file, _)| Path::new(file) == path).unwrap().1.into())
        }

        fn list(&self, path: &Path) -> io::Result<Vec<String>> {
            if path.ends_with("locked") {
                return Err(ErrorKind::InvalidData.into());
            }
            let below = self.0.iter().filter_map(|(file, _)| Path::new(file).strip_prefix(path).ok()?.iter().next());
            Ok(below.map(|name| name.to_str().unwrap().to_owned()).collect::<BTreeSet<_>>().into_iter().collect())
        }
    }

    const TREE: Tree = Tree(&[
        ("/apps/README.md", ""),
        ("/apps/.hidden/env.yaml", ""),
        ("/apps/db/env.yaml", "\u{feff}tier: data\r\n---\r\n"),
        ("/apps/old/env.yaml", "tier: ["),
        ("/apps/web/prod/env.yaml", "[{name: eu}, {name: us}]"),
        ("/locked/a/env.yaml", ""),
    ]);

    fn patterns(include: &str, exclude: &[&str]) -> PathPatterns {
        PathPatterns { include: vec![include.into()], exclude: exclude.iter().map(|it| (*it).into()).collect() }
    }

    #[test]
    fn a_pattern_finds_directories_but_no_file_and_nothing_hidden_or_excluded() {
        let found = |include, exclude| {
            let parts = directories(&TREE, &patterns(include, exclude)).unwrap();
            parts.into_iter().map(|part| part.key).collect::<Vec<_>>()
        };
        assert_eq!(found("./apps/*/", &["apps/old/"]), ["apps/db", "apps/web"]);
        assert_eq!(found("apps/**", &["**/old"]), ["apps/db", "apps/web", "apps/web/prod"]);
        assert_eq!(found("apps/*/*", &["apps/web"]), [""; 0]);
        assert_eq!(found("absent/*", &[]), [""; 0]);
    }

    #[test]
    fn what_cannot_be_listed_fails_the_generator() {
        assert!(directories(&TREE, &patterns("*/*", &[])).unwrap_err().contains("locked"));
    }

    #[test]
    fn a_file_gives_its_keys_and_a_malformed_one_fails_alone() {
        let parts = files(&TREE, &patterns("apps/**/env.yaml", &[])).unwrap();
        let values: Vec<_> = parts.into_iter().map(|part| part.values.map(Value::Object).unwrap_or_default()).collect();
        assert_eq!(values[0], json!({"tier": "data", "name": "db", "path": "apps/db", "file": "env.yaml"}));
        assert_eq!(values[1], Value::Null);
        assert_eq!([&values[2]["name"], &values[3]["name"]], ["eu", "us"]);
    }
}
