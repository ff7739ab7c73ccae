//! The files of an artifact. Their names are only in memory and their bytes are in one nameless file, so no name or
//! link in an archive ever reaches the file system.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use kustomize::{Entry, EntryKind, Files};

use crate::source::error::{quote, size};
use crate::source::{Digest, Error, ErrorKind};

pub const NODE_LIMIT: usize = 100_000;
/// Linux's limits.
const NAME_LIMIT: usize = 255;
const SYMLINK_LIMIT: usize = 40;
const ROOT: usize = 0;

pub struct Tree {
    /// A directory refers to its entries by their positions here.
    nodes: Vec<Node>,
    store: File,
    stored: u64,
}

#[derive(Clone)]
enum Node {
    Directory(BTreeMap<OsString, usize>),
    File { offset: u64, length: u64, digest: Digest },
    Symlink(PathBuf),
}

impl Tree {
    pub fn new(store: File) -> Self {
        Self { nodes: vec![Node::Directory(BTreeMap::new())], store, stored: 0 }
    }

    pub fn add_directory(&mut self, path: &Path) -> Result<(), Error> {
        self.directory(path, &names(path)?).map(drop)
    }

    pub fn add_file(&mut self, path: &Path, content: impl Read) -> Result<(), Error> {
        let (digest, length) = Digest::copy(content, &self.store)?;
        let offset = self.stored;
        self.stored += length;
        self.add(path, Node::File { offset, length, digest })
    }

    pub fn add_symlink(&mut self, path: &Path, destination: &Path) -> Result<(), Error> {
        let mut depth = names(path)?.len().checked_sub(1);
        for part in destination.components() {
            depth = match part {
                Component::Normal(_) => depth.map(|depth| depth + 1),
                Component::ParentDir => depth.and_then(|depth| depth.checked_sub(1)),
                Component::CurDir => depth,
                Component::RootDir | Component::Prefix(_) => None,
            };
        }
        if depth.is_none() || destination.as_os_str().len() > NAME_LIMIT {
            return Err(refuse(path, "is a link that leads out of the artifact, or is too long"));
        }
        self.add(path, Node::Symlink(destination.into()))
    }

    /// One more name for a file that has been added.
    pub fn add_hard_link(&mut self, path: &Path, original: &Path) -> Result<(), Error> {
        match names(original).ok().and_then(|_| self.walk(original).ok()) {
            Some((_, node @ Node::File { .. })) => self.add(path, node.clone()),
            _ => Err(refuse(path, "is a hard link to no file of the artifact")),
        }
    }

    /// A later entry replaces an earlier one of the same name, as it does with tar.
    fn add(&mut self, path: &Path, node: Node) -> Result<(), Error> {
        let names = names(path)?;
        let (name, parents) = names.split_last().ok_or_else(|| refuse(path, "is a file without a name"))?;
        let parent = self.directory(path, parents)?;
        self.insert(parent, name, node).map(drop)
    }

    /// The position of the directory at `names`, which is made if need be. `path` is for the error.
    fn directory(&mut self, path: &Path, names: &[&OsStr]) -> Result<usize, Error> {
        names.iter().try_fold(ROOT, |parent, name| match self.child(parent, name) {
            Some(known) if matches!(self.nodes[known], Node::Directory(_)) => Ok(known),
            Some(_) => Err(refuse(path, "lies below a file or a link")),
            None => self.insert(parent, name, Node::Directory(BTreeMap::new())),
        })
    }

    fn insert(&mut self, parent: usize, name: &OsStr, node: Node) -> Result<usize, Error> {
        let position = self.nodes.len();
        if position > NODE_LIMIT {
            return Err(too_many_files());
        }
        self.nodes.push(node);
        if let Node::Directory(entries) = &mut self.nodes[parent] {
            entries.insert(name.into(), position);
        }
        Ok(position)
    }

    fn child(&self, parent: usize, name: &OsStr) -> Option<usize> {
        let Node::Directory(entries) = &self.nodes[parent] else { return None };
        entries.get(name).copied()
    }

    /// The digest of the file that `path` leads to.
    pub fn digest(&self, path: &Path) -> Option<Digest> {
        let (_, Node::File { digest, .. }) = self.walk(path).ok()? else { return None };
        Some(*digest)
    }

    /// What `path` leads to, and its path without links. Links that each stay inside can still lead out together.
    fn walk(&self, path: &Path) -> io::Result<(PathBuf, &Node)> {
        let mut pending: Vec<Component> = path.components().rev().collect();
        let mut resolved = PathBuf::from("/");
        let mut trail = Vec::new();
        let mut symlinks = 0;
        while let Some(part) = pending.pop() {
            match part {
                Component::Normal(name) => {
                    let position = self.child(*trail.last().unwrap_or(&ROOT), name);
                    let position =
                        position.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "no such file or directory"))?;
                    if let Node::Symlink(destination) = &self.nodes[position] {
                        symlinks += 1;
                        pending.extend(destination.components().rev());
                    } else {
                        trail.push(position);
                        resolved.push(name);
                    }
                }
                Component::ParentDir if trail.pop().is_some() => drop(resolved.pop()),
                Component::ParentDir => {
                    return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the path leads out of the artifact"));
                }
                _ => {}
            }
            if symlinks > SYMLINK_LIMIT {
                return Err(io::Error::other("too many levels of symbolic links"));
            }
        }
        Ok((resolved, &self.nodes[*trail.last().unwrap_or(&ROOT)]))
    }
}

impl Files for Tree {
    fn resolve(&self, path: &Path) -> io::Result<Entry> {
        let (path, node) = self.walk(path)?;
        Ok(Entry { path, kind: if matches!(node, Node::File { .. }) { EntryKind::File } else { EntryKind::Directory } })
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let (_, &Node::File { offset, length, .. }) = self.walk(path)? else {
            return Err(io::ErrorKind::IsADirectory.into());
        };
        if length > limit {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                format!("the file is larger than {}", size(limit)),
            ));
        }
        let mut content = vec![0; length as usize];
        self.store.read_exact_at(&mut content, offset)?;
        Ok(content)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let (_, Node::Directory(entries)) = self.walk(path)? else { return Err(io::ErrorKind::NotADirectory.into()) };
        Ok(entries.keys().map(|name| name.to_string_lossy().into_owned()).collect())
    }
}

/// The names along the path of an entry.
fn names(path: &Path) -> Result<Vec<&OsStr>, Error> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts
        .map(|part| match part {
            Component::Normal(name) if name.len() <= NAME_LIMIT => Ok(name),
            Component::Normal(_) => Err(refuse(path, "has too long a name")),
            _ => Err(refuse(path, "is a path that leads out of the artifact")),
        })
        .collect()
}

pub fn refuse(path: &Path, cause: &str) -> Error {
    Error::invalid(format!("{:?} {cause}; push the artifact without it", quote(&path.to_string_lossy())))
}

pub fn too_many_files() -> Error {
    Error::new(ErrorKind::TooLarge, format!("the artifact has more than {NODE_LIMIT} files and folders"))
}
