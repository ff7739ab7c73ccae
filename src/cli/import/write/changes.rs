//! Changes to files, which are gathered first and made together.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::cli::{Context, Result};

/// What each file is to hold. `None` deletes it.
#[derive(Default)]
pub struct Changes(BTreeMap<PathBuf, Option<String>>);

impl Changes {
    /// The file as it is going to be.
    pub fn read(&self, file: &Path) -> Result<String> {
        match self.0.get(file) {
            Some(text) => Ok(text.clone().unwrap_or_default()),
            None => fs::read_to_string(file).context(file.display()),
        }
    }

    pub fn set(&mut self, file: &Path, text: Option<String>) {
        self.0.insert(file.into(), text);
    }

    pub fn deletes(&self, file: &Path) -> bool {
        self.0.get(file).is_some_and(Option::is_none)
    }

    /// Makes the changes, or none of them, and gives those that would undo them.
    pub fn apply(self) -> Result<Self> {
        let mut undo = Self::default();
        for (file, text) in self.0 {
            let before = fs::read_to_string(&file).ok();
            if before == text {
                continue;
            }
            if let Err(error) = put(&file, text.as_deref()) {
                undo.0.iter().try_for_each(|(file, text)| put(file, text.as_deref()))?;
                return Err(error);
            }
            undo.set(&file, before);
        }
        Ok(undo)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

fn put(file: &Path, text: Option<&str>) -> Result {
    match text {
        Some(text) => file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, text)),
        None => fs::remove_file(file),
    }
    .context(file.display())
}
