//! Reads the originals from files. What a file says is only a start: the Kustomization or Application that applies it
//! can give it a namespace and patch it.

mod family;
mod parent;

use std::path::{Path, PathBuf};

use serde_json::Value;

use self::family::{Family, Written};
use super::checkout::Checkout;
use super::original::{Identity, Original};
use super::tool::Tool;
use crate::cli::{Context, Result, input};

/// The objects at `paths`, as their parents build them, and the working tree that they are in.
pub fn read(tool: Tool, paths: &[PathBuf]) -> Result<(Vec<Original>, Option<Checkout>)> {
    let mut given = Vec::new();
    let mut originals = Vec::new();
    for path in paths {
        // Standard input and other pipes are in no working tree.
        if path != Path::new("-") && (path.is_dir() || path.is_file()) {
            for file in input::files(path)? {
                given.extend(read_file(tool, &file, file == *path)?);
            }
        } else {
            originals.extend(input::objects(path)?.into_iter().map(Original::plain));
        }
    }
    let subjects: Vec<_> = given.iter().filter(|written| Identity::of(&written.object).is(tool.subject())).collect();
    let applied: Vec<_> = subjects.iter().filter_map(|subject| parent::stated_path(&subject.object)).collect();
    let Some(checkout) = subjects.first().and_then(|first| Checkout::around(&first.file, &applied)) else {
        originals.extend(given.into_iter().map(|written| Original::plain(written.object)));
        return Ok((originals, None));
    };
    // A parent can be anywhere in the working tree, and what cannot be read there is none.
    let others = input::files(&checkout.root).unwrap_or_default().into_iter();
    let others = others.flat_map(|file| read_file(tool, &file, false).unwrap_or_default());
    let others = others.filter(|other| !given.iter().any(|written| written.file == other.file)).collect();
    let piped: Vec<Value> = originals.iter().map(|original| original.object.clone()).collect();
    originals.extend(Family::new(tool, &checkout, given, others, piped).originals());
    Ok((originals, Some(checkout)))
}

/// The tool's objects in a file. A directory also holds templates and other YAML that does not parse, which is a fault
/// only if the file was named or speaks of the tool.
fn read_file(tool: Tool, file: &Path, is_named: bool) -> Result<Vec<Written>> {
    let bytes = std::fs::read(file).context(file.display())?;
    let objects = match input::parse(&bytes) {
        Err(_) if !is_named && !String::from_utf8_lossy(&bytes).contains(tool.domain()) => Vec::new(),
        parsed => parsed.context(file.display())?,
    };
    let file = file.canonicalize().context(file.display())?;
    let is_tools =
        |object: &Value| Identity::of(object).group.ends_with(tool.domain()) || object["kind"] == "FluxInstance";
    Ok(objects.into_iter().filter(is_tools).map(|object| Written { object, file: file.clone() }).collect())
}
