//! The two roles that a cluster can have for a sync. They are different types, so that one cannot stand in for the other.

use std::sync::{Arc, OnceLock};

use super::{Api, Autoscalers, Discovery, MemberWatches, Signals};

/// A cluster that members are written to. Everything in it is shared by all who write there.
pub struct Cluster {
    /// The identity that opened the connection. Members are written as their owner's account instead.
    pub api: Api,
    pub discovery: Discovery,
    pub watches: Arc<MemberWatches>,
    pub signals: Signals,
    autoscalers: OnceLock<Autoscalers>,
}

impl Cluster {
    /// This makes no request: each watch starts with its first user.
    pub fn new(api: Api, shard: Option<&str>) -> Arc<Self> {
        Arc::new(Self {
            discovery: Discovery::new(api.clone()),
            watches: Arc::new(MemberWatches::new(&api, shard)),
            signals: Signals::new(&api),
            autoscalers: OnceLock::new(),
            api,
        })
    }

    pub fn autoscalers(&self) -> &Autoscalers {
        self.autoscalers.get_or_init(|| Autoscalers::watch(&self.api, self.watches.clone()))
    }
}

/// The cluster that holds the syncs, the Secrets that they name, and their ledgers.
pub struct Home {
    /// The process's own identity.
    pub api: Api,
    /// The controller's namespace, where the ledgers are.
    pub namespace: String,
    pub signals: Signals,
}

impl Home {
    pub fn new(api: Api, namespace: String) -> Arc<Self> {
        Arc::new(Self { signals: Signals::new(&api), api, namespace })
    }
}
