//! Undoes the changes that templates make to maps.
//!
//! The caller gets its values back as they were, and a map that was made to contain itself can be freed.

use std::rc::Weak;

use foldhash::HashMap;

use crate::value::Entries;
use crate::{Error, Map, Result};

#[derive(Default)]
pub struct Journal {
    /// Each changed map by its address, with a copy from before its first change.
    changed: HashMap<*const Entries, (Weak<Entries>, Map)>,
    /// How many there may be before the ones that are gone are forgotten.
    room: usize,
}

impl Journal {
    /// Must precede every change to a map.
    pub fn record(&mut self, map: &Map) -> Result<()> {
        if map.is_nil() {
            return Err(Error::new("the map is nil, so it cannot be changed"));
        }
        if self.changed.len() >= self.room {
            self.changed.retain(|_, (map, _)| map.strong_count() > 0);
            self.room = 16 + 2 * self.changed.len();
        }
        let weak = map.downgrade();
        self.changed.entry(weak.as_ptr()).or_insert_with(|| (weak, map.shallow_copy()));
        Ok(())
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        for (_, (map, before)) in self.changed.drain() {
            if let Some(map) = Map::upgrade(&map) {
                map.swap(&before);
            }
        }
    }
}
