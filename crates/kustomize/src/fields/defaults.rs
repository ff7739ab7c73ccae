//! kustomize's built-in field specs.
//!
//! A row is kinds and paths, each separated by spaces. A kind is `Kind`, `Kind@group` or `Kind@group/version`, and
//! `*` is any. A path that ends in `+` is created if missing.

use super::{Config, FieldSpec, Table};
use crate::identity::Gvk;

type Rows<'a> = &'a [(&'a str, &'a str)];

const POD_TEMPLATE_LABELS: Rows = &[
    ("*", "metadata/labels+"),
    ("ReplicationController@/v1 Deployment ReplicaSet DaemonSet Job@batch", "spec/template/metadata/labels+"),
    ("StatefulSet@apps", "spec/template/metadata/labels+ spec/volumeClaimTemplates[]/metadata/labels+"),
    ("CronJob@batch", "spec/jobTemplate/metadata/labels+ spec/jobTemplate/spec/template/metadata/labels+"),
];

const SELECTORS: Rows = &[
    ("Service@/v1 ReplicationController@/v1", "spec/selector+"),
    ("Deployment ReplicaSet DaemonSet StatefulSet@apps", "spec/selector/matchLabels+"),
    ("Job@batch PodDisruptionBudget@policy", "spec/selector/matchLabels"),
    ("CronJob@batch", "spec/jobTemplate/spec/selector/matchLabels"),
    ("NetworkPolicy@networking.k8s.io", "spec/podSelector/matchLabels spec/ingress/from/podSelector/matchLabels"),
    ("NetworkPolicy@networking.k8s.io", "spec/egress/to/podSelector/matchLabels"),
];

/// Where a pod spec has a `labelSelector`.
const POD_SELECTORS: [&str; 5] = [
    "topologySpreadConstraints",
    "affinity/podAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm",
    "affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution",
    "affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm",
    "affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution",
];

const ANNOTATIONS: Rows = &[
    ("*", "metadata/annotations+"),
    ("ReplicationController@/v1 Job@batch", "spec/template/metadata/annotations+"),
    ("Deployment ReplicaSet DaemonSet StatefulSet", "spec/template/metadata/annotations+"),
    ("CronJob@batch", "spec/jobTemplate/metadata/annotations+ spec/jobTemplate/spec/template/metadata/annotations+"),
];

const NAMESPACE: Rows = &[
    ("Namespace", "metadata/name+"),
    ("APIService@apiregistration.k8s.io", "spec/service/namespace+"),
    ("CustomResourceDefinition@apiextensions.k8s.io", "spec/conversion/webhook/clientConfig/service/namespace"),
];

const IMAGES: Rows = &[
    ("*", "spec/containers[]/image+ spec/initContainers[]/image+ spec/volumes[]/image/reference+"),
    ("*", "spec/template/spec/containers[]/image+ spec/template/spec/initContainers[]/image+"),
    ("*", "spec/template/spec/volumes[]/image/reference+"),
];

const VARS: Rows = &[
    ("*", "metadata/labels metadata/annotations"),
    ("CronJob", "spec/jobTemplate/spec/template/volumes/nfs/server"),
    ("StatefulSet", "spec/volumeClaimTemplates/spec/nfs/server"),
    ("Deployment", "spec/template/metadata/annotations"),
    ("Ingress", "spec/rules/host spec/tls/hosts spec/tls/secretName"),
    ("Service", "spec/ports/port spec/ports/targetPort"),
    ("PersistentVolume", "spec/nfs/server"),
];

const POD_VARS: Rows = &[
    (
        "Pod Deployment ReplicaSet DaemonSet StatefulSet Job CronJob",
        "C/args C/command C/env/value C/volumeMounts/mountPath",
    ),
    ("Pod Deployment ReplicaSet DaemonSet Job", "volumes/nfs/server"),
];

const MOUNTS_DATA: &str = "Pod@/v1 PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob";
const RUNS_PODS: &str = "Pod Deployment ReplicationController DaemonSet StatefulSet Job CronJob";
const BINDINGS: &str = "RoleBinding@rbac.authorization.k8s.io ClusterRoleBinding@rbac.authorization.k8s.io";

/// The kinds referred to, the fields of pod specs that do so, and other fields.
const REFERENCES: &[(&str, Rows, Rows)] = &[
    (
        "ConfigMap@/v1",
        &[
            (MOUNTS_DATA, "volumes/configMap/name volumes/projected/sources/configMap/name"),
            (MOUNTS_DATA, "C/env/valueFrom/configMapKeyRef/name C/envFrom/configMapRef/name"),
        ],
        &[
            ("Node", "spec/configSource/configMap"),
            ("Role ClusterRole", "rules/resourceNames"),
            ("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/fastcgi-params-configmap"),
        ],
    ),
    (
        "Secret@/v1",
        &[
            (MOUNTS_DATA, "volumes/secret/secretName volumes/projected/sources/secret/name imagePullSecrets/name"),
            (MOUNTS_DATA, "C/env/valueFrom/secretKeyRef/name C/envFrom/secretRef/name"),
        ],
        &[
            ("Ingress", r"spec/tls/secretName metadata/annotations/ingress.kubernetes.io\/auth-secret"),
            ("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/auth-secret"),
            ("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/auth-tls-secret"),
            // kustomize lists this one twice, so a name is followed through two renames.
            ("Ingress", "spec/tls/secretName"),
            ("ServiceAccount", "imagePullSecrets/name"),
            ("StorageClass", "parameters/secretName parameters/adminSecretName"),
            ("StorageClass", "parameters/userSecretName parameters/secretRef"),
            ("Role ClusterRole", "rules/resourceNames"),
            ("Service@serving.knative.dev/v1", "spec/template/spec/containers/env/valueFrom/secretKeyRef/name"),
            ("PersistentVolume", "spec/azureFile/secretName"),
        ],
    ),
    (
        "Service@/v1",
        &[],
        &[
            ("StatefulSet@apps", "spec/serviceName"),
            ("Ingress", "spec/backend/serviceName spec/defaultBackend/service/name"),
            ("Ingress", "spec/rules/http/paths/backend/serviceName spec/rules/http/paths/backend/service/name"),
            ("APIService@apiregistration.k8s.io", "spec/service/name"),
            ("ValidatingWebhookConfiguration@admissionregistration.k8s.io", "webhooks/clientConfig/service"),
            ("MutatingWebhookConfiguration@admissionregistration.k8s.io", "webhooks/clientConfig/service"),
        ],
    ),
    ("ServiceAccount@/v1", &[(RUNS_PODS, "serviceAccountName")], &[(BINDINGS, "subjects")]),
    ("Role@rbac.authorization.k8s.io", &[], &[("RoleBinding@rbac.authorization.k8s.io", "roleRef/name")]),
    ("ClusterRole@rbac.authorization.k8s.io", &[], &[(BINDINGS, "roleRef/name")]),
    ("PersistentVolumeClaim@/v1", &[(RUNS_PODS, "volumes/persistentVolumeClaim/claimName")], &[]),
    (
        "PersistentVolume@/v1",
        &[],
        &[("PersistentVolumeClaim", "spec/volumeName"), ("ClusterRole", "rules/resourceNames")],
    ),
    (
        "StorageClass@storage.k8s.io/v1",
        &[],
        &[
            ("PersistentVolume PersistentVolumeClaim", "spec/storageClassName"),
            ("StatefulSet", "spec/volumeClaimTemplates/spec/storageClassName"),
        ],
    ),
    ("PriorityClass@scheduling.k8s.io/v1", &[(RUNS_PODS, "priorityClassName")], &[]),
    (
        "Deployment ReplicationController ReplicaSet StatefulSet",
        &[],
        &[("HorizontalPodAutoscaler", "spec/scaleTargetRef/name")],
    ),
    (
        "ValidatingAdmissionPolicy@admissionregistration.k8s.io",
        &[],
        &[("ValidatingAdmissionPolicyBinding@admissionregistration.k8s.io", "spec/policyName")],
    ),
];

fn kinds(kinds: &str) -> impl Iterator<Item = Gvk> {
    kinds.split(' ').map(|text| {
        let (kind, api) = text.split_once('@').unwrap_or((text, ""));
        let (group, version) = api.split_once('/').unwrap_or((api, ""));
        Gvk { group: group.into(), version: version.into(), kind: kind.trim_matches('*').into() }
    })
}

fn specs(rows: Rows) -> Vec<FieldSpec> {
    let mut specs = Vec::new();
    for (of, paths) in rows {
        for path in paths.split(' ') {
            let spec = FieldSpec::new(Gvk::default(), path.trim_end_matches('+'), path.ends_with('+'));
            specs.extend(kinds(of).map(|gvk| FieldSpec { gvk, ..spec.clone() }));
        }
    }
    specs
}

/// Rows whose paths start at a pod spec. `C/` stands for each of `containers/` and `initContainers/`.
fn pod_specs(rows: Rows) -> Vec<FieldSpec> {
    let mut specs = Vec::new();
    for (gvk, paths) in rows.iter().flat_map(|(of, paths)| kinds(of).map(move |gvk| (gvk, paths))) {
        let pod = match gvk.kind.as_str() {
            "Pod" => "spec/",
            "PodTemplate" => "template/spec/",
            "CronJob" => "spec/jobTemplate/spec/template/spec/",
            _ => "spec/template/spec/",
        };
        for path in paths.split(' ') {
            let (lists, path): (&[&str], _) =
                path.strip_prefix("C/").map_or((&[""], path), |path| (&["containers/", "initContainers/"], path));
            specs.extend(lists.iter().map(|list| FieldSpec::new(gvk.clone(), &[pod, list, path].concat(), false)));
        }
    }
    specs
}

pub fn config() -> Config {
    let pod_selectors = POD_SELECTORS.map(|path| format!("{path}/labelSelector/matchLabels")).join(" ");
    let pod_selectors = pod_specs(&[("Deployment@apps StatefulSet@apps", &pod_selectors)]);
    let tables = [
        (Table::NamePrefix, specs(&[("*", "metadata/name")])),
        (Table::NameSuffix, specs(&[("*", "metadata/name")])),
        (Table::Namespace, specs(NAMESPACE)),
        (Table::CommonLabels, [specs(POD_TEMPLATE_LABELS), specs(SELECTORS), pod_selectors].concat()),
        (Table::TemplateLabels, specs(POD_TEMPLATE_LABELS)),
        (Table::CommonAnnotations, specs(ANNOTATIONS)),
        (Table::VarReference, [specs(VARS), pod_specs(POD_VARS)].concat()),
        (Table::Images, specs(IMAGES)),
        (Table::Replicas, specs(&[("Deployment ReplicationController ReplicaSet StatefulSet", "spec/replicas+")])),
    ];
    let references = REFERENCES.iter().flat_map(|(targets, in_pods, elsewhere)| {
        kinds(targets).map(|target| (target, pod_specs(in_pods).into_iter().chain(specs(elsewhere)).collect()))
    });
    Config::new(tables, references.collect())
}
