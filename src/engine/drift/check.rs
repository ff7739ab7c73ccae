//! Checks one member, and corrects it if that is allowed.

use serde_json::Value;
use tokio::time::Instant;

use crate::api::{DriftedObject, keys, now};
use crate::cluster::{self, Digest, Seen};
use crate::engine::members::{observe, stamp};
use crate::engine::namespace;
use crate::engine::objects::{Finding, Mode, Problem, Task, Writer};
use crate::engine::scope::Scope;
use crate::plan::{self, Difference, Fight, Health, Ignored, Managers, Masking, has_our_entry};

/// The fields of one object that the status lists.
const FIELDS: usize = 10;
const ADVICE_CHARACTERS: usize = 1000;

/// One member to check.
pub struct Check {
    pub task: Task,
    /// Its recent corrections, and since when it has been drifted.
    pub fight: Option<(Fight, Instant)>,
    pub absence: Absence,
    /// If the object still has this stamp, reading it is enough.
    pub unless_at: Option<Digest>,
}

/// What it would mean if the member turned out not to exist.
pub enum Absence {
    /// Someone deleted it.
    Drift,
    /// It need not exist just now, and would have this health.
    Allowed(Health),
    /// It is a Job that ended in this way, and is not run again.
    Expired(plan::Outcome),
}

pub enum Checked {
    Clean(Seen),
    /// It does not exist, and that is no drift.
    Absent(Health),
    Expired(plan::Outcome),
    /// `seen` is the state that the report describes, if the object exists.
    Drifted {
        report: Box<DriftedObject>,
        seen: Option<Seen>,
        response: Response,
    },
    Failed(Problem),
}

/// What was done about drift.
pub enum Response {
    Reported,
    Corrected(Seen),
    /// The write succeeded, but could not remove what was added.
    Ineffective,
    Refused(Problem),
    BackedOff {
        until: Instant,
        advice: String,
    },
}

impl Check {
    /// `namespace` is created again if a member that was deleted needs it.
    pub async fn run(&self, scope: &Scope, writer: &Writer, namespace: Option<&str>) -> Checked {
        let (task, wanted) = (&self.task, &self.task.wanted);
        let Some(resource) = wanted.resource() else { return Checked::Failed(Problem::Unserved) };
        let observe = |live: &Value| observe(&scope.policy.health, resource, live);
        if let Some(known) = self.unless_at
            && let Ok(Some(live)) = writer.api.get(resource, &wanted.id).await
            && let seen = observe(&live)
            && stamp(&seen, &task.ignored) == known
        {
            return Checked::Clean(seen);
        }
        let (live, differences, refusal) = match (writer.inspect_and_fence(task).await, &self.absence) {
            (Err(problem), _) => return Checked::Failed(problem),
            (Ok(Finding::Clean(live)), _) if self.must_reclaim(&live) => {
                let written = write(writer, task, Some(live)).await;
                return written.map_or_else(Checked::Failed, |after| Checked::Clean(observe(&after)));
            }
            (Ok(Finding::Clean(live)), _)
            | (Ok(Finding::Terminating(live)), Absence::Allowed(_) | Absence::Expired(_)) => {
                return Checked::Clean(observe(&live));
            }
            (Ok(Finding::Absent), Absence::Allowed(health)) => return Checked::Absent(health.clone()),
            (Ok(Finding::Absent), Absence::Expired(outcome)) => return Checked::Expired(*outcome),
            (Ok(Finding::Absent), Absence::Drift) => (None, Vec::new(), None),
            (Ok(Finding::Terminating(live)), Absence::Drift) => (Some(live), Vec::new(), None),
            (Ok(Finding::Drifted { live, differences, refusal }), _) => (Some(live), differences, refusal),
        };
        if live.is_none() && task.corrects && namespace == Some(&wanted.id.namespace) {
            namespace::ensure(scope, &wanted.id.namespace).await;
        }
        let narrowed = self.narrowed(&differences, refusal.as_ref());
        let mut report = Box::new(self.report(live.as_ref(), &differences));
        report.message = refusal.map(|error| {
            format!("git's manifest does not apply over it: {}", Problem::Refused(error).describe(wanted))
        });
        let pause = self.fight.as_ref().and_then(|(fight, since)| fight.pause_until(&report, since.into_std()));
        let (response, live) = match pause.map(Instant::from_std).filter(|until| *until > Instant::now()) {
            _ if !task.corrects => (Response::Reported, live),
            Some(until) => {
                (Response::BackedOff { until, advice: self.advice(&report, live.as_ref(), &differences) }, live)
            }
            None => match write(writer, narrowed.as_ref().unwrap_or(task), live.clone()).await {
                Err(problem) => (Response::Refused(problem), self.after_refusal(writer, live).await),
                Ok(after) if differences.iter().any(|found| survives(found, &after)) => {
                    (Response::Ineffective, Some(after))
                }
                Ok(after) => (Response::Corrected(observe(&after)), live),
            },
        };
        Checked::Drifted { report, seen: live.as_ref().map(observe), response }
    }

    /// Without our entry it could never be pruned, and a field dropped from git would stay.
    fn must_reclaim(&self, live: &Value) -> bool {
        self.task.corrects
            && !has_our_entry(live)
            && !self.task.wanted.manifest.ignores_drift
            && !plan::ignores_drift(live)
    }

    /// If only the metadata has drifted and the apply still fails on an immutable field, a webhook set that field at
    /// creation. The correction then leaves the spec alone, or a label would be enough to run a Job again.
    fn narrowed(&self, differences: &[Difference], refusal: Option<&cluster::Error>) -> Option<Task> {
        let Task { wanted, row, ignored, corrects } = &self.task;
        let applies = refusal?.is_invalid() && differences.iter().all(|found| found.path.is_in_metadata());
        applies.then(|| Task {
            wanted: wanted.clone(),
            row: row.clone(),
            ignored: ignored.and_spec(),
            corrects: *corrects,
        })
    }

    /// A refused correction may have taken fields over and given them back. The watch will report those writes, and if
    /// they passed for someone else's, we would try again without end.
    async fn after_refusal(&self, writer: &Writer, before: Option<Value>) -> Option<Value> {
        let (before, wanted) = (before?, &self.task.wanted);
        let content = |object: &Value| {
            let mut object = object.clone();
            object["metadata"]["managedFields"].take();
            object["metadata"]["resourceVersion"].take();
            object
        };
        let now = writer.api.get(wanted.resource()?, &wanted.id).await.ok().flatten();
        Some(now.filter(|now| content(now) == content(&before)).unwrap_or(before))
    }

    /// No differences stand for a deleted object.
    fn report(&self, live: Option<&Value>, differences: &[Difference]) -> DriftedObject {
        let wanted = &self.task.wanted;
        let masking = Masking { all_values: wanted.id.is("", "Secret"), redact: &|text| wanted.secrets.redact(text) };
        let managers = Managers::of(live.unwrap_or(&Value::Null));
        let fields =
            differences.iter().take(FIELDS).map(|difference| difference.describe(&managers, &masking)).collect();
        DriftedObject {
            object: (*wanted.id).clone(),
            seen_at: now(),
            deleted: differences.is_empty(),
            fields,
            message: None,
        }
    }

    /// Names the rival, and the rule that would end the fight.
    fn advice(&self, report: &DriftedObject, live: Option<&Value>, differences: &[Difference]) -> String {
        let (id, stated) = (&self.task.wanted.id, self.task.wanted.manifest.object());
        let pointer = |found: &Difference| {
            let pointer =
                found.path.pointer_in_git(&stated, live?).filter(|_| Ignored::can_cover(&found.path))?.to_string();
            let is_plain = pointer.chars().all(|c| c.is_alphanumeric() || "/~.-_".contains(c));
            Some(if is_plain { pointer } else { Value::from(pointer).to_string() })
        };
        let remedy = match differences.iter().take(FIELDS).map(pointer).collect::<Option<Vec<_>>>() {
            Some(mut pointers) if !pointers.is_empty() => {
                pointers.sort();
                pointers.dedup();
                let paths = pointers.join(", ");
                format!(
                    "add to spec.drift.ignore: {{target: {{kind: {}, name: {}}}, paths: [{paths}]}}",
                    id.kind, id.name
                )
            }
            _ => format!("annotate it in git with {}: ignore", keys::DRIFT),
        };
        let rival = report.fields.iter().find_map(|field| field.manager.as_deref()).unwrap_or("something");
        let advice =
            format!("{rival} keeps undoing the correction, so kusync is backing off. To end the fight, {remedy}");
        plan::shorten(&self.task.wanted.secrets.redact(&advice), ADVICE_CHARACTERS)
    }
}

async fn write(writer: &Writer, task: &Task, live: Option<Value>) -> Result<Value, Problem> {
    writer.write_over(task, live, Mode::Write).await?.after.ok_or(Problem::Exists)
}

/// Whether the difference is an addition that is still there.
fn survives(difference: &Difference, after: &Value) -> bool {
    difference.desired.is_none() && difference.path.get(after) == difference.live.as_ref()
}
