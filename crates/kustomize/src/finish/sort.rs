//! The order of the output.

use compact_str::{CompactString, format_compact};
use foldhash::HashMap;

use crate::decode::{Decoded, Fields, Record};
use crate::identity::{Gvk, Id};
use crate::resource::Resource;
use yaml::Error;

const FIRST: &str = "Namespace ResourceQuota StorageClass CustomResourceDefinition ServiceAccount PodSecurityPolicy \
    Role ClusterRole RoleBinding ClusterRoleBinding ConfigMap Secret Endpoints Service LimitRange PriorityClass \
    PersistentVolume PersistentVolumeClaim Deployment StatefulSet CronJob PodDisruptionBudget";
const LAST: &str = "MutatingWebhookConfiguration ValidatingWebhookConfiguration";

static LEGACY: std::sync::LazyLock<KindOrder> = std::sync::LazyLock::new(|| {
    let names = |list: &str| list.split(' ').map(str::to_owned).collect();
    KindOrder::new(names(FIRST), names(LAST))
});

pub enum SortOptions {
    Legacy,
    Custom(KindOrder),
    /// As gathered.
    Fifo,
}

/// Negative for the kinds that come first, positive for those that come last.
pub struct KindOrder(HashMap<String, isize>);

pub type KindRank = (isize, CompactString);

impl KindOrder {
    fn new(first: Vec<String>, last: Vec<String>) -> Self {
        let start = -(first.len() as isize);
        Self(first.into_iter().zip(start..).chain(last.into_iter().zip(1..)).collect())
    }

    fn rank(&self, id: &Id) -> KindRank {
        let text = format_compact!("{}_{}_{}", or(id.group, "~G"), or(id.version, "~V"), or(id.kind, "~K"));
        (self.0.get(id.kind).copied().unwrap_or(0), text)
    }
}

fn or<'a>(text: &'a str, missing: &'a str) -> &'a str {
    if text.is_empty() { missing } else { text }
}

pub fn legacy_rank(gvk: &Gvk) -> KindRank {
    LEGACY.rank(&gvk.id())
}

impl SortOptions {
    pub fn sort(&self, resources: &mut [Resource]) {
        let order = match self {
            Self::Legacy => &LEGACY,
            Self::Custom(order) => order,
            Self::Fifo => return,
        };
        resources.sort_by_cached_key(|resource| {
            let id = resource.id();
            let (place, kind) = order.rank(&id);
            // The core group sorts last, except for Namespaces.
            let core_namespace = place != 0 && (id.kind, id.group) == ("Namespace", "");
            (place, !core_namespace, kind, format_compact!("{}|{}", or(id.namespace, "~X"), or(id.name, "~N")))
        });
    }
}

impl Record for KindOrder {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        Ok(Self::new(fields.get("orderFirst")?, fields.get("orderLast")?))
    }
}

/// `sortOptions` as it is written. Only that of the root has to make sense.
pub struct WrittenOrder {
    order: String,
    kinds: Option<KindOrder>,
    line: u32,
}

impl Record for WrittenOrder {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        Ok(Self { order: fields.get("order")?, kinds: fields.get("legacySortOptions")?, line: fields.node.line() })
    }
}

impl TryFrom<WrittenOrder> for SortOptions {
    type Error = Error;

    fn try_from(WrittenOrder { order, kinds, line }: WrittenOrder) -> Decoded<Self> {
        match (order.as_str(), kinds) {
            ("legacy", kinds) => Ok(kinds.map_or(Self::Legacy, Self::Custom)),
            ("fifo", None) => Ok(Self::Fifo),
            ("fifo", Some(_)) => Err(Error::new(line, "legacySortOptions needs `order: legacy`")),
            _ => Err(Error::new(line, "sortOptions.order must be legacy or fifo")),
        }
    }
}
