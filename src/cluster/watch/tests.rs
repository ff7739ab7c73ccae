use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::stream;
use http::StatusCode;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::requests::RENEWAL;
use super::*;
use crate::api::ObjectRef;
use crate::cluster::scripted::{Log, scripted};
use crate::cluster::{Cluster, Home, Inbox, MemberWatch, Trigger};

fn start(answer: impl FnMut(&str) -> Response + Send + 'static) -> (WatchTask, Log) {
    let (api, log) = scripted(answer);
    (WatchTask::start(&api, &Resource::of::<ConfigMap>(), "", Detail::Metadata, |_| ()), log)
}

fn is_watch(url: &str) -> bool {
    url.contains("watch=true")
}

fn lists(log: &Log) -> usize {
    log.lock().iter().filter(|url| !is_watch(url)).count()
}

fn list(version: u32, items: &[(&str, &str)]) -> Response {
    let item = |(name, version): &(&str, &str)| json!({"metadata": {"name": name, "resourceVersion": version}});
    let items: Vec<_> = items.iter().map(item).collect();
    json!({"metadata": {"resourceVersion": version.to_string()}, "items": items}).to_string().into_response()
}

/// A watch that is quiet, and then ends with this.
fn after(pause: Duration, last: io::Result<&'static str>) -> Response {
    Response::new(Body::from_stream(stream::once(async move {
        sleep(pause).await;
        last
    })))
}

fn idle() -> Response {
    after(RENEWAL, Ok(""))
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[tokio::test(start_paused = true)]
async fn an_idle_watch_is_only_renewed_and_from_its_last_bookmark() {
    let bookmark = "{\"type\":\"BOOKMARK\",\"object\":{\"metadata\":{\"resourceVersion\":\"8\"}}}\n";
    let (task, log) = start(move |url| if is_watch(url) { after(RENEWAL, Ok(bookmark)) } else { list(7, &[]) });
    sleep(seconds(599)).await;
    assert_eq!(lists(&log), 1);
    assert_eq!(log.lock().len(), 21);
    assert_eq!(task.sight(), Sight::Live);
    assert!(log.lock()[2].ends_with("resourceVersion=8"));
}

#[tokio::test(start_paused = true)]
async fn silence_is_noticed_within_45_seconds_and_the_kind_is_listed_again() {
    let began = Instant::now();
    let (task, log) = start(move |url| match is_watch(url) {
        true if began.elapsed() < seconds(1) => after(seconds(3600), Ok("")),
        true => idle(),
        false => list(7, &[]),
    });
    task.sight.clone().wait_for(|sight| matches!(sight, Sight::Failing(why) if why.contains("silent"))).await.unwrap();
    task.sight.clone().wait_for(|sight| *sight == Sight::Live).await.unwrap();
    assert!(began.elapsed() < seconds(45));
    assert_eq!(lists(&log), 2);
}

#[tokio::test(start_paused = true)]
async fn a_broken_watch_never_resumes_in_a_history_that_may_be_gone() {
    let mut versions = [900, 40].into_iter();
    let (task, log) = start(move |url| match is_watch(url) {
        true if url.ends_with("=900") => after(seconds(5), Err(io::ErrorKind::ConnectionReset.into())),
        true => idle(),
        false => list(versions.next().unwrap(), &[]),
    });
    sleep(seconds(6)).await;
    assert!(log.lock().last().unwrap().ends_with("resourceVersion=40"));
    assert_eq!(task.sight(), Sight::Live);
}

#[tokio::test(start_paused = true)]
async fn subscribers_hear_of_a_restore_even_if_etcd_has_counted_past_it() {
    for (list_version, object_version, rewound) in [(40, "30", true), (950, "20", true), (950, "30", false)] {
        let mut lists = [list(900, &[("one", "30")]), list(list_version, &[("one", object_version)])].into_iter();
        let (api, _) = scripted(move |url| match is_watch(url) {
            true if url.ends_with("=900") => after(seconds(5), Err(io::ErrorKind::ConnectionReset.into())),
            true => idle(),
            false => lists.next().unwrap(),
        });
        let inbox = Inbox::new(|| ());
        let mut watch = MemberWatch::new(&Arc::new(Resource::of::<ConfigMap>()), false, "set", &inbox);
        Cluster::new(api, None).watches.cover(&mut watch, Default::default);
        sleep(seconds(1)).await;
        assert!(!inbox.take().rewound);
        sleep(seconds(10)).await;
        let notices = inbox.take();
        assert!(notices.relisted && notices.rewound == rewound, "{notices:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_keeps_failing_says_so_once_without_values_and_is_patient() {
    let error = "{\"type\":\"ERROR\",\"object\":{\"code\":500,\"message\":\"conversion webhook failed: hunter2\"}}\n";
    let began = Instant::now();
    let (task, log) = start(move |url| match is_watch(url) {
        true if began.elapsed() < seconds(60) => error.into_response(),
        true => idle(),
        false => list(7, &[]),
    });
    sleep(seconds(10)).await;
    let mut sight = task.sight.clone();
    assert_eq!(*sight.borrow_and_update(), Sight::Failing("its conversion webhook fails".into()));
    sleep(seconds(50)).await;
    assert!(!sight.has_changed().unwrap() && lists(&log) < 35);
    sleep(seconds(5)).await;
    assert_eq!(task.sight(), Sight::Live);
}

#[tokio::test(start_paused = true)]
async fn throttling_costs_no_new_list_and_a_refusal_is_reported_at_once() {
    let mut count = 0;
    let (task, log) = start(move |url| {
        count += 1;
        match is_watch(url) {
            true if count % 2 == 0 => StatusCode::TOO_MANY_REQUESTS.into_response(),
            true => idle(),
            false => list(7, &[]),
        }
    });
    let (refused, _) = start(|_| StatusCode::FORBIDDEN.into_response());
    sleep(Duration::from_millis(1)).await;
    assert!(matches!(refused.sight(), Sight::Failing(why) if why.contains("forbidden")));
    sleep(seconds(300)).await;
    assert_eq!((task.sight(), lists(&log)), (Sight::Live, 1));
}

#[tokio::test(start_paused = true)]
async fn a_list_signals_only_what_may_have_changed() {
    let mut lists = [
        list(9, &[("read", "1"), ("stale", "3"), ("unread", "4"), ("restored", "8"), ("deleted", "5")]),
        list(7, &[("read", "1"), ("stale", "3"), ("unread", "4"), ("restored", "6"), ("created", "7")]),
    ]
    .into_iter();
    let (api, _) = scripted(move |url| match is_watch(url) {
        true if url.ends_with("=9") => after(seconds(5), Err(io::ErrorKind::ConnectionReset.into())),
        true => idle(),
        false => lists.next().unwrap(),
    });
    let signals = &Home::new(api, String::new()).signals;
    let inbox = Inbox::new(|| ());
    let listen = |name, trigger| {
        signals.listen(&Resource::of::<ConfigMap>(), ObjectRef::new("", "ConfigMap", "", name), trigger, &inbox)
    };
    let signalled = || {
        let mut names: Vec<_> = inbox.take().signalled.into_iter().map(|id| id.name).collect();
        names.sort();
        names
    };
    let reads = [("read", Some("1")), ("stale", Some("2")), ("restored", Some("8")), ("created", None)];
    let _read = reads.map(|(name, version)| {
        let interest = listen(name, Trigger::AnyChange);
        interest.saw(version);
        interest
    });
    let _unread = listen("unread", Trigger::AnyChange);
    let _deletions = ["deleted", "gone"].map(|name| listen(name, Trigger::Deletion));
    sleep(seconds(1)).await;
    assert_eq!(signalled(), ["gone", "stale", "unread"]);
    sleep(seconds(10)).await;
    assert_eq!(signalled(), ["created", "deleted", "restored"]);
}
