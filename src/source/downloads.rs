//! Files that outlive the process, within a limit on their size. Several processes may share the directory.

use std::fs::{self, DirBuilder, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Seek, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::SystemTime;

use tempfile::NamedTempFile;

use super::{Digest, Error};

/// The least that a file counts for, which bounds their number.
const BLOCK: u64 = 16 << 10;

pub struct Downloads {
    directory: PathBuf,
    limit: u64,
}

/// The name of a file: the digest of everything that decides who may read it and what it holds.
pub struct Key(Digest);

impl Key {
    /// Another compiler may feed the hasher other bytes, which costs a download and no more.
    pub fn of(parts: impl Hash) -> Self {
        struct Bytes(Vec<u8>);

        impl Hasher for Bytes {
            fn write(&mut self, bytes: &[u8]) {
                self.0.extend_from_slice(bytes);
            }

            fn finish(&self) -> u64 {
                self.0.len() as u64
            }
        }

        let mut bytes = Bytes(Vec::new());
        parts.hash(&mut bytes);
        Self(Digest::of(&bytes.0))
    }
}

impl Downloads {
    pub fn new(directory: PathBuf, limit: u64) -> Self {
        Self { directory, limit }
    }

    /// Whether the file is there. It then counts as just used.
    pub fn touch(&self, key: &Key) -> bool {
        File::open(self.path(key)).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
    }

    /// What a crash or a full disk has left of the file: the caller checks it.
    pub fn read(&self, key: &Key) -> Option<Vec<u8>> {
        self.touch(key).then(|| fs::read(self.path(key)).ok())?
    }

    pub fn write(&self, key: &Key, content: &[u8]) -> Result<(), Error> {
        let mut file = self.draft()?;
        file.write_all(content).map_err(Error::cache)?;
        self.keep(key, file).map(drop)
    }

    /// The file whose content has `digest`. Unless it is there and whole, `download` must write just that content.
    pub fn open(
        &self,
        key: &Key,
        digest: Digest,
        download: impl FnOnce(&File) -> Result<(), Error>,
    ) -> Result<File, Error> {
        let is_whole = |file: &File| Digest::copy(file, io::sink()).is_ok_and(|(found, _)| found == digest);
        let mut file = match File::open(self.path(key)).ok().filter(|file| self.touch(key) && is_whole(file)) {
            Some(file) => file,
            None => {
                let draft = self.draft()?;
                download(draft.as_file())?;
                self.keep(key, draft)?
            }
        };
        file.rewind().map_err(Error::cache)?;
        Ok(file)
    }

    pub fn remove(&self, key: &Key) {
        // Another process may have been quicker.
        let _ = fs::remove_file(self.path(key));
    }

    /// A file to fill, which is deleted unless it is given to [`Self::keep`].
    pub fn draft(&self) -> Result<NamedTempFile, Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory).map_err(Error::cache)?;
        NamedTempFile::new_in(&self.directory).map_err(Error::cache)
    }

    pub fn keep(&self, key: &Key, file: NamedTempFile) -> Result<File, Error> {
        file.persist(self.path(key)).map_err(|failure| Error::cache(failure.error))
    }

    /// Deletes the files that were used longest ago, drafts of ended processes among them, until the rest fit.
    pub fn evict(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len().max(BLOCK), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.directory)?.flatten().filter_map(describe).collect();
        files.sort();
        let mut total = 0;
        for (_, size, path) in files.into_iter().rev() {
            if total + size <= self.limit {
                total += size;
            } else {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.directory.join(key.0.hex())
    }
}
