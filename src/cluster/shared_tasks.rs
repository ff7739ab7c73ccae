//! Tasks that start for their first user and end with their last.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub struct SharedTasks<K, T>(Mutex<HashMap<K, Weak<T>>>);

impl<K, T> Default for SharedTasks<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, T> SharedTasks<K, T> {
    /// The task that runs for this key, or a new one.
    pub fn share(&self, key: &K, start: impl FnOnce() -> T) -> Arc<T> {
        let mut tasks = self.0.lock();
        tasks.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let task = Arc::new(start());
            tasks.retain(|_, task| task.strong_count() > 0);
            tasks.insert(key.clone(), Arc::downgrade(&task));
            task
        })
    }

    /// The task that runs for this key, if any does.
    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<Arc<T>>
    where
        K: Borrow<Q>,
    {
        self.0.lock().get(key)?.upgrade()
    }

    /// The running tasks whose key is wanted.
    pub fn matching(&self, wanted: impl Fn(&K) -> bool) -> Vec<Arc<T>> {
        self.0.lock().iter().filter(|(key, _)| wanted(key)).filter_map(|(_, task)| task.upgrade()).collect()
    }

    /// Forgets the keys of tasks that have ended, which matters if they hold credentials.
    pub fn tidy(&self) {
        self.0.lock().retain(|_, task| task.strong_count() > 0);
    }
}
