//! Where a command takes the name of a sync, it also takes that of a set.

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, watch_object};
use kube::{Api, Client};

use crate::api::{KustomizationSync, KustomizationSyncSet};

/// The name in `set/NAME` or `kss/NAME`, which means the set even if a sync has the same name.
pub fn stated(name: &str) -> Option<&str> {
    name.strip_prefix("set/").or(name.strip_prefix("kss/"))
}

/// Each version of the sync, or of the set that it stands for. `None` once it is deleted.
pub fn versions(
    client: &Client,
    sync: &KustomizationSync,
) -> BoxStream<'static, watcher::Result<Option<KustomizationSync>>> {
    let (client, id) = (client.clone(), sync.id());
    if !id.is_set() {
        return watch_object(Api::namespaced(client, &id.namespace), &id.name).default_backoff().boxed();
    }
    let sets = watch_object(Api::<KustomizationSyncSet>::namespaced(client, &id.namespace), &id.name);
    sets.map(|version| version.map(|set| set.map(|set| set.as_sync()))).default_backoff().boxed()
}
