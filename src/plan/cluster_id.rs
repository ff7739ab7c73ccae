//! Which cluster a ledger describes.

use serde::{Deserialize, Serialize};

/// A cluster other than the home cluster. Ledgers store this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterId {
    /// The uid of its namespace `kube-system`, if the credentials may read that.
    pub uid: Option<String>,
    /// A digest of its server's address and authorities.
    pub endpoint: u64,
}

/// Whether two clusters are one, where `None` stands for the home cluster. If that cannot be told, the uid of an
/// object can: no two clusters have one in common.
pub fn same_cluster(one: Option<&ClusterId>, other: Option<&ClusterId>) -> Option<bool> {
    let (Some(one), Some(other)) = (one, other) else { return Some(one == other) };
    match (&one.uid, &other.uid) {
        (Some(one), Some(other)) => Some(one == other),
        _ => (one.endpoint == other.endpoint).then_some(true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_uid_decides_and_without_it_another_address_proves_nothing() {
        let id = |uid: Option<&str>, endpoint| Some(ClusterId { uid: uid.map(Into::into), endpoint });
        let cases = [
            (None, None, Some(true)),
            (None, id(None, 1), Some(false)),
            (id(Some("a"), 1), id(Some("a"), 2), Some(true)),
            (id(Some("a"), 1), id(Some("b"), 1), Some(false)),
            (id(Some("a"), 1), id(None, 1), Some(true)),
            (id(Some("a"), 1), id(None, 2), None),
        ];
        for (one, other, expected) in cases {
            assert_eq!(same_cluster(one.as_ref(), other.as_ref()), expected, "{one:?} {other:?}");
            assert_eq!(same_cluster(other.as_ref(), one.as_ref()), expected, "{other:?} {one:?}");
        }
    }
}
