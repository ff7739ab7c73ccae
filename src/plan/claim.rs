//! Whether a sync may write an object that exists.

use serde_json::Value;

use super::{Owner, Row};
use crate::api::keys;

/// Whose label an object carries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Labelled {
    Nobody,
    Us,
    Sync(Owner),
    /// Another tool's ApplySet, a sync in another cluster than ours, or labels that do not agree with each other.
    Stranger,
}

pub fn labelled(live: &Value, us: &Owner) -> Labelled {
    let label = |key: &str| live["metadata"]["labels"][key].as_str();
    let Some(applyset) = label(keys::PART_OF) else { return Labelled::Nobody };
    if applyset == us.applyset {
        return Labelled::Us;
    }
    Owner::named_by(label, us.hub.as_deref()).map_or(Labelled::Stranger, Labelled::Sync)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Granted,
    Refused,
}

/// Decides over an object with this uid that carries the label of another sync, which exists.
///
/// A label can be forged, so it yields to a ledger that knows the uid when the labelled sync's own ledger does not.
pub fn claim(uid: &str, ours: Option<&Row>, theirs: Option<&Row>) -> Claim {
    let knows = |row: Option<&Row>| row.is_some_and(|row| row.uid.as_deref() == Some(uid));
    let left_their_git = theirs.is_some_and(|row| row.leaving.is_some());
    if left_their_git || (knows(ours) && !knows(theirs)) { Claim::Granted } else { Claim::Refused }
}
