//! The commands that give a ServiceAccount a right that it lacks.

use crate::api::ObjectRef;

/// What it takes to apply, check and prune an object.
const VERBS: &str = "get,list,watch,create,patch,delete";

/// The kinds that the ClusterRole `admin` lets one write in every cluster, by group.
const COVERED_BY_ADMIN: [(&str, &[&str]); 8] = [
    (
        "",
        &["ConfigMap", "PersistentVolumeClaim", "Pod", "ReplicationController", "Secret", "Service", "ServiceAccount"],
    ),
    ("apps", &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]),
    ("autoscaling", &["HorizontalPodAutoscaler"]),
    ("batch", &["CronJob", "Job"]),
    ("coordination.k8s.io", &["Lease"]),
    ("networking.k8s.io", &["Ingress", "NetworkPolicy"]),
    ("policy", &["PodDisruptionBudget"]),
    ("rbac.authorization.k8s.io", &["Role", "RoleBinding"]),
];

/// How to give a ServiceAccount the right to an object.
pub fn binding_advice(account: &ObjectRef, id: &ObjectRef, role: &str) -> String {
    remote_advice(account).unwrap_or_else(|| to_allow_it(&granting_command(account, id, role)))
}

/// If `account` is the Secret with the credentials for another cluster, no command can name their user.
pub(super) fn remote_advice(account: &ObjectRef) -> Option<String> {
    let advice = || format!("To allow it, give that right to the user of the Secret {} in its cluster", account.name);
    account.is("", "Secret").then(advice)
}

pub(super) fn to_allow_it(command: &str) -> String {
    format!("To allow it, run: {command}")
}

/// Binds the ClusterRole `role`, or if that is `admin` and does not cover the kind, makes a role for the kind.
pub(super) fn granting_command(account: &ObjectRef, id: &ObjectRef, role: &str) -> String {
    let covers = |(group, kinds): &(&str, &[&str])| *group == id.group && kinds.contains(&id.kind.as_str());
    if id.namespace.is_empty() || (role == "admin" && !COVERED_BY_ADMIN.iter().any(covers)) {
        return own_role(account, id);
    }
    let name = format!("{}-{}-{role}", account.namespace, account.name);
    format!("kubectl create rolebinding {name} --clusterrole={role} {} -n {}", subject(account), id.namespace)
}

/// How to let a ServiceAccount write a role or a binding that grants more than it has itself.
pub(super) fn escalation_advice(account: &ObjectRef, id: &ObjectRef) -> String {
    let verb = if id.kind.ends_with("Binding") { "bind" } else { "escalate" };
    format!(
        "Kubernetes lets an account grant only the rights that it has. Give them to the ServiceAccount {}/{} first, or give \
         it the verb {verb} on that role",
        account.namespace, account.name
    )
}

fn subject(account: &ObjectRef) -> String {
    format!("--serviceaccount={}:{}", account.namespace, account.name)
}

/// kubectl finds the resource by its kind.
fn own_role(account: &ObjectRef, id: &ObjectRef) -> String {
    let resource = format!("{}.{}", id.kind.to_lowercase(), id.group);
    let resource = resource.trim_end_matches('.');
    let name = format!("{}-{}-{resource}", account.namespace, account.name);
    let (role, place) = if id.namespace.is_empty() {
        ("clusterrole", String::new())
    } else {
        ("role", format!(" -n {}", id.namespace))
    };
    format!(
        "kubectl create {role} {name} --verb={VERBS} --resource={resource}{place} && \
         kubectl create {role}binding {name} --{role}={name} {}{place}",
        subject(account)
    )
}
