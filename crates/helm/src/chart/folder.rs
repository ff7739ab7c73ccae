//! The files of a chart's folder, less those that its `.helmignore` names.

use std::io;

use super::File;
use super::room::{self, MAX_DEPTH, MAX_FILE_BYTES, Room};
use crate::glob::Glob;
use crate::{Error, Result};

const IGNORE_FILE: &str = ".helmignore";
/// Helm leaves out the hidden files of `templates/`, such as an editor's.
const ALWAYS_IGNORED: &str = "templates/.?*";

/// A chart's folder. Paths are relative to it, with `/` between names; the folder itself is the empty path.
pub trait Folder {
    /// The names in a folder, sorted.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;

    /// Whether the path leads to a folder, after symlinks.
    fn is_folder(&self, path: &str) -> io::Result<bool>;

    /// A file of more than `limit` bytes fails with `FileTooLarge` before it is loaded.
    fn read(&self, path: &str, limit: u64) -> io::Result<Vec<u8>>;
}

pub fn gather(folder: &dyn Folder, room: &mut Room) -> Result<Vec<File>> {
    let written = match folder.read(IGNORE_FILE, MAX_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        other => other.map_err(|error| unreadable(IGNORE_FILE, &error))?,
    };
    let rules = Rule::read_all(&String::from_utf8_lossy(&written))?;
    let mut walk = Walk { folder, rules, room, files: Vec::new() };
    walk.enter("", 0)?;
    Ok(walk.files)
}

struct Walk<'a> {
    folder: &'a dyn Folder,
    rules: Vec<Rule>,
    room: &'a mut Room,
    files: Vec<File>,
}

impl Walk<'_> {
    fn enter(&mut self, dir: &str, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(room::too_large());
        }
        for name in self.folder.list(dir).map_err(|error| unreadable(dir, &error))? {
            // A hand-made git tree can hold a name such as `..`.
            if matches!(&*name, ".git" | "." | "..") {
                continue;
            }
            let path = if dir.is_empty() { name } else { format!("{dir}/{name}") };
            let is_folder = self.folder.is_folder(&path);
            if self.rules.iter().any(|rule| rule.ignores(&path, matches!(is_folder, Ok(true)))) {
                continue;
            }
            if is_folder.map_err(|error| unreadable(&path, &error))? {
                self.room.take(&path, 0)?;
                self.enter(&path, depth + 1)?;
            } else {
                let data = self.folder.read(&path, MAX_FILE_BYTES).map_err(|error| unreadable(&path, &error))?;
                self.room.take(&path, data.len() as u64)?;
                self.files.push(File::new(path, data));
            }
        }
        Ok(())
    }
}

fn unreadable(path: &str, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::FileTooLarge => room::file_too_large(path),
        _ => Error::Chart(format!("cannot read {}: {error}", if path.is_empty() { "the folder" } else { path })),
    }
}

/// A line of `.helmignore`.
struct Rule {
    glob: Glob,
    /// Unlike git's, Helm's `!` leaves out everything that does not match.
    negated: bool,
    folders_only: bool,
    whole_path: bool,
}

impl Rule {
    const MAX_BYTES: usize = 64 << 10;

    fn read_all(text: &str) -> Result<Vec<Self>> {
        if text.len() > Self::MAX_BYTES {
            return Err(Error::Chart(format!("{IGNORE_FILE} is larger than {} KiB", Self::MAX_BYTES >> 10)));
        }
        let lines = text.trim_start_matches('\u{FEFF}').lines().map(str::trim).chain([ALWAYS_IGNORED]).zip(1..);
        let read = |(line, number)| {
            let fault = || format!("{IGNORE_FILE}:{number}: a pattern can have *, ? and [a-z], but no ** or open [");
            Self::read(line).ok_or_else(|| Error::Chart(fault()))
        };
        lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(read).collect()
    }

    fn read(line: &str) -> Option<Self> {
        let pattern = line.strip_prefix('!').unwrap_or(line);
        let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
        Some(Self {
            glob: Glob::path(pattern.strip_prefix('/').unwrap_or(pattern)).filter(|_| !line.contains("**"))?,
            negated: line.starts_with('!'),
            folders_only: line.ends_with('/'),
            whole_path: pattern.contains('/'),
        })
    }

    fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let subject = if self.whole_path { path } else { crate::base_name(path) };
        ((is_folder || !self.folders_only) && self.glob.matches(subject)) != self.negated
    }
}
