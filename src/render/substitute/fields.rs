//! What a field takes, as far as its name tells. The names are those of the built-in kinds of Kubernetes 1.37.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// Any text: data, an annotation, a label, an argument or the value of an environment variable.
    Text,
    /// A string with a meaning, such as a name or an image. It may be left out, and no line break ends it.
    Word,
    /// A number, a boolean, a list or a map, or one of those or a string.
    Other,
    Unknown,
}

/// One step on the way to a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step<'a> {
    Key(&'a str),
    Item,
}

const GROUPS: &str = "apps autoscaling batch policy admissionregistration.k8s.io apiregistration.k8s.io \
    coordination.k8s.io discovery.k8s.io flowcontrol.apiserver.k8s.io networking.k8s.io node.k8s.io \
    rbac.authorization.k8s.io scheduling.k8s.io storage.k8s.io";

/// Names that stand for a string wherever a built-in kind has them.
const STRINGS: &str = "action address addressType apiGroup apiVersion appProtocol attacher audience binaryVersion caBundle cachingMode \
    certificateChainPath cidr claimName clientCIDR clusterIP completionMode concurrencyPolicy conditionType \
    container containerID containerName continue credentialBundlePath datasetName datasetUUID description devicePath \
    directory diskName diskURI dnsPolicy driver driverName effect emulationVersion endpointsNamespace expression \
    externalID externalName externalTrafficPolicy failurePolicy fieldPath fieldsType fsGroupChangePolicy \
    fsGroupPolicy fsType gateway generateName gmsaCredentialSpec gmsaCredentialSpecName groupVersion handler health \
    holderIdentity host hostIP hostname hostnameOverride image imagePullPolicy ingressClassName initiatorName \
    internalTrafficPolicy ip ipFamilyPolicy ipMode iqn iscsiInterface key keyPath keyType keyring kind \
    kubeletConfigKey leaseName level loadBalancerClass loadBalancerIP localhostProfile managedBy manager matchPolicy \
    medium message messageExpression mountPath mountPropagation name namespace nodeAffinityPolicy nodeID nodeName \
    nodeTaintsPolicy operation operator parameterNotFoundAction parentCompositePodGroupName patchType path pathType \
    pdID pdName persistentVolumeName persistentVolumeReclaimPolicy podCIDR podGroupName podManagementPolicy \
    podReplacementPolicy policyName pool preemptionPolicy preferredHolder prefix priorityClassName procMount \
    protectionDomain protocol providerID provisioner pullPolicy reason reclaimPolicy recursiveReadOnly reference \
    registry reinvocationPolicy repository request requestName resourceClaimName resourceClaimTemplateName \
    resourceID resourceName restartPolicy role runAsUserName runtimeClassName schedule schedulerName scheme scope \
    scopeName seLinuxChangePolicy secretFile secretName secretNamespace selectPolicy selfLink server serverAddress \
    serviceAccount serviceAccountName serviceName sessionAffinity shareName sideEffects signerName stopSignal storageClassName \
    storageMode storagePolicyID storagePolicyName storagePool subPath subPathExpr subdomain subresource \
    succeededIndexes supplementalGroupsPolicy system targetContainerName targetPortal templateName tenant \
    terminationMessagePath terminationMessagePolicy timeZone topologyKey trafficDistribution type \
    unhealthyPodEvictionPolicy url valueExpression version volume volumeAttributesClassName volumeBindingMode \
    volumeHandle volumeID volumeMode volumeName volumeNamespace volumePath warning whenDeleted whenScaled \
    whenUnsatisfiable workingDir workloadName zone";

/// Names of lists of strings.
const STRING_LISTS: &str = "accessModes add addresses admissionReviewVersions apiGroups apiVersions args bindMountOptions cidrs clusterIPs \
    command disableResizePreemption drop except externalIPs failed finalizers hostnames hosts ipFamilies \
    loadBalancerSourceRanges matchLabelKeys mismatchLabelKeys monitors mountOptions names nameservers namespaces \
    nonResourceURLs operations podCIDRs policyTypes portals resourceNames resources scopes searches succeeded \
    targetWWNs topologyKeys validationActions values verbs volumeLifecycleModes wwids";

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

pub fn is_built_in(api_version: &str) -> bool {
    api_version.split_once('/').is_none_or(|(group, _)| lists(GROUPS, group))
}

pub fn takes(path: &[Step], built_in: bool) -> Takes {
    use Step::{Item, Key};
    match path {
        // Custom kinds embed these parts of the built-in ones, and keep their names.
        [.., Key("nodeSelector"), Key("nodeSelectorTerms" | "matchLabels" | "matchExpressions")] => Takes::Other,
        [.., Key("annotations" | "labels" | "matchLabels" | "nodeSelector"), Key(_)] => Takes::Text,
        [.., Key("env"), Item, Key("value")] | [.., Key("args" | "command"), Item] => Takes::Text,
        [.., Key("matchExpressions" | "matchFields"), Item, Key("values"), Item] => Takes::Text,
        [Key("apiVersion" | "kind")] | [.., Key("metadata"), Key("name" | "namespace")] => Takes::Word,
        [.., Key("replicas" | "minReplicas" | "maxReplicas")] => Takes::Other,
        _ if !built_in => Takes::Unknown,
        [Key("data" | "stringData" | "binaryData" | "parameters"), Key(_)] => Takes::Text,
        [.., Key("volumeAttributes"), Key(_)] | [.., Key("flexVolume"), Key("options"), Key(_)] => Takes::Text,
        [Key("spec"), Key("selector"), Key(key)] if !matches!(*key, "matchLabels" | "matchExpressions") => Takes::Text,
        [.., Key("httpHeaders" | "options" | "sysctls" | "taints" | "tolerations"), Item, Key("value")] => Takes::Text,
        [.., Key("onExitCodes" | "exitCodes"), Key("values"), Item] => Takes::Other,
        [.., Key(name)] if lists(STRINGS, name) => Takes::Word,
        [.., Key(name), Item] if lists(STRING_LISTS, name) => Takes::Word,
        // Each of these is a string in one place and something else in another.
        [.., Key("controller" | "group" | "resource" | "revision" | "uid" | "user")] => Takes::Unknown,
        _ => Takes::Other,
    }
}
