//! The limits of a chart. Its subcharts, packed or not, count towards them.

use crate::{Error, Result};

/// Helm's own limits, for one file and for all of them unpacked.
pub const MAX_FILE_BYTES: u64 = 5 << 20;
pub const MAX_BYTES: u64 = 100 << 20;
const MAX_ENTRIES: usize = 20_000;
/// Of folders, and of subcharts.
pub const MAX_DEPTH: usize = 32;

/// What a chart has taken so far.
#[derive(Default)]
pub struct Room {
    bytes: u64,
    entries: usize,
}

impl Room {
    /// Counts one file or folder, with its name.
    pub fn take(&mut self, name: &str, size: u64) -> Result<()> {
        if size > MAX_FILE_BYTES {
            return Err(file_too_large(name));
        }
        self.bytes += size + name.len() as u64;
        self.entries += 1;
        if self.bytes > MAX_BYTES || self.entries > MAX_ENTRIES {
            return Err(too_large());
        }
        Ok(memory::reserve(2 * size as usize)?)
    }
}

pub fn file_too_large(name: &str) -> Error {
    Error::Chart(format!("{name:?} is larger than {} MiB, the most for a file of a chart", MAX_FILE_BYTES >> 20))
}

pub fn too_large() -> Error {
    let limits = format!("{MAX_ENTRIES} files, {} MiB or {MAX_DEPTH} levels", MAX_BYTES >> 20);
    Error::Chart(format!("the chart has more than {limits}"))
}
