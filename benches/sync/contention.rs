//! One sync's commits, prunes and drift while its neighbours are many, busy or stuck, or the API server is far away.

use std::net::TcpListener;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use kusync::api::keys;
use serde_json::{Value, json};

use crate::rig::{Rig, SYNC, await_ready};
use crate::support::{Proxy, config_map, eventually};
use crate::table::{Row, Spread, number, time};
use crate::wire::Write;
use crate::{rounds, size};

const CHAIN: usize = 30;
const STREAM_SECONDS: usize = 60;

fn name(index: usize) -> String {
    format!("team-{index}")
}

/// Each sync has a directory with one ConfigMap of its name.
fn set(rig: &Rig, index: usize, value: &str) {
    rig.repo.write(&format!("{0}/{0}.yaml", name(index)), config_map(&name(index), value));
}

/// Adds syncs with these numbers, and waits until all `0..end` are Ready. `spec` is merged over each one's.
fn add_syncs(rig: &Rig, numbers: std::ops::Range<usize>, spec: impl Fn(usize) -> Value) {
    numbers.clone().for_each(|index| set(rig, index, "first"));
    let commit = rig.repo.commit();
    let manifest = |index| {
        let mut merged = json!({"path": name(index), "interval": "1h"});
        json_patch::merge(&mut merged, &spec(index));
        Write::apply(rig, &rig.sync_manifest(&name(index), merged)).by_sync_in(&rig.name)
    };
    rig.wire.send(numbers.clone().map(manifest));
    await_ready(&mut rig.wire.watch(rig, SYNC, ""), numbers.end, &commit);
    rig.settle();
}

/// Does what a webhook does.
fn announce(rig: &Rig, commit: &str) {
    rig.patch(SYNC, &name(0), json!({"metadata": {"annotations": {keys::FETCH_AT: commit}}}));
}

/// The seconds from announcing a commit that changes these syncs until the last of them has it in the cluster.
fn push(rig: &Rig, changed: usize) -> f64 {
    let value = fastrand::u64(..).to_string();
    let mut watch = rig.wire.watch(rig, "ConfigMap", &name(changed - 1));
    (0..changed).for_each(|index| set(rig, index, &value));
    let commit = rig.repo.commit();
    let began = Instant::now();
    announce(rig, &commit);
    watch.until(|map| map["data"]["key"] == value);
    began.elapsed().as_secs_f64()
}

fn quiet_pushes(rig: &Rig, changed: usize) -> Spread {
    let once = |_| {
        let seconds = push(rig, changed);
        rig.settle();
        seconds
    };
    Spread::of((0..2 * rounds()).map(once).collect())
}

/// The seconds from an edit of the first sync's ConfigMap until it is reverted.
fn edit(rig: &Rig) -> f64 {
    let mut watch = rig.wire.watch(rig, "ConfigMap", &name(0));
    watch.until(|_| true);
    let began = Instant::now();
    rig.patch_as("kubectl-edit", "ConfigMap", &name(0), json!({"data": {"key": "edited"}}));
    watch.until(|map| map["data"]["key"] == "edited");
    watch.until(|map| map["data"]["key"] != "edited");
    began.elapsed().as_secs_f64()
}

/// Fewer than make a fight.
fn edits(rig: &Rig) -> Spread {
    Spread::of((0..4).map(|_| edit(rig)).collect())
}

fn beside_alone(work: String, beside: Spread, alone: Spread) -> Row {
    let ratio = beside.median / alone.median;
    let measured = format!("{beside}; {} alone: {ratio:.1} times that", time(alone.median));
    Row { work, measured, target: "2 times", met: ratio <= 2.0 }
}

pub fn one_of_many() -> Vec<Row> {
    let (rig, syncs) = (Rig::new(), size(200));
    rig.start();
    add_syncs(&rig, 0..1, |_| json!({}));
    let alone = quiet_pushes(&rig, 1);
    add_syncs(&rig, 1..syncs, |_| json!({}));
    vec![beside_alone(format!("A push that changes one of {syncs} syncs"), quiet_pushes(&rig, 1), alone)]
}

pub fn hanging_bases() -> Vec<Row> {
    let (rig, syncs) = (Rig::new(), size(90));
    rig.start();
    add_syncs(&rig, 0..1, |_| json!({}));
    let alone = quiet_pushes(&rig, 1);
    // The kernel accepts connections for it, and nothing ever answers them.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for index in 0..syncs {
        let base = format!("http://{}/{index}.git//app?ref=main&timeout=3600", silent.local_addr().unwrap());
        rig.repo.write(&format!("stuck-{index}/kustomization.yaml"), json!({"resources": [base]}));
    }
    rig.repo.commit();
    for index in 0..syncs {
        rig.sync_named(&format!("stuck-{index}"), json!({"path": format!("stuck-{index}"), "interval": "1h"}));
    }
    let (pushes, reverts) = (quiet_pushes(&rig, 1), edits(&rig));
    let beside = format!("beside {syncs} syncs of that repository that hang on a remote base");
    let work = format!("An edit reverted, {beside}");
    vec![
        beside_alone(format!("A push, {beside}"), pushes, alone),
        Row { work, measured: reverts.to_string(), target: "250 ms", met: reverts.longest <= 0.25 },
    ]
}

pub fn commit_stream() -> Vec<Row> {
    let (rig, syncs, commits) = (Rig::new(), size(300).max(CHAIN + 1), size(STREAM_SECONDS));
    rig.secret("git", &[("username", "a"), ("password", "b")]);
    let leaving = |second: usize| format!("leaving-{second}");
    let file = |second: usize| format!("{}/{}.yaml", name(CHAIN), leaving(second));
    (0..commits).for_each(|second| _ = rig.repo.write(&file(second), config_map(&leaving(second), "first")));
    rig.start();
    add_syncs(&rig, 0..syncs, |index| {
        let after = (1..CHAIN).contains(&index).then(|| json!([{"name": name(index - 1)}]));
        json!({"source": {"secretRef": {"name": "git"}}, "dependsOn": after})
    });
    let quiet_chain = quiet_pushes(&rig, CHAIN).median;

    let (mark, world) = (rig.mark(), &*rig);
    let mut commit = String::new();
    let seconds_until = |began: Instant, has_happened: &dyn Fn() -> bool| {
        eventually("a commit to arrive", has_happened);
        began.elapsed().as_secs_f64()
    };
    let (prunes, chain) = scope(|threads| {
        let (mut prunes, mut chain) = (Vec::new(), None);
        for second in 0..commits {
            let changes_chain = second == commits / 2;
            (0..CHAIN).filter(|_| changes_chain).for_each(|index| set(&rig, index, "streamed"));
            commit = rig.repo.remove(&file(second)).commit();
            let began = Instant::now();
            announce(&rig, &commit);
            prunes.push(threads.spawn(move || seconds_until(began, &|| !world.exists("ConfigMap", &leaving(second)))));
            let has_arrived = move || world.field("ConfigMap", &name(CHAIN - 1), "/data/key") == "streamed";
            chain = chain.or_else(|| changes_chain.then(|| threads.spawn(move || seconds_until(began, &has_arrived))));
            sleep(Duration::from_secs(1).saturating_sub(began.elapsed()));
        }
        let prunes = prunes.into_iter().map(|thread| thread.join().unwrap()).collect();
        (Spread::of(prunes), chain.unwrap().join().unwrap())
    });
    await_ready(&mut rig.wire.watch(&rig, SYNC, ""), syncs, &commit);
    let writes = rig.work_since(mark).iter().filter(|request| request.resource.ends_with("/status")).count();
    vec![Row {
        work: format!("{syncs} syncs with credentials, and a commit that prunes every second for {commits} s"),
        measured: format!(
            "prunes: {prunes}; status writes: {}; a chain of {CHAIN}: {}, and {} when quiet",
            number(writes),
            time(chain),
            time(quiet_chain)
        ),
        target: "5 s, 2,000 writes, 2 times",
        met: prunes.longest <= 5.0 && writes <= 2000 && chain <= 2.0 * quiet_chain,
    }]
}

pub fn distant_server() -> Vec<Row> {
    let (rig, namespaces) = (Rig::new(), size(60));
    let proxy = Proxy::before(&rig.controller, &rig);
    let generate = |value: &str| {
        let generator =
            |index| json!({"name": "settings", "namespace": rig.tenant(&name(index)).namespace, "literals": [value]});
        let generators: Vec<_> = (0..namespaces).map(generator).collect();
        let kustomization = json!({"resources": [format!("{}.yaml", name(0))], "configMapGenerator": generators});
        rig.repo.write(&format!("{}/kustomization.yaml", name(0)), kustomization);
    };
    generate("key=first");
    rig.start();
    add_syncs(&rig, 0..1, |_| json!({}));
    proxy.delay(Duration::from_millis(40));
    generate("key=second");
    announce(&rig, &rig.repo.commit());
    // Spread over the rollout and the prune.
    let pause_and_edit = |_| {
        sleep(Duration::from_millis(400));
        edit(&rig)
    };
    let reverts = Spread::of((0..4).map(pause_and_edit).collect());
    vec![Row {
        work: format!(
            "An edit reverted, 40 ms from the API server, while a hashed ConfigMap changes in {namespaces} namespaces"
        ),
        measured: reverts.to_string(),
        target: "500 ms",
        met: reverts.longest <= 0.5,
    }]
}
