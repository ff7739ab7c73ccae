//! `-f`: manifests from a file, a directory or standard input.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Context, Result};

/// The objects at `path`, with lists unpacked. `-` is standard input; a directory is every manifest below it.
pub fn objects(path: &Path) -> Result<Vec<Value>> {
    if path == Path::new("-") {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes).context("standard input")?;
        return parse(&bytes).context("standard input");
    }
    let read = |file: PathBuf| parse(&std::fs::read(&file).context(file.display())?).context(file.display());
    Ok(files(path)?.into_iter().map(read).collect::<Result<Vec<_>>>()?.concat())
}

/// `path` itself, or the manifest files below it if it is a directory.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>).context(path.display())?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut found = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry.path();
        let is_manifest = path.is_file() && path.extension().is_some_and(|e| e == "yaml" || e == "yml" || e == "json");
        // Links to directories are not followed: they can form a cycle.
        if is_manifest || entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(files(&path)?);
        }
    }
    Ok(found)
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for document in yaml::parse(bytes)? {
        let mut object = document.to_json()?;
        let is_list = object["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        match object.get_mut("items") {
            Some(Value::Array(items)) if is_list => objects.append(items),
            _ => objects.push(object),
        }
    }
    objects.retain(Value::is_object);
    Ok(objects)
}
