//! Copying a chart out of a file tree. Helm gets plain files only, so no symlink can lead it elsewhere.

use std::fs;
use std::io;
use std::path::Path;

use super::no_folder;
use crate::render::{Error, ErrorKind};
use kustomize::{EntryKind, Files};

const MAX_ENTRIES: usize = 20_000;
/// Helm's own limit for an unpacked chart.
const MAX_BYTES: u64 = 100 << 20;
const MAX_DEPTH: usize = 32;

pub fn chart(files: &dyn Files, from: &Path, to: &Path) -> Result<(), Error> {
    let mut pending = vec![(from.to_owned(), to.to_owned(), 0)];
    let (mut entries, mut room) = (0, MAX_BYTES);
    while let Some((from, to, depth)) = pending.pop() {
        let unreadable = |error: io::Error| match error.kind() {
            io::ErrorKind::FileTooLarge => too_large(),
            _ => Error::new(ErrorKind::Build, format!("cannot read {}: {error}", from.display())),
        };
        let entry = files.resolve(&from).map_err(unreadable)?;
        if entry.kind == EntryKind::File {
            let bytes = files.read(&entry.path, room).map_err(unreadable)?;
            room = room.saturating_sub(bytes.len() as u64);
            fs::write(&to, bytes).map_err(no_folder)?;
            continue;
        }
        let names = files.list(&entry.path).map_err(unreadable)?;
        entries += names.len();
        if entries > MAX_ENTRIES || depth > MAX_DEPTH {
            return Err(too_large());
        }
        fs::create_dir(&to).map_err(no_folder)?;
        // A hand-made git tree can hold a name such as `..`.
        let names = names.iter().filter(|name| *name != ".git" && Path::new(name).file_name() == Some(name.as_ref()));
        pending.extend(names.map(|name| (entry.path.join(name), to.join(name), depth + 1)));
    }
    Ok(())
}

fn too_large() -> Error {
    let limits = format!("{MAX_ENTRIES} files, {} MiB or {MAX_DEPTH} levels of directories", MAX_BYTES >> 20);
    Error::new(ErrorKind::Build, format!("the chart has more than {limits}"))
}
