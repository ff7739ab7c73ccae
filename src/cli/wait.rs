//! Waiting for the controller's answer to a change of a sync.

use std::io::IsTerminal;

use futures::StreamExt;
use indicatif::ProgressBar;
use kube::ResourceExt;
use kube::core::Duration;

use super::connect::Connection;
use super::{Error, Result, term};
use crate::api::{ConditionType, KustomizationSync, Reason, keys};
use crate::plan::count;

#[derive(clap::Args)]
pub struct Patience {
    /// How long to wait for the result
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Duration,
    /// Return at once, without the result
    #[arg(long, conflicts_with = "timeout")]
    detach: bool,
}

#[derive(Debug, PartialEq)]
enum Outcome {
    /// The status does not answer the request yet.
    Unanswered,
    Working(String),
    Failed(String),
    Ready,
}

/// Waits until the sync, as `requested` left it, is Ready and says so. Gives that state, unless told not to wait.
pub async fn report(
    connection: &Connection,
    requested: &KustomizationSync,
    patience: &Patience,
) -> Result<Option<KustomizationSync>> {
    if patience.detach {
        return Ok(None);
    }
    let name = requested.name_any();
    let aim = format!("{name} {}", connection.aim(&connection.namespace));
    let mut progress = Progress::start();
    let sync = match tokio::time::timeout(patience.timeout.into(), follow(connection, requested, &mut progress)).await {
        Ok(result) => result.map_err(|error| Error::new(format!("{error}\nFor details: kusync status {aim}")))?,
        Err(_) => {
            let state = progress.message.as_deref().unwrap_or("no controller has answered; check that it is running");
            return Err(Error::new(format!("{name} is not Ready after {}: {state}", patience.timeout)));
        }
    };
    drop(progress);
    let status = sync.status.clone().unwrap_or_default();
    let objects = status.objects.unwrap_or_default();
    let revision = status.short_revision.unwrap_or_default();
    term::say(format!("{name} is Ready at {revision}, with {}", count(objects.managed as usize, "object")))?;
    if objects.held > 0 {
        term::warn(format!("{} held back from pruning: kusync approve {aim}", count(objects.held as usize, "object")));
    }
    Ok(Some(sync))
}

async fn follow(
    connection: &Connection,
    requested: &KustomizationSync,
    progress: &mut Progress,
) -> Result<KustomizationSync> {
    let name = requested.name_any();
    let mut versions = super::sets::versions(&connection.client, requested);
    while let Some(version) = versions.next().await {
        let sync = match version {
            Ok(Some(sync)) if sync.uid() == requested.uid() => sync,
            Ok(_) => break,
            Err(error) => {
                progress.set(super::connect::watch_trouble(connection, error)?);
                continue;
            }
        };
        match outcome(requested, &sync) {
            Outcome::Unanswered => {}
            Outcome::Working(message) => progress.set(message),
            Outcome::Failed(message) => return Err(Error::new(format!("{name} failed: {message}"))),
            Outcome::Ready => return Ok(sync),
        }
    }
    Err(Error::new(format!("{name} was deleted")))
}

fn outcome(requested: &KustomizationSync, sync: &KustomizationSync) -> Outcome {
    if sync.spec.suspend {
        return Outcome::Failed("it was suspended meanwhile".into());
    }
    let (Some(status), Some(ready)) = (&sync.status, sync.condition(ConditionType::Ready)) else {
        return Outcome::Unanswered;
    };
    // A later request replaces ours before the controller may have seen it, and its answer serves both.
    let handled = status.last_handled_reconcile_at.as_ref();
    let is_answered = [requested, sync].iter().any(|version| match version.annotations().get(keys::RECONCILE_AT) {
        Some(token) => handled == Some(token),
        None => !requested.annotations().contains_key(keys::RECONCILE_AT),
    });
    if !is_answered || ready.observed_generation != sync.metadata.generation {
        return Outcome::Unanswered;
    }
    let is_waiting = [Reason::Progressing, Reason::DependencyNotReady].iter().any(|r| ready.reason == format!("{r:?}"));
    match (ready.status == "True", sync.condition(ConditionType::Reconciling).filter(|c| c.status == "True")) {
        (true, None) => Outcome::Ready,
        (true, Some(reconciling)) => Outcome::Working(reconciling.message.clone()),
        (false, _) if is_waiting && !sync.is(ConditionType::Stalled) => Outcome::Working(ready.message.clone()),
        (false, _) => Outcome::Failed(format!("{}: {}", ready.reason, ready.message)),
    }
}

/// A spinner on a terminal, and a line for each change elsewhere.
struct Progress {
    spinner: Option<ProgressBar>,
    message: Option<String>,
}

impl Progress {
    fn start() -> Self {
        let spinner = std::io::stderr().is_terminal().then(|| {
            let spinner = ProgressBar::new_spinner().with_message("waiting for the controller");
            spinner.enable_steady_tick(std::time::Duration::from_millis(100));
            spinner
        });
        Self { spinner, message: None }
    }

    fn set(&mut self, message: String) {
        match &self.spinner {
            Some(spinner) => spinner.set_message(term::escape(&message).into_owned()),
            None if self.message.as_ref() != Some(&message) => term::note(&message),
            None => {}
        }
        self.message = Some(message);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.spinner.iter().for_each(ProgressBar::finish_and_clear);
    }
}
