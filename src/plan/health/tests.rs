use serde_json::json;

use super::*;

/// The first letter of the health of `base` after each merge patch: current, dormant, in progress or failed.
#[track_caller]
fn assert_health(group: &str, kind: &str, base: Value, cases: &[(Value, char)]) {
    for (patch, expected) in cases {
        let mut object = base.clone();
        json_patch::merge(&mut object, patch);
        assert!(format!("{:?}", health(group, kind, &object)).starts_with(*expected), "{kind} with {patch}");
    }
}

fn status(fields: Value) -> Value {
    json!({"status": fields})
}

fn having(kind: &str, value: &str, reason: &str) -> Value {
    status(json!({"conditions": [{"type": kind, "status": value, "reason": reason}]}))
}

#[test]
fn any_kind_follows_its_generation_its_deletion_and_the_standard_conditions() {
    let cases = [
        (json!({}), 'C'),
        (status(json!({"observedGeneration": 1})), 'I'),
        (json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}}), 'I'),
        (having("Ready", "True", ""), 'C'),
        (having("Ready", "False", ""), 'I'),
        (having("Ready", "Unknown", ""), 'I'),
        (having("Reconciling", "True", ""), 'I'),
        (having("Stalled", "True", ""), 'F'),
        (status(json!({"conditions": "none"})), 'C'),
        (json!({"status": 7}), 'C'),
    ];
    assert_health("example.com", "Widget", json!({"metadata": {"generation": 2}}), &cases);
}

#[test]
fn a_deployment_needs_every_replica_new_and_available_and_no_old_one() {
    let conditions = json!([
        {"type": "Available", "status": "True"},
        {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
    ]);
    let base = json!({
        "spec": {"replicas": 2, "progressDeadlineSeconds": 600},
        "status": {
            "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2, "conditions": conditions,
        },
    });
    let cases = [
        (json!({}), 'C'),
        (json!({"status": null}), 'I'),
        (status(json!({"replicas": 3})), 'I'),
        (status(json!({"updatedReplicas": 1})), 'I'),
        (status(json!({"availableReplicas": 1})), 'I'),
        (having("Available", "True", ""), 'I'),
        (having("Progressing", "False", "ProgressDeadlineExceeded"), 'F'),
    ];
    assert_health("apps", "Deployment", base, &cases);
}

#[test]
fn a_stateful_set_needs_only_the_replicas_above_its_partition_updated() {
    let base = json!({
        "spec": {"replicas": 3},
        "status": {
            "replicas": 3, "readyReplicas": 3, "currentReplicas": 2, "updatedReplicas": 1,
            "currentRevision": "a", "updateRevision": "b",
        },
    });
    let strategy = |strategy: Value| json!({"spec": {"updateStrategy": strategy}});
    let cases = [
        (json!({}), 'I'),
        (strategy(json!({"rollingUpdate": {"partition": 1}})), 'I'),
        (strategy(json!({"rollingUpdate": {"partition": 2}})), 'C'),
        (strategy(json!({"type": "OnDelete"})), 'C'),
        (status(json!({"currentReplicas": 3, "currentRevision": "b"})), 'C'),
        (status(json!({"currentReplicas": 3, "currentRevision": "b", "readyReplicas": 2})), 'I'),
    ];
    assert_health("apps", "StatefulSet", base, &cases);
}

#[test]
fn daemon_sets_and_replica_sets_need_every_pod() {
    let base = status(json!({
        "observedGeneration": 1, "desiredNumberScheduled": 2, "currentNumberScheduled": 2,
        "updatedNumberScheduled": 2, "numberAvailable": 2, "numberReady": 2,
    }));
    let cases = [(json!({}), 'C'), (json!({"status": null}), 'I'), (status(json!({"updatedNumberScheduled": 1})), 'I')];
    assert_health("apps", "DaemonSet", base, &cases);
    let base = status(json!({"replicas": 1, "fullyLabeledReplicas": 1, "availableReplicas": 1, "readyReplicas": 1}));
    let cases = [(json!({}), 'C'), (status(json!({"replicas": 2})), 'I'), (having("ReplicaFailure", "True", ""), 'I')];
    assert_health("apps", "ReplicaSet", base, &cases);
}

#[test]
fn a_job_is_healthy_only_once_complete_even_while_it_is_deleted() {
    let cases = [
        (status(json!({"active": 1})), 'I'),
        (having("Suspended", "True", ""), 'I'),
        (having("Complete", "True", ""), 'C'),
        (having("Failed", "True", ""), 'F'),
    ];
    assert_health("batch", "Job", json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}}), &cases);
}

#[test]
fn a_pod_must_be_ready_or_have_succeeded() {
    let crashing = json!([{"name": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
    let cases = [
        (json!({}), 'I'),
        (having("Ready", "True", ""), 'C'),
        (status(json!({"phase": "Succeeded"})), 'C'),
        (status(json!({"phase": "Failed"})), 'F'),
        (status(json!({"initContainerStatuses": crashing})), 'F'),
    ];
    assert_health("", "Pod", status(json!({"phase": "Running"})), &cases);
}

#[test]
fn a_secret_that_an_operator_makes_is_awaited() {
    for (group, kind, sign) in
        [("bitnami.com", "SealedSecret", "Synced"), ("external-secrets.io", "ExternalSecret", "Ready")]
    {
        let cases = [(json!({}), 'I'), (having(sign, "False", ""), 'I'), (having(sign, "True", ""), 'C')];
        assert_health(group, kind, json!({}), &cases);
    }
}

#[test]
fn claims_services_and_crds_have_their_own_signs() {
    assert_health(
        "",
        "PersistentVolumeClaim",
        json!({}),
        &[(json!({}), 'I'), (status(json!({"phase": "Bound"})), 'C')],
    );
    let cases = [(json!({}), 'I'), (json!({"spec": {"clusterIP": "10.0.0.1"}}), 'C')];
    assert_health("", "Service", json!({"spec": {"type": "LoadBalancer"}}), &cases);
    let cases = [
        (having("Established", "False", "Installing"), 'I'),
        (having("Established", "True", ""), 'C'),
        (having("NamesAccepted", "False", ""), 'F'),
    ];
    assert_health("apiextensions.k8s.io", "CustomResourceDefinition", json!({}), &cases);
}

#[test]
fn what_is_meant_to_wait_is_healthy_but_not_done() {
    let suspended = json!({"spec": {"suspend": true}});
    assert_health(
        "batch",
        "Job",
        suspended.clone(),
        &[(json!({}), 'D'), (having("Complete", "True", ""), 'C'), (having("Failed", "True", ""), 'F')],
    );
    let dormant = health("batch", "Job", &suspended);
    assert!(dormant.is_current() && dormant.job_outcome().is_none());

    let conditions = json!([
        {"type": "Available", "status": "True"},
        {"type": "Progressing", "status": "Unknown", "reason": "DeploymentPaused"},
    ]);
    let paused = json!({
        "spec": {"paused": true, "progressDeadlineSeconds": 600},
        "status": {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1, "conditions": conditions},
    });
    assert_health("apps", "Deployment", paused, &[(json!({}), 'D'), (status(json!({"updatedReplicas": 0})), 'I')]);
}

#[test]
fn a_condition_about_an_older_spec_says_nothing() {
    let about = |kind: &str, generation: u32| {
        status(json!({"conditions": [{"type": kind, "status": "True", "observedGeneration": generation}]}))
    };
    let cases =
        [(about("Ready", 1), 'I'), (about("Ready", 2), 'C'), (about("Stalled", 1), 'I'), (about("Stalled", 2), 'F')];
    for (group, kind) in [("example.com", "Widget"), ("cert-manager.io", "Issuer")] {
        assert_health(group, kind, json!({"metadata": {"generation": 2}}), &cases);
    }
}

#[test]
fn no_kind_with_a_rule_is_healthy_before_its_operator_reports() {
    let new = json!({"spec": {"parentRefs": [{}], "forProvider": {}}});
    for rule in RULES {
        let kinds = if rule.kinds.is_empty() { &["Bucket"] } else { rule.kinds };
        for kind in kinds {
            assert_eq!(health(rule.group, kind, &new), Health::waiting(NOT_REPORTED), "{kind}.{}", rule.group);
        }
    }
    for (group, kind) in [("aws.upbound.io", "ProviderConfig"), ("source.toolkit.fluxcd.io", "HelmRepository")] {
        assert_eq!(health(group, kind, &json!({"spec": {"type": "oci"}})), Health::Current);
    }
}

#[test]
fn an_argo_rollout_goes_by_its_phase_and_gives_its_message() {
    let base = json!({"metadata": {"generation": 2}, "status": {"observedGeneration": "2", "stableRS": "a", "currentPodHash": "a"}});
    let cases = [
        (status(json!({"phase": "Healthy"})), 'C'),
        (status(json!({"phase": "Healthy", "observedGeneration": "1"})), 'I'),
        (status(json!({"phase": "Degraded"})), 'F'),
        (status(json!({"phase": "Paused"})), 'D'),
        (status(json!({"phase": "Paused", "currentPodHash": "b"})), 'I'),
    ];
    assert_health("argoproj.io", "Rollout", base, &cases);
    let aborted = status(json!({"phase": "Degraded", "message": "RolloutAborted"}));
    assert_eq!(health("argoproj.io", "Rollout", &aborted).message(), Some("status.phase is Degraded: RolloutAborted"));
}

#[test]
fn a_route_needs_every_parent_that_has_seen_it() {
    let parent = |accepted: &str, generation: u32| {
        let condition = |kind, status| json!({"type": kind, "status": status, "observedGeneration": generation});
        json!({"conditions": [condition("Accepted", accepted), condition("ResolvedRefs", "True")]})
    };
    let parents = |parents: &[Value]| status(json!({"parents": parents}));
    let cases = [
        (parents(&[parent("True", 2), parent("True", 2)]), 'C'),
        (parents(&[parent("True", 2), parent("False", 2)]), 'I'),
        (parents(&[parent("True", 2), parent("False", 1)]), 'C'),
        (parents(&[parent("True", 1)]), 'I'),
    ];
    let route = json!({"metadata": {"generation": 2}, "spec": {"parentRefs": [{}]}});
    assert_health("gateway.networking.k8s.io", "HTTPRoute", route, &cases);
}

#[test]
fn a_suspended_release_rests_although_nothing_looks_at_its_spec() {
    let release = json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 1}});
    let cases = [(json!({}), 'I'), (json!({"spec": {"suspend": true}}), 'D')];
    assert_health("helm.toolkit.fluxcd.io", "HelmRelease", release, &cases);
}
