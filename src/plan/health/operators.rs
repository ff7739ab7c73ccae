//! The built-in rules for the kinds of widely used operators, after each one's API. `docs/rollouts.md` lists them.
//!
//! A kind belongs here only if its operator reports on every object of it, since an object waits for that report.

use super::rule::Rule;
use super::rule::Sign::{self, All, False, FalseInAny, Field, Not, Reason, Same, Set, True, TrueInEach};

const PHASE: &str = "/status/phase";
const READY: &[Sign] = &[True("Ready")];
const SUSPENDED: &[Sign] = &[Set("/spec/suspend")];
const PAUSED: &[Sign] = &[Set("/spec/paused")];
const GATEWAY_API: &str = "gateway.networking.k8s.io";

/// The first rule that is for an object decides.
pub(super) const RULES: &[Rule] = &[
    // Kubernetes, its extensions, and kusync
    rule("apiregistration.k8s.io", &["APIService"], &[True("Available")]),
    rule("snapshot.storage.k8s.io", &["VolumeSnapshot"], &[Set("/status/readyToUse")]),
    rule("kusync.dev", &["KustomizationSync"], READY).dormant(SUSPENDED),
    rule(GATEWAY_API, &["GatewayClass"], &[True("Accepted")]),
    rule(
        GATEWAY_API,
        &["Gateway"],
        &[
            Not(&False("Accepted")),
            True("Programmed"),
            Not(&FalseInAny("/status/listeners", "Accepted")),
            Not(&FalseInAny("/status/listeners", "ResolvedRefs")),
        ],
    ),
    rule(
        GATEWAY_API,
        &["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"],
        &[TrueInEach("/status/parents", "Accepted"), Not(&FalseInAny("/status/parents", "ResolvedRefs"))],
    )
    .covering(&[Set("/spec/parentRefs")]),
    rule(
        "cluster.x-k8s.io",
        &["Cluster"],
        &[Field(PHASE, &["Provisioned"]), Not(&False("Ready")), Not(&False("Available"))],
    )
    .failed(&[Field(PHASE, &["Failed"])])
    .dormant(PAUSED),
    rule("cluster.x-k8s.io", &["MachineDeployment"], &[Field(PHASE, &["Running"])])
        .failed(&[Field(PHASE, &["Failed"])])
        .dormant(PAUSED),
    // Certificates and secrets
    rule("cert-manager.io", &["Certificate"], READY)
        .failed(&[All(&[Reason("Issuing", "Failed"), Not(&True("Ready"))])]),
    rule("cert-manager.io", &["Issuer", "ClusterIssuer"], READY),
    rule("trust.cert-manager.io", &["Bundle"], &[True("Synced")]),
    rule("bitnami.com", &["SealedSecret"], &[True("Synced")]),
    rule("external-secrets.io", &["ExternalSecret", "PushSecret", "SecretStore", "ClusterSecretStore"], READY),
    // Delivery
    rule("argoproj.io", &["Rollout"], &[Field(PHASE, &["Healthy"])])
        .failed(&[Field(PHASE, &["Degraded"])])
        // As with a Deployment, a pause halfway is no end of the rollout.
        .dormant(&[All(&[Field(PHASE, &["Paused"]), Same("/status/currentPodHash", "/status/stableRS")])]),
    rule("flagger.app", &["Canary"], &[Field(PHASE, &["Initialized", "Succeeded"])])
        .failed(&[Field(PHASE, &["Failed"])])
        .dormant(SUSPENDED),
    rule("kustomize.toolkit.fluxcd.io", &["Kustomization"], READY).dormant(SUSPENDED),
    rule("helm.toolkit.fluxcd.io", &["HelmRelease"], READY).dormant(SUSPENDED),
    rule(
        "source.toolkit.fluxcd.io",
        &["GitRepository", "OCIRepository", "Bucket", "HelmChart", "HelmRepository"],
        READY,
    )
    .covering(&[Not(&Field("/spec/type", &["oci"]))])
    .dormant(SUSPENDED),
    rule("image.toolkit.fluxcd.io", &["ImageRepository", "ImagePolicy", "ImageUpdateAutomation"], READY)
        .dormant(SUSPENDED),
    rule("operators.coreos.com", &["Subscription"], &[Field("/status/state", &["AtLatestKnown"])])
        .failed(&[True("InstallPlanFailed"), True("ResolutionFailed")])
        .dormant(&[All(&[Reason("InstallPlanPending", "RequiresApproval"), Set("/status/installedCSV")])]),
    rule("operators.coreos.com", &["ClusterServiceVersion"], &[Field(PHASE, &["Succeeded"])])
        .failed(&[Field(PHASE, &["Failed"])]),
    rule("operators.coreos.com", &["CatalogSource"], &[Field("/status/connectionState/lastObservedState", &["READY"])]),
    // Cloud resources
    rule("pkg.crossplane.io", &["Provider", "Configuration", "Function"], &[True("Installed"), True("Healthy")]),
    rule("apiextensions.crossplane.io", &["CompositeResourceDefinition"], &[True("Established")]),
    managed_resources(".crossplane.io"),
    managed_resources(".upbound.io"),
    rule(".services.k8s.aws", &[], &[True("ACK.ResourceSynced")]).failed(&[True("ACK.Terminal")]),
    // Scaling, serving and policy
    rule("keda.sh", &["ScaledObject", "ScaledJob"], &[True("Ready"), Not(&True("Fallback"))])
        .dormant(&[True("Paused")]),
    rule("karpenter.sh", &["NodePool"], READY),
    rule("karpenter.k8s.aws", &["EC2NodeClass"], READY),
    rule("serving.knative.dev", &["Service", "Configuration", "Route", "DomainMapping"], READY),
    rule("serving.kserve.io", &["InferenceService"], READY).dormant(&[True("Stopped")]),
    rule("kyverno.io", &["ClusterPolicy", "Policy"], READY),
    rule("projectcontour.io", &["HTTPProxy"], &[True("Valid")])
        .dormant(&[Field("/status/currentStatus", &["orphaned"])]),
    rule("k8s.keycloak.org", &["Keycloak"], READY).failed(&[True("HasErrors")]),
    // Monitoring
    rule(
        "monitoring.coreos.com",
        &["Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"],
        &[Not(&False("Reconciled")), True("Available")],
    )
    .dormant(PAUSED),
    // Data
    rule("postgresql.cnpg.io", &["Cluster"], &[Field(PHASE, &["Cluster in healthy state"]), Not(&False("Ready"))])
        .failed(&[Field(
            PHASE,
            &[
                "Cluster is unrecoverable and needs manual intervention",
                "Cluster is in an unrecoverable state, needs manual intervention",
                "Cluster has incomplete or invalid image catalog",
            ],
        )])
        .dormant(&[True("cnpg.io/hibernation")]),
    rule("acid.zalan.do", &["postgresql"], &[Field("/status/PostgresClusterStatus", &["Running"])])
        .failed(&[Field("/status/PostgresClusterStatus", &["CreateFailed", "UpdateFailed", "SyncFailed", "Invalid"])]),
    rule("k8s.mariadb.com", &["MariaDB", "Database", "User", "Grant"], READY).dormant(SUSPENDED),
    percona("pxc.percona.com", &["PerconaXtraDBCluster"]),
    percona("psmdb.percona.com", &["PerconaServerMongoDB"]),
    rule(
        "kafka.strimzi.io",
        &["Kafka", "KafkaConnect", "KafkaConnector", "KafkaBridge", "KafkaMirrorMaker2", "KafkaTopic", "KafkaUser"],
        READY,
    )
    .dormant(&[True("ReconciliationPaused")]),
    rule("rabbitmq.com", &["RabbitmqCluster"], &[True("AllReplicasReady"), Not(&False("ReconcileSuccess"))]),
    // An index without a replica keeps a single node yellow for good.
    rule(
        "elasticsearch.k8s.elastic.co",
        &["Elasticsearch"],
        &[Field(PHASE, &["Ready"]), Field("/status/health", &["green", "yellow"])],
    )
    .failed(&[Field(PHASE, &["Invalid"])]),
    rule("ceph.rook.io", &["CephCluster"], &[Field(PHASE, &["Ready", "Connected"])])
        .failed(&[Field(PHASE, &["Failure"]), Field("/status/ceph/health", &["HEALTH_ERR"])]),
];

/// Crossplane's providers have a group for each service.
const fn managed_resources(groups: &'static str) -> Rule {
    rule(groups, &[], &[Not(&False("Synced")), True("Ready")])
        .covering(&[Set("/spec/forProvider")])
        .dormant(&[Reason("Synced", "ReconcilePaused")])
}

const fn percona(group: &'static str, kinds: &'static [&'static str]) -> Rule {
    rule(group, kinds, &[Field("/status/state", &["ready"])])
        .failed(&[Field("/status/state", &["error"])])
        .dormant(&[Field("/status/state", &["paused"])])
}

const fn rule(group: &'static str, kinds: &'static [&'static str], healthy: &'static [Sign]) -> Rule {
    Rule { group, kinds, covers: &[], dormant: &[], failed: &[], healthy }
}

impl Rule {
    const fn covering(self, covers: &'static [Sign]) -> Self {
        Self { covers, ..self }
    }

    const fn dormant(self, dormant: &'static [Sign]) -> Self {
        Self { dormant, ..self }
    }

    const fn failed(self, failed: &'static [Sign]) -> Self {
        Self { failed, ..self }
    }
}
