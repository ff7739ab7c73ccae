//! Paths with slashes. The `os…` functions behave as on Linux.

use super::{Function, ok, pure};
use crate::Param::String;
use crate::{Result, limits};

pub const TABLE: &[Function] = &[
    pure("base", &[String], |a| ok(base(a.text(0)))).also(&["osBase"]),
    pure("dir", &[String], |a| ok(clean(split(a.text(0)).0)?)).also(&["osDir"]),
    pure("clean", &[String], |a| ok(clean(a.text(0))?)).also(&["osClean"]),
    pure("isAbs", &[String], |a| ok(a.text(0).starts_with(b"/"))).also(&["osIsAbs"]),
    pure("ext", &[String], |a| {
        let name = split(a.text(0)).1;
        ok(&name[memchr::memrchr(b'.', name).unwrap_or(name.len())..])
    })
    .also(&["osExt"]),
];

/// After the last slash.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1))
}

fn base(path: &[u8]) -> &[u8] {
    let last = path.rsplit(|byte| *byte == b'/').find(|name| !name.is_empty());
    last.unwrap_or(if path.is_empty() { b"." } else { b"/" })
}

fn clean(path: &[u8]) -> Result<Vec<u8>> {
    limits::spend(path.len() / 8)?;
    limits::reserve(path.len() * 8)?;
    let root: &[u8] = if path.starts_with(b"/") { b"/" } else { b"" };
    let mut names: Vec<&[u8]> = Vec::new();
    for name in path.split(|byte| *byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." if names.pop_if(|last| *last != b"..").is_some() || !root.is_empty() => {}
            _ => names.push(name),
        }
    }
    Ok(if names.is_empty() && root.is_empty() { b".".to_vec() } else { [root, &names.join(&b'/')].concat() })
}
