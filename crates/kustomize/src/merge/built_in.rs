//! The lists that merge by key in Kubernetes 1.21, which is the schema that kustomize carries.

/// The fields of a type that lead to a merged list. For such a list, they are those of its items.
#[derive(Clone, Copy)]
pub struct Shape {
    pub fields: &'static [Field],
    /// Some for a merged list; empty if the items are their own keys.
    pub keys: Option<&'static [&'static str]>,
}

type Field = (&'static str, Shape);

impl Shape {
    pub fn field(self, name: &str) -> Option<Self> {
        self.fields.iter().find(|field| field.0 == name).map(|field| field.1)
    }
}

const fn map(fields: &'static [Field]) -> Shape {
    Shape { fields, keys: None }
}

const fn list(keys: &'static [&'static str], fields: &'static [Field]) -> Shape {
    Shape { fields, keys: Some(keys) }
}

const BY_NAME: Shape = list(&["name"], &[]);
const BY_TYPE: Shape = list(&["type"], &[]);
const METADATA: Field = ("metadata", map(&[("finalizers", list(&[], &[])), ("ownerReferences", list(&["uid"], &[]))]));
const CONDITIONS: Field = ("conditions", BY_TYPE);
const STATUS: Field = ("status", map(&[CONDITIONS]));
const ENV: Field = ("env", BY_NAME);
const MOUNTS: Field = ("volumeMounts", list(&["mountPath"], &[]));
const DEVICES: Field = ("volumeDevices", list(&["devicePath"], &[]));
const CONTAINER: &[Field] = &[ENV, MOUNTS, DEVICES, ("ports", list(&["containerPort", "protocol"], &[]))];
const EPHEMERAL_CONTAINER: &[Field] = &[ENV, MOUNTS, DEVICES];
const EPHEMERAL_VOLUME: &[Field] = &[("volumeClaimTemplate", map(PLAIN))];
const VOLUME: &[Field] = &[("ephemeral", map(EPHEMERAL_VOLUME))];
const POD_SPEC: &[Field] = &[
    ("containers", list(&["name"], CONTAINER)),
    ("initContainers", list(&["name"], CONTAINER)),
    ("ephemeralContainers", list(&["name"], EPHEMERAL_CONTAINER)),
    ("volumes", list(&["name"], VOLUME)),
    ("imagePullSecrets", BY_NAME),
    ("hostAliases", list(&["ip"], &[])),
    ("topologySpreadConstraints", list(&["topologyKey", "whenUnsatisfiable"], &[])),
];
const POD_TEMPLATE: &[Field] = &[METADATA, ("spec", map(POD_SPEC))];
const TEMPLATE: Field = ("template", map(POD_TEMPLATE));
const WORKLOAD: &[Field] = &[METADATA, ("spec", map(&[TEMPLATE])), STATUS];
const POD: &[Field] =
    &[METADATA, ("spec", map(POD_SPEC)), ("status", map(&[CONDITIONS, ("podIPs", list(&["ip"], &[]))]))];
const NODE: &[Field] =
    &[METADATA, ("spec", map(&[("podCIDRs", list(&[], &[]))])), ("status", map(&[CONDITIONS, ("addresses", BY_TYPE)]))];
const SERVICE: &[Field] = &[METADATA, ("spec", map(&[("ports", list(&["port", "protocol"], &[]))])), STATUS];
const PLAIN: &[Field] = &[METADATA];

const V1: &[&str] = &["v1"];
const BETA: &[&str] = &["v1beta1"];
const BOTH: &[&str] = &["v1", "v1beta1"];

type Names = &'static [&'static str];

/// Group, versions, kinds and their fields.
const KINDS: &[(&str, Names, Names, &[Field])] = &[
    ("apps", V1, &["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"], WORKLOAD),
    ("apps", V1, &["ControllerRevision"], PLAIN),
    ("", V1, &["ConfigMap", "Secret", "Endpoints", "PersistentVolume", "LimitRange", "ResourceQuota"], PLAIN),
    ("", V1, &["Event", "Binding"], PLAIN),
    ("", V1, &["Service"], SERVICE),
    ("", V1, &["ServiceAccount"], &[METADATA, ("secrets", BY_NAME)]),
    ("", V1, &["Namespace", "PersistentVolumeClaim"], &[METADATA, STATUS]),
    ("", V1, &["Pod"], POD),
    ("", V1, &["PodTemplate"], &[METADATA, TEMPLATE]),
    ("", V1, &["ReplicationController"], WORKLOAD),
    ("", V1, &["Node"], NODE),
    ("", V1, &["ComponentStatus"], &[METADATA, CONDITIONS]),
    ("batch", V1, &["Job"], WORKLOAD),
    ("batch", BOTH, &["CronJob"], &[METADATA, ("spec", map(&[("jobTemplate", map(WORKLOAD))]))]),
    ("admissionregistration.k8s.io", BOTH, &["MutatingWebhookConfiguration"], &[METADATA, ("webhooks", BY_NAME)]),
    ("admissionregistration.k8s.io", BOTH, &["ValidatingWebhookConfiguration"], &[METADATA, ("webhooks", BY_NAME)]),
    ("apiextensions.k8s.io", BOTH, &["CustomResourceDefinition"], PLAIN),
    ("apiregistration.k8s.io", BOTH, &["APIService"], &[METADATA, STATUS]),
    ("authentication.k8s.io", BOTH, &["TokenReview"], PLAIN),
    ("authentication.k8s.io", V1, &["TokenRequest"], PLAIN),
    ("authorization.k8s.io", BOTH, &["SubjectAccessReview", "LocalSubjectAccessReview"], PLAIN),
    ("authorization.k8s.io", BOTH, &["SelfSubjectAccessReview", "SelfSubjectRulesReview"], PLAIN),
    ("autoscaling", &["v1", "v2beta1", "v2beta2"], &["HorizontalPodAutoscaler"], PLAIN),
    ("autoscaling", V1, &["Scale"], PLAIN),
    ("certificates.k8s.io", BOTH, &["CertificateSigningRequest"], PLAIN),
    ("coordination.k8s.io", BOTH, &["Lease"], PLAIN),
    ("discovery.k8s.io", BOTH, &["EndpointSlice"], PLAIN),
    ("events.k8s.io", BOTH, &["Event"], PLAIN),
    ("extensions", BETA, &["Ingress"], PLAIN),
    ("flowcontrol.apiserver.k8s.io", BETA, &["FlowSchema", "PriorityLevelConfiguration"], PLAIN),
    ("networking.k8s.io", BOTH, &["Ingress", "IngressClass"], PLAIN),
    ("networking.k8s.io", V1, &["NetworkPolicy"], PLAIN),
    ("node.k8s.io", BOTH, &["RuntimeClass"], PLAIN),
    ("policy", BOTH, &["PodDisruptionBudget"], &[METADATA, STATUS]),
    ("policy", BETA, &["PodSecurityPolicy", "Eviction"], PLAIN),
    ("rbac.authorization.k8s.io", BOTH, &["Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"], PLAIN),
    ("scheduling.k8s.io", BOTH, &["PriorityClass"], PLAIN),
    ("storage.k8s.io", BOTH, &["StorageClass", "CSIDriver", "VolumeAttachment"], PLAIN),
    ("storage.k8s.io", BOTH, &["CSINode"], &[METADATA, ("spec", map(&[("drivers", BY_NAME)]))]),
    ("storage.k8s.io", BETA, &["CSIStorageCapacity"], PLAIN),
];

pub fn of_kind(group: &str, version: &str, kind: &str) -> Option<Shape> {
    let row = KINDS.iter().find(|row| row.0 == group && row.1.contains(&version) && row.2.contains(&kind));
    row.map(|row| map(row.3))
}

/// A type that another schema refers to, by a name such as `io.k8s.api.apps.v1.DeploymentSpec`.
pub fn of_definition(name: &str) -> Option<Shape> {
    let mut parts = name.strip_prefix("io.k8s.")?.rsplit('.');
    let (name, version, package) = (parts.next()?, parts.next()?, parts.next()?);
    let of_kind = |kind: &str| {
        let in_package = |group: &str| group.split('.').next() == Some(if package == "core" { "" } else { package });
        let row = KINDS.iter().find(|row| in_package(row.0) && row.1.contains(&version) && row.2.contains(&kind));
        row.map(|row| map(row.3))
    };
    let part = |ending, field| of_kind(name.strip_suffix(ending)?)?.field(field);
    match (package, name) {
        ("meta", "ObjectMeta") => Some(METADATA.1),
        ("core", "Container") => Some(map(CONTAINER)),
        ("core", "EphemeralContainer") => Some(map(EPHEMERAL_CONTAINER)),
        ("core", "Volume") => Some(map(VOLUME)),
        ("core", "EphemeralVolumeSource") => Some(map(EPHEMERAL_VOLUME)),
        ("core", "PersistentVolumeClaimTemplate") => Some(map(PLAIN)),
        ("core", "PodTemplateSpec") => Some(map(POD_TEMPLATE)),
        ("batch", "JobTemplateSpec") => Some(map(WORKLOAD)),
        _ => of_kind(name).or_else(|| part("Spec", "spec")).or_else(|| part("Status", "status")),
    }
}
