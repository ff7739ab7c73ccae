//! Checks one member, and corrects it if that is allowed.

use std::time::Instant;

use serde_json::Value;

use crate::api::{DriftedObject, keys};
use crate::cluster::{self, Seen};
use crate::controller::reconcile::members::observe;
use crate::controller::reconcile::publish::now;
use crate::engine::objects::{Finding, Mode, Problem, Task, Writer};
use crate::plan::{self, Difference, Fight, Ignored, Managers, Masking, has_our_entry};
use crate::plan::{Health, HealthChecks};

/// The fields of one object that the status lists.
const FIELDS: usize = 10;
const ADVICE_CHARACTERS: usize = 1000;

/// One member to check.
pub struct Check {
    pub task: Task,
    /// Its recent corrections, and since when it has been drifted.
    pub fight: Option<(Fight, Instant)>,
    /// It is meant to be absent if it is, and has this health then.
    pub absence: Option<Health>,
}

pub enum Checked {
    Clean(Seen),
    RightlyAbsent(Health),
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
    pub async fn run(&self, writer: &Writer, health: &HealthChecks) -> Checked {
        let (task, wanted) = (&self.task, &self.task.wanted);
        let Some(resource) = wanted.resource() else { return Checked::Failed(Problem::Unserved) };
        let observe = |live: &Value| observe(health, resource, live);
        let (live, differences, refusal) = match (writer.inspect(task).await, &self.absence) {
            (Err(problem), _) => return Checked::Failed(problem),
            (Ok(Finding::Clean(live)), _) if self.must_reclaim(&live) => {
                let written = write(writer, task, Some(live)).await;
                return written.map_or_else(Checked::Failed, |after| Checked::Clean(observe(&after)));
            }
            (Ok(Finding::Clean(live)), _) | (Ok(Finding::Terminating(live)), Some(_)) => {
                return Checked::Clean(observe(&live));
            }
            (Ok(Finding::Absent), Some(health)) => return Checked::RightlyAbsent(health.clone()),
            (Ok(Finding::Absent), None) => (None, Vec::new(), None),
            (Ok(Finding::Terminating(live)), None) => (Some(live), Vec::new(), None),
            (Ok(Finding::Drifted { live, differences, refusal }), _) => (Some(live), differences, refusal),
        };
        let narrowed = self.narrowed(&differences, refusal.as_ref());
        let mut report = Box::new(self.report(live.as_ref(), &differences));
        report.message = refusal.map(|error| {
            format!("git's manifest does not apply over it: {}", Problem::Refused(error).describe(wanted))
        });
        let pause = self.fight.as_ref().and_then(|(fight, since)| fight.pause_until(&report, *since));
        let (response, live) = match pause.filter(|until| *until > Instant::now()) {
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
