//! Layers become a tree, within limits.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use tar::EntryType;

use super::manifest::Content;
use super::tree::{NODE_LIMIT, Tree, refuse, too_many_files};
use crate::source::Error;
use crate::source::allowance::Allowance;

/// tar keeps long names and extended attributes in memory.
const HEADER_LIMIT: u64 = 64 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub struct Unpacker {
    pub tree: Tree,
    /// The bytes of all entries so far.
    pub size: u64,
    limit: u64,
    entries: usize,
}

impl Unpacker {
    pub fn new(store: File, limit: u64) -> Self {
        Self { tree: Tree::new(store), size: 0, limit, entries: 0 }
    }

    pub fn add(&mut self, content: &Content, layer: impl Read, length: u64) -> Result<(), Error> {
        match content {
            Content::File(title) => {
                self.count(length)?;
                self.tree.add_file(Path::new(title), layer)
            }
            Content::Archive => self.add_archive(layer, 0),
            Content::Chart => self.add_archive(layer, 1),
        }
    }

    /// Drops the first `strip` names of each path.
    fn add_archive(&mut self, layer: impl Read, strip: usize) -> Result<(), Error> {
        let allowance = Allowance::new("a header in the archive", HEADER_LIMIT);
        let mut archive = tar::Archive::new(allowance.meter(decompress(layer).map_err(malformed)?));
        let stripped = |path: &Path| -> PathBuf {
            let parts = path.components().filter(|part| *part != Component::CurDir).enumerate();
            parts
                .filter(|(at, part)| *at >= strip || !matches!(part, Component::Normal(_)))
                .map(|(_, part)| part)
                .collect()
        };
        for entry in archive.entries().map_err(malformed)? {
            let mut entry = entry.map_err(malformed)?;
            let length = entry.size();
            // Headers count too, or they alone could be a bomb.
            self.count(length.saturating_add(allowance.renew()))?;
            allowance.extend(length);
            let path = stripped(&entry.path().map_err(malformed)?);
            let link = entry.link_name().map_err(malformed)?.unwrap_or_default().into_owned();
            let mut content = Exact { inner: &mut entry, left: length };
            match content.inner.header().entry_type() {
                EntryType::Directory => self.tree.add_directory(&path)?,
                EntryType::Symlink => self.tree.add_symlink(&path, &link)?,
                EntryType::Link => self.tree.add_hard_link(&path, &stripped(&link))?,
                EntryType::XGlobalHeader => {}
                _ if is_whiteout(&path) => return Err(refuse(&path, "deletes a file of another layer")),
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    self.tree.add_file(&path, &mut content)?
                }
                _ => return Err(refuse(&path, "is neither a file, a folder nor a link")),
            }
            io::copy(&mut content, &mut io::sink())?;
            allowance.renew();
        }
        Ok(())
    }

    fn count(&mut self, bytes: u64) -> Result<(), Error> {
        self.size = self.size.saturating_add(bytes);
        self.entries += 1;
        if self.size > self.limit {
            return Err(Error::too_large("the unpacked artifact", self.limit));
        }
        if self.entries > NODE_LIMIT { Err(too_many_files()) } else { Ok(()) }
    }
}

/// The content of an entry, which must not end early: half a file could be valid YAML with fewer objects.
struct Exact<R> {
    inner: R,
    left: u64,
}

impl<R: Read> Read for Exact<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer).map_err(malformed)?;
        self.left -= count as u64;
        if count == 0 && self.left > 0 && !buffer.is_empty() {
            return Err(malformed(io::ErrorKind::UnexpectedEof.into()).into());
        }
        Ok(count)
    }
}

/// Undoes gzip, if the content starts as gzip does.
pub fn decompress<'a>(content: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut content = BufReader::new(content);
    let is_gzip = content.fill_buf()?.starts_with(&GZIP_MAGIC);
    Ok(if is_gzip { Box::new(MultiGzDecoder::new(content)) } else { Box::new(content) })
}

pub fn is_gzip(file: &File) -> bool {
    let mut start = [0; 2];
    file.read_exact_at(&mut start, 0).is_ok() && start == GZIP_MAGIC
}

fn is_whiteout(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".wh."))
}

/// tar's own messages quote the bytes of what may be a file with secrets.
fn malformed(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|_| Error::invalid("a layer is not a whole tar archive; push the artifact again"))
}
