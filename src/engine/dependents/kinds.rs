//! The kinds that dependents and their owners are of.

use std::sync::Arc;

use serde_json::Value;

use crate::cluster::{Catalog, Error, Lookup, Resource};

/// The group of an owner reference.
pub fn group_of(owner: &Value) -> &str {
    owner["apiVersion"].as_str().and_then(|version| version.split_once('/')).map_or("", |(group, _)| group)
}

/// `None` if the cluster has no such kind. A kind that may exist but cannot be asked is an error, so nothing is deleted.
pub fn served(catalog: &Catalog, group: &str, kind: &str) -> Result<Option<Arc<Resource>>, Error> {
    match catalog.find(group, kind, None) {
        Lookup::Served(resource) => Ok(Some(resource)),
        Lookup::Absent => Ok(None),
        Lookup::Unknown => Err(Error::other(format!("the API group {group} does not answer discovery"))),
    }
}
