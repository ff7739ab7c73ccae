//! Whether two syncs have the same source.

use crate::api::{GitRef, KustomizationSync};
use crate::source::repository_key;

pub fn same_repository(one: &KustomizationSync, other: &KustomizationSync) -> bool {
    let (one, other) = (one.spec.url(), other.spec.url());
    one == other || repository_key(one) == repository_key(other)
}

/// Whether two syncs follow the same ref of the same repository. No ref stands for the branch that was last fetched.
pub fn same_source(one: &KustomizationSync, other: &KustomizationSync) -> bool {
    let stated = |sync: &KustomizationSync| sync.spec.source.reference.clone().unwrap_or_default();
    let followed = |sync: &KustomizationSync| {
        let fetched = sync.attempted_revision().and_then(|revision| revision.name());
        let stated = Some(stated(sync)).filter(|stated| *stated != GitRef::default());
        stated.unwrap_or_else(|| GitRef { branch: fetched.map(Into::into), ..GitRef::default() })
    };
    // Without a source, a sync follows its chart.
    let chart = |sync: &KustomizationSync| {
        let helm = sync.spec.helm.as_ref().filter(|_| sync.spec.source.is_absent());
        helm.map(|helm| (helm.chart.clone(), helm.version.clone()))
    };
    (stated(one) == stated(other) || followed(one) == followed(other))
        && chart(one) == chart(other)
        && same_repository(one, other)
}
