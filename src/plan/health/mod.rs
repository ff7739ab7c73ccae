//! Whether an object has rolled out. The rules are those of kstatus, except that a Job must be complete and a failed
//! Pod is not healthy.
//!
//! Messages leave out the live counts: a new message is a status write, and counts can change many times a second.

mod cel;

use serde_json::Value;

pub use self::cel::HealthChecks;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Current,
    InProgress(Box<str>),
    Failed(Box<str>),
}

impl Health {
    pub fn is_current(&self) -> bool {
        *self == Self::Current
    }

    /// What the object is waiting for, or why it failed.
    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Current => None,
            Self::InProgress(message) | Self::Failed(message) => Some(message),
        }
    }

    pub fn waiting(message: impl Into<Box<str>>) -> Self {
        Self::InProgress(message.into())
    }
}

/// The health of a whole object of this group and kind.
pub fn health(group: &str, kind: &str, object: &Value) -> Health {
    // How a Job ended matters even while its TTL deletes it.
    if (group, kind) == ("batch", "Job") {
        return job(object);
    }
    if let Some(health) = unsettled(object) {
        return health;
    }
    if let Some(reconciling) = condition(object, "Reconciling", "True") {
        return Health::InProgress(explain(reconciling));
    }
    if let Some(stalled) = condition(object, "Stalled", "True") {
        return Health::Failed(explain(stalled));
    }
    match (group, kind) {
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") => replica_set(object),
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => {
            first_unmet(&[(object["status"]["phase"] == "Bound", "not bound to a volume")])
        }
        ("", "Service") => {
            let pending = object["spec"]["type"] == "LoadBalancer" && object["spec"]["clusterIP"].is_null();
            first_unmet(&[(!pending, "has no cluster IP")])
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(object),
        ("bitnami.com", "SealedSecret") => by_report(object, "Synced"),
        ("external-secrets.io", "ExternalSecret") => by_report(object, "Ready"),
        _ => by_condition(object, "Ready"),
    }
}

/// What holds for every kind: a status says nothing while the object is being deleted or it describes an older spec.
fn unsettled(object: &Value) -> Option<Health> {
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Some(Health::waiting("being deleted"));
    }
    let (generation, observed) =
        (object["metadata"]["generation"].as_i64()?, object["status"]["observedGeneration"].as_i64()?);
    (generation != observed).then(|| Health::waiting("its controller has not seen the latest spec"))
}

fn deployment(object: &Value) -> Health {
    let stalled =
        condition(object, "Progressing", "False").filter(|found| found["reason"] == "ProgressDeadlineExceeded");
    if let Some(stalled) = stalled {
        return Health::Failed(explain(stalled));
    }
    if let Some(failure) = condition(object, "ReplicaFailure", "True") {
        return Health::InProgress(explain(failure));
    }
    let wanted = replicas(object);
    let has_deadline = object["spec"]["progressDeadlineSeconds"].as_i64().is_some_and(|limit| limit < i32::MAX.into());
    let progressed =
        condition(object, "Progressing", "True").is_some_and(|found| found["reason"] == "NewReplicaSetAvailable");
    let rolled_out = count(object, "replicas") == wanted
        && ["updatedReplicas", "readyReplicas", "availableReplicas"].iter().all(|field| count(object, field) >= wanted)
        && condition(object, "Available", "True").is_some()
        && (progressed || !has_deadline);
    replicas_ready(rolled_out, wanted)
}

fn stateful_set(object: &Value) -> Health {
    let strategy = &object["spec"]["updateStrategy"];
    if strategy["type"] == "OnDelete" {
        return Health::Current;
    }
    let wanted = replicas(object);
    let updated = match strategy["rollingUpdate"]["partition"].as_i64() {
        Some(partition) => count(object, "updatedReplicas") >= wanted - partition,
        None => {
            count(object, "currentReplicas") >= wanted
                && object["status"]["currentRevision"] == object["status"]["updateRevision"]
        }
    };
    replicas_ready(updated && count(object, "replicas") == wanted && count(object, "readyReplicas") >= wanted, wanted)
}

fn daemon_set(object: &Value) -> Health {
    let wanted = count(object, "desiredNumberScheduled");
    let fields = ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"];
    first_unmet(&[
        (!object["status"]["observedGeneration"].is_null(), "its controller has not seen it"),
        (fields.iter().all(|field| count(object, field) >= wanted), "not updated and available on every node"),
    ])
}

fn replica_set(object: &Value) -> Health {
    if let Some(failure) = condition(object, "ReplicaFailure", "True") {
        return Health::InProgress(explain(failure));
    }
    let wanted = replicas(object);
    let fields = ["fullyLabeledReplicas", "availableReplicas", "readyReplicas"];
    replicas_ready(
        count(object, "replicas") <= wanted && fields.iter().all(|field| count(object, field) >= wanted),
        wanted,
    )
}

fn job(object: &Value) -> Health {
    match condition(object, "Failed", "True") {
        Some(failed) => Health::Failed(explain(failed)),
        None => first_unmet(&[(condition(object, "Complete", "True").is_some(), "not complete")]),
    }
}

fn pod(object: &Value) -> Health {
    let status = &object["status"];
    let containers =
        ["initContainerStatuses", "containerStatuses"].into_iter().filter_map(|list| status[list].as_array());
    if let Some(crashing) = containers.flatten().find(|found| found["state"]["waiting"]["reason"] == "CrashLoopBackOff")
    {
        return Health::Failed(format!("container {} keeps crashing", crashing["name"].as_str().unwrap_or("")).into());
    }
    match (status["phase"].as_str(), condition(object, "PodScheduled", "False")) {
        (Some("Succeeded"), _) => Health::Current,
        (Some("Failed"), _) => Health::Failed("it ended in failure".into()),
        (_, Some(unscheduled)) => Health::InProgress(explain(unscheduled)),
        (phase, None) => first_unmet(&[
            (phase == Some("Running"), "not running"),
            (condition(object, "Ready", "True").is_some(), "running but not ready"),
        ]),
    }
}

fn definition(object: &Value) -> Health {
    let refused = condition(object, "NamesAccepted", "False")
        .or(condition(object, "Established", "False").filter(|found| found["reason"] != "Installing"));
    match refused {
        Some(refused) => Health::Failed(explain(refused)),
        None => first_unmet(&[(condition(object, "Established", "True").is_some(), "not established")]),
    }
}

/// An object without the condition is healthy: most kinds never report one.
fn by_condition(object: &Value, kind: &str) -> Health {
    let unmet = condition(object, kind, "False").or(condition(object, kind, "Unknown"));
    unmet.map_or(Health::Current, |unmet| Health::InProgress(explain(unmet)))
}

/// For a kind whose operator always writes the condition, and has not made the Secret until it does.
fn by_report(object: &Value, kind: &str) -> Health {
    match by_condition(object, kind) {
        Health::Current => {
            first_unmet(&[(condition(object, kind, "True").is_some(), "its operator has not reported yet")])
        }
        unmet => unmet,
    }
}

fn replicas_ready(ready: bool, wanted: i64) -> Health {
    match (ready, wanted) {
        (true, _) => Health::Current,
        (false, 1) => Health::waiting("its replica is not updated and available"),
        (false, _) => Health::waiting(format!("its {wanted} replicas are not all updated and available")),
    }
}

fn first_unmet(requirements: &[(bool, &str)]) -> Health {
    requirements.iter().find(|(met, _)| !met).map_or(Health::Current, |(_, message)| Health::waiting(*message))
}

fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|found| found["type"] == kind && found["status"] == status)
}

fn explain(condition: &Value) -> Box<str> {
    let text = |field: &str| condition[field].as_str().filter(|text| !text.is_empty());
    match (text("reason"), text("message")) {
        (Some(reason), Some(message)) => format!("{reason}: {message}").into(),
        (Some(text), None) | (None, Some(text)) => text.into(),
        (None, None) => format!("{} is {}", text("type").unwrap_or(""), text("status").unwrap_or("")).into(),
    }
}

fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(object: &Value, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The first letter of the health of `base` after each merge patch: current, in progress or failed.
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
        let cases =
            [(json!({}), 'C'), (json!({"status": null}), 'I'), (status(json!({"updatedNumberScheduled": 1})), 'I')];
        assert_health("apps", "DaemonSet", base, &cases);
        let base =
            status(json!({"replicas": 1, "fullyLabeledReplicas": 1, "availableReplicas": 1, "readyReplicas": 1}));
        let cases =
            [(json!({}), 'C'), (status(json!({"replicas": 2})), 'I'), (having("ReplicaFailure", "True", ""), 'I')];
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
}
