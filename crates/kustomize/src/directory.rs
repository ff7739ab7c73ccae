//! A kustomization's directory, and what may be read from it.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::error::{fail, nearest};
use super::limits::MAX_FILE_BYTES;
use super::{Entry, EntryKind, Error, Files, LoadRestrictor, Location, Options, Result};

#[derive(Clone)]
pub struct Directory {
    tree: Arc<Tree>,
    /// Resolved.
    pub path: PathBuf,
}

struct Tree {
    files: Arc<dyn Files>,
    /// Messages give paths relative to this, after `label`.
    display_root: PathBuf,
    label: String,
    restrictor: LoadRestrictor,
}

pub struct File {
    pub bytes: Vec<u8>,
    pub location: Location,
    pub path: PathBuf,
}

impl Directory {
    pub fn root(files: Arc<dyn Files>, path: &Path, options: &Options) -> Result<Self> {
        let entry = files.resolve(path);
        let display_root = options.display_root.clone().or_else(|| Some(entry.as_ref().ok()?.path.clone()));
        let display_root = display_root.unwrap_or_else(|| "/".into());
        let tree = Tree { files, display_root, label: String::new(), restrictor: options.load_restrictor };
        let start = Self { path: tree.display_root.clone(), tree: Arc::new(tree) };
        start.enter(entry.map_err(|error| start.explain(&start.label_of(path), &error))?)
    }

    /// The root of a remote repository or a pulled chart, which no option lets a path leave.
    pub fn foreign(files: Arc<dyn Files>, label: &str) -> Self {
        let label = format!("{label}//");
        let tree = Tree { files, display_root: "/".into(), label, restrictor: LoadRestrictor::RootOnly };
        Self { tree: Arc::new(tree), path: "/".into() }
    }

    pub fn files(&self) -> &Arc<dyn Files> {
        &self.tree.files
    }

    /// Equal for the same directory of the same tree.
    pub fn key(&self) -> (usize, PathBuf) {
        (Arc::as_ptr(&self.tree).addr(), self.path.clone())
    }

    /// Whether `other` is this directory or lies below it.
    pub fn holds(&self, other: &Self) -> bool {
        self.same_tree(other) && other.path.starts_with(&self.path)
    }

    pub fn same_tree(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tree, &other.tree)
    }

    pub fn label(&self) -> String {
        self.label_of(&self.path)
    }

    fn label_of(&self, path: &Path) -> String {
        format!("{}{}", self.tree.label, relative(path, &self.tree.display_root).display())
    }

    pub fn location(&self, name: &str) -> Location {
        Location { file: self.label_of(&self.join(name)).into(), line: 0 }
    }

    /// `..` is applied before symlinks are followed, as in kustomize.
    pub fn join(&self, path: &str) -> PathBuf {
        clean(&self.path.join(path))
    }

    pub fn list(&self) -> Result<Vec<String>> {
        self.tree.files.list(&self.path).map_err(|error| Error::new(format!("cannot list {}: {error}", self.label())))
    }

    pub fn find(&self, path: &str) -> Option<Entry> {
        self.tree.files.resolve(&self.join(path)).ok()
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.find(path).is_some_and(|entry| entry.kind == EntryKind::File)
    }

    pub fn resolve(&self, path: &str) -> Result<Entry> {
        if path.is_empty() {
            fail!("a path is empty");
        }
        self.tree.files.resolve(&self.join(path)).map_err(|error| self.explain(path, &error))
    }

    pub fn enter(&self, entry: Entry) -> Result<Self> {
        if entry.kind != EntryKind::Directory {
            fail!("{:?} is a file; name a directory that holds a kustomization", self.label_of(&entry.path));
        }
        Ok(Self { tree: self.tree.clone(), path: entry.path })
    }

    pub fn read(&self, path: &str) -> Result<File> {
        self.read_entry(self.resolve(path)?)
    }

    pub fn read_entry(&self, Entry { path, kind }: Entry) -> Result<File> {
        let label = self.label_of(&path);
        if kind != EntryKind::File {
            fail!("{label:?} is a directory, not a file");
        }
        if self.tree.restrictor == LoadRestrictor::RootOnly && !path.starts_with(&self.path) {
            let own = self.label();
            fail!("the file {label:?} is outside {own:?}; move it there, or include its directory as a base");
        }
        match read_file(&*self.tree.files, &path) {
            Ok(bytes) => Ok(File { bytes, location: Location { file: label.into(), line: 0 }, path }),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                fail!("{label:?} is larger than {} MiB; split it", MAX_FILE_BYTES >> 20)
            }
            Err(error) => fail!("cannot read {label:?}: {error}"),
        }
    }

    fn explain(&self, path: &str, error: &io::Error) -> Error {
        if error.kind() != io::ErrorKind::NotFound {
            return Error::new(format!("cannot open {path:?}: {error}"));
        }
        let hint = self.respell(path).map(|path| format!("; did you mean {path:?}?")).unwrap_or_default();
        Error::new(format!("{path:?} does not exist{hint}"))
    }

    /// An existing path that differs from `path` by a slip in some of its names.
    fn respell(&self, path: &str) -> Option<String> {
        let mut fixed = PathBuf::new();
        for part in Path::new(&path.replace('\\', "/")).components().take(32) {
            if self.find(fixed.join(part).to_str()?).is_some() {
                fixed.push(part);
            } else {
                let names = self.tree.files.list(&self.find(fixed.to_str()?)?.path).ok()?;
                fixed.push(nearest(part.as_os_str().to_str()?, names)?);
            }
        }
        fixed.to_str().filter(|fixed| *fixed != path).map(str::to_owned)
    }
}

/// Reads a resolved file, with memory drawn for it first. A tree does not tell a file's size, so the limit is raised
/// until it fits.
pub fn read_file(files: &dyn Files, path: &Path) -> io::Result<Vec<u8>> {
    let mut limit = 1 << 20;
    loop {
        match files.read(path, limit) {
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge && limit < MAX_FILE_BYTES => limit *= 2,
            read => return read,
        }
        // A repository unpacks the file, and then copies it.
        memory::reserve(2 * limit as usize).map_err(io::Error::other)?;
    }
}

/// Drops `.` and applies `..`. One that would climb above the start stays, for the tree to refuse.
pub fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::with_capacity(path.as_os_str().len());
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if cleaned.file_name().is_some() => _ = cleaned.pop(),
            part => cleaned.push(part),
        }
    }
    cleaned
}

fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    let relative: PathBuf = up.chain(path.components().skip(shared)).collect();
    if relative.as_os_str().is_empty() { ".".into() } else { relative }
}
