//! How soon a manual edit is reverted: alone, in a large sync, and beside syncs that are busy or stuck.

use std::net::TcpListener;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::rig::Rig;
use crate::support::{Api, TestSync};
use crate::table::{Row, Spread, median, number, time};
use crate::wire::Wire;
use crate::workload::{self, IMAGE, OVERLAY, PER_APP, SETTING};
use crate::{rounds, size};

const EDITS_PER_ROUND: usize = 16;
const PAUSE: Duration = Duration::from_millis(50);
/// The kind, the field and git's value of it.
const FIELDS: [(&str, &str, &str); 2] =
    [("ConfigMap", "/data/key", SETTING), ("Deployment", "/spec/template/spec/containers/0/image", IMAGE)];
/// The size of the sync that is edited beside its neighbours.
const SMALL: usize = 200;

/// The seconds that the edit itself took, and those from sending it until a watch shows git's value again. Each
/// `turn` is for a different member.
fn edit(rig: &Rig, turn: usize) -> (f64, f64) {
    edit_in(rig, &rig.wire, turn)
}

/// The same in any cluster and namespace.
pub fn edit_in(api: &Api, wire: &Wire, turn: usize) -> (f64, f64) {
    sleep(PAUSE);
    let ((kind, field, value), name) = (FIELDS[turn % FIELDS.len()], workload::name(turn / FIELDS.len()));
    let mut watch = wire.watch(api, kind, &name);
    watch.until(|_| true);
    let began = Instant::now();
    api.patch_as("kubectl-edit", kind, &name, json!([{"op": "replace", "path": field, "value": "edited"}]));
    let write = began.elapsed().as_secs_f64();
    watch.until(|object| object.pointer(field).is_some_and(|live| live == "edited"));
    watch.until(|object| object.pointer(field).is_some_and(|live| live == value));
    (write, began.elapsed().as_secs_f64())
}

pub fn by_size() -> Vec<Row> {
    let sizes = [size(1000), size(10_000)];
    let [(write, small), (_, large)] = sizes.map(|objects| {
        let rig = Rig::synced(objects, json!({}));
        let (writes, reverts): (Vec<_>, _) = (0..EDITS_PER_ROUND * rounds()).map(|turn| edit(&rig, turn)).unzip();
        (median(writes), Spread::of(reverts))
    });
    vec![
        Row {
            work: format!("An edit reverted, {} members, `interval: 1h`", number(sizes[0])),
            measured: format!("{small}; one bare write takes {}: {:.1} times that", time(write), small.median / write),
            target: "median 50 ms and 35 bare writes, longest 1 s",
            met: small.median <= f64::min(0.05, 35.0 * write) && small.longest <= 1.0,
        },
        Row {
            work: format!("The same, {} members", number(sizes[1])),
            measured: format!("{large}: {:.1} times the median above", large.median / small.median),
            target: "2 times",
            met: large.median <= 2.0 * small.median,
        },
    ]
}

pub fn beside_neighbours() -> Vec<Row> {
    let (rig, objects) = (Rig::synced(SMALL, json!({})), size(10_000));
    let mut turns = (0..SMALL / PER_APP * FIELDS.len()).cycle();

    // The kernel accepts connections for it, and nothing ever answers them.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for index in 0..20 {
        let url = format!("http://{}/{index}.git", silent.local_addr().unwrap());
        rig.sync_named(&format!("stuck-{index}"), json!({"source": {"url": url}}));
    }
    let stuck = Spread::of(turns.by_ref().take(EDITS_PER_ROUND * rounds()).map(|turn| edit(&rig, turn).1).collect());

    let repo = rig.another_repo("large");
    workload::write(&repo, objects, &rig.tenant("large").namespace);
    repo.commit();
    let large = rig.sync_named("large", json!({"source": {"url": repo.url}, "path": OVERLAY, "interval": "1h"}));
    let busy = Spread::of(until_ready(&large, || edit(&rig, turns.next().unwrap()).1));

    let row = |work: String, times: Spread| Row {
        work,
        measured: times.to_string(),
        target: "250 ms",
        met: times.longest <= 0.25,
    };
    vec![
        row("An edit reverted, beside 20 syncs whose git host hangs".into(), stuck),
        row(format!("An edit reverted, during another's first sync of {} objects", number(objects)), busy),
    ]
}

/// Measures again and again, slowly enough that no member is edited so often that it looks like a fight.
fn until_ready(sync: &TestSync, mut measure: impl FnMut() -> f64) -> Vec<f64> {
    const MOST: usize = 400;
    let mut times = Vec::new();
    while times.len() < MOST && sync.condition("Ready")["status"] != "True" {
        times.push(measure());
        sleep(2 * PAUSE);
    }
    times
}
