//! How news reaches an object: through kube-runtime's queue while it is idle, and directly while it is at work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use kube::runtime::controller::Action;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::cluster::Inbox;

/// Wakes one object.
#[derive(Default)]
pub struct Alarm {
    is_at_work: AtomicBool,
    news: Notify,
}

/// What a step leaves to wait for.
pub struct Pause {
    pub until: Option<Instant>,
    /// Requests are under way.
    pub has_jobs: bool,
}

impl Alarm {
    /// An inbox that rings this alarm. `enqueue` asks the queue for a reconcile.
    pub fn inbox(self: &Arc<Self>, enqueue: impl Fn() + Send + Sync + 'static) -> Arc<Inbox> {
        let alarm = self.clone();
        Inbox::new(move || {
            alarm.news.notify_one();
            if !alarm.is_at_work.load(Ordering::SeqCst) {
                enqueue();
            }
        })
    }

    /// One reconcile: steps at each piece of news for as long as requests are under way. An idle object has no task.
    pub async fn work(&self, mut step: impl FnMut() -> Pause) -> Action {
        // What was rung before now is what the first step takes in.
        self.has_news();
        loop {
            self.is_at_work.store(true, Ordering::SeqCst);
            let pause = step();
            if pause.has_jobs {
                match pause.until {
                    Some(until) => _ = tokio::time::timeout_at(until, self.news.notified()).await,
                    None => self.news.notified().await,
                }
                tokio::task::consume_budget().await;
                continue;
            }
            // News from here on goes to the queue, and what came before is seen just below.
            self.is_at_work.store(false, Ordering::SeqCst);
            if !self.has_news() {
                return pause.until.map_or_else(Action::await_change, |at| Action::requeue(at - Instant::now()));
            }
            tokio::task::consume_budget().await;
        }
    }

    fn has_news(&self) -> bool {
        self.news.notified().now_or_never().is_some()
    }
}
