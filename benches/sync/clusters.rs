//! One controller for many clusters: its memory, its requests when idle, and drift while other clusters hang.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::drift::edit_in;
use crate::rig::{Rig, SYNC, await_ready};
use crate::scale::memory;
use crate::size;
use crate::support::{World, eventually};
use crate::table::{Row, Spread, number, time};
use crate::wire::{Wire, Write};
use crate::workload::{self, PER_APP, yaml};

const CLUSTERS: usize = 10;
const HANGING: usize = 5;
/// Longer than a watch lasts, so that each is renewed.
const IDLE: Duration = Duration::from_secs(40);
/// Of the sync that is edited. There are enough that no member is edited so often that it looks like a fight.
const EDITED_OBJECTS: usize = 200;
const BETWEEN_EDITS: Duration = Duration::from_millis(300);

pub fn run() -> Vec<Row> {
    let (rig, each) = (Rig::new(), size(100));
    let remotes: Vec<_> = (0..CLUSTERS).map(|_| rig.twin(rig.cluster.another())).collect();
    workload::write(&rig.repo, EDITED_OBJECTS, &rig.name);
    workload::write_base(&rig.repo, "small", PER_APP);
    for team in 0..each {
        let overlay = workload::overlay("small", &format!("team-{team}-"), &rig.name);
        rig.repo.write(&format!("team-{team}/kustomization.yaml"), yaml(&overlay));
    }
    for (index, remote) in remotes.iter().enumerate() {
        rig.register(&secret(index), remote);
        let manifest = |team| {
            let spec = json!({"path": format!("team-{team}"), "cluster": {"secretRef": {"name": secret(index)}}});
            rig.sync_manifest(&format!("{}-{team}", secret(index)), spec)
        };
        rig.wire.send((0..each).map(|team| Write::apply(&rig, &manifest(team)).by_sync_in(&rig.name)));
    }
    let (commit, mut watch) = (rig.repo.commit(), rig.wire.watch(&rig, SYNC, ""));
    rig.controller.args(&["--private-hosts", "127.0.0.1"]).start();
    await_ready(&mut watch, CLUSTERS * each, &commit);
    drop(watch);
    rig.settle();
    let what = format!("{CLUSTERS} clusters of {} syncs", number(each));
    let mut rows = vec![memory(&what, rig.peak_memory(), 150.0, "150 MiB"), idle(&rig, &remotes)];
    rig.first_sync("edited", &commit, json!({"cluster": {"secretRef": {"name": secret(0)}}}));
    rows.extend(beside_hanging(&rig, &remotes));
    rows
}

fn secret(cluster: usize) -> String {
    format!("cluster-{cluster}")
}

fn idle(rig: &Rig, remotes: &[World]) -> Row {
    let (at_home, marks): (_, Vec<_>) = (rig.mark(), remotes.iter().map(World::mark).collect());
    sleep(IDLE);
    let abroad = remotes.iter().zip(marks).flat_map(|(remote, mark)| remote.cluster.requests_since(mark));
    let requests = abroad.filter(|request| request.verb != "watch").count() + rig.work_since(at_home).len();
    Row {
        work: format!("Those clusters, idle for {} s", IDLE.as_secs()),
        measured: format!("{requests} API requests besides watches and the Lease"),
        target: "none",
        met: requests == 0,
    }
}

/// Edits go on from the moment that the clusters hang until their syncs say so.
fn beside_hanging(rig: &Rig, remotes: &[World]) -> [Row; 2] {
    let wire = Wire::new(&remotes[0]);
    let hanging = CLUSTERS - HANGING..CLUSTERS;
    remotes[hanging.clone()].iter().for_each(|remote| remote.cluster.pause("kube-apiserver"));
    let is_shown = |cluster| {
        let conditions = rig.field(SYNC, &format!("{}-0", secret(cluster)), "/status/conditions");
        conditions.as_array().unwrap().iter().any(|condition| condition["reason"] == "ClusterUnreachable")
    };
    let (began, mut times) = (Instant::now(), Vec::new());
    eventually("the clusters to be shown as unreachable", || {
        times.push(edit_in(&remotes[0], &wire, times.len() % (EDITED_OBJECTS / 2)).1);
        sleep(BETWEEN_EDITS);
        hanging.clone().all(is_shown)
    });
    let (shown, times) = (began.elapsed().as_secs_f64(), Spread::of(times));
    [
        Row {
            work: format!("An edit reverted in one of those clusters, while {HANGING} others hang"),
            measured: times.to_string(),
            target: "250 ms",
            met: times.longest <= 0.25,
        },
        Row {
            work: "Until those are shown as unreachable".into(),
            measured: time(shown),
            target: "60 s",
            met: shown <= 60.0,
        },
    ]
}
