//! What a render asks its caller for.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use template::{Made, Request};

use crate::HostError;

pub trait Host {
    /// The object, or the whole list if the name is empty. `None` if it does not exist, as everything is for
    /// `helm template`. Asked once for each distinct lookup of a render.
    fn lookup(&self, _lookup: &Lookup) -> Result<Option<Json>, HostError> {
        Ok(None)
    }

    /// The document at an `http://` or `https://` URL that a `values.schema.json` refers to.
    fn schema(&self, _url: &str) -> Result<Vec<u8>, HostError> {
        Err("remote schemas are not available here".into())
    }

    /// Answers each call for something random or for the time: with an earlier answer, or [`Request::generate`].
    fn make_up(&self, request: &Request) -> Result<Made, HostError> {
        Err(format!("{} is not available here, because its result changes every time", request.function).into())
    }
}

/// A host without a cluster, a network, randomness or a clock.
pub struct Offline;

impl Host for Offline {}

/// A call of `lookup`. Every string is a template's text, unchecked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lookup {
    pub api_version: String,
    pub kind: String,
    /// Empty for all namespaces. It means nothing for a kind without them.
    pub namespace: String,
    /// Empty for a list.
    pub name: String,
}

/// What a render depended on, besides its [`Job`](crate::Job).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    pub lookups: BTreeSet<Lookup>,
    /// The URLs of remote schemas.
    pub schemas: BTreeSet<String>,
    /// Whether it asked for anything random, or for the time.
    pub made_up: bool,
    /// Whether the job's capabilities mattered.
    pub capabilities: bool,
}
