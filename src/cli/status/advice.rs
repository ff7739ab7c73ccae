//! The next step for whatever is wrong with a sync.

use kube::ResourceExt;

use crate::api::{ConditionType, DriftPolicy, KustomizationSync, ObjectRef, Reason};
use crate::cli::connect::{Connection, shell_word};
use crate::cli::page::{Cell, Page};
use crate::cli::term::ACCENT;

/// What to do, and the command that does it.
type Step = (&'static str, String);

pub fn next_steps(page: &mut Page, sync: &KustomizationSync, connection: &Connection) {
    let steps = steps(sync, connection);
    if !steps.is_empty() {
        page.heading("Next");
    }
    for (advice, command) in steps {
        page.paragraph(2, advice);
        page.line(4, Cell(ACCENT, command));
    }
}

fn steps(sync: &KustomizationSync, connection: &Connection) -> Vec<Step> {
    let namespace = sync.namespace().unwrap_or_default();
    let aim = format!("{} {}", sync.name_any(), connection.aim(&namespace));
    if sync.spec.suspend {
        return vec![("Nothing is applied or corrected until you resume it:", format!("kusync resume {aim}"))];
    }
    let current =
        sync.condition(ConditionType::Ready).filter(|ready| ready.observed_generation == sync.metadata.generation);
    let (Some(ready), Some(status)) = (current, &sync.status) else {
        let command = format!("kubectl get pods {}", connection.aim(crate::cli::HOME));
        return vec![("No controller has handled this spec yet. If that lasts, check that one is running:", command)];
    };
    let mut steps = Vec::new();
    if ready.status != "True" {
        steps.extend(for_failure(sync, &ready.reason, &aim, connection));
    }
    if let Some(first) = status.unhealthy.first() {
        steps.push(match sync.spec.cluster {
            None => ("See why an object has not rolled out:", describe(&first.object, &namespace, connection)),
            Some(_) => ("See which objects have not rolled out in the other cluster:", format!("kusync tree {aim}")),
        });
    }
    if !status.drift.is_empty() {
        let advice = match sync.spec.drift.policy {
            DriftPolicy::Report => "Commit the drift, or undo it with spec.drift.policy: Correct. To see it all:",
            DriftPolicy::Correct => "If a field belongs to someone else, list it in spec.drift.ignore. To see it all:",
        };
        steps.push((advice, format!("kusync diff {aim}")));
    }
    if !status.held.is_empty() {
        steps.push(("Put the held objects back in git, or approve their deletion:", format!("kusync approve {aim}")));
    }
    steps
}

fn for_failure(sync: &KustomizationSync, reason: &str, aim: &str, connection: &Connection) -> Option<Step> {
    let namespace = sync.namespace().unwrap_or_default();
    let (retry, edit) = (format!("kusync reconcile {aim}"), format!("kubectl edit ksync {aim}"));
    let preview = format!("kusync diff {aim} --path {}", shell_word(&sync.spec.path));
    let account = format!("system:serviceaccount:{namespace}:{}", sync.spec.service_account_name);
    let rights = format!("kubectl auth can-i --list --as {account} {}", connection.aim(&namespace));
    let others = format!("kusync status {}", connection.aim(&namespace));
    let tree = format!("kusync tree {aim}");
    let table = [
        (Reason::InvalidSpec, "Correct the spec:", &edit),
        (
            Reason::SecretUnavailable,
            "Create or correct what it refers to, in the sync's namespace, and try again:",
            &retry,
        ),
        (Reason::ClusterUnreachable, "Check the cluster and its Secret. To try them from this machine:", &tree),
        (Reason::FetchFailed, "Check the URL, the ref and the credentials in spec.source, and try again:", &retry),
        (
            Reason::VerificationFailed,
            "Push a revision signed by a trusted key, or trust its key, and try again:",
            &retry,
        ),
        (Reason::BuildFailed, "Fix the build and push. To try the fix from a checkout first:", &preview),
        (Reason::ApplyFailed, "Fix the object and push. To try the fix from a checkout first:", &preview),
        (Reason::Forbidden, "Bind a role to the sync's ServiceAccount. To see what it may do now:", &rights),
        (Reason::OwnedByAnother, "Remove the object from one of the two syncs, and try again:", &retry),
        (Reason::PruneFailed, "Remove what blocks the deletion, and try again:", &retry),
        (Reason::DependencyNotReady, "It goes on once the syncs in spec.dependsOn are Ready:", &others),
        (Reason::DependencyCycle, "Remove one entry of the cycle from spec.dependsOn:", &edit),
    ];
    table
        .into_iter()
        .find(|(known, ..)| format!("{known:?}") == reason)
        .map(|(_, advice, command)| (advice, command.clone()))
}

fn describe(object: &ObjectRef, fallback: &str, connection: &Connection) -> String {
    let kind = format!("{}.{}", object.kind.to_lowercase(), object.group);
    let namespace = if object.namespace.is_empty() { fallback } else { &object.namespace };
    let subject = shell_word(&format!("{}/{}", kind.trim_end_matches('.'), object.name));
    format!("kubectl describe {subject} {}", connection.aim(namespace))
}
