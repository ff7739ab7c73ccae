//! The files of a packaged chart: a gzipped tar archive with one folder at its top.

use std::cell::Cell;
use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;
use tar::EntryType;

use super::File;
use super::room::Room;
use crate::{Error, Result};

/// For the headers of one entry, which the tar reader holds in memory whatever size they claim.
const MAX_HEADER_BYTES: u64 = 16 << 10;

pub fn unpack(archive: &[u8], room: &mut Room) -> Result<Vec<File>> {
    if !archive.starts_with(&[0x1F, 0x8B]) {
        return Err(Error::Chart("it is not a gzipped archive; give a chart's folder or its .tgz".into()));
    }
    let damaged = |error: io::Error| Error::Chart(format!("the archive is damaged: {error}"));
    let allowed = Cell::new(MAX_HEADER_BYTES);
    let mut reader = tar::Archive::new(Metered { inner: MultiGzDecoder::new(archive), allowed: &allowed });
    let mut files = Vec::new();
    for entry in reader.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        room.take(&path, entry.size())?;
        allowed.set(entry.size() + MAX_HEADER_BYTES);
        if matches!(entry.header().entry_type(), EntryType::Directory | EntryType::XGlobalHeader) || path.ends_with('/')
        {
            continue;
        }
        let name = inner_name(&path)?;
        let mut data = vec![0; entry.size() as usize];
        entry.read_exact(&mut data).map_err(damaged)?;
        files.push(File::new(name, &data));
    }
    Ok(files)
}

/// The path below the top folder.
fn inner_name(path: &str) -> Result<String> {
    let outside = || Error::Chart(format!("the archive's entry {path:?} lies outside the chart's folder"));
    let separator = if path.contains('\\') { '\\' } else { '/' };
    let (_, inner) = path.split_once(separator).ok_or_else(outside)?;
    let inner = inner.replace(separator, "/");
    let mut parts = Vec::new();
    for part in inner.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            parts.pop().ok_or_else(outside)?;
        } else {
            parts.push(part);
        }
    }
    if parts.is_empty() || inner.starts_with('/') || inner.get(1..3) == Some(":/") || path.starts_with("../") {
        return Err(outside());
    }
    Ok(parts.join("/"))
}

/// Fails once more is read than is allowed.
struct Metered<'a, R> {
    inner: R,
    allowed: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowed.get().checked_sub(count as u64);
        self.allowed.set(left.ok_or_else(|| io::Error::other("an entry's header is too large"))?);
        Ok(count)
    }
}
